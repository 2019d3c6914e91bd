"""Ops that choose between values. The gradient goes to the one chosen."""

from typing import Any

import numpy as np

from .comparisons import isnan
from .copies import cast, clone
from .dtypes import Array
from .errors import ShapeError
from .families import Elementwise, Example, LinearMap, Search
from .op import Operand
from .registry import public


class Keep(Elementwise, LinearMap):
    """y = x where the mask is True and 0 elsewhere, and so is the gradient.

    Unlike x * mask, it gives 0 for a masked NaN or ∞ too.
    """

    promotes = "none"

    def spelling(self, x: Array, mask: Array) -> str:
        return "np.where({1}, {0}, 0)" if x.size < 1000 else ""  # beyond, speed matters more

    def forward(self, x: Array, mask: Array) -> Array:
        # Multiplying the bits by 0 or 1 has no branch to mispredict: six times np.where's speed.
        return np.asarray(x.view(f"u{x.itemsize}") * mask).view(x.dtype)

    def backward(self, grad: Array, out: Array, x: Array, mask: Array) -> Any:
        return keep(grad, mask), None

    @classmethod
    def example(cls, draw: Any) -> Example:
        x, y = draw.broadcasting(2)
        return cls(), [x, draw.mask(y.shape)]


keep = Keep()


class Where(Elementwise, LinearMap):
    """z = x where the condition holds, else y. The branch not taken gets a gradient of 0."""

    promotes = "all"
    unpromoted = (0,)

    def spelling(self, *inputs: Array) -> str:
        return "np.where({0}, {1}, {2})"

    def forward(self, condition: Array, x: Array, y: Array) -> Array:
        if condition.dtype != bool:
            raise TypeError(
                f"a condition or mask must be boolean, but got {condition.dtype}: "
                "compare it (mask == 0) or convert it with .bool()"
            )
        return np.where(condition, x, y)

    def backward(self, grad: Array, out: Array, condition: Array, x: Array, y: Array) -> Any:
        return None, lambda: keep(grad, condition), lambda: keep(grad, ~condition)

    @classmethod
    def example(cls, draw: Any) -> Example:
        condition, x, y = draw.broadcasting(3)
        return cls(), [draw.mask(condition.shape), x, y]


@public(numpy=np.maximum)
class Maximum(Elementwise):
    """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return np.maximum(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        share = np.where(x == y, grad / 2, grad)
        return lambda: keep(share, ~(x < y)), lambda: keep(share, ~(y < x))


@public(numpy=np.minimum)
class Minimum(Elementwise):
    """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return np.minimum(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return Maximum().backward(grad, out, y, x)


@public(method=False)
def where(condition: Operand, input: Operand = None, other: Operand = None) -> Operand:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
    if input is None and other is None:
        return Search(np.nonzero)(condition if condition.ndim else condition[None])
    if input is None or other is None:
        raise TypeError("where: give the values for both cases, or for neither")
    return Where()(condition, input, other)


@public("where", function=False)
def _where(input: Operand, condition: Operand, other: Operand) -> Operand:
    """This tensor where `condition` is True, else `other`."""
    return where(condition, input, other)


@public(in_place=True)
def masked_fill(input: Operand, mask: Operand, value: Operand) -> Operand:
    """`input` with `value` where `mask` is True."""
    value = value if hasattr(value, "dtype") else np.array(value, input.dtype)
    return where(mask, cast(value, input.dtype), input)


@public("clamp", "clip", in_place=True)
def clamp(input: Operand, min: Operand = None, max: Operand = None) -> Operand:
    """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
    if min is None and max is None:
        raise ValueError("clamp: give min, max or both")
    if min is not None:
        input = where((input < min) | (min != min), min, input)  # only NaN differs from itself
    return input if max is None else where((input > max) | (max != max), max, input)


def _on_or_below(input: Operand, diagonal: int) -> Array:
    if input.ndim < 2:
        raise ShapeError(f"tril and triu need a matrix or a batch of them, but got {input.shape}")
    return np.tri(input.shape[-2], input.shape[-1], diagonal, dtype=bool)


@public(in_place=True)
def tril(input: Operand, diagonal: int = 0) -> Operand:
    """Zero everything above the given diagonal of the last two axes."""
    return keep(input, _on_or_below(input, diagonal))


@public(in_place=True)
def triu(input: Operand, diagonal: int = 0) -> Operand:
    """Zero everything below the given diagonal of the last two axes."""
    return keep(input, ~_on_or_below(input, diagonal - 1))


@public(in_place=True)
def clamp_min(input: Operand, min: Operand) -> Operand:
    """`clamp` from below."""
    return clamp(input, min=min)


@public(in_place=True)
def clamp_max(input: Operand, max: Operand) -> Operand:
    """`clamp` from above."""
    return clamp(input, max=max)


@public(in_place=True)
def nan_to_num(
    input: Operand, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Operand:
    """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
    if input.dtype.kind != "f":
        return clone(input)
    largest = np.finfo(input.dtype).max.item()
    result = masked_fill(input, isnan(input), nan)
    result = masked_fill(result, input == np.inf, largest if posinf is None else posinf)
    return masked_fill(result, input == -np.inf, -largest if neginf is None else neginf)
