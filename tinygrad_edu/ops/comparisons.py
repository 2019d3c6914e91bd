"""Comparisons and logic. They give booleans, so they have no gradient."""

import numpy as np

from .op import Discrete, Operand


class _OfIntegers(Discrete):
    """NumPy compares any two integers exactly. Promotion would make -1 a uint8, which it is not."""

    unpromoted = (0, 1)


def _compare(function: np.ufunc, x: Operand, y: Operand) -> Operand:
    return (_OfIntegers if _is_integer(x) and _is_integer(y) else Discrete)(function)(x, y)


def _is_integer(x: Operand) -> bool:
    return isinstance(x, int) or (hasattr(x, "dtype") and x.dtype.kind != "f")


def eq(input: Operand, other: Operand) -> Operand:
    """input == other."""
    return _compare(np.equal, input, other)


def ne(input: Operand, other: Operand) -> Operand:
    """input != other."""
    return _compare(np.not_equal, input, other)


def lt(input: Operand, other: Operand) -> Operand:
    """input < other."""
    return _compare(np.less, input, other)


def le(input: Operand, other: Operand) -> Operand:
    """input <= other."""
    return _compare(np.less_equal, input, other)


def gt(input: Operand, other: Operand) -> Operand:
    """input > other."""
    return _compare(np.greater, input, other)


def ge(input: Operand, other: Operand) -> Operand:
    """input >= other."""
    return _compare(np.greater_equal, input, other)


def logical_and(input: Operand, other: Operand) -> Operand:
    """Where both are nonzero."""
    return _compare(np.logical_and, input, other)


def logical_or(input: Operand, other: Operand) -> Operand:
    """Where at least one is nonzero."""
    return _compare(np.logical_or, input, other)


def logical_xor(input: Operand, other: Operand) -> Operand:
    """Where exactly one is nonzero."""
    return _compare(np.logical_xor, input, other)


def logical_not(input: Operand) -> Operand:
    """Where `input` is zero."""
    return Discrete(np.logical_not)(input)


def isnan(input: Operand) -> Operand:
    """Where `input` is NaN."""
    return Discrete(np.isnan)(input)


def isinf(input: Operand) -> Operand:
    """Where `input` is ∞ or -∞."""
    return Discrete(np.isinf)(input)


def isfinite(input: Operand) -> Operand:
    """Where `input` is neither NaN nor infinite."""
    return Discrete(np.isfinite)(input)
