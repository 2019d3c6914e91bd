"""Subwords: frequent words get one token, and rare ones are split into several."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

from tinygrad_edu.extras import import_extra

from ..tokens import RESERVED, UNKNOWN


class Subwords:
    """One language's byte-pair encoding, with the `tokenizers` package."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        tokenizer.encode_special_tokens = True  # so that "<end>" in a sentence stays text

    @classmethod
    def learn(cls, sentences: Iterable[str], size: int) -> Self:
        """Start from single characters, and merge the most frequent pairs up to `size` tokens."""
        library = import_extra("tokenizers", "text")
        tokenizer = library.Tokenizer(library.models.BPE(unk_token=RESERVED[UNKNOWN]))
        tokenizer.normalizer = library.normalizers.NFC()
        # A space becomes a mark on the next word, so that decoding restores the text exactly.
        spaces = library.pre_tokenizers.Metaspace(prepend_scheme="never")
        punctuation = library.pre_tokenizers.Punctuation()
        tokenizer.pre_tokenizer = library.pre_tokenizers.Sequence([spaces, punctuation])
        tokenizer.decoder = library.decoders.Metaspace(prepend_scheme="never")
        trainer = library.trainers.BpeTrainer(
            vocab_size=size, min_frequency=2, special_tokens=list(RESERVED), show_progress=False
        )
        tokenizer.train_from_iterator(sentences, trainer)
        return cls(tokenizer)

    def with_characters_of(self, sentences: Iterable[str]) -> Self:
        """Return a copy with a token for each new character. The old tokens keep their ids."""
        definition = json.loads(self.to_json())
        vocabulary, characters = definition["model"]["vocab"], set()
        for text in sentences:
            normal = self.tokenizer.normalizer.normalize_str(text)
            for word, _ in self.tokenizer.pre_tokenizer.pre_tokenize_str(normal):
                characters.update(word)
        for character in sorted(characters):
            vocabulary.setdefault(character, len(vocabulary))
        return self.from_json(json.dumps(definition))

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size()

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """Return each sentence's ids. A character that training never saw is UNKNOWN."""
        return [self.tokenizer.encode(text).ids for text in sentences]

    def decode(self, ids: Sequence[int]) -> str:
        """Turn token ids back into a sentence."""
        return self.tokenizer.decode(ids).strip()

    def unknown(self, text: str) -> str:
        """Return the characters of the text that training never saw."""
        encoding = self.tokenizer.encode(text)
        spans = (span for span, token in zip(encoding.offsets, encoding.ids) if token == UNKNOWN)
        return "".join(text[start:stop] for start, stop in spans)

    def to_json(self) -> str:
        """Return the tokenizer as JSON, which a run folder stores."""
        return self.tokenizer.to_str()

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Load a tokenizer from the result of `to_json`."""
        return cls(import_extra("tokenizers", "text").Tokenizer.from_buffer(text.encode()))
