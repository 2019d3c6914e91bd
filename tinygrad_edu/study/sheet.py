"""A matplotlib figure on which the user's words stay text, in a font that has their characters."""

import functools
import io
import math
import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..extras import import_extra

PathName = str | os.PathLike[str]
Figure = Any  # a matplotlib.figure.Figure; matplotlib is an extra

# For what an axis has no place for: a marker, and its height in the panel.
_MARKS = {"0": ("v", 0), "-inf": ("1", 0), "inf": ("^", 1), "nan": ("x", 1)}


class Sheet:
    """A grid of axes, made without pyplot, so that nothing is left open and no setting changes."""

    def __init__(self, width: float, height: float, rows: int = 1, columns: int = 1) -> None:
        figure = import_extra("matplotlib.figure", "viz").Figure
        self.figure = figure(figsize=(width, height), layout="constrained")
        self.figure._repr_png_ = functools.partial(_png, self.figure)
        self.axes = self.figure.subplots(rows, columns, squeeze=False)
        self.missing: dict[str, None] = {}  # the characters that no font has, in order
        self.marks: dict[str, Any] = {}  # one line of each kind, for the legend
        self.names: dict[Any, str] = {}  # of the curves

    def curve(
        self, axes: Any, x: Any, y: Any, style: str = "", label: str = "", **looks: Any
    ) -> None:
        """A line with a dot for each point, so that one between two gaps shows."""
        y = np.asarray(y, float)
        fits = np.isfinite(y) & ((y > 0) | (axes.get_yscale() != "log"))
        tens = sum(line.axes is axes for line in self.names) // 10  # then the colours repeat
        style = style or (".-", ".--", ".:", ".-.")[tens % 4]
        (line,) = axes.plot(x, np.where(fits, y, math.nan), style, markersize=4, **looks)
        odd = Counter(f"{height:g}" for height in y[~fits])
        counts = ", ".join(f"{count} × {kind}" for kind, count in odd.items())
        self.names[line] = f"{label} ({counts})" if odd and label else label
        self.mark(axes, x, y, line.get_color())
        axes.grid(alpha=0.3)
        axes.locator_params("x", integer=True)

    def mark(self, axes: Any, x: Any, y: Any, inside: Any = "C3") -> None:
        """Red marks on the panel's edge for the values that its axis cannot show."""
        kinds = np.array([f"{height:g}" for height in y])
        for kind, (marker, edge) in _MARKS.items():
            at = np.asarray(x)[kinds == kind]
            if len(at) and (kind != "0" or axes.get_yscale() == "log"):
                looks = {"color": "C3", "markerfacecolor": inside, "clip_on": False, "zorder": 3}
                where = axes.get_xaxis_transform()
                (self.marks[kind],) = axes.plot(
                    at, [edge] * len(at), marker, transform=where, **looks
                )

    def _legend(self) -> None:
        """Beside the panels: the names of the first one's curves, and what the marks mean."""
        first = next((line.axes for line in self.names), None)
        entries = {line: name for line, name in self.names.items() if line.axes is first and name}
        entries |= {line: kind for kind, line in self.marks.items()}
        if entries:
            legend = self.figure.legend(entries, ["name"] * len(entries), loc="outside right upper")
            for text, name in zip(legend.get_texts(), entries.values()):
                self.write(text, name)

    def write(self, text: Any, words: object) -> str:
        """Put a label into a matplotlib Text. What cannot be drawn is shown by its code."""
        label = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(words))
        label = "␣" * len(label) if label.isspace() else label
        font = import_extra("matplotlib.font_manager", "viz").findfont(text.get_fontproperties())
        if _lacking(label, font):
            font = min([font, *_installed_fonts()], key=lambda other: len(_lacking(label, other)))
        lacking = _lacking(label, font)
        self.missing |= dict.fromkeys(lacking)
        label = "".join(ascii(c)[1:-1] if c in lacking else c for c in label)
        text.get_fontproperties().set_file(font)
        text.set(text=label, parse_math=False, usetex=False)
        return label

    def ticks(self, axis: Any, labels: Sequence[object], every: int = 1) -> None:
        """Label the places 0, 1, 2, ... of an axis."""
        axis.set_ticks(range(0, len(labels), every))
        texts = [tick.label1 for tick in axis.get_major_ticks()]
        shown = [self.write(text, label) for text, label in zip(texts, labels[::every])]
        for place, label in enumerate(shown if axis.axis_name == "x" else ()):
            if all(unicodedata.east_asian_width(c) in ("W", "F") for c in label):
                shown[place] = "\n".join(label)  # Chinese reads downwards, each character upright
            else:
                texts[place].set_rotation(90)
        axis.set_ticklabels(shown)

    def finish(self, path: PathName | None) -> Figure:
        """The figure with its legend, saved if there is a path."""
        self._legend()
        if self.missing:
            warnings.warn(
                f"no installed font can draw {''.join(self.missing)[:10]!r}, so codes stand in: "
                "for Chinese, install Noto Sans CJK (on Debian: apt install fonts-noto-cjk)",
                stacklevel=3,
            )
        if path is not None:
            self.figure.savefig(path)
        return self.figure


def _png(figure: Figure) -> bytes:
    """For Jupyter, which knows how to show a figure only once pyplot has been used."""
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


def _lacking(label: str, font: str) -> list[str]:
    return [character for character in label if ord(character) not in _characters(font)]


@functools.cache
def _installed_fonts() -> list[str]:
    # From the disk: matplotlib's own list is a cache, which misses a font installed later.
    paths = import_extra("matplotlib.font_manager", "viz").findSystemFonts()
    usable = (path for path in paths if "LastResort" not in path)  # it has a box for everything
    return sorted(usable, key=lambda path: ("Bold" in path, "Serif" in path, path))


@functools.cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(import_extra("matplotlib.ft2font", "viz").FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # a damaged font, or one of bitmaps
        return frozenset()
