"""How a node presents itself: its name, its parents, and the user's line that made it."""

import functools
import inspect
import os
import sys
import warnings
import weakref
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..ops.mode import mode

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_FOLDERS = "ops", "engine", "transforms", "nn", "autograd", "porting"
_CHECKS = os.path.join(_PACKAGE, "testing", "")
_LIBRARY = (
    *(os.path.join(_PACKAGE, folder, "") for folder in _FOLDERS),
    *(os.path.join(_PACKAGE, file) for file in ("func.py", "linalg.py", "distributions.py")),
    os.path.join(_PACKAGE, "study", "tangents.py"),
    os.path.join(os.path.dirname(np.__file__), ""),
)
_CELL_FORMULAS = os.path.join("models", "recurrent.py")
_STOCK_CELLS = os.path.join(_PACKAGE, "porting", "cells.py")


@functools.cache
def is_library(file: str) -> bool:
    """Whether a file is ours or NumPy's, and so not where a user would look."""
    return file.startswith(_LIBRARY)


def _past_stock_cell(frame: FrameType) -> FrameType:
    """`nn.RNNCell` calls a formula in `models/`, but the user's line is the call of the cell."""
    caller = frame.f_back
    if caller is None or caller.f_code.co_filename != _STOCK_CELLS:
        return frame
    while is_library(caller.f_code.co_filename) and caller.f_back:
        caller = caller.f_back
    return caller


def warn(message: str) -> None:
    """Give a UserWarning that names the user's line."""
    frame, depth = sys._getframe(), 1
    while is_library(frame.f_code.co_filename) and frame.f_back:
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)


REFLECTED: list[Any] = []  # the ops behind 2 * x and its kin, where PyTorch lists x first


class AccumulateGrad:
    """PyTorch's name for the node of a leaf, as `next_functions` gives it."""

    next_functions = ()
    made: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()  # one for each leaf

    def __init__(self, leaf: Any) -> None:
        self.variable = leaf.keeper and leaf.keeper()  # None if nothing else holds the tensor

    def __repr__(self) -> str:
        return "<AccumulateGrad>"


class Placed:
    """The part of a node that only messages and pictures need."""

    __slots__ = ("code", "instruction", "modules", "outputs")
    code: CodeType
    instruction: int  # cheaper to note than the line number, which is seldom needed
    modules: tuple[Any, ...]
    outputs: list[Any]  # if it has several: a weak reference to the node that stands for each
    op: Any  # only a node that has one has a place
    sources: Any

    def note_place(self) -> None:
        """Remember the user's line that runs the op now, and the modules that are running."""
        frame = sys._getframe(5)  # past this, Node, apply, dispatch and __call__
        while is_library(frame.f_code.co_filename) and frame.f_back:
            frame = frame.f_back
        if frame.f_code.co_filename.endswith(_CELL_FORMULAS):
            frame = _past_stock_cell(frame)
        self.code, self.instruction, self.modules = frame.f_code, frame.f_lasti, mode.modules

    @property
    def line(self) -> str:
        """The user's "file:line" that ran the op."""
        if self.code.co_filename.startswith(_CHECKS):  # no user ran it, so point at the rule
            code = inspect.unwrap(getattr(self.op, "function", self.op).backward).__code__
            return f"{code.co_filename}:{code.co_firstlineno}"
        number = next(n for _, end, n in self.code.co_lines() if self.instruction < end)
        return f"{self.code.co_filename}:{number}"

    @property
    def name(self) -> str:
        """The op's name."""
        return self.op.name if self.op else "leaf"

    @property
    def origin(self) -> tuple[Any, int]:
        """The node of the op that made this value, and which of that op's outputs it is."""
        return (self.sources[0], self.index) if hasattr(self, "index") else (self, 0)

    @property
    def parents(self) -> list[tuple[Any, int] | None]:
        """Each input's `origin`, or None for a constant."""
        return [source and source.origin for source in self.sources]

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """`parents` in PyTorch's form, where a constant is (None, 0)."""
        pairs = []
        for parent in self.parents[:: -1 if self.op in REFLECTED else 1]:
            node, index = parent or (None, 0)
            if node is not None and node.op is None:
                node = AccumulateGrad.made.setdefault(node, AccumulateGrad(node))
            pairs.append((node, index))
        return tuple(pairs)

    def __repr__(self) -> str:
        return f"<{self.name}>"
