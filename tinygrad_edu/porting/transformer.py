"""PyTorch's Transformer classes, with their flags. To learn, read `models/transformer.py`."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import DTypeLike

from ..engine.tensor import Tensor, as_tensor
from ..nn import functional as F
from ..nn import init
from ..nn.cache import KVCache
from ..nn.containers import ModuleList
from ..nn.layers import Dropout, LayerNorm, Linear
from ..nn.module import Module
from ..ops.creation import full
from .attention import MultiheadAttention
from .skipped_padding import is_classic, with_skipped

Block = Callable[[Tensor], Tensor]
Masks = tuple[Tensor | None, Tensor | None, bool]  # attn_mask, key_padding_mask and is_causal
_ACTIVATIONS: dict[str, Block] = {"relu": F.relu, "gelu": F.gelu}


class _Layer(Module):
    """Sublayers with residual connections. A decoder layer also has cross-attention."""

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
        """
        Args:
            d_model, nhead: the width of a token, and how many heads of attention share it.
            dim_feedforward: the width inside the feed-forward network.
            dropout: the probability of a zero, in training, within each block and after it.
            activation: "relu", "gelu" or a function.
            layer_norm_eps: what each `LayerNorm` adds to the variance.
            batch_first: inputs and output are (batch, time, d_model), not time first.
            norm_first: normalize each block's input, as GPT does, and not the sum after it.
            bias: whether the projections and the norms add one.
        """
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
        """The paper normalises after the sum.

        GPT-2 does so before the block, which is more stable.
        """
        if self.norm_first:
            return x + dropout(block(norm(x)))
        return norm(x + dropout(block(x)))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attending(attention: Module, to: Tensor | None, masks: Masks, cache: KVCache | None) -> Block:
    """Return a sublayer that attends `to` the encoder's output, or to its own input if None."""
    named = dict(zip(("attn_mask", "key_padding_mask", "is_causal"), masks))

    def block(x: Tensor) -> Tensor:
        source = x if to is None else to
        return attention(x, source, source, need_weights=False, cache=cache, **named)[0]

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
        masks = src_mask, src_key_padding_mask, is_causal
        self_attention = _attending(self.self_attn, None, masks, cache)
        x = self._residual(src, self_attention, self.norm1, self.dropout1)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """Self-attention, cross-attention to the encoder's output `memory`, then a feed-forward
    network.
    """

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
        tgt_masks = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        memory_masks = memory_mask, memory_key_padding_mask, memory_is_causal
        self_attention = _attending(self.self_attn, None, tgt_masks, cache)
        cross_attention = _attending(self.multihead_attn, memory, memory_masks, cache)
        x = self._residual(tgt, self_attention, self.norm1, self.dropout1)
        x = self._residual(x, cross_attention, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        if num_layers < 0:
            raise ValueError(f"num_layers cannot be negative, but got {num_layers}")
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _through_layers(
        self, x: Tensor, *args: Tensor, cache: KVCache | None, zeroed: Any = None, **kwargs: Any
    ) -> Tensor:
        if cache is not None:  # a layer that was written for PyTorch has no such argument
            kwargs["cache"] = cache
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        x = x if zeroed is None else x.masked_fill(zeroed[..., None], 0)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """A stack of copies of one layer, and then `norm` if given.

    All copies start with equal weights.

    In evaluation PyTorch may skip the padding, which leaves zeros there before `norm`. We give the
    same zeros in the same cases, unless `enable_nested_tensor` is False.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = (
            enable_nested_tensor
            and isinstance(encoder_layer, TransformerEncoderLayer)
            and is_classic(encoder_layer)
        )

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
        *,
        cache: KVCache | None = None,
    ) -> Tensor:
        padding, skipped = src_key_padding_mask, None
        if padding is not None and mask is None and cache is None:
            padding, skipped = with_skipped(self, as_tensor(src), as_tensor(padding))
        return self._through_layers(
            src,
            zeroed=skipped,
            src_mask=mask,
            src_key_padding_mask=padding,
            is_causal=bool(is_causal),
            cache=cache,
        )


class TransformerDecoder(_Stack):
    """Copies of one layer, which all attend to the same `memory`, and then `norm` if given."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
        *,
        cache: KVCache | None = None,
    ) -> Tensor:
        return self._through_layers(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
            cache=cache,
        )


class Transformer(Module):
    """An encoder and a decoder, without embeddings or positions.

    To decode step by step, call `encoder` once, and then `decoder` with a cache.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """A `custom_encoder` or `custom_decoder` replaces the default stack, which has
        `num_encoder_layers` or `num_decoder_layers`. For the rest, see `TransformerEncoderLayer`.
        """
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        shared = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first
        norm = partial(LayerNorm, d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
        if custom_encoder is None:
            encoder_layer = TransformerEncoderLayer(*shared, norm_first, bias, device, dtype)
            custom_encoder = TransformerEncoder(encoder_layer, num_encoder_layers, norm())
        if custom_decoder is None:
            decoder_layer = TransformerDecoderLayer(*shared, norm_first, bias, device, dtype)
            custom_decoder = TransformerDecoder(decoder_layer, num_decoder_layers, norm())
        self.encoder, self.decoder = custom_encoder, custom_decoder
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: str | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        """The causal mask to add to attention scores: -∞ above the diagonal, and 0 elsewhere."""
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
