"""Scaled dot-product attention as one op. Its formula is in `models/fast_attention.py`."""

import math
from collections.abc import Callable

import numpy as np

from ...engine.arrays import Array
from ...engine.families import Broadcasting, Flags, as_batch
from ...engine.op import Operand
from ...engine.traits import Saved
from ..activations import finite_max
from .kernels import row_sums

TILE = 64  # queries at a time, where a causal mask lets the early ones skip most keys
MANY_SCORES = 1 << 20  # in one head. More are not kept for backward, which computes them again.
LARGE_TILE = 256  # queries at a time, where there are many scores and no mask

Tile = tuple[slice, slice]  # some queries, and the keys that they may see


class FastAttention(Broadcasting):
    """y = P v, where P = softmax(S) and S = q kᵀ / √d + b.

    The gradient of v is Pᵀ grad. The gradient of S is P (grad vᵀ - Σ grad · y), and q and k get
    theirs from S as in any matrix product. With a `mask`, S is -∞ where the mask is True. With a
    `dropout`, each element of P is first multiplied by its own factor.

    q is (..., queries, d), and k and v are (..., keys, d). The mask and the bias b broadcast to the
    shape of S, and the dropout has that shape. Each of these three may be None.
    """

    promotes, passes_infinities = "to_float", False
    unpromoted = (3,)

    def forward(
        self,
        q: Array,
        k: Array,
        v: Array,
        mask: Array | None,
        bias: Array | None,
        dropout: Array | None,
    ) -> Saved:
        batch = q.shape[:-2]
        if not batch == k.shape[:-2] == v.shape[:-2]:
            batch = np.broadcast_shapes(batch, k.shape[:-2], v.shape[:-2])
        # The output has q's memory layout, so that joining the heads afterwards copies nothing.
        out = np.empty_like(q, shape=(*batch, q.shape[-2], v.shape[-1]))
        saved: dict[str, Array] = {}
        for rows, seen in _tiles(q.shape[-2], k.shape[-2], mask, bias):
            exps, totals = _softmax_parts(q, k, mask, bias, (rows, seen))
            used = exps if dropout is None else exps * dropout[..., rows, seen]
            # Dividing after the product touches fewer numbers.
            np.divide(_matmul(used, v[..., seen, :]), totals, out=out[..., rows, :])
            if q.shape[-2] * k.shape[-2] <= MANY_SCORES:
                saved |= {f"exps_{rows.start}": exps, f"totals_{rows.start}": totals}
        return Saved(out, **saved)

    def backward(
        self,
        grad: Array,
        out: Array,
        q: Array,
        k: Array,
        v: Array,
        mask: Array | None,
        bias: Array | None,
        dropout: Array | None,
        **saved: Array,
    ) -> tuple[Array, Array, Array, None, Array, Callable[[], Array]]:
        q_grad, k_grad, v_grad = (
            np.empty_like(x, shape=out.shape[:-2] + x.shape[-2:]) for x in (q, k, v)
        )
        for number, (rows, seen) in enumerate(_tiles(q.shape[-2], k.shape[-2], mask, bias)):
            if saved:
                exps, totals = saved[f"exps_{rows.start}"], saved[f"totals_{rows.start}"]
            else:
                exps, totals = _softmax_parts(q, k, mask, bias, (rows, seen))
            # P is exps / totals. Dividing the gradient instead touches fewer numbers.
            tile_grad = grad[..., rows, :] / totals
            used, scores_grad = exps, tile_grad @ v[..., seen, :].mT
            if dropout is not None:
                used = exps * dropout[..., rows, seen]
                scores_grad *= dropout[..., rows, seen]
            scores_grad -= np.vecdot(tile_grad, out[..., rows, :])[..., None]
            scores_grad *= exps
            np.matmul(scores_grad, k[..., seen, :], out=q_grad[..., rows, :])
            if number == 0:
                np.matmul(scores_grad.mT, q[..., rows, :], out=k_grad)
                np.matmul(used.mT, tile_grad, out=v_grad)
            else:
                k_grad[..., seen, :] += scores_grad.mT @ q[..., rows, :]
                v_grad[..., seen, :] += used.mT @ tile_grad
        q_grad *= _scale(q)
        k_grad *= _scale(q)

        def dropout_grad() -> Array:
            exps, totals = _softmax_parts(q, k, mask, bias, (slice(None), slice(None)))
            return grad @ v.mT * exps / totals

        # With a bias there is only one tile, so `scores_grad` covers all the scores.
        return q_grad, k_grad, v_grad, None, scores_grad, dropout_grad

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Operand:
        q, *others = inputs  # the scores get their batch axis from q, since a mask cannot add one
        return super().batch(size, [True, *batched[1:]], as_batch(q, batched[0], size), *others)


def _scale(q: Array) -> float:
    return 1 / math.sqrt(q.shape[-1])


def _tiles(queries: int, keys: int, mask: Array | None, bias: Array | None) -> list[Tile]:
    """Split the scores into tiles. The first tile has the last queries, and all the keys."""
    if queries >= 2 * TILE and bias is None:
        if mask is None and queries * keys > MANY_SCORES:
            # Each tile reuses the memory of the one before it. Fresh memory is slow to get.
            starts = reversed(range(0, queries, LARGE_TILE))
            return [(slice(i, i + LARGE_TILE), slice(keys)) for i in starts]
        if mask is not None and mask.shape == (queries, keys):
            *early, last = (slice(i, i + TILE) for i in range(0, queries, TILE))
            return [(last, slice(keys)), *((rows, _keys_seen(mask[rows])) for rows in early)]
    return [(slice(0, queries), slice(keys))]


def _keys_seen(mask: Array) -> slice:
    """The keys up to the last one that some query may see."""
    return slice(np.flatnonzero(~mask.all(0)).max(initial=-1) + 1)


def _softmax_parts(
    q: Array, k: Array, mask: Array | None, bias: Array | None, tile: Tile
) -> tuple[Array, Array]:
    """The numerators and the denominators of a tile's softmax."""
    rows, seen = tile
    scores = _matmul(q[..., rows, :] * _scale(q), k[..., seen, :].mT)
    if bias is not None:
        scores += bias
    if mask is not None:
        mask = mask[tile] if mask.shape == (q.shape[-2], k.shape[-2]) else mask
        # This is a faster masked_fill: fmin(x, -∞) is -∞, and fmin(x, NaN) is x.
        np.fmin(scores, np.where(mask, q.dtype.type(-np.inf), q.dtype.type(np.nan)), out=scores)
    exps = np.exp(scores)
    totals = row_sums(exps)
    # Subtracting each row's maximum is slow, and is needed only near the limits of float32.
    if not np.abs(np.log(totals)).max(initial=0) < 40:
        np.exp(scores - finite_max(scores, -1), out=exps)
        totals = np.maximum(row_sums(exps), 1)
    return exps, totals


def _matmul(a: Array, b: Array) -> Array:
    """a @ b. If several heads with one query each share b, a single product reads b only once."""
    if a.shape[-2] == 1 and min(a.ndim, b.ndim) > 2 and b.shape[-3] == 1:
        return (a.swapaxes(-2, -3) @ b).swapaxes(-2, -3)
    return a @ b
