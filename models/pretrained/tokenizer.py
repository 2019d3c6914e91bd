"""The tokenizer that comes with a published model."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.extras import import_extra

from .files import CONFIG, GENERATION, TOKENIZER, ModelFiles, size

# The library takes over 100 bytes for each character, so a long text goes in pieces. They are cut
# where a word ends and a space follows, which no token straddles.
_PIECE = re.compile(r".{1,50000}.*?(?:(?<=\S)(?=[ \n])|\Z)", re.DOTALL)


class PublishedTokenizer:
    """Byte-pair encoding of UTF-8 bytes, so no text is unknown.

    Give one id or several as `end`. Each of `ends` ends a text, and `end` is the first of them.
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
        """The tokenizer of a model on the hub or in a folder."""
        files = ModelFiles(source)
        with files.json(CONFIG) as config:
            end, known = end_ids(config["eos_token_id"]), size(config, "vocab_size")
        # As in transformers, this file has the last word. A cached model is not held up for it.
        if files.has(GENERATION, fetch=not files.has(TOKENIZER, fetch=False)):
            with files.json(GENERATION) as config:
                end = end if config.get("eos_token_id") is None else end_ids(config["eos_token_id"])
        with files.reading(TOKENIZER) as path:
            loaded = cls(path.read_text("utf-8-sig"), end)
            if (count := loaded._tokenizer.get_vocab_size()) > known:
                raise ValueError(f"it has {count} tokens, but the model has only {known}")
        return loaded

    def encode(self, text: str, name: str = "the text") -> NDArray[np.int32]:
        """The text's ids. `name` says what the text is, in case it is not valid."""
        _require_unicode(text, name)
        pieces = (piece[0] for piece in _PIECE.finditer(text))
        ids = (self._tokenizer.encode(piece, add_special_tokens=False).ids for piece in pieces)
        return np.fromiter(chain.from_iterable(ids), np.int32)

    def encode_prompt(self, text: str, add_start: bool = True) -> list[int]:
        """The ids, and with `add_start` any token that this model expects before a text."""
        _require_unicode(text, "the prompt")
        return self._tokenizer.encode(text, add_special_tokens=add_start).ids

    def decode(self, ids: Sequence[int]) -> str:
        """The text that the ids spell."""
        return self._tokenizer.decode(list(ids), skip_special_tokens=False)

    def stream(self, ids: Iterable[int], *, continues: bool = False) -> Iterator[str]:
        """The same a piece at a time. A character whose bytes span tokens waits for its last.

        Some tokenizers drop the space that opens a text. They keep it if this one `continues`.
        """
        stream = import_extra("tokenizers.decoders", "pretrained").DecodeStream()
        for token in self.encode("a").tolist() if continues else ():
            stream.step(self._tokenizer, token)
        waiting = []
        for token in ids:
            waiting.append(token)
            if text := stream.step(self._tokenizer, token):
                waiting.clear()
                yield text
        if waiting:  # the stream would lose these, whole characters among them
            yield self.decode(waiting)

    def to_json(self) -> str:
        """The form in which a run folder keeps it."""
        return self._definition


def _require_unicode(text: str, name: str) -> None:
    if broken := re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{name} is not valid Unicode: it has {broken[0]!r}")


def end_ids(end: Any) -> list[int]:
    """`eos_token_id` as a list: a published file has one id there, or several."""
    ids = list(end) if isinstance(end, Sequence) else [end]
    if not ids or not all(isinstance(token, int | np.integer) for token in ids):
        raise ValueError(f"eos_token_id must be an id or a list of ids, but is {end!r}")
    return ids
