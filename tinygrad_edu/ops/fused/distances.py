"""Distances between all pairs of rows. The formula is `euclidean` in `ops/distances.py`."""

from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.dtypes import float64
from ...engine.families import Broadcasting
from ...engine.traits import Saved


class FastDistances(Broadcasting):
    """dᵢⱼ = |xᵢ - yⱼ|, so xᵢ's gradient is Σ gradᵢⱼ (xᵢ - yⱼ) / dᵢⱼ over j, without terms of d = 0.

    One matrix product gives all d² = |x|² + |y|² - 2 x·y. That subtraction loses digits, so it is
    done in float64, and the few pairs that are very close are computed from their differences.
    """

    promotes = "to_float"

    def forward(self, x: Array, y: Array) -> Saved:
        dtype, (x, y) = x.dtype, _widened(x, y)
        norms = np.vecdot(x, x)[..., :, None] + np.vecdot(y, y)[..., None, :]
        squares = norms - 2 * (x @ y.mT)
        is_close = ~(squares > 1e-6 * norms)  # a NaN counts as close
        *batch, i, j = np.nonzero(is_close)
        squares[is_close] = np.square(x[*batch, i] - y[*batch, j]).sum(-1)
        distances = np.sqrt(squares)
        return Saved(distances.astype(dtype), distances=distances, is_close=is_close)

    def backward(
        self, grad: Array, out: Array, x: Array, y: Array, distances: Array, is_close: Array
    ) -> Any:
        x, y = _widened(x, y)
        weights = np.where(distances == 0, 0, grad / distances)
        *batch, i, j = np.nonzero(is_close)
        close_terms = weights[is_close][:, None] * (x[*batch, i] - y[*batch, j])
        weights[is_close] = 0
        x_grad = x * weights.sum(-1)[..., None] - weights @ y
        y_grad = y * weights.sum(-2)[..., None] - weights.mT @ x
        np.add.at(x_grad, (*batch, i), close_terms)
        np.subtract.at(y_grad, (*batch, j), close_terms)
        return x_grad.astype(out.dtype), y_grad.astype(out.dtype)


def _widened(x: Array, y: Array) -> list[Array]:
    """x and y in float64, with the same leading axes."""
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    return [np.broadcast_to(rows.astype(float64), batch + rows.shape[-2:]) for rows in (x, y)]
