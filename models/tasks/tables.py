"""Cutting a text file into rows and cells."""

import csv
import io
import re
from typing import Any, NamedTuple

from .text import PathName, read_text

# Matches a whole cell in quotation marks. Quoted text that has both a tab and a line break is not
# matched, because it is probably parts of two rows.
_QUOTED_BETWEEN_TABS = re.compile(r'(?<![^\t\n])"((?:[^"\t]|"")*+|(?:[^"\n]|"")*+)" *(?![^\t\n])')


class Row(NamedTuple):
    """The line that a row starts in, and its cells."""

    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        """Return the cell at this index, or "" if the row is too short."""
        return self.cells[index].strip() if index < len(self.cells) else ""


def read_table(
    path: PathName, encoding: str, skip_rows: int, delimiter: str | None
) -> tuple[list[Row], str]:
    """Return the non-blank rows and the delimiter. Except in a .csv, the default is a tab."""
    if skip_rows < 0:
        raise ValueError(f"--skip-rows must be at least 0, but got {skip_rows}")
    text = read_text(path, encoding)
    if excel := re.match(r'"?sep=(.)\W*?\n', text):
        delimiter, skip_rows = delimiter or excel[1], max(skip_rows, 1)
    lines = io.StringIO(text).readlines()[skip_rows:]
    text = "".join(line.rstrip(" \n") + "\n" for line in lines)
    is_csv = str(path).lower().endswith(".csv")
    delimiter = delimiter or (_csv_delimiter(text, path) if is_csv else "\t")
    quoted = is_csv or delimiter != "\t" or _quoted_by_a_spreadsheet(text)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    rows, line = [], skip_rows + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(Row(line, cells))
            line = skip_rows + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation is left open, or a cell is far too long ({error})"
        ) from None
    return rows, delimiter


def _csv_delimiter(text: str, path: PathName) -> str:
    """Choose the delimiter. Of those that most rows contain, take the rarest in normal text."""
    lines = re.sub(r'"[^"]*"', "", text).split("\n")
    rows_with = {mark: sum(mark in line for line in lines) for mark in "\t;,"}
    likely = [mark for mark, rows in rows_with.items() if rows > max(rows_with.values()) / 2]
    best, *others = likely or [","]
    for other in others:
        if rows_with[other] >= rows_with[best]:
            raise ValueError(
                f"{path} could be separated by {other!r} or {best!r}: give --delimiter"
            )
    return best


def _quoted_by_a_spreadsheet(text: str) -> bool:
    """Return whether the quotation marks in a tab-separated file enclose cells.

    Usually they are part of the text, as in "Why?" "Because." A spreadsheet leaves none outside a
    quoted cell, and it quotes either all cells or only those that need it.
    """
    quoted, rest = _QUOTED_BETWEEN_TABS.findall(text), _QUOTED_BETWEEN_TABS.sub("", text)
    needed = all(re.search('[",;\t\n]', cell) for cell in quoted)
    return '"' not in rest and (needed or not any(map(str.isalpha, rest)))
