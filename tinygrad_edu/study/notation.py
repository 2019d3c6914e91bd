"""How arrays and calls are written."""

import math
import re
import sys
from typing import Any

import numpy as np

from ..autograd.function import FunctionOp
from ..engine.history import Overwritten
from ..engine.indexing import Index
from ..engine.keys import filled
from ..engine.op import Op
from .names import printable
from .steps import Step, Value
from .trace import norm

SMALL = 16  # a tensor with more elements shows its shape and norm


def number(x: Any) -> str:
    """Four significant digits. An index or a mask is exact."""
    return f"{x + 0.0:.4g}" if np.asarray(x).dtype.kind == "f" else str(x)  # -0 + 0 is 0


def in_full(array: Any) -> str:
    """A small array's values, in aligned columns; a large one's shape and norm."""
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


def in_brief(array: Any, *, by_norm: bool = False) -> str:
    """For a box or a list: up to three numbers in a row, or else the shape or the norm."""
    fits = 0 < math.prod(array.shape) <= 3 and math.prod(array.shape[:-1]) == 1
    if fits and not isinstance(array, Overwritten):
        return in_full(array)
    return f"norm {number(norm(array))}" if by_norm else f"shape {array.shape}"


def beside(left: str, right: str) -> str:
    """`left`, then `right`, whose further lines stay in their columns."""
    return left + right.replace("\n", "\n" + " " * len(left))


def label(value: Value) -> str:
    """A value's name. A bare number stands for itself."""
    return value.name or printable(in_full(value.array))


def subscript(key: Any) -> str:
    """An index, as it is written between brackets."""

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
    """The names of what the step made."""
    return printable(", ".join(value.name for value in step.outputs))


def doer(step: Step) -> str:
    """The name of the op, or of the folded module."""
    return printable((step.modules[-1] or "module") if step.is_folded else step.node.name)


def call(step: Step, *, settings: bool = True) -> str:
    """The step as a line of code: `v2 = softmax(v1, dim=0)`."""
    arguments = [label(use.value) for use in step.inputs if not step.hides(use.value.source)]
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
    return f"{results(step)} = {doer(step)}({', '.join(arguments)})"


def _settings(op: Op) -> list[str]:
    """Those of the op's attributes that are plain and in effect."""
    settings = []
    for name, setting in vars(op).items():
        parts = setting if isinstance(setting, tuple | list) else [setting]
        is_plain = all(isinstance(part, int | float | str) for part in parts)
        if is_plain and setting is not False and name != "__doc__":
            text = number(setting) if isinstance(setting, float) else repr(setting)
            settings.append(printable(f"{name}={text}"))
    return settings
