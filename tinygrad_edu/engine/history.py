"""The history of writes to each block of memory, so that no `backward` reads changed values.

A write that is recorded in the graph logs the values that it overwrites, so an older node can get
them back. Any other write loses the old values, and an older node that needs them raises an error.
A write through `numpy()` is detected by a checksum, taken when `numpy()` is first called.
"""

from __future__ import annotations

import bisect
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, ClassVar, NoReturn

import numpy as np

from ..core import clock
from .arrays import Array, Shape, memory_owner
from .dtypes import DType
from .errors import GraphError
from .interpreter import raw_array, with_array
from .keys import Key
from .sharing import is_shared, share
from .trees import Tree, map_plain

Layout = tuple[Shape, DType, int, Shape]  # an array's shape, dtype, address and strides


class History:
    """The writes to one block of memory."""

    latest_write = -1  # the time of the last write to any block: a newer node needs no check
    _of: ClassVar[dict[int, History]] = {}  # by the id of the array that owns the block
    _lock = threading.RLock()  # backward passes in several threads share the histories

    def __init__(self) -> None:
        self.changed_at = self.lost_at = -1
        # Each entry has the time of a write, the array and key written to, and the old values.
        self.log: list[tuple[int, Layout, Key, Array]] = []
        # A copy of the block as it was after the first n writes of the log, and that n.
        self.past: tuple[MemoryCopy, int] | None = None
        self.handed_out_at = -1  # when `numpy()` made the block shared
        self.checksum: int | None = None  # of the block at that time, until it has been compared

    @classmethod
    def of(cls, array: Array) -> History | None:
        """The history of the array's block, if it was ever written to."""
        return cls._of.get(id(memory_owner(array)))

    @classmethod
    def before_write(cls, array: Array) -> History:
        """Record that the array's block changes now, and return its history."""
        memory = memory_owner(array)
        with cls._lock:
            if (history := cls._of.get(id(memory))) is None:
                history = cls._of[id(memory)] = History()
                weakref.finalize(memory, cls._of.pop, id(memory), None)
            history.changed_at = History.latest_write = next(clock)
            history.past = None
        return history

    def compare_checksum(self, memory: Array) -> None:
        """Find out whether the block was changed through `numpy()`. If not, keep its values."""
        with self._lock:
            if self.checksum is None:
                return
            if self.checksum == _checksum(memory):
                self.log.append((self.handed_out_at, layout(memory), (...,), memory.copy("K")))
            else:
                self.lost_at, self.log = self.handed_out_at, []
            self.checksum = self.past = None

    def rewound(self, array: Array, time: int) -> Array:
        """A copy of the array as it was at that time.

        A backward pass visits the newest nodes first, so each write has to be undone only once.
        """
        count = bisect.bisect(self.log, time, key=itemgetter(0))
        with self._lock:
            if self.past is None or self.past[1] < count:
                self.past = MemoryCopy(memory_owner(array)), len(self.log)
            block, done = self.past
            for _, place, key, old in reversed(self.log[count:done]):
                block.view(place)[key] = old
            self.past = block, count
            return block.view(layout(array)).copy("K")


def note_write(array: Array) -> None:
    """Record a write that cannot be undone. It affects every view of the array's memory."""
    history = History.before_write(array)
    history.lost_at, history.log, history.checksum = history.changed_at, [], None


def note_writes(histories: Iterable[History]) -> None:
    """`note_write` for many blocks at once, by a caller that has kept their histories."""
    now = History.latest_write = next(clock)
    for history in histories:
        history.changed_at = history.lost_at = now
        history.log, history.checksum, history.past = [], None, None


def note_handed_out(array: Array) -> None:
    """Note that the user can write to the array from now on. Older nodes hold no copy of it."""
    if array.flags.writeable and not is_shared(array):
        history = History.before_write(share(array))
        # If the block was shared before, that ended only when no node held it any more.
        history.log = [entry for entry in history.log if entry[0] > history.handed_out_at]
        history.handed_out_at, history.checksum = history.changed_at, _checksum(memory_owner(array))


def _checksum(memory: Array) -> int:
    return zlib.crc32(memory.ravel("K").data)


def log_write(array: Array, key: Key, continues_graph: bool) -> None:
    """Save array[key] before it is overwritten.

    If the write does not continue the graph of the earlier writes, their log is dropped.
    """
    history = History.before_write(array)
    # Without this, the log of a buffer that is reused at every step would grow without limit.
    if history.log and not continues_graph:
        history.lost_at, history.log = history.log[-1][0], []
    history.compare_checksum(memory_owner(array))
    history.log.append((history.changed_at, layout(array), key, np.array(array[key])))


def changed_since(array: Array, time: float) -> bool:
    """Whether the array's memory has been written to after that time."""
    history = History.of(array)
    return history is not None and history.changed_at > time


def values_at(time: int, values: Tree, reads_floats: bool, reader: Callable[[], str]) -> Tree:
    """Restore the arrays in `values` to what they held at that time.

    An array whose old values are lost is replaced by an object that raises an error when it is
    read. `reader()` gives the name of the op for that error.
    """

    def old_value(x: Any) -> Any:
        array = raw_array(x)
        if not isinstance(array, np.ndarray) or (array.dtype.kind == "f" and not reads_floats):
            return x
        history = History.of(array)
        if history is None or history.changed_at < time:
            return x
        history.compare_checksum(memory_owner(array))
        if history.lost_at > time:
            return Overwritten(x, reader)
        return with_array(x, history.rewound(array, time))

    return map_plain(old_value, values)


class Overwritten(np.lib.mixins.NDArrayOperatorsMixin):
    """Replaces an array whose old values are lost. A `backward` that reads it gets an error."""

    def __init__(self, array: Array, reader: Callable[[], str]) -> None:
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self.reader = reader

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise GraphError(
            f"{self.reader()} needs a tensor of shape {self.shape} for its "
            "gradient, but that tensor was changed in place after it ran. Call backward before "
            "the write (an optimizer's step is one, and so is a write to the array from numpy()), "
            "or write to a clone()."
        )

    __array__ = __array_ufunc__ = __array_function__ = __getattr__ = __getitem__ = _refuse
    __bool__ = __float__ = __int__ = __len__ = _refuse


def layout(array: Array) -> Layout:
    """Describe where the array is in memory, without a reference that would keep it alive."""
    return array.shape, array.dtype, array.ctypes.data, array.strides


class MemoryCopy:
    """A copy of a block of memory, in which every view of the block has its counterpart."""

    def __init__(self, memory: Array) -> None:
        self.start, stop = np.lib.array_utils.byte_bounds(memory)
        self.bytes = np.empty(stop - self.start, np.uint8)
        self.view(layout(memory))[...] = memory

    def view(self, place: Layout) -> Array:
        """The counterpart of the array that has this layout."""
        shape, dtype, address, strides = place
        if 0 in shape:
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, self.bytes, address - self.start, strides)
