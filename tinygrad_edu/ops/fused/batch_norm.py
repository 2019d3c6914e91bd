"""Batch normalisation, while training."""

from typing import Any

import numpy as np

from ..dtypes import Array
from ..op import Op, Operand
from ..results import Saved
from .kernels import row_dots, row_sums
from .layer_norm import LayerNorm, standardised


class BatchNorm(Op):
    """`LayerNorm` with one w and b for each row of x (channels, values), not for each column.

    So w leaves the means, and x's gradient is (grad - mean(grad) - x̂ mean(grad x̂)) w / σ, whose
    two sums are b's and w's gradients. It also returns each row's mean and variance.
    """

    promotes = "to_float"

    def __init__(self, eps: float) -> None:
        self.eps = eps

    def reference(self, x: Operand, weight: Operand, bias: Operand) -> tuple[Operand, ...]:
        out = LayerNorm(1, self.eps).reference(x, None, None)
        out = out if weight is None else out * weight
        mean = np.mean(x, 1, keepdims=True)
        variance = np.mean((x - mean) ** 2, 1, keepdims=True)
        return out if bias is None else out + bias, mean, variance

    def forward(self, x: Array, weight: Array | None, bias: Array | None) -> Saved:
        normal, mean, inverse_std = standardised(x, self.eps)
        variance = row_dots(normal, normal) / x.shape[1] / inverse_std / inverse_std
        out = normal.copy() if weight is None else normal * weight
        if bias is not None:
            out += bias
        return Saved((out, mean, variance), normal=normal, inverse_std=inverse_std)

    def backward(
        self, grads: Any, out: Any, *inputs: Any, normal: Array, inverse_std: Array
    ) -> Any:
        (grad, mean_grad, variance_grad), (x, weight, _) = grads, inputs
        weight_grad, bias_grad = row_dots(grad, normal), row_sums(grad)
        scale = inverse_std if weight is None else inverse_std * weight
        x_grad = normal * ((2 * variance_grad / inverse_std - scale * weight_grad) / x.shape[1])
        x_grad += (mean_grad - scale * bias_grad) / x.shape[1]
        x_grad += scale * grad
        return x_grad, weight_grad, bias_grad
