"""Distributions on an interval."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..engine.tensor import Tensor
from ..ops.random import uniform
from .base import Distribution, as_floats, expanded, require, stored
from .beta_sampling import sample_beta_logit


class _TwoParameters(Distribution):
    """It expands its parameters at each use, because a backward pass frees that part of a graph."""

    def __init__(self, first: Any, second: Any) -> None:
        self._given = stored(first), stored(second)
        self.batch_shape = np.broadcast_shapes(*(x.shape for x in as_floats(*self._given)))

    def _parameters(self) -> list[Tensor]:
        return [expanded(x, self.batch_shape) for x in as_floats(*self._given)]

    @property
    def variance(self) -> Tensor:
        raise NotImplementedError

    @property
    def stddev(self) -> Tensor:
        """The square root of `variance`."""
        return self.variance.sqrt()


class Uniform(_TwoParameters):
    """The same density everywhere in [low, high)."""

    def __init__(self, low: Any, high: Any) -> None:
        super().__init__(low, high)
        require(self.low < self.high, "Uniform needs a low that is below its high")

    @property
    def low(self) -> Tensor:
        """The lower end, in the batch's shape."""
        return self._parameters()[0]

    @property
    def high(self) -> Tensor:
        """The upper end, in the batch's shape."""
        return self._parameters()[1]

    @property
    def mean(self) -> Tensor:
        """(low + high) / 2."""
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        """(high - low)² / 12."""
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """low + (high - low) · noise, where the noise does not depend on either."""
        low, high = self._parameters()
        return low + (high - low) * uniform((*sample_shape, *self.batch_shape), low.dtype)

    def log_prob(self, value: Any) -> Tensor:
        """-ln(high - low). As in PyTorch, it is -∞ at `high`, and a value outside is an error."""
        value, low, high = as_floats(value, *self._given)
        require((low <= value) & (value <= high), "log_prob: expected a value from low to high")
        return ops.where(value < high, -(high - low).log(), -math.inf)

    def entropy(self) -> Tensor:
        """ln(high - low)."""
        return (self.high - self.low).log()


class Beta(_TwoParameters):
    """The density xᵃ⁻¹ (1 - x)ᵇ⁻¹ / B(a, b) on [0, 1].

    a is `concentration1`, and b is `concentration0`.
    """

    def __init__(self, concentration1: Any, concentration0: Any) -> None:
        super().__init__(concentration1, concentration0)
        a, b = self._parameters()
        require((a > 0) & (b > 0), "Beta needs two concentrations above 0")

    @property
    def concentration1(self) -> Tensor:
        """a, in the batch's shape."""
        return self._parameters()[0]

    @property
    def concentration0(self) -> Tensor:
        """b, in the batch's shape."""
        return self._parameters()[1]

    @property
    def mean(self) -> Tensor:
        """a / (a + b)."""
        a, b = self._parameters()
        return a / (a + b)

    @property
    def variance(self) -> Tensor:
        """a b / ((a + b)² (a + b + 1))."""
        a, b = self._parameters()
        return a / (a + b) * (b / (a + b)) / (a + b + 1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample strictly between 0 and 1. Its gradient is that of its quantile."""
        a, b = self._parameters()
        limits, shape = np.finfo(a.dtype), (*sample_shape, *self.batch_shape)
        x = sample_beta_logit(a.double(), b.double(), shape).sigmoid().to(a.dtype)
        return x.clamp(float(limits.tiny), 1 - float(limits.epsneg))

    # The terms of the next formulas are large and cancel, so we use float64.

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the density at `value`."""
        given = as_floats(value, *self._given)
        x, a, b = (y.double() for y in given)
        require((x >= 0) & (x <= 1), "log_prob: a Beta value must be between 0 and 1")
        log_x = ops.where((x == 0) & (a == 1), 1, x).log()  # 0 · ln 0 counts as 0
        log_rest = ops.where((x == 1) & (b == 1), 0, -x).log1p()
        return ((a - 1) * log_x + (b - 1) * log_rest - _log_beta(a, b)).to(given[0].dtype)

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return self._cross_entropy(self).to(self.concentration1.dtype)

    def _cross_entropy(self, other: "Beta") -> Tensor:
        """The expected value of -other.log_prob, from E[ln x] = ψ(a) - ψ(a + b)."""
        a, b, c, d = (x.double() for x in (*self._parameters(), *other._parameters()))
        log_x, log_rest = (x.digamma() - (a + b).digamma() for x in (a, b))
        return _log_beta(c, d) - (c - 1) * log_x - (d - 1) * log_rest


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()
