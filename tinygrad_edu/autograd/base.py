"""What a Tensor holds, and the ways to look at it from outside the graph."""

from __future__ import annotations

import math
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ops.axes import axis, integers
from ..ops.device import device
from ..ops.dtypes import NUMBER_DTYPES, Array, DType, float32, new_array
from .graph import Source
from .mode import mode


class Size(tuple[int, ...]):
    """A shape. It is a tuple that `Tensor(...)` reads as sizes, where others are values."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return Size(found) if type(key) is slice else found

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


class TensorBase:
    """The data of a `Tensor`."""

    _array: Array
    _source: Source | None = None  # its place in the graph, if it requires a gradient
    _bases: tuple[weakref.ref[TensorBase], ...] = ()  # the tensors that this one is a view of
    _is_data = False  # whether it is another tensor's `.data`

    device = device("cpu")

    if TYPE_CHECKING:

        @staticmethod
        def _wrap(array: Array, source: Source | None = None) -> Any: ...

    @property
    def _is_recorded(self) -> bool:
        return self._source is not None and mode.recording

    def _mark_as_view_of(self, base: TensorBase) -> None:
        self._bases = (weakref.ref(base), *[ref for ref in base._bases if ref() is not None])

    @property
    def shape(self) -> Size:
        """The size of each axis."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return self._array.dtype

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one axis."""
        return self.shape if dim is None else self.shape[axis(dim, self.ndim)]

    def dim(self) -> int:
        """The number of axes."""
        return self.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._array.size

    def is_floating_point(self) -> bool:
        """Whether the elements are floats."""
        return self.dtype.kind == "f"

    def is_contiguous(self) -> bool:
        """Whether the elements lie in memory row by row, without gaps."""
        return self._array.flags.c_contiguous

    def numpy(self) -> Array:
        """The array itself. A write to it goes unseen, and can make a pending gradient wrong."""
        if mode.in_rule and self._is_recorded:
            raise TypeError(
                "turning a tensor into plain numbers here would cut it off the graph: "
                "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
            )
        return self._array

    def tolist(self) -> Any:
        """The values as nested lists."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The one element, as a Python number."""
        return self._only_element(self.numpy())

    def _only_element(self, array: Array) -> Any:
        if array.size != 1:
            raise ValueError(
                f"expected a tensor with one element, but got shape {self.shape}: "
                "reduce it first, with sum(), any() or all() for example"
            )
        return array.item()

    def __bool__(self) -> bool:
        return bool(self._only_element(self._array))

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self._only_element(self._array))

    def __index__(self) -> int:
        # As in PyTorch, one element is a number. But to a rule, a tensor must act as its array.
        return (self._array if mode.in_rule else self._array.squeeze()).__index__()

    def __len__(self) -> int:
        return len(self._array)

    def __format__(self, spec: str) -> str:
        return format(self._only_element(self._array), spec) if spec or not self.ndim else str(self)

    def __repr__(self) -> str:
        parts = [np.array2string(self._array, precision=4, separator=", ", prefix="tensor(")]
        if self._array.size == 0 and self.ndim > 1:
            parts.append(f"size={self.shape}")
        if self.dtype not in (NUMBER_DTYPES.values() if self._array.size else [float32]):
            parts.append(f"dtype={self.dtype}")
        if self._source is not None:
            node = self._source[0]
            parts.append(f"grad_fn={node}" if node.op else "requires_grad=True")
        return f"tensor({', '.join(parts)})"


def copied_values(data: Any, dtype: Any) -> Array:
    """What `tensor(data)` holds. In a list, a tensor with one element counts as a number."""
    if isinstance(data, TensorBase):
        return new_array(data.numpy(), dtype)
    array, first = new_array(data, dtype), data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, TensorBase) and first.numel() == 1:
        return array.reshape(array.shape[: array.ndim - first.ndim])
    return array


def sizes_or_values(arguments: tuple[Any, ...], dtype: Any) -> Array:
    """What `Tensor(*arguments)` holds: zeros if they are sizes, or else a copy of the one given."""
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer | Size):
        return copied_values(arguments[0], dtype)
    return np.zeros(integers(arguments) if arguments else 0, dtype)
