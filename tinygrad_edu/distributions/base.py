"""The base class of the distributions, and helpers for their parameters."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.arrays import Shape
from ..engine.copies import keep
from ..engine.dtypes import get_default_dtype
from ..engine.mode import no_grad
from ..engine.tensor import Tensor, as_tensor
from ..ops.creation import tensor
from ..ops.masking import Require


class Distribution:
    """A batch of independent distributions.

    A sample has the shape sample_shape + batch_shape + event_shape.
    """

    batch_shape: Shape
    event_shape: Shape = ()

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability or the density at `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def entropy(self) -> Tensor:
        """The expected value of -log_prob."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A reparameterized sample, through which gradients reach the parameters.

        A discrete distribution does not have this method.
        """
        raise NotImplementedError(f"{type(self).__name__} has no rsample: use sample and log_prob")

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample that is not recorded in the graph."""
        with no_grad():
            return self.rsample(sample_shape)


def stored(parameter: Any) -> Any:
    """A parameter to store. A tensor stays in its graph, and an array or a list is copied."""
    return parameter if isinstance(parameter, Tensor) else copy.deepcopy(parameter)


def as_floats(*values: Any) -> list[Tensor]:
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


def expanded(x: Tensor, shape: Shape) -> Tensor:
    """x broadcast to the shape."""
    return x if x.shape == shape else x.expand(shape)


def expectation(probs: Tensor, values: Tensor) -> Tensor:
    """Σ probs · values. An outcome of probability 0 adds 0, even if its value is infinite."""
    return (probs * keep(values, (probs > 0) | values.isfinite())).sum(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities slightly away from 0 and 1, as PyTorch does, so their logs are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)


def require(condition: Tensor | bool, message: str) -> None:
    """Raise a ValueError unless the condition holds everywhere."""
    Require(message)(condition)
