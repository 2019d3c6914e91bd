"""Probability distributions, whose `log_prob` and `entropy` have gradients in their parameters."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import ops
from .engine.arrays import Shape
from .engine.dtypes import get_default_dtype
from .engine.errors import ShapeError
from .engine.mode import no_grad
from .engine.tensor import Tensor, as_tensor
from .nn import functional as F
from .ops.creation import arange, tensor
from .ops.gathering import CheckedIds
from .ops.masking import Require, keep
from .ops.random import Draw, randn, uniform
from .ops.solving import cholesky, inv, solve_triangular

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "kl_divergence",
]

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Distribution:
    """A batch of independent distributions. A sample has the shape sample_shape + batch_shape."""

    batch_shape: Shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A reparameterized sample, through which gradients reach the parameters.

        A discrete distribution does not have this method.
        """
        raise NotImplementedError(f"{type(self).__name__} has no rsample: use sample and log_prob")

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample that is not recorded in the graph."""
        with no_grad():
            return self.rsample(sample_shape)


class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self._loc, self._scale = (_stored(x) for x in (loc, scale))
        loc, scale = _as_floats(self._loc, self._scale)
        _require(
            (scale > 0) & ~loc.isnan(), "Normal needs a scale above 0, and a loc that is not NaN"
        )
        self.batch_shape = np.broadcast_shapes(loc.shape, scale.shape)

    # The parameters are expanded at each use. A backward pass frees that part of the graph, and
    # the distribution must still work in the next training step.

    @property
    def loc(self) -> Tensor:
        """The mean, in the batch's shape."""
        return _expanded(_as_floats(self._loc, self._scale)[0], self.batch_shape)

    @loc.setter
    def loc(self, value: Tensor) -> None:
        self._loc = value

    @property
    def scale(self) -> Tensor:
        """The standard deviation, in the batch's shape."""
        return _expanded(_as_floats(self._loc, self._scale)[1], self.batch_shape)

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
        value, loc, scale = _as_floats(value, self._loc, self._scale)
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
        _require(len(given) == 1, "give one of covariance_matrix, precision_matrix and scale_tril")
        loc, matrix = _as_floats(_stored(loc), _stored(given[0]))
        if loc.ndim == 0 or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ShapeError(
                f"MultivariateNormal: expected a loc of (..., n) and a matrix of (..., n, n), "
                f"but got {loc.shape} and {matrix.shape}"
            )
        if scale_tril is None:
            skew, size = (x.abs().amax((-2, -1)) for x in (matrix - matrix.mT, matrix))
            _require(skew <= 1e-4 * size, "MultivariateNormal needs a symmetric matrix")
            factor = cholesky(matrix if precision_matrix is None else inv(matrix))
        else:
            is_valid = (matrix.triu(1) == 0).all(-1) & (matrix.diagonal(0, -2, -1) > 0)
            _require(is_valid, "scale_tril must be lower triangular, with a diagonal above 0")
            factor = matrix
        self.batch_shape = np.broadcast_shapes(loc.shape[:-1], factor.shape[:-2])
        self.event_shape = loc.shape[-1:]
        self._loc, self._cholesky = loc, factor  # unexpanded, so a batch shares one solve

    @property
    def loc(self) -> Tensor:
        """The mean, in the batch's shape."""
        return _expanded(self._loc, (*self.batch_shape, *self.event_shape))

    @loc.setter
    def loc(self, value: Tensor) -> None:
        self._loc = value

    mean = loc

    @property
    def scale_tril(self) -> Tensor:
        """L, in the batch's shape."""
        return _expanded(self._cholesky, (*self.batch_shape, *self._cholesky.shape[-2:]))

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


class Categorical(Distribution):
    """One of the classes along the last axis, given their `probs` or their `logits`."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        _require((probs is None) != (logits is None), "give either probs or logits")
        (given,) = _as_floats(_stored(probs if logits is None else logits))
        self._from_logits = logits is not None
        if logits is None:
            self.probs = given / given.sum(-1, keepdim=True)
            self.logits = _clamp_probs(self.probs).log()
        else:
            self.probs, self.logits = given.softmax(-1), given.log_softmax(-1)
        valid = (self.probs >= 0).all(-1) & (self.probs > 0).any(-1)
        _require(valid, "probabilities cannot be negative, NaN or all 0: pass logits as logits=")
        self.batch_shape = self.probs.shape[:-1]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Class ids. With exponential noise E, argmax(probs / E) picks i with probability pᵢ."""
        shape = (*sample_shape, *self.probs.shape)
        noise = Draw(lambda rng, size: rng.standard_exponential(size), shape, None)()
        return (self.probs.detach() / noise).argmax(-1)

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability of the class ids `value`."""
        ids = as_tensor(value)
        if ids.is_floating_point():
            _require(ids % 1 == 0, "log_prob: a class must be an integer")
        ids = CheckedIds("log_prob: class", self.logits.shape[-1])(ids.long())
        return self.logits[(*np.indices(self.batch_shape, sparse=True), ids)]

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return -_expectation(self.probs, self.logits)

    def _log_probs(self) -> Tensor:
        """Like `logits`, but exact for tiny probabilities, and -∞ only for an impossible class."""
        if self._from_logits:
            return self.logits
        possible = self.probs > 0
        return ops.where(possible, ops.where(possible, self.probs, 1).log(), -math.inf)


class Multinomial(Distribution):
    """How often each class comes up in `total_count` draws from a `Categorical`."""

    def __init__(self, total_count: int = 1, probs: Any = None, logits: Any = None) -> None:
        self._categorical = one = Categorical(probs, logits)
        self.total_count, self.probs, self.logits = total_count, one.probs, one.logits
        self.batch_shape, self.event_shape = one.batch_shape, one.probs.shape[-1:]
        self.mean = total_count * one.probs
        self.variance = total_count * one.probs * (1 - one.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Counts, as floats."""
        ids = self._categorical.sample((self.total_count, *sample_shape))
        return ops.one_hot(ids, *self.event_shape).sum(0).to(self.probs.dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability of these counts, among those with the same total."""
        counts = as_tensor(value).double()  # large terms cancel, so we use float64
        is_valid = (counts >= 0).all(-1) & (counts.sum(-1) <= self.total_count)
        _require(is_valid, f"log_prob: expected counts that add up to at most {self.total_count}")
        log_coefficient = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return (log_coefficient + _expectation(counts, self.logits)).to(self.probs.dtype)

    def entropy(self) -> Tensor:
        """The expected value of -log_prob. Each class's count, taken alone, is binomial."""
        one = Categorical(self.probs.double())  # large terms cancel, so we use float64
        n, p = self.total_count, _clamp_probs(one.probs)[..., None]
        k = arange(n + 1, dtype=p.dtype)
        log_binomial = math.lgamma(n + 1) - (k + 1).lgamma() - (n - k + 1).lgamma()
        count_probs = (log_binomial + k * p.log() + (n - k) * (-p).log1p()).exp()
        log_factorials = (count_probs * (k + 1).lgamma()).sum((-2, -1))
        return (n * one.entropy() - math.lgamma(n + 1) + log_factorials).to(self.probs.dtype)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or sigmoid(`logits`), and otherwise 0."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        _require((probs is None) != (logits is None), "give either probs or logits")
        (given,) = _as_floats(_stored(probs if logits is None else logits))
        if logits is None:
            inside = _clamp_probs(given)
            self.probs, self.logits = given, inside.log() - (-inside).log1p()
        else:
            self.probs, self.logits = given.sigmoid(), given
        _require((self.probs >= 0) & (self.probs <= 1), "probabilities must be between 0 and 1")
        self.batch_shape = given.shape

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Ones and zeros, as floats."""
        draws = uniform((*sample_shape, *self.batch_shape))
        return (self.probs > draws).to(self.probs.dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability of the ones and zeros `value`."""
        _require((value == 0) | (value == 1), "log_prob: a Bernoulli value must be 0 or 1")
        return F.logsigmoid(ops.where(value == 1, self.logits, -self.logits))

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p ‖ q) = Eₚ[log p - log q], for two normals or two Categoricals."""
    if isinstance(p, Normal) and isinstance(q, Normal):
        p_loc, p_scale, q_loc, q_scale = _as_floats(p._loc, p._scale, q._loc, q._scale)
        ratio = p_scale / q_scale
        return (ratio**2 + ((p_loc - q_loc) / q_scale) ** 2 - 1) / 2 - ratio.log()
    if isinstance(p, MultivariateNormal) and isinstance(q, MultivariateNormal):
        return q._squared_mahalanobis(p.scale_tril) / 2 - q.log_prob(p.loc) - p.entropy()
    if isinstance(p, Categorical) and isinstance(q, Categorical):
        # A probability can round to 0 while its logarithm is finite, so the logarithms decide.
        log_p, log_q = p._log_probs(), q._log_probs()
        in_p, in_q = log_p > -math.inf, log_q > -math.inf
        total = (p.probs * keep(log_p - log_q, in_p & in_q)).sum(-1)
        return ops.where((in_p & ~in_q).any(-1), math.inf, total)
    raise NotImplementedError(f"no kl_divergence of {type(p).__name__} from {type(q).__name__}")


def _stored(parameter: Any) -> Any:
    """A parameter to store. A tensor stays in its graph, and an array or a list is copied."""
    return parameter if isinstance(parameter, Tensor) else copy.deepcopy(parameter)


def _as_floats(*values: Any) -> list[Tensor]:
    """The values as tensors of the widest float dtype among them.

    Numbers and lists take the dtype of the others directly, so they never pass through float32.
    """
    typed = [x for x in values if hasattr(x, "dtype") and x.dtype.kind == "f"]
    if any(isinstance(x, Tensor) for x in typed):  # beside a tensor, NumPy's scalars are numbers
        typed = [x for x in typed if not isinstance(x, np.generic)]
    dtype = np.result_type(*(x.dtype for x in typed)) if typed else get_default_dtype()
    return [
        as_tensor(x).to(dtype) if isinstance(x, Tensor) else tensor(x, dtype=dtype) for x in values
    ]


def _expanded(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else x.expand(shape)


def _expectation(probs: Tensor, values: Tensor) -> Tensor:
    """Σ probs · values. An outcome of probability 0 adds 0, even if its value is infinite."""
    return (probs * keep(values, (probs > 0) | values.isfinite())).sum(-1)


def _clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities slightly away from 0 and 1, as PyTorch does, so their logs are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)


def _require(condition: Tensor | bool, message: str) -> None:
    Require(message)(condition)
