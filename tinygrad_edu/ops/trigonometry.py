"""Trigonometric and hyperbolic functions, and their inverses. tanh is in activations.py."""

from collections.abc import Sequence

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.copies import keep
from ..engine.families import Elementwise
from ..engine.registry import public
from ..engine.tensor import Tensor
from .masking import where
from .operands import TensorOrArray

_UNIT_RANGE_HINT = (
    "x must lie between -1 and 1, and at both ends the derivative is infinite. Rounding can "
    "push a cosine there: use clamp(-1 + 1e-6, 1 - 1e-6) first."
)


# Trigonometric functions


class Sin(Elementwise):
    """y = sin x, so dy/dx = cos x."""

    def forward(self, x: Array) -> Array:
        return np.sin(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.cos(x)


@public(in_place=True, numpy=np.sin)
def sin(input: TensorOrArray) -> TensorOrArray:
    """The sine of each element, which is an angle in radians.

    Example:

        >>> tg.tensor([0.0, tg.pi / 2]).sin()
        tensor([0., 1.])
    """
    return Sin()(input)


@public(in_place=True, numpy=np.cos)
class Cos(Elementwise):
    """y = cos x, so dy/dx = -sin x."""

    def forward(self, x: Array) -> Array:
        return np.cos(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad * np.sin(x)


@public(in_place=True, numpy=np.tan)
class Tan(Elementwise):
    """y = tan x, so dy/dx = 1 + y²."""

    domain = (-1.4, 1.4)

    def forward(self, x: Array) -> Array:
        return np.tan(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 + out * out)


@public("asin", in_place=True, numpy=np.arcsin)
class Arcsin(Elementwise):
    """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""

    domain, hint = (-0.9, 0.9), _UNIT_RANGE_HINT

    def forward(self, x: Array) -> Array:
        return np.arcsin(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / np.sqrt(1 - x * x)


@public("acos", in_place=True, numpy=np.arccos)
class Arccos(Elementwise):
    """y = arccos x, so dy/dx = -1 / √(1 - x²)."""

    domain, hint = (-0.9, 0.9), _UNIT_RANGE_HINT

    def forward(self, x: Array) -> Array:
        return np.arccos(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad / np.sqrt(1 - x * x)


@public("atan", in_place=True, numpy=np.arctan)
class Arctan(Elementwise):
    """y = arctan x, so dy/dx = 1 / (1 + x²)."""

    def forward(self, x: Array) -> Array:
        return np.arctan(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 + x * x)


@public("atan2", in_place=True, numpy=np.arctan2)
class Arctan2(Elementwise):
    """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 at r = 0."""

    def forward(self, y: Array, x: Array) -> Array:
        return np.arctan2(y, x)

    def backward(self, grad: Array, out: Array, y: Array, x: Array) -> Sequence[Gradient]:
        radius = np.where((x == 0) & (y == 0), np.inf, np.hypot(x, y))
        return lambda: grad * (x / radius / radius), lambda: grad * (-y / radius / radius)


@public(in_place=True, numpy=np.hypot)
class Hypot(Elementwise):
    """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""

    def forward(self, x: Array, y: Array) -> Array:
        return np.hypot(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        radius = np.where(out == 0, np.inf, out)
        return lambda: grad * (x / radius), lambda: grad * (y / radius)


@public(in_place=True)
def sinc(input: Tensor) -> Tensor:
    """sin(πx) / πx. Near 0 it uses the Taylor series, because the quotient's derivatives lose
    digits.
    """
    angle = input * np.pi
    is_small = abs(angle) < 0.5
    small, large = keep(angle, is_small), where(is_small, 1, angle)
    series: Tensor | float = 1
    for k in range(14, 0, -2):
        series = 1 - small * small / (k * (k + 1)) * series
    return where(is_small, series, np.sin(large) / large)


# Hyperbolic functions


@public(in_place=True, numpy=np.sinh)
class Sinh(Elementwise):
    """y = sinh x, so dy/dx = cosh x."""

    def forward(self, x: Array) -> Array:
        return np.sinh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.cosh(x)


@public(in_place=True, numpy=np.cosh)
class Cosh(Elementwise):
    """y = cosh x, so dy/dx = sinh x."""

    def forward(self, x: Array) -> Array:
        return np.cosh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.sinh(x)


@public("asinh", in_place=True, numpy=np.arcsinh)
class Arcsinh(Elementwise):
    """y = arcsinh x, so dy/dx = 1 / √(x² + 1)."""

    def forward(self, x: Array) -> Array:
        return np.arcsinh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / np.hypot(x, 1)


@public("acosh", in_place=True, numpy=np.arccosh)
class Arccosh(Elementwise):
    """y = arccosh x, so dy/dx = 1 / √(x² - 1)."""

    domain, hint = (1.1, 3), "x must be above 1, as the derivative at 1 is infinite: clamp it."

    def forward(self, x: Array) -> Array:
        return np.arccosh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / np.sqrt(x * x - 1)


@public("atanh", in_place=True, numpy=np.arctanh)
class Arctanh(Elementwise):
    """y = arctanh x, so dy/dx = 1 / (1 - x²)."""

    domain, hint = (-0.9, 0.9), _UNIT_RANGE_HINT

    def forward(self, x: Array) -> Array:
        return np.arctanh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 - x * x)
