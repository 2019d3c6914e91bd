"""Formats arrays and op calls as text."""

import math
import re
import sys
import unicodedata
from typing import Any

import numpy as np

from ..autograd.function import FunctionOp
from ..engine.history import Overwritten
from ..engine.indexing import Index
from ..engine.keys import filled
from ..engine.op import Op
from .names import printable
from .steps import Step, Use, Value
from .token_axes import Axes
from .trace import norm

SMALL = 16  # a tensor with more elements shows its shape and norm
MAX_ROWS, MAX_COLUMNS = 12, 6  # of a table whose rows are tokens


def number(x: Any) -> str:
    """Format a float with four significant digits. An integer or a bool is written exactly."""
    return (
        f"{x + 0.0:.4g}" if np.asarray(x).dtype.kind == "f" else str(x)
    )  # adding 0 turns -0 into 0


def format_array(array: Any) -> str:
    """Format a small array's values in aligned columns, or a large array's shape and norm."""
    if isinstance(array, Overwritten):
        return f"(shape {array.shape}, changed in place since)"
    array = np.asarray(array)
    if not 0 < array.size <= SMALL:
        return f"(shape {array.shape}, norm {number(norm(array))})"
    has_rows = array.ndim > 1 and array.size > array.shape[-1]
    width = max(len(number(x)) for x in array.flat) if has_rows else 0
    formatter: Any = {"all": lambda x: number(x).rjust(width)}
    text = np.array2string(array, sys.maxsize, separator=", ", formatter=formatter, threshold=SMALL)
    return re.sub("\n+", "\n", text)


def format_by_token(array: Any, axes: Axes) -> str:
    """Format an array as a table with a row for each token, if one of its axes has tokens."""
    labelled = sorted(axis for axis in axes if axis is not None)[-2:]
    if not labelled or isinstance(array, Overwritten) or not array.size:
        token = f"  at the token {axes[None][0].text!r}" if None in axes else ""
        return format_array(array) + token
    others = [axis for axis in range(array.ndim) if axis not in labelled]
    shown = [*labelled, *reversed(others)][:2]  # the axes of the rows and the columns
    key = tuple(slice(None) if axis in shown else 0 for axis in range(array.ndim))
    table = array[key].T if shown != sorted(shown) else array[key]
    table = table.reshape(len(table), -1)
    texts = [[token_label(token.text) for token in axes[axis]] for axis in labelled]
    width = MAX_ROWS if texts[1:] else MAX_COLUMNS
    more = ["…"] * (table.shape[1] > width)
    lines = [["", *header[:width], *more] for header in texts[1:]]
    for text, row in zip(texts[0][:MAX_ROWS], table):
        lines.append([text, *map(number, row[:width]), *more])
    widths = [max(map(_screen_width, column)) for column in zip(*lines)]
    rows = [
        "  ".join(" " * (size - _screen_width(cell)) + cell for cell, size in zip(line, widths))
        for line in lines
    ]
    rows += [f"and {len(table) - MAX_ROWS:,} more tokens"] * (len(table) > MAX_ROWS)
    part = f", of which this is {subscript(key)}" if table.size < array.size else ""
    return "\n".join([f"shape {array.shape}{part}", *rows])


def token_label(text: str) -> str:
    """Make a token's spaces and line breaks visible."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace(" ", "␣")


def _screen_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def format_briefly(array: Any, *, by_norm: bool = False) -> str:
    """Format an array for a box or a list: up to three numbers, or else its shape or norm."""
    fits = 0 < math.prod(array.shape) <= 3 and math.prod(array.shape[:-1]) == 1
    if fits and not isinstance(array, Overwritten):
        return format_array(array)
    return f"norm {number(norm(array))}" if by_norm else f"shape {array.shape}"


def with_prefix(left: str, right: str) -> str:
    """Join `left` and `right`, and indent the later lines of `right` to align with its first."""
    return left + right.replace("\n", "\n" + " " * len(left))


def label(value: Value) -> str:
    """Return the value's name, or the number itself if it is an unnamed scalar."""
    return value.name or printable(format_array(value.array))


def input_label(use: Use) -> str:
    """Return the label of an input, marked if it was reshaped on its way to the op."""
    return use.written.format(label(use.value))


def subscript(key: object) -> str:
    """Format an index as it is written in Python, such as `[1, 2:4]`."""

    def written(item: Any) -> str:
        if isinstance(item, slice):
            ends = ["" if n is None else str(n) for n in (item.start, item.stop, item.step)]
            return ":".join(ends).removesuffix(":")
        if item is not ... and np.ndim(item):
            return str(np.asarray(item).tolist()) if np.size(item) <= 8 else "indices"
        return "..." if item is ... else str(item)

    text = ", ".join(map(written, key if isinstance(key, tuple) else (key,)))
    return f"[{text.removesuffix(', ...')}]"


def results(step: Step) -> str:
    """Return the names of the step's results."""
    return printable(", ".join(value.name for value in step.outputs))


def op_name(step: Step) -> str:
    """Return the name of the op, or of the folded module."""
    return printable((step.modules[-1] or "module") if step.is_folded else step.node.name)


def call(step: Step, *, settings: bool = True) -> str:
    """Format the step as a line of code, such as `v2 = softmax(v1, dim=0)`."""
    arguments = [input_label(use) for use in step.inputs if not step.hides(use.value.node)]
    if step.hidden_inputs and not step.is_folded:
        arguments.insert(0, f"{step.hidden_inputs:,} inputs not shown")
    op = None if step.is_folded else step.node.op._original
    if isinstance(op, Index):
        return f"{results(step)} = {arguments[0]}{subscript(filled(op.key, step.node.inputs[1:]))}"
    if op and op.symbol:
        arguments = [f"({text})" if text.startswith("-") else text for text in arguments]
        return f"{results(step)} = {op.symbol.format(*arguments)}"
    if op and settings and not isinstance(op, FunctionOp):
        arguments += _settings(op)
    return f"{results(step)} = {op_name(step)}({', '.join(arguments)})"


def _settings(op: Op) -> list[str]:
    """Format the op's attributes that are numbers or strings, except flags that are False."""
    settings = []
    for name, setting in vars(op).items():
        parts = setting if isinstance(setting, tuple | list) else [setting]
        is_plain = all(isinstance(part, int | float | str) for part in parts)
        if is_plain and setting is not False and name != "__doc__":
            text = number(setting) if isinstance(setting, float) else repr(setting)
            settings.append(printable(f"{name}={text}"))
    return settings
