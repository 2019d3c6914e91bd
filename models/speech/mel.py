"""The log-mel spectrogram: the loudness of each frequency band over time.

Both loudness and frequency are on roughly logarithmic scales, as in human hearing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .audio import Samples

TOP_HERTZ = 8000
_LOUDEST = 2  # samples lie from -1 to 1, but a lossy codec overshoots
_KNEE_HERTZ, _KNEE_MELS, _MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)  # Slaney's mel scale


@dataclass(frozen=True)
class LogMel:
    """Whisper's feature extractor.

    Every `hop` samples it takes a frame of `frame_length` samples.
    """

    rate: int
    frame_length: int
    hop: int
    bands: int
    frames: int

    @property
    def window(self) -> int:
        """The number of samples that the model reads at once."""
        return self.frames * self.hop

    def __call__(self, samples: Samples) -> NDArray[np.float32]:
        """Turn one window of samples into (bands, frames). A short input is padded with zeros."""
        if len(samples) > self.window:
            raise ValueError(f"a window holds {self.window} samples, but got {len(samples)}")
        if (peak := np.abs(samples).max(initial=0)) > _LOUDEST:
            samples = samples / peak  # the model fails on another scale, such as that of int16
        padded = np.pad(samples, (0, self.window - len(samples)))
        centred = np.pad(padded, self.frame_length // 2, "reflect")
        frames = sliding_window_view(centred, self.frame_length)[:: self.hop][: self.frames]
        hann = np.hanning(self.frame_length + 1)[:-1]  # without it, the spectrum would leak
        power = np.abs(np.fft.rfft(frames * hann)) ** 2  # (frames, frequencies)
        level = np.log10(np.maximum(self._filters @ power.T, 1e-10))
        level = np.maximum(level, level.max() - 8)  # clip at 80 dB below the peak
        return ((level + 4) / 4).astype(np.float32)  # about -1 to 1

    @cached_property
    def _filters(self) -> NDArray[np.float64]:
        """The mel filter bank (bands, frequencies): triangles of area 1, evenly spaced in mels."""
        mels = np.linspace(
            0, _KNEE_MELS + _MELS_PER_LOG * np.log(TOP_HERTZ / _KNEE_HERTZ), self.bands + 2
        )
        # The scale is linear up to the knee, and logarithmic above it.
        above = np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG)
        corners = _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, above)
        hertz = np.fft.rfftfreq(self.frame_length, 1 / self.rate)
        return np.array(
            [
                np.interp(hertz, (low, peak, high), (0, 2 / (high - low), 0))
                for low, peak, high in sliding_window_view(corners, 3)
            ]
        )
