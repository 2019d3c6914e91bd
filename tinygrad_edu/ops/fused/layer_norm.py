"""Layer normalisation. The formula is `layer_norm` in `nn/layers.py`."""

import math
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.op import Op
from ...engine.traits import Saved
from ..reductions import magnitude, root_of_squares
from .kernels import along_leading_axes, as_rows, column_dots, column_sums, row_dots, row_sums


class FastLayerNorm(Op):
    """y = x̂ w + b, where x̂ = (x - mean) / σ and σ = √(variance + ε) over the last axes.

    With g = grad · w, x's gradient is (g - mean(g) - x̂ mean(g x̂)) / σ.
    """

    promotes = "to_float"

    def __init__(self, axis_count: int, eps: float) -> None:
        self.axis_count, self.eps = axis_count, eps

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
    """Return x̂, the mean and 1 / σ of each row."""
    width = rows.shape[1]
    mean = row_sums(rows) / width
    normal = rows - mean
    squares = row_dots(normal, normal)
    inverse_std = 1 / np.sqrt(squares / width + eps)
    if eps < 1e-20 or not np.vdot(squares, squares) < math.inf:
        # The squares may have overflowed or underflowed, so compute again on scaled values.
        unit = magnitude(rows, (1,))
        mean = row_sums(rows / unit) / width * unit
        normal = rows - mean
        inverse_std = 1 / root_of_squares(normal, (1,), width, eps)
    normal *= inverse_std
    return normal, mean, inverse_std
