"""The state-dict keys that our models had while they were built from PyTorch's stock layers.

The `load_state_dict` of a module or an optimizer accepts them too. Only the names differ: the
parameters have the same shapes and the same order.
"""

from tinygrad_edu.renames import RENAMES

from .extended_transformer import Transformer
from .gpt import GPT
from .recurrent_lm import RecurrentStack
from .recurrent_translator import BidirectionalLSTM
from .whisper import Whisper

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

RENAMES[GPT] = _LAYER | {
    r"\.self_attn\.": ".attention.",
    r"^blocks\.norm": "norm",
    r"^blocks\.layers": "blocks",
}
RENAMES[Transformer] = _ENCODER_AND_DECODER | {r"^stacks\.": ""}
RENAMES[Whisper] = _ENCODER_AND_DECODER
RENAMES[RecurrentStack] = {r"^(\w+)_l(\d+)$": r"layers.\2.\1"}
RENAMES[BidirectionalLSTM] = {
    r"^(\w+)_l(\d+)$": r"layers.\2.ahead.\1",
    r"^(\w+)_l(\d+)_reverse$": r"layers.\2.back.\1",
}
