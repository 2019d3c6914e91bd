"""A wrapper for matplotlib figures. It draws labels as plain text, in a font that has them."""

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

# For each value that an axis cannot show: its marker, and its height in the panel (0 to 1).
_MARKS = {"0": ("v", 0), "-inf": ("1", 0), "inf": ("^", 1), "nan": ("x", 1)}


class FigureGrid:
    """A figure with a grid of axes. It avoids pyplot, which would keep global state."""

    def __init__(self, width: float, height: float, rows: int = 1, columns: int = 1) -> None:
        figure = import_extra("matplotlib.figure", "viz").Figure
        self.figure = figure(figsize=(width, height), layout="constrained")
        self.figure._repr_png_ = functools.partial(_png, self.figure)
        self.axes = self.figure.subplots(rows, columns, squeeze=False)
        self.missing: dict[str, None] = {}  # the characters that no font has, in order
        self.marks: dict[str, Any] = {}  # one line of each kind, for the legend
        self.names: dict[Any, str] = {}  # the name of each curve

    def curve(
        self, axes: Any, x: Any, y: Any, style: str = "", label: str = "", **line_options: Any
    ) -> None:
        """Plot a line with a dot at each point, so that a point between two gaps is visible."""
        y = np.asarray(y, float)
        fits = np.isfinite(y) & ((y > 0) | (axes.get_yscale() != "log"))
        # The colours repeat after ten curves, so each ten get another line style.
        tens = sum(line.axes is axes for line in self.names) // 10
        style = style or (".-", ".--", ".:", ".-.")[tens % 4]
        (line,) = axes.plot(x, np.where(fits, y, math.nan), style, markersize=4, **line_options)
        not_shown = Counter(f"{height:g}" for height in y[~fits])
        counts = ", ".join(f"{count} × {kind}" for kind, count in not_shown.items())
        self.names[line] = f"{label} ({counts})" if not_shown and label else label
        self.mark(axes, x, y, line.get_color())
        axes.grid(alpha=0.3)
        axes.locator_params("x", integer=True)

    def mark(self, axes: Any, x: Any, y: Any, inside: Any = "C3") -> None:
        """Draw red markers on the panel's edge for the values that its axis cannot show."""
        kinds = np.array([f"{height:g}" for height in y])
        for kind, (marker, edge) in _MARKS.items():
            at = np.asarray(x)[kinds == kind]
            if len(at) and (kind != "0" or axes.get_yscale() == "log"):
                line_options = {
                    "color": "C3",
                    "markerfacecolor": inside,
                    "clip_on": False,
                    "zorder": 3,
                }
                where = axes.get_xaxis_transform()
                (self.marks[kind],) = axes.plot(
                    at, [edge] * len(at), marker, transform=where, **line_options
                )

    def _legend(self) -> None:
        """Add a legend for the first panel's curves and for the red markers."""
        first = next((line.axes for line in self.names), None)
        entries = {line: name for line, name in self.names.items() if line.axes is first and name}
        entries |= {line: kind for kind, line in self.marks.items()}
        if entries:
            legend = self.figure.legend(entries, ["name"] * len(entries), loc="outside right upper")
            for text, name in zip(legend.get_texts(), entries.values()):
                self.write(text, name)

    def write(self, text: Any, words: object) -> str:
        """Put a label into a matplotlib Text. A character that no font has is shown as its code."""
        label = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(words))
        label = "␣" * len(label) if label.isspace() else label
        font = import_extra("matplotlib.font_manager", "viz").findfont(text.get_fontproperties())
        if _missing_characters(label, font):
            font = min(
                [font, *_installed_fonts()],
                key=lambda other: len(_missing_characters(label, other)),
            )
        lacking = _missing_characters(label, font)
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
        """Add the legend, save the figure if there is a path, and return it."""
        self._legend()
        if self.missing:
            warnings.warn(
                f"no installed font can draw {''.join(self.missing)[:10]!r}, so codes are shown:  "
                "for Chinese, install Noto Sans CJK (on Debian: apt install fonts-noto-cjk)",
                stacklevel=3,
            )
        if path is not None:
            self.figure.savefig(path)
        return self.figure


def _png(figure: Figure) -> bytes:
    """Render the figure for Jupyter, which cannot do that itself unless pyplot was used."""
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


def _missing_characters(label: str, font: str) -> list[str]:
    return [character for character in label if ord(character) not in _characters(font)]


@functools.cache
def _installed_fonts() -> list[str]:
    # We search the disk, because matplotlib's cached list misses fonts that were installed later.
    paths = import_extra("matplotlib.font_manager", "viz").findSystemFonts()
    # The font "LastResort" claims every character, but draws each as a box.
    usable = (path for path in paths if "LastResort" not in path)
    return sorted(usable, key=lambda path: ("Bold" in path, "Serif" in path, path))


@functools.cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(import_extra("matplotlib.ft2font", "viz").FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # the font is damaged, or is a bitmap font
        return frozenset()
