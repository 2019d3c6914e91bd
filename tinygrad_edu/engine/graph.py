"""Reverse mode: make a node for each op that runs, then carry gradients back through the nodes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any

from numpy import generic, ndarray

from ..ops.levels import Followed, Level, clock
from ..ops.mode import mode
from ..ops.op import Op, compute
from .forgetting import recall
from .history import History
from .outputs import wrap_outputs
from .places import Placed
from .rules import careful_shares, conform, one_for_each_input
from .sums import added, whole

Gradient = Any  # an array; or a Tensor, when the backward pass is itself being followed
ChainStep = Callable[["Node", Gradient, Sequence[Any]], Sequence[Gradient]]
_ARRAYS = ndarray, generic  # the latter is a NumPy scalar


class Node(Placed):
    """One call of an op. A leaf has a node with no op.

    Nodes point only at older nodes, and at tensors only weakly. So the graph has no cycles, and
    it goes away with the last tensor that was computed from it.
    """

    __slots__ = ("hooks", "inputs", "keeper", "level", "op", "output", "saved", "sources", "time")

    def __init__(
        self, level: Level, op: Any, sources: Sequence[Any], inputs: Sequence[Any], output: Any
    ) -> None:
        self.level = level
        self.op = op if op is None or op.built_in else copy.copy(op)  # its settings may change
        self.sources = sources  # for each input the node that made it, or None for a constant
        self.inputs = inputs
        self.output = output
        self.saved: Any = None  # the intermediates that forward handed back
        self.time = next(clock)
        self.hooks: Any = None  # functions that see the output's gradient
        self.keeper: Any = None  # a weak reference to the tensor that keeps it as `.grad`
        if op is not None:
            self.note_place()  # the user's line, for messages and pictures

    def shares(self, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
        """One step of the chain rule: from the output's gradient to a share for each input.

        An input's share is None unless its item of `needed` is true.
        """
        nothing_written_since = self.time > History.latest_write
        if isinstance(grad, _ARRAYS) and self.op.built_in and nothing_written_since:
            return self.call_rule(grad, self.output, self.inputs, self.saved, needed)
        return careful_shares(self, grad, needed)  # the same, with checks around it

    def call_rule(
        self, grad: Gradient, out: Any, inputs: Sequence[Any], saved: Any, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        """Call the op's `backward`, and give each share its input's shape and dtype."""
        rule = self.op.backward
        returned = rule(grad, out, *inputs, **saved) if saved else rule(grad, out, *inputs)
        if len(inputs) == 1 and isinstance(returned, _ARRAYS):
            returned = (returned,)
        elif type(returned) is not tuple or len(returned) != len(inputs):
            returned = one_for_each_input(self, returned, inputs)
        shares: list[Gradient] = [None] * len(inputs)
        for i, x in enumerate(inputs):
            if needed[i]:
                share = returned[i]() if callable(returned[i]) else returned[i]
                fits = isinstance(share, _ARRAYS) and share.shape == x.shape
                if not (fits and share.dtype is x.dtype):  # as after broadcasting
                    share = conform(self, i, share, inputs, out)
                shares[i] = share
        return shares


class Reverse(Level):
    """The level that records. It runs an op on the arrays, and keeps a node of the call."""

    is_reverse = True

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        arrays, sources = [], []
        for x in inputs:
            if isinstance(x, Followed):
                arrays.append(x._value)
                sources.append(x._node)
            else:
                arrays.append(x)
                sources.append(None)
        output = compute(op, arrays)
        node = None
        if any(sources) and mode.recording:
            node = Node(self, op, tuple(sources), tuple(arrays), output)
        if type(output) is not ndarray:
            return wrap_outputs(self, kind, output, node)
        return self.wrap(kind, output, node if output.dtype.kind == "f" else None)


EAGER = Reverse()  # the lowest level, which is always open


def backpropagate(
    seeds: Iterable[tuple[Node, Gradient]],
    wanted: Collection[Node] | None,
    retain_graph: bool,
    step: ChainStep | None = None,
) -> dict[Node, Gradient]:
    """Carry the `seeds` back through the graph, and return the gradients that were asked for.

    A seed is an output's own gradient: 1 for a loss. Asked for are the `wanted` gradients or, if
    that is None, all that some tensor keeps as its `.grad`. A `step` stands in for `Node.shares`.
    """
    grads: dict[Node, Gradient] = {}  # what has reached each node so far
    for node, seed in seeds:
        grads[node] = added(grads[node], seed) if node in grads else seed
    order = backward_order(grads, wanted)
    on_path, found = set(() if wanted is None else order), {}
    for node in order:
        grad = grads.pop(node, None)  # complete, since every user of the output has had its turn
        if grad is None:
            continue
        if node.hooks:
            for hook in node.hooks.copy():  # a hook may remove itself
                grad = hook(whole(grad))
        is_asked_for = node.keeper if wanted is None else node in wanted
        if is_asked_for:
            found[node] = grad = grad if type(grad) is ndarray else whole(grad)

        # For each input, whether its share is needed. A constant's source is None, so false.
        needed = node.sources if wanted is None else [x in on_path for x in node.sources]
        if not any(needed):
            continue
        if node.output is None:
            recall(node)  # after a checkpoint; or else it raises, as an earlier pass has freed it
        shares = node.shares(grad, needed) if step is None else step(node, grad, needed)
        for source, share in zip(node.sources, shares):
            if share is not None:  # a value that was used twice gets the sum from both uses
                grads[source] = added(grads[source], share) if source in grads else share
        if not retain_graph and node.op is not None:
            node.inputs, node.output, node.saved = (), None, None
    return found


def backward_order(roots: Iterable[Node], wanted: Collection[Node] | None = None) -> list[Node]:
    """The nodes between the roots and what is wanted, each before the nodes that fed it.

    A node is always made after its sources, so "newest first" is such an order.
    """
    oldest = min((node.time for node in wanted or ()), default=0)  # nothing older can matter
    stack = list(roots)
    reached = dict.fromkeys(stack)
    while stack:  # a loop, because recursion would overflow on a long chain
        for source in stack.pop().sources:
            if source is not None and source not in reached and source.time >= oldest:
                reached[source] = None
                stack.append(source)
    order = sorted(reached, key=attrgetter("time"), reverse=True)
    return order if wanted is None else _leading_to(wanted, order)


def _leading_to(wanted: Collection[Node], order: list[Node]) -> list[Node]:
    dependent = set(wanted)
    for node in reversed(order):
        if not dependent.isdisjoint(node.sources):
            dependent.add(node)
    return [node for node in order if node in dependent]
