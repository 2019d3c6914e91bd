"""Rounding, and division with a remainder."""

from typing import Any

import numpy as np

from .dtypes import Array
from .families import Elementwise, Example
from .op import Operand
from .registry import public


class Staircase(Elementwise):
    """A function that is flat between its steps."""

    promotes = "all"

    def backward(self, grad: Array, out: Array, *inputs: Array) -> Any:
        return [np.zeros_like(grad)] * len(inputs)


@public(in_place=True, numpy=np.sign)
class Sign(Staircase):
    """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.sign(x)


@public(in_place=True, numpy=np.floor)
class Floor(Staircase):
    """y is x rounded down, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.floor(x)


@public(in_place=True, numpy=np.ceil)
class Ceil(Staircase):
    """y is x rounded up, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.ceil(x)


@public(in_place=True, numpy=np.trunc)
class Trunc(Staircase):
    """y is x rounded towards 0, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.trunc(x)


class Round(Staircase):
    """y is x rounded to the nearest, and a half to the even neighbour, so dy/dx = 0."""

    def __init__(self, decimals: int = 0) -> None:
        self.decimals = decimals

    def forward(self, x: Array) -> Array:
        return np.round(x, self.decimals)


class _Division(Elementwise):
    promotes = "all"

    def __init__(self, rounding: str) -> None:
        self.rounding = rounding

    @classmethod
    def example(cls, draw: Any) -> Example:
        x, y = draw.broadcasting(2)
        x, y = draw.ids(x.shape, 9, -9) + 0.3, np.sign(y) * 1.5  # x / y is never near a step
        return cls(draw.pick("floor", "trunc")), [np.asarray(x), np.asarray(y)]


class Remainder(_Division):
    """z = x - q y, where q is x / y rounded down or towards 0. So dz/dx = 1 and dz/dy = -q."""

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        return np.remainder(x, y) if self.rounding == "floor" else np.fmod(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, lambda: -grad * Quotient(self.rounding)(x, y)


class Quotient(_Division, Staircase):
    """q = x / y, rounded down or towards 0. It is flat between its steps: dq/dx = dq/dy = 0."""

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        if self.rounding == "floor":
            return x // y
        # Integers stay integers on the way, since a float would round a large one.
        return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def _refuse_integer_zero(divisor: Array) -> None:
    if divisor.dtype.kind != "f" and not divisor.all():  # NumPy would answer 0
        raise ZeroDivisionError("integer division or remainder by zero")


@public(in_place=True, numpy=np.floor_divide)
def floor_divide(input: Operand, other: Operand) -> Operand:
    """input // other, with gradient 0."""
    return Quotient("floor")(input, other)


@public(in_place=True, numpy=np.remainder)
def remainder(input: Operand, other: Operand) -> Operand:
    """input % other, which has the sign of `other`."""
    return Remainder("floor")(input, other)


@public(in_place=True, numpy=np.fmod)
def fmod(input: Operand, other: Operand) -> Operand:
    """The remainder that has the sign of `input`."""
    return Remainder("trunc")(input, other)


@public(in_place=True, numpy=np.rint)
def round(input: Operand, *, decimals: int = 0) -> Operand:
    """Round to the nearest, and a half to the even neighbour, with gradient 0."""
    return Round(decimals)(input)
