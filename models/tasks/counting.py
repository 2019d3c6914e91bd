"""aⁿbⁿ: some a's, as many b's, and a full stop. To know when to stop, a model has to count."""

from collections.abc import Iterable

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.nn import functional as F

from ..recurrent_lm import RecurrentConfig, RecurrentLM
from ..tokens import padded
from .training import Recipe, Trainer

A, B, STOP = 1, 2, 3
WIDTH = 32


def after_each_b(model: RecurrentLM, lengths: Iterable[int]) -> tuple[Tensor, Tensor]:
    """Return the logits for the letter after each b, and the correct letters.

    The letters after an a are left out, because no model can predict where the a's end.
    """
    batch = padded([[A] * n + [B] * n + [STOP] for n in lengths])
    inputs, targets = batch[:, :-1], batch[:, 1:]
    return model(inputs)[inputs == B], targets[inputs == B]


def learn_to_count(cell: str, steps: int = 400) -> RecurrentLM:
    """Train on n from 1 to 10. The settings were chosen by how far beyond that an LSTM counts."""
    with tg.seeded(0):
        model = RecurrentLM(RecurrentConfig(STOP + 1, cell, embedding=4, width=WIDTH))
    if cell == "lstm":  # open the forget gate, or the count would leak away
        model.recurrent.layers[0].bias_hh.data[WIDTH : 2 * WIDTH] += 8
    recipe = Recipe(steps, rate=0.02, warmup=20, weight_decay=0.3)
    trainer = Trainer(model, lambda _: F.cross_entropy(*after_each_b(model, range(1, 11))), recipe)
    trainer.train(cell.upper())
    return model


@tg.no_grad()
def accuracy(model: RecurrentLM, lengths: range) -> float:
    """Return the fraction of strings in which the model predicts every letter after a b."""
    results = [after_each_b(model, [n]) for n in lengths]
    return sum(tg.equal(logits.argmax(-1), targets) for logits, targets in results) / len(results)
