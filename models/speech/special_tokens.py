"""Whisper's special tokens, and the constraints on which token may come next.

With timestamps, a window's tokens read like this. Without them, there is only the text.

    start  language  task  <0.00> Some words. <2.40>  <2.40> Some more. <5.10>  end
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .language_names import CODES

TASKS = ("transcribe", "translate")


@dataclass(frozen=True)
class SpecialTokens:
    """The ids of the special tokens.

    Every id below `end` is a text token. An English-only model has no `languages`.
    """

    start: int
    end: int
    other_ends: list[int]  # a model may name several, and each of these counts as `end`
    no_speech: int
    no_timestamps: int
    first_timestamp: int  # each following id means one encoder position later
    latest_opening: int  # the position at which the first phrase must start, at the latest
    languages: dict[str, int]
    tasks: dict[str, int]
    suppressed: list[int]  # symbols, such as brackets, that subtitles use to describe noises
    suppressed_at_first: list[int]
    alignment_heads: list[tuple[int, int]]  # (layer, head): the heads that align words with time
    language: str | None  # the default language of a fine-tuned model
    task: str

    @classmethod
    def from_generation_config(cls, config: dict[str, Any], vocabulary_size: int) -> Self:
        """Read the ids from the content of a model's generation_config.json."""

        def token(value: object) -> int:
            if type(value) is not int or not 0 <= value < vocabulary_size:
                raise ValueError(f"{value!r} is not one of the model's {vocabulary_size} tokens")
            return value

        no_timestamps = token(config["no_timestamps_token_id"])
        multilingual = config.get("is_multilingual", True)
        languages, tasks = (
            (config["lang_to_id"], config["task_to_id"]) if multilingual else ({}, {})
        )
        start, ends = token(config["decoder_start_token_id"]), config["eos_token_id"]
        ends = [token(value) for value in (ends if isinstance(ends, list) else [ends])]
        end = max(value for value in ends if value < start)  # the one that follows the text tokens
        opening = config.get("max_initial_timestamp_index")
        language, task = config.get("language"), config.get("task")
        if language is None and task is None:  # older models give the two as tokens
            forced = dict(config.get("forced_decoder_ids") or []).values()
            language = next((name for name in languages if languages[name] in forced), None)
            task = next((name for name in tasks if tasks[name] in forced), None)
        special = cls(
            start=start,
            end=end,
            other_ends=[value for value in ends if value != end],
            no_speech=token(no_timestamps - 1),
            no_timestamps=no_timestamps,
            first_timestamp=token(no_timestamps + 1),
            latest_opening=vocabulary_size if opening is None else int(opening),
            languages={name.strip("<|>"): token(value) for name, value in languages.items()},
            tasks={name: token(tasks[name]) for name in TASKS if multilingual},
            suppressed=[token(value) for value in config.get("suppress_tokens") or []],
            suppressed_at_first=[token(v) for v in config.get("begin_suppress_tokens") or []],
            alignment_heads=[(layer, head) for layer, head in config.get("alignment_heads") or []],
            language=language and CODES.get(language.lower(), language.lower().strip("<|>")),
            task=task or TASKS[0],
        )
        special.language_and_task()
        return special

    def language_and_task(
        self, language: str | None = None, task: str | None = None
    ) -> tuple[str | None, str]:
        """Check and return the language and the task. Each defaults to the model's own."""
        language = self.language if language is None else language
        task = self.task if task is None else task
        if task not in TASKS:
            raise ValueError(f"the task must be {' or '.join(TASKS)}, but got {task!r}")
        if not self.languages and (task != "transcribe" or language not in (None, "en")):
            raise ValueError("this model only transcribes English: choose a multilingual one")
        if self.languages and language is not None and language not in self.languages:
            codes = " ".join(sorted(self.languages))
            raise ValueError(f"unknown language {language!r}: give one of the codes {codes}")
        return language if self.languages else "en", task

    def prompt(self, language: str, task: str | None = None, timestamps: bool = True) -> list[int]:
        """Return the tokens that tell the decoder what to do."""
        _, task = self.language_and_task(language, task)
        settings = [self.languages[language], self.tasks[task]] if self.languages else []
        return (
            [self.start, *settings] if timestamps else [self.start, *settings, self.no_timestamps]
        )

    def mask_logits(
        self, logits: NDArray[np.floating], generated: Sequence[int], timestamps: bool
    ) -> None:
        """Set to -∞ the logit of each token that may not follow the `generated` tokens."""
        logits[self.suppressed] = -np.inf
        logits[self.end] = logits[[self.end, *self.other_ends]].max()
        logits[self.other_ends] = -np.inf
        logits[self.end + 1 : self.first_timestamp] = -np.inf  # these belong in the prompt
        if not generated:
            logits[self.suppressed_at_first] = -np.inf
        words, times = logits[: self.first_timestamp], logits[self.first_timestamp :]  # views
        stamps = [token - self.first_timestamp for token in generated if token > self.no_timestamps]
        if not timestamps:
            times[:] = -np.inf
        elif not generated:
            words[:] = times[self.latest_opening + 1 :] = -np.inf
        elif len(stamps) % 2 == 0:  # between phrases: open the next, or end
            words[: self.end] = times[: stamps[-1]] = -np.inf
        elif generated[-1] > self.no_timestamps:  # a phrase has just opened
            times[:] = -np.inf
        else:  # a phrase must end later than it started
            times[: stamps[-1] + 1] = -np.inf
        # The probability of a timestamp is spread over many neighbouring times. So we compare their
        # sum with the most likely other token.
        if np.logaddexp.reduce(times) > words.max():
            words[:] = -np.inf
