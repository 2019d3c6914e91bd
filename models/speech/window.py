"""Decoding one window of sound, with the safeguards of the Whisper paper's section 4.5."""

import math
import zlib
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..decoding import draw
from ..pretrained import PublishedTokenizer
from ..whisper import Whisper
from .special_tokens import Ruled, SpecialTokens

TEMPERATURES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
MAX_COMPRESSION = 2.4  # text that shrinks more than this in zlib is repeating itself
MIN_LOG_PROBABILITY = -1.0  # of a token, on average
MAX_NO_SPEECH = 0.6


@dataclass(frozen=True)
class Request:
    """What to make of the sound. Without a `language`, the model tells which it hears."""

    language: str | None
    task: str
    timestamps: bool
    fallback: bool


@dataclass(frozen=True)
class Attempt:
    """One decoding of a window. `tokens` are text and timestamps, without the end token."""

    tokens: list[int]
    language: str
    log_probability: float
    compression: float
    no_speech: float

    @property
    def loops(self) -> bool:
        """Whether it says the same again and again."""
        return self.compression > MAX_COMPRESSION

    @property
    def is_unsure(self) -> bool:
        """Whether the model itself finds it unlikely."""
        return self.log_probability < MIN_LOG_PROBABILITY

    @property
    def is_made_up(self) -> bool:
        """Whether the model is surer that nobody speaks than of its own average token.

        The paper asks for `is_unsure` here, which lets "Thank you for watching!" through on hiss.
        """
        surer = self.loops or self.no_speech > math.exp(self.log_probability)
        return self.no_speech > MAX_NO_SPEECH and surer


@dataclass(frozen=True)
class WindowDecoder:
    """Turns a spectrogram into tokens."""

    model: Whisper
    tokenizer: PublishedTokenizer
    special: SpecialTokens

    @tg.no_grad()
    def __call__(self, mel: Tensor, request: Request, begun: list[int]) -> Attempt | None:
        """The tokens that follow those `begun`, or None if nobody speaks.

        It tries greedy decoding, and for as long as that fails, ever more random draws.
        """
        memory, attempts = self.model.encode(mel[None]), []
        for temperature in TEMPERATURES if request.fallback else TEMPERATURES[:1]:
            attempt = self._attempt(memory, request, begun, temperature)
            if attempt.is_made_up:
                return None
            if not (attempt.loops or attempt.is_unsure):
                return attempt
            attempts.append(attempt)
        return max(attempts, key=lambda attempt: (not attempt.loops, attempt.log_probability))

    def _attempt(
        self, memory: Tensor, request: Request, begun: list[int], temperature: float
    ) -> Attempt:
        special, predictor = self.special, self.model.predictor(memory)
        # After the start token the model expects a language, or the token for no speech.
        chances = tg.softmax(predictor.feed(tg.tensor([[special.start]]))[0], 0).numpy()
        language = request.language or max(
            special.languages, key=lambda code: chances[special.languages[code]]
        )
        prompt = special.prompt(language, request.task, request.timestamps) + begun
        room = self.model.config.decoder.context - len(prompt) + 1  # the last is never fed
        if len(prompt) > 1:
            prompt = prompt[1:]
        else:  # a model for English alone, which must begin again to have a token to be fed
            predictor = self.model.predictor(memory)
        ruled = Ruled(predictor, special, request.timestamps, begun)
        for last in draw(ruled, prompt, room, temperature=temperature, end=special.end):
            is_due = request.fallback and last.length % 16 == 0
            if is_due and self._compression(last.tokens) > 2 * MAX_COMPRESSION:
                break  # it will not recover, so save the time
        return Attempt(
            [token for token in last.tokens if token != special.end],
            language,
            last.log_probability / last.length,
            self._compression(last.tokens),
            float(chances[special.no_speech]),
        )

    def text(self, tokens: list[int]) -> str:
        """What the tokens spell, without the special ones."""
        return self.tokenizer.decode([token for token in tokens if token < self.special.end])

    def _compression(self, tokens: list[int]) -> float:
        text = self.text(tokens).encode()
        return len(text) / len(zlib.compress(text))
