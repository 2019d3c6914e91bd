"""In evaluation mode, PyTorch's `TransformerEncoder` may skip padding and output zeros there."""

import math
from typing import Any

from ..engine.tensor import Tensor
from ..nn.activations import GELU, ReLU, relu
from ..nn.functional import gelu
from ..ops.creation import arange


def is_classic(layer: Any) -> bool:
    """Return whether PyTorch can skip the padding for this kind of encoder layer."""
    attention, activation = layer.self_attn, layer.activation
    return (
        not layer.norm_first
        and attention.batch_first
        and attention.in_proj_bias is not None
        and attention.num_heads % 2 == 0
        and layer.norm1.eps == layer.norm2.eps
        and (activation in (relu, gelu) or isinstance(activation, ReLU | GELU))
    )


def with_skipped(encoder: Any, src: Tensor, padding: Tensor) -> tuple[Tensor, Tensor | None]:
    """Return the padding mask that PyTorch uses, and the positions that it skips.

    PyTorch assumes that all padding is at the end of a sequence.
    """
    first = encoder.layers[0] if encoder.use_nested_tensor and encoder.layers else None
    if first is None or first.training or src.ndim != 3 or padding.shape != src.shape[:-1]:
        return padding, None
    if any(x._is_recorded for x in (src, *first.parameters())):
        return padding, None
    skipped = arange(padding.shape[-1]) >= (padding == 0).sum(-1, keepdim=True)
    if not encoder.mask_check:
        return skipped, skipped
    skipped = skipped & (skipped == (padding != 0)).all()
    return padding.masked_fill(skipped, -math.inf if padding.is_floating_point() else 1), skipped
