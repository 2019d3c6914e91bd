"""Reading sentence pairs from a table, and holding some of them out."""

import csv
import io
import random
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .text import PathName, read_text

MAX_CHARACTERS = 500  # in a sentence; attention's cost grows with the square of the length

Row = tuple[int, list[str]]  # the line it starts in, and its cells


class Pair(NamedTuple):
    """A sentence, its translation, and where they stand in the file."""

    source: str
    target: str
    line: int


def sentence(text: str, place: str) -> str:
    """The text with single spaces between its words, provided that it is not too long."""
    if re.search("[\ud800-\udfff]", text):  # what Python makes of bytes that it cannot decode
        raise ValueError(f"{place} is not in this console's encoding: give it in a file instead")
    words = " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())
    if len(words) > MAX_CHARACTERS:
        raise ValueError(
            f"{place} has {len(words)} characters, and the limit is {MAX_CHARACTERS}: "
            "split it into sentences"
        )
    return words


def read_pairs(
    path: PathName,
    columns: tuple[str, str] = ("1", "2"),
    *,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    delimiter: str | None = None,
) -> list[Pair]:
    """The pairs in a spreadsheet's .csv file, or in a tab-separated file of any other name.

    A column is a number that counts from 1, or a name. With a name, the pairs start below the first
    row that has it. `skip_rows` lines at the top are left out in any case.
    """
    if skip_rows < 0:
        raise ValueError(f"--skip-rows must be at least 0, but got {skip_rows}")
    text = "\n" * skip_rows + "".join(
        io.StringIO(read_text(path, encoding)).readlines()[skip_rows:]
    )
    is_csv = str(path).lower().endswith(".csv")
    delimiter = delimiter or (_csv_delimiter(text, path) if is_csv else "\t")
    quoted = is_csv or delimiter != "\t"
    rows = _rows(text, delimiter, quoted, path)
    if not rows:
        raise ValueError(f"{path} is empty: expected a sentence and its translation in each row")
    places, rows = _find_columns(rows, columns, path)
    pairs = []
    for line, cells in rows:
        source, target = (
            sentence(cells[place] if place < len(cells) else "", f"{path}, line {line}")
            for place in places
        )
        if not source or not target:
            raise ValueError(
                f"{path}, line {line}: column {columns[bool(source)]} is missing or empty, with "
                f"cells separated by {delimiter!r}. Mend the row, or see --skip-rows for a title "
                "and --delimiter"
            )
        pairs.append(Pair(source, target, line))
    if not quoted:
        _warn_of_quoted_cells(pairs, path)
    return pairs


def _warn_of_quoted_cells(pairs: list[Pair], path: PathName) -> None:
    """A spreadsheet may quote cells between tabs too. Then no quotation mark stands alone."""
    marked = [(pair.line, text) for pair in pairs for text in pair[:2] if '"' in text]
    if marked and all(re.fullmatch(r'"([^"]|"")*"', text) for _, text in marked):
        warnings.warn(
            f"{path}, line {marked[0][0]} looks quoted by a spreadsheet, but in a tab-separated "
            "file quotation marks count as text: if they are not, save it as .csv",
            stacklevel=3,
        )


def _rows(text: str, delimiter: str, quoted: bool, path: PathName) -> list[Row]:
    """The rows that are not blank. Unless cells are `quoted`, a quotation mark is plain text."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation is left open, or a cell is far too long ({error})"
        ) from None
    return rows


def _csv_delimiter(text: str, path: PathName) -> str:
    """Sentences hold commas and semicolons too, but the true delimiter cuts every row alike."""

    def regular_rows(delimiter: str) -> int:
        # The start is enough, and is below the size of the longest cell that csv accepts.
        widths = Counter(map(len, csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    counts = {delimiter: regular_rows(delimiter) for delimiter in ",;\t"}
    best, second = sorted(counts, key=lambda delimiter: -counts[delimiter])[:2]
    if counts[best] == counts[second] > 0:
        raise ValueError(f"{path} could be separated by {best!r} or {second!r}: give --delimiter")
    return best


def _find_columns(
    rows: list[Row], columns: tuple[str, str], path: PathName
) -> tuple[list[int], list[Row]]:
    """The columns' places, counted from 0, and the rows below the header if there is one."""
    names = [column for column in columns if not column.removeprefix("-").isdecimal()]
    header: list[str] = []
    if names:
        headers = ([cell.strip().casefold() for cell in cells] for _, cells in rows)
        for index, header in enumerate(headers):
            if all(name.casefold() in header for name in names):
                rows = rows[index + 1 :]
                break
        else:
            raise ValueError(f"{path} has no header row with {' and '.join(map(repr, names))}")
    if twice := [name for name in names if header.count(name.casefold()) > 1]:
        raise ValueError(f"{path} has several columns named {twice[0]!r}: give a number")
    places = [header.index(c.casefold()) if c in names else int(c) - 1 for c in columns]
    if min(places) < 0 or places[0] == places[1]:
        raise ValueError(f"expected two different columns, counted from 1, but got {columns}")
    if not rows:
        raise ValueError(f"{path} has nothing below its header row")
    return places, rows


def hold_out(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Split off a twentieth of the pairs, at most 500, that share no sentence with the rest.

    A sentence often has several translations, so a split by rows would leak. Pairs that are linked
    by shared sentences stay together.
    """
    with_sentence = defaultdict(list)
    for index, pair in enumerate(pairs):
        for text in (pair.source, pair.target):
            with_sentence[text].append(index)
    groups = []
    for first in range(len(pairs)):
        group, waiting = set(), with_sentence.pop(pairs[first].source, [])
        while waiting:
            group.add(index := waiting.pop())
            for text in (pairs[index].source, pairs[index].target):
                waiting += with_sentence.pop(text, [])
        groups += [group] if group else []
    if len(groups) < 2:
        raise ValueError("no pair can be held out without leaking: give more pairs, or --dev")
    random.Random(0).shuffle(groups)
    held: set[int] = set()
    for group in groups:
        if len(held) + len(group) <= min(len(pairs) // 20, 500):
            held |= group
    held = held or min(groups, key=len)
    return [p for i, p in enumerate(pairs) if i not in held], [pairs[i] for i in sorted(held)]
