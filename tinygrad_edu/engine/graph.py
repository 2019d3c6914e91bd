"""The library's computation graph: the core's `Node`, and the interpreter that makes nodes."""

from __future__ import annotations

import inspect
import os
import sys
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import generic, ndarray

from .. import core
from .arrays import Array, memory_owner, refuse_masked
from .copies import cast, clone
from .dtypes import DType
from .errors import BadGradientError, GraphError, ReadOnlyError
from .history import History, values_at
from .interpreter import Interpreter, Tracer, raw_array
from .locations import PACKAGE, users_frame
from .mode import mode
from .op import compute
from .sparse import OutputGradients, SparseGradient, to_dense
from .traits import IndexedGrad, OpTraits, map_outputs, output_and_saved

Gradient = Any  # an array or a sparse gradient; or a tensor, if the backward pass is itself traced
Vjp = Callable[["Node", Gradient, Sequence[Any]], Sequence[Gradient]]  # like `Node.vjp`
_ARRAYS = ndarray, generic  # `generic` is the class of NumPy's scalars


class Node(core.Node):
    """The core's node, which also knows the user's line, and checks for in-place writes.

    A node refers only to older nodes, and to tensors only weakly. So the graph has no reference
    cycles, and it is freed with the last tensor that was computed from it.
    """

    op: Any
    parents: Sequence[Any]
    inputs: Sequence[Any]
    output: Any  # a tuple if the op has several outputs; None once the node has been freed
    tensor: Any
    saved: Any  # the intermediates that `forward` returned with `Saved`
    hooks: list[Callable[[Gradient], Gradient]] | None  # they see the output's gradient
    output_nodes: list[weakref.ref[OutputNode]]  # only if the op has several outputs

    def __init__(
        self,
        interpreter: Interpreter,
        op: OpTraits | None,
        parents: Sequence[Node | None],
        inputs: Sequence[Any],
        output: Any,
    ) -> None:
        core.Node.__init__(self, op, parents, inputs, output)
        self.interpreter = interpreter
        self.saved = self.hooks = self.tensor = None
        if op is not None:
            frame = users_frame(skipped=4)  # this method, `apply`, `dispatch` and `__call__`
            # The line number is slow to work out and seldom needed, so we keep the instruction.
            self.code, self.instruction, self.modules = frame.f_code, frame.f_lasti, mode.modules

    def vjp(self, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
        if self.saved or self.time < History.latest_write or not isinstance(grad, _ARRAYS):
            return self.call_backward(self.dense_gradient(grad), *self.values(), needed)
        try:  # the usual case, which is the core's
            returned = self.op.backward(grad, self.output, *self.inputs)
            return self.input_gradients(returned, self.inputs, needed)
        except Exception as error:
            raise self.with_location(error)  # noqa: B904

    def call_backward(
        self, grad: Gradient, out: Any, inputs: Sequence[Any], saved: Any, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        """`vjp` on the given values, in place of those that the node holds."""
        try:
            returned = self.op.backward(grad, out, *inputs, **saved or {})
            return self.input_gradients(returned, inputs, needed)
        except Exception as error:
            raise self.with_location(error)  # noqa: B904

    def unbroadcast(self, grad: Gradient, x: Any) -> Gradient:
        """Give the gradient its input's dtype as well as its shape. It may be sparse, or None."""
        if grad is None or (
            isinstance(grad, _ARRAYS) and grad.shape == x.shape and grad.dtype is x.dtype
        ):
            return grad
        if type(grad) is IndexedGrad:
            return SparseGradient(x.shape, [IndexedGrad(grad.at, in_dtype(grad.values, x.dtype))])
        return super().unbroadcast(in_dtype(grad, x.dtype), x)

    def dense_gradient(self, grad: Gradient) -> Gradient:
        """The gradient as `backward` takes it. An output that nothing used gets zeros."""
        if type(grad) is not OutputGradients:
            return to_dense(grad)
        fills = self.op._fills_unused
        return tuple(
            to_dense(grad[i]) if i in grad else np.zeros(y.shape, y.dtype) if fills else None
            for i, y in enumerate(self.output)
        )

    def values(self, even_unread: bool = False) -> tuple[Any, Sequence[Any], Any]:
        """The output, the inputs and the intermediates, as they were before any in-place write."""
        values = self.output, self.inputs, self.saved
        if History.latest_write < self.time:
            return values
        return values_at(self.time, values, even_unread or self.op._reads_floats, self.location)

    def split_outputs(self) -> Sequence[Node]:
        """Make a node for each of the op's several outputs."""
        outputs = [OutputNode(self, index) for index in range(len(self.output))]
        self.output_nodes = list(map(weakref.ref, outputs))
        return outputs

    def with_location(self, error: Exception) -> Exception:
        """An error from the op's `backward`, with the op's name and the user's line."""
        if type(error) is BadGradientError:
            return GraphError(f"{self.location()}: {error}")
        if "read-only" in str(error) and not isinstance(error, ReadOnlyError):
            return ReadOnlyError(f"{self.location()}: backward")
        error.add_note(f"(in the backward function of {self.name}, which ran at {self.line})")
        return error

    @property
    def line(self) -> str:
        """The user's "file:line" that ran the op."""
        if self.code.co_filename.startswith(os.path.join(PACKAGE, "testing", "")):
            op = self.op._original  # a check ran the op, so we point at its `backward`
            code = inspect.unwrap(getattr(op, "function", op).backward).__code__
            return f"{code.co_filename}:{code.co_firstlineno}"
        number = next(n for _, end, n in self.code.co_lines() if self.instruction < end)
        return f"{self.code.co_filename}:{number}"

    @property
    def name(self) -> str:
        """The op's name."""
        return self.op.name if self.op else "leaf"

    @property
    def origin(self) -> tuple[Node, int]:
        """The node of the op that made this value, and which of that op's outputs it is."""
        return self, 0

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def location(self) -> str:
        """The op's name and the user's line, for messages."""
        return f"{self.name} at {self.line}"


class OutputNode(Node):
    """Represents one of an op's several outputs. It passes its gradient on to the op's node."""

    def __init__(self, call: Node, index: int) -> None:
        super().__init__(call.interpreter, None, (call,), (), ())
        self.index = index

    def vjp(self, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
        return [OutputGradients({self.index: to_dense(grad)})]

    @property
    def origin(self) -> tuple[Node, int]:
        return self.parents[0], self.index


def output_nodes(node: Node) -> Sequence[Node]:
    """The node that represents each of an op's outputs."""
    if type(node.output) is not tuple:
        return [node]
    return [ref() or OutputNode(node, index) for index, ref in enumerate(node.output_nodes)]


class ReverseInterpreter(Interpreter):
    """An interpreter that records a computation graph."""

    is_reverse = True

    def wrap_outputs(self, cls: type[Tracer], result: Any, node: Node | None) -> Any:
        """Make a tensor of each output. `node` is that of the call, if the call is recorded."""
        if node is None:
            return map_outputs(lambda output: self.wrap(cls, output), result)
        node.output, node.saved = output_and_saved(result)
        remaining = iter(node.split_outputs() if type(node.output) is tuple else [node])

        def wrap(output: Array) -> Tracer:
            own = next(remaining)
            return self.wrap(cls, output, own if output.dtype.kind == "f" else None)

        return map_outputs(wrap, result)


class EagerInterpreter(ReverseInterpreter):
    """Does what `core.Tensor._apply` does: it runs the op on the arrays, and records the call."""

    is_eager = True

    def apply(self, op: OpTraits, inputs: Sequence[Any], result_class: type[Tracer]) -> Any:
        arrays, parents = core.arrays_and_nodes(inputs)
        output, node = compute(op, arrays), None
        if any(parents) and mode.recording:
            node = Node(self, op, parents, arrays, output)
        if type(output) is not ndarray:
            return self.wrap_outputs(result_class, output, node)
        return self.wrap(result_class, output, node if output.dtype.kind == "f" else None)


EAGER = EagerInterpreter()  # the lowest interpreter, which is always open


def unwrapped(x: Any) -> Any:
    """x's raw array if nothing traces x. Otherwise a shallow copy, which is safe to keep."""
    if not isinstance(x, Tracer):
        return x
    x = x._captured()
    is_plain = x._interpreter is EAGER and not (x._node and mode.recording)
    return x._value if is_plain else x._shallow_copy()


def wrapped(x: Any, cls: type[Tracer]) -> Any:
    """The opposite of `unwrapped`: an array or a tensor, as a tensor of the class `cls`."""
    return x._shallow_copy(cls) if isinstance(x, Tracer) else EAGER.wrap(cls, np.asarray(x))


def wrapped_as_array(x: Any) -> Any:
    """An array or a tensor, as a tensor that behaves as a NumPy array."""
    return wrapped(x, Tracer._numpy_class)


def class_of(x: object) -> type[Tracer]:
    """The class of the tracer that represents x inside a transform."""
    return x._result_class if isinstance(x, Tracer) else Tracer._numpy_class


def in_dtype(grad: Gradient, dtype: DType) -> Gradient:
    """An array or a tensor in that dtype."""
    refuse_masked(grad)
    return cast(grad, dtype) if isinstance(grad, Tracer) else np.asarray(grad, dtype)


def own_copy(grad: Gradient, dtype: DType) -> Gradient:
    """A copy in that dtype. What `backward` returns may be shared with another input's gradient."""
    refuse_masked(grad)
    if isinstance(grad, Tracer):
        return clone(cast(grad, dtype))
    return np.array(grad, dtype, order="C")


def unshared(x: Any, taken: set[int]) -> Any:
    """x itself, or a copy if x is read-only or the id of its memory is among those `taken`."""
    if id(memory_owner(raw_array(x))) in taken or not raw_array(x).flags.writeable:
        x = own_copy(x, x.dtype)
    taken.add(id(memory_owner(raw_array(x))))
    return x


# Freeing a node frees its parents, and so on. Python limits the depth of that recursion, but not
# in a browser, where a chain of a few thousand nodes would overflow the stack. There we use a loop.
_waiting_to_be_freed: deque[object] = deque()


def _free_parents(node: Node) -> None:
    is_first = not _waiting_to_be_freed
    _waiting_to_be_freed.append(node.parents)
    node.parents = ()
    while is_first and _waiting_to_be_freed:
        _waiting_to_be_freed[0] = None  # the nodes that this frees only join the queue
        _waiting_to_be_freed.popleft()


if sys.platform == "emscripten":
    Node.__del__ = _free_parents
