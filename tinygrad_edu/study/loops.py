"""Finds the loops over time in a graph, and the time step of each op in them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..engine.graph import Node
from ..engine.indexing import Index
from .steps import is_parameter

# These ops only collect results, so they carry no state from one time step to the next.
_COLLECTING = "add", "sub", "cat", "put"


def is_recurrent(nodes: Sequence[Node], runs: Sequence[Node]) -> bool:
    """Whether the `runs` of a layer are time steps of a recurrence, and not parallel branches.

    Either the second run reads the first, or some op transforms a state that holds the first two
    before the last one joins it. `nodes` is the graph in forward order.
    """
    first, second, last = runs[0], runs[1], runs[-1]
    sources: dict[Node, set[Node]] = {}  # which of those three runs each node depends on
    for node in nodes:
        found = {run for parent in node.parents for run in sources.get(parent, ())}
        if node is second and first in found:
            return True
        if len(runs) > 3 and found == {first, second} and node.op and node.name not in _COLLECTING:
            return True
        if node in (first, second, last):
            found.add(node)
        if found:
            sources[node] = found
    return False


def time_steps_of(nodes: Sequence[Node]) -> dict[Node, tuple[int, int]]:
    """Map each op in a loop over time to its time step and the loop's length.

    `nodes` is the graph in forward order. An op that applies a weight counts the weight's uses.
    An op that depends on those takes the latest one's time step, and any other op its reader's.
    """
    times: dict[Node, tuple[int, int]] = {}
    series = sorted(_repeated_uses(nodes), key=len, reverse=True)
    loops: list[list[Node]] = []
    for runs in series:
        if not any(_overlap(runs, loop) for loop in loops) and is_recurrent(nodes, runs):
            loops.append(runs)
    loop_ends: dict[Node, int] = {}  # for each loop, when it applies a weight for the last time
    for runs in series:
        if loop := next((loop for loop in loops if _overlap(runs, loop)), None):
            loop_ends[loop[0]] = max(loop_ends.get(loop[0], 0), runs[-1].time)
            # A layer with fewer runs starts late, as U h does when the first state is None.
            length = max(len(loop), len(runs))
            times |= {op: (t, length) for t, op in enumerate(runs, length - len(runs))}
    if not times:
        return times
    for node in nodes:
        if node in times:
            now, has_ended = times[node], node.time in loop_ends.values()
        elif any(parent in times for parent in node.parents):
            # After the loop, `stack` reshapes each step's result, and that belongs to its step.
            is_afterwards = has_ended and len(node.parents) == 1
            times[node] = times[node.parents[0]] if is_afterwards else now
    inherited = set(times)
    for node in (node for node in reversed(nodes) if node in times):
        times |= {x: times[node] for x in node.parents if x and x.parents and x not in inherited}
    # Code that ran at only one time step is outside the loop, as the loss is.
    seen = defaultdict(set)
    for op in (node for node in times if node.op):
        seen[_place(op)].add(times[op])
    return {op: time for op, time in times.items() if op.op and len(seen[_place(op)]) > 1}


def _repeated_uses(nodes: Sequence[Node]) -> list[list[Node]]:
    """Group the ops that apply one weight at one place in the code, if they are three or more."""
    weights: dict[Node, Node] = {}  # this maps a view such as W.T to the weight
    uses: dict[object, list[Node]] = defaultdict(list)
    for op in (node for node in nodes if node.op and not isinstance(node.op, Index)):
        for parent, x in zip(op.parents, op.inputs):
            if parent and not parent.parents and (is_parameter(parent) or np.ndim(x) > 1):
                weights[parent] = parent
        weight = next((weights[parent] for parent in op.parents if parent in weights), None)
        if weight and len(op.parents) == 1:
            weights[op] = weight
        elif weight:
            uses[weight, _place(op)].append(op)
    return [runs for runs in uses.values() if len(runs) > 2]


def _place(op: Node) -> tuple[object, ...]:
    """Identify the code that ran an op. It is the same in every round of a loop."""
    return op.name, op.code, op.instruction, *map(id, op.modules)


def _overlap(a: Sequence[Node], b: Sequence[Node]) -> bool:
    return a[0].time <= b[-1].time and b[0].time <= a[-1].time
