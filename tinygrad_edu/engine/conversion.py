"""Looking at a tensor from outside the graph: as numbers, as an array, as text, or as a copy."""

from __future__ import annotations

import copy
import math
from typing import Any, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from ..core import clock
from .arguments import axis, integers
from .arrays import Array, memory_owner, read_only
from .dtypes import NUMBER_DTYPES, get_default_dtype, new_array
from .errors import GraphError
from .graph import EAGER
from .history import MemoryCopy, layout, note_handed_out
from .interpreter import Size, Tracer, open_observers, raw_array
from .locations import warn
from .methods import OpMethods
from .mode import mode
from .op import Operand
from .printing import format_values


class Conversions(OpMethods):
    """The part of `Tensor` that answers questions about it, and turns it into other objects."""

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        """The shape, or the size of one axis."""
        return self.shape if dim is None else self.shape[axis(dim, self.ndim)]

    def dim(self) -> int:
        """The number of axes."""
        return self.ndim

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        """The bytes that one element takes."""
        return self.dtype.itemsize

    def is_floating_point(self) -> bool:
        """Whether the elements are floats."""
        return self.dtype.kind == "f"

    def is_contiguous(self) -> bool:
        """Whether the elements lie in memory row by row, without gaps."""
        return raw_array(self).flags.c_contiguous

    def numpy(self, *, force: bool = False) -> Array:
        """The array itself. It is read-only if this tensor requires a gradient.

        `force` detaches first. If you change values that an earlier op needs, its backward pass
        raises an error.
        """
        note_handed_out(array := self._read(force))
        return array

    def _read(self, force: bool = False) -> Array:
        """`numpy()`, for a caller that neither writes to the array nor gives it to the user."""
        array = self._array
        if mode.interpreters:
            for observer in open_observers():
                observer.read(self)
        if force or not self.requires_grad:
            return array
        if mode.recording and (mode.in_backward or not self._interpreter.is_eager):
            raise TypeError(
                "turning a tensor into plain numbers here would cut it off the graph: "
                "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
            )
        return read_only(array)

    def to_numpy(self) -> Array:
        """`numpy()`, under the name that matplotlib looks for, so that `plt.plot(t)` works."""
        return self.numpy()

    def tolist(self) -> Any:
        """The values as nested lists."""
        return self._read().tolist()

    def item(self) -> Any:
        """The one element, as a Python number."""
        return _only_element(self._read())

    def __bool__(self) -> bool:
        return bool(_only_element(self._array_to_inspect))

    def __int__(self) -> int:
        return int(_only_element(self._array_to_inspect))

    def __float__(self) -> float:
        number = float(self.item())
        if self._is_recorded:  # Python and NumPy call this unasked, as in math.sin(x) and a[0] = x
            warn(
                "Converting a tensor with requires_grad=True to a scalar cuts it off the graph, so "
                "no gradient flows through the number. Use tensor functions, such as x.sin() for "
                "math.sin(x), or write x.item() if you want a constant."
            )
        return number

    def __index__(self) -> int:
        return self._array.squeeze().__index__()

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d tensor has no len()")
        return self.shape[0]

    def __contains__(self, value: Operand) -> bool:
        return bool((self == value).any())

    def __format__(self, spec: str) -> str:
        is_one_value = self._is_concrete or self._current()._interpreter is mode.tracer
        if spec or (not self.ndim and is_one_value):
            return format(_only_element(self._array_to_inspect), spec)
        return str(self)

    def __repr__(self) -> str:
        array = raw_array(self._current())
        if mode.tracer:
            mode.tracer.cannot_replay("the function turns a tensor into text: do that outside")
        parts = [format_values(array)]
        if array.size == 0 and self.ndim > 1:
            parts.append(f"size={self.shape}")
        if self.dtype not in (NUMBER_DTYPES.values() if array.size else [get_default_dtype()]):
            parts.append(f"dtype={self.dtype}")
        if (node := self._node) is not None:
            parts.append(f"grad_fn={node.origin[0]}" if node.parents else "requires_grad=True")
        transforms = [x._interpreter for x in self._wrappers() if not x._interpreter.is_reverse]
        parts += [
            f"under={transform.name}" for transform in transforms if transform is not mode.tracer
        ]
        return f"tensor({', '.join(parts)})"

    # NumPy calls these three when it is given a tensor. `numpy_api/` has the answers.

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return NUMPY_PROTOCOLS["__array__"](self, dtype, copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return NUMPY_PROTOCOLS["__array_ufunc__"](self, ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return NUMPY_PROTOCOLS["__array_function__"](self, function, args, kwargs)

    # Python's `copy` calls these. As in PyTorch, a copy is a leaf of its own.

    def __getstate__(self) -> tuple[Array, bool, dict[str, object]]:
        if (node := self._current()._node) and node.parents:
            raise GraphError("only a leaf tensor can be copied this way: use clone() or detach()")
        attributes = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return self._array, self.requires_grad, attributes

    def __setstate__(self, state: tuple[Array, bool, dict[str, object]]) -> None:
        self._hold(state[0])
        self.requires_grad = state[1]
        vars(self).update(state[2])

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        """If two tensors share memory, then so do their copies."""
        array, requires_grad, attributes = self.__getstate__()
        memory = memory_owner(array)
        if (key := (MemoryCopy, id(memory))) not in memo:
            memo[key] = MemoryCopy(memory), memory  # the original stays alive to keep its id
        values = memo[key][0].view(layout(array))
        values.flags.writeable = array.flags.writeable or 0 not in array.strides  # as by expand()
        result = memo[id(self)] = object.__new__(type(self))
        result.__setstate__((values, requires_grad, copy.deepcopy(attributes, memo)))
        if type(self) is Tracer._tensor_class:  # a parameter's copy starts without a gradient
            result._grad = copy.deepcopy(self._grad, memo)
        return result

    def _hold(self, array: Array) -> None:
        """Start as a constant around this array."""
        self._value, self._interpreter, self._node = array, EAGER, None
        self._created_at, self._view = next(clock), None


NUMPY_PROTOCOLS: dict[str, Any] = {}


def _only_element(array: Array) -> Any:
    if array.size != 1:
        raise ValueError(
            f"expected a tensor with one element, but got shape {array.shape}: "
            "reduce it first, with sum(), any() or all() for example"
        )
    return array.item()


def copied_values(data: object, dtype: DTypeLike | None) -> Array:
    """The array for `tensor(data)`. In a list, a tensor with one element counts as a number."""
    if isinstance(data, Conversions):
        array = new_array(data._read(), dtype)
        if data._is_recorded and array.dtype.kind == "f":
            warn(
                "To copy construct from a tensor cuts the copy off the graph. Write x.clone() to "
                "keep the gradient, or x.detach().clone() if you want a constant."
            )
        return array
    array, first = new_array(data, dtype), data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, Conversions) and first.numel() == 1:
        return array.reshape(array.shape[: array.ndim - first.ndim])
    return array


def sizes_or_values(arguments: tuple[Any, ...], dtype: DTypeLike) -> Array:
    """The array for `Tensor(*arguments)`: zeros if they are sizes, or else a copy of the values."""
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer | Size):
        return copied_values(arguments[0], dtype)
    return np.zeros(integers(arguments) if arguments else 0, dtype)
