"""Keeping a gradient, and seeing one on its way."""

import sys
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ops.copies import cast
from ..ops.errors import GraphError
from ..ops.levels import bare
from ..ops.mode import switch
from .graph import EAGER, Gradient, Node
from .history import note_write
from .methods import method
from .sums import whole
from .tensor import Tensor, differentiate, node_of
from .wrappers import lowered, owned, raised

# Those who act on `.grad` once a backward pass has filled it in, in the order in which they came.
backward_watchers: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()

# Passes in several threads may reach the same tensor, so they add to `.grad` one at a time.
_grad_lock = threading.RLock()


class Handle(NamedTuple):
    """Its `remove()` takes a hook off again."""

    remove: Callable[[], None]


@method
def retain_grad(self: Tensor) -> None:
    """Keep this tensor's gradient in `.grad`, although it is no leaf."""
    node_of(self, "retain_grad").keeper = weakref.ref(self)


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> Handle:
    """Call `hook(grad)` once this tensor's gradient is complete. It may return a new one."""
    node = node_of(self, "register_hook")

    def run(grad: Gradient) -> Gradient:
        given = raised(owned(grad, grad.dtype), Tensor)  # its own copy, which it may change
        result = hook(given)
        result = given if result is None else result
        if not isinstance(result, Tensor) or result.shape != given.shape:
            raise GraphError(f"a hook must return None or a Tensor of shape {given.shape}")
        return lowered(cast(result, given.dtype)._current())

    hooks = node.hooks = [] if node.hooks is None else node.hooks
    hooks.append(run)
    return Handle(remove=lambda: hooks.remove(run) if run in hooks else None)


@method
def _add_to_keepers(self: Tensor, found: dict[Node, Gradient], create_graph: bool) -> None:
    """`x.grad += grad` for each node's keeper x. This only spares a copy where it can."""
    reached = set(found)
    while found:
        node, grad = found.popitem()
        if (x := node.keeper()) is None or x._node is None:
            continue
        unshared = object()  # to compare with, since each Python counts references in its own way
        is_alone = sys.getrefcount(grad) == sys.getrefcount(unshared)
        is_ours = is_alone and type(grad) is np.ndarray and grad.base is None
        with _grad_lock:
            if x._grad is None and is_ours and grad.flags.carray and grad.dtype is x._value.dtype:
                x._grad = EAGER.wrap(Tensor, grad)
            else:
                _accumulate(x, grad, create_graph)
    _tell_watchers([self], reached)


def _tell_watchers(outputs: Sequence[Tensor], reached: Collection[Node]) -> None:
    if backward_watchers:
        for watcher in list(backward_watchers):
            watcher._after_backward(outputs, reached)


def _accumulate(x: Tensor, grad: Gradient, create_graph: bool) -> None:
    """`.grad += grad`: in place, unless that is to be recorded."""
    if isinstance(grad, Tensor) and not grad._is_concrete:
        raise grad._level.no_bare_array()
    old = x._grad
    with switch("recording", create_graph), np.errstate(all="ignore"):
        if old is None or old.shape != grad.shape:
            x.grad = raised(owned(grad, x.dtype), Tensor)
        elif create_graph or old.requires_grad or old.dtype != x.dtype:
            x.grad = cast(old + whole(grad), x.dtype)
        else:
            note_write(old._array)
            np.add(old._array, bare(grad), out=old._array)


@method
def _backward_into(
    self: Tensor, inputs: Any, outputs: Any, gradients: Any, retain: bool | None, create_graph: bool
) -> None:
    """A pass from several outputs. It fills the `.grad` of the `inputs`, or of all leaves."""
    chosen = None
    if inputs is not None:
        tensors = [inputs] if isinstance(inputs, Tensor) else inputs
        if not (chosen := {node_of(x, "backward: inputs"): x for x in tensors}):
            raise ValueError("backward: inputs cannot be empty")
    found = differentiate(outputs, gradients, chosen, retain, create_graph)
    for node, grad in found.items():
        if (x := chosen[node] if chosen else node.keeper()) is not None and x.requires_grad:
            with _grad_lock:
                _accumulate(x, grad, create_graph)
    _tell_watchers(outputs, found)
