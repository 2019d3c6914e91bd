"""Decoding one window of sound, with the safeguards of the Whisper paper's section 4.5."""

import math
import zlib
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..decoding import Hypothesis, draw
from ..pretrained import PublishedTokenizer
from ..whisper import Whisper
from .languages import likeliest
from .special_tokens import SpecialTokens

TEMPERATURES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
MAX_COMPRESSION = 2.4  # text that shrinks more than this in zlib is repeating itself
MAX_TOKENS_A_SECOND = 15  # which fills the decoder's context in one window
MIN_LOG_PROBABILITY = -1.0  # of a token, on average
MAX_NO_SPEECH = 0.6


@dataclass(frozen=True)
class Attempt:
    """One decoding of a window. `tokens` are text and timestamps, without the end token."""

    tokens: list[int]
    language: str
    log_probability: float
    loops: bool
    no_speech: float

    @property
    def merit(self) -> float:
        """The higher the better. A loop always fails, but a likely one still beats gibberish."""
        return self.log_probability + MIN_LOG_PROBABILITY * self.loops

    @property
    def fails(self) -> bool:
        """Whether it loops, or the model itself finds it unlikely."""
        return self.merit <= MIN_LOG_PROBABILITY

    @property
    def is_made_up(self) -> bool:
        """Whether two of three signs say that nobody speaks.

        The paper asks for the first two, which lets "Thank you for watching!" through on music.
        """
        surer_of_silence = self.no_speech > math.exp(self.log_probability)
        return (self.no_speech > MAX_NO_SPEECH) + self.fails + surer_of_silence >= 2


@dataclass
class WindowDecoder:
    """Turns what the encoder made of each window of one recording into tokens."""

    model: Whisper
    tokenizer: PublishedTokenizer
    special: SpecialTokens
    language: str | None  # without one, the model tells which it hears
    task: str
    timestamps: bool
    fallback: bool
    last_language: str | None = None  # which stays, unless the model is sure of another

    def __call__(self, memory: Tensor, seconds: float, begun: list[int]) -> Attempt:
        """The best attempt at the tokens that follow those `begun`.

        It tries greedy decoding, and for as long as that fails, ever more random draws.
        """
        attempts = []
        for temperature in TEMPERATURES if self.fallback else TEMPERATURES[:1]:
            attempts.append(self._attempt(memory, seconds, begun, temperature))
            best = max(attempts, key=lambda attempt: attempt.merit)
            if best.is_made_up or not best.fails:
                break
        return best

    def _attempt(
        self, memory: Tensor, seconds: float, begun: list[int], temperature: float
    ) -> Attempt:
        special, predictor = self.special, self.model.predictor(memory)
        # After the start token the model expects a language, or the token for no speech.
        first = predictor.feed(tg.tensor([[special.start]]))
        if (language := self.language) is None:
            heard, is_sure = likeliest(special, first[0])
            language = heard if is_sure else self.last_language or heard
        prompt = special.prompt(language, self.task, self.timestamps) + begun

        def ruled(tokens: Tensor) -> Tensor:
            written = tokens[0, len(prompt) :].tolist()
            unfed = tokens[:, -1:] if written else tokens[:, 1:]  # a prompt may be the start alone
            scores = (predictor.feed(unfed) if unfed.numel() else first.clone()).numpy()
            special.forbid(scores[0], begun + written, self.timestamps)
            return tg.from_numpy(scores)[None]

        room = self.model.config.decoder.context - len(prompt) + 1  # the last is never fed
        steps = []
        for last in draw(ruled, prompt, room, temperature=temperature, end=special.end):
            steps.append(last)
            if self.fallback and last.length % 16 == 0 and self._loops(steps, seconds):
                break  # it will not recover, so save the time
        new, loops = self._new(steps), self._loops(steps, seconds)
        kept = new[-1] if loops and self.fallback else last  # a loop ends where it got stuck
        tokens = [token for token in kept.tokens if token != special.end]
        no_speech = tg.softmax(first, 1)[0, special.no_speech].item()
        return Attempt(tokens, language, _mean_log_probability(new), loops, no_speech)

    def text(self, tokens: list[int]) -> str:
        """What the tokens spell, without the special ones."""
        return self.tokenizer.decode([token for token in tokens if token < self.special.end])

    def _loops(self, steps: list[Hypothesis], seconds: float) -> bool:
        """People repeat themselves too. But they are understood, take their time, and stop."""
        last, text = steps[-1], self.text(steps[-1].tokens).encode()
        return len(text) > MAX_COMPRESSION * len(zlib.compress(text)) and (
            _mean_log_probability(self._new(steps)) < MIN_LOG_PROBABILITY
            or len(steps) > MAX_TOKENS_A_SECOND * seconds
            or (last.finished and last.token != self.special.end)
        )

    def _new(self, steps: list[Hypothesis]) -> list[Hypothesis]:
        """The steps that make a new pair of tokens. The others copy, which is easy, so likely."""
        tokens = [min(step.token, self.special.first_timestamp) for step in steps]  # times alike
        firsts: dict[tuple[int, int], Hypothesis] = {}
        for pair, step in zip(pairwise([-1, *tokens]), steps):
            firsts.setdefault(pair, step)
        return list(firsts.values())


def _mean_log_probability(steps: list[Hypothesis]) -> float:
    return fmean(s.log_probability - s.previous.log_probability for s in steps if s.previous)
