"""Comparisons and logic. They give booleans, so they have no gradient."""

import numpy as np

from .op import Discrete, Operand


def eq(input: Operand, other: Operand) -> Operand:
    """input == other."""
    return Discrete(np.equal)(input, other)


def ne(input: Operand, other: Operand) -> Operand:
    """input != other."""
    return Discrete(np.not_equal)(input, other)


def lt(input: Operand, other: Operand) -> Operand:
    """input < other."""
    return Discrete(np.less)(input, other)


def le(input: Operand, other: Operand) -> Operand:
    """input <= other."""
    return Discrete(np.less_equal)(input, other)


def gt(input: Operand, other: Operand) -> Operand:
    """input > other."""
    return Discrete(np.greater)(input, other)


def ge(input: Operand, other: Operand) -> Operand:
    """input >= other."""
    return Discrete(np.greater_equal)(input, other)


def logical_and(input: Operand, other: Operand) -> Operand:
    """Where both are nonzero."""
    return Discrete(np.logical_and)(input, other)


def logical_or(input: Operand, other: Operand) -> Operand:
    """Where at least one is nonzero."""
    return Discrete(np.logical_or)(input, other)


def logical_xor(input: Operand, other: Operand) -> Operand:
    """Where exactly one is nonzero."""
    return Discrete(np.logical_xor)(input, other)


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
