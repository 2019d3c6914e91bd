"""The steps of a forward pass with no loss, without the ops that only reshape."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..engine.graph import EAGER, Node, output_nodes
from ..engine.indexing import Index
from ..engine.tensor import Tensor
from ..nn import Module
from .folding import LIMIT
from .names import Names, parameter_names
from .recording import Recording, Source
from .steps import Step, Use, Value
from .token_axes import Axes, follow_tokens, input_axes
from .trace import Steps

Labels = Sequence[object]
Tokens = Labels | Mapping[str, Labels]  # for the first input, or for inputs by name

_RESHAPING = ("reshape", "permute", "expand")
_COPIES = ("checked_ids", "clone", "detach", "cast")


class ForwardTrace(Steps):
    """The steps of `model(*inputs)`, numbered from the first op."""

    def __init__(
        self,
        model: Callable[..., object],
        inputs: Sequence[object],
        tokens: Tokens | None = None,
        names: Mapping[str, Tensor | Module] | None = None,
        limit: int = LIMIT,
        module: str | None = None,
        steps: range | None = None,
    ) -> None:
        arguments = dict(zip(parameter_names(model, len(inputs)), inputs))
        labelled = _labelled_inputs(arguments, tokens)
        recording = Recording(model, inputs)
        if not recording.ends:
            found = type(recording.result).__name__
            raise TypeError(f"expected the call to return one or more tensors, but got {found}")
        self._variables, self._ends = dict(recording.variables), list(recording.ends)
        unbatched = [op for op in recording.ops if op not in recording.batched]
        self._axes = follow_tokens(unbatched, labelled)
        self._shapes_before: dict[Node, tuple[int, ...]] = {}
        self._folded_inputs: dict[tuple[Node, int], tuple[Source, str, Axes]] = {}
        ops = self._without_reshaping(recording.ops)

        given = {name: x for name, x in arguments.items() if isinstance(x, Tensor)}
        own = self._own_names({name: recording.source(x) for name, x in given.items()}, ops)
        made = {output for op in recording.ops for output in (op, *output_nodes(op))}
        nodes = made | {parent for op in recording.ops for parent in op.parents if parent}
        if isinstance(names, Mapping):  # our graph has other nodes than the tensors themselves
            names = {
                name: _tensor(recording.source(x)) if isinstance(x, Tensor) else x
                for name, x in names.items()
            }
        found_names = Names(sorted(nodes, key=lambda node: -node.time), names, own)
        numbers = {op: number for number, op in reversed([*enumerate(ops, 1)])}
        super().__init__(numbers, [*map(_tensor, self._ends)], found_names, limit, module, steps)
        self._name_values("output", [])
        for key, value in self._values.items():
            value.token_axes = self._axes.get(key, {})
        self.hidden_ops = len(recording.ops) - len(ops)

    def _without_reshaping(self, ops: list[Node]) -> list[Node]:
        """Fold each reshaping into the op that made its input, or else into the ops that use it."""
        uses = Counter(parent for op in ops for parent in op.parents)
        uses.update(end.node for end in self._ends)
        merged: dict[Node | None, Node] = {}  # the op that now gives a reshaping's result
        skipped: dict[Node | None, tuple[Source, str]] = {}  # its input, and how to write a use
        kept: dict[Node, None] = {}
        ends = {end.node for end in self._ends}
        for op in ops:
            op.parents = [merged.get(parent, parent) for parent in op.parents]
            if _is_copy(op) or _is_reshaping(op):
                parent, x = op.parents[0], op.inputs[0]
                is_named = self._is_assigned(op) and not _is_copy(op)
                only_use = parent in kept and uses[parent] == 1
                if only_use and (is_named or op in ends or not self._is_assigned(parent)):
                    self._merge(op, parent)
                    merged[op], uses[parent] = parent, uses[op]
                    continue
                if not is_named and op not in ends:
                    source, written = skipped.get(parent, (Source(parent, x), "{}"))
                    skipped[op] = source, _written(op, written)
                    continue
            for position, parent in enumerate(op.parents):
                if parent in skipped:
                    source, written = skipped[parent]
                    self._folded_inputs[op, position] = source, written, self._axes.get(parent, {})
            op.parents = [skipped[x][0].node if x in skipped else x for x in op.parents]
            kept[op] = None
        self._ends = [Source(merged.get(node, node), array) for node, array in self._ends]
        return list(kept)

    def _is_assigned(self, node: Node) -> bool:
        return node in self._variables and self._variables[node].is_assigned

    def _merge(self, reshaping: Node, maker: Node) -> None:
        """Let `maker` give the reshaped result, under the name that this result has."""
        if not _is_copy(reshaping):
            self._shapes_before.setdefault(maker, maker.output.shape)
        maker.output, self._axes[maker] = reshaping.output, self._axes.get(reshaping, {})
        variable = self._variables.pop(reshaping, None)
        if variable and (variable.is_assigned or maker not in self._variables):
            self._variables[maker] = variable._replace(source=Source(maker, maker.output))

    def _own_names(self, inputs: dict[str, Source], ops: list[Node]) -> dict[str, Tensor]:
        """Give each value its variable's name. The later values of a variable x are x#2, x#3..."""
        named = {source.key: (name, source) for name, source in inputs.items()}
        for op in ops:
            constants = [
                self._folded_inputs[op, i][0].key if (op, i) in self._folded_inputs else id(x)
                for i, x in enumerate(op.inputs)
                if op.parents[i] is None
            ]
            keys: list[Node | int] = [*constants, *output_nodes(op)]
            for key in (key for key in keys if key in self._variables):
                named.setdefault(key, self._variables[key][:2])
        counts: Counter[str] = Counter()
        own = {}
        for name, source in named.values():
            counts[name] += 1
            own[name if counts[name] == 1 else f"{name}#{counts[name]}"] = _tensor(source)
        return own

    def _use(self, step: Step, node: Node, position: int) -> Use:
        array = self.arrays[node][1][position]
        if (node, position) not in self._folded_inputs:
            use = super()._use(step, node, position)
            use.token_axes = self._axes.get(node.parents[position] or id(array), {})
            return use
        source, written, axes = self._folded_inputs[node, position]
        if step.is_folded:  # the reshaping is inside the module
            array, written, axes = source.array, "{}", self._axes.get(source.key, {})
        return Use(step, position, self._value(*source), array, written=written, token_axes=axes)

    def _stem(self, value: Value) -> str:
        """A result without a variable is named after its function, as in softmax1."""
        op = value.node and value.node.origin[0].op
        has_name = op and not op.symbol and not isinstance(op, Index)
        return op.name if op and has_name else super()._stem(value)

    def _fill(self, step: Step) -> None:
        super()._fill(step)
        step.shape_before = None if step.is_folded else self._shapes_before.get(step.node)


def _tensor(source: Source) -> Tensor:
    tensor: Tensor = EAGER.wrap(Tensor, source.array, source.node)
    return tensor


def _is_copy(node: Node) -> bool:
    return node.op.built_in and node.name in _COPIES and np.array_equal(node.output, node.inputs[0])


def _is_reshaping(node: Node) -> bool:
    if isinstance(node.op, Index):  # x[:, None] only adds an axis
        return len(node.inputs) == 1 and all(
            item is None or item is ... or item == slice(None) for item in node.op.key
        )
    return node.op.built_in and node.name in _RESHAPING


def _written(reshaping: Node, inner: str) -> str:
    """Return how a step writes an input that this op has reshaped: {} is the input's name."""
    x = reshaping.inputs[0]
    if reshaping.name == "permute":
        order = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
        if [axis % x.ndim for axis in reshaping.op.order] == order:
            return f"{inner}ᵀ"
    elif x.shape == reshaping.output.shape:
        return inner
    return "reshaped({})"


def _labelled_inputs(
    arguments: Mapping[str, object], tokens: Tokens | None
) -> dict[Node | int, Axes]:
    """Return the token axis of each input that has labels, by the id of the input's array."""
    tensors = {name: x for name, x in arguments.items() if isinstance(x, Tensor | np.ndarray)}
    if tokens is None:
        return {}
    by_name = tokens if isinstance(tokens, Mapping) else {next(iter(tensors), ""): tokens}
    if unknown := [name for name in by_name if name not in tensors]:
        raise ValueError(
            f"tokens labels the input {unknown[0]!r}, but the inputs that are tensors are "
            f"{list(tensors)}: give a list for the first, or a dict with those names"
        )
    arrays = {name: x._array if isinstance(x, Tensor) else x for name, x in tensors.items()}
    return {id(arrays[name]): input_axes(arrays[name], by_name[name]) for name in by_name}
