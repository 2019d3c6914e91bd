"""Memory that the user can change through a NumPy array, without any tensor noticing.

Every plain array is such shared memory, and so is a tensor after `from_numpy` or `numpy()`. A
recorded op gets a copy of the part that it reads, so its backward function sees the same values.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Array, memory_owner, refuse_masked
from .interpreter import Tracer, is_tracing, raw_array, with_array
from .traits import OpTraits

SHARED: dict[int, weakref.ref[Array]] = {}  # by its id, the owner of each shared block of memory
_snapshots: weakref.WeakValueDictionary[Any, Array] = weakref.WeakValueDictionary()


def share(data: Any) -> Array:
    """Note that both a tensor and the user hold the memory of `data`, and return it as an array."""
    refuse_masked(data)
    memory = memory_owner(array := np.asarray(data))
    key, remove = id(memory), SHARED.pop
    SHARED[key] = weakref.ref(memory, lambda _: remove(key, None))
    return array


def is_shared(x: Any) -> bool:
    """Whether x is an array or a tensor in shared memory."""
    array = raw_array(x)
    return isinstance(array, np.ndarray) and id(memory_owner(array)) in SHARED


def any_needs_grad(inputs: Sequence[Any]) -> bool:
    """Whether any of the inputs is a tensor that requires a gradient."""
    return any(isinstance(x, Tracer) and x.requires_grad for x in inputs)


def with_snapshots(op: OpTraits, inputs: Sequence[Any]) -> Sequence[Any]:
    """The inputs, with a copy of each shared tensor whose values a backward pass may read."""
    for x in inputs:  # check this first, because nearly every call has no shared input
        if isinstance(x, Tracer):
            value = x._value
            if type(value) is not np.ndarray or id(memory_owner(value)) in SHARED:
                break
    else:
        return inputs
    del value  # `_needs_snapshot` counts the references
    if is_tracing() or not any_needs_grad(inputs):
        return inputs
    return [with_array(x, snapshot(raw_array(x))) if _needs_snapshot(op, x) else x for x in inputs]


def _needs_snapshot(op: OpTraits, x: Any) -> bool:
    if not (isinstance(x, Tracer) and is_shared(x)):
        return False
    # If only this tensor and this count refer to the memory, the user's array is gone. So a
    # weight is not copied at every step just because it was once looked at through `numpy()`.
    owns_memory = type(x._value) is np.ndarray and x._value.flags.owndata
    if owns_memory and sys.getrefcount(x._value) == 2:
        SHARED.pop(id(x._value), None)
        return False
    return op._reads_floats or x.dtype.kind != "f"


def snapshot(array: Array) -> Array:
    """A copy for the graph. A loop that reads the same values again gets the same copy."""
    if array.base is None and not array.flags.writeable:
        return array
    if array.size < 256:  # cheaper to copy than to look up
        return array.copy("K")
    place, bits = (array.ctypes.data, array.shape, array.strides, array.dtype), f"u{array.itemsize}"
    kept = _snapshots.get(place)
    if kept is None or not np.array_equal(kept.view(bits), array.view(bits)):
        kept = _snapshots[place] = array.copy("K")
        kept.flags.writeable = False
    return kept
