"""Records the ops of a forward pass as a graph, with the names that the source gives its values.

The engine's own graph leaves out whatever needs no gradient, such as masks and frozen layers. So
an observer builds a graph of the same nodes, in which every op appears.
"""

import sys
import traceback
import weakref
from collections.abc import Callable, Sequence
from itertools import takewhile
from types import FrameType
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.graph import EAGER, Node, OutputNode, output_nodes
from ..engine.history import changed_since
from ..engine.interpreter import Observer, Tracer, raw_array
from ..engine.locations import is_library
from ..engine.mode import mode, switch
from ..engine.op import Operand, call_reference
from ..engine.traits import OpTraits, as_tuple, map_outputs
from ..engine.trees import leaves
from ..nn import Module
from ..ops.fused.attention import FastAttention
from .steps import is_parameter
from .trace import RECURRENT_OPS

# These fused ops run as their formulas, because a student wants to see the scores and the gates.
OPENED_OPS = FastAttention, *RECURRENT_OPS


class Source(NamedTuple):
    """Where a tensor comes from: its node (None for a constant), and its values."""

    node: Node | None
    array: Array

    @property
    def key(self) -> Node | int:
        return self.node or id(self.array)


class Variable(NamedTuple):
    """A variable of the source code that held a tensor."""

    name: str
    source: Source
    is_assigned: bool  # False if it is only a parameter of a function that got the tensor later


def new_node(
    op: OpTraits, parents: Sequence[Node | None], arrays: Sequence[object], output: object
) -> tuple[Node, Sequence[Node]]:
    """Return a node for an observed call, and the node of each of its outputs."""
    node = Node(EAGER, op, parents, arrays, output)
    if type(output) is not tuple:
        return node, [node]
    outputs = [OutputNode(node, i) for i in range(len(output))]
    node.output_nodes = list(map(weakref.ref, outputs))
    return node, outputs


class Recording(Observer):
    """Calls `function(*inputs)`, and keeps its `result`, its `ops` and its `variables`."""

    def __init__(self, function: Callable[..., object], inputs: Sequence[object]) -> None:
        super().__init__()
        self.ops: list[Node] = []  # in the order in which they ran
        self.batched: set[Node] = set()  # the ops inside `vmap`, whose arrays have one more axis
        self.variables: dict[Node | int, Variable] = {}  # by `Source.key`
        # The keys are ids of arrays. We keep the arrays too, so that Python cannot reuse their ids.
        self._results: dict[int, tuple[Array, Source]] = {}
        self._frames: list[FrameType] = []  # those that led to the latest op, the innermost first
        self._makers: dict[Node, list[FrameType]] = {}  # the same for each op
        with self:
            self.result = function(*inputs)
        self._read_variables(self._frames)
        self._frames, self._makers = [], {}
        self.ends = [self.source(y) for y in leaves(self.result) if isinstance(y, Tracer)]

    def forward(self, op: OpTraits, inputs: Sequence[Operand]) -> Operand:
        if isinstance(op, OPENED_OPS) and op.reference is not None:
            with switch("interpreters", (*mode.interpreters, self)):
                return call_reference(op, inputs)
        # A result is assigned to its variable only after its op has returned. So we look now at the
        # functions that led to the op before, even if they have ended since.
        stack = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        inside = takewhile(lambda frame: frame.f_code is not Recording.__init__.__code__, stack)
        frames = list(filter(_is_model_code, inside))
        self._read_variables([*self._frames, *reversed(frames)])
        self._frames = frames

        given = [None if x is None else self.source(x) for x in inputs]
        result = op(*inputs)
        parents, arrays = [x and x.node for x in given], [x and x.array for x in given]
        # The copy keeps these values, whatever the model writes in place later.
        copies = map_outputs(lambda y: np.array(raw_array(y)), result)
        node, outputs = new_node(op, parents, arrays, copies)
        self.ops.append(node)
        if any(y.ndim != raw_array(y).ndim for y in as_tuple(result)):
            self.batched.add(node)
        self._makers[node] = frames
        for y, output, copy in zip(as_tuple(result), outputs, as_tuple(copies)):
            self._results[id(raw_array(y))] = raw_array(y), Source(output, copy)
        return result

    def source(self, x: Operand) -> Source:
        """Return the op's result that x holds now. Otherwise x is a parameter or a constant."""
        array = raw_array(x)
        _, made = self._results.get(id(array), (None, None))
        if made and made.node and not changed_since(array, made.node.time):
            return made
        # `x += y` computes x + y, and then copies that result into x's memory.
        if self.ops and isinstance(x, Tracer) and changed_since(array, self.ops[-1].time):
            last = self.ops[-1]
            if type(last.output) is not tuple and np.array_equal(array, last.output, True):
                made = Source(output_nodes(last)[0], last.output)
                self._results[id(array)] = array, made
                return made
        if made and np.array_equal(array, made.array, True):
            return made
        node = x._node if isinstance(x, Tracer) else None
        return Source(node if is_parameter(node) else None, np.asarray(array))

    def _read_variables(self, frames: list[FrameType]) -> None:
        for frame in dict.fromkeys(frames):
            for name, x in list(frame.f_locals.items()):
                if not isinstance(x, Tracer) or name.startswith(("_", ".")):
                    continue
                source = self.source(x)
                makers = self._makers.get(source.node.origin[0], []) if source.node else []
                is_assigned = frame in makers
                # A stock layer calls whatever it gets "input", which says nothing.
                is_stock = is_library(frame.f_code.co_filename)
                if is_stock and source.node and (name == "input" or not is_assigned):
                    continue
                known = self.variables.get(source.key)
                if known is None or is_assigned > known.is_assigned:
                    self.variables[source.key] = Variable(name, source, is_assigned)


def _is_model_code(frame: FrameType) -> bool:
    """Whether the frame runs the user's code, one of our models, or a stock layer's `forward`."""
    if not is_library(frame.f_code.co_filename):
        return True
    return frame.f_code.co_name == "forward" and isinstance(frame.f_locals.get("self"), Module)
