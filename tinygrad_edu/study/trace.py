"""One backward pass of the real engine, written down. The text, page and picture all read this."""

from __future__ import annotations

import copy
import linecache
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..engine.graph import Gradient, Node, Rule, backward_order
from ..engine.history import as_they_were
from ..engine.outputs import output_nodes
from ..engine.sums import Pieces, whole
from ..engine.tensor import Tensor, differentiate, node_of
from ..ops.errors import GraphError
from ..ops.observer import Observer
from ..ops.results import as_gradients, as_tuple
from .folding import LIMIT, MOST_INPUTS, Group, shrink
from .names import Names, printable


@dataclass(eq=False)
class Value:
    """A tensor in the graph, or a constant that an op read."""

    array: Any
    source: Node | None  # None for a constant
    name: str = ""  # stays empty for a bare number, as the 2 in 2 * x
    is_named: bool = True  # by the user, not by us
    grad: Any = None  # complete: every share added up, and the hooks run
    uses: list[Use] = field(default_factory=list)  # those shown, in backward order
    use_count: int = 0  # shown or not

    @property
    def is_leaf(self) -> bool:
        return self.source is not None and not self.source.sources


@dataclass(eq=False)
class Use:
    """One input of one step, and the share of the gradient that went back to it."""

    step: Step
    position: int
    value: Value
    array: Any
    returned: Any = None  # by the op's rule
    share: Any = None  # the same, once the engine has summed broadcasting away


@dataclass(eq=False)
class Step:
    """One op's turn in the backward pass, or one folded module's."""

    number: int
    group: Group
    modules: tuple[str, ...]  # that it ran in, outermost first
    place: str  # "file:line"
    code: str
    outputs: list[Value] = field(default_factory=list)
    inputs: list[Use] = field(default_factory=list)
    hidden_inputs: int = 0

    @property
    def node(self) -> Node:
        return self.group.nodes[0]

    @property
    def is_folded(self) -> bool:
        return self.group.depth is not None


class Trace:
    """At most `limit` steps of `loss`'s backward pass, and the gradients of its leaves."""

    def __init__(
        self, loss: Tensor, names: Mapping[str, Any], variables: Mapping[str, Any], limit: int
    ) -> None:
        nodes = _graph(loss)
        if not isinstance(limit, int) or limit < 1:
            raise ValueError(f"limit must be a whole number of steps, 1 or more, but got {limit!r}")
        groups, self.notes = shrink([node for node in nodes if node.op], limit)
        self._names = Names(nodes, names, variables)
        self._values: dict[Node | int, Value] = {}
        self._counts = Counter(parent for node in nodes if node.op for parent in node.sources)

        self.loss = self._value(loss._node, loss._array)
        self.steps = [self._step(number, group) for number, group in enumerate(groups, 1)]
        leaves = [node for node in reversed(nodes) if not node.sources]
        self.leaves = [self._value(node, None) for node in leaves[: max(limit, LIMIT)]]
        self._name_values()
        if len(self.leaves) < len(leaves):
            self.notes.append(f"The totals list {len(self.leaves):,} of {len(leaves):,} leaves.")
        if any(node.hooks for node in nodes):
            self.notes.append("Your hooks ran for this pass, and backward() will run them again.")

        shown = {value.source: value for value in self._values.values() if value.source}
        wanted = {*shown, *leaves}
        with _Recorder(self.steps):
            found = differentiate([loss], [None], wanted, retain_graph=True, create_graph=False)
        for source, value in shown.items():
            value.grad = whole(found.get(source))
            value.use_count = self._counts[source]

    def _value(self, source: Node | None, array: Any) -> Value:
        return self._values.setdefault(source or id(array), Value(array, source))

    def _step(self, number: int, group: Group) -> Step:
        modules = self._names.modules(group.nodes[0])[: group.depth]
        step = Step(number, group, modules, *_source_line(group.nodes[0]))
        outputs = [output for node in reversed(group.nodes) for output in output_nodes(node)]
        inputs = group.inputs()
        if step.is_folded:  # it shows what is used outside it, and sends each input one share
            inside = Counter(parent for node in group.nodes for parent in node.sources)
            outputs = [
                source
                for source in outputs
                if self._counts[source] > inside[source] or source == self.loss.source
            ]
            for node, position in inputs:
                self._counts[node.sources[position]] -= inside[node.sources[position]] - 1
        # An array that has changed in place since is not shown, if its old values are gone.
        for output in outputs[-MOST_INPUTS:]:
            node, index = output.origin
            array = as_tuple(as_they_were(node, even_unread=True)[0])[index]
            step.outputs.append(self._value(output, array))
        step.hidden_inputs = len(inputs[:-MOST_INPUTS])
        for node, position in inputs[-MOST_INPUTS:]:
            array = as_they_were(node, even_unread=True)[1][position]
            value = self._value(node.sources[position], array)
            step.inputs.append(Use(step, position, value, array))
            value.uses.append(step.inputs[-1])
        return step

    def _name_values(self) -> None:
        """What the user has not named is numbered in forward order."""
        self.loss.name = self._names.of(self.loss.source, None) or self._names.unique("loss")
        values = [
            value
            for step in reversed(self.steps)
            for value in (*(use.value for use in step.inputs), *step.outputs)
        ]
        for value in dict.fromkeys(values + self.leaves):
            value.name = value.name or self._names.of(value.source, value.array)
            value.is_named = bool(value.name)
            if not value.name and (value.source or value.array.ndim):
                kind = "leaf" if value.is_leaf else "v" if value.source else "const"
                value.name = self._names.numbered(kind)


def _graph(loss: Tensor) -> list[Node]:
    if not isinstance(loss, Tensor):
        raise TypeError(f"expected the loss as a Tensor, but got {type(loss).__name__}")
    if loss.numel() != 1:
        raise ValueError(
            f"expected a loss of one element, but got shape {loss.shape}: "
            "reduce it with sum() or mean()"
        )
    nodes = backward_order([node_of(loss, "no graph to show")])
    if freed := next((node for node in nodes if node.op and node.output is None), None):
        raise GraphError(
            f"no graph to show: {freed.name} at {freed.line} was freed by a backward pass. "
            "Look before calling backward(), or call backward(retain_graph=True)."
        )
    return nodes


def _source_line(node: Node) -> tuple[str, str]:
    """Where the user's line is, and what it says."""
    file, _, line = node.line.rpartition(":")
    code = linecache.getline(file, int(line)).strip() if line.isdigit() else ""
    file = "cell" if re.search(r"ipykernel_\d|<ipython-input", file) else os.path.basename(file)
    return printable(f"{file}:{line}"), printable(code)


class _Recorder(Observer):
    """Fills in the share that each step sends to each of its inputs."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = {node: step for step in steps for node in step.group.nodes}

    def backward(
        self, rule: Rule, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        step = self.steps.get(node)
        if step is None:
            return rule(node, grad, needed)
        if step.is_folded:
            shares = rule(node, grad, needed)
            self._add_up(step, node, shares)
            return shares
        returned: dict[int, Gradient] = {}
        shares = rule(_spied_on(node, needed, returned), grad, needed)
        for use in step.inputs:
            use.returned, share = returned.get(use.position), shares[use.position]
            # Pieces change as the pass adds to them.
            use.share = (
                share.parts[0] if isinstance(share, Pieces) and share.parts else _dense(share)
            )
            use.returned = use.share if use.returned is None else use.returned
        return shares

    def _add_up(self, step: Step, node: Node, shares: Sequence[Gradient]) -> None:
        uses = {use.value.source: use for use in step.inputs}
        for parent, share in zip(node.sources, map(_dense, shares)):
            if share is not None and (use := uses.get(parent)):
                use.returned = use.share = share if use.share is None else use.share + share


def _dense(share: Gradient) -> Gradient:
    if not isinstance(share, Pieces):
        return share
    return Pieces(share.shape, share.parts, copy.copy(share.buffer)).total()


def _spied_on(node: Node, needed: Sequence[Any], returned: dict[int, Gradient]) -> Node:
    """A copy of the node whose op notes what it returns, before the engine undoes broadcasting."""

    def backward(*args: Any, **kwargs: Any) -> list[Gradient]:
        assert node.op is not None
        grads = as_gradients(node.op.backward(*args, **kwargs))
        for position, (grad, is_needed) in enumerate(zip(grads, needed)):
            if is_needed:
                returned[position] = grad() if callable(grad) else grad
        return [returned.get(position) for position in range(len(grads))]

    twin = copy.copy(node)
    twin.op = copy.copy(node.op)
    vars(twin.op)["backward"] = backward
    return twin
