"""The gamma function and its kin, and the normal distribution's tail, without SciPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import Array, float64
from .families import Elementwise, Example
from .op import Operand
from .registry import public

BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


def _each(function: Callable[[float], float], x: Array) -> Array:
    """One of `math`'s functions, with ∞ where it would raise for a pole or an overflow."""

    def guarded(value: float) -> float:
        try:
            return function(value)
        except (ValueError, OverflowError):
            return math.inf

    return np.vectorize(guarded, otypes=[x.dtype])(x)


@public(in_place=True)
class Erfc(Elementwise):
    """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""

    def forward(self, x: Array) -> Array:
        return _each(math.erfc, x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(-x * x) * (-2 / math.sqrt(math.pi))


class _WithPoles(Elementwise):
    hint = "Γ has poles at 0, -1, -2 and so on: keep x above 0."

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.between(0.3, 0.7)
        return cls(), [np.asarray(x + draw.ids(x.shape, 3, -2))]


class Gamma(_WithPoles):
    """y = Γ(x), which is (x - 1)! for a whole x. dy/dx = y ψ(x)."""

    def forward(self, x: Array) -> Array:
        return np.where((x < 0) & (x == np.round(x)), np.nan, _each(math.gamma, x))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (out * Polygamma(0)(x))


@public(in_place=True)
class Lgamma(_WithPoles):
    """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""

    def forward(self, x: Array) -> Array:
        return _each(math.lgamma, x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Polygamma(0)(x)


class Polygamma(_WithPoles):
    """y = ψ⁽ⁿ⁾(x), the n-th derivative of ψ = Γ′ / Γ. So dy/dx = ψ⁽ⁿ⁺¹⁾(x)."""

    def __init__(self, n: int) -> None:
        self.n = n

    def forward(self, x: Array) -> Array:
        wide, sign = x.astype(float64), (-1) ** self.n
        y = self._of_positive(np.where(x < 0, 1 - wide, wide))
        if np.any(x < 0):  # ψ(x) = ψ(1 - x) - π cot πx, differentiated n times
            term = np.polynomial.Polynomial([0, np.pi])  # in cot πx, whose slope is -π (1 + cot²)
            for _ in range(self.n):
                term = term.deriv() * [-np.pi, 0, -np.pi]
            fraction = wide - np.round(wide)
            reflected = sign * y - term(1 / np.tan(np.pi * fraction))
            at_pole = -sign * np.inf if self.n else np.nan
            y = np.where(x < 0, np.where(fraction == 0, at_pole, reflected), y)
        return y.astype(x.dtype)

    def _of_positive(self, x: Array) -> Array:
        """Step up by ψ(x) = ψ(x + 1) - 1 / x, to where Stirling's series is exact."""
        n, factorial = self.n, math.factorial
        z = x + 12 + n
        steps = x ** -(n + 1) + sum((x + i) ** -(n + 1) for i in range(1, 12 + n))
        total = factorial(n - 1) / z**n if n else -np.log(z)
        total += factorial(n) * (0.5 / z ** (n + 1) + steps)
        for k, bernoulli in BERNOULLI.items():
            total += bernoulli * factorial(k + n - 1) / factorial(k) / z ** (k + n)
        return total if n % 2 else -total

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Polygamma(self.n + 1)(x)

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(draw.pick(0, 1, 2)), Gamma.example(draw)[1]


@public(in_place=True)
def digamma(input: Operand) -> Operand:
    """ψ, the derivative of `lgamma`."""
    return Polygamma(0)(input)
