"""Find the columns of a table that hold the two languages, and the table's header row."""

import re

from .tables import Row
from .text import PathName

# Words that are used as column titles. The words between two commas are synonyms.
_MEANINGS = """
    source src input original front word question, target tgt trg output translation back meaning
    answer, arabic ar ara, bengali bn ben,
    chinese mandarin zh zho cmn cn chinesisch 中文 汉语 漢語, czech cs ces, danish da dan dansk,
    dutch nl nld nederlands, english en eng englisch anglais inglés inglese 英文 英语 英語,
    finnish fi fin suomi, french fr fra fre français französisch francés, greek el ell,
    german de deu ger deutsch allemand alemán, hebrew he heb, hindi hi hin, hungarian hu hun,
    indonesian ind, italian it ita italiano, japanese ja jp jpn 日本語, korean ko kor 한국어,
    norwegian no nb nob norsk, persian fa, polish pl pol polski, portuguese pt por português,
    romanian ro ron, russian ru rus русский, spanish es spa español spanisch espagnol,
    swahili sw, swedish sv swe svenska, tamil ta, thai th tha ไทย, turkish tr tur türkçe,
    ukrainian uk ukr, urdu ur, vietnamese vi vie
"""
_TITLES = {word: n for n, words in enumerate(_MEANINGS.split(",")) for word in words.split()}
_SENTENCE_END = re.compile(r"[.!?…。！？؟।]\W*$")


def find_columns(
    rows: list[Row], given: tuple[str | None, str | None], skip_rows: int | None, path: PathName
) -> tuple[list[int], Row | None]:
    """Return the indices of the source and target columns, and the header row if there is one."""
    columns = given[0] or "1", given[1] or "2"
    names = [column for column in columns if not column.removeprefix("-").isdecimal()]
    header, titles = _row_with(names, rows, path) if names else (None, [])
    indices = [titles.index(c.casefold()) if c in names else int(c) - 1 for c in columns]
    if min(indices) < 0 or indices[0] == indices[1]:
        raise ValueError(f"expected two different columns, counted from 1, but got {columns}")
    if not header and skip_rows != 0:
        full = [row for row in rows[:10] if all(map(row.cell, indices))]  # a title has one cell
        titled = [row for row in full if _are_titles(*map(row.cell, indices))]
        header = titled[0] if titled and titled[0] is full[0] else None
        doubtful = titled[0] if titled else _odd_first_row(rows, indices)
    if not all(given):
        _require_an_obvious_choice(rows, header, indices, path)
    if not header and skip_rows is None and doubtful:
        raise ValueError(
            f"{path}, line {doubtful.line} could be a header or a pair: {_shown([doubtful])}. "
            f"Give --skip-rows {doubtful.line} for a header, or --skip-rows 0 for a pair"
        )
    return indices, header


def _row_with(names: list[str], rows: list[Row], path: PathName) -> tuple[Row, list[str]]:
    for row in rows:
        titles = [cell.strip().casefold() for cell in row.cells]
        if all(name.casefold() in titles for name in names):
            if twice := [name for name in names if titles.count(name.casefold()) > 1]:
                raise ValueError(f"{path} has several columns named {twice[0]!r}: give a number")
            return row, titles
    raise ValueError(
        f"{path} has no header row with {' and '.join(map(repr, names))}. It begins "
        f"{_shown(rows[:2])}: name other columns, or give their numbers"
    )


def _meaning(cell: str) -> set[int]:
    """Return the groups of `_MEANINGS` that a title such as "text_de" names.

    Other cells name none.
    """
    words = re.findall(r"[^\W_]+", cell.casefold())
    if len(words) > 3 or _SENTENCE_END.search(cell):
        return set()
    words = [word for word in words if len(word) > 3 or not word.isascii() or " " not in cell]
    return {_TITLES[word] for word in words if word in _TITLES}  # "it is" holds no language code


def _are_titles(source: str, target: str) -> bool:
    """Return whether the cells are titles. "English" and "German" cannot be a translated pair."""
    first, second = _meaning(source), _meaning(target)
    return bool(first and second) and first != second


def _odd_first_row(rows: list[Row], indices: list[int]) -> Row | None:
    """Return the first row if it may be a header: it has no sentence, and is unlike the rest."""
    top, below = rows[0], rows[1:100]
    cells = [top.cell(index) for index in indices]
    if not all(cells) or any(map(_SENTENCE_END.search, cells)):
        return None
    names_a_language = any(cell.casefold() in _TITLES and len(cell.encode()) > 3 for cell in cells)
    ends = [bool(_SENTENCE_END.search(row.cell(index))) for row in below for index in indices]
    above_sentences = sum(ends) > max(0.9 * len(ends), 4)
    above_ids = {row.cell(0).isdecimal() for row in below} == {True} and not top.cell(0).isdecimal()
    return top if names_a_language or above_sentences or above_ids else None


def _require_an_obvious_choice(
    rows: list[Row], header: Row | None, indices: list[int], path: PathName
) -> None:
    """Raise an error if another column is just as likely to hold one of the languages."""
    all_indices = range(max(len(row.cells) for row in rows[:1000]))
    texts = [
        sum(map(_text_likeness, {row.cell(index) for row in rows[:1000]})) for index in all_indices
    ]
    least = min(texts[index] if index in all_indices else len(rows) for index in indices)
    other_text_columns = [
        index for index in all_indices if index not in indices and texts[index] > least / 2
    ]
    if any(_meaning(header.cell(index)) if header else True for index in other_text_columns):
        source, target = sorted(sorted(all_indices, key=lambda index: -texts[index])[:2])
        raise ValueError(
            f"which two columns of {path} hold the languages? It begins {_shown(rows[:3])}. "
            f"Give them, as in --source-column {source + 1} --target-column {target + 1}"
        )


def _text_likeness(cell: str) -> float:
    """Return how much a cell looks like a sentence. Ids and credits have digits more often."""
    return any(map(str.isalpha, cell)) * (0.1 if re.search(r"\d", cell) else 1)


def _shown(rows: list[Row]) -> str:
    return ", ".join(str([cell[:20] for cell in row.cells[:6]]) for row in rows)
