"""Liveness and alias analysis: when each value is last used, and which values may share memory.

A trace has no writes, so `b[i] = row` is a `Put` that makes a new version of the whole buffer.
Filling a buffer in that way would take quadratic time. But if nothing reads the old version later,
then the new version can be written into the same memory.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...engine.indexing import Put, Scatter
from .codegen import Memory
from .trace import Call, Variable, last_uses


def updated_input(call: Call) -> int | None:
    """The position of the input that the call changes only in a part, if there is one."""
    op, output = call.op, call.outputs
    if type(op) is Put:
        return 0
    if type(op) is Scatter:  # a backward pass adds sparse gradients to a dense one
        for position, (key, x) in enumerate(zip(op.keys, call.inputs)):
            if x and key == (...,) and (x.shape, x.dtype) == (output[0].shape, output[0].dtype):
                return position
    return None


def reads_before_writes(calls: Sequence[Call], outputs: Sequence[Variable]) -> Sequence[Call]:
    """Delay each update until its old version has been read, or its new version is needed."""
    if not any(type(call.op) in (Put, Scatter) for call in calls):
        return calls
    last = last_uses(calls, outputs)
    ordered: list[Call] = []
    delayed: dict[Variable | None, Call] = {}
    due: dict[int, list[Variable]] = defaultdict(list)
    for position, call in enumerate(calls):
        if delayed:
            ordered += [delayed.pop(x) for x in call.inputs if x in delayed]
        target = updated_input(call)
        if target is not None and position < (end := last[call.inputs[target]]) < len(calls):
            delayed[call.outputs[0]] = call
            due[end].append(call.outputs[0])
        else:
            ordered.append(call)
        if position in due:
            ordered += [delayed.pop(y) for y in due[position] if y in delayed]
    return ordered


class MemoryPlan(NamedTuple):
    """Which updates run in place, and which outputs are sure to have memory of their own."""

    in_place: dict[Call, list[Variable]]  # with the views that must be copied before the write
    owned_outputs: set[int]


def plan_memory(
    calls: Sequence[Call],
    memories: Sequence[Memory],
    outputs: Sequence[Variable],
    last: dict[Variable | None, int],
) -> MemoryPlan:
    """Follow each new array through its views, and see which of them are live at each update."""
    # A value has an owner if it is an array that the program made, or a writable view of one.
    # So inputs and constants have none, and nothing writes to them.
    owners: dict[Variable | None, Variable] = {}
    # The values that may share the memory of each owner, and the same relation the other way.
    aliases: dict[Variable, dict[Variable, None]] = {}
    bases: dict[Variable | None, set[Variable]] = {}
    updated = _updated_values(calls, memories)
    sizes: dict[Variable, int] = {}  # for a value that took over the memory of another
    in_place = {}

    for position, (call, memory) in enumerate(zip(calls, memories)):
        if updated and (target := updated_input(call)) is not None:
            old = call.inputs[target]
            if old and old in owners and last[old] == position and call.inputs.count(old) == 1:
                owner = owners[old]
                live = [x for x in aliases[owner] if x is not old and last.get(x, -1) >= position]
                if sum(x.nbytes for x in live) < old.nbytes:
                    in_place[call] = live
                    for x in live:
                        bases[x].discard(owner)
                        owners.pop(x, None)
                    aliases[owner] = {}
                    sizes[call.outputs[0]] = sizes.get(owner, owner.nbytes)
        if memory is Memory.NEW:
            y = call.outputs[0]
            if y.shape:  # NumPy may give a 0-d result as a scalar, which cannot be written to
                owners[y] = y
                if y in updated:
                    aliases[y], bases[y] = {y: None}, {y}
            continue
        sources = call.inputs[:1] if memory is Memory.VIEW else call.inputs
        if memory is Memory.VIEW and sources[0] in owners and call.outputs[0].shape:
            owners[call.outputs[0]] = owners[sources[0]]
        if updated:
            shared = {x for source in sources for x in bases.get(source, ())}
            shared = {x for x in shared if updated[x] > position}
            for y in call.outputs:
                bases[y] = set(shared)
                for owner in shared:
                    aliases[owner][y] = None

    # An output that is only a part of its owner would keep the rest of that memory in use.
    whole = {owners[y]: i for i, y in enumerate(outputs) if y in owners}
    owned = {i for x, i in whole.items() if outputs[i].nbytes == sizes.get(x, x.nbytes)}
    return MemoryPlan(in_place, owned)


def _updated_values(calls: Sequence[Call], memories: Sequence[Memory]) -> dict[Variable, int]:
    """The position of the last update of each value, directly or through a view."""
    updated: dict[Variable, int] = {}
    for position in reversed(range(len(calls))):
        call = calls[position]
        if memories[position] is Memory.VIEW and call.outputs[0] in updated:
            x, time = call.inputs[0], updated[call.outputs[0]]
        elif type(call.op) in (Put, Scatter) and (target := updated_input(call)) is not None:
            x, time = call.inputs[target], position
        else:
            continue
        assert x is not None
        updated[x] = max(time, updated.get(x, time))
    return updated
