"""Load published weights into our own models. A source is a hub name or a local folder.

If the `owner` of `owner/name` exists in the working folder, the name is taken for a mistyped path,
and the hub is not asked. Only these files are read:

- `config.json`, for the architecture. An option that our layers lack is refused by name.
- `model.safetensors`, or its index and shards, in float32, float16 or bfloat16.
- `tokenizer.json`, `tokenizer_config.json`, `special_tokens_map.json` and `chat_template.jinja`.
- `generation_config.json`, for Whisper's special tokens and languages, and for the end tokens,
  which override those of `config.json`.
- `preprocessor_config.json`, or else `processor_config.json`, for Whisper's spectrogram.

A file in the hub's cache is used without a connection. To get a newer version, run `hf download
owner/name config.json`. A chat needs the connection the first time, and every time behind a mirror
that omits the hub's error codes. A busy hub is asked again, up to five times.
"""

from .chat import chat_prompt
from .gpt2 import load_gpt2
from .llama import load_llama
from .tokenizer import PublishedTokenizer
from .whisper import load_whisper

__all__ = ["PublishedTokenizer", "chat_prompt", "load_gpt2", "load_llama", "load_whisper"]
