"""Arithmetic. Inputs broadcast, and the engine sums each gradient back to its input's shape.

A gradient written as a `lambda` is computed only if its input needs one.
"""

from typing import Any

import numpy as np

from .dtypes import Array
from .errors import mask_the_input
from .families import Elementwise, Example, LinearMap
from .op import Operand
from .registry import public
from .rounding import Quotient
from .scalars import is_plain


class Add(Elementwise, LinearMap):
    """z = x + y, so dz/dx = dz/dy = 1."""

    promotes = "all"
    symbol = "{} + {}"

    def forward(self, x: Array, y: Array) -> Array:
        return x + y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, grad


class Sub(Elementwise, LinearMap):
    """z = x - y, so dz/dx = 1 and dz/dy = -1."""

    promotes = "all"
    symbol = "{} - {}"

    def forward(self, x: Array, y: Array) -> Array:
        return x - y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return grad, lambda: -grad


@public(in_place=True, numpy=np.multiply)
class Mul(Elementwise):
    """z = x y, so dz/dx = y and dz/dy = x."""

    promotes = "all"
    symbol, linear_in = "{} * {}", (0, 1)

    def forward(self, x: Array, y: Array) -> Array:
        return x * y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return lambda: grad * y, lambda: grad * x


class Div(Elementwise):
    """z = x / y, so dz/dx = 1 / y and dz/dy = -x / y²."""

    symbol, linear_in = "{} / {}", (0,)
    hint = (
        "The divisor is 0 or tiny: add a small number to it. A mean of no values and a variance "
        "of one value divide by 0 too.\n" + mask_the_input("y / ")
    )

    def forward(self, x: Array, y: Array) -> Array:
        return x / y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return lambda: grad / y, lambda: -grad * (x / y / y)  # y * y would overflow sooner


class Pow(Elementwise):
    """z = xʸ, so dz/dx = y xʸ⁻¹ and dz/dy = z ln x.

    At x = 0 the formulas give 0 · ∞. There dz/dx = 0 if y = 0, and dz/dy = 0 if y ≥ 0.
    """

    promotes = "all"
    symbol = "{} ** {}"
    hint = (
        "A negative base needs a whole exponent, a base of 0 needs one of 1 or more, and a large "
        "power overflows. Clamp the base, or use abs(x)."
    )

    def forward(self, x: Array, y: Array) -> Array:
        return x**y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        def base_grad() -> Array:
            if isinstance(y, np.ndarray) and y.all():  # the usual case: a constant, and not 0
                return grad * (y * x ** (y - 1))
            return grad * (y * x ** np.where((y == 0) & ~np.isfinite(1 / x), 0, y - 1))

        return base_grad, lambda: grad * out * np.log(np.where((x == 0) & (y >= 0), 1, x))

    @classmethod
    def example(cls, draw: Any) -> Example:
        x, y = draw.broadcasting(2)  # a negative base needs a whole exponent
        return cls(), [x, draw.ids(y.shape, 4, -2)] if draw.flag() else [np.asarray(abs(x)), y]


@public(in_place=True, numpy=np.negative)
class Neg(Elementwise, LinearMap):
    """y = -x, so dy/dx = -1."""

    promotes = "all"
    symbol = "-{}"

    def forward(self, x: Array) -> Array:
        return -x

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad


@public(in_place=True, numpy=np.absolute)
class Abs(Elementwise):
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""

    promotes = "all"

    def forward(self, x: Array) -> Array:
        return np.abs(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.sign(x)


@public(in_place=True, numpy=np.add)
def add(input: Operand, other: Operand, *, alpha: float = 1) -> Operand:
    """input + alpha · other."""
    return Add()(input, other if is_plain(alpha, 1) else other * alpha)


@public(in_place=True, numpy=np.subtract)
def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Operand:
    """input - alpha · other."""
    return Sub()(input, other if is_plain(alpha, 1) else other * alpha)


@public(in_place=True, numpy=np.power)
def pow(input: Operand, exponent: Operand) -> Operand:
    """input to the power `exponent`."""
    return Pow()(input, exponent)


@public(in_place=True, numpy=np.divide)
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Operand:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise ValueError(f"div: expected 'floor', 'trunc' or None, but got {rounding_mode!r}")
    return (Quotient(rounding_mode) if rounding_mode else Div())(input, other)


@public(in_place=True)
def lerp(input: Operand, end: Operand, weight: Operand) -> Operand:
    """input + weight · (end - input)."""
    return input + weight * (end - input)


@public(in_place=True)
def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Operand:
    """input + value · tensor1 · tensor2."""
    return input + value * tensor1 * tensor2


@public(in_place=True)
def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Operand:
    """input + value · tensor1 / tensor2."""
    return input + value * (tensor1 / tensor2)


@public(in_place=True, numpy=np.square)
def square(input: Operand) -> Operand:
    """input²."""
    return input * input


@public(in_place=True, numpy=np.reciprocal)
def reciprocal(input: Operand) -> Operand:
    """1 / input."""
    return 1 / input
