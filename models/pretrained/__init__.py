"""Load published weights into our own models. A source is a hub name or a local folder."""

from .chat import chat_prompt
from .gpt2 import load_gpt2
from .llama import load_llama
from .tokenizer import PublishedTokenizer
from .whisper import load_whisper

__all__ = ["PublishedTokenizer", "chat_prompt", "load_gpt2", "load_llama", "load_whisper"]
