"""Exponentials, logarithms, roots and waves, element by element."""

import math

import numpy as np

from . import gaussian
from .dtypes import Array
from .op import Op, Operand


class Exp(Op):
    """y = eˣ, so dy/dx = y."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.exp(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out


class Log(Op):
    """y = ln x, so dy/dx = 1 / x."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / x


class Log1p(Op):
    """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.log1p(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (1 + x)


class Sqrt(Op):
    """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.sqrt(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / (2 * out)


class Sin(Op):
    """y = sin x, so dy/dx = cos x."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.sin(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.cos(x)


class Cos(Op):
    """y = cos x, so dy/dx = -sin x."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.cos(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad * np.sin(x)


class Erf(Op):
    """y = erf x, so dy/dx = 2 exp(-x²) / √π."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return gaussian.erf(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * np.exp(-x * x) * (2 / math.sqrt(math.pi))


def exp(input: Operand) -> Operand:
    """e to the power `input`."""
    return Exp()(input)


def log(input: Operand) -> Operand:
    """The natural logarithm."""
    return Log()(input)


def log1p(input: Operand) -> Operand:
    """ln(1 + input), accurate for tiny inputs too."""
    return Log1p()(input)


def sqrt(input: Operand) -> Operand:
    """The square root."""
    return Sqrt()(input)


def rsqrt(input: Operand) -> Operand:
    """1 / √input."""
    return 1 / sqrt(input)


def sin(input: Operand) -> Operand:
    """The sine."""
    return Sin()(input)


def cos(input: Operand) -> Operand:
    """The cosine."""
    return Cos()(input)


def erf(input: Operand) -> Operand:
    """The error function."""
    return Erf()(input)
