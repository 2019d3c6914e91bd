"""One backward pass of the real engine, written down. The text, page and picture all read this."""

import copy
import functools
import linecache
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..engine.backward import nodes_between
from ..engine.errors import GraphError
from ..engine.gradients import differentiate, node_of
from ..engine.graph import Gradient, Node, Vjp, output_nodes
from ..engine.interpreter import Observer
from ..engine.recompute import Recomputable, recompute
from ..engine.sparse import SparseGradient
from ..engine.tensor import Tensor
from ..engine.traits import as_gradients, as_tuple
from ..ops.fused.recurrent import FastGRU, FastLSTM, FastRNN
from .folding import LIMIT, MOST_INPUTS, shrink
from .names import Names, printable
from .steps import Step, Use, Value

OVER_TIME = FastRNN, FastLSTM, FastGRU  # they run a whole sequence, whose first axis is time


class Steps:
    """Some ops, newest first, as at most `limit` steps with named values."""

    def __init__(
        self,
        numbers: dict[Node, int],
        results: list[Tensor],
        names: Names,
        limit: int,
        module: str | None,
        steps: range | None,
    ) -> None:
        if not isinstance(limit, int) or limit < 1:
            raise ValueError(f"limit must be a whole number of steps, 1 or more, but got {limit!r}")
        self.numbers, self.names = numbers, names
        chosen = self._choose(module, steps)
        self.steps, self.notes = shrink(chosen, limit)
        self.is_whole = len(chosen) == len(numbers)
        if not self.is_whole:
            self.notes.insert(0, f"You chose {len(chosen):,} of {len(numbers):,} ops.")
        # An array that has changed in place since is not shown, if its old values are gone.
        self.arrays = {op: op.values(even_unread=True) for op in numbers}
        self._values: dict[Node | int, Value] = {}
        self._counts = Counter(source for op in numbers for source in op.parents)
        self.ends = [self._value(y._node, y._array) for y in results]
        for step in self.steps:
            self._fill(step)

    def source(self, node: Node) -> tuple[str, str]:
        """Where the user's line is, and what it says."""
        file, _, line = node.line.rpartition(":")
        code = linecache.getline(file, int(line)).strip()
        file = "cell" if re.search(r"ipykernel_\d|<ipython-input", file) else os.path.basename(file)
        return printable(f"{file}:{line}"), printable(code)

    def _choose(self, module: str | None, steps: range | None) -> dict[Node, int]:
        if not isinstance(module, str | None) or not isinstance(steps, range | None):
            raise TypeError(
                'expected a path and a range, as in module="layers.0", steps=range(5, 9)'
            )
        chosen = {op: n for op, n in self.numbers.items() if steps is None or n in steps}
        if module is not None:
            paths = {op: self.names.modules(op) for op in chosen}
            known = dict.fromkeys(path for op in reversed(paths) for path in paths[op])
            wanted = {path for path in known if f".{module}." in f".{path}."}
            if chosen and not wanted:
                ran = printable(", ".join(known)) or "none"
                raise ValueError(f"no module {module!r} ran in these steps. Those that did: {ran}")
            chosen = {op: n for op, n in chosen.items() if wanted.intersection(paths[op])}
        if steps is not None and not chosen:
            raise ValueError(f"the steps go from 1 to {len(self.numbers)}, but got {steps}")
        return chosen

    def _value(self, source: Node | None, array: Any) -> Value:
        return self._values.setdefault(source or id(array), Value(array, source))

    def _fill(self, step: Step) -> None:
        step.number = self.numbers[step.node]
        step.modules = self.names.modules(step.node)[: step.depth]
        outputs = [output for node in reversed(step.nodes) for output in output_nodes(node)]
        inputs = step.reads()
        if step.is_folded:  # it shows what is used outside it, and sends each input one share
            inside = Counter(source for node in step.nodes for source in node.parents)
            outputs = [
                source
                for source in outputs
                if self._counts[source] > inside[source] or self._values.get(source) in self.ends
            ]
            for node, position in inputs:
                self._counts[node.parents[position]] -= inside[node.parents[position]] - 1
        for output in outputs[-MOST_INPUTS:]:
            node, index = output.origin
            array = as_tuple(self.arrays[node][0])[index]
            step.outputs.append(self._value(output, array))
        step.hidden_inputs = len(inputs[:-MOST_INPUTS])
        for node, position in inputs[-MOST_INPUTS:]:
            array = self.arrays[node][1][position]
            value = self._value(node.parents[position], array)
            step.inputs.append(Use(step, position, value, array))
            value.uses.append(step.inputs[-1])

    def _name_values(self, last: str, leaves: list[Value]) -> None:
        """What the user has not named is numbered in forward order."""
        for end in self.ends:
            end.name = end.name or self.names.of(end.source, None) or self.names.unique(last)
        values = [
            value
            for step in reversed(self.steps)
            for value in (*(use.value for use in step.inputs), *step.outputs)
        ]
        for value in dict.fromkeys(values + leaves):
            value.name = value.name or self.names.of(value.source, value.array)
            value.is_named = bool(value.name)
            if not value.name and (value.source or value.array.ndim):
                kind = "leaf" if value.is_leaf else "v" if value.source else "const"
                value.name = self.names.numbered(kind)


class Trace(Steps):
    """`loss`'s backward pass: every value and gradient, and at most `limit` steps in detail."""

    def __init__(
        self,
        loss: Tensor,
        names: Mapping[str, Any] | None = None,
        limit: int = LIMIT,
        module: str | None = None,
        steps: range | None = None,
    ) -> None:
        self.nodes = nodes = _graph(loss)
        numbers = {op: i for i, op in enumerate((node for node in nodes if node.op), 1)}
        super().__init__(numbers, [loss], Names(nodes, names, {}), limit, module, steps)
        (self.loss,) = self.ends
        leaves = [node for node in reversed(nodes) if not node.parents]
        if not self.is_whole:
            leaves = [leaf for leaf in leaves if leaf in self._values]
        self.leaves = [self._value(node, None) for node in leaves[: max(limit, LIMIT)]]
        self._name_values("loss", self.leaves)
        if len(self.leaves) < len(leaves):
            self.notes.append(f"The totals list {len(self.leaves):,} of {len(leaves):,} leaves.")
        if any(node.hooks for node in nodes):
            self.notes.append("Your hooks ran for this pass, and backward() will run them again.")

        with _Recorder(self.numbers, self.steps) as self.shares:
            self.grads = differentiate(
                [loss], [None], set(nodes), retain_graph=True, create_graph=False
            )
        for value in self._values.values():
            if value.source:
                value.grad = self.grads.get(value.source)
                value.use_count = self._counts[value.source]

    @functools.cached_property
    def results(self) -> list[tuple[Node, Any, Any]]:
        """Each op with each result that is not lost and that one's gradient, in forward order."""
        return [
            (op, out, self.grads.get(node, 0))
            for op in reversed(self.numbers)
            for node, out in zip(output_nodes(op), as_tuple(self.arrays[op][0]))
            if isinstance(out, np.ndarray)
        ]

    @functools.cached_property
    def leaf_arrays(self) -> dict[Node, Any]:
        """Each leaf's value, in the order of first use."""
        read = (zip(op.parents, self.arrays[op][1]) for op in reversed(self.numbers))
        return {source: x for pairs in read for source, x in pairs if source and not source.parents}

    @functools.cached_property
    def calls(self) -> dict[Node, int]:
        """For each op in a module, which of that module's calls in this graph ran it."""
        seen: dict[int, dict[int, int]] = defaultdict(dict)
        numbers = {}
        for op in (op for op in reversed(self.numbers) if op.modules):
            calls = seen[id(op.modules[-1])]  # each call of a module makes a new tuple
            numbers[op] = calls.setdefault(id(op.modules), len(calls) + 1)
        return numbers

    def name(self, leaf: Node) -> str:
        """What the steps call a leaf."""
        value = self._values.get(leaf)
        return value.name if value else self.names.of(leaf, None) or "a leaf"


def _graph(loss: Tensor) -> list[Node]:
    if not isinstance(loss, Tensor):
        raise TypeError(f"expected the loss as a Tensor, but got {type(loss).__name__}")
    if loss.numel() != 1:
        raise ValueError(
            f"expected a loss of one element, but got shape {loss.shape}: "
            "reduce it with sum() or mean()"
        )
    nodes = nodes_between([node_of(loss, "no graph to show")])
    for node in (node for node in nodes if node.op and node.output is None):
        if type(node.saved) is not Recomputable:
            raise GraphError(
                f"no graph to show: {node.name} at {node.line} was freed by a backward pass. "
                "Look before calling backward(), or call backward(retain_graph=True)."
            )
        with np.errstate(all="ignore"):
            recompute(node)  # after a checkpoint
    return nodes


def norm(array: Any) -> float:
    """The Euclidean norm, also where the squares would overflow or vanish."""
    values = np.asarray(array, np.float64).ravel()
    if values.size == 1:
        return abs(values.item())
    largest = float(np.abs(values).max(initial=0.0))
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < np.inf else largest


class _Recorder(Observer):
    """Notes the size of every share, and fills in those that the steps shown send."""

    def __init__(self, ops: Collection[Node], steps: list[Step]) -> None:
        self.ops = ops
        self.steps = {node: step for step in steps for node in step.nodes}
        self.sizes: dict[Node, list[tuple[Node, float]]] = defaultdict(list)  # to each, from whom
        self.to_sequence: dict[Node, Any] = {}  # what each op over time sends to its input

    def backward(
        self, rule: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        if node not in self.ops:  # a rule may run a pass of its own
            return rule(node, grad, needed)
        if isinstance(node.op, OVER_TIME):  # only its input's share tells the time steps apart
            to_input, *others = self._shares(rule, node, grad, [True, *needed[1:]])
            self.to_sequence[node] = to_input
            shares: Sequence[Gradient] = [to_input if needed[0] else None, *others]
        else:
            shares = self._shares(rule, node, grad, needed)
        for source, share in zip(node.parents, shares):
            if isinstance(share, SparseGradient):
                parts = [share.buffer, share.dense, *(part.values for part in share.parts)]
                share = [norm(part) for part in parts if part is not None]
            if share is not None:
                self.sizes[source].append((node, norm(share)))
        return shares

    def _shares(
        self, rule: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        step = self.steps.get(node)
        if step is None:
            return rule(node, grad, needed)
        if step.is_folded:  # its ops' shares to one input add up to one
            shares, uses = rule(node, grad, needed), {x.value.source: x for x in step.inputs}
            for source, share in zip(node.parents, map(_dense, shares)):
                if source and share is not None and (use := uses.get(source)):
                    use.returned = use.share = share if use.share is None else use.share + share
            return shares
        returned: dict[int, Gradient] = {}
        shares = rule(_spied_on(node, needed, returned), grad, needed)
        for use in (use for use in step.inputs if use.value.source):
            use.returned, share = returned.get(use.position), shares[use.position]
            # Pieces change as the pass adds to them.
            use.share = (
                share.parts[0]
                if isinstance(share, SparseGradient) and share.parts
                else _dense(share)
            )
            use.returned = use.share if use.returned is None else use.returned
        return shares


def _dense(share: Gradient) -> Gradient:
    if not isinstance(share, SparseGradient):
        return share
    return SparseGradient(share.shape, share.parts, copy.copy(share.buffer)).to_dense()


def _spied_on(node: Node, needed: Sequence[Any], returned: dict[int, Gradient]) -> Node:
    """A copy of the node whose op notes what it returns, before the engine undoes broadcasting."""

    def backward(*args: Any, **kwargs: Any) -> list[Gradient]:
        grads = as_gradients(node.op.backward(*args, **kwargs))
        for position, (grad, is_needed) in enumerate(zip(grads, needed)):
            if is_needed:
                returned[position] = grad() if callable(grad) else grad
        return [returned.get(position) for position in range(len(grads))]

    twin = copy.copy(node)
    twin.op = copy.copy(node.op)
    vars(twin.op)["backward"] = backward
    return twin
