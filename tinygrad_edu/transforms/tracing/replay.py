"""A trace with its guards. It reads its inputs from tensors, and stores its writes in them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from ...engine.arrays import Array
from ...engine.graph import EAGER, Node
from ...engine.history import note_writes
from ...engine.interpreter import behaves_as_array
from ...engine.mode import QUIET, numpy_errors
from ...engine.tensor import Tensor
from ...engine.trees import Tree, map_plain
from .differentiable import ForwardAndBackward, freed_ancestor
from .inputs import Inputs
from .recording import OUTPUT, Recording
from .stand_ins import layout
from .trace import Backend, Executable, Trace, Variable, simplify


class Replay:
    """All that is needed to repeat a traced call.

    The trace's inputs are the call's tensors, and then numbers such as the learning rate. Its
    outputs are the results, the new values of written tensors, and the new gradients. A write
    names its target by its position among the call's tensors.
    """

    def __init__(self, recording: Recording, backend: Backend) -> None:
        tracer, stand_ins, results = recording.tracer, recording.stand_ins, recording.results
        self.backend, self.guards = backend, recording.watcher.guards()
        self.inputs, self.assumptions = Inputs(recording, self.guards), list(tracer.assumptions)
        self.numbers = [read for _, read in tracer.numbers]
        self._name_inputs(recording)

        self.replaced = recording.positions(lambda x: x.is_replaced)
        self.with_new_grad = recording.with_new_grad
        self.with_cleared_grad = recording.positions(lambda x: x.has_new_grad and x._grad is None)
        toggled = recording.positions(lambda x: layout(x.real) != x.layout)
        self.requires_grad = [(i, stand_ins[i]._node is not None) for i in toggled]

        self.as_tree, self.aliases = _tree_builder(recording.structure), recording.aliases
        self.as_arrays = [
            i
            for i, y in enumerate(results)
            if behaves_as_array(y) and not recording.gives_tensors and y._node is None
        ]
        trace = self._whole_trace(recording)
        self.trace = simplify(trace)

        # After a backward pass inside the function, a result keeps a node that refuses another.
        nodes = [None if i in self.aliases else y._node for i, y in enumerate(results)]
        self.freed_nodes = [node and freed_ancestor(node, tracer.time) for node in nodes]
        nodes = [None if freed else node for node, freed in zip(nodes, self.freed_nodes)]
        self.differentiable = (
            ForwardAndBackward(recording, trace, nodes, backend) if any(nodes) else None
        )
        targets = [stand_ins[i].real for i in self.inputs.written]
        if not self.replaced and all(x._value.flags.carray and not x._is_view for x in targets):
            self.trace.updates = dict(enumerate(self.inputs.written, len(results)))
        self.problem = tracer.problem or self.guards.problem

    def _name_inputs(self, recording: Recording) -> None:
        names = self.guards.tensors
        for x in recording.stand_ins[len(recording.arguments) :]:
            if x.grad_owner is None:
                x.input.name = names.get(x.real, "").removeprefix("self.")
            else:
                x.input.name = names.get(x.grad_owner.real, "").removeprefix("self.") + ".grad"
                if x.real in names:
                    recording.tracer.cannot_replay(f"the function finds {names[x.real]} as a .grad")

    def _whole_trace(self, recording: Recording) -> Trace:
        tracer, stand_ins = recording.tracer, recording.stand_ins
        inputs = [x.input for x in stand_ins] + [variable for variable, _ in tracer.numbers]
        for _, repeat in self.inputs.repeats:  # the trace reads a tensor only at its first position
            inputs[repeat] = Variable(inputs[repeat].shape, inputs[repeat].dtype)
        written = [stand_ins[i] for i in self.inputs.written + self.replaced]
        outputs = map(tracer.variable_of, [*recording.results, *written, *recording.new_grads])
        return Trace(inputs, list(tracer.calls), list(filter(None, outputs)), recording.name)

    @functools.cached_property
    def executable(self) -> Executable:
        return self.backend(self.trace)

    def tensors_for(self, arguments: list[Tensor]) -> list[Tensor] | str:
        """The tensors of a call with these arguments, or else why this trace does not apply."""
        if not self.guards.hold():
            return ""  # `guards.change()` can say what it was, but takes longer
        for read, value, what in self.assumptions:
            if read() != value:
                return f"{what} has changed"
        return self.inputs.find(arguments)

    def __call__(self, tensors: list[Tensor]) -> Tree:
        """Run the trace on the tensors from `tensors_for`."""
        for i, requires_grad in self.requires_grad:
            tensors[i].requires_grad = requires_grad
        try:
            arrays, nodes = self._run(tensors)
        except KeyboardInterrupt:  # the back end may just have stored the updates
            note_writes(self.inputs.histories([tensors[i] for i in self.inputs.written]))
            raise
        results = [EAGER.wrap(Tensor, array, node) for array, node in zip(arrays, nodes)]
        if self.inputs.has_writes or self.aliases:
            try:
                results = self._store(tensors, results, arrays[len(nodes) :])
            except KeyboardInterrupt:  # half of a step must not be left in the weights
                self._store(tensors, results, arrays[len(nodes) :])
                raise
        for i in self.as_arrays:
            results[i] = results[i]._value
        return self.as_tree(iter(results))

    def _run(self, tensors: list[Tensor]) -> tuple[Sequence[Array], Sequence[Node | None]]:
        """The trace's outputs, and the node of each result."""
        numbers = [np.array(read(), float) for read in self.numbers]
        warnings = numpy_errors.set(QUIET)
        try:
            if self.differentiable is None:
                return self.executable(*[x._value for x in tensors], *numbers), self.freed_nodes
            arrays, nodes = self.differentiable.record([*tensors, *numbers])
            return arrays, [new or freed for new, freed in zip(nodes, self.freed_nodes)]
        finally:
            numpy_errors.reset(warnings)

    def _store(
        self, tensors: list[Tensor], results: list[Tensor], arrays: Sequence[Array]
    ) -> list[Tensor]:
        """Store the new values and gradients. Return the results, with their aliases made."""
        remaining = iter(arrays)
        targets = [tensors[i] for i in self.inputs.written]
        note_writes(self.inputs.histories(targets))
        for x, array in zip(targets, remaining):
            if x._view is not None:
                x.detach().copy_(array)
            elif array is not x._value:
                x._value[...] = array
        for i, array in zip(self.replaced, remaining):
            tensors[i].data = EAGER.wrap(Tensor, array)

        outputs = results + [EAGER.wrap(Tensor, array) for array in remaining]
        for i, alias in self.aliases.items():
            outputs[i] = alias.of(tensors + outputs)
        for i in self.with_cleared_grad:
            tensors[i]._grad = None
        for i, grad in zip(self.with_new_grad, outputs[len(results) :]):
            tensors[i]._grad = grad
        return outputs[: len(results)]


def _tree_builder(structure: Tree) -> Callable[[Iterator[Tensor]], Tree]:
    """A function that puts results in the places of `OUTPUT`. A flat tree needs no walk."""
    if structure is OUTPUT:
        return next
    if type(structure) is dict and all(x is OUTPUT for x in structure.values()):
        return lambda results: dict(zip(structure, results))
    if type(structure) in (list, tuple) and all(x is OUTPUT for x in structure):
        return lambda results: type(structure)(islice(results, len(structure)))
    return lambda results: map_plain(lambda x: next(results) if x is OUTPUT else x, structure)
