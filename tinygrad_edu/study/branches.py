"""Tells the main path of a gradient from the branches beside it."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..engine.graph import Node, output_nodes
from .trace import Trace, norm

SMALL_FACTOR = 0.01  # a branch that is multiplied by at most this is meant to be small
# These ops may stand between a branch's factor and the sum that joins the branch to the rest.
_BEFORE_THE_SUM = "dropout", "mul", "div", "reshape", "permute", "sum"


def rms(x: ArrayLike) -> float:
    """Return the root mean square of x."""
    return norm(x) / math.sqrt(np.size(x) or 1)


def descendants(trace: Trace, nodes: Iterable[Node]) -> set[Node]:
    """Return these nodes and every node that depends on them."""
    found = set(nodes)
    for node in reversed(trace.nodes):
        if not found.isdisjoint(node.parents):
            found.add(node)
    return found


def main_path(trace: Trace, op: Node) -> Iterator[Node]:
    """Walk from an op to the loss, always to the op that contributed most to the gradient."""
    while True:
        yield op
        sizes = [pair for out in output_nodes(op) for pair in trace.recorder.sizes.get(out, ())]
        if not sizes:
            return
        op = max(sizes, key=lambda pair: pair[1])[0]


def is_branch_scale(trace: Trace, op: Node) -> bool:
    """Whether the op scales down one term of a sum, as LayerScale does in x + gamma * f(x)."""
    if not _has_small_factor(trace, op):
        return False
    for term, reader in pairwise(main_path(trace, op)):
        if reader.name in ("add", "sub"):
            out, inputs, _ = trace.arrays[reader]
            others = (x for parent, x in zip(reader.parents, inputs) if parent is not term)
            return any(np.shape(x) == out.shape for x in others)  # a bias is no other branch
        if reader.name not in _BEFORE_THE_SUM:
            break
    return False


def _has_small_factor(trace: Trace, op: Node) -> bool:
    """Whether the op multiplies by a small number, vector or weight, or divides by a large one."""
    if op.name not in ("mul", "div"):
        return False
    out, inputs, _ = trace.arrays[op]
    for position, (parent, x) in enumerate(zip(op.parents, inputs)):
        is_factor = np.shape(x) != out.shape or (not parent.parents if parent else not out.ndim)
        if is_factor and isinstance(x, np.ndarray | np.generic | float | int):
            if op.name == "div":
                if position == 1 and rms(x) >= 1 / SMALL_FACTOR:
                    return True
            elif rms(x) <= SMALL_FACTOR and (parent or rms(x)):  # a constant 0 never grows
                return True
    return False
