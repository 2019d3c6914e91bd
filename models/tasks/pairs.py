"""Reading sentence pairs from a table, and holding some of them out."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .columns import find_columns
from .tables import Row, read_table
from .text import PathName

MAX_CHARACTERS = 500  # in a sentence; attention's cost grows with the square of the length


class Pair(NamedTuple):
    """A sentence, its translation, and their line number in the file."""

    source: str
    target: str
    line: int


def sentence(text: str, place: str) -> str:
    """Return the text with single spaces between its words. Refuse a text that is too long."""
    if re.search("[\ud800-\udfff]", text):  # Python's marks for undecodable bytes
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
    source_column: str | None = None,
    target_column: str | None = None,
    *,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    delimiter: str | None = None,
) -> list[Pair]:
    """Read the pairs in a .csv file. A file with any other extension is tab-separated.

    A column is a number that counts from 1, or a name. The pairs start below `skip_rows` lines, and
    below the header if there is one. With `skip_rows=0`, only named columns make a header.
    """
    rows, delimiter = read_table(path, encoding, skip_rows or 0, delimiter)
    if not rows:
        raise ValueError(f"{path} is empty: expected a sentence and its translation in each row")
    indices, header = find_columns(rows, (source_column, target_column), skip_rows, path)
    if header:  # a file that was joined from several repeats the header
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    if not rows:
        raise ValueError(f"{path} has nothing below its header row")
    pairs = []
    for row in rows:
        source, target = (
            sentence(row.cell(index), f"{path}, line {row.line}") for index in indices
        )
        if not source or not target:
            raise ValueError(
                f"{path}, line {row.line}: column {indices[bool(source)] + 1} is missing or empty, "
                f"with cells separated by {delimiter!r}. Mend the row, or see --skip-rows for a "
                "title and --delimiter"
            )
        pairs.append(Pair(source, target, row.line))
    _require_no_extra_cell(rows, header, delimiter, path)
    return pairs


def _require_no_extra_cell(
    rows: list[Row], header: Row | None, delimiter: str, path: PathName
) -> None:
    """A row that is longer than the others may hold a sentence that the delimiter cut in two."""
    shortest = header or min(rows, key=lambda row: len(row.cells))
    for line, cells in rows:
        if "".join(cells[len(shortest.cells) :]).strip():
            advice = f"put quotation marks round a cell that holds {delimiter!r}"
            if delimiter == "\t":
                advice = "replace a tab inside a sentence with a space"
            raise ValueError(
                f"{path}, line {line} has {len(cells)} cells, but line {shortest.line} has "
                f"{len(shortest.cells)}: {advice}, or give all rows the same number of cells"
            )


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
