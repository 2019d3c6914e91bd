"""Pass 4: group the nodes into kernels.

A kernel is one loop over rows. It can hold any nodes that have the same number of rows, as long
as row i of each needs only row i of the others. The values between them then stay in registers
or in the cache. A whole softmax or layer norm is one kernel, and so is a weight's Adam update.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from .graph import FUSABLE, PASSIVE, Kind, Node, View, readers_of

Group = list[Node]

MOST_NODES = 96  # in a kernel. Larger ones take long to compile, and are seldom equal.
NEAR = 12  # steps. A node that moves further would keep its arguments in memory for too long.
LONG_ROW = 4096  # elements


def fuse(nodes: list[Node]) -> list[Group]:
    """The steps of the program, in order. A node that cannot be fused is a step of its own."""
    groups = [part for group in _sink_to_readers(nodes) for part in _split(group)]
    return _merge_with_earlier(groups)


def stays_in_row(x: View) -> bool:
    """Whether row i of the view lies within row i of its node."""
    ends = x.offset, x.offset + (x.shape[-1] - 1) * x.strides[-1]
    return x.row_axes == x.node.view.row_axes and 0 <= min(ends) <= max(ends) < x.node.shape[-1]


def _can_share_kernel(node: Node, reader: Node) -> bool:
    """Whether `reader` can run for one row as soon as `node` has run for that row."""
    if node.kind in (Kind.STORE, Kind.REDUCE_COLUMN) or node is reader.base:
        return False
    if node in reader.after and not _reads_then_overwrites(node, reader):
        return False
    if reader.kind is Kind.GATHER and reader.args[0].node is node:
        return False
    return all(stays_in_row(x) for x in reader.args if x.node is node)


def _reads_then_overwrites(node: Node, store: Node) -> bool:
    """Whether the two handle the same element of an input, as in w[i] = w[i] - step[i]."""
    if node.kind is not Kind.MAP or not store.updates_input:
        return False
    return all(x == store.target for x in node.args if x.node is store.base)


def _loop_of(node: Node) -> object:
    """A key for the node's outer loop. Only nodes with equal keys can be in one kernel."""
    if node.kind not in FUSABLE or node.stores_at_offsets:
        return node  # no other node has this key, so it runs alone
    is_elementwise = node.kind is Kind.MAP or node.updates_input
    if is_elementwise and node.rows == 1 and node.width > LONG_ROW:
        return 1, node.width  # with one width for all nodes, the threads can share the row
    return node.rows


def _sink_to_readers(nodes: list[Node]) -> list[Group]:
    """Compute each value as late as possible: in the kernel of its first reader, or just before.

    We walk backwards, so a node's readers already have their places. A place is (anchor, depth).
    Depth 0 is the group of the node at position `anchor`, and a deeper group runs before it.
    """
    readers = readers_of(nodes)
    # How many nodes so far are steps of their own, such as matrix products.
    barriers = list(accumulate(node.kind not in FUSABLE | PASSIVE for node in nodes))
    groups: dict[int, list[Group]] = defaultdict(list)
    place: dict[Node, tuple[int, int]] = {}
    for position, node in reversed(list(enumerate(nodes))):
        if node.kind in (Kind.INPUT, Kind.CONSTANT, Kind.EMPTY, Kind.OUTPUT):
            continue
        anchor, depth = position, 0
        placed = [reader for reader in readers[node] if reader in place]
        if placed and node.kind in (Kind.MAP, Kind.GATHER, Kind.REDUCE_ROW):
            first = min((place[reader] for reader in placed), key=lambda at: (at[0], -at[1]))
            if barriers[first[0]] - barriers[position] <= NEAR:
                anchor, depth = first
                first_readers = [reader for reader in placed if place[reader] == first]
                if not all(x.kind in FUSABLE and _can_share_kernel(node, x) for x in first_readers):
                    depth += 1
        found, loop = groups[anchor], _loop_of(node)
        while depth < len(found) and _loop_of(found[depth][0]) != loop:
            depth += 1
        if depth == len(found):
            found.append([])
        found[depth].append(node)
        place[node] = anchor, depth
    return [group[::-1] for anchor in sorted(groups) for group in reversed(groups[anchor])]


def _split(group: Group) -> Iterator[Group]:
    """Cut a long group where its formulas have the smallest checksum.

    An unrolled loop repeats its formulas. So it is cut at the same point of the loop each time,
    and the pieces are equal kernels, which compile only once.
    """

    def checksum(cut: int) -> int:
        return zlib.crc32(" ".join(node.formula for node in group[cut - 24 : cut]).encode())

    start = 0
    while len(group) - start > MOST_NODES:
        cut = min(range(start + MOST_NODES, start + 24, -1), key=checksum)
        yield group[start:cut]
        start = cut
    yield group[start:]


def _merge_with_earlier(groups: Iterable[Group]) -> list[Group]:
    """Move each group into an earlier kernel that computes or reads the same arrays."""
    steps: list[Group] = []
    step_of: dict[Node, int] = {}
    for group in groups:
        latest = max((step_of.get(x, 0) for node in group for x in node.dependencies), default=0)
        candidates = list(range(max(latest, len(steps) - NEAR), len(steps)))
        if steps and len(group) == 1 and group[0].kind in (Kind.STORE, Kind.REDUCE_COLUMN):
            candidates.insert(0, latest)  # even if it is far, because that frees memory early
        index = next((i for i in candidates if _can_merge(steps[i], group)), len(steps))
        if index == len(steps):
            steps.append([])
        steps[index] += group
        step_of |= dict.fromkeys(group, index)
    return steps


def _can_merge(earlier: Group, later: Group) -> bool:
    if _loop_of(earlier[0]) != _loop_of(later[0]) or len(earlier) + len(later) > MOST_NODES:
        return False
    if len({node.span for node in earlier + later} - {0}) > 1:
        return False
    inside = set(earlier)
    touched = inside | {x.node for node in earlier for x in node.args if x.is_whole}
    if not any(x.node in touched for node in later for x in node.args if x.is_whole):
        return False  # they have no array in common, so merging would save no reads
    return all(
        _can_share_kernel(x, node) for node in later for x in node.dependencies if x in inside
    )
