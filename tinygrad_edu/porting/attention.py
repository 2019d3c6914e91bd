"""PyTorch's attention layer, with its flags. The formula is in `models/transformer.py`."""

import math
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arrays import Shape
from ..engine.copies import cast
from ..engine.dtypes import DType
from ..engine.errors import ShapeError
from ..engine.indexing import Index
from ..engine.tensor import Tensor
from ..models.fast_attention import attention_weights, fused_attention
from ..nn import functional as F
from ..nn import init
from ..nn.attention_maps import report_attention
from ..nn.cache import Entry, KVCache
from ..nn.layers import Linear
from ..nn.module import Module
from ..nn.parameter import blank
from ..ops import reshape, where
from ..ops.fused.dropout import check_probability
from ..ops.shape import Permute, Reshape
from .dot_product_attention import dropout_factors, future_mask


class MultiheadAttention(Module):
    """Project to queries, keys and values, attend in each head, join the heads, project again.

    `in_proj_weight` stacks the three projections. If keys or values come in with a width of their
    own, `kdim` or `vdim`, there are `q_proj_weight`, `k_proj_weight` and `v_proj_weight` instead.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """
        Args:
            embed_dim, num_heads: the width of a query, and how many heads share it equally.
            dropout: the probability of a zero among the attention weights, in training.
            bias: whether the projections add one.
            add_bias_kv, add_zero_attn: not supported.
            batch_first: inputs and output are (batch, time, width).
        """
        super().__init__()
        if add_bias_kv or add_zero_attn:
            raise NotImplementedError("add_bias_kv and add_zero_attn are not supported")
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"embed_dim {embed_dim} does not divide into {num_heads} equal heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.batch_first = check_probability(dropout), batch_first

        new = partial(blank, device=device, dtype=dtype)
        stacked = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = new(3 * embed_dim, embed_dim) if stacked else None
        self.q_proj_weight = None if stacked else new(embed_dim, embed_dim)
        self.k_proj_weight = None if stacked else new(embed_dim, self.kdim)
        self.v_proj_weight = None if stacked else new(embed_dim, self.vdim)
        for weight in self.parameters():
            init.xavier_uniform_(weight)
        self.in_proj_bias = new(3 * embed_dim) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
        *,
        cache: KVCache | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output, in the shape of `query`, and the weights or None.

        Inputs are (time, batch, width), or (batch, time, width) with `batch_first`, or
        (time, width). In a boolean mask True means "may not attend", and a float mask is added
        to the attention scores. A query that may see no key gets weights of zero.

        Args:
            key_padding_mask: (batch, keys).
            need_weights: return the weights, (batch, queries, keys). It is faster not to.
            attn_mask: (queries, keys), or (batch · heads, queries, keys).
            average_attn_weights: if False, the weights are (batch, heads, queries, keys).
            is_causal: also hide from each query the keys after its own position.
            cache: the keys and values of earlier steps. The masks then cover those keys too.
        """
        self._check_inputs(query, key, value)
        past = None if cache is None else cache.get(self)
        q, k, v = self._queries_keys_values(query, key, value, past)
        seen, queries = past.queries_seen if past else 0, q.shape[2]
        keys = k.shape[2] + (seen if key is query else 0)
        bias = _merged_mask(attn_mask, key_padding_mask, q, keys, batched=query.ndim == 3)
        if cache is not None and key is query:
            k, v = cache.append(self, k, v)
        elif cache is not None:
            cache.keep(self, k, v, seen + queries)
        future = future_mask(queries, keys, seen) if is_causal else None
        dropout = dropout_factors((*q.shape[:-1], keys), self.dropout if self.training else 0.0, q)
        report_attention(lambda: attention_weights(q, k, future, bias))
        if need_weights:  # without the fused op, so that gradients flow through the weights too
            weights = attention_weights(q, k, future, bias)
            weights = weights if dropout is None else weights * dropout
            out = weights @ v
        else:
            out = fused_attention(q, k, v, future, bias, dropout)

        if queries > 1:  # with one query, the permutation would change nothing
            out = Permute((2, 0, 1, 3) if self._is_time_first(query) else (0, 2, 1, 3))(out)
        out = self.out_proj(reshape(out, query.shape))
        if not need_weights:
            return out, None
        weights = weights.mean(1) if average_attn_weights else weights
        return out, weights if query.ndim == 3 else weights[0]

    def _queries_keys_values(
        self, query: Tensor, key: Tensor, value: Tensor, past: Entry | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return each as (batch, heads, time, head width). Cross-attention may use the cache."""
        if past:
            self._check_past(past, query, key)
        if past and not past.is_self_attention:
            return self._project(query, 0), past.keys, past.values
        if query is key is value and self.in_proj_weight is not None:
            q, k, v = self._heads(F.linear(query, self.in_proj_weight, self.in_proj_bias))
        else:
            q, k, v = self._project(query, 0), self._project(key, 1), self._project(value, 2)
            if not len(q) == len(k) == len(v) or k.shape != v.shape:
                raise ShapeError(
                    f"{self._given(query, key, value)}: all need the same batch size, "
                    "and key and value the same length"
                )
        return q, k, v

    def _project(self, x: Tensor, which: int) -> Tensor:
        """Apply one projection: 0 for queries, 1 for keys, 2 for values."""
        rows = slice(which * self.embed_dim, (which + 1) * self.embed_dim)
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weight = separate[which] if self.in_proj_weight is None else self.in_proj_weight[rows]
        assert weight is not None  # there is either the stacked weight or the three separate ones
        bias = None if self.in_proj_bias is None else self.in_proj_bias[rows]
        return self._heads(F.linear(x, weight, bias))[0]

    def _heads(self, x: Tensor) -> tuple[Tensor, ...]:
        """Split n concatenated projections into n tensors (batch, heads, time, head width)."""
        *outer, width = x.shape if x.ndim == 3 else (1, *x.shape)
        count = width // self.embed_dim
        # Calling the ops directly is faster than reshape(), which also prepares for writes.
        if outer[0 if self._is_time_first(x) else 1] == 1:  # one token, so no axes need swapping
            parts = Reshape((math.prod(outer), count, self.num_heads, 1, self.head_dim))(x)
        else:
            parts = Reshape((*outer, count, self.num_heads, self.head_dim))(x)
            parts = Permute((1, 2, 3, 0, 4) if self._is_time_first(x) else (0, 2, 3, 1, 4))(parts)
        return tuple(Index((slice(None), which))(parts) for which in range(count))

    def _is_time_first(self, x: Tensor) -> bool:
        return x.ndim == 3 and not self.batch_first

    def _given(self, query: Tensor, key: Tensor, value: Tensor) -> str:
        shapes = f"query {query.shape}, key {key.shape}, value {value.shape}"
        return f"MultiheadAttention with batch_first={self.batch_first}: {shapes}"

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        widths = self.embed_dim, self.kdim, self.vdim
        same_rank = query.ndim == key.ndim == value.ndim and query.ndim in (2, 3)
        if not same_rank or (query.shape[-1], key.shape[-1], value.shape[-1]) != widths:
            raise ShapeError(
                f"{self._given(query, key, value)}: expected 3 axes each, or 2 each, "
                f"and the widths {widths}"
            )

    def _check_past(self, past: Entry, query: Tensor, key: Tensor) -> None:
        batch = 1 if query.ndim == 2 else query.shape[0 if self.batch_first else 1]
        keys = key.shape[0 if self._is_time_first(key) else -2]
        if batch != len(past.keys):
            raise ShapeError(
                f"the cache holds {len(past.keys)} batch rows, but the query has {batch}: "
                "use cache.select(rows), or a new KVCache"
            )
        if past.is_self_attention != (key is query) or (
            not past.is_self_attention and keys != past.keys.shape[2]
        ):
            raise ValueError(
                "these keys do not continue the cached ones: self-attention must pass one tensor "
                "as query and key at every step, and cross-attention the same keys each time"
            )


def _merged_mask(
    attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, keys: int, batched: bool
) -> Tensor | None:
    """Merge both masks into one, to add to the attention scores (batch, heads, queries, keys)."""
    if attn_mask is None and padding is None:
        return None
    batch, heads, queries, _ = q.shape
    if attn_mask is not None:
        shapes = [(queries, keys), (batch * heads, queries, keys)]
        attn_mask = _additive("attn_mask", attn_mask, shapes, q.dtype)
        if attn_mask.ndim == 3:
            attn_mask = reshape(attn_mask, batch, heads, queries, keys)
    if padding is None:
        return attn_mask
    shape = (batch, keys) if batched else (keys,)
    padding = reshape(_additive("key_padding_mask", padding, [shape], q.dtype), batch, 1, 1, keys)
    return padding if attn_mask is None else attn_mask + padding


def _additive(name: str, mask: Tensor, shapes: list[Shape], dtype: DType) -> Tensor:
    if mask.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise ShapeError(f"{name} must have shape {expected}, but got {mask.shape}")
    if mask.dtype.kind not in "bf":
        raise TypeError(f"{name} must hold booleans or floats, but got {mask.dtype}")
    return where(mask, -math.inf, np.zeros((), dtype)) if mask.dtype == bool else cast(mask, dtype)
