"""A recording of any length to its transcript, a window at a time."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..pretrained import PublishedTokenizer, load_whisper
from ..pretrained.files import ModelFiles, size
from ..whisper import Whisper
from .audio import Samples, read_audio
from .languages import likeliest, suspected_changes
from .mel import LogMel
from .phrases import FRAMES_PER_TIMESTAMP, Phrase, Seam, Sound, parse, up_to_seam
from .special_tokens import SpecialTokens
from .transcript import Segment, Transcript
from .window import WindowDecoder

DEFAULT_MODEL = "openai/whisper-base"


class Transcriber:
    """Whisper together with its front end and its tokenizer: sound in, text out."""

    def __init__(
        self, model: Whisper, tokenizer: PublishedTokenizer, special: SpecialTokens, mel: LogMel
    ) -> None:
        self.model, self.tokenizer, self.special, self.mel = model, tokenizer, special, mel
        self._second = mel.rate // mel.hop  # in frames

    @classmethod
    def load(cls, source: str | os.PathLike[str] = DEFAULT_MODEL) -> Self:
        """A Whisper from the hub or from a folder."""
        model, files = load_whisper(source), ModelFiles(source)
        with files.json("generation_config.json") as config:
            special = SpecialTokens.from_generation_config(config, model.config.vocabulary_size)
        # transformers 5 saves the front end's sizes inside the file of the whole processor.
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
        """What is said in a sound file, or in a vector of samples at `self.mel.rate`.

        Args:
            language: the spoken one's code, such as "de". By default it is the one that the
                model was tuned for, or else the model tells which it hears, and follows a change.
            task: "transcribe", or "translate" for the text in English. By default the model's own.
            timestamps: if False, a recording that fits one window is one segment, which is a little
                faster. A longer one needs them regardless.
            fallback: draw again where greedy decoding fails. `tg.seeded` repeats the draws.
            label: with one, a terminal shows a progress bar.
        """
        language, task = self.special.job(language, task)
        samples = _samples(audio, self.mel.rate)
        timestamps = timestamps or len(samples) > self.mel.window
        decode = WindowDecoder(
            self.model, self.tokenizer, self.special, language, task, timestamps, fallback
        )
        done, total, said = 0, len(samples) // self.mel.hop, None  # in frames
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
                phrases, seam = self._window(samples[done * self.mel.hop :], decode, said)
                language = language or decode.last_language
                for start, stop, tokens, _ in phrases:
                    pieces.append(decode.text(tokens))
                    if text := " ".join(pieces[-1].split()):
                        times = (done + start) / self._second, (done + stop) / self._second
                        segments.append(Segment(*times, text))
                bar.update(min(seam.frame, total - done))
                done, said = done + seam.frame, seam.said
        return Transcript("".join(pieces).strip(), language, segments)

    @tg.no_grad()
    def _window(
        self, rest: Samples, decode: WindowDecoder, said: Phrase | None
    ) -> tuple[list[Phrase], Seam]:
        """The new phrases in the first window of `rest`, and where to go on."""
        mel = self.mel(rest[: self.mel.window])
        sound = Sound(mel[:, : len(rest) // self.mel.hop], self._second)
        if not (frames := sound.frames()):
            return [], Seam(sound.length)
        if decode.timestamps and not said and frames[0] > self._second:
            # The model's first timestamp lies within a second, so move up to the sound.
            return [], Seam(frames[0] - self._second // 2)
        memory = self.model.encode(tg.from_numpy(mel)[None])
        if decode.language is None and (change := self._change_of_language(rest, memory, sound)):
            if said and change <= said.stop:
                return [], Seam(said.stop)
            return self._window(rest[: change * self.mel.hop], decode, said)
        zero = self.special.first_timestamp
        begun = [zero, *said.tokens, zero + said.stop // FRAMES_PER_TIMESTAMP] if said else []
        attempt = decode(memory, sound.length / self._second, begun)
        is_other_language = attempt.language != decode.last_language
        if said and (attempt.is_made_up or attempt.fails or is_other_language):
            return [], Seam(said.stop)  # what follows is another matter: hear it on its own
        if attempt.is_made_up:
            return [], Seam(sound.length)
        decode.last_language = attempt.language
        phrases = parse(begun + attempt.tokens, zero, sound.length)
        phrases, seam = up_to_seam(phrases, sound, is_last=len(rest) <= self.mel.window)
        new = phrases[1:] if said else phrases
        return list(filter(None, map(sound.fit, new))), seam

    def _change_of_language(self, rest: Samples, memory: Tensor, sound: Sound) -> int | None:
        """The frame at which the window must end, since it is decoded in one language."""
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


def _samples(audio: Any, rate: int) -> Samples:
    if isinstance(audio, str | os.PathLike):
        return read_audio(audio, rate)
    samples = np.asarray(audio)
    if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
        raise ValueError(
            "expected a file's name, or one channel of samples as finite floats from -1 to 1, "
            f"but got {samples.dtype} of shape {samples.shape}"
        )
    return samples
