"""A trace with its guards. It reads its inputs from tensors, and stores its writes in them."""

import functools
from collections.abc import Sequence
from operator import attrgetter, is_
from typing import Any

import numpy as np

from ...engine.arrays import Array, memory_owner
from ...engine.graph import EAGER, Node, wrapped
from ...engine.history import History, note_writes
from ...engine.mode import QUIET, numpy_errors
from ...engine.tensor import Tensor
from ...engine.trees import Tree, map_plain
from .differentiable import ForwardAndBackward
from .recording import OUTPUT, Recording
from .trace import Backend, Executable, Trace, Variable, simplify
from .tracer import StandIn, layout

_value_of, _node_of = attrgetter("_value"), attrgetter("_node")


class Replay:
    """All that is needed to repeat a traced call.

    A call has a list of tensors: its arguments, then the tensors that the function reached by
    itself, then the gradients that it found in `.grad`. Writes name a position in that list.
    """

    def __init__(self, recording: Recording, backend: Backend) -> None:
        tracer, arguments = recording.tracer, recording.arguments
        self.backend, self.guards = backend, recording.watcher.guards()
        self.assumptions, self.numbers = list(tracer.assumptions), [f for _, f in tracer.numbers]
        self.structure, self.outputs = recording.structure, recording.outputs
        others = [x for x in tracer.stand_ins.values() if not any(x is y for y in arguments)]
        captured = [x for x in others if x.grad_owner is None]
        stand_ins = [*arguments, *captured, *(x for x in others if x.grad_owner is not None)]
        for x in others:
            owner = x if x.grad_owner is None else x.grad_owner
            name = self.guards.tensors.get(owner.real, "").removeprefix("self.")
            x.input.name = name if owner is x else f"{name}.grad"
        self._note_tensors(arguments, captured, stand_ins)
        self._note_leaves(stand_ins, tracer.reached_leaves)
        stored = self._note_writes(stand_ins, recording)

        # If one tensor was given twice, the trace uses only the first of its two inputs.
        first = {id(x): i for i, x in reversed(list(enumerate(stand_ins)))}
        self.same_arguments = [
            (first[id(x)], i) for i, x in enumerate(arguments) if first[id(x)] != i
        ]
        inputs = [
            x.input if first[id(x)] == i else Variable(x.input.shape, x.input.dtype)
            for i, x in enumerate(stand_ins)
        ]
        inputs += [variable for variable, _ in tracer.numbers]
        outputs = [y.variable for y in self.outputs] + stored
        trace = Trace(inputs, list(tracer.calls), outputs, recording.name)
        self.differentiable = self._differentiable(recording, trace, stand_ins, first)
        self.trace = simplify(trace)
        self.is_tensor = [y.is_tensor for y in self.outputs]
        self.freed_nodes = [y.node if y.node and _is_freed(y.node) else None for y in self.outputs]
        self.problem = tracer.problem or self.guards.problem
        del self.outputs

    def _note_tensors(
        self, arguments: Sequence[StandIn], captured: Sequence[StandIn], everything: list[StandIn]
    ) -> None:
        # The function may have used an argument under another name, so it must stay that tensor.
        self.pinned = [
            (i, x.real) for i, x in enumerate(arguments) if x.real in self.guards.tensors
        ]
        self.captured = [x.real for x in captured]
        known = {id(x.real) for x in everything}
        # The Python may have read the shape of a tensor that no op used.
        unused = [x for x in self.guards.tensors if id(x) not in known and "_value" in vars(x)]
        self.watched = self.captured + unused
        self.layouts = [x.layout for x in captured] + list(map(layout, unused))
        self.views = [x for x in self.watched if x._is_view]
        self.checked: list[object] = [
            None
        ]  # the arrays and nodes when `layouts` were last compared
        self.memory: set[int] = set()  # the ids of the captured tensors' memory
        self.histories: list[History] | None = None
        position = {id(x): i for i, x in enumerate(everything)}
        self.without_grad = [
            i for i, x in enumerate(everything) if vars(x).get("old_grad", x) is None
        ]
        self.grads = [
            (position[id(x.grad_owner)], x.layout) for x in everything if x.grad_owner is not None
        ]

    def _note_leaves(self, stand_ins: Sequence[StandIn], reached: set[Node]) -> None:
        """A backward pass inside the function ran these leaves' hooks, and went no further."""
        self.leaves = [
            (i, list(x.real._leaf.hooks or ()))
            for i, x in enumerate(stand_ins)
            if x.real._leaf in reached and x.real._leaf is not None
        ]

    def _note_writes(self, stand_ins: Sequence[StandIn], recording: Recording) -> list[Any]:
        """Return the variables that hold the new values, and then those of the new gradients."""
        tracer, numbered = (
            recording.tracer,
            list({id(x): (i, x) for i, x in enumerate(stand_ins)}.values()),
        )
        self.written = [i for i, x in numbered if x.is_written and not x.is_replaced]
        self.replaced = [i for i, x in numbered if x.is_replaced]
        self.cleared_grads = [i for i, x in numbered if x.has_new_grad and x._grad is None]
        self.new_grads = [i for i, x in numbered if x.has_new_grad and x._grad is not None]
        self.toggled = [(i, x._node is not None) for i, x in numbered if layout(x.real) != x.layout]
        grads: list[Any] = [stand_ins[i]._grad for i in self.new_grads]
        if any(x._node is not x.real._node for x in stand_ins) or any(g._node for g in grads):
            tracer.cannot_replay(
                "the function stores a value that requires a gradient in a tensor from outside. "
                "Return the value instead, or detach() it."
            )
        if any(grad._created_at < tracer.time for grad in grads):
            tracer.cannot_replay("the function assigns a tensor from outside to .grad: clone() it")
        self.has_writes = bool(
            self.written or self.replaced or self.cleared_grads or self.new_grads
        )
        own = range(len(recording.arguments), len(recording.arguments) + len(self.captured))
        self.writes_only_captured = all(i in own for i in self.written)
        new_values = [*(stand_ins[i] for i in self.written + self.replaced), *grads]
        return [tracer.variable_of(x._current()) for x in new_values]

    def _differentiable(
        self,
        recording: Recording,
        trace: Trace,
        stand_ins: Sequence[StandIn],
        first: dict[int, int],
    ) -> ForwardAndBackward | None:
        outputs = [
            y._replace(node=None) if y.node and _is_freed(y.node) else y for y in self.outputs
        ]
        if not any(y.node for y in outputs):
            return None
        tracer = recording.tracer
        nodes = [x.real._node if first[id(x)] == i else None for i, x in enumerate(stand_ins)]
        if len(set(filter(None, nodes))) < sum(map(bool, nodes)):
            tracer.cannot_replay("two of the function's tensors are one value of the graph")
        nodes += [None] * len(self.numbers)
        return ForwardAndBackward(tracer, trace, nodes, outputs, self.backend)

    @functools.cached_property
    def executable(self) -> Executable:
        return self.backend(self.trace)

    def tensors_for(self, arguments: list[Any]) -> list[Any] | str:
        """The tensors of a call with these arguments, or else why this trace does not apply."""
        if not self.guards.hold():
            return ""  # `guards.change()` can say what it was, but takes longer
        for read, value, what in self.assumptions:
            if read() != value:
                return f"{what} has changed"
        for x in self.views:
            x._current()
        now = [*map(_value_of, self.watched), *map(_node_of, self.watched)]
        if len(now) != len(self.checked) or not all(map(is_, now, self.checked)):
            for x, known in zip(self.watched, self.layouts):
                if layout(x._current()) != known:
                    name = self.guards.tensors.get(x, "a tensor")
                    return f"the shape, the dtype or requires_grad of {name} has changed"
            self.checked, self.histories = now, None
        for i, x in self.pinned:
            if arguments[i] is not x:
                name = self.guards.tensors[x]
                return f"an argument was the tensor {name}, which the function can also reach"
        for i, j in self.same_arguments:
            if arguments[i] is not arguments[j]:
                return "two arguments were the same tensor"

        tensors = arguments + self.captured
        for i, known in self.grads:
            if (grad := tensors[i]._grad) is None or layout(grad._current()) != known:
                return "a .grad that the function reads is None now"
            tensors.append(grad)
        for i in self.without_grad:
            if tensors[i]._grad is not None:
                return "a .grad that the function reads was None. Call zero_grad inside it"
        for i, hooks in self.leaves:
            if (node := tensors[i]._node) and (node.parents or (node.hooks or []) != hooks):
                return "a tensor is no longer a leaf, or has other hooks"
        if self.has_writes and not self._can_write(tensors, len(arguments)):
            return "a tensor that the function writes to shares its memory, or is read-only"
        return tensors

    def _can_write(self, tensors: list[Any], argument_count: int) -> bool:
        """Whether each tensor is a different one, and each that is written has its own memory."""
        given = tensors[:argument_count] + tensors[argument_count + len(self.captured) :]
        if self.histories is not None and self.writes_only_captured:  # the usual case
            return self.memory.isdisjoint([id(memory_owner(x._value)) for x in given])
        repeats = {j for _, j in self.same_arguments}
        distinct = [x for i, x in enumerate(tensors) if i not in repeats]
        owners = [id(memory_owner(x._value)) for x in distinct]
        written = [tensors[i]._value for i in self.written]
        self.memory = {id(memory_owner(x._value)) for x in self.captured}
        own = {id(memory_owner(array)) for array in written}
        return (
            len(set(map(id, distinct))) == len(distinct)
            and sum(owner in own for owner in owners) == len(written)
            and all(array.flags.writeable for array in written)
        )

    def __call__(self, tensors: list[Any]) -> Tree:
        """Run the trace on the tensors from `tensors_for`."""
        for i, requires_grad in self.toggled:
            tensors[i].requires_grad = requires_grad
        numbers = [np.array(read(), float) for read in self.numbers]
        nodes: Sequence[Node | None] = self.freed_nodes
        warnings = numpy_errors.set(QUIET)
        try:
            if self.differentiable is None:
                arrays = self.executable(*map(_value_of, tensors), *numbers)
            else:
                arrays, new_nodes = self.differentiable.record([*tensors, *numbers])
                nodes = [new or freed for new, freed in zip(new_nodes, nodes)]
        finally:
            numpy_errors.reset(warnings)
        if self.has_writes:
            try:
                self._store(tensors, arrays[len(nodes) :])
            except KeyboardInterrupt:  # half of a step must not be left in the weights
                self._store(tensors, arrays[len(nodes) :])
                raise
        results = [
            EAGER.wrap(Tensor, array, node) if is_tensor else array
            for array, node, is_tensor in zip(arrays, nodes, self.is_tensor)
        ]
        if self.structure is OUTPUT:
            return results[0]
        remaining = iter(results)
        return map_plain(lambda x: next(remaining) if x is OUTPUT else x, self.structure)

    def _store(self, tensors: list[Any], arrays: Sequence[Array]) -> None:
        remaining = iter(arrays)
        targets = [tensors[i] for i in self.written]
        histories = self.histories or [History.before_write(x._value) for x in targets]
        if self.writes_only_captured:
            self.histories = histories
        note_writes(histories)
        for x, array in zip(targets, remaining):
            if x._is_view:
                x.detach().copy_(array)
            else:
                x._value[...] = array
        for i, array in zip(self.replaced, remaining):
            tensors[i].data = wrapped(array, Tensor)
        for i in self.cleared_grads:
            tensors[i]._grad = None
        for i, array in zip(self.new_grads, remaining):
            tensors[i]._grad = EAGER.wrap(Tensor, array)


def _is_freed(node: Node) -> bool:
    """Whether a backward pass inside the function has gone through the node already."""
    node = node.origin[0]
    return node.output is None and node.saved is None
