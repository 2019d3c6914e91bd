"""Load Whisper's published weights into our `Whisper`."""

import os
from collections.abc import Mapping
from typing import Any

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..whisper import StackConfig, Whisper, WhisperConfig
from .files import require_options, size
from .weights import Architecture, load_model, renamed

_FIXED: dict[str, list[Any]] = {
    "activation_function": ["gelu"],
    "scale_embedding": [False],
    "tie_word_embeddings": [True],
}
_RENAMES = {
    r"^model\.": "",
    r"^encoder\.conv": "conv",
    r"^encoder\.embed_positions": "sound_positions",
    r"^decoder\.embed_positions": "positions",
    r"^decoder\.embed_tokens": "embedding",
    r"^proj_out": "output",
    r"\.layer_norm": ".norm",
    r"self_attn_layer_norm": "residual1.norm",
    r"encoder_attn_layer_norm": "residual2.norm",
    r"^(encoder.*)final_layer_norm": r"\1residual2.norm",
    r"^(decoder.*)final_layer_norm": r"\1residual3.norm",
    r"self_attn": "self_attention",
    r"encoder_attn": "cross_attention",
    r"\.out_proj": ".output",
    r"fc1": "feed_forward.up",
    r"fc2": "feed_forward.down",
}


def load_whisper(source: str | os.PathLike[str]) -> Whisper:
    """Load a Whisper from the hub or from a folder, in evaluation mode."""
    whisper = Architecture(Whisper, WhisperConfig, _our_config, our_weights)
    return load_model(source, {"whisper": whisper})


def _our_config(config: dict[str, Any]) -> WhisperConfig:
    require_options(config, _FIXED)

    def stack(side: str, context: str) -> StackConfig:
        names = context, f"{side}_layers", f"{side}_attention_heads", f"{side}_ffn_dim"
        return StackConfig(*(size(config, name) for name in names))

    return WhisperConfig(
        vocabulary_size=size(config, "vocab_size"),
        mel_bands=size(config, "num_mel_bins"),
        width=size(config, "d_model"),
        encoder=stack("encoder", "max_source_positions"),
        decoder=stack("decoder", "max_target_positions"),
    )


def our_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert the weights to a state dict for `Whisper`, which keeps Q, K and V in one matrix."""
    weights = renamed(published, _RENAMES)
    for layer in [name.removesuffix(".q_proj.bias") for name in weights if ".q_proj.bias" in name]:
        matrices = [weights.pop(f"{layer}.{part}_proj.weight") for part in "qkv"]
        q_bias, v_bias = (weights.pop(f"{layer}.{part}_proj.bias") for part in "qv")
        weights[f"{layer}.qkv.weight"] = tg.cat(matrices)
        # Keys have no bias. It would add the same number to all of a query's attention scores,
        # which does not change their softmax.
        weights[f"{layer}.qkv.bias"] = tg.cat([q_bias, tg.zeros_like(q_bias), v_bias])
    return weights
