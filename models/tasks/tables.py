"""Cutting a text file into rows and cells."""

import csv
import io
import re
from typing import Any, NamedTuple

from .text import PathName, read_text

# A whole cell in quotation marks. With both tabs and line breaks inside, it is parts of two rows.
_QUOTED_BETWEEN_TABS = re.compile(r'(?<![^\t\n])"((?:[^"\t]|"")*+|(?:[^"\n]|"")*+)" *(?![^\t\n])')


class Row(NamedTuple):
    """The line that a row starts in, and its cells."""

    line: int
    cells: list[str]

    def cell(self, place: int) -> str:
        """The cell at this place, counted from 0. Past the row's end it is blank."""
        return self.cells[place].strip() if place < len(self.cells) else ""


def read_table(
    path: PathName, encoding: str, skip_rows: int, delimiter: str | None
) -> tuple[list[Row], str]:
    """The rows that are not blank, and the delimiter: in any file but a .csv, a tab by default."""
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
    """Of the marks that most rows have, the one that is rarest in sentences."""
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
    """Between tabs, quotation marks are mostly text, as in "Why?" "Because."

    A spreadsheet leaves none outside a quoted cell, and quotes all cells or those that need it.
    """
    quoted, rest = _QUOTED_BETWEEN_TABS.findall(text), _QUOTED_BETWEEN_TABS.sub("", text)
    needed = all(re.search('[",;\t\n]', cell) for cell in quoted)
    return '"' not in rest and (needed or not any(map(str.isalpha, rest)))
