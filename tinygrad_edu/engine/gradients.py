"""Starting a backward pass from tensors, storing its results in `.grad`, and hooks."""

import math
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .arrays import Array, read_only
from .backward import BackwardPass
from .copies import cast
from .errors import GraphError, ShapeError
from .graph import EAGER, Gradient, Node, own_copy, unwrapped, wrapped
from .higher_order import vjp_for_pass
from .interpreter import Tracer, as_class, raw_array
from .mode import QUIET, mode, numpy_errors, switch
from .sparse import to_dense
from .writes import array_to_write


class BackwardWatcher(Protocol):
    """Acts on `.grad` once a backward pass has filled it, as data parallelism does."""

    def _after_backward(self, outputs: Sequence[Any], reached: Collection[Node]) -> None: ...


backward_watchers: weakref.WeakKeyDictionary[BackwardWatcher, None] = weakref.WeakKeyDictionary()

# Passes in several threads may reach the same tensor, so they add to `.grad` one at a time.
_grad_lock = threading.RLock()


def differentiate(
    outputs: Sequence[Tracer],
    gradients: Sequence[Any],
    wanted: Collection[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Gradient]:
    """Run a backward pass from these tensors. With `create_graph`, the pass is itself recorded."""
    was_recording, mode.recording = mode.recording, create_graph
    warnings = numpy_errors.set(QUIET)  # as in the forward pass
    try:
        is_plain = not (create_graph or mode.interpreters)
        starts = [_node_and_gradient(y, grad, is_plain) for y, grad in zip(outputs, gradients)]
        vjp = None if is_plain else vjp_for_pass(outputs, wanted, create_graph)
        retain_graph = create_graph if retain_graph is None else retain_graph
        backward_pass = BackwardPass(wanted, retain_graph, vjp)
        for gradient in gradients:
            backward_pass.borrows_gradients |= is_plain and gradient is not None
        return backward_pass.from_outputs(starts)
    finally:
        mode.recording = was_recording
        numpy_errors.reset(warnings)


def node_of(x: Tracer, action: str) -> Node:
    """The tensor's node. If it has none, the error says that `action` needs one."""
    node = x._current()._node
    if node is None:
        why = (
            f"cannot be used inside {x._current()._interpreter.name}: "
            "use the transform tg.grad there"
            if x.requires_grad
            else "this tensor does not require a gradient. Nothing that it was made from has "
            "requires_grad=True, or it was made under no_grad, or detached."
        )
        raise GraphError(f"{action}: {why}")
    return node


def _node_and_gradient(output: Tracer, gradient: Any, is_plain: bool) -> tuple[Node, Gradient]:
    node = node_of(output, "backward")
    if gradient is None:
        if math.prod(shape := output.shape) != 1:
            raise GraphError(
                f"backward needs a scalar, but got shape {output.shape}: "
                "reduce it with sum() or mean(), or pass a gradient of that shape"
            )
        return node, np.ones(shape, output.dtype)
    shape = gradient.shape if isinstance(gradient, Tracer) else np.shape(gradient)
    if shape != output.shape:
        raise ShapeError(f"backward: a gradient of shape {shape} for an output of {output.shape}")
    gradient = unwrapped(as_class(gradient, output._result_class))
    if is_plain and type(gradient) is np.ndarray:  # no graph will keep it, so it needs no copy
        return node, read_only(np.asarray(gradient, output.dtype, order="C"))
    return node, own_copy(gradient, output.dtype)


def accumulate_gradients(
    outputs: Sequence[Tracer],
    gradients: Sequence[Any],
    inputs: Any,
    retain_graph: bool | None,
    create_graph: bool,
) -> None:
    """Run a backward pass, and add to the `.grad` of the `inputs`, or by default of all leaves."""
    chosen = None
    if inputs is not None:
        tensors = [inputs] if isinstance(inputs, Tracer) else inputs
        if not (chosen := {node_of(x, "backward: inputs"): x for x in tensors}):
            raise ValueError("backward: inputs cannot be empty")
    found = differentiate(outputs, gradients, chosen, retain_graph, create_graph)
    reached = set(found)
    if any(gradient is not None for gradient in gradients):
        # A read-only result may be the caller's own array. In `(a + b).backward(a.grad)`, adding
        # to a.grad would change b's result, so we copy such results first.
        found = {node: _writable(grad) for node, grad in found.items()}
    while found:
        node, grad = found.popitem()
        x = chosen[node] if chosen else node.tensor()
        if x is None or x._node is None:
            continue
        x = x._captured()
        # If nothing else refers to the array, it can become `.grad` without a copy. Each version
        # of Python counts references in its own way, so we compare with a new object.
        new = object()
        is_unshared = sys.getrefcount(grad) == sys.getrefcount(new)
        is_unshared = is_unshared and type(grad) is np.ndarray and _is_only_view(grad)
        with _grad_lock:
            if x._grad is None and is_unshared and grad.flags.carray and grad.dtype is x.dtype:
                x._grad = EAGER.wrap(Tracer._tensor_class, grad)
            else:
                _add_to_grad(x, grad, create_graph)
    if backward_watchers:
        for watcher in list(backward_watchers):
            watcher._after_backward(outputs, reached)


def _writable(grad: Gradient) -> Gradient:
    is_read_only = type(grad) is np.ndarray and not grad.flags.writeable
    return own_copy(grad, grad.dtype) if is_read_only else grad


def _is_only_view(array: Array) -> bool:
    """Whether the array has all of its memory, and no other array can reach that memory."""
    if array.base is None:
        return True
    if type(array.base) is not np.ndarray or not array.base.flags.owndata:
        return False
    new = np.empty(1)[:]  # the only view of a new array
    is_whole = array.nbytes == array.base.nbytes
    return is_whole and sys.getrefcount(array.base) == sys.getrefcount(new.base)


def _add_to_grad(x: Tracer, grad: Gradient, create_graph: bool) -> None:
    """`x.grad += grad`. It works in place, unless the sum must be recorded."""
    for wrapper in grad._wrappers() if isinstance(grad, Tracer) else ():
        if not (wrapper._interpreter.is_reverse or wrapper._interpreter is mode.tracer):
            raise wrapper._interpreter.concretization_error()
    old = x._grad
    with switch("recording", create_graph), np.errstate(all="ignore"):
        if old is None or old.shape != grad.shape:
            x.grad = wrapped(own_copy(grad, x.dtype), Tracer._tensor_class)
        elif create_graph or old.requires_grad or old.dtype != x.dtype:
            x.grad = cast(old + to_dense(grad), x.dtype)
        else:
            total = array_to_write(old)
            total += grad if mode.tracer else raw_array(grad)


class Handle(NamedTuple):
    """Its `remove()` takes a hook off again."""

    remove: Callable[[], None]


def add_hook(node: Node, hook: Callable[[Any], Any]) -> Handle:
    """Make the backward pass call `hook` with the node's gradient, as a Tensor."""

    def run(grad: Gradient) -> Gradient:
        given = wrapped(own_copy(grad, grad.dtype), Tracer._tensor_class)  # the hook may change it
        result = hook(given)
        result = given if result is None else result
        if not isinstance(result, Tracer) or result.shape != given.shape:
            raise GraphError(f"a hook must return None or a Tensor of shape {given.shape}")
        return unwrapped(cast(result, given.dtype)._current())

    hooks = node.hooks = [] if node.hooks is None else node.hooks
    hooks.append(run)
    return Handle(remove=lambda: hooks.remove(run) if run in hooks else None)
