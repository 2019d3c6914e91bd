"""PyTorch's `scaled_dot_product_attention`: its checks and flags, around the models' formula."""

import math

import numpy as np

from ..engine.arrays import Shape
from ..engine.errors import ShapeError
from ..engine.op import Operand
from ..engine.tensor import Tensor, as_tensor
from ..models.fast_attention import attention_weights, fused_attention
from ..nn.attention_maps import report_attention
from ..ops import logical_not, pad, repeat_interleave
from ..ops.fused.dropout import FastDropout, dropout_mask
from ..ops.shape import Reshape


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(query keyᵀ / √width + attn_mask) value.

    In a boolean mask True means "may attend". With `is_causal`, query i sees keys 0 to i.
    A query that may see no key gets zeros. With `enable_gqa`, keys and values may have fewer heads
    (dim -3) than queries: each then serves a group of neighbouring query heads.
    """
    q, k, v = query, key, value
    if enable_gqa:
        q, k, v, attn_mask = _in_groups(q, k, v, attn_mask)
    shape = _weights_shape(tuple(q.shape), tuple(k.shape), tuple(v.shape), attn_mask)
    if q.shape[-1] == 0:  # the formula would divide by 0, so add a feature that changes no score
        q, k = pad(q, (0, 1)), pad(k, (0, 1))
    if scale is not None:  # the formula divides by √width
        q = q * (scale * math.sqrt(q.shape[-1]))

    mask, bias = future_mask(*shape[-2:]) if is_causal else None, attn_mask
    if attn_mask is not None and attn_mask.dtype == bool:
        hidden, bias = logical_not(attn_mask), None
        mask = hidden if mask is None else hidden | mask
    out = fused_attention(q, k, v, mask, bias, dropout_factors(shape, dropout_p, q))

    def weights() -> Tensor:
        found = attention_weights(as_tensor(q), as_tensor(k), mask, bias)
        return _without_groups(found) if enable_gqa else found

    report_attention(weights)
    return _without_groups(out) if enable_gqa else out


def future_mask(queries: int, keys: int, start: int = 0) -> Operand:
    """Return a mask that is True for future keys. Query i is at position `start` + i.

    It is an array, so that attention on NumPy's arrays still returns an array.
    """
    if start >= keys - 1:
        return None
    future = ~np.tri(queries, keys, start, dtype=bool)
    future.flags.writeable = False  # so the graph needs no copy
    return future


def dropout_factors(shape: Shape, p: float, like: Tensor) -> Tensor | None:
    """Return each weight's dropout factor: 0 with probability p, or else 1 / (1 - p)."""
    if not p:
        return None
    dtype = like.dtype if like.dtype.kind == "f" else np.float32
    return FastDropout(p)(np.ones((), dtype), dropout_mask(shape, p))


def _weights_shape(q: Shape, k: Shape, v: Shape, mask: Tensor | None) -> Shape:
    """The shape (..., queries, keys) of the weights. Raises if the inputs do not fit together."""

    def refuse(problem: str) -> ShapeError:
        return ShapeError(f"attention: query {q}, key {k}, value {v}: {problem}")

    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise refuse("expected (..., queries, d), (..., keys, d) and (..., keys, e)")
    batch = q[:-2]
    if not batch == k[:-2] == v[:-2]:
        try:
            batch = np.broadcast_shapes(batch, k[:-2])
            np.broadcast_shapes(batch, v[:-2])
        except ValueError:
            problem = "the batch shapes do not broadcast (fewer heads need enable_gqa)"
            raise refuse(problem) from None
    shape = (*batch, q[-2], k[-2])
    if mask is None:
        return shape
    if mask.dtype.kind not in "bf":
        raise TypeError(f"attention: a mask must hold booleans or floats, but got {mask.dtype}")
    if mask.ndim > len(shape) or any(
        m not in (1, n) for m, n in zip(mask.shape[::-1], shape[::-1])
    ):
        raise refuse(f"a mask of shape {mask.shape} does not broadcast to {shape}")
    return shape


def _in_groups(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Split the heads into (groups, heads in a group). Broadcasting then shares a group's keys."""
    heads, *fewer = (x.shape[-3] if x.ndim > 2 else 0 for x in (q, k, v))
    mask_heads = mask.shape[-3] if mask is not None and mask.ndim > 2 else 1
    if 0 in (heads, *fewer) or any(heads % n for n in fewer) or mask_heads not in (1, heads):
        raise ShapeError(
            f"attention: query {q.shape}, key {k.shape}, value {v.shape}: enable_gqa expects heads "
            "along dim -3. The key's and the value's must divide the query's, and a mask's match it"
        )
    groups = math.lcm(*fewer)

    def grouped(x: Tensor) -> Tensor:
        *batch, count, rows, columns = x.shape
        if 1 < count < groups:  # keys and values differ in their number of heads
            x, count = repeat_interleave(x, groups // count, -3), groups
        return Reshape((*batch, min(count, groups), max(count // groups, 1), rows, columns))(x)

    mask = grouped(mask) if mask is not None and mask.ndim > 2 else mask
    return grouped(q), grouped(k), grouped(v), mask


def _without_groups(x: Tensor) -> Tensor:
    *batch, groups, heads_in_group, rows, columns = x.shape
    return Reshape((*batch, groups * heads_in_group, rows, columns))(x)
