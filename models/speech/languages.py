"""Detect the spoken language, and the places in a window where it changes."""

from collections.abc import Iterator

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..whisper import Whisper
from .phrases import FRAMES_PER_TIMESTAMP
from .special_tokens import SpecialTokens

MIN_CONFIDENCE = 0.8  # the probability that a language needs in order to replace the current one
_PIECE = 100  # the number of encoder positions in a piece, which is 2 seconds


def likeliest(special: SpecialTokens, logits: Tensor) -> tuple[str, bool]:
    """Return the most likely language, and whether the model is confident of it.

    `logits` is the decoder's output after the start token.
    """
    probabilities = tg.softmax(logits, 0).numpy()
    code = max(special.languages, key=lambda code: probabilities[special.languages[code]])
    return code, probabilities[special.languages[code]] > MIN_CONFIDENCE


def suspected_changes(
    model: Whisper, special: SpecialTokens, memory: Tensor, frames: int
) -> Iterator[tuple[str, int]]:
    """Yield the window's first language, together with each frame where it seems to change.

    The decoder reads the encoder's output, `memory`, in short pieces. That is less accurate than
    encoding each piece by itself, but much faster.
    """
    if (count := frames // FRAMES_PER_TIMESTAMP // _PIECE) < 2:
        return
    pieces = memory[0, : count * _PIECE].reshape(count, _PIECE, -1)
    logits = model.predictor(pieces).feed(tg.tensor([[special.start]] * count))
    codes, tokens = list(special.languages), list(special.languages.values())
    evidence = tg.softmax(logits, 1).numpy()[:, tokens].cumsum(0)  # (pieces, languages), so far
    # For each language, the first piece with enough evidence.
    noticed = (evidence <= MIN_CONFIDENCE).sum(0)
    first, *others = np.argsort(noticed)
    for other in others:
        if noticed[first] < noticed[other] < count:
            lead = (evidence[:, first] - evidence[:, other])[: noticed[other]]
            yield codes[first], (int(lead.argmax()) + 1) * _PIECE * FRAMES_PER_TIMESTAMP
