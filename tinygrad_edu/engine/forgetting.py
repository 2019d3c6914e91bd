"""Nodes that let go of their arrays for a while, and compute them again when a pass needs them."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from ..ops.indexing import Put
from ..ops.levels import bare
from ..ops.op import dispatch
from ..ops.results import as_tuple, output_and_saved
from ..ops.sharing import is_shared
from ..ops.traits import REGISTRY
from .history import History, as_they_were
from .rules import freed


class Forgotten(NamedTuple):
    """What such a node keeps in place of its intermediates."""

    group: int  # nodes that were forgotten together are recalled together
    outputs: list[Any]  # weak references, which tell what was made of them


GAP: Any = object()  # among a node's inputs: the output of its source, which is forgotten too
_recall_lock = threading.RLock()  # passes in several threads may need the same nodes


def made_since(start: int, roots: Iterable[Any]) -> list[Any]:
    """The nodes of the ops that led to the roots and are younger than `start`, oldest first."""
    return _reached(roots, lambda node: [x for x in node.sources if x and x.time > start], start)


def _reached(roots: Iterable[Any], neighbours: Callable[[Any], list[Any]], start: int) -> list[Any]:
    waiting = [node for node in roots if node.time > start]
    found = set(waiting)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return sorted((node for node in found if node.op), key=attrgetter("time"))


def forget(nodes: Sequence[Any], start: int) -> None:
    """Drop the arrays of these nodes, the oldest first, but for those that came from elsewhere."""
    for node in nodes:
        if any(map(is_shared, node.inputs)):  # those values could change before a second run
            continue
        # A user's `forward` never runs twice, since it may draw at random.
        if type(node.op) in REGISTRY and node.output is not None and type(node.op) is not Put:
            outputs = [weakref.ref(bare(y)) for y in as_tuple(node.output)]
            node.output, node.saved = None, Forgotten(start, outputs)
        if type(node.saved) is Forgotten:
            gaps = [_can_be_recalled(x, source, node, start) for x, source in _fed(node)]
            node.inputs = tuple(GAP if gap else x for x, gap in zip(node.inputs, gaps))


def _fed(node: Any) -> Iterator[tuple[Any, Any]]:
    return zip(node.inputs, node.sources)


def _can_be_recalled(x: Any, source: Any, node: Any, start: int) -> bool:
    if x is GAP or source is None or source.time < start or source.level is not node.level:
        return x is GAP
    maker, index = source.origin
    if type(maker.saved) is not Forgotten or maker.saved.outputs[index]() is not bare(x):
        return False
    history = History.of(bare(x))
    return history is None or history.changed_at < maker.time


def recall(wanted: Any) -> None:
    """Give a node its arrays back, and with it the nodes of its group that lead to it."""
    with _recall_lock:
        if wanted.output is None:  # or else another thread has just done the work
            _recompute(wanted)


def _recompute(wanted: Any) -> None:
    if type(wanted.saved) is not Forgotten:
        raise freed(wanted)

    def makers(node: Any) -> list[Any]:
        return [source.origin[0] for x, source in _fed(node) if x is GAP]

    nodes, group = _reached([wanted], makers, -1), wanted.saved.group
    groups = {node: node.saved.group for node in nodes if type(node.saved) is Forgotten}
    uses, outputs = Counter(maker for node in nodes for maker in makers(node)), {}
    for node in nodes:
        if node not in groups:
            if node.output is None:
                raise freed(node)
            outputs[node] = as_they_were(node, even_unread=True)[0]
            continue
        inputs, kept = list(as_they_were(node, even_unread=True)[1]), list(node.inputs)
        for position, (x, source) in enumerate(_fed(node)):
            if x is GAP:
                maker, index = source.origin
                inputs[position] = as_tuple(outputs[maker])[index]
                starts_inner_group = groups[node] != groups.get(maker)
                if groups[node] == group or starts_inner_group:
                    kept[position] = inputs[position]
                uses[maker] -= 1
                if not uses[maker]:
                    del outputs[maker]
        output, saved = output_and_saved(dispatch(node.op, inputs))
        node.inputs, outputs[node] = tuple(kept), output
        if groups[node] == group:
            node.output, node.saved = output, saved
