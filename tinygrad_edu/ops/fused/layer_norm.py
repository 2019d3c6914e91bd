"""Layer normalisation. The formula is `layer_norm` in `nn/layers.py`."""

import math
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.families import Broadcasting, Flags, as_batch
from ...engine.op import Operand
from ...engine.traits import Saved
from ..reductions import magnitude, root_of_squares
from .kernels import as_rows, column_dots, column_sums, row_dots, row_sums


class FastLayerNorm(Broadcasting):
    """y = x̂ w + b, where x̂ = (x - mean) / σ and σ = √(variance + ε) over the last axes.

    With g = grad · w, x's gradient is (g - mean(g) - x̂ mean(g x̂)) / σ.
    """

    promotes = "to_float"

    def __init__(self, axis_count: int, eps: float) -> None:
        self.axis_count, self.eps = axis_count, eps

    def forward(self, x: Array, weight: Array | None, bias: Array | None) -> Saved:
        normal, _, inverse_std = standardised(as_rows(x, self.axis_count), self.eps)
        # With x's axes, the saved arrays can be batched in the same way as x.
        leading = x.shape[: x.ndim - self.axis_count]
        normal = normal.reshape(x.shape)
        inverse_std = inverse_std.reshape(leading + (1,) * self.axis_count)
        out = normal.copy() if weight is None else normal * weight
        if bias is not None:
            out += bias
        return Saved(out, normal=normal, inverse_std=inverse_std)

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
        count = self.axis_count
        scaled = as_rows(grad if weight is None else grad * weight, count)
        rows, normal_rows, width = as_rows(grad, count), as_rows(normal, count), scaled.shape[1]
        x_grad = normal_rows * (row_dots(scaled, normal_rows) / -width)
        x_grad += scaled
        x_grad -= row_sums(scaled) / width
        x_grad *= inverse_std.reshape(-1, 1)
        parameters = [given for given in (weight, bias) if given is not None]
        if x.ndim and x.shape[-1] > 1 and all(given.shape[-1:] == (1,) for given in parameters):
            # In group norm, all the pixels of a channel have the same weight and bias.
            return x_grad.reshape(x.shape), lambda: row_dots(grad, normal), lambda: row_sums(grad)
        if any(given.ndim > count for given in parameters):
            return x_grad.reshape(x.shape), lambda: grad * normal, grad  # one for each example
        return (
            x_grad.reshape(x.shape),
            lambda: column_dots(rows, normal_rows).reshape(weight.shape),
            lambda: column_sums(rows).reshape(bias.shape),
        )

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Any:
        x = as_batch(inputs[0], batched[0], size)  # the output and the saved arrays have x's shape
        return super().batch(size, [True, *batched[1:]], x, *inputs[1:])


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
