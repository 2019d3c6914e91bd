"""Keeping a gradient, and seeing one on its way."""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..ops.copies import cast
from ..ops.errors import GraphError
from ..ops.levels import bare
from ..ops.mode import switch
from .graph import Gradient
from .history import note_write
from .methods import method
from .sums import whole
from .tensor import Tensor, node_of
from .wrappers import lowered, owned, raised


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
def _accumulate(self: Tensor, grad: Gradient, create_graph: bool) -> None:
    """`.grad += grad`: in place, unless that is to be recorded."""
    if isinstance(grad, Tensor) and not grad._is_concrete:
        raise grad._level.no_bare_array()
    old = self._grad
    with switch("recording", create_graph), np.errstate(all="ignore"):
        if old is None or old.shape != grad.shape:
            self.grad = raised(owned(grad, self.dtype), Tensor)
        elif create_graph or old.requires_grad or old.dtype != self.dtype:
            self.grad = cast(old + whole(grad), self.dtype)
        else:
            note_write(old._array)
            np.add(old._array, bare(grad), out=old._array)
