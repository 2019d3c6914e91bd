"""Which columns of a table hold the two languages, and where its header ends."""

import re

from .tables import Row
from .text import PathName

# What headers call a column. The words between two commas mean the same.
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
    """The places of the source and the target, counted from 0, and the header if there is one."""
    columns = given[0] or "1", given[1] or "2"
    names = [column for column in columns if not column.removeprefix("-").isdecimal()]
    header, titles = _row_with(names, rows, path) if names else (None, [])
    places = [titles.index(c.casefold()) if c in names else int(c) - 1 for c in columns]
    if min(places) < 0 or places[0] == places[1]:
        raise ValueError(f"expected two different columns, counted from 1, but got {columns}")
    if not header and skip_rows != 0:
        full = [row for row in rows[:10] if all(map(row.cell, places))]  # a title has one cell
        titled = [row for row in full if _are_titles(*map(row.cell, places))]
        header = titled[0] if titled and titled[0] is full[0] else None
        doubtful = titled[0] if titled else _odd_first_row(rows, places)
    if not all(given):
        _require_an_obvious_choice(rows, header, places, path)
    if not header and skip_rows is None and doubtful:
        raise ValueError(
            f"{path}, line {doubtful.line} could be a header or a pair: {_shown([doubtful])}. "
            f"Give --skip-rows {doubtful.line} for a header, or --skip-rows 0 for a pair"
        )
    return places, header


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
    """What a title such as "English sentence" or "text_de" names. Any other cell names nothing."""
    words = re.findall(r"[^\W_]+", cell.casefold())
    if len(words) > 3 or _SENTENCE_END.search(cell):
        return set()
    words = [word for word in words if len(word) > 3 or not word.isascii() or " " not in cell]
    return {_TITLES[word] for word in words if word in _TITLES}  # "it is" holds no language code


def _are_titles(source: str, target: str) -> bool:
    """Cells that name different things, as "English" and "German" do, are no translation."""
    first, second = _meaning(source), _meaning(target)
    return bool(first and second) and first != second


def _odd_first_row(rows: list[Row], places: list[int]) -> Row | None:
    """The first row, if it holds no sentence and differs from the rest as a header would."""
    top, below = rows[0], rows[1:100]
    cells = [top.cell(place) for place in places]
    if not all(cells) or any(map(_SENTENCE_END.search, cells)):
        return None
    names_a_language = any(cell.casefold() in _TITLES and len(cell.encode()) > 3 for cell in cells)
    ends = [bool(_SENTENCE_END.search(row.cell(place))) for row in below for place in places]
    above_sentences = sum(ends) > max(0.9 * len(ends), 4)
    above_ids = {row.cell(0).isdecimal() for row in below} == {True} and not top.cell(0).isdecimal()
    return top if names_a_language or above_sentences or above_ids else None


def _require_an_obvious_choice(
    rows: list[Row], header: Row | None, places: list[int], path: PathName
) -> None:
    """Refuse if another column could as well hold a language."""
    everywhere = range(max(len(row.cells) for row in rows[:1000]))
    texts = [sum(map(_as_text, {row.cell(place) for row in rows[:1000]})) for place in everywhere]
    least = min(texts[place] if place in everywhere else len(rows) for place in places)
    rivals = [place for place in everywhere if place not in places and texts[place] > least / 2]
    if any(_meaning(header.cell(place)) if header else True for place in rivals):
        source, target = sorted(sorted(everywhere, key=lambda place: -texts[place])[:2])
        raise ValueError(
            f"which two columns of {path} hold the languages? It begins {_shown(rows[:3])}. "
            f"Give them, as in --source-column {source + 1} --target-column {target + 1}"
        )


def _as_text(cell: str) -> float:
    """How much a cell looks like a sentence. Ids and credits have digits, and sentences seldom."""
    return any(map(str.isalpha, cell)) * (0.1 if re.search(r"\d", cell) else 1)


def _shown(rows: list[Row]) -> str:
    return ", ".join(str([cell[:20] for cell in row.cells[:6]]) for row in rows)
