"""The linear layer, where most of a model's time goes. The formula is in `nn/layers.py`."""

from typing import Any

from ...engine.arrays import Array
from ...engine.op import Op
from .kernels import along_leading_axes, as_rows, column_sums


class FastLinear(Op):
    """y = x Wᵀ + b, so x's gradient is grad W, W's is gradᵀ x, and b's is Σ grad."""

    promotes, passes_infinities = "to_float", False
    _has_opaque_backward = False

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        rows = as_rows(x)  # one tall matrix product is faster than a batch of short ones
        # For a few rows, as in beam search, BLAS is up to twice as fast with the weight first.
        out = (weight @ rows.T).T.copy() if 1 < len(rows) <= 32 else rows @ weight.T
        if bias is not None:
            out += bias
        return out.reshape(*x.shape[:-1], len(weight))

    def backward(self, grad: Array, out: Array, x: Array, weight: Array, bias: Any) -> Any:
        rows = as_rows(grad)
        return (
            lambda: (rows @ weight).reshape(x.shape),
            lambda: rows.T @ as_rows(x),
            lambda: column_sums(rows),
        )

    def tangent(self, tangents: Any, out: Array, x: Array, weight: Array, bias: Any) -> Array:
        x_t, weight_t, bias_t = tangents
        if weight_t is None:
            return bias_t if x_t is None else self(x_t, weight, bias_t)
        from_weights = self(x, weight_t, bias_t)
        return from_weights if x_t is None else from_weights + self(x_t, weight, None)

    batch = along_leading_axes
