"""The rows and sections of an explanation, laid out as text or as a notebook's table."""

import html
import sys
import textwrap
import unicodedata
from typing import NamedTuple

from .findings import Finding
from .notation import (
    with_prefix,
)

WIDTH = 96
# These CSS classes stop a notebook from typesetting the text between two $ signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_ASCII = {"∂": "d", "×": "*", "·": "*", "→": "->", "Σ": "sum", "√": "sqrt ", "≤": "<=", "≥": ">="}
_ASCII |= {"ε": "eps", "␣": "_"}


class Row(NamedTuple):
    """One row of output: a short label in the left margin, and its text."""

    margin: str
    text: str
    kind: str = "prose"  # or "code", "value" or "gradient", which keep their spaces and lines
    # The kind "chart" is for the stepper, which plots the contributions to the tensor in `text`.
    array: object = None  # the array that the text describes, which the stepper draws


class Section(NamedTuple):
    """A heading and its rows."""

    title: str
    rows: list[Row]


class Explanation(str):
    """A text, which a notebook shows as a table."""

    faults: list[Finding]  # only `diagnose` sets this
    _sections: list[Section]

    def __str__(self) -> str:
        """Return the text, with ASCII in place of symbols that standard output cannot encode."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.translate({ord(symbol): _encodable(symbol, encoding) for symbol in set(self)})

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f'<table class="{_NO_MATH}">{"".join(map(_as_html, self._sections))}</table>'


def as_explanation(sections: list[Section]) -> Explanation:
    """Lay the sections out as text."""
    sections = [Section(title, [r for r in rows if r.kind != "chart"]) for title, rows in sections]
    text = Explanation("\n\n".join(map(_as_text, sections)))
    text._sections = sections
    return text


def _as_text(section: Section) -> str:
    indent = 10 if any(row.margin for row in section.rows) else 0
    lines = [section.title]
    for margin, text, kind, _ in section.rows:
        if kind == "prose":
            text = textwrap.fill(text, WIDTH - indent, break_on_hyphens=False)
        elif kind != "code" and "\n" not in text:  # wrap a long vector, but never a matrix
            text = "\n    ".join(textwrap.wrap(text, WIDTH - indent, break_long_words=False))
        lines.append(with_prefix(f"  {margin:{indent}}", text))
    return "\n".join(lines)


def _encodable(symbol: str, encoding: str) -> str:
    if symbol.encode(encoding, "ignore"):
        return symbol
    mark = {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(symbol).split(" ")[0], "")
    plain = _ASCII.get(symbol) or mark + unicodedata.normalize("NFKC", symbol).replace("−", "-")
    return plain.encode(encoding, "namereplace").decode(encoding)


def _as_html(section: Section) -> str:
    # The styles are inline because notebooks drop style sheets. They suit light and dark themes.
    cell = "text-align:left;vertical-align:top;padding:1px 8px"
    code = "font-family:monospace;white-space:pre-wrap"
    styles = {"prose": "max-width:48em", "gradient": f"{code};color:#d9590b"}
    rows = [f'<th colspan="2" style="{cell};padding-top:1em">{html.escape(section.title)}</th>']
    rows += [
        f'<td style="{cell};opacity:.7">{margin}</td>'
        f'<td style="{cell};{styles.get(kind, code)}">{html.escape(text)}</td>'
        for margin, text, kind, _ in section.rows
    ]
    return "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
