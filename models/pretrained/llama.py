"""Load the published weights of a Llama, such as SmolLM2, into our `Llama`."""

import math
import os
from typing import Any

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..llama import Llama, LlamaConfig
from .files import require_options, size
from .weights import Architecture, load_model, renamed

_FIXED: dict[str, list[Any]] = {
    "attention_bias": [False],
    "attention_chunk_size": [None],
    "attention_dropout": [0, None],
    "auto_map": [None],  # otherwise the model needs custom code
    "hidden_act": ["silu", "swish"],  # two names for one function
    "is_causal": [True],
    "layer_types": [None],
    "mlp_bias": [False],
    "partial_rotary_factor": [1, None],
    "quantization_config": [None],
    "rope_interleaved": [False],
    "rope_scaling": [None],
    "sliding_window": [None],
    "tie_word_embeddings": [True, False],
}
_DEFAULTS = {"max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000.0}
_RENAMES = {
    r"^model\.": "",
    r"^embed_tokens": "embedding",
    r"^layers": "blocks",
    r"^lm_head": "output",
    r"input_layernorm": "norm1",
    r"post_attention_layernorm": "norm2",
    r"self_attn": "attention",
    r"o_proj": "output",
    r"mlp\.(\w+)_proj": r"\1",
}


def load_llama(source: str | os.PathLike[str], dropout: float = 0.0) -> Llama:
    """Load a Llama from the hub or from a folder, in evaluation mode.

    Scaled rotary embeddings (Llama 3.1 and later), biases, a sliding window and quantized weights
    are refused.
    """
    return load_model(source, {"llama": LLAMA}, dropout=dropout)


def _our_config(config: dict[str, Any], dropout: float) -> LlamaConfig:
    rotary = config.get("rope_parameters") or {}  # newer files keep RoPE's base here
    is_scaled = rotary.get("rope_type", "default") != "default"
    if is_scaled or rotary.keys() - {"rope_theta", "rope_type"}:
        raise ValueError(f"rope_parameters is {rotary}, but only a plain rope_theta is supported")
    config = _DEFAULTS | config | rotary
    width, heads = size(config, "hidden_size"), size(config, "num_attention_heads")
    require_options(config, _FIXED | {"head_dim": [width // heads, None]})
    for name in ("rope_theta", "rms_norm_eps"):
        if type(config[name]) not in (int, float) or not 0 < config[name] < math.inf:
            raise ValueError(f"{name} must be a number above 0, but is {config[name]!r}")
    is_grouped = config.get("num_key_value_heads") is not None
    return LlamaConfig(
        vocabulary_size=size(config, "vocab_size"),
        context=size(config, "max_position_embeddings"),
        width=width,
        layers=size(config, "num_hidden_layers"),
        heads=heads,
        key_heads=size(config, "num_key_value_heads") if is_grouped else heads,
        feedforward=size(config, "intermediate_size"),
        rotary_base=float(config["rope_theta"]),
        norm_epsilon=config["rms_norm_eps"],
        tied=bool(config.get("tie_word_embeddings")),
        dropout=dropout,
    )


def our_weights(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """Convert the weights to a state dict for `Llama`, which keeps Q, K and V in one matrix."""
    weights = renamed(published, _RENAMES)
    published.clear()  # so that each part's memory is free once it has been joined
    for layer in [name.removesuffix(".q_proj.weight") for name in weights if ".q_proj.w" in name]:
        parts = [weights.pop(f"{layer}.{part}_proj.weight") for part in "qkv"]
        weights[f"{layer}.qkv.weight"] = tg.cat(parts)
    # Older files also hold RoPE's frequencies, which we compute.
    return {name: weight for name, weight in weights.items() if not name.endswith(".inv_freq")}


LLAMA = Architecture(Llama, LlamaConfig, _our_config, our_weights)
