"""Exponentials, logarithms, roots and special functions, element by element."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import core
from ..engine.arrays import Array
from ..engine.dtypes import float32, float64
from ..engine.families import Elementwise, Example
from ..engine.registry import public
from ..engine.tensor import Tensor
from .arithmetic import mask_the_input
from .operands import TensorOrArray

# Exponentials, logarithms and roots


class Exp(Elementwise):
    """y = eˣ, so dy/dx = y."""

    hint = (
        "exp overflows above 88 in float32. Subtract the maximum first, as softmax and logsumexp "
        "do, or use sigmoid or softplus."
    )

    def forward(self, x: Array) -> Array:
        return np.exp(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out


@public(in_place=True, numpy=np.exp)
def exp(input: TensorOrArray) -> TensorOrArray:
    """eˣ for each element.

    Example:

        >>> tg.tensor([0.0, 1.0]).exp()
        tensor([1.    , 2.7183])
    """
    return Exp()(input)


@public(in_place=True, numpy=np.expm1)
class Expm1(Elementwise):
    """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""

    def forward(self, x: Array) -> Array:
        return np.expm1(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(x)


class Log(core.Log, Elementwise):
    domain = (0.1, 2)
    hint = "log needs x > 0. Use log_softmax for log(softmax(x)), or clamp(min=1e-12) first.\n"
    hint += mask_the_input("log")


@public(in_place=True, numpy=np.log)
def log(input: TensorOrArray) -> TensorOrArray:
    """The natural logarithm of each element.

    Example:

        >>> tg.tensor([1.0, 10.0]).log()
        tensor([0.    , 2.3026])
    """
    return Log()(input)


@public(in_place=True, numpy=np.log1p)
class Log1p(Elementwise):
    """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""

    domain = (-0.9, 1)
    hint = "log1p needs x > -1: clamp it first.\n" + mask_the_input("log1p")

    def forward(self, x: Array) -> Array:
        return np.log1p(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 + x)


@public(in_place=True, numpy=np.log2)
class Log2(Elementwise):
    """y = log₂ x, so dy/dx = 1 / (x ln 2)."""

    domain, hint = Log.domain, Log.hint

    def forward(self, x: Array) -> Array:
        return np.log2(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (x * math.log(2))


@public(in_place=True, numpy=np.log10)
class Log10(Elementwise):
    """y = log₁₀ x, so dy/dx = 1 / (x ln 10)."""

    domain, hint = Log.domain, Log.hint

    def forward(self, x: Array) -> Array:
        return np.log10(x, dtype=float64).astype(x.dtype)  # float32 may give 3.0000002 for 1000

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (x * math.log(10))


class Sqrt(Elementwise):
    """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""

    domain = (0.1, 2)
    hint = (
        "sqrt needs x >= 0, and its derivative at 0 is infinite. Use sqrt(x + 1e-12) or norm().\n"
    )
    hint += mask_the_input("sqrt")

    def forward(self, x: Array) -> Array:
        return np.sqrt(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (2 * out)


@public(in_place=True, numpy=np.sqrt)
def sqrt(input: TensorOrArray) -> TensorOrArray:
    """The square root of each element. The derivative at 0 is infinite.

    Example:

        >>> tg.tensor([4.0, 9.0]).sqrt()
        tensor([2., 3.])
    """
    return Sqrt()(input)


@public(in_place=True)
def rsqrt(input: Tensor) -> Tensor:
    """1 / √input."""
    return 1 / Sqrt()(input)


# The error function, which NumPy lacks. Φ is the normal distribution function.


# The log-odds ln(Φ / (1 - Φ)) is odd and smooth, so x · P(x²) fits it well. This minimax fit,
# highest power first, gives Φ to 5e-8 everywhere, which is the precision of float32.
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
    """erf(x) = 2 Φ(√2 x) - 1. float32 uses the fast fit, and float64 the exact `math.erf`."""
    if x.dtype == float32:
        return np.tanh(odd_polynomial(LOG_ODDS, x * math.sqrt(2)) / 2)
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


@public(in_place=True)
class Erf(Elementwise):
    """y = erf x, so dy/dx = 2 exp(-x²) / √π."""

    def forward(self, x: Array) -> Array:
        return erf(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(-x * x) * (2 / math.sqrt(math.pi))


def _each(function: Callable[[float], float], x: Array) -> Array:
    """Apply a function of `math` to each element. A pole or an overflow gives ∞."""

    def guarded(value: float) -> float:
        try:
            return function(value)
        except (ValueError, OverflowError):
            return math.inf

    return np.vectorize(guarded, otypes=[x.dtype])(x)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """P(x) by Horner's rule, in one buffer. The highest power comes first."""
    total = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total


# For x ≥ 0, erfc(x) exp(x²) is a smooth function of t = 2 / (2 + x). This polynomial in t is a
# least-squares fit to it. Its relative error is 4e-9 up to x = 10, where float32 underflows.
SCALED_ERFC = (
    0.036711265119, -0.19659988454, 0.39578498684, -0.31090901791, -0.0018699991433,
    0.022875666789, 0.060100783902, 0.18416234172, 0.24542601269, 0.28222831904, 0.28208952918, 0,
)  # fmt: skip


@public(in_place=True)
class Erfc(Elementwise):
    """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""

    def forward(self, x: Array) -> Array:
        if x.dtype != float32:
            return _each(math.erfc, x)
        size = np.abs(x).astype(float64)
        tail = (_polynomial(SCALED_ERFC, 2 / (2 + size)) * np.exp(-size * size)).astype(float32)
        return np.abs(np.signbit(x).astype(float32) * 2 - tail)  # erfc(-x) = 2 - erfc(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(-x * x) * (-2 / math.sqrt(math.pi))


# The gamma function and its derivatives


BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


class _WithPoles(Elementwise):
    hint = "Γ has poles at 0, -1, -2 and so on: keep x above 0."

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.between(0.3, 0.7)
        return cls(), [np.asarray(x + draw.ids(x.shape, 3, -2))]


class Gamma(_WithPoles):
    """y = Γ(x), which is (x - 1)! for an integer x. dy/dx = y ψ(x)."""

    def forward(self, x: Array) -> Array:
        return np.where((x < 0) & (x == np.round(x)), np.nan, _each(math.gamma, x))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (out * Polygamma(0)(x))


@public(in_place=True)
class Lgamma(_WithPoles):
    """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""

    def forward(self, x: Array) -> Array:
        if x.dtype != float32:
            return _each(math.lgamma, x)
        # Stirling's series is accurate at z = a + 7, and Γ(z) = Γ(a) · a (a + 1) ⋯ (a + 6).
        a = np.abs(x).astype(float64)
        z, factors = a + 7, math.prod((a + i for i in range(1, 7)), start=a)
        series = [bernoulli / (k * (k - 1)) for k, bernoulli in reversed(BERNOULLI.items())]
        y = (z - 0.5) * np.log(z) - z + math.log(2 * math.pi) / 2 - np.log(factors)
        y += _polynomial(series, 1 / (z * z)) / z
        sine = np.sin(np.pi * np.abs(a - np.rint(a)))
        y = np.where(x < 0, np.log(np.pi / (a * sine)) - y, y)  # Γ(a) |Γ(-a)| = π / (a |sin πa|)
        return np.where(np.isinf(x), np.inf, np.where((x == 1) | (x == 2), 0, y.astype(float32)))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Polygamma(0)(x)


class Polygamma(_WithPoles):
    """y = ψ⁽ⁿ⁾(x), the n-th derivative of ψ = Γ′ / Γ. So dy/dx = ψ⁽ⁿ⁺¹⁾(x)."""

    def __init__(self, n: int) -> None:
        self.n = n

    def forward(self, x: Array) -> Array:
        wide, sign = x.astype(float64), (-1) ** self.n
        positive = np.where(x < 0, 1 - wide, wide).ravel()
        parts = np.array_split(positive, x.size // 32768 + 1)  # each part stays in the cache
        y = np.concatenate([self._of_positive(part) for part in parts]).reshape(x.shape)
        if np.any(x < 0):  # ψ(x) = ψ(1 - x) - π cot πx, differentiated n times
            # `term` is a polynomial in cot πx, and the derivative of cot πx is -π (1 + cot² πx).
            term = np.polynomial.Polynomial([0, np.pi])
            for _ in range(self.n):
                term = term.deriv() * [-np.pi, 0, -np.pi]
            fraction = wide - np.round(wide)
            reflected = sign * y - term(1 / np.tan(np.pi * fraction))
            at_pole = -sign * np.inf if self.n else np.nan
            y = np.where(x < 0, np.where(fraction == 0, at_pole, reflected), y)
        return y.astype(x.dtype)

    def _of_positive(self, x: Array) -> Array:
        """Use ψ(x) = ψ(x + 1) - 1 / x until x is large enough for Stirling's series."""
        n, factorial = self.n, math.factorial
        z = x + 12 + n
        steps = 1 / x ** (n + 1)
        for i in range(1, 12 + n):
            steps += 1 / (x + i) ** (n + 1) if n else 1 / (x + i)
        series = [b * factorial(k + n - 1) / factorial(k) for k, b in reversed(BERNOULLI.items())]
        total = factorial(n - 1) / z**n if n else -np.log(z)
        total += factorial(n) * steps
        total += (factorial(n) / 2 + _polynomial(series, 1 / (z * z)) / z) / z ** (n + 1)
        return total if n % 2 else -total

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Polygamma(self.n + 1)(x)

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(draw.pick(0, 1, 2)), Gamma.example(draw)[1]


@public(in_place=True)
def digamma(input: Tensor) -> Tensor:
    """ψ, the derivative of `lgamma`."""
    return Polygamma(0)(input)
