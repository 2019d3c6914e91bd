"""What has been written to each block of memory, so that no rule reads the wrong values.

A recorded write logs what it overwrote, and an older node gets its values back. Any other write
loses them, and an older node that needs them raises an error. A write through `numpy()` is
found by a checksum, which is taken when the array is first handed out.
"""

from __future__ import annotations

import bisect
import threading
import weakref
import zlib
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from ..ops.axes import Shape
from ..ops.dtypes import Array, DType
from ..ops.errors import GraphError
from ..ops.keys import Key
from ..ops.levels import bare, clock, with_array
from ..ops.sharing import is_shared, owner, share
from ..ops.trees import map_plain

if TYPE_CHECKING:
    from .graph import Node

Layout = tuple[Shape, DType, int, Shape]  # an array's shape, dtype, address and strides


class History:
    """The writes to one block of memory."""

    latest_write = -1  # to any block: a younger node need not look
    _of: ClassVar[dict[int, History]] = {}  # by the id of the array that owns the block
    _lock = threading.RLock()  # backward passes in several threads share the histories

    def __init__(self) -> None:
        self.changed_at = self.lost_at = -1
        self.log: list[tuple[int, Layout, Key, Array]] = []  # when, where, and what stood there
        self.past: tuple[Copy, int] | None = None  # the block after that many writes of the log
        self.handed_out_at = -1  # when `numpy()` made the block shared
        self.checksum: int | None = None  # of the block at that time, until it has been compared

    @classmethod
    def of(cls, array: Array) -> History | None:
        """The history of the array's block, if it was ever written to."""
        return cls._of.get(id(owner(array)))

    @classmethod
    def before_write(cls, array: Array) -> History:
        """The same, for a block that changes now."""
        memory = owner(array)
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
        """A copy of the array as it was. A pass goes newest first, and undoes each write once."""
        count = bisect.bisect(self.log, time, key=itemgetter(0))
        with self._lock:
            if self.past is None or self.past[1] < count:
                self.past = Copy(owner(array)), len(self.log)
            block, done = self.past
            for _, place, key, old in reversed(self.log[count:done]):
                block.view(place)[key] = old
            self.past = block, count
            return block.view(layout(array)).copy("K")


def note_write(array: Array) -> None:
    """Note that `array`, and so every view of its memory, changes now, and for good."""
    history = History.before_write(array)
    history.lost_at, history.log, history.checksum = history.changed_at, [], None


def note_handed_out(array: Array) -> None:
    """Note that the user can write to the array from now on. Older nodes have made no copy."""
    if array.flags.writeable and not is_shared(array):
        history = History.before_write(share(array))
        # If the block was shared before, that ended only when no node held it any more.
        history.log = [entry for entry in history.log if entry[0] > history.handed_out_at]
        history.handed_out_at, history.checksum = history.changed_at, _checksum(owner(array))


def _checksum(memory: Array) -> int:
    return zlib.crc32(memory.ravel("K").data)


def log_write(array: Array, key: Key, goes_on: bool) -> None:
    """Keep array[key], which changes now. Unless its graph `goes_on`, forget the earlier writes."""
    history = History.before_write(array)
    if history.log and not goes_on:  # or a buffer that serves every step would fill the memory
        history.lost_at, history.log = history.log[-1][0], []
    history.compare_checksum(owner(array))
    history.log.append((history.changed_at, layout(array), key, np.array(array[key])))


def as_they_were(node: Node, even_unread: bool = False) -> tuple[Any, Sequence[Any], Any]:
    """The node's output, inputs and intermediates, with a tripwire for each that is lost."""
    arguments = node.output, node.inputs, node.saved
    if History.latest_write < node.time:
        return arguments
    reads_floats = even_unread or node.op._reads_floats

    def as_it_was(x: Any) -> Any:
        array = bare(x)
        if not isinstance(array, np.ndarray) or (array.dtype.kind == "f" and not reads_floats):
            return x
        history = History.of(array)
        if history is None or history.changed_at < node.time:
            return x
        history.compare_checksum(owner(array))
        if history.lost_at > node.time:
            return Overwritten(x, node)
        return with_array(x, history.rewound(array, node.time))

    return map_plain(as_it_was, arguments)


class Overwritten(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a changed array. Many rules never read it; one that does gets an error."""

    def __init__(self, array: Array, node: Node) -> None:
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self.node = node

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise GraphError(
            f"{self.node.name} at {self.node.line} needs a tensor of shape {self.shape} for its "
            "gradient, but that tensor was changed in place after it ran. Call backward before "
            "the write (an optimizer's step is one, and so is a write to the array from numpy()), "
            "or write to a clone()."
        )

    __array__ = __array_ufunc__ = __array_function__ = __getattr__ = __getitem__ = _refuse
    __bool__ = __float__ = __int__ = __len__ = _refuse


def layout(array: Array) -> Layout:
    """Where the array lies, without a reference that would keep it alive."""
    return array.shape, array.dtype, array.ctypes.data, array.strides


class Copy:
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
