"""Ops that return more than one array: several outputs, or intermediates that they have `Saved`."""

import weakref
from collections.abc import Sequence
from typing import Any

from ..ops.levels import Followed, Level, clock
from ..ops.results import map_outputs, output_and_saved
from .places import Placed
from .sums import ByOutput, whole


class Output(Placed):
    """Stands in the graph for one of several outputs. It hands its gradient to the op's node."""

    op, inputs, output = None, (), ()

    def __init__(self, call: Any, index: int) -> None:
        self.level, self.sources, self.index, self.time = call.level, (call,), index, next(clock)
        self.hooks = self.keeper = None

    def shares(self, grad: Any, needed: Sequence[Any]) -> Sequence[Any]:
        return [ByOutput({self.index: whole(grad)})]


def wrap_outputs(level: Level, kind: type[Followed], result: Any, node: Any) -> Any:
    """A tensor for each output. `node` is that of the call, if it is recorded."""
    if node is None:
        return map_outputs(lambda output: level.wrap(kind, output), result)
    node.output, node.saved = output_and_saved(result)
    nodes = [node]
    if type(node.output) is tuple:
        nodes = [Output(node, index) for index in range(len(node.output))]
        node.outputs = list(map(weakref.ref, nodes))
    remaining = iter(nodes)

    def wrap(output: Any) -> Any:
        own = next(remaining)
        return level.wrap(kind, output, own if output.dtype.kind == "f" else None)

    return map_outputs(wrap, result)


def output_nodes(node: Any) -> list[Any]:
    """The node that stands for each of an op's outputs."""
    if type(node.output) is not tuple:
        return [node]
    return [ref() or Output(node, index) for index, ref in enumerate(node.outputs)]
