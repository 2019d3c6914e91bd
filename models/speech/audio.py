"""A file's sound, decoded by FFmpeg through PyAV: all of it, or else an error."""

import contextlib
import io
import math
import os
import stat
import struct
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.extras import import_extra

Samples = NDArray[np.float32]

MAX_HOURS = 12
_SLACK = 0.5  # seconds that may be missing, since encoders pad and headers round
_PLACEHOLDERS_FROM = 0x7F000000  # a WAV that was written to a pipe claims 2 or 4 GB
# If these state no length, FFmpeg guesses one from the file's size, and can be ten times off.
_GUESSED = ("mp3", "aac", "ac3", "eac3", "amr", "dts", "loas")
_SALVAGE = "to use what is left, run ffmpeg -i FILE -af aresample=async=1 rest.flac"


def read_audio(path: str | os.PathLike[str], rate: int = 16_000) -> Samples:
    """The sound of an audio or video file as `rate` samples a second, with its channels mixed."""
    av = import_extra("av", "pretrained")
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is a folder or a pipe: expected a sound file")
    if not os.path.getsize(path):
        raise ValueError(f"{path} is empty")
    try:
        with _opened(path) as container:
            if (track := container.streams.best("audio")) is None:
                raise ValueError(f"{path} has no sound track")
            samples = bytearray()  # which grows in place
            for block in _resampled(_frames(container, track), rate):
                if not np.isfinite(block).all():
                    raise ValueError(f"{path} is damaged: some samples are NaN or infinite")
                samples += _mixed(block).tobytes()
            if not samples:
                raise ValueError(f"{path} is empty or damaged: it has a header, but no samples")
            # Subtitles count from the start of the picture, and the sound may start later.
            start = (track.start_time or 0) * track.time_base
            delay = min(start - (container.start_time or 0) / av.time_base, MAX_HOURS * 3600)
            samples[:0] = bytes(4 * max(round(delay * rate), 0))
    except av.FFmpegError as error:
        raise ValueError(
            f"{path} is damaged, or is not audio or video ({error.strerror}): "
            "give a whole recording, or for a playlist the files that it names"
        ) from error
    return np.frombuffer(samples, np.float32)


def _resampled(decoded: Iterator[Any], rate: int) -> Iterator[Samples]:
    """Blocks (time, channels) of up to a second. Files that were joined may differ in form."""
    av = import_extra("av", "pretrained")
    for _, alike in groupby(decoded, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler("flt", rate=rate, frame_size=rate)
        for frame in chain(alike, [None]):  # None brings out the rest
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1)


def _mixed(block: Samples) -> Samples:
    """The mean of the channels. If they would cancel, those in opposite phase are turned over."""
    products = block.T.astype(np.float64) @ block  # (channels, channels)
    powers = products.diagonal()
    if products.sum() < powers.sum() / 2:  # the power of their sum, against that of each alone
        leader = np.argmax(powers >= powers.max() / 2)
        block = np.where(products[leader] < 0, -block, block)
    return block.mean(1)


class _File(io.FileIO):
    """A file for FFmpeg, which finds its size by seeking to the end, and expects no exceptions."""

    hide_size = False

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return 0 if self.hide_size and whence == os.SEEK_END else super().seek(offset, whence)
        except OSError:  # a damaged header can point anywhere
            return -1


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str], hide_size: bool = False) -> Iterator[Any]:
    """PyAV's container for the file. Tags are not needed, so they may be in any encoding."""
    av = import_extra("av", "pretrained")
    with _File(os.fspath(path)) as file:
        file.hide_size = hide_size
        options = {"protocol_whitelist": "none"}  # or a playlist could open other files and URLs
        # Before version 19, PyAV refuses a tag that is not UTF-8 unless it gets this argument.
        tags = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        with av.open(file, "r", options=options, **tags) as container:
            yield container


def _frames(container: Any, track: Any) -> Iterator[Any]:
    """The track's frames in order. It raises where sound is missing."""
    av, path = import_extra("av", "pretrained"), container.name
    stated, heard, reached, due = _stated_seconds(container), 0.0, 0.0, math.inf
    for packet in container.demux():
        if packet.pts is not None:  # of any track, since a picture may outlast its sound
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not track:
            continue
        try:
            decoded = packet.decode()
        except av.FFmpegError:
            continue  # such as a tag; if it was sound, the times will show that
        for frame in decoded:
            seconds = frame.samples / frame.sample_rate
            if max(stated, heard := heard + seconds) > MAX_HOURS * 3600:
                raise ValueError(f"{path} is over the limit of {MAX_HOURS} hours: split it")
            start = due if frame.time is None else frame.time
            if start > due + _SLACK:
                gap = f"from {due:.1f} to {start:.1f} s"
                raise ValueError(f"{path} is damaged, and has no sound {gap}: {_SALVAGE}")
            due = start + seconds
            yield frame
    if reached < stated - _SLACK:
        raise ValueError(f"{path} is cut short after {reached:.1f} s: {_SALVAGE}")


def _stated_seconds(container: Any) -> float:
    """The length that the header states, or 0."""
    av, duration = import_extra("av", "pretrained"), container.duration or 0
    with open(container.name, "rb") as file:
        kind, promised = struct.unpack("<4sI", file.read(8).ljust(8))
    if kind == b"RIFF":  # a WAV states it in bytes, and FFmpeg tells only how much there is
        duration *= promised / container.size if promised < _PLACEHOLDERS_FROM else 0
    elif container.format.name in _GUESSED:
        with _opened(container.name, hide_size=True) as blind:
            duration = blind.duration or 0
    return duration / av.time_base
