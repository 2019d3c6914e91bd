"""Prepares the stepper's arrays, which the page draws as tables and heat maps."""

import math
import re
from collections.abc import Collection

import numpy as np

from ..engine.arrays import Array
from .notation import SMALL, format_array, number, subscript
from .sections import Row

MAX_NUMBERS = 4096  # the most numbers that a page holds of one array
MAX_PAGE_NUMBERS = 300_000  # the most for all arrays together, which is about 2.5 MB


class PageArrays:
    """Collects the large arrays of a page, so that the page holds each of them once."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._indices: dict[int, int] = {}

    def row(self, row: Row) -> tuple[object, ...]:
        """Return a row's margin, text and kind, and then any table and the index of any heat map.

        A matrix in the text becomes a table, which the page can wrap by columns.
        """
        text, array, table, index = row.text, row.array, None, None
        if isinstance(array, np.ndarray):
            lines = format_array(array).split("\n")
            if lines[1:] and f"{lines[0]}\n" in text:
                left, right = text.partition(f"{lines[0]}\n")[0], text.rpartition(lines[-1])[2]
                text, table = f"{left}(shape {array.shape}){right}", _cells(array)
            elif "\n" in text:  # a table of tokens, whose cells are two or more spaces apart
                text, *lines = text.split("\n")
                table = [re.split(" {2,}", line.strip()) for line in lines]
                if len(table[0]) < max(map(len, table)):  # a header, with an empty corner
                    table[0].insert(0, "")
            if array.size > SMALL:
                index = self._indices.setdefault(id(array), len(self._arrays))
                self._arrays += [array] * (index == len(self._arrays))
        drawn = (table, index) if table or index is not None else ()
        return row.margin, text, row.kind, *drawn

    def data(self) -> list[dict[str, object]]:
        """Return the numbers of each array that a row has used, or of its first part."""
        limit = _limit([array.size for array in self._arrays])
        return [_numbers(array, limit) for array in self._arrays]


def _cells(array: Array) -> list[list[str]]:
    """Return a table with a row for each vector along the last axis, labelled by index."""
    rows = [
        [", ".join(map(str, at)), *map(number, array[at])] for at in np.ndindex(array.shape[:-1])
    ]
    return [["", *map(str, range(array.shape[-1]))], *rows]


def _limit(sizes: Collection[int]) -> int:
    """Return how many numbers of each array fit on the page."""
    limit = MAX_NUMBERS
    while limit > SMALL and sum(min(size, limit) for size in sizes) > MAX_PAGE_NUMBERS:
        limit //= 2
    return limit


def _numbers(array: Array, limit: int) -> dict[str, object]:
    shape = list(array.shape)
    while math.prod(shape) > limit:  # shorten the leading axes first, to keep a matrix whole
        leading = (axis for axis, size in enumerate(shape[:-2]) if size > 1)
        axis = next(leading, shape.index(max(shape)))
        shape[axis] = (shape[axis] + 1) // 2
    key = tuple(slice(n if n < size else None) for n, size in zip(shape, array.shape))
    part = array[key]
    format_number = "{:.4g}".format if array.dtype.kind == "f" else str
    return {
        "shape": shape,
        "part": subscript(key) if part.size < array.size else "",
        "numbers": " ".join(map(format_number, part.ravel().tolist())),
    }
