"""Which language is spoken, and where in a window it changes."""

from collections.abc import Iterator

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..whisper import Whisper
from .phrases import FRAMES_PER_TIMESTAMP
from .special_tokens import SpecialTokens

SURE = 0.8  # the chance that a language needs, to take over from another
_PIECE = 100  # of the encoder's positions, which is 2 s


def likeliest(special: SpecialTokens, scores: Tensor) -> tuple[str, bool]:
    """From the scores after the start token: the language, and whether the model is sure of it."""
    chances = tg.softmax(scores, 0).numpy()
    code = max(special.languages, key=lambda code: chances[special.languages[code]])
    return code, chances[special.languages[code]] > SURE


def suspected_changes(
    model: Whisper, special: SpecialTokens, memory: Tensor, frames: int
) -> Iterator[tuple[str, int]]:
    """The window's first language, with each frame near which another seems to follow it.

    The decoder is shown the memory in pieces. That is rough, but far cheaper than encoding each.
    """
    if (count := frames // FRAMES_PER_TIMESTAMP // _PIECE) < 2:
        return
    pieces = memory[0, : count * _PIECE].reshape(count, _PIECE, -1)
    scores = model.predictor(pieces).feed(tg.tensor([[special.start]] * count))
    codes, tokens = list(special.languages), list(special.languages.values())
    evidence = tg.softmax(scores, 1).numpy()[:, tokens].cumsum(0)  # (pieces, languages), so far
    noticed = (evidence <= SURE).sum(0)  # the piece in which each language has enough of it
    first, *others = np.argsort(noticed)
    for other in others:
        if noticed[first] < noticed[other] < count:
            lead = (evidence[:, first] - evidence[:, other])[: noticed[other]]
            yield codes[first], (int(lead.argmax()) + 1) * _PIECE * FRAMES_PER_TIMESTAMP
