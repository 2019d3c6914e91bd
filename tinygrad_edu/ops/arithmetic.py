"""Arithmetic. Inputs broadcast, and the engine sums each gradient back to its input's shape.

A gradient written as a `lambda` is computed only if its input needs one. The function `div`
can also round, and so is in `more/rounding.py`.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .dtypes import Array, supported
from .op import Op, Operand


class Add(Op):
    """z = x + y, so dz/dx = dz/dy = 1."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return x + y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, grad


class Sub(Op):
    """z = x - y, so dz/dx = 1 and dz/dy = -1."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return x - y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, lambda: -grad


class Mul(Op):
    """z = x y, so dz/dx = y and dz/dy = x."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return x * y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return lambda: grad * y, lambda: grad * x


class Div(Op):
    """z = x / y, so dz/dx = 1 / y and dz/dy = -x / y²."""

    promotes = "to_float"

    def forward(self, x: Array, y: Array) -> Array:
        return x / y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return lambda: grad / y, lambda: -grad * (x / y / y)  # y * y would overflow sooner


class Pow(Op):
    """z = xʸ, so dz/dx = y xʸ⁻¹ and dz/dy = z ln x.

    At x = 0 the formulas give 0 · ∞. There dz/dx = 0 if y = 0, and dz/dy = 0 if y ≥ 0.
    """

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return x**y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        def base_grad() -> Array:
            exponent = y - 1
            if np.any(y == 0):
                exponent = np.where((y == 0) & ~np.isfinite(1 / x), 0, exponent)
            return grad * (y * x**exponent)

        return base_grad, lambda: grad * out * np.log(np.where((x == 0) & (y >= 0), 1, x))


class Neg(Op):
    """y = -x, so dy/dx = -1."""

    def forward(self, x: Array) -> Array:
        return -x

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad


class Abs(Op):
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""

    def forward(self, x: Array) -> Array:
        return np.abs(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.sign(x)


class Staircase(Op):
    """A function that is flat between its steps, such as sign or floor: dy/dx = 0."""

    def __init__(self, function: np.ufunc) -> None:
        self.function = function

    @property
    def name(self) -> str:
        return self.function.__name__

    def forward(self, x: Array) -> Array:
        return self.function(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.zeros_like(grad)


class Cast(Op):
    """y is a contiguous copy of x in the given dtype, so dy/dx = 1. The engine casts back."""

    promotes = "all"

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = supported(dtype)

    def forward(self, x: Array) -> Array:
        return x.astype(self.dtype, order="C")

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Operand:
    """input + alpha · other."""
    return Add()(input, other if alpha == 1 else other * alpha)


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Operand:
    """input - alpha · other."""
    return Sub()(input, other if alpha == 1 else other * alpha)


def mul(input: Operand, other: Operand) -> Operand:
    """input · other, element by element."""
    return Mul()(input, other)


def pow(input: Operand, exponent: Operand) -> Operand:
    """input to the power `exponent`."""
    return Pow()(input, exponent)


def neg(input: Operand) -> Operand:
    """-input."""
    return Neg()(input)


def abs(input: Operand) -> Operand:
    """|input|, with gradient 0 at 0."""
    return Abs()(input)


def sign(input: Operand) -> Operand:
    """-1, 0 or 1, with gradient 0."""
    return Staircase(np.sign)(input)


def clone(input: Operand) -> Operand:
    """A copy with its own memory, through which gradients flow."""
    return Cast(input.dtype)(input)


def cast(input: Operand, dtype: DTypeLike) -> Operand:
    """`input` in another dtype, or itself if it has that one already."""
    return input if input.dtype == np.dtype(dtype) else Cast(dtype)(input)
