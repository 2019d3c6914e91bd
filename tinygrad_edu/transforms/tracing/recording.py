"""One traced call of a function: its real result, and the inputs and outputs of its trace."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ...engine.dtypes import get_default_dtype
from ...engine.graph import EAGER, wrapped
from ...engine.interpreter import Tracer, behaves_as_array
from ...engine.mode import mode
from ...engine.tensor import Tensor
from ...engine.traits import OpTraits
from ...engine.trees import Tree, map_plain
from .aliases import find_aliases, overlapping
from .guards import Watcher
from .signature import ARRAYS
from .stand_ins import StandIn, base_of
from .tracer import TraceInterpreter

OUTPUT = object()  # in the result's tree, the place of a tensor or an array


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
        self.results: list[Tensor] = []  # those that the function returned, then hidden bases
        self.new_grads: list[Tensor] = []

    def run(self, args: tuple[object, ...], kwargs: dict[str, object], for_replay: bool) -> None:
        """Call the function under the tracer, which must be open.

        A trace that is only `for_replay` is abandoned as soon as it cannot have guards.
        """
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
        modes = mode.recording, get_default_dtype()
        self.watcher.on_problem = tracer.fall_back if for_replay else None
        with self.watcher:
            self.result = self.f(*args, **kwargs)
        if tracer.refusal:  # the function has caught it, and so did not do what it does eagerly
            raise tracer.refusal
        if tracer.is_open:
            if modes != (mode.recording, get_default_dtype()):
                tracer.cannot_replay("the function changes grad mode or the default dtype for good")
            tracer.check_numbers()
            tracer.check_users_ops()
            self.structure = map_plain(self._collect, self.result)
            self._list_tensors()
            self._find_aliases()
            self._check_effects()

    def position_of(self, x: StandIn) -> int:
        """The first position of x in `stand_ins`. An argument may be there twice."""
        return self._positions[id(x)]

    def positions(self, condition: Callable[[StandIn], bool]) -> list[int]:
        """The first positions of the stand-ins that meet the condition."""
        return sorted(i for i in self._positions.values() if condition(self.stand_ins[i]))

    def _collect(self, y: Any) -> object:
        if isinstance(y, ARRAYS):
            y = y if isinstance(y, Tensor) else EAGER.wrap(Tracer._numpy_class, np.array(y))
            self.results.append(y._current())
            return OUTPUT
        if not isinstance(y, int | float | str | None):
            self.tracer.cannot_replay(
                f"the function returns a {type(y).__name__}. A replay can return tensors, "
                "arrays and plain values, or lists, tuples and dicts of them."
            )
        return y

    def _list_tensors(self) -> None:
        """List the arguments, the tensors that the function reached, and the gradients it read."""
        known = self.tracer.stand_ins.values()
        assigned = [x for x in known if x.has_new_grad]
        # A new gradient may be a tensor from outside. Then this makes its stand-in.
        new_grads = {x: x._grad._current() for x in assigned if x._grad is not None}
        arguments = set(self.arguments)
        self.captured = [x for x in known if x not in arguments and x.grad_owner is None]
        grads = [x for x in known if x.grad_owner is not None]
        self.stand_ins = [*self.arguments, *self.captured, *grads]
        self._positions = {id(x): i for i, x in reversed(list(enumerate(self.stand_ins)))}
        self.with_new_grad = list(map(self.position_of, new_grads))
        self.new_grads = list(new_grads.values())

    def _find_aliases(self) -> None:
        # If two results are overlapping views, a replay needs their base too.
        for x, y in overlapping(self.results + self.new_grads):
            base = cast(Tensor, base_of(x))
            if base is base_of(y) and base not in {*self.stand_ins, *self.results, *self.new_grads}:
                self.results.append(base)
        outputs = self.results + self.new_grads
        self.aliases = find_aliases(self.stand_ins, outputs)
        self.new_tensors = [y for i, y in enumerate(outputs) if i not in self.aliases]

    def _check_effects(self) -> None:
        """Prevent replays if the function has done something that they would not repeat."""
        cannot_replay, stand_ins = self.tracer.cannot_replay, self.stand_ins
        if any(x._node is not x.real._node for x in stand_ins) or any(
            grad._node for grad in self.new_grads
        ):
            cannot_replay(
                "the function stores a value that requires a gradient in a tensor from outside. "
                "Return the value instead, or detach() it."
            )
        if any(x.has_new_hooks for x in stand_ins):
            cannot_replay("the function uses a hook or retain_grad on a tensor from outside")
        if any(y._node and not y._node.parents for y in self.new_tensors):
            cannot_replay("the function returns a new tensor that requires a gradient")
        if any(y._grad is not None or not _has_only_values(y) for y in self.new_tensors):
            cannot_replay("the function returns a new tensor with a .grad or another attribute")
        new = set(self.new_tensors)
        outside = [*stand_ins, *(x.real for x in stand_ins if x.is_replaced)]
        if any(x in new or y in new for x, y in overlapping([*outside, *self.new_tensors])):
            cannot_replay("a result or a .grad shares its memory with another tensor: clone() it")


def _has_only_values(x: object) -> bool:
    """Whether x is an array, or a tensor to which the user has added no attribute."""
    if isinstance(x, Tensor):
        return all(name.startswith("_") for name in vars(x))
    return isinstance(x, ARRAYS)
