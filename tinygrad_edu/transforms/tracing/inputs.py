"""The tensors that a replay reads and writes, and the check that they are like the traced ones."""

from operator import attrgetter, is_

from ...engine.arrays import memory_owner
from ...engine.history import History
from ...engine.tensor import Tensor
from .checks import array_behind
from .guards import Guards
from .recording import Recording
from .stand_ins import layout

_value_of, _node_of = attrgetter("_value"), attrgetter("_node")


class Inputs:
    """Finds the tensors of a call, in the order of `Recording.stand_ins`."""

    def __init__(self, recording: Recording, guards: Guards) -> None:
        stand_ins, arguments = recording.stand_ins, recording.arguments
        position = recording.position_of
        self.names, self.arrays = guards.tensors, guards.arrays()
        self.captured = [x.real for x in recording.captured]

        # The function may have used an argument under another name, so it must stay that tensor.
        self.pinned = [(i, x.real) for i, x in enumerate(arguments) if x.real in self.names]
        self.repeats = [(position(x), i) for i, x in enumerate(arguments) if position(x) != i]

        # The Python may have read the shape of a tensor that no op used.
        used = {x.real for x in stand_ins}
        unused = [x for x in self.names if x not in used and "_value" in vars(x)]
        self.watched = self.captured + unused
        self.layouts = [x.layout for x in recording.captured] + list(map(layout, unused))
        self.views = [x for x in self.watched if x._is_view]

        self.grads = [
            (position(x.grad_owner), x.layout) for x in stand_ins if x.grad_owner is not None
        ]
        self.without_grad = [i for i, x in enumerate(stand_ins) if x.found_no_grad]
        # A backward pass inside the function ran these leaves' hooks, and went no further.
        self.leaves = [
            (i, list(leaf.hooks or ()))
            for i, x in enumerate(stand_ins)
            if (leaf := x.real._leaf) and leaf in recording.tracer.reached_leaves
        ]

        self.has_writes = any(x.is_written or x.is_replaced or x.has_new_grad for x in stand_ins)
        self.written = recording.positions(lambda x: x.is_written and not x.is_replaced)
        self.writes_only_captured = {stand_ins[i] for i in self.written} <= {*recording.captured}

        # What was found out about `watched`. It holds while they have the same arrays and nodes.
        self._checked: list[object] | None = None
        self._captured_memory: set[int] = set()
        self._histories: list[History] | None = None

    def find(self, arguments: list[Tensor]) -> list[Tensor] | str:
        """The tensors of a call with these arguments, or else why the trace does not apply."""
        if change := self._change_in_watched() or self._change_in_arguments(arguments):
            return change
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
        if self.arrays:
            given = arguments + tensors[len(arguments) + len(self.captured) :]
            if problem := array_behind(map(_value_of, given), self.arrays):
                return problem
        if self.has_writes and not self._can_write(tensors, len(arguments)):
            return "a tensor that the function writes to shares its memory, or is read-only"
        return tensors

    def histories(self, targets: list[Tensor]) -> list[History]:
        """The histories of the written tensors' memory. They are kept, since a look-up is slow."""
        histories = self._histories or [History.before_write(x._value) for x in targets]
        if self.writes_only_captured:
            self._histories = histories
        return histories

    def _change_in_watched(self) -> str | None:
        for x in self.views:
            x._current()
        now = [*map(_value_of, self.watched), *map(_node_of, self.watched)]
        if self._checked is not None and all(map(is_, now, self._checked)):
            return None
        for x, known in zip(self.watched, self.layouts):
            if layout(x._current()) != known:
                name = self.names.get(x, "a tensor")
                return f"the shape, strides, dtype or requires_grad of {name} has changed"
        if problem := array_behind(map(_value_of, self.captured), self.arrays):
            return problem
        self._captured_memory = {id(memory_owner(x._value)) for x in self.captured}
        self._checked, self._histories = now, None
        return None

    def _change_in_arguments(self, arguments: list[Tensor]) -> str | None:
        for i, x in self.pinned:
            if arguments[i] is not x:
                return (
                    f"an argument was the tensor {self.names[x]}, which the function can also reach"
                )
        for i, j in self.repeats:
            if arguments[i] is not arguments[j]:
                return "two arguments were the same tensor"
        if len(set(map(id, arguments))) + len(self.repeats) != len(arguments):
            return "two arguments are now the same tensor"
        return None

    def _can_write(self, tensors: list[Tensor], argument_count: int) -> bool:
        """Whether each tensor is a different one, and each that is written has its own memory."""
        if self._histories is not None:  # an earlier call has checked the captured tensors
            given = tensors[:argument_count] + tensors[argument_count + len(self.captured) :]
            owners = {id(memory_owner(x._value)) for x in given}
            if len(owners) == len(given) and owners.isdisjoint(self._captured_memory):
                return True
        distinct = {id(x): id(memory_owner(x._value)) for x in tensors}
        written = [tensors[i]._value for i in self.written]
        written_memory = {id(memory_owner(array)) for array in written}
        return (
            len(distinct) + len(self.repeats) == len(tensors)
            and sum(owner in written_memory for owner in distinct.values()) == len(written_memory)
            and all(array.flags.writeable for array in written)
        )
