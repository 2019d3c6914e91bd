"""One traced call of a function, from its arguments to a trace and to the call's real result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array, memory_owner
from ...engine.graph import Node, unshared, wrapped
from ...engine.interpreter import Tracer, behaves_as_array, raw_array
from ...engine.tensor import Tensor
from ...engine.traits import OpTraits
from ...engine.trees import Tree, map_plain
from .guards import Watcher
from .trace import Variable
from .tracer import StandIn, TraceInterpreter

ARRAYS = Tensor, np.ndarray, np.generic


class Output(NamedTuple):
    """A tensor or an array that the function returned."""

    variable: Variable
    node: Node | None
    is_tensor: bool
    array: Array


OUTPUT = object()  # in the result's tree, the place of an output


class Recording:
    """`run` calls the function. Then the tracer is still open, so that a replay can be built."""

    def __init__(
        self,
        f: Callable[..., Tree],
        named_leaves: Sequence[tuple[str, object]],
        lowers: Callable[[OpTraits], bool],
        falls_back: bool,
    ) -> None:
        self.f, self.name = f, getattr(f, "__name__", "f")
        self.names = [name for name, x in named_leaves if isinstance(x, ARRAYS)]
        self.gives_tensors = any(not behaves_as_array(x) for _, x in named_leaves)
        watched = [(name, x) for name, x in named_leaves if not _has_only_values(x)]
        self.watcher = Watcher(f, watched)
        self.tracer = TraceInterpreter(self.watcher, lowers, falls_back)
        self.arguments: list[StandIn] = []
        self.outputs: list[Output] = []

    def run(self, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        """Call the function under the tracer, which must be open."""
        tracer, names = self.tracer, iter(self.names)

        def as_input(x: Any) -> object:
            if not isinstance(x, ARRAYS):
                return x
            if not isinstance(x, Tensor):
                tracer.as_outside(x := wrapped(x, Tracer._numpy_class))
            self.arguments.append(stand_in := x._captured())
            name = next(names)
            stand_in.input.name = stand_in.input.name or name
            return x

        # The function gets the caller's own lists and dicts, unless they hold plain arrays.
        given = args, kwargs
        traced = map_plain(as_input, given)
        args, kwargs = traced if any(behaves_as_array(x) for x in self.arguments) else given
        with self.watcher:
            self.result = self.f(*args, **kwargs)
        if tracer.is_open:
            tracer.check_users_ops()
            self._collect_outputs()

    def _collect_outputs(self) -> None:
        tracer = self.tracer
        taken = {id(memory_owner(x._value)) for s in tracer.stand_ins.values() for x in (s, s.real)}
        results = []

        def collect(y: Any) -> object:
            if not isinstance(y, ARRAYS):
                results.append(y)
                if not isinstance(y, int | float | str | None):
                    tracer.cannot_replay(
                        f"the function returns a {type(y).__name__}. A replay can return tensors, "
                        "arrays and plain values, or lists, tuples and dicts of them."
                    )
                return y
            if isinstance(y, Tensor):
                y = y._current()
                taken.update([id(memory_owner(y._value))] * isinstance(y, StandIn))
                results.append(y := unshared(y, taken))
            else:
                results.append(y := np.array(y))
            node = y._node if isinstance(y, Tensor) else None
            if node and not node.parents:
                tracer.cannot_replay("the function returns a new tensor that requires a gradient")
            is_tensor = self.gives_tensors or not behaves_as_array(y) or node is not None
            variable = tracer.variable_of(y)
            assert variable is not None
            self.outputs.append(Output(variable, node, is_tensor, raw_array(y)))
            return OUTPUT

        self.structure = map_plain(collect, self.result)
        remaining = iter(results)
        self.result = map_plain(lambda _: next(remaining), self.structure)


def _has_only_values(x: object) -> bool:
    """Whether x is an array, or a tensor to which the user has added no attribute."""
    if isinstance(x, Tensor):
        return all(name.startswith("_") for name in vars(x))
    return isinstance(x, ARRAYS)
