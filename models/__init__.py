"""Models, built from the public API alone. Read `recurrent.py` and `transformer.py` first."""

from . import old_keys  # noqa: F401 - it lets the models load weights under their earlier names
from .decoding import ModelPredictor, beam_search, sample
from .extended_transformer import Transformer, TransformerConfig
from .gpt import GPT, GPTConfig
from .llama import Llama, LlamaConfig
from .recurrent_lm import RecurrentConfig, RecurrentLM
from .recurrent_translator import RecurrentTranslator, RecurrentTranslatorConfig
from .whisper import StackConfig, Whisper, WhisperConfig
from .worked_example import WorkedRNN

__all__ = [
    "GPT",
    "GPTConfig",
    "Llama",
    "LlamaConfig",
    "ModelPredictor",
    "RecurrentConfig",
    "RecurrentLM",
    "RecurrentTranslator",
    "RecurrentTranslatorConfig",
    "StackConfig",
    "Transformer",
    "TransformerConfig",
    "Whisper",
    "WhisperConfig",
    "WorkedRNN",
    "beam_search",
    "sample",
]
