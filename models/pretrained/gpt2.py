"""Load GPT-2's published weights into our `GPT`."""

import os
from collections.abc import Mapping
from typing import Any

from tinygrad_edu import Tensor

from ..gpt import GPT, GPTConfig
from .files import require_options, size
from .weights import Architecture, load_model, renamed

_FIXED: dict[str, list[Any]] = {
    "activation_function": ["gelu_new", "gelu_pytorch_tanh"],  # two names for the tanh form
    "add_cross_attention": [False],
    "layer_norm_epsilon": [1e-5],
    "scale_attn_by_inverse_layer_idx": [False],
    "scale_attn_weights": [True],
    "tie_word_embeddings": [True],
}
_RENAMES = {
    r"^transformer\.": "",
    r"^wte": "embedding",
    r"^lm_head": "output",
    r"^wpe": "positions",
    r"^ln_f": "norm",
    r"^h\.": "blocks.",
    r"ln_": "norm",
    r"attn\.c_attn": "attention.qkv",
    r"attn\.c_proj": "attention.output",
    r"mlp\.c_fc": "feed_forward.up",
    r"mlp\.c_proj": "feed_forward.down",
}
_CAUSAL_MASKS = (".attn.bias", ".attn.masked_bias")  # older files hold these constants


def load_gpt2(source: str | os.PathLike[str], dropout: float = 0.0) -> GPT:
    """Load a GPT-2 from the hub or from a folder, in evaluation mode."""
    return load_model(source, {"gpt2": GPT2}, dropout=dropout)


def _our_config(config: dict[str, Any], dropout: float) -> GPTConfig:
    require_options(config, _FIXED)
    if config.get("n_inner") not in (None, 4 * size(config, "n_embd")):
        raise ValueError(f"n_inner is {config['n_inner']}, but only 4 × n_embd is supported")
    return GPTConfig(
        vocabulary_size=size(config, "vocab_size"),
        context=size(config, "n_positions"),
        width=size(config, "n_embd"),
        layers=size(config, "n_layer"),
        heads=size(config, "n_head"),
        dropout=dropout,
        bias=True,
    )


def our_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert the weights to a state dict for `GPT`.

    GPT-2 stores a linear layer's matrix transposed, as (in, out).
    """
    return {
        name: weight.T if name.startswith("blocks.") and weight.ndim == 2 else weight
        for name, weight in renamed(published, _RENAMES).items()
        if not name.endswith(_CAUSAL_MASKS)
    }


GPT2 = Architecture(GPT, GPTConfig, _our_config, our_weights)
