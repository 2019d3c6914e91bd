"""What both translators share: their reserved tokens, padded batches, and the embedding."""

import math
from collections.abc import Sequence

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

PAD, START, END, UNKNOWN = range(4)
RESERVED = ("<pad>", "<start>", "<end>", "<unknown>")


def padded(sentences: Sequence[Sequence[int]]) -> Tensor:
    """Sentences as the rows of one tensor (batch, time), the short ones filled up with PAD."""
    longest = max(map(len, sentences))
    return tg.tensor([[*ids, *[PAD] * (longest - len(ids))] for ids in sentences])


class TokenEmbedding(nn.Embedding):
    """Small weights, so that they can serve as the output layer too, scaled up on the way in.

    Training blanks a share `word_dropout` of the tokens. A model that cannot count on every word
    has a harder time learning its sentences by heart.
    """

    def __init__(self, vocabulary_size: int, width: int, word_dropout: float) -> None:
        super().__init__(vocabulary_size, width)
        nn.init.normal_(self.weight, std=width**-0.5)
        self.dropout = nn.Dropout(word_dropout)

    def forward(self, input: Tensor) -> Tensor:
        """Tokens (batch, time) to vectors (batch, time, width)."""
        scale = tg.full((*input.shape, 1), math.sqrt(self.embedding_dim))  # one number a token
        return super().forward(input) * self.dropout(scale)
