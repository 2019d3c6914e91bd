"""The normal distribution's Φ and erf on arrays, which NumPy lacks."""

import math

import numpy as np

from .dtypes import Array, float32

# The log-odds ln(Φ / (1 - Φ)) is odd and smooth, so x · P(x²) fits it well. This minimax fit,
# highest power first, gives Φ to 5e-8 everywhere: as good as float32 can hold.
LOG_ODDS = (
    3.13452434e-09,
    -2.50513738e-07,
    7.74612059e-06,
    -0.000109563496,
    -6.78223968e-05,
    0.0726686962,
    1.59576927,
)


def odd_polynomial(coefficients: tuple[float, ...], x: Array, out: Array | None = None) -> Array:
    """x · P(x²) by Horner's rule, in one buffer."""
    square = x * x
    total = np.multiply(square, coefficients[0], out=out)
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= square
    total += coefficients[-1]
    total *= x
    return total


def erf(x: Array) -> Array:
    """erf(x) = 2 Φ(√2 x) - 1. float64 is for checking, so it goes exactly and slowly."""
    if x.dtype == float32:
        return np.tanh(odd_polynomial(LOG_ODDS, x * math.sqrt(2)) / 2)
    return np.vectorize(math.erf, otypes=[x.dtype])(x)
