"""Reading and writing at an index. Reading's gradient is a scatter, and scatter's is a read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .axes import Shape, axis, numpy_keywords
from .dtypes import Array, int64
from .op import Discrete, IndexedGrad, Op, Operand, ShapeError

Key = tuple[Any, ...]  # what stands between the brackets, as NumPy reads it


class Index(Op):
    """y = x[key], so the gradient goes back to the places that were read, adding up repeats."""

    def __init__(self, key: Key) -> None:
        self.key = key

    def forward(self, x: Array) -> Array:
        return x[self.key]

    def backward(self, grad: Array, out: Array, x: Array) -> IndexedGrad:
        return IndexedGrad(self.key, grad)


class Scatter(Op):
    """y starts as zeros and y[keyᵢ] += xᵢ for each input, so xᵢ's gradient is grad[keyᵢ]."""

    def __init__(self, shape: Shape, keys: Sequence[Any]) -> None:
        self.shape, self.keys = shape, keys

    def forward(self, *parts: Array) -> Array:
        total = np.zeros(self.shape, parts[0].dtype)
        for key, part in zip(self.keys, parts, strict=True):
            _add_at(total, key if isinstance(key, tuple) else (key,), part)
        return total

    def backward(self, grad: Array, out: Array, *parts: Array) -> Any:
        # Not grad[key]: the keys are NumPy's, and a Tensor would read them as PyTorch does.
        return tuple(Index(key)(grad) for key in self.keys)


def _add_at(total: Array, key: Key, part: Array) -> None:
    """total[key] += part, where a place that is named twice gets both."""
    if all(item is None or item is ... or isinstance(item, int | slice) for item in key):
        total[key] += part
    elif _is_rows(key):
        # Whole rows, as in an embedding. add.at is five times faster on a flat array.
        width = total[:1].size
        places = np.reshape(key[0], (-1, 1)) * width + np.arange(width)
        rows = np.broadcast_to(part, key[0].shape + total.shape[1:])
        np.add.at(total.reshape(-1), places.ravel(), rows.ravel())
    else:
        np.add.at(total, key, part)


def _is_rows(key: Key) -> bool:
    rows, *rest = key
    return isinstance(rows, np.ndarray) and rows.dtype == int64 and all(r is ... for r in rest)


class Put(Op):
    """y is x with y[key] = values, so x gets the gradient elsewhere and `values` gets grad[key].

    Where the key names a place twice, the last value wins and alone gets the gradient.
    """

    def __init__(self, key: Key) -> None:
        self.key = key

    def forward(self, x: Array, values: Array) -> Array:
        out = x.copy()
        # In C order, so that "last" means the same here as in backward.
        out[self.key] = np.broadcast_to(values, out[self.key].shape).copy()
        return out

    def backward(self, grad: Array, out: Array, x: Array, values: Array) -> Any:
        # The same write, with numbers for values, shows which value ended up in each place.
        count = math.prod(values.shape)
        writer = self.forward(np.full(x.shape, -1), np.arange(count).reshape(values.shape))
        written = writer >= 0
        return (
            lambda: np.where(written, 0, grad),
            lambda: Scatter((count,), [writer[written]])(grad[written]).reshape(values.shape),
        )


def numpy_keys(key: Any) -> list[Key]:
    """Translate a PyTorch index into NumPy ones, to be applied in turn.

    It takes two when integers stand beside arrays: PyTorch applies the integers first, whereas
    NumPy counts them as arrays, and would reorder the axes of `x[0, :, [1, 2]]`.
    """
    items = [_key_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    if not any(item is ... for item in items):
        items.append(...)  # makes NumPy give a 0-d view, not a scalar copy
    if not {int, np.ndarray} <= set(map(type, items)):
        return [tuple(items)]
    integers_only: list[Any] = []
    for item in items:
        if isinstance(item, np.ndarray):
            integers_only += [slice(None)] * (item.ndim if item.dtype == bool else 1)
        elif item is not None:
            integers_only.append(slice(None) if isinstance(item, slice) else item)
    return [tuple(integers_only), tuple(item for item in items if not isinstance(item, int))]


def _key_item(item: Any) -> Any:
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        return slice(*(n.item() if hasattr(n, "item") else n for n in bounds))
    dtype = getattr(item, "dtype", None)
    if dtype == np.uint8 and not isinstance(item, np.ndarray | np.generic):
        raise IndexError(
            "a uint8 tensor as an index could mean positions or, as in PyTorch, a mask: "
            "convert it with .long() or .bool()"
        )
    if dtype is None or dtype.kind != "f":
        array = np.array(item)  # a copy, so that a later write to the index changes nothing
        if array.dtype == bool:
            return array
        if array.dtype.kind in "iu" or array.size == 0:
            return array.astype(int64, copy=False) if array.ndim else int(array)
    raise IndexError(
        f"an index must be integers or booleans, but got {dtype or repr(item)}: "
        "convert a tensor with .long() or .bool()"
    )


def getitem(input: Operand, key: Any) -> Operand:
    """input[key], for integers, slices, None, `...`, lists, index tensors and masks."""
    for step in numpy_keys(key):
        input = Index(step)(input)
    return input


def put(input: Operand, keys: Sequence[Key], values: Operand) -> Operand:
    """A copy of `input` with `values` written at `keys`, which come from `numpy_keys`."""
    first, *rest = keys
    return Put(first)(input, put(Index(first)(input), rest, values) if rest else values)


def checked_ids(what: str, ids: Operand, size: int) -> Array:
    """A copy of `ids` as an array, once they are all in 0..size-1. Negative ids do not wrap."""
    dtype = getattr(ids, "dtype", int64)
    if dtype.kind not in "iu":
        raise TypeError(f"{what} must be an integer, but got {dtype}: convert with .long()")
    array = np.array(ids).astype(int64, casting="same_kind", copy=False)
    outside = (array < 0) | (array >= size)
    if outside.any():
        raise IndexError(
            f"{what} {array[outside][0]} is out of range for size {size}: expected 0 to {size - 1}"
        )
    return array


@numpy_keywords
def gather(input: Operand, dim: int, index: Operand) -> Operand:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
    input = input if input.ndim else input.reshape(1)
    return Index(key_along("gather", input, dim, index))(input)


def key_along(name: str, input: Operand, dim: int, index: Operand) -> Key:
    """The places that `gather` reads."""
    dim = axis(dim, input.ndim)
    picks = np.atleast_1d(checked_ids(f"{name}: index", index, input.shape[dim]))
    if picks.ndim != input.ndim or any(
        n > size and i != dim for i, (n, size) in enumerate(zip(picks.shape, input.shape))
    ):
        raise ShapeError(
            f"{name}: an index of shape {index.shape} for an input of shape {input.shape}: it "
            f"needs as many axes, and may be larger only along dim {dim}"
        )
    key: list[Array] = list(np.indices(picks.shape, sparse=True))
    key[dim] = picks if index.ndim else picks[0]
    return tuple(key)


def embedding(input: Operand, weight: Operand) -> Operand:
    """The rows of `weight` (ids, width) that `input` names: shape (*input.shape, width)."""
    if weight.ndim != 2:
        raise ShapeError(f"embedding: weight must be (ids, width), but got {weight.shape}")
    return Index((checked_ids("embedding: id", input, weight.shape[0]),))(weight)


def one_hot(tensor: Operand, num_classes: int = -1) -> Operand:
    """For each id, a new last axis of int64 zeros with a 1 at that id. -1 infers the size."""

    def one_hot(ids: Array) -> Array:
        size = int(ids.max(initial=0)) + 1 if num_classes == -1 else num_classes
        return (checked_ids("one_hot: id", ids, size)[..., None] == np.arange(size)).astype(int64)

    return Discrete(one_hot)(tensor)
