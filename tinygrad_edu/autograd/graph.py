"""The graph: a node for each op that ran, pointing back at the nodes that made its inputs."""

import itertools
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from ..ops.op import Op
from .mode import mode

Source = tuple["Node", int]  # where a value came from: a node, and which of its outputs
Gradient = Any  # an array; or a Tensor, when the backward pass is itself being recorded

clock = itertools.count()  # ticks for every node and for every in-place write

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LIBRARY = tuple(os.path.join(_PACKAGE, folder, "") for folder in ("ops", "autograd", "nn"))


class GraphError(RuntimeError):
    """The graph cannot give the right gradient."""


class Node:
    """One call of an op, with its arrays as they were then. A leaf has a node with no op.

    Nodes point only at older nodes, and at tensors only weakly. So the graph has no cycles, and
    it goes away with the last tensor that was computed from it.
    """

    __slots__ = (
        "code",
        "hooks",
        "inputs",
        "instruction",
        "keepers",
        "modules",
        "op",
        "output",
        "output_count",
        "parents",
        "saved",
        "time",
    )

    def __init__(
        self,
        op: Op | None = None,
        parents: Sequence[Source | None] = (),
        inputs: Sequence[Any] = (),
        output: Any = None,
        saved: dict[str, Any] | None = None,
    ) -> None:
        self.op = op
        self.parents = parents  # one for each input; None if that input needs no gradient
        self.inputs = inputs
        self.output = output  # an array, or a tuple of them
        self.output_count = len(output) if isinstance(output, tuple) else 1
        self.saved = saved or {}  # the intermediates that forward handed back
        self.time = next(clock)
        # By output: functions that see its gradient, and the tensor that keeps it as `.grad`.
        self.hooks: dict[int, list[Callable[[Gradient], Gradient]]] = {}
        self.keepers: dict[int, weakref.ref[Any]] = {}

        # Where it ran, for messages and pictures: the innermost call from outside the library.
        self.modules = mode.modules
        frame = sys._getframe(2)
        while frame.f_code.co_filename.startswith(_LIBRARY) and frame.f_back:
            frame = frame.f_back
        self.code: CodeType = frame.f_code
        self.instruction = frame.f_lasti  # cheaper than the line number, which is seldom needed

    @property
    def line(self) -> str:
        """The user's "file:line" that ran the op."""
        number = next(n for _, end, n in self.code.co_lines() if self.instruction < end)
        return f"{self.code.co_filename}:{number}"

    @property
    def name(self) -> str:
        """The op's name."""
        return self.op.name if self.op else "leaf"

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def free(self) -> None:
        """Let go of the arrays. The parents stay, so that a later pass can tell what it lacks."""
        self.inputs, self.output, self.saved = (), None, {}
