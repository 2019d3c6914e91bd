"""Scaled dot-product attention."""

import math
from typing import Any

import numpy as np

from ..dtypes import Array
from ..masking import masked_fill, where
from ..op import Op, Operand, Saved, ShapeError
from ..probabilities import peak, softmax
from ..random import Dropout, dropout_mask
from ..shape import expand
from .kernels import row_sums


class Attention(Op):
    """y = P v, where P = softmax(S) and S = scale · q kᵀ + mask.

    v's gradient is Pᵀ grad. S's is P (grad vᵀ - Σ grad · y), and q and k get theirs from S as in
    any matrix product. The inputs are q (..., queries, width), k and v (..., keys, width), a mask
    of floats (..., keys) to add or None, and the dropout mask or None. With a `causal_offset` of
    n, query i sees the keys up to i + n.
    """

    promotes = "to_float"
    unpromoted = (4,)

    def __init__(self, scale: float, causal_offset: int | None, dropout_p: float) -> None:
        self.scale, self.causal_offset, self.dropout = scale, causal_offset, Dropout(dropout_p)

    def weights(self, q: Operand, k: Operand, mask: Operand, kept: Operand) -> Operand:
        """How much each query takes from each key: (..., queries, keys)."""
        scores = q @ np.swapaxes(k, -1, -2) * self.scale
        if mask is not None:
            scores = scores + mask
        if self.causal_offset is not None:
            scores = masked_fill(scores, self._future(scores), -math.inf)
        weights = softmax(scores, -1)
        return weights if kept is None else self.dropout(weights, kept)

    def reference(
        self, q: Operand, k: Operand, v: Operand, mask: Operand, kept: Operand
    ) -> Operand:
        return self.weights(q, k, mask, kept) @ v

    def _future(self, scores: Operand) -> Array:
        queries, keys = scores.shape[-2:]
        return np.arange(keys) > np.arange(queries)[:, None] + (self.causal_offset or 0)

    def forward(self, q: Array, k: Array, v: Array, mask: Any, kept: Any) -> Saved:
        weights = (q * self.scale) @ k.swapaxes(-1, -2)
        if mask is not None:
            weights += mask
        if self.causal_offset is not None:
            np.copyto(weights, -np.inf, where=self._future(weights))
        weights -= peak(weights, -1)
        np.exp(weights, out=weights)
        weights /= np.maximum(row_sums(weights), 1)
        used = weights if kept is None else self.dropout.forward(weights, kept)
        return Saved(used @ v, weights=weights)

    def backward(
        self,
        grad: Array,
        out: Array,
        q: Array,
        k: Array,
        v: Array,
        mask: Any,
        kept: Any,
        weights: Array,
    ) -> Any:
        used = weights if kept is None else self.dropout.forward(weights, kept)
        scores_grad = grad @ v.swapaxes(-1, -2)
        if kept is not None:
            scores_grad = self.dropout.forward(scores_grad, kept)
        scores_grad -= np.vecdot(grad, out)[..., None]
        scores_grad *= weights
        return (
            lambda: scores_grad @ k * self.scale,
            lambda: scores_grad.swapaxes(-1, -2) @ q * self.scale,
            lambda: used.swapaxes(-1, -2) @ grad,
            scores_grad,
            None,
        )


def attend(
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand = None,
    *,
    dropout_p: float = 0.0,
    causal_offset: int | None = None,
    scale: float | None = None,
    need_weights: bool = False,
) -> tuple[Operand, Operand]:
    """Attention's output, and its weights if they are needed, or else None."""
    shape = _weights_shape(query, key, value, mask)
    if mask is not None and mask.dtype == bool:
        mask = where(mask, np.zeros((), query.dtype), -math.inf)
    if mask is not None and mask.shape[-1:] != shape[-1:]:
        mask = expand(mask, *mask.shape[:-1], shape[-1])
    kept = dropout_mask(shape, dropout_p) if dropout_p else None
    scale = 1 / math.sqrt(max(query.shape[-1], 1)) if scale is None else float(scale)
    op = Attention(scale, causal_offset, dropout_p)
    if need_weights:  # from primitives, so that gradients flow through the weights too
        weights = op.weights(query, key, mask, kept)
        return weights @ value, weights
    return op(query, key, value, mask, kept), None


def _weights_shape(q: Operand, k: Operand, v: Operand, mask: Operand) -> tuple[int, ...]:
    given = f"attention: query {q.shape}, key {k.shape}, value {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ShapeError(f"{given}: expected (..., queries, d), (..., keys, d) and (..., keys, e)")
    try:
        shape = (*np.broadcast_shapes(q.shape[:-2], k.shape[:-2]), q.shape[-2], k.shape[-2])
        np.broadcast_shapes(shape[:-2], v.shape[:-2])
    except ValueError:
        raise ShapeError(f"{given}: the batch shapes do not broadcast") from None
    if mask is None:
        return shape
    if mask.dtype.kind not in "bf":
        raise TypeError(f"attention: a mask must hold booleans or floats, but got {mask.dtype}")
    if mask.ndim > len(shape) or any(
        m not in (1, n) for m, n in zip(mask.shape[::-1], shape[::-1])
    ):
        raise ShapeError(f"{given}: a mask of shape {mask.shape} does not broadcast to {shape}")
    return shape


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Operand:
    """softmax(query keyᵀ / √width + attn_mask) value.

    In a boolean mask True means "may attend". With `is_causal`, query i sees keys 0 to i.
    A query that may see no key gets zeros.
    """
    offset = 0 if is_causal else None
    return attend(
        query, key, value, attn_mask, dropout_p=dropout_p, causal_offset=offset, scale=scale
    )[0]
