"""The state-dict keys that our models had while they were built from PyTorch's stock layers.

`load_state_dict` still accepts them. The parameters have kept their shapes and their order, so a
saved optimizer state needs no change.
"""

from .gpt import GPT
from .transformer import Transformer
from .whisper import Whisper

# Each pattern is replaced in turn.
_LAYER = {
    r"\.in_proj_(weight|bias)$": r".qkv.\1",
    r"\.out_proj\.": ".output.",
    r"\.linear1\.": ".feed_forward.up.",
    r"\.linear2\.": ".feed_forward.down.",
}
_ENCODER_AND_DECODER = _LAYER | {
    r"\.self_attn\.": ".self_attention.",
    r"\.multihead_attn\.": ".cross_attention.",
    r"\.norm(\d)\.": r".residual\1.norm.",
}

GPT.accept_old_keys(
    _LAYER
    | {r"\.self_attn\.": ".attention.", r"^blocks\.norm": "norm", r"^blocks\.layers": "blocks"}
)
Transformer.accept_old_keys(_ENCODER_AND_DECODER | {r"^stacks\.": ""})
Whisper.accept_old_keys(_ENCODER_AND_DECODER)
