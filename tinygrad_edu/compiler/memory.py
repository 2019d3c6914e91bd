"""Pass 6: give each array its place in memory.

All temporary arrays lie in one block, the workspace. When an array has been read for the last
time, its place is free for the next one. So a call allocates nothing but its results.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .graph import Kind, Node

ALIGNMENT = 64  # bytes: a cache line, and the widest vector
WORKSPACE, CONSTANTS, FIRST_INPUT = 0, 1, 2


class Place(NamedTuple):
    """A call has a list of arrays: workspace, constants, inputs, outputs, and ops' results."""

    slot: int  # in that list
    start: int = 0  # in bytes


class Memory:
    def __init__(self, nodes: Sequence[Node], uses: Sequence[Sequence[Node]]) -> None:
        """`uses` has the nodes that each step reads or writes."""
        self.owners: dict[Node, Node] = {}  # the first node in a chain of in-place updates
        for node in nodes:
            if node.base is not None:
                self.owners[node] = self.owner(node.base)
        inputs = [node for node in nodes if node.kind is Kind.INPUT]
        outputs = [self.owner(y.node) for y in nodes[-1].args if not y.node.updates_input]
        results = [node for node in nodes if node.kind is Kind.RESULT]
        separate = enumerate([*inputs, *outputs, *results], FIRST_INPUT)
        self.places = {node: Place(slot) for slot, node in separate}
        self.result_count = len(results)

        constants = bytearray()
        for node in nodes:
            if node.value is not None:
                self.places[node] = Place(CONSTANTS, len(constants))
                constants += node.value.tobytes().ljust(_padded_size(node), b"\0")
        self.constants = np.frombuffer(constants, np.uint8).copy()

        last_use = {self.owner(node): step for step, used in enumerate(uses) for node in used}
        self.last_used_in: dict[int, list[Node]] = defaultdict(list)
        for node, step in last_use.items():
            self.last_used_in[step].append(node)
        self.size = 0  # of the workspace
        self.gaps: dict[int, int] = {}  # the size of the free range that begins at each byte
        for step, used in enumerate(uses):
            for node in map(self.owner, used):
                if node not in self.places:
                    self.places[node] = Place(WORKSPACE, self._allocate(_padded_size(node)))
            for node in self.last_used_in[step]:
                if self.places[node].slot == WORKSPACE:
                    self._free(self.places[node].start, _padded_size(node))

    def owner(self, node: Node) -> Node:
        return self.owners.get(node, node)

    def place(self, node: Node) -> Place:
        return self.places[self.owner(node)]

    def _allocate(self, size: int) -> int:
        """Take the smallest gap that fits. Prefer a new gap: it is in the processor's cache."""
        fitting = [start for start in reversed(self.gaps) if self.gaps[start] >= size]
        if not fitting:
            at_end = [start for start, gap in self.gaps.items() if start + gap == self.size]
            start = at_end[0] if at_end else self.size
            self.gaps.pop(start, None)
            self.size = start + size
            return start
        start = min(fitting, key=self.gaps.__getitem__)
        if left := self.gaps.pop(start) - size:
            self.gaps[start + size] = left
        return start

    def _free(self, start: int, size: int) -> None:
        size += self.gaps.pop(start + size, 0)
        for before, gap in self.gaps.items():
            if before + gap == start:
                start, size = before, self.gaps.pop(before) + size
                break
        self.gaps[start] = size


def _padded_size(node: Node) -> int:
    return math.ceil(node.size * node.dtype.itemsize / ALIGNMENT) * ALIGNMENT
