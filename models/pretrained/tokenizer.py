"""The tokenizer that comes with a published model."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.extras import import_extra

from .files import CONFIG, GENERATION, TOKENIZER, TOKENIZER_CONFIG, ModelFiles, size

# The library takes over 100 bytes for each character, so a long text is encoded in pieces.
PIECE_LENGTH = 50_000
OVERLAP = 200  # characters that are encoded again before each piece; no word is longer
_WORD_END = re.compile(r"(?<=\S)(?=[ \n])")


class PublishedTokenizer:
    """Byte-pair encoding (BPE) of UTF-8 bytes, so it can encode any text.

    `end` is the id of the end-of-text token, or a list of such ids. The attribute `ends` holds all
    of them, and the attribute `end` holds the first.

    Text is split as the model's `tokenizer.json` says. transformers 5 leaves out that file's rule
    for digits in SmolLM2, so it splits differently where several spaces come before a digit, or one
    before a sign such as ½. For a tokenizer in the style of Llama 2, `legacy` and
    `add_prefix_space` in `tokenizer_config.json` decide where a space is put before the text.
    """

    def __init__(self, definition: str, end: int | Sequence[int]) -> None:
        library = import_extra("tokenizers", "pretrained")
        self._definition, self.ends = definition, end_ids(end)
        self.end = self.ends[0]
        self._tokenizer = library.Tokenizer.from_buffer(definition.encode())
        self._tokenizer.no_truncation()  # a file keeps whatever its last user had set
        self._tokenizer.no_padding()

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """Load the tokenizer of a model on the hub or in a folder."""
        files = ModelFiles(source)
        with files.json(CONFIG) as config:
            end, known = end_ids(config["eos_token_id"]), size(config, "vocab_size")
        # As in transformers, generation_config.json overrides config.json. If the tokenizer is
        # already cached, we do not contact the hub for that file.
        if files.has(GENERATION, fetch=not files.has(TOKENIZER, fetch=False)):
            with files.json(GENERATION) as config:
                end = end if config.get("eos_token_id") is None else end_ids(config["eos_token_id"])
        with files.reading(TOKENIZER) as path:
            loaded = cls(path.read_text("utf-8-sig"), end)
            if (count := loaded._tokenizer.get_vocab_size()) > known:
                raise ValueError(f"it has {count} tokens, but the model has only {known}")
        if getattr(loaded._tokenizer.model, "byte_fallback", False) and files.has(TOKENIZER_CONFIG):
            with files.json(TOKENIZER_CONFIG) as config:
                if config.get("tokenizer_class") in ("LlamaTokenizer", "LlamaTokenizerFast"):
                    return cls(_with_llama_prefix_rule(loaded._definition, config), end)
        return loaded

    def encode(self, text: str, name: str = "the text") -> NDArray[np.int32]:
        """Return the text's token ids. `name` is what an error message calls the text."""
        _require_unicode(text, name)
        cuts = [0, *self._cuts(text), len(text)]
        pieces = (self._encode_piece(text, start, stop) for start, stop in pairwise(cuts))
        return np.fromiter(chain.from_iterable(pieces), np.int32)

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _cuts(self, text: str) -> Iterator[int]:
        """Yield the positions at which to split the text: at word ends, never inside a token."""
        earliest = PIECE_LENGTH
        while word_end := _WORD_END.search(text, earliest):
            cut = word_end.start()
            start = max(cut - OVERLAP, 0)
            before = self._ids(text[start:cut])
            if self._ids(text[start : cut + OVERLAP])[: len(before)] == before:
                yield cut
                earliest = cut + PIECE_LENGTH
            else:  # one token has text from both sides, such as a full stop and its newline
                earliest = cut + 1

    def _encode_piece(self, text: str, start: int, stop: int) -> list[int]:
        """Return the ids of `text[start:stop]`.

        The text before it is encoded too, because some tokenizers add a space to the start of a
        text.
        """
        before = text[max(start - OVERLAP, 0) : start]
        return self._ids(before + text[start:stop])[len(self._ids(before)) :]

    def encode_prompt(self, text: str, add_start: bool = True) -> list[int]:
        """Return the token ids. With `add_start`, begin with the model's start token, if any."""
        _require_unicode(text, "the prompt")
        return self._tokenizer.encode(text, add_special_tokens=add_start).ids

    def decode(self, ids: Sequence[int]) -> str:
        """Turn token ids back into text."""
        return self._tokenizer.decode(list(ids), skip_special_tokens=False)

    def stream(self, ids: Iterable[int], *, continues: bool = False) -> Iterator[str]:
        """Decode the ids, and yield the text piece by piece.

        If a character's bytes span several tokens, it is yielded after the last of them. Some
        tokenizers drop a space at the start of a text. With `continues`, that space is kept.
        """
        letter = self._ids("a")  # a placeholder for the text so far

        def text_of(tokens: list[int]) -> str:
            before = letter if continues else []
            return self.decode(before + tokens)[len(self.decode(before)) :]

        waiting: list[int] = []
        for token in ids:
            waiting.append(token)
            if (text := text_of(waiting)) and not text.endswith("\N{REPLACEMENT CHARACTER}"):
                yield text
                waiting, continues = [], True
        if text := text_of(waiting):
            yield text

    def to_json(self) -> str:
        """Return the tokenizer as JSON, which a run folder stores."""
        return self._definition


def _with_llama_prefix_rule(definition: str, config: dict[str, Any]) -> str:
    """Llama 2's tokenizer writes a space as "▁", and puts one before the text.

    Its tokenizer.json often puts one after every special token too. As in transformers,
    tokenizer_config.json decides: only a `legacy` tokenizer does that.
    """
    content, scheme = json.loads(definition), "always" if config.get("legacy") else "first"
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    strip_prefix = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    has_prefix = config.get("add_prefix_space") is not False
    content["normalizer"] = None
    content["pre_tokenizer"] = {
        "type": "Metaspace",
        "replacement": "▁",
        "prepend_scheme": scheme if has_prefix else "never",
        "split": False,
    }
    content["decoder"] = {
        "type": "Sequence",
        "decoders": [*decoders, strip_prefix] if has_prefix else decoders,
    }
    return json.dumps(content, ensure_ascii=False)


def _require_unicode(text: str, name: str) -> None:
    if broken := re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{name} is not valid Unicode: it has {broken[0]!r}")


def end_ids(end: int | Sequence[int]) -> list[int]:
    """Return `eos_token_id` as a list. A published file has one id there, or several."""
    ids = list(end) if isinstance(end, Sequence) else [end]
    if not ids or not all(isinstance(token, int | np.integer) for token in ids):
        raise ValueError(f"eos_token_id must be an id or a list of ids, but is {end!r}")
    return ids
