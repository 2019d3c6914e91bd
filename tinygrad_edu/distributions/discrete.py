"""Distributions of classes and counts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..engine.tensor import Tensor, as_tensor
from ..nn import functional as F
from ..ops.creation import arange
from ..ops.gathering import CheckedIds
from ..ops.random import Draw, uniform
from .base import Distribution, as_floats, clamp_probs, expectation, require, stored


class Categorical(Distribution):
    """One of the classes along the last axis, given their `probs` or their `logits`."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        require((probs is None) != (logits is None), "give either probs or logits")
        (given,) = as_floats(stored(probs if logits is None else logits))
        self._from_logits = logits is not None
        if logits is None:
            self.probs = given / given.sum(-1, keepdim=True)
            self.logits = clamp_probs(self.probs).log()
        else:
            self.probs, self.logits = given.softmax(-1), given.log_softmax(-1)
        valid = (self.probs >= 0).all(-1) & (self.probs > 0).any(-1)
        require(valid, "probabilities cannot be negative, NaN or all 0: pass logits as logits=")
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
            require(ids % 1 == 0, "log_prob: a class must be an integer")
        ids = CheckedIds("log_prob: class", self.logits.shape[-1])(ids.long())
        return self.logits[(*np.indices(self.batch_shape, sparse=True), ids)]

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return -expectation(self.probs, self.logits)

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
        require(is_valid, f"log_prob: expected counts that add up to at most {self.total_count}")
        log_coefficient = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return (log_coefficient + expectation(counts, self.logits)).to(self.probs.dtype)

    def entropy(self) -> Tensor:
        """The expected value of -log_prob. Each class's count, taken alone, is binomial."""
        one = Categorical(self.probs.double())  # large terms cancel, so we use float64
        n, p = self.total_count, clamp_probs(one.probs)[..., None]
        k = arange(n + 1, dtype=p.dtype)
        log_binomial = math.lgamma(n + 1) - (k + 1).lgamma() - (n - k + 1).lgamma()
        count_probs = (log_binomial + k * p.log() + (n - k) * (-p).log1p()).exp()
        log_factorials = (count_probs * (k + 1).lgamma()).sum((-2, -1))
        return (n * one.entropy() - math.lgamma(n + 1) + log_factorials).to(self.probs.dtype)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or sigmoid(`logits`), and otherwise 0."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        require((probs is None) != (logits is None), "give either probs or logits")
        (given,) = as_floats(stored(probs if logits is None else logits))
        if logits is None:
            inside = clamp_probs(given)
            self.probs, self.logits = given, inside.log() - (-inside).log1p()
        else:
            self.probs, self.logits = given.sigmoid(), given
        require((self.probs >= 0) & (self.probs <= 1), "probabilities must be between 0 and 1")
        self.batch_shape = given.shape

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Ones and zeros, as floats."""
        draws = uniform((*sample_shape, *self.batch_shape))
        return (self.probs > draws).to(self.probs.dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability of the ones and zeros `value`."""
        require((value == 0) | (value == 1), "log_prob: a Bernoulli value must be 0 or 1")
        return F.logsigmoid(ops.where(value == 1, self.logits, -self.logits))

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")
