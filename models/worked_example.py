"""A three-unit RNN over the letters a and b, small enough to follow by hand.

The matrices and the task come from a CSDN blog post by SKYWALKER2099 (2023-04-10).
"""

from typing import NamedTuple

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

LETTERS = "ab"


class Step(NamedTuple):
    """The results of one letter: the state h, the logits a, their softmax o, and the loss."""

    h: Tensor
    a: Tensor
    o: Tensor
    loss: Tensor


class WorkedRNN(nn.Module):
    """hₜ = tanh(U xₜ + W hₜ₋₁), oₜ = softmax(V hₜ), and the loss is -ln oₜ[target]."""

    def __init__(self) -> None:
        super().__init__()
        self.U = _weight([[0.5, 0.1], [0.6, 0.2], [0.7, 0.0]])
        self.W = _weight([[0.5, 0.2, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.4]])
        self.V = _weight([[0.1, 0.3, 0.2], [0.5, 0.8, 0.2]])

    def step(self, h: Tensor, letter: str, target: str) -> Step:
        """Read one letter in the state `h`."""
        x = tg.eye(2, dtype=tg.float64)[LETTERS.index(letter)]  # a is [1, 0] and b is [0, 1]
        h = tg.tanh(self.U @ x + self.W @ h)
        a = self.V @ h
        o = tg.softmax(a, 0)
        return Step(h, a, o, -tg.log(o[LETTERS.index(target)]))

    def steps(self, word: str, targets: str) -> list[Step]:
        """Read a word, starting from h = 0."""
        h, steps = tg.zeros(3, dtype=tg.float64), []
        for letter, target in zip(word, targets, strict=True):
            steps.append(self.step(h, letter, target))
            h = steps[-1].h
        return steps

    def forward(self, word: str = "abba", targets: str = "bbaa") -> Tensor:
        """The word's loss: the sum over its steps."""
        return tg.stack([step.loss for step in self.steps(word, targets)]).sum()


def _weight(rows: list[list[float]]) -> nn.Parameter:
    return nn.Parameter(tg.tensor(rows, dtype=tg.float64))
