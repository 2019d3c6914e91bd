"""Comparisons and logic. They give booleans, so they have no gradient."""

import numpy as np

from .dtypes import Array
from .families import Elementwise
from .op import Operand
from .registry import public
from .scalars import plain_number


class Test(Elementwise):
    """One of NumPy's functions that give booleans."""

    promotes = "mixed"  # NumPy compares any two integers exactly, and -1 is no uint8

    def __init__(self, function: np.ufunc, meaning: str) -> None:
        self.forward, self.__doc__ = function, meaning  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        return self.forward.__name__


class Bitwise(Test):
    """The operators &, |, ^ and ~, for booleans and integers."""

    promotes = "all"


def _test(name: str, function: np.ufunc, meaning: str) -> Test:
    return public(name, in_place=not name.startswith("is"), numpy=function)(Test(function, meaning))


def _bitwise(function: np.ufunc) -> Test:
    return public(function=False, method=False, numpy=function)(Bitwise(function, ""))


eq = _test("eq", np.equal, "input == other.")
ne = _test("ne", np.not_equal, "input != other.")
lt = _test("lt", np.less, "input < other.")
le = _test("le", np.less_equal, "input <= other.")
gt = _test("gt", np.greater, "input > other.")
ge = _test("ge", np.greater_equal, "input >= other.")
_test("logical_and", np.logical_and, "Where both are nonzero.")
_test("logical_or", np.logical_or, "Where at least one is nonzero.")
_test("logical_xor", np.logical_xor, "Where exactly one is nonzero.")
_test("logical_not", np.logical_not, "Where `input` is zero.")
_test("isinf", np.isinf, "Where `input` is ∞ or -∞.")
_test("isfinite", np.isfinite, "Where `input` is neither NaN nor infinite.")
isnan = _test("isnan", np.isnan, "Where `input` is NaN.")
bit_and, bit_or, bit_xor = map(_bitwise, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
invert, _ = map(_bitwise, (np.invert, np.signbit))


class IsClose(Elementwise):
    """Where |x - y| ≤ atol + rtol · |y|."""

    promotes = "all"

    def __init__(self, rtol: float, atol: float, equal_nan: bool) -> None:
        self.rtol, self.atol, self.equal_nan = rtol, atol, equal_nan

    def forward(self, x: Array, y: Array) -> Array:
        return np.isclose(x, y, self.rtol, self.atol, self.equal_nan)


class Require(Elementwise):
    """Raises unless a condition holds everywhere. Unlike `if`, it works under transforms."""

    promotes = "none"

    def __init__(self, message: str) -> None:
        self.message = message

    def forward(self, holds: Array) -> Array:
        if not holds.all():
            raise ValueError(self.message)
        return holds


@public()
def isclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Operand:
    """Where |input - other| ≤ atol + rtol · |other|."""
    rtol, atol = plain_number(rtol, "isclose: rtol"), plain_number(atol, "isclose: atol")
    return IsClose(rtol, atol, equal_nan)(input, other)


@public()
def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@public()
def equal(input: Operand, other: Operand) -> bool:
    """Whether the shapes and all the elements are the same."""
    return input.shape == other.shape and bool((input == other).all())
