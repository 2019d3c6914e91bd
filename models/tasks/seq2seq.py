"""Training and running an encoder-decoder on sentences that are already ids."""

from collections.abc import Sequence

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.nn import functional as F

from ..decoding import beam_search
from ..tokens import END, PAD, START, padded
from ..transformer import Transformer

Sentence = Sequence[int]
Example = tuple[Sentence, Sentence]  # a source and its target
EncoderDecoder = Transformer

_TOKENS_TO_DECODE_AT_ONCE = 4096  # source tokens times the beam's width; this bounds the memory


def batches_by_length(
    examples: Sequence[Example], batch_size: int, random: np.random.Generator
) -> list[list[Example]]:
    """Shuffled batches of examples of like length, so that little work goes into padding."""
    shuffled = [examples[index] for index in random.permutation(len(examples))]
    shuffled.sort(key=lambda example: (len(example[1]), len(example[0])))
    starts = random.permutation(range(0, len(shuffled), batch_size))
    return [shuffled[start : start + batch_size] for start in starts]


def teacher_forced_loss(
    model: EncoderDecoder, batch: Sequence[Example], smoothing: float = 0.0
) -> Tensor:
    """The mean loss of each target token, given the source and the true tokens before it."""
    source = padded([[*source, END] for source, _ in batch])
    target = padded([[START, *target, END] for _, target in batch])
    scores = model(source, target[:, :-1])
    return F.cross_entropy(
        scores.flatten(0, 1), target[:, 1:].flatten(), ignore_index=PAD, label_smoothing=smoothing
    )


def translate_ids(
    model: EncoderDecoder, sources: Sequence[Sentence], beam: int, length_penalty: float = 1.0
) -> list[list[int]]:
    """The best target for each source, in order."""
    waiting = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    targets: list[list[int]] = [[] for _ in sources]
    done = 0
    while done < len(waiting):
        count = max(_TOKENS_TO_DECODE_AT_ONCE // (beam * (len(sources[waiting[done]]) + 1)), 1)
        batch, done = waiting[done : done + count], done + count
        found = beam_search(
            model.predictor(padded([[*sources[index], END] for index in batch])),
            tg.full((len(batch), 1), START),
            [3 * len(sources[index]) + 10 for index in batch],  # stops one that goes in circles
            end=END,
            width=beam,
            length_penalty=length_penalty,
        )
        for index, (best, *_) in zip(batch, found):
            targets[index] = [token for token in best.tokens if token != END]
    return targets
