"""The pieces of a walkthrough page, as HTML. Every piece escapes the text that it is given."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib import resources
from typing import NewType

import numpy as np

from ..engine.arrays import Array
from .notation import token_label

Html = NewType("Html", str)  # text that is already escaped

TOP = 5  # how many of the likeliest next tokens are listed


def document(title: str, parts: Iterable[Html]) -> str:
    """Return a whole page. It has no script, and it needs no network."""
    style = resources.files(__package__).joinpath("walkthrough.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n"
        f"<h1>{escape(title)}</h1>\n{''.join(parts)}</html>\n"
    )


def section(title: str, *parts: Html, address: str = "") -> Html:
    """Return a card with a heading. A link can lead to its `address`."""
    anchor = f' id="{escape(address)}"' if address else ""
    return Html(f"<section{anchor}><h2>{escape(title)}</h2>{''.join(parts)}</section>\n")


def paragraph(text: str) -> Html:
    """Return a paragraph of plain text."""
    return Html(f"<p>{escape(text)}</p>")


def figure(caption: str, *parts: Html) -> Html:
    """Return the parts under a small caption."""
    return Html(f"<figure><figcaption>{escape(caption)}</figcaption>{''.join(parts)}</figure>")


def side_by_side(parts: Iterable[Html]) -> Html:
    """Put the parts in a row, which wraps on a narrow screen."""
    return Html(f'<div class="row">{"".join(parts)}</div>')


def token_row(tokens: Sequence[str], ids: Sequence[int] = (), *, mark_last: bool = False) -> Html:
    """Return a box for each token, with its id below it if there are `ids`."""
    below = [f"<small>{number}</small>" for number in ids] or [""] * len(tokens)
    boxes = "".join(f"<li>{_token(token)}{under}</li>" for token, under in zip(tokens, below))
    return Html(f'<ol class="tokens{" newest" * mark_last}">{boxes}</ol>')


def step_links(tokens: Sequence[str]) -> Html:
    """Return a link to each step, labelled with the token that the step chose."""
    links = (f'<li><a href="#step-{i}">{_token(token)}</a></li>' for i, token in enumerate(tokens))
    return Html(f'<ol class="tokens">{"".join(links)}</ol>')


def heat_table(
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    written: Callable[[float], str] = lambda weight: f"{100 * weight:.0f}",
    hidden: Array | None = None,
) -> Html:
    """Return a matrix whose cells are coloured by value. A `hidden` cell shows a cross."""
    is_hidden = np.broadcast_to(False if hidden is None else hidden, values.shape)

    def cell(value: float, is_masked: bool) -> str:
        if is_masked:
            return '<td class="masked">×</td>'
        sign = ' class="negative"' if value < 0 else ""
        return f'<td{sign} style="--heat:{min(abs(value), 1):.2f}">{written(value)}</td>'

    header = "".join(f"<th>{escape(column)}</th>" for column in columns)
    lines = (
        f"<tr><th>{escape(row)}</th>{''.join(map(cell, numbers, masks))}</tr>"
        for row, numbers, masks in zip(rows, values.tolist(), is_hidden.tolist(), strict=True)
    )
    table = f"<table><thead><tr><th></th>{header}</tr></thead>{''.join(lines)}</table>"
    return Html(f'<div class="matrix" tabindex="0">{table}</div>')


def likeliest(probabilities: Array, chosen: int, text_of: Callable[[int], str]) -> Html:
    """Return a bar for each of the likeliest tokens, and for the chosen one."""
    ids = dict.fromkeys([*np.argsort(-probabilities, kind="stable")[:TOP].tolist(), chosen])
    lines = (
        f"<tr><th>{_token(text_of(i))}</th>"
        f'<td class="bar"><div style="width:{probabilities[i]:.1%}"></div></td>'
        f"<td>{_percent(probabilities[i])}</td><td>{'← chosen' * (i == chosen)}</td></tr>"
        for i in ids
    )
    return Html(f'<table class="likeliest">{"".join(lines)}</table>')


def _percent(probability: float) -> str:
    return "&lt;0.1%" if probability < 0.0005 else f"{probability:.1%}"


def _token(text: str) -> str:
    return escape(token_label(text))
