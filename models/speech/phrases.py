"""Split a window's tokens into phrases, and choose where the next window starts.

All times are in frames of the spectrogram.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

FRAMES_PER_TIMESTAMP = 2  # the encoder's second convolution halves the number of frames
_RANGES, _SMOOTHING = 10, 11  # the number of frequency ranges, and the frames to smooth over
_RISE = 6 / 40  # 6 dB, since one unit of the log-mel spectrogram is 40 dB


class Phrase(NamedTuple):
    """The tokens between two timestamps.

    A phrase is open if it has no closing timestamp. It then stops at the end of the window.
    """

    start: int
    stop: int
    tokens: list[int]
    is_open: bool = False


def parse(tokens: Sequence[int], first_timestamp: int, length: int) -> list[Phrase]:
    """Split the tokens that the model generated for `length` frames of audio into phrases."""
    phrases: list[Phrase] = []
    for token in tokens:
        time = min(FRAMES_PER_TIMESTAMP * (token - first_timestamp), length)
        if not phrases or not phrases[-1].is_open:
            phrases.append(Phrase(max(time, 0), length, [], is_open=True))
        elif token >= first_timestamp:
            phrases[-1] = phrases[-1]._replace(stop=time, is_open=False)
        if token < first_timestamp:
            phrases[-1].tokens.append(token)
    return [phrase for phrase in phrases if phrase.start < length]


class VoiceActivity:
    """Voice activity detection: find the frames of a window that are not silent.

    Speech comes and goes, but background noise is steady. So a frame is active if some frequency
    range is much louder than it is in the quiet moments.
    """

    def __init__(self, mel: NDArray[np.float32], second: int) -> None:
        self.length, self.second = mel.shape[1], second
        ranges = np.array([part.mean(0) for part in np.array_split(mel, min(_RANGES, len(mel)))])
        padded = np.pad(ranges, ((0, 0), (_SMOOTHING // 2,) * 2), "reflect")
        levels = np.median(sliding_window_view(padded, _SMOOTHING, 1), -1)  # ignores short clicks
        self._loudness = levels.mean(0)
        self._is_active = (levels > np.percentile(levels, 10, 1, keepdims=True) + _RISE).any(0)

    def frames(self, start: int = 0, stop: int | None = None) -> list[int]:
        """Return the active frames from `start` up to `stop`."""
        start = max(start, 0)
        return (start + np.flatnonzero(self._is_active[start:stop])).tolist()

    def pause_near(self, frame: int) -> int:
        """Return the middle of the quietest third of a second within 1.5 seconds of `frame`."""
        reach, width = 3 * self.second // 2, self.second // 3
        start = max(frame - reach, 0)
        means = sliding_window_view(self._loudness[start : frame + reach], width).mean(1)
        return start + int(means.argmin()) + width // 2

    def fit(self, phrase: Phrase) -> Phrase | None:
        """Trim the silence from the phrase's ends. Return None if it is far from any sound."""
        if inside := self.frames(phrase.start, phrase.stop):
            return phrase._replace(start=inside[0], stop=inside[-1] + 1)
        is_near = self.frames(phrase.start - self.second, phrase.stop + self.second)
        return phrase if is_near else None


class NextWindow(NamedTuple):
    """Where the next window starts, and the phrase, if any, that both windows contain."""

    frame: int
    overlap: Phrase | None = None


def split_window(
    phrases: list[Phrase], sound: VoiceActivity, is_last: bool
) -> tuple[list[Phrase], NextWindow]:
    """Return the phrases to keep, and the place where the next window starts."""
    if not phrases:
        return [], NextWindow(sound.length)
    last, edge = phrases[-1], sound.length - sound.second
    if len(phrases) > 1 and (last.is_open or (last.stop > edge and not is_last)):
        *phrases, _ = phrases  # it may be cut off, so leave it to the next window
        last = phrases[-1]
    elif len(sound.frames(last.stop)) < sound.second and (is_last or not sound.frames(edge)):
        return phrases, NextWindow(sound.length)
    if last.start < sound.length // 3:  # with an overlap, the next window would hardly advance
        return phrases, NextWindow(max(last.stop, sound.second // 4))
    # A timestamp can be wrong by a syllable, so a cut there could lose or repeat a word. Instead,
    # the next window includes the last phrase again. The decoder gets that phrase's tokens as a
    # prefix, and continues with the word after it.
    return phrases, NextWindow(last.start, Phrase(0, last.stop - last.start, last.tokens))
