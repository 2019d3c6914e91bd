"""A backward pass that is itself traced, for second derivatives and for `vmap` of `grad`.

An op's `backward` is NumPy code, and a NumPy call on a tensor is an op. So when `backward` gets
tracers in place of arrays, their interpreter differentiates or batches it like any other function.
"""

import copy
import functools
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from .arrays import Array, placeholder
from .backward import BackwardPass
from .copies import Cast, detach
from .errors import GraphError
from .families import Broadcasting, Flags, align_batch, as_batch
from .graph import (
    EAGER,
    Gradient,
    Node,
    ReverseInterpreter,
    Vjp,
    output_nodes,
    unwrapped,
    wrapped,
    wrapped_as_array,
)
from .history import Overwritten
from .interpreter import (
    Interpreter,
    Observer,
    Tracer,
    as_array_tensor,
    open_observers,
    open_transforms,
    raw_array,
)
from .mode import mode, switch
from .op import Op, dispatch
from .sparse import OutputGradients, SparseGradient, to_dense
from .traits import OpTraits, as_tuple
from .trees import leaves, map_plain


class DifferentiatingInterpreter(Interpreter):
    """It works even inside `with no_grad():`, which still applies to the interpreters below it."""

    def __enter__(self) -> Self:
        self.outer_recording, mode.recording = mode.recording, True
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        mode.recording = self.outer_recording
        super().__exit__()

    def outer_grad_mode(self) -> switch:
        """The grad mode for the work that this interpreter passes down."""
        return switch("recording", mode.recording and self.outer_recording)


class GradInterpreter(DifferentiatingInterpreter, ReverseInterpreter):
    """Reverse mode with a graph of its own, which `grad` opens.

    Its nodes hold the tracers of the interpreters below, and not raw arrays. So those interpreters
    see the forward pass, and later the backward pass, as ordinary ops.
    """

    name = "grad"

    def apply(self, op: OpTraits, inputs: Sequence[Any], result_class: type[Tracer]) -> Any:
        if not self.is_open:  # a tracer that outlives its transform is just the value inside it
            return dispatch(op, [x._current() if isinstance(x, Tracer) else x for x in inputs])
        # A node of a lower graph is a parent too, so that `autograd.grad` can reach it from here.
        parents = [x._node if isinstance(x, Tracer) else None for x in inputs]
        with self.outer_grad_mode():
            values = [unwrapped(self.unwrap(x)) for x in inputs]
            result = dispatch(op, values)
        node = Node(self, op, tuple(parents), tuple(values), result) if mode.recording else None
        return self.wrap_outputs(result_class, result, node)

    def wrap(self, cls: type[Tracer], value: Any, node: Any = None) -> Any:
        return wrapped(value, cls) if node is None else super().wrap(cls, value, node)

    def after_close(self, x: Tracer) -> None:
        x._rebind(wrapped(x._value, x._result_class))

    def variable(self, x: Any, cls: type[Tracer]) -> Any:
        """A copy of an argument, with a node of its own to differentiate by."""
        with switch("recording", self.outer_recording):
            given = unwrapped(x)
            value = unwrapped(Cast(x.dtype)(given))  # a cast to its own dtype makes a copy
        parent = x._node if isinstance(x, Tracer) else None
        return self.wrap(cls, value, Node(self, Cast(x.dtype), (parent,), (given,), value))

    def value_and_node(self, y: Any) -> tuple[Any, Node | None]:
        """A result's value for the interpreters below, and its node if it is in this graph."""
        y = y._current() if isinstance(y, Tracer) else y
        with switch("recording", self.outer_recording):
            return unwrapped(self.unwrap(y)), y._node if self.traces(y) else None


def pull_back(
    outputs: Sequence[Node | None],
    grads: Sequence[Gradient],
    inputs: Sequence[Node],
    retain_graph: bool = True,
) -> list[Gradient]:
    """The vector-Jacobian product for each input, or None if no output depends on that input."""
    if mode.tracer:
        mode.tracer.has_transform_gradient = True
    starts = [(y, unwrapped(v)) for y, v in zip(outputs, grads) if y is not None and v is not None]
    with np.errstate(all="ignore"):
        found = BackwardPass(set(inputs), retain_graph, _observed(traced_vjp)).from_outputs(starts)
    return [to_dense(found.get(x)) for x in inputs]


def vjp_for_pass(
    outputs: Sequence[Tracer], wanted: Collection[Node] | None, create_graph: bool
) -> Vjp | None:
    """What replaces `Node.vjp` in a backward pass that is recorded, observed or transformed."""
    for transform in open_transforms():
        transform.before_backward(outputs, wanted)
    if not (create_graph or open_transforms()):
        return _observed(None)
    return _observed(functools.partial(traced_vjp, create_graph=create_graph))


def _observed(vjp: Vjp | None) -> Vjp | None:
    """The same step, passed through each open observer."""

    def show(observer: Observer, inner: Vjp, node: Node, grad: Gradient, needed: Any) -> Any:
        if node.op is None:
            return inner(node, grad, needed)
        return observer.backward(inner, node, to_dense(grad), needed)

    for observer in open_observers():
        vjp = functools.partial(show, observer, vjp or (lambda node, *rest: node.vjp(*rest)))
    return vjp


def traced_vjp(
    node: Node, grad: Gradient, needed: Sequence[Any], create_graph: bool = False
) -> Sequence[Gradient]:
    """`Node.vjp`, where the gradient or the node's values may be tracers.

    With `create_graph`, the node's arrays become tensors again, at their places in its own graph.
    """
    if node.op is None or not (create_graph or _any_traced(*node.inputs, *_parts(grad))):
        return node.vjp(grad, needed)
    grad, (out, inputs, saved) = node.dense_gradient(grad), node.values()
    if create_graph:
        inputs = tuple(map(_attached, inputs, node.parents))
        attached = tuple(map(_attached, as_tuple(out), output_nodes(node)))
        out = attached if type(out) is tuple else attached[0]
    is_opaque = node.op._has_opaque_backward
    if node.op.reference is not None if is_opaque is None else is_opaque:
        return OpaqueBackward.vjp(node, grad, out, inputs, saved, needed)

    try:
        with switch("in_backward", True):
            return node.call_backward(*traced_arguments(node, grad, out, inputs, saved), needed)
    except Exception as error:
        if not create_graph:  # perhaps only the gradient is needed, and that works on raw arrays
            return OpaqueBackward.vjp(node, grad, out, inputs, saved, needed, error)
        if isinstance(error, GraphError):
            raise
        raise _not_recordable(node, error) from error


def _not_recordable(node: Node, error: Exception | None) -> GraphError:
    why = f"cannot be recorded: {error}. Write it in supported NumPy calls, or" if error else ""
    return NoSecondDerivative(
        node, f"its backward function {why or 'runs on raw arrays:'} give it a reference."
    )


def traced_arguments(
    node: Node, grad: Gradient, out: Any, inputs: Sequence[Any], saved: Any
) -> tuple[Any, Any, Sequence[Any], Any]:
    """The arguments for `backward`, with each tracer as one that behaves as a NumPy array."""
    if _may_vary(saved) and (varying := [x for x in inputs if getattr(x, "requires_grad", False)]):
        guard = _SavedFloatsGuard(node)
        grad = map_plain(lambda g: g if g is None else dispatch(guard, [g, *varying]), grad)

    def argument(x: Any) -> Any:
        if isinstance(x, Tracer):
            return wrapped_as_array(x)
        return tuple(map(argument, x)) if type(x) is tuple else x

    saved = saved and map_plain(argument, saved)
    return argument(grad), argument(out), [argument(x) for x in inputs], saved


def _any_traced(*values: object) -> bool:
    return any(isinstance(x, Tracer) for x in values)


def _parts(grad: Gradient) -> list[Any]:
    if type(grad) is SparseGradient:
        return [grad.dense, *(x for at, values in grad.parts for x in (values, *at))]
    return list(grad.values()) if type(grad) is OutputGradients else [grad]


def _attached(value: Any, node: Node | None) -> Any:
    if node is None or isinstance(value, Overwritten) or value.dtype.kind != "f":
        return value
    if isinstance(value, Tracer) and value._node is node:
        return value
    # In the eager graph, only the tracer's nodes hold tensors, and those carry their own node.
    is_in_trace = node.interpreter is EAGER and isinstance(value, Tracer)
    interpreter = value._interpreter if is_in_trace else node.interpreter
    return interpreter.wrap(Tracer._numpy_class, value, node)


def _may_vary(saved: Any) -> bool:
    """Whether a saved value could be a smooth function of the inputs. A mask or an id cannot."""
    if saved is None:
        return False
    if isinstance(saved, dict | list | tuple) and type(saved) is not Constant:
        return any(map(_may_vary, saved.values() if isinstance(saved, dict) else saved))
    if hasattr(saved, "dtype"):
        return saved.dtype.kind not in "biu"
    return not isinstance(saved, int | str | slice | Constant)


class Constant(NamedTuple):
    """Marks a saved value as one that does not depend on the inputs."""

    value: Any


class NoSecondDerivative(GraphError):
    """An op's gradient is right, but it cannot be differentiated."""

    def __init__(self, node: Node, why: str) -> None:
        super().__init__(f"{node.location()} has no second derivative, because {why}")
        self.node, self.why = node, why.rstrip(".")


class _SavedFloatsGuard(Op, registered=False):
    """Passes a gradient on to a `backward` that reads saved floats.

    Nothing has recorded how those floats depend on the inputs. So a derivative of this op with
    respect to the inputs raises an error, where it would otherwise be silently wrong.
    """

    promotes, linear_in = "none", (0,)

    def __init__(self, node: Node) -> None:
        self.node = node

    def forward(self, grad: Array, *inputs: Array) -> Array:
        return grad

    def backward(self, grad: Array, out: Array, _: Array, *inputs: Array) -> Sequence[Gradient]:
        return grad, *[self.refuse] * len(inputs)

    def batch(self, size: int, batched: Flags, grad: Any, *inputs: Any) -> Any:
        return dispatch(self, [as_batch(grad, batched[0], size), *inputs])

    def refuse(self) -> NoReturn:
        raise NoSecondDerivative(
            self.node,
            "its backward function reads floats that forward saved, and those count as constants. "
            "Compute them in backward from its arguments, save a mask as booleans, or give the op "
            "a reference.",
        )


class _InputPosition(int):
    """Replaces an array among the arguments of a `backward`, and says which input holds it."""


class OpaqueBackward(Op, registered=False):
    """A `backward` that cannot be traced, as one op. Its derivative comes from the `reference`."""

    promotes, _has_opaque_backward = "none", False
    failure: Exception | None = None

    @classmethod
    def vjp(
        cls,
        node: Node,
        grad: Gradient,
        out: Any,
        inputs: Sequence[Any],
        saved: Any,
        needed: Sequence[Any],
        failure: Exception | None = None,
    ) -> list[Gradient]:
        """Call the node's `backward` through this op. `failure` says why it could not be traced."""
        arrays: list[Any] = []

        def as_input(x: Any) -> Any:
            if not isinstance(x, np.ndarray | Tracer):
                return x
            arrays.append(x)
            return _InputPosition(len(arrays) - 1)

        # The reference already accounts for how the output and the saved arrays depend on inputs.
        constants = map_plain(
            lambda x: detach(x) if getattr(x, "requires_grad", False) else x, (out, saved)
        )
        op = cls(node, map_plain(as_input, (grad, inputs, *constants)), list(map(bool, needed)))
        op.failure = failure
        found = iter(dispatch(op, arrays))
        return [next(found) if is_needed else None for is_needed in needed]

    def __init__(self, node: Node, arguments: Any, needed: Flags) -> None:
        self.node, self.arguments, self.needed = node, arguments, needed
        self._is_pure = node.op._is_pure
        if node.op._formula is not None:
            self.reference = self._by_reference

    @property
    def name(self) -> str:
        return f"{self.node.name}_backward"

    def without_graph(self) -> "OpaqueBackward":
        """The same op, without a reference to the node's arrays or parents."""
        node = copy.copy(self.node)
        node.parents, node.inputs, node.output, node.saved = (), (), None, None
        return OpaqueBackward(node, self.arguments, self.needed)

    def zero_gradients(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        """Zeros in the shapes that `forward` would return."""
        return self._dense([None] * len(self.needed), self._arguments_with(arrays)[1])

    def _arguments_with(self, arrays: Sequence[Any]) -> Any:
        return map_plain(lambda x: arrays[x] if type(x) is _InputPosition else x, self.arguments)

    def _dense(self, grads: Sequence[Gradient], inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            np.zeros(x.shape, x.dtype) if grad is None else to_dense(grad)
            for grad, x in compress(zip(grads, inputs), self.needed)
        )

    def forward(self, *arrays: Array) -> tuple[Array, ...]:
        grad, inputs, out, saved = self._arguments_with(arrays)
        with switch("recording", False), switch("in_backward", False):
            grads = self.node.call_backward(grad, out, inputs, saved, self.needed)
        return self._dense(grads, inputs)

    def batch(self, size: int, batched: Flags, *arrays: Any) -> Any:
        if not isinstance(self.node.op, Broadcasting):
            return NotImplemented
        # The `backward` of such an op accepts any leading axes, so it can do the whole batch.
        examples = [placeholder(x.shape[b:]) for x, b in zip(arrays, batched)]
        inputs, rank = self._arguments_with(examples)[1], max(x.ndim for x in examples)
        batches = [align_batch(as_batch(x, b, size), rank) for x, b in zip(arrays, batched)]
        grads = zip(dispatch(self, batches), compress(inputs, self.needed))
        return tuple(grad.reshape((size, *x.shape)) for grad, x in grads)

    def is_linear(self, varies: Flags) -> bool:
        return not any(varies[_count_inputs(self.arguments[0]) :])

    def _by_reference(self, *arrays: Any) -> tuple[Any, ...]:
        grad, inputs, _, _ = self._arguments_with(arrays)
        grads = vector_jacobian_product(
            self.node.op.reference, inputs, self.needed, as_tuple(grad)
        )[1]
        return self._dense(grads, inputs)

    def backward(self, grads: Any, out: Any, *arrays: Any) -> Sequence[Gradient]:
        if self.node.op.reference is None:
            raise _not_recordable(self.node, self.failure) from self.failure
        count = _count_inputs(self.arguments[:2])
        varies = [i < count and x.dtype.kind == "f" for i, x in enumerate(arrays)]
        expected, input_grads = vector_jacobian_product(self._by_reference, arrays, varies, grads)
        # The tests compare our own fused ops with their formulas. A user's op is compared here.
        if self.node.op._formula is None and not all(map(_agree, out, expected)):
            raise NoSecondDerivative(
                self.node,
                "its backward function and its reference give different gradients. Remove one.",
            )
        return input_grads


def _count_inputs(arguments: Any) -> int:
    return sum(type(x) is _InputPosition for x in leaves(arguments))


def vector_jacobian_product(
    f: Callable[..., Any], inputs: Sequence[Any], varies: Flags, grads: Sequence[Gradient]
) -> tuple[list[Any], list[Gradient]]:
    """f's outputs, and the vector-Jacobian product for each input that `varies`."""
    with GradInterpreter() as interpreter:
        given = [
            interpreter.variable(x, Tracer._numpy_class) if is_variable else as_array_tensor(x)
            for x, is_variable in zip(inputs, varies)
        ]
        variables = [x._node for x in compress(given, varies)]
        values, nodes = zip(*map(interpreter.value_and_node, as_tuple(f(*given))))
    found = iter(pull_back(nodes, grads, variables))
    return list(values), [next(found) if is_variable else None for is_variable in varies]


def _agree(ours: Any, expected: Any) -> bool:
    tolerance = np.finfo(ours.dtype).eps ** 0.4 * np.abs(raw_array(expected)).max(initial=1e-30)
    return not np.any(raw_array(abs(ours - expected) > tolerance))
