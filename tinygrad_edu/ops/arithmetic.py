"""Elementwise arithmetic and rounding.

The inputs broadcast, and the engine sums each gradient back to its input's shape. A gradient that
is written as a `lambda` is computed only if its input needs one.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import core
from ..core import Gradient
from ..engine.arguments import is_plain
from ..engine.arrays import Array
from ..engine.families import Elementwise, Example, LinearMap
from ..engine.registry import public
from ..engine.tensor import Tensor
from .operands import TensorLike


def mask_the_input(call: str) -> str:
    """The advice for an op whose derivative is infinite somewhere."""
    return (
        f"If where() drops this element later, mask the input too: {call}(where(ok, x, 1)).\n"
        "The branch not taken is still differentiated, and 0 times an infinite derivative is NaN."
    )


# Arithmetic
#
# A class with a base in `core` inherits `forward` and `backward` from it. It only adds attributes,
# such as `promotes`, which says how the inputs' dtypes are converted.


class Add(core.Add, Elementwise, LinearMap):
    promotes, symbol = "all", "{} + {}"


class Sub(core.Sub, Elementwise, LinearMap):
    promotes, symbol = "all", "{} - {}"


@public(in_place=True, numpy=np.multiply)
class Mul(core.Mul, Elementwise):
    promotes, symbol, linear_in = "all", "{} * {}", (0, 1)


class Div(core.Div, Elementwise):
    symbol, linear_in = "{} / {}", (0,)
    hint = (
        "The divisor is 0 or tiny: add a small number to it. A mean of no values and a variance "
        "of one value divide by 0 too.\n" + mask_the_input("y / ")
    )


class Pow(Elementwise):
    """z = xʸ, so dz/dx = y xʸ⁻¹ and dz/dy = z ln x.

    At x = 0 the formulas give 0 · ∞. There dz/dx = 0 if y = 0, and dz/dy = 0 if y ≥ 0.
    """

    promotes = "all"
    symbol = "{} ** {}"
    hint = (
        "A negative base needs an integer exponent, a base of 0 needs an exponent of at least 1, "
        "and a large power overflows. Clamp the base, or use abs(x)."
    )

    def forward(self, x: Array, y: Array) -> Array:
        return x**y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        def base_grad() -> Array:
            if isinstance(y, np.ndarray) and y.all():  # the usual case: a constant, and not 0
                return grad * (y * x ** (y - 1))
            return grad * (y * x ** np.where((y == 0) & ~np.isfinite(1 / x), 0, y - 1))

        return base_grad, lambda: grad * out * np.log(np.where((x == 0) & (y >= 0), 1, x))

    @classmethod
    def example(cls, draw: Any) -> Example:
        x, y = draw.broadcasting(2)  # a negative base needs an integer exponent
        return cls(), [x, draw.ids(y.shape, 4, -2)] if draw.flag() else [np.asarray(abs(x)), y]


class WholePower(Elementwise):
    """y = xⁿ for a small integer n other than 0 and 1, so dy/dx = n xⁿ⁻¹.

    It multiplies, because NumPy's `power` is thirty times slower than that for a negative x.
    """

    hint = Pow.hint

    def __init__(self, n: int) -> None:
        self.n = n

    @property
    def symbol(self) -> str:  # type: ignore[override]
        return f"{{}} ** {self.n}"

    def forward(self, x: Array) -> Array:
        factor = x if self.n > 0 else 1 / x
        return math.prod([factor] * (abs(self.n) - 1), start=factor)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (self.n * (x if self.n == 2 else WholePower(self.n - 1)(x)))

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.between(0.5, 2)
        return cls(draw.pick(3, 2, 4, -1, -2)), [np.asarray(x * draw.pick(1, -1))]


@public(in_place=True, numpy=np.negative)
class Neg(core.Neg, Elementwise, LinearMap):
    promotes, symbol = "all", "-{}"


@public(in_place=True, operator="abs", numpy=np.absolute)
class Abs(Elementwise):
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""

    promotes = "all"

    def forward(self, x: Array) -> Array:
        return np.abs(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.sign(x)


@public(in_place=True, numpy=np.add)
def add(input: TensorLike, other: TensorLike, *, alpha: float = 1) -> Tensor:
    """input + alpha · other."""
    return Add()(input, other if is_plain(alpha, 1) else other * alpha)


@public(in_place=True, numpy=np.subtract)
def sub(input: TensorLike, other: TensorLike, *, alpha: float = 1) -> Tensor:
    """input - alpha · other."""
    return Sub()(input, other if is_plain(alpha, 1) else other * alpha)


_SMALL_POWERS = {*range(-8, 0), *range(3, 9)}  # NumPy has its own shortcuts for 0, 1 and 2


@public(in_place=True, operator="pow", numpy=np.power)
def pow(input: TensorLike, exponent: TensorLike) -> Tensor:
    """input to the power `exponent`."""
    is_small_whole = type(exponent) in (int, float) and exponent in _SMALL_POWERS
    if is_small_whole and isinstance(input, Tensor) and input.dtype.kind == "f":
        return WholePower(int(exponent))(input)
    return Pow()(input, exponent)


@public(in_place=True, numpy=np.divide)
def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise ValueError(f"div: expected 'floor', 'trunc' or None, but got {rounding_mode!r}")
    return (Quotient(rounding_mode) if rounding_mode else Div())(input, other)


@public(in_place=True)
def lerp(input: Tensor, end: TensorLike, weight: TensorLike) -> Tensor:
    """input + weight · (end - input)."""
    return input + weight * (end - input)


@public(in_place=True)
def addcmul(input: Tensor, tensor1: TensorLike, tensor2: TensorLike, *, value: float = 1) -> Tensor:
    """input + value · tensor1 · tensor2."""
    return input + value * tensor1 * tensor2


@public(in_place=True)
def addcdiv(input: Tensor, tensor1: TensorLike, tensor2: TensorLike, *, value: float = 1) -> Tensor:
    """input + value · tensor1 / tensor2."""
    return input + value * (tensor1 / tensor2)


@public(in_place=True, numpy=np.square)
def square(input: Tensor) -> Tensor:
    """input²."""
    return input * input


@public(in_place=True, numpy=np.reciprocal)
def reciprocal(input: Tensor) -> Tensor:
    """1 / input."""
    return 1 / input


# Rounding, and division with a remainder


class PiecewiseConstant(Elementwise):
    """A function that is constant between its jumps, so its gradient is 0."""

    promotes = "all"

    def backward(self, grad: Array, out: Array, *inputs: Array) -> Sequence[Gradient]:
        return [np.zeros_like(grad)] * len(inputs)


@public(in_place=True, numpy=np.sign)
class Sign(PiecewiseConstant):
    """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.sign(x)


@public(in_place=True, numpy=np.floor)
class Floor(PiecewiseConstant):
    """y is x rounded down, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.floor(x)


@public(in_place=True, numpy=np.ceil)
class Ceil(PiecewiseConstant):
    """y is x rounded up, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.ceil(x)


@public(in_place=True, numpy=np.trunc)
class Trunc(PiecewiseConstant):
    """y is x rounded towards 0, so dy/dx = 0."""

    def forward(self, x: Array) -> Array:
        return np.trunc(x)


class Round(PiecewiseConstant):
    """y is x rounded to the nearest value, so dy/dx = 0. A tie goes to the even neighbour."""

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
        x, y = draw.ids(x.shape, 9, -9) + 0.3, np.sign(y) * 1.5  # x / y is never near a jump
        return cls(draw.pick("floor", "trunc")), [np.asarray(x), np.asarray(y)]


class Remainder(_Division):
    """z = x - q y, where q is x / y rounded down or towards 0. So dz/dx = 1 and dz/dy = -q."""

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        return np.remainder(x, y) if self.rounding == "floor" else np.fmod(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return grad, lambda: -grad * Quotient(self.rounding)(x, y)


class Quotient(_Division, PiecewiseConstant):
    """q = x / y, rounded down or towards 0. It is piecewise constant, so dq/dx = dq/dy = 0."""

    def forward(self, x: Array, y: Array) -> Array:
        _refuse_integer_zero(y)
        if self.rounding == "floor":
            return x // y
        # Integers are not converted to floats, because that would round a large integer.
        return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def _refuse_integer_zero(divisor: Array) -> None:
    if divisor.dtype.kind != "f" and not divisor.all():  # NumPy would answer 0
        raise ZeroDivisionError("integer division or remainder by zero")


@public(in_place=True, operator="floordiv", numpy=np.floor_divide)
def floor_divide(input: TensorLike, other: TensorLike) -> Tensor:
    """input // other, with gradient 0."""
    return Quotient("floor")(input, other)


@public(in_place=True, operator="mod", numpy=np.remainder)
def remainder(input: TensorLike, other: TensorLike) -> Tensor:
    """input % other, which has the sign of `other`."""
    return Remainder("floor")(input, other)


@public(in_place=True, numpy=np.fmod)
def fmod(input: TensorLike, other: TensorLike) -> Tensor:
    """The remainder that has the sign of `input`."""
    return Remainder("trunc")(input, other)


@public(in_place=True, numpy=np.rint)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to the nearest value. A tie goes to the even neighbour. The gradient is 0."""
    return Round(decimals)(input)
