"""Reading text files, and turning characters into ids and back."""

import json
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 100_000_000

PathName = str | PathLike[str]


def read_text(path: PathName, encoding: str = "utf-8") -> str:
    """Read a text file with `read_stream`."""
    with open(path, "rb") as file:
        return read_stream(file, str(path), encoding)


def read_stream(stream: BinaryIO, name: str, encoding: str = "utf-8") -> str:
    """Read text. Remove a byte-order mark, and turn every kind of line ending into a newline."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB: use a part of it")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # .xlsx, .ods, .docx; .xls, .doc
        raise ValueError(
            f"{name} is a spreadsheet, a document or an archive, not text: "
            "save it as CSV (UTF-8) or plain text, or unpack it"
        )
    advice = "name its encoding with --encoding, such as gbk, utf-16 or cp1252"
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        raise ValueError(f"{name} is not {encoding} text ({error}): {advice}") from None
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding: {advice}") from None
    if "\0" in text:
        raise ValueError(f"{name} holds NUL characters: if it is text at all, {advice}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Characters:
    """The simplest tokenizer: a character's id is its index in the sorted alphabet."""

    def __init__(self, text: Iterable[str]) -> None:
        self.alphabet = "".join(sorted(set(text)))

    def __len__(self) -> int:
        return len(self.alphabet)

    def encode(self, text: str, name: str = "the text") -> NDArray[np.int32]:
        """Return one id per character. `name` is what an error message calls the text."""
        if unknown := sorted(set(text) - set(self.alphabet), key=text.index):
            line = text.count("\n", 0, text.index(unknown[0])) + 1
            raise ValueError(
                f"{name} has characters that the model never saw in training, the first in line "
                f"{line}: {', '.join(map(repr, unknown[:10]))}{', ...' * (len(unknown) > 10)}"
            )
        ids = {character: index for index, character in enumerate(self.alphabet)}
        return np.fromiter(map(ids.__getitem__, text), np.int32, len(text))

    def stream(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield the character of each id."""
        return (self.alphabet[index] for index in ids)

    def to_json(self) -> str:
        """Return the tokenizer as JSON, which a run folder stores."""
        return json.dumps({"characters": self.alphabet})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Load a tokenizer from the result of `to_json`."""
        return cls(json.loads(text)["characters"])
