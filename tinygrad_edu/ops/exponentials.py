"""Exponentials, logarithms and roots, element by element."""

import math

import numpy as np

from . import gaussian
from .dtypes import Array, float64
from .errors import mask_the_input
from .families import Elementwise
from .op import Operand
from .registry import public


@public(in_place=True, numpy=np.exp)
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


@public(in_place=True, numpy=np.expm1)
class Expm1(Elementwise):
    """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""

    def forward(self, x: Array) -> Array:
        return np.expm1(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(x)


@public(in_place=True, numpy=np.log)
class Log(Elementwise):
    """y = ln x, so dy/dx = 1 / x."""

    domain = (0.1, 2)
    hint = "log needs x > 0. Use log_softmax for log(softmax(x)), or clamp(min=1e-12) first.\n"
    hint += mask_the_input("log")

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / x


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


@public(in_place=True, numpy=np.sqrt)
class Sqrt(Elementwise):
    """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""

    domain = (0.1, 2)
    hint = "sqrt needs x >= 0, and its slope at 0 is infinite. Use sqrt(x + 1e-12), or norm().\n"
    hint += mask_the_input("sqrt")

    def forward(self, x: Array) -> Array:
        return np.sqrt(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (2 * out)


@public(in_place=True)
class Erf(Elementwise):
    """y = erf x, so dy/dx = 2 exp(-x²) / √π."""

    def forward(self, x: Array) -> Array:
        return gaussian.erf(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(-x * x) * (2 / math.sqrt(math.pi))


@public(in_place=True)
def rsqrt(input: Operand) -> Operand:
    """1 / √input."""
    return 1 / Sqrt()(input)
