"""Adding up the shares that reach one node. Some of them cover only a part of its value."""

from typing import Any

import numpy as np
from numpy import ndarray

from ..ops.axes import Shape
from ..ops.indexing import add_at, scattered
from ..ops.levels import Followed
from ..ops.results import IndexedGrad


class Pieces:
    """A gradient that comes piece by piece, as from a loop over x[t].

    All the pieces go into one buffer, which keeps such a loop linear, and not quadratic.
    """

    def __init__(self, shape: Shape, parts: list[IndexedGrad], buffer: Any = None) -> None:
        self.shape, self.parts = shape, parts
        self.buffer = buffer  # an array that belongs to this pass alone, and so may be changed
        self.dense: Any = None  # the sum of the shares that came whole

    def total(self) -> Any:
        """The sum. If it is an array, then nothing else refers to it."""
        parts = self.parts + [IndexedGrad((...,), self.dense)] * (self.dense is not None)
        if any(isinstance(x, Followed) for at, values in parts for x in (values, *at)):
            total = scattered(self.shape, parts)
            return total if self.buffer is None else total + self.buffer
        total = np.zeros(self.shape, parts[0].values.dtype) if self.buffer is None else self.buffer
        for at, values in parts:
            add_at(total, at, values)
        return total


class ByOutput(dict[int, Any]):
    """The gradients of an op's several outputs, by their positions."""


def added(old: Any, new: Any) -> Any:
    """The sum of two shares."""
    if type(old) is ndarray is type(new):
        return old + new  # not +=: a rule may have given the same array to another input
    if type(old) is ByOutput:
        return ByOutput(old | {i: added(old[i], x) if i in old else x for i, x in new.items()})
    if type(old) is not Pieces:
        return added(new, old) if type(new) is Pieces else old + new
    if type(new) is Pieces:
        old.parts += new.parts
        if old.buffer is None:
            old.buffer, new.buffer = new.buffer, None
    for dense in (new.dense, new.buffer) if type(new) is Pieces else (new,):
        if dense is not None:
            old.dense = dense if old.dense is None else old.dense + dense
    return old


def whole(grad: Any) -> Any:
    """A gradient as one array or tensor."""
    if type(grad) is Pieces:
        return grad.total()
    return np.asarray(grad) if isinstance(grad, np.generic) else grad
