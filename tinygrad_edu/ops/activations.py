"""Activations that act on each element alone. GELU is among the fused ops.

An op's `backward` is one step of the chain rule. It gets `grad`, which is dL/dy for the loss L,
the output `out`, which is y, and the input x. It returns dL/dx = grad · dy/dx.
"""

import numpy as np

from .dtypes import Array
from .families import Elementwise
from .masking import keep, where
from .op import Operand
from .registry import public


@public(in_place=True, numpy=np.tanh)
class Tanh(Elementwise):
    """y = tanh x, so dy/dx = 1 - y²."""

    def forward(self, x: Array) -> Array:
        return np.tanh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 - out * out)


@public(in_place=True)
class Sigmoid(Elementwise):
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""

    def forward(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))  # an overflow gives 1 / ∞ = 0, which is right

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


@public(in_place=True)
class Relu(Elementwise):
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""

    promotes = "all"

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad, out != 0)  # a faster np.where(out != 0, grad, 0)


class Softplus(Elementwise):
    """y = ln(1 + eˣ), so dy/dx = sigmoid(x)."""

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # the same, but cannot overflow

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Sigmoid()(x)


@public()
def silu(input: Operand) -> Operand:
    """x · sigmoid(x)."""
    return input * Sigmoid()(input)


@public()
def softplus(input: Operand, beta: float = 1.0, threshold: float = 20.0) -> Operand:
    """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
    scaled = input * beta
    return where(scaled > threshold, input, Softplus()(scaled) / beta)
