"""Training and running an encoder-decoder on sentences that are already token ids."""

from collections.abc import Sequence

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.nn import functional as F

from ..decoding import beam_search
from ..extended_transformer import Transformer
from ..recurrent_translator import RecurrentTranslator
from ..tokens import END, PAD, START, padded

Sentence = Sequence[int]
Example = tuple[Sentence, Sentence]  # a source and its target
Lengths = tuple[int, int]  # of a source and a target
EncoderDecoder = Transformer | RecurrentTranslator

MAX_BEAM = 32
_TOKENS_TO_DECODE_AT_ONCE = 4096  # source tokens times the beam's width; this bounds the memory


def batches_by_length(
    examples: Sequence[Example], batch_tokens: int, random: np.random.Generator
) -> list[list[Example]]:
    """Return shuffled batches of examples of similar length, so that there is little padding.

    A batch has at most `batch_tokens` source and target tokens, padding included. An example that
    is longer than that gets a batch of its own.
    """
    shuffled = [examples[index] for index in random.permutation(len(examples))]
    batches: list[list[Example]] = []
    longest_source = 0
    for source, target in sorted(shuffled, key=lambda example: (len(example[1]), len(example[0]))):
        longest_source = max(longest_source, len(source))
        row = longest_source + len(target) + 2  # with an END on each side
        if not batches or (len(batches[-1]) + 1) * row > batch_tokens:
            batches.append([])
            longest_source = len(source)
        batches[-1].append((source, target))
    return [batches[index] for index in random.permutation(len(batches))]


def as_tensors(batch: Sequence[Example], lengths: Lengths = (0, 0)) -> tuple[Tensor, Tensor]:
    """Return the sources and the targets, padded as if some example had at least these lengths."""
    source = padded([[*source, END] for source, _ in batch], lengths[0] + 1)
    target = padded([[START, *target, END] for _, target in batch], lengths[1] + 2)
    return source, target


def teacher_forced_loss(
    model: EncoderDecoder, batch: Sequence[Example], smoothing: float = 0.0
) -> Tensor:
    """Return the mean loss of each target token, given the source and the true tokens before it."""
    return padded_loss(model, *as_tensors(batch), smoothing)


def padded_loss(model: EncoderDecoder, source: Tensor, target: Tensor, smoothing: float) -> Tensor:
    """`teacher_forced_loss` for the results of `as_tensors`."""
    logits = model(source, target[:, :-1])
    return F.cross_entropy(
        logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=PAD, label_smoothing=smoothing
    )


@tg.no_grad()
def mean_loss(model: EncoderDecoder, batches: Sequence[Sequence[Example]]) -> float:
    """Return the mean loss per target token, in nats, over all the batches."""
    losses = [teacher_forced_loss(model, batch).item() for batch in batches]
    tokens = [sum(len(target) + 1 for _, target in batch) for batch in batches]
    return float(np.average(losses, weights=tokens))


def token_limit(source: Sentence, extra: int = 0) -> int:
    """Return the maximum length of a translation. It stops one that repeats itself forever."""
    return 3 * len(source) + 10 + extra


def translate_ids(
    model: EncoderDecoder,
    sources: Sequence[Sentence],
    beam: int,
    length_penalty: float = 1.0,
    extra: int = 0,
) -> list[list[int]]:
    """Return the best translation of each source, in order. It is cut off at its `token_limit`."""
    if not 1 <= beam <= MAX_BEAM:
        raise ValueError(f"the beam's width must be from 1 to {MAX_BEAM}, but got {beam}")
    waiting = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    targets: list[list[int]] = [[] for _ in sources]
    done = 0
    while done < len(waiting):
        length = len(sources[waiting[done]]) + 1 + extra // 3
        count = max(_TOKENS_TO_DECODE_AT_ONCE // (beam * length), 1)
        batch, done = waiting[done : done + count], done + count
        found = beam_search(
            model.predictor(padded([[*sources[index], END] for index in batch])),
            tg.full((len(batch), 1), START),
            [token_limit(sources[index], extra) for index in batch],
            end=END,
            width=beam,
            length_penalty=length_penalty,
        )
        for index, (best, *_) in zip(batch, found):
            targets[index] = [token for token in best.tokens if token != END]
    return targets
