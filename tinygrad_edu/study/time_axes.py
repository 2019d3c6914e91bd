"""Finds the time axis of tensors that hold a whole sequence, as the input of a parallel scan does.

An axis is a time axis if a scan runs along it. The tensors before and after the scan get it too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..engine.graph import Node
from ..engine.indexing import Index
from ..ops.reductions import Cumsum
from .loops import is_recurrent
from .token_axes import result_axis

MIN_LENGTH = 4  # a shorter axis shows no trend
ROUNDS = 3  # a parallel scan slices one axis in at least this many ways, one after another

NodeAxis = tuple[Node, int]


def time_axes_of(nodes: Sequence[Node]) -> dict[Node, int]:
    """Map each node that has a time axis to that axis. `nodes` is the graph in forward order."""
    waiting = [(op, op.op.dims[0]) for op in nodes if isinstance(op.op, Cumsum)]
    waiting += [*_parallel_scans(nodes), *_loops(nodes)]
    neighbours = _same_axes(nodes) if waiting else {}
    found = set(waiting)
    while waiting:
        new = set(neighbours.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    # Of two time axes, as in a matrix of decays, the first one counts.
    return dict(sorted(found, key=lambda pair: -pair[1]))


def _same_axes(nodes: Sequence[Node]) -> dict[NodeAxis, list[NodeAxis]]:
    """Link each axis of each op's inputs with the axis that it becomes in the result."""
    neighbours = defaultdict(list)
    for op in (node for node in nodes if node.op and isinstance(node.output, np.ndarray)):
        for position, (parent, x) in enumerate(zip(op.parents, op.inputs)):
            for axis, size in enumerate(x.shape if parent else ()):
                if size > 1 and (new := result_axis(op, position, axis)) is not None:
                    neighbours[parent, axis].append((op, new))
                    neighbours[op, new].append((parent, axis))
    return neighbours


def _indexed_axis(node: Node) -> tuple[int, int | slice] | None:
    """Return the axis and the index, if the op takes a position or a slice of a single axis."""
    if not isinstance(node.op, Index) or len(node.inputs) > 1:
        return None
    shape, key = node.inputs[0].shape, [item for item in node.op.key if item is not None]
    if ... in key:
        at = key.index(...)
        key[at : at + 1] = [slice(None)] * (len(shape) - len(key) + 1)
    taken = [
        (axis, item)
        for axis, (item, size) in enumerate(zip(key, shape))
        if not isinstance(item, slice) or len(range(size)[item]) < size
    ]
    return taken[0] if len(taken) == 1 else None


def _parallel_scans(nodes: Sequence[Node]) -> Iterator[NodeAxis]:
    """Find the axes that are sliced again and again, each time with another shift or length."""
    # For each node and axis: the most different slices on one path to that node.
    rounds: dict[Node, dict[int, frozenset[tuple[int, range]]]] = {}
    for node in nodes:
        pairs = (pair for parent in node.parents for pair in rounds.get(parent, {}).items())
        longest = dict(sorted(pairs, key=lambda pair: len(pair[1])))
        if (indexed := _indexed_axis(node)) and isinstance(indexed[1], slice):
            axis, size = indexed[0], node.inputs[0].shape[indexed[0]]
            slices = longest.get(axis, frozenset()) | {(size, range(size)[indexed[1]])}
            if len(slices) >= ROUNDS:
                yield node.parents[0], axis
            else:
                longest[axis] = slices
        if longest:
            rounds[node] = longest


def _loops(nodes: Sequence[Node]) -> Iterator[NodeAxis]:
    """Find the axes from which a recurrence reads one position at a time, as in `x[:, t]`."""
    reads: dict[NodeAxis, dict[int, Node]] = defaultdict(dict)
    for node in nodes:
        if (indexed := _indexed_axis(node)) and isinstance(indexed[1], int):
            reads[node.parents[0], indexed[0]].setdefault(indexed[1], node)
    for node_axis, runs in reads.items():
        if len(runs) >= MIN_LENGTH and is_recurrent(nodes, list(runs.values())):
            yield node_axis
