"""Pass 2: compute cheap values again, in place of storing them.

The backward pass reads many values of the forward pass, such as each step of a GELU. To store one
and load it again takes longer than a few multiplications, and it needs memory.
"""

import re
from dataclasses import replace
from itertools import accumulate

from .graph import FUSABLE, Kind, Node, View, readers_of, without_dead_code
from .primitives import COPY

FAR = 24  # nodes. A reader that is this far away will hardly be in the same kernel.
MOST_STEPS = 8  # in a chain of values that are computed again
_CHEAP_FUNCTIONS = {"where", "maximum", "minimum", "absolute", "float32", "float64"}


def recompute(nodes: list[Node]) -> list[Node]:
    # A position counts only the MAP nodes. If the STOREs of a `stack` counted too, a longer
    # sequence would change the distances, and so need new kernels.
    position = dict(zip(nodes, accumulate(int(node.kind is Kind.MAP) for node in nodes)))
    cheap = _cheap_nodes(nodes, position)
    copies: dict[Node, Node] = {}  # the latest copy of each cheap node
    result: list[Node] = []

    def nearby(x: View, now: int) -> View:
        """x itself, or a recent copy of its node if that is cheap and far behind `now`."""
        if x.node not in cheap or now - position[x.node] < FAR:
            return x
        if x.node not in copies or now - position[copies[x.node]] >= FAR:
            args = [nearby(arg, now) if arg.is_whole else arg for arg in cheap[x.node]]
            copy = replace(x.node, args=args)
            copies[x.node], position[copy] = copy, now
            result.append(copy)
        return replace(x, node=copies[x.node])

    for node in nodes:
        now = position[node]
        can_fuse = node.kind in FUSABLE and node.kind is not Kind.GATHER
        node.args = [
            nearby(x, now) if (can_fuse and x.is_whole) or _is_much_larger_copy(x.node) else x
            for x in node.args
        ]
        result.append(node)
    return without_dead_code(result)


def _is_much_larger_copy(node: Node) -> bool:
    """Whether it copies an array to twice its size or more, as a convolution's windows do."""
    return node.formula == COPY and 1 < node.args[0].node.size <= node.size // 2


def _cheap_nodes(nodes: list[Node], position: dict[Node, int]) -> dict[Node, list[View]]:
    """The nodes that are worth computing again, each with its arguments.

    Such a node comes from at most one stored array of its size, in a few cheap steps.
    """
    readers = readers_of(nodes)
    sources: dict[Node, set[Node]] = {}  # the stored arrays that each cheap node comes from
    steps: dict[Node, int] = {}  # and in how many steps
    for node in nodes:
        is_cheap = _CHEAP_FUNCTIONS.issuperset(re.findall(r"(\w+)\(", node.formula))
        is_stored_anyway = not _is_much_larger_copy(node) and any(
            reader.kind not in FUSABLE and position[reader] - position[node] >= FAR
            for reader in readers[node]
        )
        if node.kind is not Kind.MAP or not is_cheap or is_stored_anyway:
            continue
        large = [x for x in node.args if x.node.size >= node.size and x.node.size > 1]
        found = set().union(*(sources.get(x.node, {x.node}) for x in large))
        count = 1 + max(steps.get(x.node, 0) for x in node.args)
        # A mask is smaller than the floats that it comes from, so it is better to store the mask.
        is_no_larger = all(source.dtype.itemsize <= node.dtype.itemsize for source in found)
        if len(found) <= 1 and count <= MOST_STEPS and is_no_larger:
            sources[node], steps[node] = found, count
    return {node: node.args for node in sources}
