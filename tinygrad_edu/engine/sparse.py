"""Gradients that cover only a part of a node's output, and how they are added up."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import Array, Shape
from .indexing import add_at, scattered
from .interpreter import Tracer
from .traits import IndexedGrad


class SparseGradient:
    """A gradient that arrives part by part, as from a loop that reads x[t].

    All the parts are added into one buffer at the end. So such a loop takes linear time, where
    a dense gradient for each part would take quadratic time.
    """

    def __init__(self, shape: Shape, parts: list[IndexedGrad], buffer: Array | None = None) -> None:
        self.shape, self.parts = shape, parts
        self.buffer = buffer  # an array that only this backward pass has, and so may change
        self.dense: Any = None  # the sum of the contributions that were not sparse

    __array_ufunc__ = None  # so that `array + sparse` also calls our `__add__`

    def __add__(self, other: Any) -> SparseGradient:
        """Add a sparse or a dense gradient. This one changes, since only the pass holds it."""
        dense_terms = [other]
        if type(other) is SparseGradient:
            self.parts += other.parts
            if self.buffer is None:
                self.buffer, other.buffer = other.buffer, None
            dense_terms = [other.dense, other.buffer]
        for term in dense_terms:
            if term is not None:
                self.dense = term if self.dense is None else self.dense + term
        return self

    __radd__ = __add__

    def to_dense(self) -> Any:
        """The sum of everything. If it is an array, then nothing else refers to it."""
        parts = self.parts + [IndexedGrad((...,), self.dense)] * (self.dense is not None)
        if any(isinstance(x, Tracer) for at, values in parts for x in (values, *at)):
            total = scattered(self.shape, parts)
            return total if self.buffer is None else total + self.buffer
        total = np.zeros(self.shape, parts[0].values.dtype) if self.buffer is None else self.buffer
        for at, values in parts:
            add_at(total, at, values)
        return total


class OutputGradients(dict[int, Any]):
    """The gradients of an op's several outputs, by position. An unused output has none."""

    def __add__(self, other: OutputGradients) -> OutputGradients:
        for position, grad in other.items():
            self[position] = self[position] + grad if position in self else grad
        return self


def to_dense(grad: Any) -> Any:
    """A gradient as one array or tensor."""
    if type(grad) is SparseGradient:
        return grad.to_dense()
    return np.asarray(grad) if isinstance(grad, np.generic) else grad
