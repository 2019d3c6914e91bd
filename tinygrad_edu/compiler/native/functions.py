# mypy: ignore-errors
"""exp and tanh for kernels. The C library's take one number at a time, and ours a whole vector.

Both write x = n ln 2 + r with a whole n and a small r. Then eˣ = 2ⁿ eʳ. A short Taylor series
gives eʳ, and 2ⁿ is a float whose exponent bits are set directly.
"""

import math

import numpy as np
from numba.extending import overload

from .intrinsics import multiply_add, polynomial, shifted_bits, where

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
