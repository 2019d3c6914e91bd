"""aⁿbⁿ: some a's, as many b's, and a full stop. To know when to stop, a model has to count."""

from collections.abc import Iterable

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.nn import functional as F

from ..recurrent import RecurrentConfig, RecurrentLM
from ..tokens import PAD, padded
from .training import Recipe, Trainer

A, B, STOP = 1, 2, 3
TRAINED_LENGTHS = range(1, 11)


def strings(lengths: Iterable[int]) -> Tensor:
    """One row for each n."""
    return padded([[A] * n + [B] * n + [STOP] for n in lengths])


def learn_to_count(cell: str, label: str | None = None, steps: int = 600) -> RecurrentLM:
    """Train a small recurrent model to predict the next letter, for n from 1 to 10."""
    with tg.seeded(0):
        model = RecurrentLM(RecurrentConfig(STOP + 1, cell, embedding=4, width=16))
    batch = strings(TRAINED_LENGTHS)

    def loss_at(step: int) -> Tensor:
        scores = model(batch[:, :-1])
        return F.cross_entropy(scores.flatten(0, 1), batch[:, 1:].flatten(), ignore_index=PAD)

    Trainer(model, loss_at, Recipe(steps, rate=2e-2, warmup=20, weight_decay=0.0)).train(label)
    return model


@tg.no_grad()
def counted_right(model: RecurrentLM, lengths: Iterable[int]) -> list[bool]:
    """For each n, whether the model gets all of the predictable part right.

    Nobody can know when the a's will end. From the first b on, everything is determined.
    """
    batch = strings(lengths)
    seen, wanted = batch[:, :-1], batch[:, 1:]
    return ((model(seen).argmax(-1) == wanted) | (seen != B)).all(1).tolist()
