"""Joining a batch of distributions into one distribution of vectors."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from ..engine.tensor import Tensor
from .base import Distribution


class Independent(Distribution):
    """Treat the last `reinterpreted_batch_ndims` batch axes of a distribution as one event.

    The samples stay the same, but `log_prob` and `entropy` add up over those axes. For example,
    `Independent(Normal(loc, scale), 1)` is a normal distribution with a diagonal covariance.
    """

    def __init__(self, base_distribution: Distribution, reinterpreted_batch_ndims: int) -> None:
        shape, count = base_distribution.batch_shape, reinterpreted_batch_ndims
        if not 0 <= count <= len(shape):
            raise ValueError(
                f"Independent: expected 0 to {len(shape)} axes of the batch shape {shape}, but got "
                f"reinterpreted_batch_ndims={count}"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, count
        self.batch_shape = shape[: len(shape) - count]
        self.event_shape = (*shape[len(shape) - count :], *base_distribution.event_shape)

    mean = property(attrgetter("base_dist.mean"), doc="The mean of each element.")
    variance = property(attrgetter("base_dist.variance"), doc="The variance of each element.")

    @property
    def stddev(self) -> Tensor:
        """The square root of `variance`."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample of the base distribution."""
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A reparameterized sample of the base distribution."""
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Any) -> Tensor:
        """The sum of the elements' `log_prob`."""
        return self._sum_event_axes(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        """The sum of the elements' `entropy`."""
        return self._sum_event_axes(self.base_dist.entropy())

    def _sum_event_axes(self, x: Tensor) -> Tensor:
        dims = tuple(range(-self.reinterpreted_batch_ndims, 0))
        return x.sum(dims) if dims else x
