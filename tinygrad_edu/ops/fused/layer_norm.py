"""Layer normalisation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..accurate import magnitude, root_of_squares
from ..axes import integers
from ..dtypes import Array
from ..errors import ShapeError
from ..norms import Norm
from ..op import Op, Operand
from ..registry import public
from ..results import Saved
from ..scalars import plain_number
from .kernels import along_leading_axes, as_rows, column_dots, column_sums, row_dots, row_sums


class LayerNorm(Op):
    """y = x̂ w + b, where x̂ = (x - mean) / σ and σ = √(variance + ε) over the last axes.

    With g = grad · w, x's gradient is (g - mean(g) - x̂ mean(g x̂)) / σ.
    """

    promotes = "to_float"

    def __init__(self, axis_count: int, eps: float) -> None:
        self.axis_count, self.eps = axis_count, eps

    def reference(self, x: Operand, weight: Operand, bias: Operand) -> Operand:
        dims = tuple(range(x.ndim - self.axis_count, x.ndim))
        centred = x - np.mean(x, dims, keepdims=True)
        out = centred / Norm(dims, True, math.prod(x.shape[dims[0] :]), self.eps)(centred)
        out = out if weight is None else out * weight
        return out if bias is None else out + bias

    def forward(self, x: Array, weight: Array | None, bias: Array | None) -> Saved:
        normal, _, inverse_std = standardised(as_rows(x, self.axis_count), self.eps)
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
        x_grad = normal * (row_dots(scaled, normal) / -width)
        x_grad += scaled
        x_grad -= row_sums(scaled) / width
        x_grad *= inverse_std
        return (
            x_grad.reshape(x.shape),
            lambda: column_dots(rows, normal).reshape(weight.shape),
            lambda: column_sums(rows).reshape(bias.shape),
        )

    batch = along_leading_axes


def standardised(rows: Array, eps: float) -> tuple[Array, Array, Array]:
    """Each row's x̂, its mean, and its 1 / σ."""
    width = rows.shape[1]
    mean = row_sums(rows) / width
    normal = rows - mean
    squares = row_dots(normal, normal)
    inverse_std = 1 / np.sqrt(squares / width + eps)
    if eps < 1e-20 or not np.vdot(squares, squares) < math.inf:  # perhaps out of range
        unit = magnitude(rows, (1,))
        mean = row_sums(rows / unit) / width * unit
        normal = rows - mean
        inverse_std = 1 / root_of_squares(normal, (1,), width, eps)
    normal *= inverse_std
    return normal, mean, inverse_std


@public(method=False)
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
    return LayerNorm(len(shape), plain_number(eps, "layer_norm: eps"))(input, weight, bias)
