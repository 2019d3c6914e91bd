"""Noticing in-place writes, so that no gradient is computed from an array that has changed."""

import weakref
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..ops.dtypes import Array
from .graph import GraphError, Node, clock

_written_at: dict[int, int] = {}  # by the id of the array that owns the memory
_latest_write = -1


def owner(array: Array) -> Array:
    """The array whose memory this one uses. A view and its original have the same owner."""
    base: Any = array.base
    while base is not None:
        if isinstance(base, np.ndarray):  # a sliding window has a link that is no array
            array = base
        base = getattr(base, "base", None)
    return array


def note_write(array: Array) -> None:
    """Note that `array`, and so every view of its memory, changes now."""
    global _latest_write
    memory = owner(array)
    if id(memory) not in _written_at:
        weakref.finalize(memory, _written_at.pop, id(memory), None)
    _written_at[id(memory)] = _latest_write = next(clock)


def read_only(array: Array) -> Array:
    """A view for code whose writes we would not see."""
    view = array.view()
    view.setflags(write=False)
    return view


def guarded_arrays(node: Node) -> tuple[Sequence[Any], Any, dict[str, Any]]:
    """The node's inputs, output and intermediates, with a tripwire for each that has changed."""
    if _latest_write < node.time:
        return node.inputs, node.output, node.saved

    def guarded(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(guarded, value))
        if type(value) is dict:
            return {name: guarded(item) for name, item in value.items()}
        if isinstance(value, np.ndarray) and _written_at.get(id(owner(value)), -1) > node.time:
            return Overwritten(value, node)
        return value

    return guarded(node.inputs), guarded(node.output), guarded(node.saved)


class Overwritten(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a changed array. Many rules never read it; one that does gets an error."""

    def __init__(self, array: Array, node: Node) -> None:
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self.node = node

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise GraphError(
            f"{self.node.name} at {self.node.line} needs a tensor of shape {self.shape} for its "
            "gradient, but that tensor was changed in place after it ran. Call backward before "
            "the write (an optimizer's step is one), or write to a clone()."
        )

    __array__ = __array_ufunc__ = __array_function__ = __getattr__ = __getitem__ = _refuse
    __bool__ = __float__ = __int__ = __len__ = _refuse
