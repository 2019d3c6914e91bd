"""The sigmoid linear unit: its fast op, and then its formula."""

import numpy as np

from ...engine.arrays import Array
from ...engine.families import Elementwise
from ...engine.registry import public
from ...engine.tensor import Tensor
from ...engine.traits import Saved
from .declare import fused
from .kernels import sigmoid_of_negated


class FastSilu(Elementwise):
    """y = x s, where s = sigmoid(x), so dy/dx = s + y (1 - s)."""

    def forward(self, x: Array) -> Saved:
        sigmoid = np.asarray(-x)
        sigmoid_of_negated(sigmoid)
        return Saved(x * sigmoid, sigmoid=sigmoid)

    def backward(self, grad: Array, out: Array, x: Array, sigmoid: Array) -> Array:
        x_grad = 1 - sigmoid
        x_grad *= out
        x_grad += sigmoid
        x_grad *= grad
        return x_grad


@fused(FastSilu)
def _silu(x: Tensor) -> Tensor:
    return x * x.sigmoid()


@public()
def silu(input: Tensor) -> Tensor:
    """x · sigmoid(x)."""
    return _silu(input)
