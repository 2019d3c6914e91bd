"""Counting the bytes of arrays, for the profiler. It keeps no array alive."""

import weakref
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array, memory_owner
from ..engine.graph import Gradient, Node
from ..engine.interpreter import raw_array
from ..engine.sparse import SparseGradient
from ..engine.trees import leaves


def owners(values: object) -> Iterator[Array]:
    """The arrays that own the memory of a tree of tensors, arrays and gradients."""
    for value in leaves(values):
        if isinstance(value, SparseGradient):
            yield from owners(([part.values for part in value.parts], value.dense, value.buffer))
        elif isinstance(array := raw_array(value), np.ndarray):
            yield memory_owner(array)


class Sample(NamedTuple):
    """The live memory just after one op."""

    phase: str  # "forward", "recompute" or "backward"
    op: str
    bytes: int


class LiveMemory:
    """The total size of the arrays that were made in a block and still exist."""

    def __init__(self) -> None:
        self.bytes = 0
        self._known: dict[int, weakref.ref[Array]] = {}
        self._sizes: dict[int, int] = {}  # an array from before the block has the size 0
        # The backward pass adds up gradients between ops, where no observer sees the new array.
        self._sums: dict[int, int] = {}  # by the `time` of the node, which is unique
        self._new_grads: weakref.WeakSet[Node] = weakref.WeakSet()  # leaves that had no `.grad`

    def add(self, values: object, is_new: bool = True) -> None:
        """Count each array from now until it is freed. Only its first mention has an effect."""
        for array in owners(values):
            if (key := id(array)) not in self._known:
                self._known[key] = weakref.ref(array, partial(self._free, key))
                self._sizes[key] = array.nbytes * is_new
                self.bytes += self._sizes[key]

    def _free(self, key: int, reference: object) -> None:
        del self._known[key]
        self.bytes -= self._sizes.pop(key)

    def size(self, array: Array) -> int:
        """The bytes that count for an array that was added."""
        return self._sizes.get(id(array), 0)

    def expect_sum(self, node: Node, contribution: Gradient, size: int) -> None:
        """A node gets one contribution to its gradient, which has `size` bytes when it is dense."""
        is_leaf, is_sparse = not node.parents, isinstance(contribution, SparseGradient)
        tensor = node.tensor() if node.tensor else None
        if tensor is not None and tensor._grad is None:
            self._new_grads.add(node)
        if not is_leaf and (is_sparse or node.op is None):  # the parts wait as they are
            return
        # A first dense contribution is itself the sum so far, and is already counted.
        reserved = size if is_sparse or node.time in self._sums else 0
        self.bytes += reserved - self._sums.get(node.time, 0)
        self._sums[node.time] = reserved

    def receive_sum(self, node: Node, grad: Gradient) -> None:
        """The backward pass has reached the node, so its gradient can be counted as an array."""
        self.bytes -= self._sums.pop(node.time, 0)
        self.add(grad)

    @property
    def has_sums(self) -> bool:
        """Whether some of the bytes are sums of gradients that no op has received yet."""
        return any(self._sums.values())

    def end_backward(self) -> None:
        """The sums for the leaves are now in `.grad`, or have been freed."""
        if self._sums:
            self.bytes -= sum(self._sums.values())
            self.add([x._grad for node in self._new_grads if (x := node.tensor()) is not None])
            self._sums.clear()
            self._new_grads.clear()
