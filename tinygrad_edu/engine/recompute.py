"""Gradient checkpointing: nodes free their arrays, and recompute them when a pass needs them."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from .arrays import Array
from .errors import GraphError
from .graph import Node
from .history import changed_since
from .indexing import Put
from .interpreter import open_observers, raw_array
from .op import dispatch
from .sharing import is_shared
from .traits import as_tuple, output_and_saved


class Recomputable(NamedTuple):
    """What a freed node holds in place of its intermediates."""

    group: int  # the nodes that were freed together are recomputed together
    outputs: list[weakref.ref[Array]]  # they tell which later nodes used this one's outputs


FREED: Any = object()  # replaces an input that is the output of a parent that was freed too
_lock = threading.RLock()  # backward passes in several threads may need the same nodes


def made_since(start: int, roots: Iterable[Node]) -> list[Node]:
    """The nodes of the ops that led to the roots and are newer than `start`, oldest first."""
    return _reached(roots, lambda node: [x for x in node.parents if x and x.time > start], start)


def _reached(
    roots: Iterable[Node], neighbours: Callable[[Node], list[Node]], start: int
) -> list[Node]:
    waiting = [node for node in roots if node.time > start]
    found = set(waiting)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return sorted((node for node in found if node.op), key=attrgetter("time"))


def free_arrays(nodes: Sequence[Node], start: int) -> None:
    """Free the arrays of these nodes, given oldest first. Inputs from older nodes are kept."""
    for node in nodes:
        if any(map(is_shared, node.inputs)):  # those values could change before a second run
            continue
        # A user's op is not known to be pure: it may draw random numbers, so it never runs twice.
        if node.op._is_pure and node.output is not None and type(node.op) is not Put:
            outputs = [weakref.ref(raw_array(y)) for y in as_tuple(node.output)]
            node.output, node.saved = None, Recomputable(start, outputs)
        if type(node.saved) is Recomputable:
            node.inputs = tuple(
                FREED if _can_be_recomputed(x, parent, node, start) else x
                for x, parent in zip(node.inputs, node.parents)
            )
    for observer in open_observers():
        observer.checkpointed(nodes)


def _can_be_recomputed(x: object, parent: Node | None, node: Node, start: int) -> bool:
    if x is FREED:
        return True
    if parent is None or parent.time < start or parent.interpreter is not node.interpreter:
        return False
    producer, index = parent.origin
    if type(producer.saved) is not Recomputable:
        return False
    array = raw_array(x)
    return producer.saved.outputs[index]() is array and not changed_since(array, producer.time)


def recompute(wanted: Node) -> None:
    """Give a node its arrays back, and also the nodes of its group that lead to it."""
    with _lock:
        if wanted.output is None:  # otherwise another thread has just done the work
            _recompute(wanted)


def _recompute(wanted: Node) -> None:
    if type(wanted.saved) is not Recomputable:
        raise _freed_error(wanted)

    def producers(node: Node) -> list[Node]:
        return [parent.origin[0] for x, parent in zip(node.inputs, node.parents) if x is FREED]

    nodes, group = _reached([wanted], producers, -1), wanted.saved.group
    groups = {node: node.saved.group for node in nodes if type(node.saved) is Recomputable}
    uses, outputs = Counter(producer for node in nodes for producer in producers(node)), {}
    for node in nodes:
        if node not in groups:
            if node.output is None:
                raise _freed_error(node)
            outputs[node] = node.values(even_unread=True)[0]
            continue
        inputs, kept = list(node.values(even_unread=True)[1]), list(node.inputs)
        for position, (x, parent) in enumerate(zip(node.inputs, node.parents)):
            if x is FREED:
                producer, index = parent.origin
                inputs[position] = as_tuple(outputs[producer])[index]
                starts_inner_group = groups[node] != groups.get(producer)
                if groups[node] == group or starts_inner_group:
                    kept[position] = inputs[position]
                uses[producer] -= 1
                if not uses[producer]:
                    del outputs[producer]
        run = partial(dispatch, node.op, inputs)
        for observer in open_observers():
            run = partial(observer.recompute, run, node, inputs)
        output, saved = output_and_saved(run())
        node.inputs, outputs[node] = tuple(kept), output
        if groups[node] == group:
            node.output, node.saved = output, saved


def _freed_error(node: Node) -> GraphError:
    return GraphError(
        f"{node.location()} was freed by an earlier backward pass. To go through a graph again, "
        "pass retain_graph=True the first time. If this value is carried over from an earlier "
        "step, as an RNN's state is, detach() it."
    )
