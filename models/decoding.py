"""Generating a sequence one token at a time, by sampling or by beam search."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

Rows = NDArray[np.int64]
Model = Callable[..., Tensor]  # from tokens (rows, time) to logits (rows, time, vocabulary)


class Predictor(Protocol):
    """A model that is generating one sequence in each row. It remembers the earlier tokens."""

    def feed(self, tokens: Tensor) -> Tensor:
        """Take new tokens (rows, time), and return logits for the next one (rows, vocabulary)."""

    def select(self, rows: Rows) -> None:
        """Keep only these rows, in this order. A row may be listed twice."""


class ModelPredictor:
    """A `Predictor` that calls `model(tokens, *given)` and takes the last position's logits.

    If the model has an argument `cache`, it gets a `KVCache` and only the new tokens. `given` holds
    the model's other inputs, such as an encoder's output, with one row for each sequence. The model
    sees only the last `context` tokens.

    A predictor remembers what it was fed, so make a new one for each call of `sample`. It does not
    change the model's mode, so a model with dropout needs `eval()`.
    """

    def __init__(self, model: Model, *given: Tensor, context: int | None = None) -> None:
        if context is not None and context < 1:
            raise ValueError(f"the context must be 1 or more, but got {context}")
        self.model, self.given, self.context = model, given, context
        self.is_cached = "cache" in inspect.signature(getattr(model, "forward", model)).parameters
        self.cache = nn.KVCache()
        self.window = tg.zeros(0, dtype=tg.int64)  # (rows, time): the tokens that the model sees

    def feed(self, tokens: Tensor) -> Tensor:
        """Take new tokens (rows, time), and return logits for the next one (rows, vocabulary)."""
        self.window = tg.cat([self.window, tokens], 1)
        if self.context is not None and self.window.shape[1] > self.context:
            # Every token moves to a new position, so the cached keys and values are out of date.
            tokens = self.window = self.window[:, -self.context :]
            self.cache = nn.KVCache()
        if self.is_cached:
            logits = self.model(tokens, *self.given, cache=self.cache)
        else:
            logits = self.model(self.window, *self.given)
        if self.is_cached and self.cache.length != self.window.shape[1]:
            raise ValueError(
                f"the cache holds {self.cache.length} positions after {self.window.shape[1]} "
                "tokens: each attention layer must call cache.append(self, k, v) once a step"
            )
        # The model may return logits for the last token, the new tokens or the whole window.
        valid_shapes = [(len(tokens), time) for time in (1, tokens.shape[1], self.window.shape[1])]
        if not isinstance(logits, Tensor) or tuple(logits.shape)[:-1] not in valid_shapes:
            found = logits.shape if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise ValueError(f"the model must return logits (rows, time, vocabulary), not {found}")
        return logits[:, -1]

    def select(self, rows: Rows) -> None:
        """Keep only these rows, in this order. A row may be listed twice."""
        self.window, self.given = self.window[rows], tuple(x[rows] for x in self.given)
        self.cache.select(rows)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A continuation of one prompt.

    It stores its last token and a link to the previous hypothesis, so beams share their prefix.
    """

    prompt: int  # which prompt it continues
    previous: "Hypothesis | None" = field(default=None, repr=False)
    token: int = -1
    length: int = 0
    log_probability: float = 0.0
    finished: bool = False

    @property
    def tokens(self) -> list[int]:
        """Every token after the prompt, the end token included."""
        tokens, last = [], self
        while last.previous is not None:
            tokens.append(last.token)
            last = last.previous
        return tokens[::-1]


# A function that picks (row, token) pairs. It gets the unfinished hypotheses, one for each row, and
# the log-probabilities of their next tokens.
Choice = Callable[[list[Hypothesis], NDArray[np.floating]], Iterable[tuple[int, int]]]


@tg.no_grad()
def _decode(
    model: Predictor | Model,
    prompts: Tensor,
    choose: Choice,
    limits: Sequence[int],
    end: int | None,
) -> Iterator[Hypothesis]:
    """Run the loop that sampling and beam search share, and yield each new hypothesis."""
    predictor = cast(Predictor, model) if hasattr(model, "feed") else ModelPredictor(model)
    if prompts.ndim != 2:
        raise ValueError(f"the prompts must be (rows, time), but have shape {prompts.shape}")
    active, tokens = [Hypothesis(prompt) for prompt in range(len(prompts))], prompts
    while active:
        log_probabilities = tg.log_softmax(predictor.feed(tokens), -1).numpy()
        if np.isnan(log_probabilities).any():
            raise FloatingPointError("the model's logits are NaN: its weights are damaged")
        rows, survivors = [], []
        for row, token in choose(active, log_probabilities):
            parent = active[row]
            total = parent.log_probability + float(log_probabilities[row, token])
            finished = token == end or parent.length + 1 >= limits[parent.prompt]
            child = Hypothesis(parent.prompt, parent, token, parent.length + 1, total, finished)
            yield child
            if not finished:
                rows.append(row)
                survivors.append(child)
        if rows and rows != list(range(len(active))):  # some row was dropped, repeated or moved
            predictor.select(np.array(rows))
        active, tokens = survivors, tg.tensor([[child.token] for child in survivors])


def sample(
    predictor: Predictor | Model,
    prompt: Sequence[int],
    count: int,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    end: int | None = None,
) -> Iterator[int]:
    """Sample up to `count` tokens that follow the prompt, and yield them one by one.

    Temperature 0 always takes the most likely token (greedy decoding). Otherwise only the `top_k`
    most likely tokens are kept. Of those, only the smallest set whose probabilities add up to
    `top_p` is kept (nucleus sampling), and the token is drawn from that set.

    Here and in `beam_search`, you may pass a model, which is wrapped in a `ModelPredictor`. To
    generate more tokens than fit in the context of one of our models, pass its `predictor()`.
    """
    hypotheses = draw(predictor, prompt, count, temperature, top_k, top_p, end)
    return (hypothesis.token for hypothesis in hypotheses)


def draw(
    predictor: Predictor | Model,
    prompt: Sequence[int],
    count: int,
    temperature: float,
    top_k: int | None = None,
    top_p: float = 1.0,
    end: int | None = None,
) -> Iterator[Hypothesis]:
    """Like `sample`, but yield hypotheses, which also give the log-probability of the text."""
    for name, value, expected, is_valid in (
        ("the prompt's length", len(prompt), "1 or more", len(prompt) > 0),
        ("the number of tokens", count, "0 or more", count >= 0),
        ("the temperature", temperature, "0 or more", 0 <= temperature < math.inf),
        ("top-k", top_k, "1 or more", top_k is None or top_k > 0),
        ("top-p", top_p, "above 0 and at most 1", 0 < top_p <= 1),
    ):
        if not is_valid:
            raise ValueError(f"{name} must be {expected}, but got {value}")

    def choose(
        active: list[Hypothesis], log_probabilities: NDArray[np.floating]
    ) -> list[tuple[int, int]]:
        (row,) = log_probabilities
        if temperature == 0:
            return [(0, int(row.argmax()))]
        best_first = np.argsort(-row, stable=True)[:top_k]
        shifted = tg.tensor(row[best_first] - row.max(), dtype=tg.float64)
        probabilities = tg.softmax(shifted / temperature, 0)
        # A token is needed if the likelier tokens do not yet add up to top_p.
        needed = probabilities.cumsum(0) - probabilities < top_p
        return [(0, int(best_first[tg.multinomial(probabilities * needed, 1).item()]))]

    return _decode(predictor, tg.tensor([prompt]), choose, [count], end) if count else iter(())


def beam_search(
    predictor: Predictor | Model,
    prompts: Tensor,
    limit: int | Sequence[int],
    *,
    end: int,
    width: int = 4,
    length_penalty: float = 1.0,
) -> list[list[Hypothesis]]:
    """Return up to `width` likely continuations of each row of `prompts`, the best first.

    Each step keeps the most likely continuations of each prompt. A continuation is finished when it
    reaches the token `end`, or has `limit` tokens. The beam then becomes narrower by one. `limit`
    is one number, or one number for each prompt.

    The results are ranked by log-probability / length ** length_penalty. A width of 1 is greedy
    decoding.
    """
    if width < 1:
        raise ValueError(f"the beam's width must be 1 or more, but got {width}")
    if not 0 <= length_penalty <= 10:
        raise ValueError(f"the length penalty must be from 0 to 10, but got {length_penalty}")
    finished: list[list[Hypothesis]] = [[] for _ in range(len(prompts))]

    def choose_best(
        active: list[Hypothesis], log_probabilities: NDArray[np.floating]
    ) -> list[tuple[int, int]]:
        totals = log_probabilities + np.array(
            [[beam.log_probability] for beam in active], log_probabilities.dtype
        )
        chosen = []
        for prompt, group in groupby(range(len(active)), lambda row: active[row].prompt):
            rows = list(group)
            candidates = totals[rows].ravel()  # one for each pair of a beam and a token
            beam_width = min(width - len(finished[prompt]), candidates.size)
            largest = np.argpartition(candidates, -beam_width)[-beam_width:]  # without a full sort
            for winner in largest.tolist():
                if candidates[winner] > -math.inf:
                    beam, token = divmod(winner, totals.shape[1])
                    chosen.append((rows[beam], token))
        return chosen

    limits = np.broadcast_to(limit, len(prompts)).tolist()
    if min(limits, default=1) < 1:
        raise ValueError(f"the limit must be 1 token or more, but got {limit}")
    for hypothesis in _decode(predictor, prompts, choose_best, limits, end):
        if hypothesis.finished:
            finished[hypothesis.prompt].append(hypothesis)
    return [
        sorted(beams, key=lambda beam: -beam.log_probability / beam.length**length_penalty)
        for beams in finished
    ]
