"""Layer normalisation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..axes import integers
from ..dtypes import Array
from ..op import Op, Operand, Saved, ShapeError
from .kernels import as_rows, column_sums, row_sums


class LayerNorm(Op):
    """y = x̂ w + b, where x̂ = (x - mean) / σ and σ = √(variance + ε) over the last axes.

    With g = grad · w, x's gradient is (g - mean(g) - x̂ mean(g x̂)) / σ.
    """

    promotes = "to_float"

    def __init__(self, axis_count: int, eps: float) -> None:
        self.axis_count, self.eps = axis_count, eps

    def reference(self, x: Operand, weight: Operand, bias: Operand) -> Operand:
        dims = tuple(range(-self.axis_count, 0))
        centred = x - np.mean(x, dims, keepdims=True)
        out = centred / np.sqrt(np.mean(centred * centred, dims, keepdims=True) + self.eps)
        out = out if weight is None else out * weight
        return out if bias is None else out + bias

    def forward(self, x: Array, weight: Array | None, bias: Array | None) -> Saved:
        rows = as_rows(x, self.axis_count)
        width = rows.shape[1]
        normal = rows - row_sums(rows) / width
        inverse_std = 1 / np.sqrt(np.vecdot(normal, normal)[:, None] / width + self.eps)
        normal *= inverse_std
        out = normal.copy() if weight is None else normal * weight.ravel()
        if bias is not None:
            out += bias.ravel()
        return Saved(out.reshape(x.shape), normal=normal, inverse_std=inverse_std)

    def backward(
        self,
        grad: Array,
        out: Array,
        x: Array,
        weight: Any,
        bias: Any,
        normal: Array,
        inverse_std: Array,
    ) -> Any:
        rows = as_rows(grad, self.axis_count)
        width = rows.shape[1]
        scaled = rows if weight is None else rows * weight.ravel()
        x_grad = normal * (np.vecdot(scaled, normal)[:, None] / -width)
        x_grad += scaled
        x_grad -= row_sums(scaled) / width
        x_grad *= inverse_std
        return (
            x_grad.reshape(x.shape),
            lambda: np.einsum("ij,ij->j", rows, normal).reshape(weight.shape),
            lambda: column_sums(rows).reshape(bias.shape),
        )


def layer_norm(
    input: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand = None,
    bias: Operand = None,
    eps: float = 1e-5,
) -> Operand:
    """Give the last axes, of `normalized_shape`, mean 0 and variance 1; then scale and shift."""
    shape = integers([normalized_shape])
    if not shape or input.shape[-len(shape) :] != shape:
        raise ShapeError(f"layer_norm: the input's shape {input.shape} must end with {shape}")
    for name, given in (("weight", weight), ("bias", bias)):
        if given is not None and given.shape != shape:
            raise ShapeError(f"layer_norm: expected a {name} of shape {shape}, not {given.shape}")
    return LayerNorm(len(shape), eps)(input, weight, bias)
