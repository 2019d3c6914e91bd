"""The normal distributions of numbers and of vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.errors import ShapeError
from ..engine.tensor import Tensor, as_tensor
from ..ops.random import randn
from ..ops.solving import cholesky, inv, solve_triangular
from .base import Distribution, as_floats, expanded, require, stored

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self._loc, self._scale = (stored(x) for x in (loc, scale))
        loc, scale = as_floats(self._loc, self._scale)
        require(
            (scale > 0) & ~loc.isnan(), "Normal needs a scale above 0, and a loc that is not NaN"
        )
        self.batch_shape = np.broadcast_shapes(loc.shape, scale.shape)

    # The parameters are expanded at each use. A backward pass frees that part of the graph, and
    # the distribution must still work in the next training step.

    @property
    def loc(self) -> Tensor:
        """The mean, in the batch's shape."""
        return expanded(as_floats(self._loc, self._scale)[0], self.batch_shape)

    @loc.setter
    def loc(self, value: Tensor) -> None:
        self._loc = value

    @property
    def scale(self) -> Tensor:
        """The standard deviation, in the batch's shape."""
        return expanded(as_floats(self._loc, self._scale)[1], self.batch_shape)

    @scale.setter
    def scale(self, value: Tensor) -> None:
        self._scale = value

    mean, stddev = loc, scale

    @property
    def variance(self) -> Tensor:
        """scale²."""
        return self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """loc + scale · noise, where the noise does not depend on either."""
        loc, scale = self.loc, self.scale
        return loc + scale * randn(*sample_shape, *self.batch_shape, dtype=loc.dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the density at `value`."""
        value, loc, scale = as_floats(value, self._loc, self._scale)
        return ((value - loc) / scale) ** 2 / -2 - scale.log() - _LOG_ROOT_TWO_PI

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)


class MultivariateNormal(Distribution):
    """The normal distribution of vectors, which lie along the last axis.

    Give its covariance Σ, its precision Σ⁻¹, or the lower triangle L with L Lᵀ = Σ.
    """

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        require(len(given) == 1, "give one of covariance_matrix, precision_matrix and scale_tril")
        loc, matrix = as_floats(stored(loc), stored(given[0]))
        if loc.ndim == 0 or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ShapeError(
                f"MultivariateNormal: expected a loc of (..., n) and a matrix of (..., n, n), "
                f"but got {loc.shape} and {matrix.shape}"
            )
        if scale_tril is None:
            skew, size = (x.abs().amax((-2, -1)) for x in (matrix - matrix.mT, matrix))
            require(skew <= 1e-4 * size, "MultivariateNormal needs a symmetric matrix")
            factor = cholesky(matrix if precision_matrix is None else inv(matrix))
        else:
            is_valid = (matrix.triu(1) == 0).all(-1) & (matrix.diagonal(0, -2, -1) > 0)
            require(is_valid, "scale_tril must be lower triangular, with a diagonal above 0")
            factor = matrix
        self.batch_shape = np.broadcast_shapes(loc.shape[:-1], factor.shape[:-2])
        self.event_shape = loc.shape[-1:]
        self._loc, self._cholesky = loc, factor  # unexpanded, so a batch shares one solve

    @property
    def loc(self) -> Tensor:
        """The mean, in the batch's shape."""
        return expanded(self._loc, (*self.batch_shape, *self.event_shape))

    @loc.setter
    def loc(self, value: Tensor) -> None:
        self._loc = value

    mean = loc

    @property
    def scale_tril(self) -> Tensor:
        """L, in the batch's shape."""
        return expanded(self._cholesky, (*self.batch_shape, *self._cholesky.shape[-2:]))

    @property
    def covariance_matrix(self) -> Tensor:
        """Σ = L Lᵀ."""
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        """Σ⁻¹."""
        inverse = inv(self.scale_tril.tril())
        return inverse.mT @ inverse

    @property
    def variance(self) -> Tensor:
        """The diagonal of Σ."""
        return (self.scale_tril**2).sum(-1)

    @property
    def stddev(self) -> Tensor:
        """The square root of `variance`."""
        return self.variance.sqrt()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """loc + L noise, where the noise does not depend on either."""
        noise = randn(*sample_shape, *self.loc.shape, 1, dtype=self._cholesky.dtype)
        return self.loc + (self._cholesky @ noise)[..., 0]

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the density at `value`."""
        offsets = (as_tensor(value) - self.loc)[..., None]
        return self._squared_mahalanobis(offsets) / -2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return self._log_normaliser() + self.event_shape[0] / 2

    def _squared_mahalanobis(self, columns: Tensor) -> Tensor:
        """The sum of xᵀ Σ⁻¹ x over the columns x."""
        return (solve_triangular(self._cholesky, columns, upper=False) ** 2).sum((-2, -1))

    def _log_normaliser(self) -> Tensor:
        return (self.scale_tril.diagonal(0, -2, -1).log() + _LOG_ROOT_TWO_PI).sum(-1)
