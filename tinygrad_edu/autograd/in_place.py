"""Writing to a tensor.

A write that records nothing changes the memory, shows through views, and is noted. A write that
must be recorded leaves the memory alone, since the graph may hold it, and gives the tensor a new
array and node.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .. import ops
from ..ops import random
from ..ops.arithmetic import cast
from ..ops.dtypes import new_array
from ..ops.indexing import numpy_keys, put
from ..ops.op import Operand, ShapeError
from .base import TensorBase
from .graph import GraphError
from .methods import OpMethods
from .mode import no_grad
from .writes import note_write


def maybe_in_place(input: Operand, result: Operand, inplace: bool) -> Operand:
    """`result`, or with `inplace` the input, now holding it. That saves neither time nor memory."""
    return input._take(result) if inplace and result is not input else result


def _in_place(function: Any) -> Callable[..., Any]:
    def method(self: InPlaceMethods, *args: Any, **kwargs: Any) -> Any:
        return self._take(function(self, *args, **kwargs))

    method.__doc__ = f"`{function.__name__}`, with the result written to this tensor."
    return method


def _augmented(function: Callable[..., Operand]) -> Callable[..., Any]:
    def method(self: InPlaceMethods, other: Operand) -> Any:
        result = self._fitted(function(self, other))
        if not result._is_recorded:
            return self.copy_(result)
        if self._is_data:
            return self._become(result)
        self._refuse_leaf()
        return result  # a recorded h += y means h = h + y

    return method


class InPlaceMethods(OpMethods):
    """The assignments and the `name_` methods of a `Tensor`."""

    add_, __iadd__ = _in_place(ops.add), _augmented(ops.add)
    sub_, __isub__ = _in_place(ops.sub), _augmented(ops.sub)
    mul_, __imul__ = _in_place(ops.mul), _augmented(ops.mul)
    div_, __itruediv__ = _in_place(ops.div), _augmented(ops.div)
    pow_, __ipow__ = _in_place(ops.pow), _augmented(ops.pow)
    __iand__ = _augmented(OpMethods.__and__)
    __ior__ = _augmented(OpMethods.__or__)
    __ixor__ = _augmented(OpMethods.__xor__)
    clamp_ = _in_place(ops.clamp)
    masked_fill_ = _in_place(ops.masked_fill)

    def __setitem__(self, key: Any, value: Operand) -> None:
        keys = numpy_keys(key)
        if not isinstance(value, TensorBase):
            value = self._wrap(new_array(value, self.dtype))
        target = self._array[keys[0]] if len(keys) == 2 else self._array
        value = _shaped_for(target[keys[-1]].shape, value)
        if self._is_recorded or value._is_recorded:
            self._refuse_floats(value)
            self._become(put(self, keys, cast(value, self.dtype)))
        else:
            self._refuse_read_only()
            note_write(self._array)
            with np.errstate(all="ignore"):
                target[keys[-1]] = value._array

    def copy_(self, src: Operand) -> Self:
        """Take the values of `src`, broadcast to this tensor's shape."""
        self[...] = src
        return self

    def fill_(self, value: Operand) -> Self:
        """Set every element to one value."""
        if np.ndim(value):
            raise ShapeError(f"fill_: expected one value, but got shape {np.shape(value)}")
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every element to 0."""
        return self.copy_(0)

    def normal_(
        self, mean: float = 0.0, std: float = 1.0, *, generator: random.Generator | None = None
    ) -> Self:
        """Fill with draws from a normal distribution."""
        return self.copy_(random.generator(generator).normal(mean, std, self.shape))

    def uniform_(
        self, a: float = 0.0, b: float = 1.0, *, generator: random.Generator | None = None
    ) -> Self:
        """Fill with uniform draws between a and b."""
        return self.copy_(random.generator(generator).uniform(a, b, self.shape))

    def _take(self, result: Operand) -> Self:
        """Hold an op's result from now on, in the way that suits whether it was recorded."""
        result = self._fitted(result)
        return self._become(result) if result._is_recorded else self.copy_(result)

    def _fitted(self, result: Operand) -> Operand:
        """The result of an in-place op, which must keep this tensor's shape and dtype."""
        if result.shape != self.shape:
            raise ShapeError(
                f"an in-place op cannot turn shape {self.shape} into {result.shape}: "
                "write x = x + y instead of x += y"
            )
        self._refuse_floats(result)
        return cast(result, self.dtype)

    def _become(self, result: TensorBase) -> Self:
        """A recorded write: take over the array and the node of `result`."""
        self._refuse_leaf()
        self._refuse_read_only()
        if self._is_data:
            with no_grad():
                self.copy_(result)
        elif any(base() is not None for base in self._bases):  # one that is gone misses nothing
            raise GraphError(
                "this write must be recorded, but it goes through a view, where the original "
                "tensor would never see it: write x[i, j] = v for x[i][j] = v, or clone() first"
            )
        else:
            self._array = result._array
        assert result._source is not None
        if self._source and (keeper := self._source[0].keepers.pop(self._source[1], None)):
            result._source[0].keepers[result._source[1]] = keeper  # retain_grad follows the tensor
        self._source = result._source
        return self

    def _refuse_leaf(self) -> None:
        if self._source is not None and self._source[0].op is None:
            raise GraphError(
                "a leaf that requires a gradient cannot be changed in place while recording: "
                "update it inside `with no_grad():`, or make a new tensor with x = x + y"
            )

    def _refuse_floats(self, values: TensorBase) -> None:
        if values.is_floating_point() and not self.is_floating_point():
            raise TypeError(
                f"a {self.dtype} tensor cannot take a {values.dtype} result in place: "
                "convert it with .float() first"
            )

    def _refuse_read_only(self) -> None:
        if not self._array.flags.writeable:
            raise GraphError(
                "this tensor cannot be written to: it comes from expand(), from a view() that "
                "had to copy, or from a read-only array. clone() it first."
            )


def _shaped_for(shape: tuple[int, ...], value: Operand) -> Operand:
    """`value` without spare leading axes of size 1, once it is known to broadcast to `shape`."""
    spare = max(value.ndim - len(shape), 0)
    padded = (1,) * spare + shape
    if any(n not in (1, size) for n, size in zip(value.shape[::-1], padded[::-1])):
        raise ShapeError(f"cannot write values of shape {value.shape} to a place of shape {shape}")
    return value.reshape(value.shape[spare:]) if spare else value
