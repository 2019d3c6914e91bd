"""A window's phrases, and the seam at which the next window takes over. Times are in frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

FRAMES_PER_TIMESTAMP = 2  # the encoder's second convolution halves them
_RANGES, _SMOOTHING = 10, 11  # how many ranges of pitch, and over how many frames
_RISE = 6 / 40  # 6 dB, since one unit of the log-mel spectrogram is 40 dB


class Phrase(NamedTuple):
    """The tokens between two timestamps. One that was left open stops at the window's end."""

    start: int
    stop: int
    tokens: list[int]
    is_open: bool = False


def parse(tokens: Sequence[int], first_timestamp: int, length: int) -> list[Phrase]:
    """The phrases in what the model wrote for `length` frames of sound."""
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


class Sound:
    """Where in a window something sounds. Speech comes and goes, but hiss and hum are steady.

    So a frame sounds if some range of pitch is well above its own level in the quiet moments.
    """

    def __init__(self, mel: NDArray[np.float32], second: int) -> None:
        self.length, self.second = mel.shape[1], second
        ranges = np.array([part.mean(0) for part in np.array_split(mel, min(_RANGES, len(mel)))])
        padded = np.pad(ranges, ((0, 0), (_SMOOTHING // 2,) * 2), "reflect")
        levels = np.median(sliding_window_view(padded, _SMOOTHING, 1), -1)  # which ignores a click
        self._loudness = levels.mean(0)
        self._sounds = (levels > np.percentile(levels, 10, 1, keepdims=True) + _RISE).any(0)

    def frames(self, start: int = 0, stop: int | None = None) -> list[int]:
        """Those that sound, from `start` up to `stop`."""
        start = max(start, 0)
        return (start + np.flatnonzero(self._sounds[start:stop])).tolist()

    def pause_near(self, frame: int) -> int:
        """The middle of the quietest third of a second, within a second and a half."""
        reach, width = 3 * self.second // 2, self.second // 3
        start = max(frame - reach, 0)
        means = sliding_window_view(self._loudness[start : frame + reach], width).mean(1)
        return start + int(means.argmin()) + width // 2

    def fit(self, phrase: Phrase) -> Phrase | None:
        """The phrase without the silence at its ends, or None if it is far from any sound."""
        if inside := self.frames(phrase.start, phrase.stop):
            return phrase._replace(start=inside[0], stop=inside[-1] + 1)
        is_near = self.frames(phrase.start - self.second, phrase.stop + self.second)
        return phrase if is_near else None


class Seam(NamedTuple):
    """The next window starts at `frame`. It may begin with a phrase that is already `said`."""

    frame: int
    said: Phrase | None = None


def up_to_seam(phrases: list[Phrase], sound: Sound, is_last: bool) -> tuple[list[Phrase], Seam]:
    """The phrases to keep, and how the next window goes on from them."""
    if not phrases:
        return [], Seam(sound.length)
    last, edge = phrases[-1], sound.length - sound.second
    if len(phrases) > 1 and (last.is_open or (last.stop > edge and not is_last)):
        *phrases, _ = phrases  # it may be cut off, and the next window hears it whole
        last = phrases[-1]
    elif len(sound.frames(last.stop)) < sound.second and (is_last or not sound.frames(edge)):
        return phrases, Seam(sound.length)
    if last.start < sound.length // 3:  # an overlap would hardly get us any further
        return phrases, Seam(max(last.stop, sound.second // 4))
    # A timestamp can be a syllable off, and a cut there would lose or double a word. So the next
    # window hears the last phrase again, is told its words, and goes on from the word after.
    return phrases, Seam(last.start, Phrase(0, last.stop - last.start, last.tokens))
