"""Batch normalisation in training. The formula is `normalize_channels` in `nn/norms.py`."""

from typing import Any

from ...engine.arrays import Array
from ...engine.op import Op
from ...engine.traits import Saved
from .kernels import row_dots, row_sums
from .layer_norm import standardised


class FastBatchNorm(Op):
    """y = x̂ w + b, where x̂ = (x - mean) / σ in each row of x, and each row has one w and one b.

    x's gradient is (grad - mean(grad) - x̂ mean(grad x̂)) w / σ. The two sums in it are also the
    gradients of b and w. A row is a channel, and the op returns each row's mean and variance too.
    """

    promotes = "to_float"

    def __init__(self, eps: float) -> None:
        self.eps = eps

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
