"""Decode a file's audio with FFmpeg, through PyAV. Missing audio is an error."""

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
_TOLERANCE = 0.5  # seconds that may be missing, since encoders pad and headers round
_PLACEHOLDERS_FROM = 0x7F000000  # a WAV that was written to a pipe claims 2 or 4 GB
# If a file in one of these formats states no duration, FFmpeg guesses it from the file's size. That
# guess can be wrong by a factor of ten.
_GUESSED = ("mp3", "aac", "ac3", "eac3", "amr", "dts", "loas")
_RECOVERY_HINT = "to use what is left, run ffmpeg -i FILE -af aresample=async=1 rest.flac"


def read_audio(path: str | os.PathLike[str], rate: int = 16_000) -> Samples:
    """Read an audio or video file as mono audio with `rate` samples per second.

    Only the named file is opened, so a playlist is refused. So is a file that ends more than half a
    second before the length that it states, or whose timestamps skip that much. A file that states
    no length, such as an Ogg, is read as far as it goes. Channels in opposite phase are inverted
    before mixing, so that they do not cancel.
    """
    av = import_extra("av", "pretrained")
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is a folder or a pipe: expected a sound file")
    if not os.path.getsize(path):
        raise ValueError(f"{path} is empty")
    try:
        with _opened(path) as container:
            if (track := container.streams.best("audio")) is None:
                raise ValueError(f"{path} has no sound track")
            samples = bytearray()  # a bytearray grows without a copy
            for block in _resampled(_frames(container, track), rate):
                if not np.isfinite(block).all():
                    raise ValueError(f"{path} is damaged: some samples are NaN or infinite")
                samples += _to_mono(block).tobytes()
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
    """Resample the frames to `rate`, and yield blocks (time, channels) of up to a second.

    The format may change on the way, if the file was joined from several files.
    """
    av = import_extra("av", "pretrained")
    for _, same_format in groupby(decoded, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler("flt", rate=rate, frame_size=rate)
        for frame in chain(same_format, [None]):  # None flushes the resampler
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1)


def _to_mono(block: Samples) -> Samples:
    """Average the channels. If they would cancel out, first invert those in opposite phase."""
    products = block.T.astype(np.float64) @ block  # (channels, channels)
    powers = products.diagonal()
    if products.sum() < powers.sum() / 2:  # the sum is much quieter than its parts
        reference = np.argmax(powers >= powers.max() / 2)
        block = np.where(products[reference] < 0, -block, block)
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
    """Open the file with PyAV. Tags are not needed, so they may be in any encoding."""
    av = import_extra("av", "pretrained")
    with _File(os.fspath(path)) as file:
        file.hide_size = hide_size
        options = {"protocol_whitelist": "none"}  # or a playlist could open other files and URLs
        # Before version 19, PyAV refuses a tag that is not UTF-8 unless it gets this argument.
        tags = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        with av.open(file, "r", options=options, **tags) as container:
            yield container


def _frames(container: Any, track: Any) -> Iterator[Any]:
    """Yield the track's frames in order. Raise an error if any audio is missing."""
    av, path = import_extra("av", "pretrained"), container.name
    stated, decoded_seconds, last_packet_end, expected_start = (
        _stated_seconds(container),
        0.0,
        0.0,
        math.inf,
    )
    for packet in container.demux():
        if packet.pts is not None:  # count all tracks, because the video may outlast the audio
            last_packet_end = max(
                last_packet_end, float((packet.pts + (packet.duration or 0)) * packet.time_base)
            )
        if packet.stream is not track:
            continue
        try:
            decoded = packet.decode()
        except av.FFmpegError:
            continue  # this may be a tag; lost audio will show as a gap in the times
        for frame in decoded:
            seconds = frame.samples / frame.sample_rate
            if max(stated, decoded_seconds := decoded_seconds + seconds) > MAX_HOURS * 3600:
                raise ValueError(f"{path} is over the limit of {MAX_HOURS} hours: split it")
            start = expected_start if frame.time is None else frame.time
            if start > expected_start + _TOLERANCE:
                gap = f"from {expected_start:.1f} to {start:.1f} s"
                raise ValueError(f"{path} is damaged, and has no sound {gap}: {_RECOVERY_HINT}")
            expected_start = start + seconds
            yield frame
    if last_packet_end < stated - _TOLERANCE:
        raise ValueError(f"{path} is cut short after {last_packet_end:.1f} s: {_RECOVERY_HINT}")


def _stated_seconds(container: Any) -> float:
    """Return the duration that the header states, or 0 if it states none."""
    av, duration = import_extra("av", "pretrained"), container.duration or 0
    with open(container.name, "rb") as file:
        kind, promised = struct.unpack("<4sI", file.read(8).ljust(8))
    if kind == b"RIFF":  # a WAV header states bytes, and FFmpeg reports only those present
        duration *= promised / container.size if promised < _PLACEHOLDERS_FROM else 0
    elif container.format.name in _GUESSED:
        with _opened(container.name, hide_size=True) as without_size:
            duration = without_size.duration or 0
    return duration / av.time_base
