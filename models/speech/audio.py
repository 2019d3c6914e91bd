"""Reading the sound of a file as one channel at the rate that a model wants."""

import os
import stat
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.extras import import_extra

from .track import MAX_HOURS, frames, opened

Samples = NDArray[np.float32]


def read_audio(path: str | os.PathLike[str], rate: int = 16_000) -> Samples:
    """The sound of an audio or video file as `rate` samples a second, with its channels mixed."""
    av = import_extra("av", "pretrained")
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is a folder or a pipe: expected a sound file")
    if not os.path.getsize(path):
        raise ValueError(f"{path} is empty")
    try:
        with opened(path) as container:
            if (track := container.streams.best("audio")) is None:
                raise ValueError(f"{path} has no sound track")
            samples = bytearray()  # which grows in place
            for block in _resampled(frames(container, track), rate):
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
