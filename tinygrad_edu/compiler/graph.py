"""What the passes work on: a list of nodes, which read each other through views.

A node is an array that something computes. Its elements lie one after another, in C order.
A view says which of them to read. So reshaping, transposing, slicing and broadcasting only make
new views, and they cost nothing when the program runs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from ..engine.arrays import Array, Shape
from ..engine.dtypes import DType
from ..transforms.tracing.trace import Call


class Kind(Enum):
    """The primitives. A row is one line of elements along the last axis."""

    INPUT = auto()
    CONSTANT = auto()
    EMPTY = auto()  # memory that several STOREs fill, as for `cat`
    JOIN = auto()  # the memory of an EMPTY, after all of its STOREs have run
    MAP = auto()  # `formula` of the arguments, element by element
    GATHER = auto()  # the first argument, read at the offsets in the second
    STORE = auto()  # `base`, with the argument written at `target`, plus offsets if there are any
    REDUCE_ROW = auto()  # combines each row into one number, as a sum does
    REDUCE_COLUMN = auto()  # combines each block of `span` rows into one row
    MATMUL = auto()  # the product of two matrices, laid out as `target`
    CHECK = auto()  # the argument's integers, after a check that they are within `bounds`
    CALL = auto()  # an op that Python runs as it is
    RESULT = auto()  # one of that op's outputs
    OUTPUT = auto()  # the last node, whose arguments the program returns


# The kinds that can share a loop over rows, and the kinds that need no code at all.
FUSABLE = {Kind.MAP, Kind.GATHER, Kind.STORE, Kind.REDUCE_ROW, Kind.REDUCE_COLUMN}
PASSIVE = {Kind.INPUT, Kind.CONSTANT, Kind.EMPTY, Kind.JOIN, Kind.RESULT, Kind.OUTPUT}
EXTERNAL = {Kind.INPUT, Kind.CONSTANT, Kind.RESULT}  # their memory is not ours to write to


class Unsupported(Exception):
    """An op cannot be written in primitives. It will be called as it is."""


@dataclass(eq=False, slots=True)
class Node:
    """One primitive and the array that it computes. This is not the `Node` of `core.py`."""

    kind: Kind
    shape: Shape
    dtype: DType
    args: list[View] = field(default_factory=list)
    formula: str = ""  # a Python expression, with {0}, {1} and so on for the operands
    origin: str = ""  # the name of the op that this node comes from
    base: Node | None = None  # the node whose memory this one updates in place
    after: list[Node] = field(default_factory=list)  # other nodes that must run before this one
    target: View | None = None  # where a STORE or a MATMUL writes
    span: int = 0  # if not 0, one thread must do each block of this many rows
    value: Array | None = None  # of a constant
    call: Call | None = None  # the traced op that a CALL runs
    position: int = 0  # of a result, among the outputs of its call
    bounds: tuple[int, int] = (0, 0)  # a CHECK requires bounds[0] <= x < bounds[1]
    raise_error: Callable[[Array], object] | None = None  # for integers that are out of bounds

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def loop_shape(self) -> Shape:
        """The shape that the node's loops run over."""
        return self.shape if self.kind is Kind.MAP else self.args[0].shape

    @property
    def rows(self) -> int:
        return math.prod(self.loop_shape[:-1])

    @property
    def width(self) -> int:
        return self.loop_shape[-1]

    @property
    def updates_input(self) -> bool:
        return self.base is not None and self.base.kind is Kind.INPUT

    @property
    def stores_at_offsets(self) -> bool:
        """Whether it is x[ids] = values. Then two rows may write to the same place."""
        return self.kind is Kind.STORE and len(self.args) > 1

    @property
    def dependencies(self) -> list[Node]:
        return [*(x.node for x in self.args), *self.after, *([self.base] if self.base else [])]

    @property
    def view(self) -> View:
        """All of the node."""
        return View(self, self.shape, dense_strides(self.shape))


@dataclass(frozen=True, slots=True)
class View:
    """Element (i, j) of a view is node[offset + i * strides[0] + j * strides[1]]."""

    node: Node
    shape: Shape
    strides: Shape  # 0 for an axis that is broadcast, or has size 1
    offset: int = 0

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        return self.strides == dense_strides(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it has all of the node's elements, in their order."""
        return self.size == self.node.size and self.is_contiguous

    @property
    def row_axes(self) -> list[tuple[int, int]]:
        """The (size, stride) pairs of all axes but the last, merged where that is possible."""
        return merged_axes(self.shape[:-1], self.strides[:-1])

    @property
    def memory_order(self) -> list[int]:
        """The axes, from the largest stride to the smallest. Broadcast axes keep their places."""
        moving = [axis for axis, stride in enumerate(self.strides) if stride]
        by_stride = iter(sorted(moving, key=lambda axis: -abs(self.strides[axis])))
        return [next(by_stride) if stride else axis for axis, stride in enumerate(self.strides)]

    def permute(self, order: Sequence[int]) -> View:
        shape, strides = (tuple(x[axis] for axis in order) for x in (self.shape, self.strides))
        return View(self.node, shape, strides, self.offset)

    def unpermute(self, order: Sequence[int]) -> View:
        return self.permute([order.index(axis) for axis in range(len(order))])

    def broadcast_to(self, shape: Shape) -> View:
        added = len(shape) - len(self.shape)
        if added < 0 or any(old not in (1, new) for old, new in zip(self.shape, shape[added:])):
            raise Unsupported(f"{self.shape} does not broadcast to {shape}")
        return View(self.node, shape, (0,) * added + self.strides, self.offset)

    def reshape(self, shape: Shape) -> View | None:
        """The view in another shape, or None if no strides can describe that."""
        axes, strides = merged_axes(self.shape, self.strides), []
        left, stride = 1, 0  # the part of the old axis that no new axis has taken yet
        for size in reversed(shape):
            if size > 1 and left == 1:
                left, stride = axes.pop()
            if left % size:
                return None
            strides.append(stride if size > 1 else 0)
            left, stride = left // size, stride * size
        return View(self.node, shape, tuple(reversed(strides)), self.offset)

    def slice(self, axis: int, part: slice) -> View:
        picked = range(self.shape[axis])[part]
        shape, strides = list(self.shape), list(self.strides)
        shape[axis] = len(picked)
        strides[axis] *= picked.step if len(picked) > 1 else 0
        offset = self.offset + picked.start * self.strides[axis]
        return View(self.node, tuple(shape), tuple(strides), offset)

    def array(self, memory: Array, start: int = 0) -> Array:
        """The view as a NumPy array, if the node begins at byte `start` of `memory`."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, memory, start + self.offset * size, strides)

    @property
    def constant(self) -> Array | None:
        """The numbers, if they are known already."""
        return None if self.node.value is None else self.array(self.node.value)


def dense_strides(shape: Shape) -> Shape:
    """The strides of C order."""
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride if size > 1 else 0)
        stride *= size
    return tuple(reversed(strides))


def merged_axes(shape: Shape, strides: Shape) -> list[tuple[int, int]]:
    """The fewest (size, stride) pairs that visit the same elements in the same order."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides):
        if size > 1 and axes and axes[-1][1] == size * stride:
            axes[-1] = (axes[-1][0] * size, stride)
        elif size > 1:
            axes.append((size, stride))
    return axes


def readers_of(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each node, the nodes that depend on it, in order and once for each use."""
    readers = defaultdict(list)
    for node in nodes:
        for dependency in node.dependencies:
            readers[dependency].append(node)
    return readers


def without_dead_code(nodes: Sequence[Node]) -> list[Node]:
    """Keep the outputs, the checks and the calls with an effect, and all that they depend on."""
    needed: set[Node] = set()
    for node in reversed(nodes):
        has_effect = node.call is not None and node.call.has_effect
        if node in needed or has_effect or node.kind in (Kind.OUTPUT, Kind.CHECK, Kind.INPUT):
            needed.update([node, *node.dependencies])
    return [node for node in nodes if node in needed]
