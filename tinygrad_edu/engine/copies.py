"""Ops that keep the values as they are: casts, copies, `keep` and `detach`. Also view helpers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import Gradient
from .arrays import Array
from .dtypes import float64, supported
from .families import Elementwise, Example, LinearMap
from .interpreter import Tracer
from .mode import switch
from .op import Operand


class Cast(Elementwise, LinearMap):
    """y is a copy of x in the given dtype, so dy/dx = 1. The engine casts the gradient back."""

    promotes = "none"

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = supported(dtype)

    def forward(self, x: Array) -> Array:
        return x.astype(self.dtype)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(float64), [draw.floats()]


class Clone(Elementwise, LinearMap):
    """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""

    promotes = "none"

    def forward(self, x: Array) -> Array:
        return x.copy()

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad


class Detach(Elementwise):
    """y is x itself, as a constant."""

    promotes = "none"

    def forward(self, x: Array) -> Array:
        return x

    def __call__(self, *inputs: Operand) -> Operand:
        with switch("recording", False):
            return super().__call__(*inputs)


class Keep(Elementwise, LinearMap):
    """y = x where the mask is True and 0 elsewhere. The gradient is masked in the same way.

    Unlike x * mask, it gives 0 for a masked NaN or ∞ too.
    """

    promotes = "none"

    def numpy_source(self, x: Array, mask: Array) -> str:
        return "np.where({1}, {0}, 0)" if x.size < 1000 else ""  # `forward` is faster if x is large

    def forward(self, x: Array, mask: Array) -> Array:
        # Multiplying the bits by 0 or 1 needs no branch, so it is six times as fast as np.where.
        return np.asarray(x.view(f"u{x.itemsize}") * mask).view(x.dtype)

    def backward(self, grad: Array, out: Array, x: Array, mask: Array) -> Sequence[Gradient]:
        return keep(grad, mask), None

    @classmethod
    def example(cls, draw: Any) -> Example:
        x, y = draw.broadcasting(2)
        return cls(), [x, draw.mask(y.shape)]


clone, detach, keep = Clone(), Detach(), Keep()


def cast(input: Operand, dtype: DTypeLike) -> Operand:
    """`input` in another dtype, or itself if it has that one already."""
    return input if input.dtype == np.dtype(dtype) else Cast(dtype)(input)


def view_of(source: Operand, step: Callable[[Operand], Operand], may_copy: bool = False) -> Operand:
    """Return `step(source)`, linked to the source so that a write to either shows in both.

    `step` may only select and rearrange elements. With `may_copy`, the result is a view only when
    it would be one in PyTorch.
    """
    view = step(source)
    if isinstance(source, Tracer):
        view._link_to(source, step, may_copy)
    return view


def not_a_view(view: Operand) -> Operand:
    """Unlink a view from its source, when the source is a temporary that the user never sees."""
    if not isinstance(view, np.ndarray | np.generic):
        view._unlink()
    return view
