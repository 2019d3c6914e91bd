"""The backward pass: the chain rule, applied to the graph from its outputs to its leaves."""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..ops.axes import Shape
from ..ops.indexing import Scatter
from ..ops.op import IndexedGrad
from .graph import Gradient, GraphError, Node, Source

# Given a node, its outputs' gradients and which inputs need one, return the inputs' gradients.
# The usual one is `apply_to_arrays` in `rules.py`, which calls the op's `backward`.
Rule = Callable[[Node, list[Gradient], Sequence[Any]], Sequence[Gradient]]


@np.errstate(all="ignore")
def backpropagate(
    seeds: Sequence[tuple[Source, Gradient]],
    wanted: Collection[Source] | None,
    retain_graph: bool,
    apply_rule: Rule,
) -> dict[Source, Gradient]:
    """Carry the `seeds` back through the graph, and return the gradients that were asked for.

    A seed is an output's own gradient: 1 for a loss. Asked for are the `wanted` gradients or, if
    that is None, all that some tensor keeps as its `.grad`.
    """
    order = backward_order([node for (node, _), _ in seeds], wanted)
    on_path = set(order)
    pending = PendingGradients()
    for source, seed in seeds:
        pending.add(source, seed)

    found = {}
    for node in order:
        # Every user of this node's outputs has had its turn, so their gradients are complete.
        grads = []
        for index in range(node.output_count):
            grad = pending.take((node, index))
            if grad is not None:
                if index in node.hooks:
                    for hook in node.hooks[index].copy():  # a hook may remove itself
                        grad = hook(grad)
                asked_for = (index in node.keepers) if wanted is None else ((node, index) in wanted)
                if asked_for:
                    found[node, index] = grad
            grads.append(grad)

        needed: Sequence[Any] = node.parents  # truthy for each input that needs a gradient
        if wanted is not None:
            needed = [parent is not None and parent[0] in on_path for parent in node.parents]
        if not any(needed):
            continue
        if node.output is None:
            raise GraphError(
                f"{node.name} at {node.line} was freed by an earlier backward pass. To go through "
                "a graph again, pass retain_graph=True the first time. If this value is carried "
                "over from an earlier step, as an RNN's state is, detach() it."
            )
        for parent, x, grad in zip(node.parents, node.inputs, apply_rule(node, grads, needed)):
            if grad is not None:
                assert parent is not None
                pending.add(parent, grad, x)
        if not retain_graph:
            node.free()
    return found


def backward_order(roots: Sequence[Node], wanted: Collection[Source] | None) -> list[Node]:
    """The nodes between the roots and what is wanted, each before the nodes that fed it.

    A node is always made after its parents, so "newest first" is such a topological order.
    """
    targets = {node for node, _ in wanted or ()}
    oldest = min((node.time for node in targets), default=0)  # nothing older can lead to a target
    reached, stack = set(roots), list(roots)
    while stack:  # a loop, because recursion would overflow on a long chain
        for parent in stack.pop().parents:
            if parent is not None and parent[0] not in reached and parent[0].time >= oldest:
                reached.add(parent[0])
                stack.append(parent[0])
    order = sorted(reached, key=attrgetter("time"))
    if wanted is not None:  # keep only the nodes that depend on a target
        for node in order:
            if any(parent is not None and parent[0] in targets for parent in node.parents):
                targets.add(node)
        order = [node for node in order if node in targets]
    return order[::-1]


class PendingGradients:
    """What has reached each value so far. A value used twice gets the sum from both uses."""

    def __init__(self) -> None:
        self.sums: dict[Source, Gradient] = {}
        self.pieces: dict[Source, tuple[Shape, list[IndexedGrad]]] = {}

    def add(self, source: Source, grad: Gradient, x: Any = None) -> None:
        if isinstance(grad, IndexedGrad):  # for just a piece of the value x, such as x[t]
            _, pieces = self.pieces.setdefault(source, (x.shape, []))
            pieces.append(grad)
        elif source in self.sums:
            self.sums[source] = self.sums[source] + grad  # not +=: a rule may have shared it
        else:
            self.sums[source] = grad

    def take(self, source: Source) -> Gradient | None:
        if self.pieces and source in self.pieces:
            # One buffer for all the pieces keeps a loop over x[t] linear, not quadratic.
            shape, pieces = self.pieces.pop(source)
            keys, values = zip(*pieces)
            self.add(source, Scatter(shape, keys)(*values))
        return self.sums.pop(source, None)
