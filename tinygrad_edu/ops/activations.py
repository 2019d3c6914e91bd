"""Activations that act on each element alone. GELU is among the fused ops.

An op's `backward` is one step of the chain rule. It gets `grad`, which is dL/dy for the loss L,
the output `out`, which is y, and the input x. It returns dL/dx = grad · dy/dx.
"""

import numpy as np

from .dtypes import Array
from .masking import keep, where
from .op import Op, Operand


class Tanh(Op):
    """y = tanh x, so dy/dx = 1 - y²."""

    promotes = "to_float"  # integers become floats before `forward` sees them

    def forward(self, x: Array) -> Array:
        return np.tanh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 - out * out)


class Sigmoid(Op):
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))  # an overflow gives 1 / ∞ = 0, which is right

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


class Relu(Op):
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad, out != 0)  # a faster np.where(out != 0, grad, 0)


class Softplus(Op):
    """y = ln(1 + eˣ), so dy/dx = sigmoid(x)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # the same, but cannot overflow

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * sigmoid(x)


def tanh(input: Operand) -> Operand:
    """The hyperbolic tangent, between -1 and 1."""
    return Tanh()(input)


def sigmoid(input: Operand) -> Operand:
    """1 / (1 + e⁻ˣ), between 0 and 1."""
    return Sigmoid()(input)


def relu(input: Operand) -> Operand:
    """max(x, 0), with gradient 0 at 0."""
    return Relu()(input)


def silu(input: Operand) -> Operand:
    """x · sigmoid(x)."""
    return input * sigmoid(input)


def softplus(input: Operand, beta: float = 1.0, threshold: float = 20.0) -> Operand:
    """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
    scaled = input * beta
    return where(scaled > threshold, input, Softplus()(scaled) / beta)
