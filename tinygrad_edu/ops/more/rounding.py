"""Rounding, and division with a remainder."""

from typing import Any

import numpy as np

from ..arithmetic import Div, Staircase
from ..dtypes import Array
from ..op import Op, Operand

__all__ = ["ceil", "floor", "floor_divide", "fmod", "remainder", "round", "trunc"]


class Remainder(Op):
    """z = x - q y, where q is x / y rounded down or towards 0. So dz/dx = 1 and dz/dy = -q."""

    promotes = "all"

    def __init__(self, rounding: str) -> None:
        self.rounding = rounding

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        return np.remainder(x, y) if self.rounding == "floor" else np.fmod(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, lambda: -grad * Quotient(self.rounding)(x, y)


class Quotient(Op):
    """q = x / y, rounded down or towards 0. It is flat between its steps: dq/dx = dq/dy = 0."""

    promotes = "all"

    def __init__(self, rounding: str) -> None:
        self.rounding = rounding

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        if self.rounding == "floor":
            return x // y
        # Integers stay integers on the way, since a float would round a large one.
        return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return np.zeros_like(grad), np.zeros_like(grad)


def _refuse_integer_zero(divisor: Array) -> None:
    if divisor.dtype.kind != "f" and not divisor.all():  # NumPy would answer 0
        raise ZeroDivisionError("integer division or remainder by zero")


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Operand:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise ValueError(f"div: expected 'floor', 'trunc' or None, but got {rounding_mode!r}")
    return (Quotient(rounding_mode) if rounding_mode else Div())(input, other)


def floor_divide(input: Operand, other: Operand) -> Operand:
    """input // other, with gradient 0."""
    return Quotient("floor")(input, other)


def remainder(input: Operand, other: Operand) -> Operand:
    """input % other, which has the sign of `other`."""
    return Remainder("floor")(input, other)


def fmod(input: Operand, other: Operand) -> Operand:
    """The remainder that has the sign of `input`."""
    return Remainder("trunc")(input, other)


def floor(input: Operand) -> Operand:
    """Round down, with gradient 0."""
    return Staircase(np.floor)(input)


def ceil(input: Operand) -> Operand:
    """Round up, with gradient 0."""
    return Staircase(np.ceil)(input)


def trunc(input: Operand) -> Operand:
    """Round towards 0, with gradient 0."""
    return Staircase(np.trunc)(input)


def round(input: Operand, *, decimals: int = 0) -> Operand:
    """Round to the nearest, and a half to the even neighbour, with gradient 0."""
    return np.round(input, decimals)
