"""Published weights, loaded into our own models. A source is a hub name or a local folder."""

from .gpt2 import load_gpt2
from .tokenizer import PublishedTokenizer
from .whisper import load_whisper

__all__ = ["PublishedTokenizer", "load_gpt2", "load_whisper"]
