"""Reading a sound file as one channel at the rate that a model wants."""

import os
import re
import stat
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.extras import import_extra

Samples = NDArray[np.float32]

MAX_HOURS = 12
_UNKNOWN_LENGTH = 2**63 - 1
# libsndfile plays what is left of a WAV, an AIFF or an OGG file, and tells only its log. A recorder
# that cannot know the length puts a placeholder of 2 or 4 GB in the header, and that is no fault.
_PROMISED_BYTES = re.compile(r"(?:data|SSND) : (\d+) \(should be")
_PLACEHOLDERS_FROM = 0x7F000000
_HALF_A_PAGE = "Junk after the last page"
_TRAILING_TAGS = 8192  # bytes that may follow the sound


def read_audio(path: str | os.PathLike[str], rate: int = 16_000) -> Samples:
    """A WAV, FLAC, OGG or MP3 file as `rate` samples a second, with its channels averaged."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is a folder or a pipe: expected a sound file")
    if not (size := os.path.getsize(path)):
        raise ValueError(f"{path} is empty")
    with open(path, "rb") as raw, _opened(raw) as file:
        try:
            samples, frames = _mono(file, raw.name, rate)
        except RuntimeError as error:  # as libsndfile's are
            raise ValueError(f"{path} is cut short or damaged") from error
        seconds = frames / file.samplerate
        if file.format in ("MP3", "OGG") and size - raw.tell() > _TRAILING_TAGS:
            raise ValueError(
                f"{path} cannot be read beyond {seconds:.1f} s, as happens if files were joined or "
                "an MP3 does not state its length: convert it, as in ffmpeg -i talk.mp3 talk.flac"
            )
        if _is_cut_short(file, raw, frames):
            raise ValueError(f"{path} is cut short: it breaks off after {seconds:.1f} s")
    if not len(samples):
        raise ValueError(f"{path} is empty: it has a header, but no samples")
    return samples


def _opened(raw: BinaryIO) -> Any:
    soundfile = import_extra("soundfile", "pretrained")

    class StraightThrough(soundfile.SoundFile):  # type: ignore[misc, name-defined]
        def seekable(self) -> bool:
            return False  # or it seeks after each block, which puts a click into an MP3

    try:
        return StraightThrough(raw)
    except (soundfile.SoundFileError, TypeError):  # the latter for a name that ends in .raw
        raise ValueError(
            f"{raw.name} is not WAV, FLAC, OGG or MP3 audio, or its start is damaged: "
            "convert other formats first, as in ffmpeg -i talk.m4a talk.flac"
        ) from None


def _mono(file: Any, name: str, rate: int) -> tuple[Samples, int]:
    """The samples, and how many frames the file had. Only a block is ever held in its own form."""
    resampler = import_extra("soxr", "pretrained").ResampleStream(file.samplerate, rate, 1)
    block_size, most = min(file.samplerate, 1 << 16), MAX_HOURS * 3600 * file.samplerate
    promised = 0 if file.frames == _UNKNOWN_LENGTH else file.frames
    samples, frames = bytearray(), 0  # a bytearray grows in place
    while True:
        if max(frames, promised) > most:
            raise ValueError(f"{name} is over the limit of {MAX_HOURS} hours: split it")
        block = file.read(block_size, "float32", always_2d=True)
        if not np.isfinite(block).all():
            raise ValueError(f"{name} is damaged: some samples are NaN or infinite")
        frames += len(block)
        samples += resampler.resample_chunk(block.mean(1), last=not len(block)).tobytes()
        if not len(block):
            return np.frombuffer(samples, np.float32), frames


def _is_cut_short(file: Any, raw: BinaryIO, frames: int) -> bool:
    if promised := _PROMISED_BYTES.search(file.extra_info):
        return int(promised[1]) < _PLACEHOLDERS_FROM
    if file.format == "MP3" and not _states_its_length(raw):
        return False  # libsndfile only guesses it then
    return _HALF_A_PAGE in file.extra_info or frames < file.frames < _UNKNOWN_LENGTH


def _states_its_length(mp3: BinaryIO) -> bool:
    """Whether the first frame, which follows any ID3 tag, is a Xing or Info header."""
    mp3.seek(0)
    start = mp3.read(10)
    tag_size = sum(byte << 7 * place for place, byte in enumerate(start[:5:-1]))
    mp3.seek(10 + tag_size if start.startswith(b"ID3") else 0)
    return re.search(b"Xing|Info", mp3.read(44)) is not None
