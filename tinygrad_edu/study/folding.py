"""Making a big graph small enough to look at: fold its modules, or else cut it."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from ..engine.graph import Node
from ..nn import Parameter
from ..ops.indexing import Index

LIMIT = 300  # steps shown, unless the user asks for another number
MOST_INPUTS = 32  # shown for one step, such as a long stack
DEEPEST = 8  # level of nested modules at which to try folding


class Group(NamedTuple):
    """What one step shows: an op, or the ops that ran in a row in one module. Newest first."""

    nodes: list[Node]
    depth: int | None = None  # of that module, if it is folded

    def inputs(self) -> list[tuple[Node, int]]:
        """Each input from outside the group, as a node and a position among that node's inputs."""
        if self.depth is None:
            node = self.nodes[0]  # an index's arrays are shown between its brackets
            inputs = node.inputs[:1] if isinstance(node.op, Index) else node.inputs
            return [(node, i) for i, x in enumerate(inputs) if x is not None]
        oldest = self.nodes[-1]
        first_uses: dict[Node | int, tuple[Node, int]] = {}
        for node in reversed(self.nodes):
            for position, (parent, x) in enumerate(zip(node.sources, node.inputs)):
                if parent and (parent.time < oldest.time or not parent.sources):
                    first_uses.setdefault(parent, (node, position))
                elif node is oldest and np.ndim(x):  # a constant, such as the data
                    first_uses.setdefault(id(x), (node, position))
        # The weights come first, since it is the first inputs that a long list loses.
        return sorted(first_uses.values(), key=lambda at: not is_parameter(at[0].sources[at[1]]))

    def hides(self, source: Node | None) -> bool:
        """Whether a picture leaves this input out: a folded module's weights are inside it."""
        return self.depth is not None and is_parameter(source)


def is_parameter(source: Node | None) -> bool:
    """Whether this is where a module's weight enters the graph."""
    keeper = source and source.keeper
    return bool(keeper and isinstance(keeper(), Parameter))


def shrink(ops: dict[Node, int], limit: int) -> tuple[list[Group], list[str]]:
    """At most `limit` groups for these numbered ops, and a note for each way that it took."""
    groups, notes = _folded(ops, limit), []
    if groups:
        notes.append(
            f"Folded: the {len(ops):,} ops are more than limit={limit}, so this shows them as "
            f"{len(groups):,} steps, with a whole module in one. A larger limit opens the modules."
        )
    groups = _cut(groups or [Group([node]) for node in islice(ops, limit)], limit)
    if (count := sum(len(group.nodes) for group in groups)) < len(ops):
        notes.append(
            f"Cut: this shows the last {count:,} of {len(ops):,} ops. The derivatives are those "
            "of the whole graph. To see others, pass module=, steps= or a larger limit."
        )
    return groups, notes


def _folded(ops: dict[Node, int], limit: int) -> list[Group]:
    """The finest folding that fits; none if there is no need, or if little would be left to see."""
    for depth in range(DEEPEST, 0, -1) if len(ops) > limit else ():
        groups = list(islice(_groups(ops, depth), limit + 1))
        if len(groups) <= limit:
            return groups if max(len(group.nodes) for group in groups) < 0.75 * len(ops) else []
    return []


def _groups(ops: dict[Node, int], depth: int) -> Iterator[Group]:
    first = next(iter(ops.values()))  # the numbers may rise or fall, and a gap ends a group
    skipped = {op: abs(number - first) - i for i, (op, number) in enumerate(ops.items())}
    for _, run in groupby(
        ops, lambda op: (op.modules[:depth], skipped[op]) if len(op.modules) >= depth else op
    ):
        nodes = list(run)
        yield Group(nodes, depth if len(nodes) > 1 else None)


def _cut(groups: list[Group], limit: int) -> list[Group]:
    """Stop early where the steps have so many inputs that no picture could hold the arrows."""
    arrows = 0
    for count, group in enumerate(groups):
        if arrows > 3 * limit + MOST_INPUTS:
            return groups[:count]
        inputs = group.inputs()[-MOST_INPUTS:]
        arrows += sum(not group.hides(node.sources[position]) for node, position in inputs)
    return groups
