"""One layer of a Transformer's encoder, and one of its decoder."""

from collections.abc import Callable
from functools import partial

from numpy.typing import DTypeLike

from ..engine.tensor import Tensor
from . import functional as F
from .attention import MultiheadAttention
from .cache import KVCache
from .dropout import Dropout
from .layers import LayerNorm, Linear
from .module import Module

Block = Callable[[Tensor], Tensor]
_ACTIVATIONS: dict[str, Block] = {"relu": F.relu, "gelu": F.gelu}


class _Layer(Module):
    """Blocks that each add their result to x. A decoder's layer has one more than an encoder's."""

    _has_cross_attention: bool

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        if not callable(activation) and activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be 'relu', 'gelu' or a callable, not {activation!r}")
        attention = partial(
            MultiheadAttention, bias=bias, batch_first=batch_first, device=device, dtype=dtype
        )
        norm = partial(LayerNorm, d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)

        self.self_attn = attention(d_model, nhead, dropout)
        if self._has_cross_attention:
            self.multihead_attn = attention(d_model, nhead, dropout)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        self.norm_first = norm_first
        self.norm1, self.norm2 = norm(), norm()
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)
        if self._has_cross_attention:
            self.norm3, self.dropout3 = norm(), Dropout(dropout)
        self.activation = activation if callable(activation) else _ACTIVATIONS[activation]

    def _residual(self, x: Tensor, block: Block, norm: Module, dropout: Module) -> Tensor:
        """The paper normalises after the sum. GPT-2 does so before the block, which is steadier."""
        if self.norm_first:
            return x + dropout(block(norm(x)))
        return norm(x + dropout(block(x)))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attention_block(
    attention: Module,
    memory: Tensor | None,
    mask: Tensor | None,
    padding: Tensor | None,
    is_causal: bool,
    cache: KVCache | None,
) -> Block:
    """The block in which x attends to `memory`, or to itself if there is none."""

    def block(x: Tensor) -> Tensor:
        source = x if memory is None else memory
        masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
        return attention(x, source, source, need_weights=False, cache=cache, **masks)[0]

    return block


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward network. With `is_causal` it is a GPT's layer."""

    _has_cross_attention = False

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
        *,
        cache: KVCache | None = None,
    ) -> Tensor:
        """Shapes, masks and the cache are those of `MultiheadAttention`."""
        to_itself = _attention_block(
            self.self_attn, None, src_mask, src_key_padding_mask, is_causal, cache
        )
        x = self._residual(src, to_itself, self.norm1, self.dropout1)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to the encoder's output `memory`, then a feed-forward network."""

    _has_cross_attention = True

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
        *,
        cache: KVCache | None = None,
    ) -> Tensor:
        """Shapes, masks and the cache are those of `MultiheadAttention`."""
        if memory is None:
            raise TypeError("a decoder layer needs the encoder's output as memory, but got None")
        to_itself = _attention_block(
            self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal, cache
        )
        to_memory = _attention_block(
            self.multihead_attn,
            memory,
            memory_mask,
            memory_key_padding_mask,
            memory_is_causal,
            cache,
        )
        x = self._residual(tgt, to_itself, self.norm1, self.dropout1)
        x = self._residual(x, to_memory, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)
