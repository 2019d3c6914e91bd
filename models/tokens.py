"""The reserved tokens of both translators, and batches of sentences that differ in length."""

from collections.abc import Sequence

import tinygrad_edu as tg
from tinygrad_edu import Tensor

PAD, START, END, UNKNOWN = range(4)
RESERVED = ("<pad>", "<start>", "<end>", "<unknown>")


def padded(sentences: Sequence[Sequence[int]], at_least: int = 0) -> Tensor:
    """Sentences as the rows of one tensor (batch, time), the short ones filled up with PAD."""
    longest = max(at_least, *map(len, sentences))
    return tg.tensor([[*ids, *[PAD] * (longest - len(ids))] for ids in sentences])
