# mypy: ignore-errors
"""Functions for kernels. The C library's take one number at a time, and ours a whole vector.

exp and tanh write x = n ln 2 + r with a whole n and a small r. Then eˣ = 2ⁿ eʳ. A short Taylor
series gives eʳ, and 2ⁿ is a float whose exponent bits are set directly.
"""

import math

import numpy as np
from numba.extending import overload, register_jitable

from .intrinsics import mantissa_and_exponent, multiply_add, polynomial, shifted_bits, where

_OPTIONS = {"forceinline": True, "error_model": "numpy", "no_cpython_wrapper": True}


def _constants(numba_type):
    real = np.dtype(numba_type.name).type
    info = np.finfo(real)
    terms = 7 if real is np.float32 else 13
    series = tuple(real(1 / math.factorial(n)) for n in range(terms, 0, -1))  # of (eʳ - 1) / r
    # ln 2 in two parts. The first has few digits, so that n times it is exact.
    ln2 = real(-0.693145751953125), real(-1.4286068203094173e-06)
    # Adding this to a whole n puts the exponent of 2ⁿ into the lowest bits.
    bias = real(2**info.nmant + info.maxexp - 1)
    return real, info, series, ln2, bias, int(info.nmant)


def exp(x):
    return np.exp(x)


def tanh(x):
    return np.tanh(x)


def log(x):
    return np.log(x)


def log1p(x):
    return np.log1p(x)


def sin(x):
    return np.sin(x)


def cos(x):
    return np.cos(x)


@overload(exp, jit_options=_OPTIONS)
def _exp(x):
    real, info, series, ln2, bias, digits = _constants(x)
    low, high = real(math.log(info.smallest_subnormal) - 1), real(math.log(info.max) + 1)
    log2_e, zero, half, one = real(1 / math.log(2)), real(0), real(0.5), real(1)

    def implementation(x):
        y = where(x < low, zero, where(x > high, high, x))
        n = np.rint(y * log2_e)
        r = multiply_add(n, ln2[1], multiply_add(n, ln2[0], y))
        result = multiply_add(polynomial(r, series), r, one)
        m = np.rint(n * half)  # 2ⁿ itself may be out of range, so we multiply by two halves of it
        result = result * shifted_bits(m + bias, digits) * shifted_bits(n - m + bias, digits)
        return where(x < low, zero, result)

    return implementation


@overload(tanh, jit_options=_OPTIONS)
def _tanh(x):
    real, _, series, ln2, bias, digits = _constants(x)
    log2_e, one, two, high = real(1 / math.log(2)), real(1), real(2), real(40)

    def implementation(x):
        y = two * abs(x)
        y = where(y > high, high, y)
        n = np.rint(y * log2_e)
        r = multiply_add(n, ln2[1], multiply_add(n, ln2[0], y))
        scale = shifted_bits(n + bias, digits)
        grown = multiply_add(polynomial(r, series) * r, scale, scale - one)  # eʸ - 1
        return math.copysign(grown / (grown + two), x)

    return implementation


@overload(log, jit_options=_OPTIONS)
def _log(x):
    """ln(m 2ⁿ) = n ln 2 + 2 (s + s³/3 + s⁵/5 + ...), where s = (m - 1) / (m + 1)."""
    real, info, _, ln2, _, digits = _constants(x)
    series = tuple(real(2 / n) for n in range(9 if real is np.float32 else 21, 0, -2))
    tiny, scale, shift = real(info.tiny), real(2**digits), real(digits)
    zero, one, inf, nan = real(0), real(1), real(np.inf), real(np.nan)

    def implementation(x):
        m, n = mantissa_and_exponent(where(x < tiny, x * scale, x))
        n = where(x < tiny, shift, zero) - n  # this is -n, because ln2 holds -ln 2
        s = (m - one) / (m + one)
        result = multiply_add(n, ln2[0], multiply_add(n, ln2[1], s * polynomial(s * s, series)))
        return where(x > zero, where(x < inf, result, x), where(x == zero, -inf, nan))

    return implementation


@overload(log1p, jit_options=_OPTIONS)
def _log1p(x):
    one, inf = np.array([1, np.inf], x.name)

    def implementation(x):
        rounded = one + x  # the factor below corrects its rounding error
        return where((rounded == one) | (x == inf), x, log(rounded) * (x / (rounded - one)))

    return implementation


# The first 196 bits of 1 / 2π, in pieces so short that a float32 times each is exact in float64.
_BITS = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107
_TURNS = tuple((_BITS >> 28 * (6 - i) & (2**28 - 1)) / 2 ** (28 * (i + 1)) for i in range(7))
_SINE = tuple(np.float32((-1) ** n / math.factorial(2 * n + 1)) for n in range(6, -1, -1))


@register_jitable(**_OPTIONS)
def _sine(x, turns):
    """sin(x + 2π turns) for a float32. Whole turns are removed exactly, however large x is."""
    for piece in _TURNS:
        part = np.float64(x) * piece
        turns += part - np.rint(part)
    halves = np.rint(2 * turns)
    angle = np.float32((turns - halves / 2) * (2 * np.pi))
    result = angle * polynomial(angle * angle, _SINE)
    return where(np.rint(halves / 2) == halves / 2, result, -result)


@overload(sin, jit_options=_OPTIONS)
def _sin(x):
    return (lambda x: _sine(x, 0.0)) if x.bitwidth == 32 else sin


@overload(cos, jit_options=_OPTIONS)
def _cos(x):
    return (lambda x: _sine(x, 0.25)) if x.bitwidth == 32 else cos
