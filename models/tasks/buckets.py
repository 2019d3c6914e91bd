"""Batches of sentence pairs in only a few shapes, because `tg.compile` traces each shape anew."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .seq2seq import Example, Lengths

MOST_BUCKETS = 24  # `tg.compile` keeps the traces of 32 shapes

Bucket = NDArray[np.int64]  # the indices of some examples


class Buckets:
    """Groups of examples with similar lengths. All batches from one bucket have the same shape.

    At first one bucket holds everything. Then the cut that saves the most padding is made, again
    and again. A batch has at most `batch_tokens` tokens, unless one example alone has more.
    """

    def __init__(self, examples: Sequence[Example], batch_tokens: int) -> None:
        self.examples, self.batch_tokens = examples, batch_tokens
        self.lengths = np.array([(len(source), len(target)) for source, target in examples])
        cuts = [self._best_cut(np.arange(len(examples)))]
        while len(cuts) < MOST_BUCKETS:
            cuts.sort(key=lambda cut: cut[0])
            if cuts[-1][0] < batch_tokens / 2:  # one more bucket adds half a batch, on average
                break
            _, bucket, is_short = cuts.pop()
            cuts += [self._best_cut(bucket[is_short]), self._best_cut(bucket[~is_short])]
        self.buckets = [bucket for _, bucket, _ in cuts]
        self.batch_count = sum(map(self._batch_count, self.buckets))
        self.tokens_per_batch = sum(map(self._tokens, self.buckets)) // self.batch_count

    def __len__(self) -> int:
        return len(self.buckets)

    def batches(self, random: np.random.Generator) -> list[tuple[list[Example], Lengths]]:
        """Return one epoch's shuffled batches, each with the lengths to pad it to."""
        batches = []
        for bucket in self.buckets:
            count, (source, target) = self._batch_count(bucket), self._longest(bucket)
            # To fill the last batch, `resize` repeats a few examples.
            table = np.resize(random.permutation(bucket), (count, math.ceil(len(bucket) / count)))
            batches += [([self.examples[i] for i in row], (source, target)) for row in table]
        return [batches[index] for index in random.permutation(len(batches))]

    def _longest(self, bucket: Bucket) -> list[int]:
        return [int(self.lengths[bucket, side].max()) for side in (0, 1)]

    def _tokens(self, bucket: Bucket) -> int:
        """Count the bucket's tokens, with the padding and with an END on each side."""
        return len(bucket) * (sum(self._longest(bucket)) + 2)

    def _batch_count(self, bucket: Bucket) -> int:
        most_rows = max(self.batch_tokens // (sum(self._longest(bucket)) + 2), 1)
        return math.ceil(len(bucket) / most_rows)

    def _best_cut(self, bucket: Bucket) -> tuple[int, Bucket, NDArray[np.bool_]]:
        """Try each source length and each target length as the border between two new buckets.

        Return the most tokens that a cut saves, the bucket, and which examples are below that cut.
        """
        tokens, best = self._tokens(bucket), (0, bucket, np.ones(len(bucket), bool))
        for lengths in self.lengths[bucket].T:
            for border in np.unique(lengths)[:-1]:
                is_short = lengths <= border
                saved = tokens - self._tokens(bucket[is_short]) - self._tokens(bucket[~is_short])
                if saved > best[0]:
                    best = saved, bucket, is_short
        return best
