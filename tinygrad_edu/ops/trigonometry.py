"""The circular and the hyperbolic functions, and their inverses. tanh is among the activations."""

import numpy as np

from .dtypes import Array
from .families import Elementwise
from .registry import public

_BETWEEN_THE_ONES = (
    "x must lie between -1 and 1, and at both ends the slope is infinite. Rounding can push a "
    "cosine there: use clamp(-1 + 1e-6, 1 - 1e-6) first."
)


@public(numpy=np.sin)
class Sin(Elementwise):
    """y = sin x, so dy/dx = cos x."""

    def forward(self, x: Array) -> Array:
        return np.sin(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.cos(x)


@public(numpy=np.cos)
class Cos(Elementwise):
    """y = cos x, so dy/dx = -sin x."""

    def forward(self, x: Array) -> Array:
        return np.cos(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad * np.sin(x)


@public(numpy=np.tan)
class Tan(Elementwise):
    """y = tan x, so dy/dx = 1 + y²."""

    domain = (-1.4, 1.4)

    def forward(self, x: Array) -> Array:
        return np.tan(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 + out * out)


@public("asin", numpy=np.arcsin)
class Arcsin(Elementwise):
    """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""

    domain, hint = (-0.9, 0.9), _BETWEEN_THE_ONES

    def forward(self, x: Array) -> Array:
        return np.arcsin(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / np.sqrt(1 - x * x)


@public("acos", numpy=np.arccos)
class Arccos(Elementwise):
    """y = arccos x, so dy/dx = -1 / √(1 - x²)."""

    domain, hint = (-0.9, 0.9), _BETWEEN_THE_ONES

    def forward(self, x: Array) -> Array:
        return np.arccos(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad / np.sqrt(1 - x * x)


@public("atan", numpy=np.arctan)
class Arctan(Elementwise):
    """y = arctan x, so dy/dx = 1 / (1 + x²)."""

    def forward(self, x: Array) -> Array:
        return np.arctan(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 + x * x)


@public(numpy=np.sinh)
class Sinh(Elementwise):
    """y = sinh x, so dy/dx = cosh x."""

    def forward(self, x: Array) -> Array:
        return np.sinh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.cosh(x)


@public(numpy=np.cosh)
class Cosh(Elementwise):
    """y = cosh x, so dy/dx = sinh x."""

    def forward(self, x: Array) -> Array:
        return np.cosh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.sinh(x)


@public("atanh", numpy=np.arctanh)
class Arctanh(Elementwise):
    """y = arctanh x, so dy/dx = 1 / (1 - x²)."""

    domain, hint = (-0.9, 0.9), _BETWEEN_THE_ONES

    def forward(self, x: Array) -> Array:
        return np.arctanh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 - x * x)
