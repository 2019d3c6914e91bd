"""Interpreters, which decide what a call of an op means, and the tracers that they work on.

The core has one meaning for a call: run the op and record it. That is the eager interpreter, and
it is always open. A transform such as `grad` or `vmap` opens another interpreter on top of it, and
wraps the function's arguments in tracers. So a tensor is an array inside one wrapper for each
interpreter that traces it. A call goes to the innermost of them, which unwraps its own tracers,
calls the op again on what is left, and wraps the result.

The open interpreters form a stack, `mode.interpreters`. An observer, such as the profiler, is an
interpreter that wraps nothing and sees every call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, Self, SupportsIndex, overload

from .. import core
from ..core import Array, clock
from .dtypes import DType
from .errors import GraphError
from .mode import mode, switch
from .traits import OpTraits


class Interpreter:
    """Handles the ops that are called on its tracers. `with interpreter:` opens it for a block."""

    name = ""  # the name of its transform, for messages
    batch_axes = 0  # how many leading axes of its values are hidden from the user
    is_eager = False  # whether it is the lowest interpreter, whose values are plain arrays
    is_reverse = False  # whether it records a graph
    is_observer = False
    allows_inspection = True  # whether Python may look at a value to choose a branch
    transposes = False  # whether it records a backward function in order to transpose it
    is_open = True

    def __init__(self) -> None:
        self.time = next(clock)  # the newest interpreter is the innermost

    def apply(self, op: OpTraits, inputs: Sequence[Any], result_class: type[Tracer]) -> Any:
        """Unwrap this interpreter's tracers, run the op on what is left, and wrap its result."""
        raise NotImplementedError

    def draw(self, op: OpTraits) -> Any:
        """Run an op that makes random numbers. It has no input that could lead it here."""
        with self.suspended():
            return op()

    def concretization_error(self) -> Exception:
        """The error for code that asks one of its tracers for plain numbers."""
        raise NotImplementedError

    def make_concrete(self) -> None:
        """Called when code asks one of its tracers for plain numbers."""
        raise self.concretization_error()

    def after_close(self, x: Tracer) -> None:
        """Called when code uses one of its tracers after it has closed."""
        raise self.escape_error()

    def before_backward(self, outputs: Sequence[Tracer], wanted: Collection[Any] | None) -> None:
        """Called when `backward` or `autograd.grad` starts while this interpreter is open."""
        # A graph ends where the wrapper of another transform hides the nodes below it.
        is_above_graph = not wanted or any(node.interpreter.time < self.time for node in wanted)
        traces_output = any(self.traces(x) for y in outputs for x in y._wrappers())
        if not self.is_reverse and traces_output and is_above_graph:
            raise GraphError(
                f"backward cannot reach out of {self.name}: use the transform tg.grad there"
            )

    def escape_error(self) -> Exception:
        """The error for using one of its tracers after it has closed."""
        return GraphError(
            f"this tensor was made inside {self.name}, and means nothing now that the call has "
            "ended: return it from the function instead of keeping it"
        )

    def wrap(self, cls: type[Tracer], value: Any, node: Any = None) -> Any:
        """Make an instance of `cls` that this interpreter traces."""
        x = object.__new__(cls)
        x._value, x._interpreter, x._node = value, self, node
        x._created_at, x._view = next(clock), None
        return x

    def unwrap(self, x: Any) -> Any:
        """The value inside x if this interpreter traces it. Otherwise x itself."""
        return x._value if self.traces(x) else x

    def traces(self, x: object) -> bool:
        """Whether x's outermost wrapper belongs to this interpreter."""
        return isinstance(x, Tracer) and x._interpreter is self

    def suspended(self) -> switch:
        """A block in which this transform and those inside it are off the stack."""
        kept = [other for other in mode.interpreters if other.is_observer or other.time < self.time]
        return switch("interpreters", tuple(kept))

    def __enter__(self) -> Self:
        mode.interpreters = (*mode.interpreters, self)
        return self

    def __exit__(self, *exception: object) -> None:
        mode.interpreters = tuple([other for other in mode.interpreters if other is not self])
        self.is_open = False


class Observer(Interpreter):
    """While its `with` block is open, every op and backward function goes through its methods."""

    is_observer = True

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        """Run an op on tensors."""
        return op(*inputs)

    def backward(
        self, vjp: Callable[..., Sequence[Any]], node: Any, grad: Any, needed: Sequence[Any]
    ) -> Sequence[Any]:
        """Turn the gradient of a node's output into the gradients of its inputs."""
        return vjp(node, grad, needed)

    def checkpointed(self, nodes: Sequence[Any]) -> None:
        """Called after `checkpoint` has freed the arrays of these nodes."""

    def recompute(self, run: Callable[[], Any], node: Any, inputs: Sequence[Any]) -> Any:
        """Run a node's op again, because `checkpoint` has freed its output."""
        return run()

    def read(self, x: Tracer) -> None:
        """Called before a tensor is turned into plain numbers, or is written into another."""

    def suspended(self) -> switch:
        """A block in which this observer is off the stack."""
        return switch("interpreters", tuple([x for x in mode.interpreters if x is not self]))


def open_transforms() -> list[Interpreter]:
    """The interpreters that transforms have opened, the innermost last."""
    return [interpreter for interpreter in mode.interpreters if not interpreter.is_observer]


def open_observers() -> list[Observer]:
    """The observers whose blocks are open, the innermost last."""
    return [interpreter for interpreter in mode.interpreters if interpreter.is_observer]


def unobserved() -> switch:
    """A block for the engine's own bookkeeping, which no observer should see."""
    return switch("interpreters", tuple(open_transforms()))


def is_tracing() -> bool:
    """Whether `program` is writing down the ops that run."""
    return mode.tracer is not None


def refuse_inside_transform(action: str) -> None:
    """Raise under a transform that would not notice when code changes arrays directly."""
    for transform in open_transforms():
        if not (transform.is_reverse or transform is mode.tracer):
            raise GraphError(f"{action} cannot run inside {transform.name}: do it outside")


class Size(tuple[int, ...]):
    """A shape. `Tensor(...)` reads it as sizes, although it reads any other tuple as values."""

    __slots__ = ()

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return Size(found) if type(key) is slice else found

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


class Tracer(core.Tensor):
    """The core's Tensor, with the interpreter that traces it. It is the base of `Tensor`."""

    _value: Any  # an array, or a tracer of a lower interpreter
    _node: Any  # in reverse mode, the node that made it
    _tangent: Any = None  # in forward mode
    _variable: Any = None  # its name in a program that is being traced
    _interpreter: Interpreter
    _created_at: int
    _view: Any = None  # if it is a view, how to make it again after a write: see views.py
    _grad: Any = None
    requires_grad: bool

    # The files below `tensor.py` cannot import the final classes, so they find them here.
    _tensor_class: ClassVar[type[Tracer]]  # Tensor
    _numpy_class: ClassVar[type[Tracer]]  # the subclass that behaves as a NumPy array
    _result_class: ClassVar[type[Tracer]]  # which of the two an op makes of this tensor

    @property
    def shape(self) -> Size:
        """The size of each axis."""
        return Size(self._value.shape[self._interpreter.batch_axes :])

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._value.ndim - self._interpreter.batch_axes

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return self._value.dtype

    def _cast(self, dtype: DType) -> Any:
        """This tensor in another dtype. A cast is an op, so `Tensor` supplies it."""
        raise NotImplementedError

    def _captured(self) -> Self:
        """This tensor, or its replacement in the program that is being traced.

        A tensor from outside the function, such as a weight, may hold other values at the next
        call. So before any code uses its value, the tracer makes it an input of the program.
        """
        return mode.tracer.capture(self) if mode.tracer else self

    def _current(self) -> Self:
        """This tensor, up to date with writes to its base and with transforms that have ended."""
        x = self._captured()
        if x._view is not None:
            x._view.refresh(x)
        while not x._interpreter.is_open:
            x._interpreter.after_close(x)
        return x

    def _rebind(self, other: Tracer) -> None:
        """Take over another tensor's value and its place in the graph."""
        old, new = self._node, other._node
        if old and new and old.parents and old.tensor and old.tensor() is self:  # `retain_grad`
            new.tensor, old.tensor = old.tensor, None
        self._value, self._interpreter, self._node = other._value, other._interpreter, new
        self._tangent, self._variable = other._tangent, other._variable

    def _shallow_copy(self, cls: type[Tracer] | None = None) -> Any:
        """The same value in a new wrapper, which a later `_rebind` of this one does not change."""
        x = self._captured()
        copy = x._interpreter.wrap(cls or x._result_class, x._value, x._node)
        if not x._interpreter.is_reverse:
            copy._tangent, copy._variable = x._tangent, x._variable
        return copy

    def _wrappers(self) -> list[Tracer]:
        """This tracer and the tracers inside it."""
        wrappers: list[Tracer] = [self]
        while isinstance(wrappers[-1]._value, Tracer):
            wrappers.append(wrappers[-1]._value)
        return wrappers

    @property
    def _is_concrete(self) -> bool:
        """Whether it is one known array, which only reverse mode traces."""
        x = self._captured()
        return x._interpreter.is_eager or all(y._interpreter.is_reverse for y in x._wrappers())

    @property
    def _is_recorded(self) -> bool:
        return mode.recording and self.requires_grad

    @property
    def _is_traced(self) -> bool:
        """Whether some interpreter would miss what is done to its raw array."""
        return self._is_recorded or not self._is_concrete

    @property
    def _array(self) -> Array:
        """The raw array, for code that leaves the graph on purpose."""
        x = self._current()
        if x._interpreter.is_eager:
            return x._value
        for wrapper in x._wrappers():
            if not wrapper._interpreter.is_reverse:
                wrapper._interpreter.make_concrete()  # this raises, or else it stops the tracing
                return self._array
        return raw_array(x)

    @property
    def _array_to_inspect(self) -> Array:
        """The raw array, for code that only branches or prints. No derivative is lost there."""
        x = self._current()
        if all(wrapper._interpreter.allows_inspection for wrapper in x._wrappers()):
            return raw_array(x)
        return self._array


def raw_array(x: Any) -> Array:
    """The array inside all the wrappers."""
    while isinstance(x, Tracer):
        x = x._value
    return x


def with_array(x: Any, array: Array) -> Any:
    """A shallow copy of x, with another array inside all the wrappers."""
    if not isinstance(x, Tracer):
        return array
    copy = x._shallow_copy()
    copy._value = with_array(x._value, array)
    return copy


def as_class(x: Any, cls: type[Tracer]) -> Any:
    """A tracer as an instance of `cls`. Anything else stays as it is."""
    return x._current()._shallow_copy(cls) if isinstance(x, Tracer) else x


def as_array_tensor(x: Any) -> Any:
    """A tracer as one that behaves as a NumPy array. Anything else stays as it is."""
    return as_class(x, Tracer._numpy_class)


def behaves_as_array(x: object) -> bool:
    """Whether NumPy's meanings apply to x. That is so for anything but an ordinary Tensor."""
    return not isinstance(x, Tracer) or x._result_class is Tracer._numpy_class
