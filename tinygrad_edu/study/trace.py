"""Records one backward pass of the real engine, for `explain`, `stepper` and `draw`."""

import copy
import functools
import linecache
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.backward import nodes_between
from ..engine.errors import GraphError
from ..engine.gradients import differentiate, node_of
from ..engine.graph import Gradient, Node, Vjp, output_nodes
from ..engine.interpreter import Observer
from ..engine.recompute import Recomputable, recompute
from ..engine.sparse import SparseGradient
from ..engine.tensor import Tensor
from ..engine.traits import as_gradients, as_tuple
from ..nn import Module
from ..ops.fused.recurrent import FastGRU, FastLSTM, FastRNN
from .folding import LIMIT, MAX_INPUTS, shrink
from .names import Names, printable
from .steps import Step, Use, Value

RECURRENT_OPS = FastRNN, FastLSTM, FastGRU  # these ops run a whole sequence; axis 0 is time


class Steps:
    """Turns ops, given newest first, into at most `limit` steps whose values have names."""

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
        # An array that an in-place write has overwritten cannot be shown.
        self.arrays = {op: op.values(even_unread=True) for op in numbers}
        self._values: dict[Node | int, Value] = {}
        self._counts = Counter(parent for op in numbers for parent in op.parents)
        self.ends = [self._value(y._node, y._array) for y in results]
        for step in self.steps:
            self._fill(step)

    def source_line(self, node: Node) -> tuple[str, str]:
        """Return the location and the text of the user's line of code that ran the op."""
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

    def _value(self, node: Node | None, array: object) -> Value:
        return self._values.setdefault(node or id(array), Value(array, node))

    def _fill(self, step: Step) -> None:
        step.number = self.numbers[step.node]
        step.modules = self.names.modules(step.node)[: step.depth]
        outputs = [output for node in reversed(step.nodes) for output in output_nodes(node)]
        inputs = step.reads()
        # A folded step shows only the results that are used outside it, and it counts as one use of
        # each input.
        if step.is_folded:
            inside = Counter(parent for node in step.nodes for parent in node.parents)
            outputs = [
                node
                for node in outputs
                if self._counts[node] > inside[node] or self._values.get(node) in self.ends
            ]
            for node, position in inputs:
                self._counts[node.parents[position]] -= inside[node.parents[position]] - 1
        for output in outputs[-MAX_INPUTS:]:
            node, index = output.origin
            array = as_tuple(self.arrays[node][0])[index]
            step.outputs.append(self._value(output, array))
        step.hidden_inputs = len(inputs[:-MAX_INPUTS])
        for node, position in inputs[-MAX_INPUTS:]:
            step.inputs.append(use := self._use(step, node, position))
            use.value.uses.append(use)

    def _use(self, step: Step, node: Node, position: int) -> Use:
        array = self.arrays[node][1][position]
        return Use(step, position, self._value(node.parents[position], array), array)

    def _name_values(self, last: str, leaves: list[Value]) -> None:
        """Name every value. Those that the user has not named are numbered in forward order."""
        for end in self.ends:
            end.name = end.name or self.names.of(end.node, None) or self.names.unique(last)
        values = [
            value
            for step in reversed(self.steps)
            for value in (*(use.value for use in step.inputs), *step.outputs)
        ]
        for value in dict.fromkeys(values + leaves):
            value.name = value.name or self.names.of(value.node, value.array)
            value.is_named = bool(value.name)
            if not value.name and (value.node or value.array.ndim):
                value.name = self.names.numbered(self._stem(value))

    def _stem(self, value: Value) -> str:
        return "leaf" if value.is_leaf else "v" if value.node else "const"


class Trace(Steps):
    """The backward pass of `loss`: all values and gradients, and up to `limit` detailed steps."""

    def __init__(
        self,
        loss: Tensor,
        names: Mapping[str, Tensor | Module] | None = None,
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

        with _Recorder(self.numbers, self.steps) as self.recorder:
            self.grads = differentiate(
                [loss], [None], set(nodes), retain_graph=True, create_graph=False
            )
        for value in self._values.values():
            if value.node:
                value.grad = self.grads.get(value.node)
                value.use_count = self._counts[value.node]

    @functools.cached_property
    def results(self) -> list[tuple[Node, Array, Array | int]]:
        """A tuple (op, result, gradient) for each result that still exists, in forward order."""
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
        return {parent: x for pairs in read for parent, x in pairs if parent and not parent.parents}

    @functools.cached_property
    def calls(self) -> dict[Node, int]:
        """For each op in a module, the number of the module's call that ran it, from 1."""
        seen: dict[int, dict[int, int]] = defaultdict(dict)
        numbers = {}
        for op in (op for op in reversed(self.numbers) if op.modules):
            calls = seen[id(op.modules[-1])]  # each call of a module makes a new tuple
            numbers[op] = calls.setdefault(id(op.modules), len(calls) + 1)
        return numbers

    def name(self, leaf: Node) -> str:
        """Return the name under which the steps show a leaf."""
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
                "Inspect it before calling backward(), or call backward(retain_graph=True)."
            )
        with np.errstate(all="ignore"):
            # `checkpoint` has freed this node's arrays.
            recompute(node)
    return nodes


def norm(array: Any) -> float:
    """Return the Euclidean norm. Scaling first keeps the squares from overflow and underflow."""
    values = np.asarray(array, np.float64).ravel()
    if values.size == 1:
        return abs(values.item())
    largest = float(np.abs(values).max(initial=0.0))
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < np.inf else largest


class _Recorder(Observer):
    """Records the norm of every contribution, and the whole array for the steps that are shown."""

    def __init__(self, ops: Collection[Node], steps: list[Step]) -> None:
        self.ops = ops
        self.steps = {node: step for step in steps for node in step.nodes}
        # For each node: the ops that contributed to its gradient, and the norm of each
        # contribution.
        self.sizes: dict[Node, list[tuple[Node, float]]] = defaultdict(list)
        self.to_sequence: dict[Node, Any] = {}  # the gradient of each recurrent op's input sequence

    def backward(
        self, vjp: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        if node not in self.ops:  # a backward function may run a backward pass of its own
            return vjp(node, grad, needed)
        # Only the gradient of the input sequence has a time axis, so we always ask for it.
        if isinstance(node.op, RECURRENT_OPS):
            to_input, *others = self._contributions(vjp, node, grad, [True, *needed[1:]])
            self.to_sequence[node] = to_input
            contributions: Sequence[Gradient] = [to_input if needed[0] else None, *others]
        else:
            contributions = self._contributions(vjp, node, grad, needed)
        for parent, contribution in zip(node.parents, contributions):
            if isinstance(contribution, SparseGradient):
                parts = [
                    contribution.buffer,
                    contribution.dense,
                    *(part.values for part in contribution.parts),
                ]
                contribution = [norm(part) for part in parts if part is not None]
            if contribution is not None:
                self.sizes[parent].append((node, norm(contribution)))
        return contributions

    def _contributions(
        self, vjp: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        step = self.steps.get(node)
        if step is None:
            return vjp(node, grad, needed)
        if step.is_folded:  # add up what the module's ops contribute to each input
            contributions, uses = vjp(node, grad, needed), {x.value.node: x for x in step.inputs}
            for parent, contribution in zip(node.parents, map(_dense, contributions)):
                if parent and contribution is not None and (use := uses.get(parent)):
                    use.returned = use.contribution = (
                        contribution
                        if use.contribution is None
                        else use.contribution + contribution
                    )
            return contributions
        returned: dict[int, Gradient] = {}
        contributions = vjp(_with_recording_op(node, needed, returned), grad, needed)
        for use in (use for use in step.inputs if use.value.node):
            use.returned, contribution = returned.get(use.position), contributions[use.position]
            # The backward pass adds to a sparse gradient in place, so we cannot keep that object.
            use.contribution = (
                contribution.parts[0]
                if isinstance(contribution, SparseGradient) and contribution.parts
                else _dense(contribution)
            )
            use.returned = use.contribution if use.returned is None else use.returned
        return contributions


def _dense(contribution: Gradient) -> Gradient:
    if not isinstance(contribution, SparseGradient):
        return contribution
    buffer = copy.copy(contribution.buffer)
    return SparseGradient(contribution.shape, contribution.parts, buffer).to_dense()


def _with_recording_op(node: Node, needed: Sequence[Any], returned: dict[int, Gradient]) -> Node:
    """Copy the node, with an op that records what `backward` returns before unbroadcasting."""

    def backward(*args: object, **kwargs: object) -> list[Gradient]:
        grads = as_gradients(node.op.backward(*args, **kwargs))
        for position, (grad, is_needed) in enumerate(zip(grads, needed)):
            if is_needed:
                returned[position] = grad() if callable(grad) else grad
        return [returned.get(position) for position in range(len(grads))]

    node_copy = copy.copy(node)
    node_copy.op = copy.copy(node.op)
    vars(node_copy.op)["backward"] = backward
    return node_copy
