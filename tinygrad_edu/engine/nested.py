"""Reverse mode as a level of its own, which `grad` opens.

It records as `Reverse` does, but on what the levels below make of each call, and not on bare
arrays. So they see the forward pass, and later the backward pass, as ordinary ops.
`Recorded`, in `transforms/calls.py`, opens it.
"""

from collections.abc import Sequence
from typing import Any, Self

from ..ops.copies import Cast
from ..ops.levels import Followed, Level
from ..ops.mode import mode, switch
from ..ops.op import Op, dispatch
from .graph import Node, Reverse
from .outputs import wrap_outputs
from .wrappers import lowered, raised


class Differentiating(Level):
    """A level that works even inside `with no_grad():`, which still holds for the levels below."""

    def __enter__(self) -> Self:
        self.outer_recording, mode.recording = mode.recording, True
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        mode.recording = self.outer_recording
        super().__exit__()

    def below(self) -> switch:
        """The mode for the work that this level hands down."""
        return switch("recording", mode.recording and self.outer_recording)


class Nested(Differentiating, Reverse):
    """Records the ops on a function's arguments. Its nodes hold what the levels below made."""

    name = "grad"

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if not self.is_open:  # a value that outlived its transform is just what it wraps
            return dispatch(op, [x._current() if isinstance(x, Followed) else x for x in inputs])
        # A lower level's node is a source too, so that `autograd.grad` can reach it from here.
        sources = [x._node if isinstance(x, Followed) else None for x in inputs]
        with self.below():
            values = [lowered(self.unwrap(x)) for x in inputs]
            result = dispatch(op, values)
        node = Node(self, op, tuple(sources), tuple(values), result) if mode.recording else None
        return wrap_outputs(self, kind, result, node)

    def wrap(self, kind: type[Followed], value: Any, node: Any = None) -> Any:
        return raised(value, kind) if node is None else super().wrap(kind, value, node)

    def variable(self, x: Any, kind: type[Followed]) -> Any:
        """A copy of an argument, with a node of its own to differentiate by."""
        with switch("recording", self.outer_recording):
            given = lowered(x)
            value = lowered(Cast(x.dtype)(given))  # to its own dtype, which copies
        source = x._node if isinstance(x, Followed) else None
        return self.wrap(kind, value, Node(self, Cast(x.dtype), (source,), (given,), value))

    def taken_apart(self, y: Any) -> tuple[Any, Node | None]:
        """A result's value for the levels below, and its node if it depends on the arguments."""
        is_ours = self.follows(y._current() if isinstance(y, Followed) else y)
        with switch("recording", self.outer_recording):
            return lowered(y._value if is_ours else y), y._node if is_ours else None
