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
MAX_TOKENS_A_SECOND = 15  # at this speed, one window fills the decoder's context
MIN_LOG_PROBABILITY = -1.0  # the mean over the tokens
MAX_NO_SPEECH = 0.6


@dataclass(frozen=True)
class Attempt:
    """One decoding of a window. `tokens` are text and timestamps, without the end token."""

    tokens: list[int]
    language: str
    log_probability: float
    is_repetitive: bool
    no_speech: float

    @property
    def quality(self) -> float:
        """The mean log-probability, with a penalty for repetition. Higher is better.

        With that penalty a repetitive attempt always fails, but it can still be the best one.
        """
        return self.log_probability + MIN_LOG_PROBABILITY * self.is_repetitive

    @property
    def fails(self) -> bool:
        """Whether the text is repetitive, or has a low probability under the model."""
        return self.quality <= MIN_LOG_PROBABILITY

    @property
    def is_hallucination(self) -> bool:
        """Whether at least two of three signs show that the audio has no speech.

        The paper needs the first two together. That misses music, for which the model makes up text
        such as "Thank you for watching!"
        """
        surer_of_silence = self.no_speech > math.exp(self.log_probability)
        return (self.no_speech > MAX_NO_SPEECH) + self.fails + surer_of_silence >= 2


@dataclass
class WindowDecoder:
    """Decodes the encoder's output into tokens, for each window of one recording."""

    model: Whisper
    tokenizer: PublishedTokenizer
    special: SpecialTokens
    language: str | None  # if None, the model detects the language
    task: str
    timestamps: bool
    fallback: bool
    last_language: str | None = None  # kept unless the model is confident of another

    def __call__(self, memory: Tensor, seconds: float, prefix: list[int]) -> Attempt:
        """Return the best attempt at the tokens that follow `prefix`.

        Greedy decoding comes first. While that fails, we sample at higher and higher temperatures.
        """
        attempts = []
        for temperature in TEMPERATURES if self.fallback else TEMPERATURES[:1]:
            attempts.append(self._attempt(memory, seconds, prefix, temperature))
            best = max(attempts, key=lambda attempt: attempt.quality)
            if best.is_hallucination or not best.fails:
                break
        return best

    def _attempt(
        self, memory: Tensor, seconds: float, prefix: list[int], temperature: float
    ) -> Attempt:
        special, predictor = self.special, self.model.predictor(memory)
        # After the start token the model expects a language, or the token for no speech.
        first = predictor.feed(tg.tensor([[special.start]]))
        if (language := self.language) is None:
            detected, is_sure = likeliest(special, first[0])
            language = detected if is_sure else self.last_language or detected
        prompt = special.prompt(language, self.task, self.timestamps) + prefix

        def next_logits(tokens: Tensor) -> Tensor:
            generated = tokens[0, len(prompt) :].tolist()
            # The start token was fed above, and it may be the whole prompt.
            unfed = tokens[:, -1:] if generated else tokens[:, 1:]
            logits = (predictor.feed(unfed) if unfed.numel() else first.clone()).numpy()
            special.mask_logits(logits[0], prefix + generated, self.timestamps)
            return tg.from_numpy(logits)[None]

        # The last token is never an input.
        max_tokens = self.model.config.decoder.context - len(prompt) + 1
        steps = []
        for last in draw(next_logits, prompt, max_tokens, temperature=temperature, end=special.end):
            steps.append(last)
            if self.fallback and last.length % 16 == 0 and self._is_repetitive(steps, seconds):
                break  # it will not recover, so save the time
        new, is_repetitive = self._novel_steps(steps), self._is_repetitive(steps, seconds)
        kept = new[-1] if is_repetitive and self.fallback else last  # drop the repeats
        tokens = [token for token in kept.tokens if token != special.end]
        no_speech = tg.softmax(first, 1)[0, special.no_speech].item()
        return Attempt(tokens, language, _mean_log_probability(new), is_repetitive, no_speech)

    def text(self, tokens: list[int]) -> str:
        """Turn tokens into text, and leave out the special tokens."""
        return self.tokenizer.decode([token for token in tokens if token < self.special.end])

    def _is_repetitive(self, steps: list[Hypothesis], seconds: float) -> bool:
        """Return whether the decoder is stuck in a loop.

        Real speech can be repetitive too. So the text must also be unlikely, be too long for the
        audio, or have reached the limit of tokens without an end token.
        """
        last, text = steps[-1], self.text(steps[-1].tokens).encode()
        return len(text) > MAX_COMPRESSION * len(zlib.compress(text)) and (
            _mean_log_probability(self._novel_steps(steps)) < MIN_LOG_PROBABILITY
            or len(steps) > MAX_TOKENS_A_SECOND * seconds
            or (last.finished and last.token != self.special.end)
        )

    def _novel_steps(self, steps: list[Hypothesis]) -> list[Hypothesis]:
        """Return the steps that produce a new pair of neighbouring tokens.

        The other steps only copy earlier text, so their high probability says nothing of quality.
        """
        # All timestamps count as one token.
        tokens = [min(step.token, self.special.first_timestamp) for step in steps]
        firsts: dict[tuple[int, int], Hypothesis] = {}
        for pair, step in zip(pairwise([-1, *tokens]), steps):
            firsts.setdefault(pair, step)
        return list(firsts.values())


def _mean_log_probability(steps: list[Hypothesis]) -> float:
    return fmean(s.log_probability - s.previous.log_probability for s in steps if s.previous)
