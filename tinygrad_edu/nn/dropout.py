"""Dropout, of single elements and of whole channels."""

import numpy as np

from .. import ops
from ..engine.tensor import Tensor
from ..engine.writes import maybe_in_place
from ..ops.noise import check_probability
from ..ops.op import Operand
from .module import Module
from .wrapper import Wrapper


def dropout(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Operand:
    """While training, zero each element with probability p and scale the rest by 1 / (1 - p)."""
    return maybe_in_place(input, ops.dropout(input, p, training), inplace)


def dropout2d(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Operand:
    """`dropout` of whole channels of (batch, channels, ...), as neighbouring pixels are alike."""
    ones = np.ones(input.shape[:2] + (1,) * (input.ndim - 2), input.dtype)
    factors = ops.dropout(ones, p, training)
    return input if factors is ones else maybe_in_place(input, input * factors, inplace)


class Dropout(Module):
    """Zeroes each element with probability p while training, and does nothing after `eval()`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = check_probability(p), inplace

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout2d(Wrapper, of=dropout2d):
    """`F.dropout2d` while training, and nothing after `eval()`."""

    def forward(self, input: Tensor) -> Tensor:
        return self._with_settings(input, training=self.training)
