"""Results that share memory with another tensor, as in `return x` or `return self.weight.T`.

A back end gives each output its own memory. So a replay makes such results again from the tensors
that they belong to, and a later write to one shows in the other, as it does in eager mode.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.arrays import memory_owner
from ...engine.copies import detach, view_of
from ...engine.interpreter import raw_array
from ...engine.mode import switch
from ...engine.tensor import Tensor
from ...engine.views import Step, _identity
from .stand_ins import StandIn


class Alias(NamedTuple):
    """How to make a result from the tensor at the position `source`."""

    source: int
    steps: Sequence[tuple[Step, bool]]  # each with whether it is outside the graph

    def of(self, tensors: Sequence[Tensor]) -> Tensor:
        x = tensors[self.source]
        for step, is_detached in self.steps:
            with switch("recording", not is_detached):
                if step is detach:
                    x = x.detach()
                else:
                    x = x._as_plain_tensor() if step is _identity else view_of(x, step)
        return x


def find_aliases(stand_ins: Sequence[StandIn], results: Sequence[Tensor]) -> dict[int, Alias]:
    """The alias of each result that has one. Sources are positions in `[*stand_ins, *results]`."""
    positions: dict[int, int] = {}
    for position, x in enumerate([*stand_ins, *results]):
        positions.setdefault(id(x), position)
    aliases = {}
    for i, y in enumerate(results):
        if positions[id(y)] != len(stand_ins) + i:
            aliases[i] = Alias(positions[id(y)], ())
        elif (view := y._view) and id(view.base) in positions:
            source, steps = positions[id(view.base)], []
            while view:
                steps.append((view.step, view.is_detached))
                view = view.previous
            aliases[i] = Alias(source, steps[::-1])
    return aliases


def overlapping(tensors: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """The pairs of different tensors that have an element in the same place in memory."""
    blocks: dict[int, dict[int, Tensor]] = defaultdict(dict)
    for x in tensors:
        blocks[id(memory_owner(raw_array(x)))][id(x)] = x
    pairs = (
        pair for block in blocks.values() for pair in itertools.combinations(block.values(), 2)
    )
    return [(x, y) for x, y in pairs if np.shares_memory(raw_array(x), raw_array(y))]
