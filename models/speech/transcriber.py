"""Transcribe a recording of any length, one window at a time."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..pretrained import PublishedTokenizer, load_whisper
from ..pretrained.files import ModelFiles, size
from ..whisper import Whisper
from .audio import Samples, read_audio
from .languages import likeliest, suspected_changes
from .mel import LogMel
from .phrases import FRAMES_PER_TIMESTAMP, NextWindow, Phrase, VoiceActivity, parse, split_window
from .special_tokens import SpecialTokens
from .transcript import Segment, Transcript
from .window import WindowDecoder

DEFAULT_MODEL = "openai/whisper-base"


class Transcriber:
    """Whisper together with its feature extractor and its tokenizer: sound in, text out.

    Whisper reads a window of 30 seconds at once, and writes phrases between timestamps.

    - If a window ends within a phrase, that phrase is dropped. The next window starts at the last
      whole phrase, and is given its words. No other text is carried over.
    - Text that zlib shrinks more than 2.4 times is a loop, unless the model is sure of its words,
      ends it by itself, and writes at most 15 tokens a second. The model may miscount real repeats.
    - If the text loops, or its mean log-probability is below -1, it is sampled again at
      temperatures from 0.2 to 1. If all attempts fail, the best is kept, without a loop's repeats.
    - Sound that never rises 6 dB above its background is skipped without running the model.
    - A window is dropped as noise if two of these three signs hold: the token for "no speech" has a
      probability above 0.6; it is likelier than the text's average token; all attempts fail.
    - Unless a language is set, another one takes over when its probability is above 0.8. The window
      is then cut at a pause. A passage of a few seconds can be missed.
    - A window whose samples peak above 2, as floats at the scale of int16 do, is scaled down.

    The command seeds the sampling, so a file always gives the same result. With `--format txt` it
    decodes a short recording without timestamps, so the wording can differ between formats.
    """

    def __init__(
        self, model: Whisper, tokenizer: PublishedTokenizer, special: SpecialTokens, mel: LogMel
    ) -> None:
        self.model, self.tokenizer, self.special, self.mel = model, tokenizer, special, mel
        self._second = mel.rate // mel.hop  # in frames

    @classmethod
    def load(cls, source: str | os.PathLike[str] = DEFAULT_MODEL) -> Self:
        """Load a Whisper from the hub or from a folder."""
        model, files = load_whisper(source), ModelFiles(source)
        with files.json("generation_config.json") as config:
            special = SpecialTokens.from_generation_config(config, model.config.vocabulary_size)
        # transformers 5 saves the feature extractor's sizes inside the file of the whole processor.
        nested = not files.has("preprocessor_config.json") and files.has("processor_config.json")
        name = "processor_config.json" if nested else "preprocessor_config.json"
        with files.json(name) as config:
            config = config["feature_extractor"] if nested else config
            rate, length, hop = (size(config, n) for n in ("sampling_rate", "n_fft", "hop_length"))
        mel = LogMel(rate, length, hop, model.config.mel_bands, 2 * model.config.encoder.context)
        return cls(model, PublishedTokenizer.load(source), special, mel)

    def transcribe(
        self,
        audio: str | os.PathLike[str] | NDArray[Any],
        language: str | None = None,
        task: str | None = None,
        *,
        timestamps: bool = True,
        fallback: bool = True,
        label: str | None = None,
    ) -> Transcript:
        """Transcribe a sound file, or a vector of samples at the sample rate `self.mel.rate`.

        Args:
            language: the code of the spoken language, such as "de". By default it is the one that
                the model was fine-tuned for. Without one, it is detected, and it may change.
            task: "transcribe", or "translate" for the text in English. By default the model's own.
            timestamps: if False, a recording that fits one window is one segment, which is a little
                faster. A longer one needs them regardless.
            fallback: sample where greedy decoding fails. Use `tg.seeded` for repeatable results.
            label: if given, a terminal shows a progress bar with this label.
        """
        language, task = self.special.language_and_task(language, task)
        samples = _samples(audio, self.mel.rate)
        timestamps = timestamps or len(samples) > self.mel.window
        decode = WindowDecoder(
            self.model, self.tokenizer, self.special, language, task, timestamps, fallback
        )
        done, total, overlap = 0, len(samples) // self.mel.hop, None  # in frames
        pieces, segments = [], []
        with tqdm(
            desc=label,
            total=total,
            unit_scale=1 / self._second,
            bar_format="{l_bar}{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]",
            leave=False,
            disable=None if label else True,
        ) as bar:
            while done < total:
                phrases, next_window = self._window(samples[done * self.mel.hop :], decode, overlap)
                language = language or decode.last_language
                for start, stop, tokens, _ in phrases:
                    pieces.append(decode.text(tokens))
                    if text := " ".join(pieces[-1].split()):
                        times = (done + start) / self._second, (done + stop) / self._second
                        segments.append(Segment(*times, text))
                bar.update(min(next_window.frame, total - done))
                done, overlap = done + next_window.frame, next_window.overlap
        return Transcript("".join(pieces).strip(), language, segments)

    @tg.no_grad()
    def _window(
        self, rest: Samples, decode: WindowDecoder, overlap: Phrase | None
    ) -> tuple[list[Phrase], NextWindow]:
        """Return the new phrases in the first window of `rest`, and where the next one starts."""
        mel = self.mel(rest[: self.mel.window])
        sound = VoiceActivity(mel[:, : len(rest) // self.mel.hop], self._second)
        if not (frames := sound.frames()):
            return [], NextWindow(sound.length)
        if decode.timestamps and not overlap and frames[0] > self._second:
            # The first timestamp must be within one second, so skip the silence.
            return [], NextWindow(frames[0] - self._second // 2)
        memory = self.model.encode(tg.from_numpy(mel)[None])
        if decode.language is None and (change := self._change_of_language(rest, memory, sound)):
            if overlap and change <= overlap.stop:
                return [], NextWindow(overlap.stop)
            return self._window(rest[: change * self.mel.hop], decode, overlap)
        first_timestamp = self.special.first_timestamp
        prefix = (
            [
                first_timestamp,
                *overlap.tokens,
                first_timestamp + overlap.stop // FRAMES_PER_TIMESTAMP,
            ]
            if overlap
            else []
        )
        attempt = decode(memory, sound.length / self._second, prefix)
        is_other_language = attempt.language != decode.last_language
        if overlap and (attempt.is_hallucination or attempt.fails or is_other_language):
            return [], NextWindow(overlap.stop)  # decode the rest without the overlap
        if attempt.is_hallucination:
            return [], NextWindow(sound.length)
        decode.last_language = attempt.language
        phrases = parse(prefix + attempt.tokens, first_timestamp, sound.length)
        phrases, next_window = split_window(phrases, sound, is_last=len(rest) <= self.mel.window)
        new = phrases[1:] if overlap else phrases
        return list(filter(None, map(sound.fit, new))), next_window

    def _change_of_language(
        self, rest: Samples, memory: Tensor, sound: VoiceActivity
    ) -> int | None:
        """Return the frame at which the language changes, or None. A window must end there."""
        reach = self.mel.window // 5
        for first, near in suspected_changes(self.model, self.special, memory, sound.length):
            frame = sound.pause_near(near)
            before, after = np.split(rest, [frame * self.mel.hop])
            language, is_sure = self._language(after[:reach])
            if language != first and (is_sure or self._language(before[-reach:]) == (first, True)):
                return frame
        return None

    def _language(self, samples: Samples) -> tuple[str, bool]:
        predictor = self.model.predictor(self.model.encode(tg.from_numpy(self.mel(samples))[None]))
        return likeliest(self.special, predictor.feed(tg.tensor([[self.special.start]]))[0])


def _samples(audio: str | os.PathLike[str] | ArrayLike, rate: int) -> Samples:
    if isinstance(audio, str | os.PathLike):
        return read_audio(audio, rate)
    samples = np.asarray(audio)
    if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
        raise ValueError(
            "expected a file's name, or one channel of samples as finite floats from -1 to 1, "
            f"but got {samples.dtype} of shape {samples.shape}"
        )
    return samples
