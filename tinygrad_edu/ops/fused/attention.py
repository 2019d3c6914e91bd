"""Scaled dot-product attention."""

import math
from typing import Any

import numpy as np

from ..attention_maps import record, recordings
from ..axes import Shape
from ..dtypes import Array
from ..errors import ShapeError
from ..families import Broadcasting, Flags, lifted
from ..levels import Followed
from ..masking import masked_fill, where
from ..mode import mode
from ..noise import Dropout, check_probability, dropout_mask
from ..op import Operand
from ..probabilities import peak, softmax
from ..registry import public
from ..repeating import repeat_interleave
from ..results import Saved
from ..shape import Reshape, expand
from .kernels import row_sums

TILE = 64  # queries at a time, where a causal mask lets the early ones skip most keys


class Attention(Broadcasting):
    """y = P v, where P = softmax(S) and S = scale · q kᵀ + mask.

    v's gradient is Pᵀ grad. S's is P (grad vᵀ - Σ grad · y), and q and k get theirs from S as in
    any matrix product. The inputs are q (..., queries, width), k and v (..., keys, width), a mask
    of floats (..., keys) to add or None, and the dropout mask or None. With a `causal_offset` of
    n, query i sees the keys up to i + n.
    """

    promotes, passes_infinities = "to_float", False
    unpromoted = (4,)

    def __init__(self, scale: float, causal_offset: int | None, dropout_p: float) -> None:
        self.scale, self.causal_offset, self.dropout = scale, causal_offset, Dropout(dropout_p)

    def weights(self, q: Operand, k: Operand, mask: Operand, kept: Operand) -> Operand:
        """How much each query takes from each key: (..., queries, keys)."""
        scores = q @ np.swapaxes(k, -1, -2) * self.scale
        if mask is not None:
            scores = scores + mask
        if self.causal_offset is not None:
            scores = masked_fill(scores, _future(scores, self.causal_offset), -math.inf)
        weights = softmax(scores, -1)
        return weights if kept is None else self.dropout(weights, kept)

    def reference(
        self, q: Operand, k: Operand, v: Operand, mask: Operand, kept: Operand
    ) -> Operand:
        return self.weights(q, k, mask, kept) @ v

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Any:
        q, *others = inputs  # the scores take their batch from q, and the masks cannot add one
        return super().batch(size, [True, *batched[1:]], lifted(q, batched[0], size), *others)

    def _tiles(self, queries: int, keys: int, mask: Any) -> list[tuple[slice, slice]]:
        """Some queries, and the keys that they may see. The last queries come first, with all."""
        if self.causal_offset is None or mask is not None or queries < 2 * TILE:
            return [(slice(0, queries), slice(keys))]
        *starts, last = range(0, queries, TILE)
        early = [(slice(i, i + TILE), slice(i + TILE + self.causal_offset)) for i in starts]
        return [(slice(last, queries), slice(keys)), *early]

    def forward(self, q: Array, k: Array, v: Array, mask: Any, kept: Any) -> Saved:
        batch = _batch_shape(q.shape, k.shape, v.shape)
        # In q's memory layout, so that joining the heads afterwards copies nothing.
        out = np.empty_like(q, shape=(*batch, q.shape[-2], v.shape[-1]))
        saved: dict[str, Array] = {}
        for rows, seen in self._tiles(q.shape[-2], k.shape[-2], mask):
            scores = (q[..., rows, :] * self.scale) @ k[..., seen, :].mT
            if mask is not None:
                scores += mask
            if self.causal_offset is not None:
                future = _future(scores, self.causal_offset + rows.start)
                np.minimum(scores, np.where(future, -np.inf, np.inf).astype(q.dtype), out=scores)
            exps, totals = _softmax_parts(scores)
            used = exps if kept is None else self.dropout.forward(exps, kept[..., rows, seen])
            # Dividing after the product touches fewer numbers.
            np.divide(used @ v[..., seen, :], totals, out=out[..., rows, :])
            saved |= {f"exps_{rows.start}": exps, f"totals_{rows.start}": totals}
        return Saved(out, **saved)

    def backward(self, grad: Array, out: Array, *inputs: Any, **saved: Array) -> Any:
        q, k, v, mask, kept = inputs
        q_grad, k_grad, v_grad = (
            np.empty_like(x, shape=out.shape[:-2] + x.shape[-2:]) for x in (q, k, v)
        )
        for turn, (rows, seen) in enumerate(self._tiles(q.shape[-2], k.shape[-2], mask)):
            exps, totals = saved[f"exps_{rows.start}"], saved[f"totals_{rows.start}"]
            tile_grad = grad[..., rows, :] / totals  # so that exps can stand for P from here on
            used, scores_grad = exps, tile_grad @ v[..., seen, :].mT
            if kept is not None:
                used = self.dropout.forward(exps, kept[..., rows, seen])
                scores_grad = self.dropout.forward(scores_grad, kept[..., rows, seen])
            scores_grad -= np.vecdot(tile_grad, out[..., rows, :])[..., None]
            scores_grad *= exps
            np.matmul(scores_grad, k[..., seen, :], out=q_grad[..., rows, :])
            if turn == 0:
                np.matmul(scores_grad.mT, q[..., rows, :], out=k_grad)
                np.matmul(used.mT, tile_grad, out=v_grad)
            else:
                k_grad[..., seen, :] += scores_grad.mT @ q[..., rows, :]
                v_grad[..., seen, :] += used.mT @ tile_grad
        q_grad *= self.scale
        k_grad *= self.scale
        return q_grad, k_grad, v_grad, scores_grad, None


def _future(scores: Operand, offset: int) -> Array:
    queries, keys = scores.shape[-2:]
    return ~np.tri(queries, keys, offset, dtype=bool)


def _softmax_parts(scores: Array) -> tuple[Array, Array]:
    """Softmax's numerators and denominators. Finding each row's peak is slow, and seldom needed."""
    exps = np.exp(scores)
    totals = row_sums(exps)
    if not np.abs(np.log(totals)).max(initial=0) < 40:  # or float32 might run out of range
        np.exp(scores - peak(scores, -1), out=exps)
        totals = np.maximum(row_sums(exps), 1)
    return exps, totals


def _batch_shape(q: Shape, k: Shape, v: Shape) -> Shape:
    return q[:-2] if q[:-2] == k[:-2] == v[:-2] else np.broadcast_shapes(q[:-2], k[:-2], v[:-2])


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
    shape = _weights_shape(tuple(query.shape), tuple(key.shape), tuple(value.shape), mask)
    if mask is not None and mask.dtype == bool:
        mask = where(mask, np.zeros((), query.dtype), -math.inf)
    if mask is not None and mask.shape[-1:] != shape[-1:]:
        mask = expand(mask, *mask.shape[:-1], shape[-1])
    dropout_p = check_probability(dropout_p)
    kept = dropout_mask(shape, dropout_p) if dropout_p else None
    if isinstance(scale, Followed):  # a learned scale gets its gradient through the query
        query, scale = query * scale, 1.0
    scale = 1 / math.sqrt(max(query.shape[-1], 1)) if scale is None else float(scale)
    op = Attention(scale, causal_offset, dropout_p)
    if need_weights:  # from primitives, so that gradients flow through the weights too
        weights = op.weights(query, key, mask, kept)
        return weights @ value, weights
    return op(query, key, value, mask, kept), None


def _weights_shape(q: Shape, k: Shape, v: Shape, mask: Operand) -> Shape:
    def refuse(problem: str) -> ShapeError:
        return ShapeError(f"attention: query {q}, key {k}, value {v}: {problem}")

    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise refuse("expected (..., queries, d), (..., keys, d) and (..., keys, e)")
    try:
        batch = _batch_shape(q, k, v)
    except ValueError:
        raise refuse("the batch shapes do not broadcast (fewer heads need enable_gqa)") from None
    shape = (*(batch if k[:-2] == v[:-2] else _batch_shape(q, k, k)), q[-2], k[-2])
    if mask is None:
        return shape
    if mask.dtype.kind not in "bf":
        raise TypeError(f"attention: a mask must hold booleans or floats, but got {mask.dtype}")
    if mask.ndim > len(shape) or any(
        m not in (1, n) for m, n in zip(mask.shape[::-1], shape[::-1])
    ):
        raise refuse(f"a mask of shape {mask.shape} does not broadcast to {shape}")
    return shape


def _attend_in_groups(q: Operand, k: Operand, v: Operand, mask: Operand, **options: Any) -> Any:
    """`attend`, with the heads as (groups, heads in a group): broadcasting then shares the keys."""
    heads, *fewer = (x.shape[-3] if x.ndim > 2 else 0 for x in (q, k, v))
    mask_heads = mask.shape[-3] if mask is not None and mask.ndim > 2 else 1
    if 0 in (heads, *fewer) or any(heads % n for n in fewer) or mask_heads not in (1, heads):
        raise ShapeError(
            f"attention: query {q.shape}, key {k.shape}, value {v.shape}: enable_gqa expects heads "
            "along dim -3. The key's and the value's must divide the query's, and a mask's match it"
        )
    groups = math.lcm(*fewer)

    def grouped(x: Operand) -> Operand:
        if x is None or x.ndim < 3:
            return x
        *batch, count, rows, columns = x.shape
        if 1 < count < groups:  # keys and values differ in their number of heads
            x, count = repeat_interleave(x, groups // count, -3), groups
        return Reshape((*batch, min(count, groups), max(count // groups, 1), rows, columns))(x)

    *batch, _, queries, width = q.shape
    is_masked = mask is not None or options["causal_offset"] is not None
    if queries == 1 and fewer[0] == fewer[1] and not is_masked:
        # In decoding, a group's heads can pass for queries: one product then reads the keys once.
        inputs, axes = [Reshape((*batch, groups, heads // groups, width))(q), k, v, mask], 3
    else:
        inputs, axes = [grouped(x) for x in (q, k, v, mask)], 4
    return [
        None if x is None else Reshape((*x.shape[:-axes], heads, queries, x.shape[-1]))(x)
        for x in attend(*inputs, **options)
    ]


@public(method=False)
def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Operand:
    """softmax(query keyᵀ / √width + attn_mask) value.

    In a boolean mask True means "may attend". With `is_causal`, query i sees keys 0 to i.
    A query that may see no key gets zeros. With `enable_gqa`, keys and values may have fewer heads
    (dim -3) than queries: each then serves a group of neighbouring query heads.
    """
    out, weights = (_attend_in_groups if enable_gqa else attend)(
        query,
        key,
        value,
        attn_mask,
        dropout_p=dropout_p,
        causal_offset=0 if is_causal else None,
        scale=scale,
        need_weights=bool(recordings.open),
    )
    if weights is not None:
        record(mode.modules[-1]() if mode.modules else None, weights)
    return out
