"""Reading and writing at an index. `Index` and `Scatter` are each other's backward function."""

import functools
import math
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import Any

import numpy as np

from .arrays import Array, Shape
from .copies import keep, view_of
from .dtypes import int64
from .families import Flags, LinearMap, as_batch
from .keys import ARRAY, BatchedKey, Key, filled, pytorch_keys, split_key
from .op import Operand
from .traits import IndexedGrad


class Index(LinearMap):
    """y = x[key], so the gradient goes back to the places that were read, adding up repeats."""

    promotes = "none"

    def __init__(self, key: Key) -> None:
        self.key = key

    def numpy_source(self, x: Array, *arrays: Array) -> str:
        def written(item: Any) -> str:
            if type(item) is not slice:
                return "..." if item is ... else str(item)
            ends = item.start, item.stop, item.step
            return ":".join("" if end is None else str(int(end)) for end in ends).removesuffix(":")

        key = filled(self.key, (f"{{{i + 1}}}" for i in range(len(arrays))))
        return f"{{0}}[{', '.join(map(written, key)).removesuffix(', ...') or '()'}]"

    def forward(self, x: Array, *arrays: Array) -> Array:
        if not arrays:
            return x[self.key]
        key = filled(self.key, arrays)
        is_gather = len(arrays) == x.ndim and max(ids.size for ids in arrays) > 1000
        if is_gather and (places := _flat_places(x, key)) is not None:
            return x.take(places)
        out = x[key]
        return np.ascontiguousarray(out) if out.ndim == 2 else out  # x[:, ids] comes transposed

    def backward(self, grad: Array, out: Array, x: Array, *arrays: Array) -> Any:
        return IndexedGrad(filled(self.key, arrays), grad), *[None] * len(arrays)

    def batch(self, size: int, batched: Flags, x: Operand, *arrays: Operand) -> Operand:
        key = BatchedKey(self.key, arrays, batched[1:], x.ndim - batched[0])
        if batched[0]:
            return key.reorder_result(index(x, key.for_batch(size)))
        out = index(x, key.key)
        return np.moveaxis(out, key.place, 0) if key.place else out


class Scatter(LinearMap):
    """y starts as zeros and y[keyᵢ] += xᵢ for each input, so xᵢ's gradient is grad[keyᵢ].

    The inputs are one part for each key, and then all the keys' arrays.
    """

    promotes = "none"

    def __init__(self, shape: Shape, keys: Sequence[Key]) -> None:
        self.shape, self.keys = shape, keys

    def _filled(self, inputs: Sequence[Any]) -> list[Key]:
        arrays = iter(inputs[len(self.keys) :])
        return [filled(key, arrays) for key in self.keys]

    def forward(self, *inputs: Array) -> Array:
        total = np.zeros(self.shape, inputs[0].dtype)
        for key, part in zip(self._filled(inputs), inputs):
            add_at(total, key, part)
        return total

    def backward(self, grad: Array, out: Array, *inputs: Array) -> Any:
        grads = [functools.partial(index, grad, key) for key in self._filled(inputs)]
        return grads + [None] * (len(inputs) - len(grads))

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Operand:
        pieces, done = [], len(self.keys)
        for one, part, is_batched in zip(self.keys, inputs, batched):
            own = slice(done, done := done + one.count(ARRAY))
            key = BatchedKey(one, inputs[own], batched[own], len(self.shape))
            pieces.append(
                IndexedGrad(key.for_batch(size), key.arrange_values(part, is_batched, size))
            )
        return scattered((size, *self.shape), pieces)


def _flat_places(x: Array, key: Key) -> Array | None:
    """Where the elements of x[key] lie in x.ravel(). NumPy is five times faster with these.

    The key must be like x[:, rows, columns, ...], with no index negative or out of range, and x
    must be contiguous. Otherwise the result is None.
    """
    if not x.size or not x.flags.c_contiguous:
        return None
    first = len(list(takewhile(lambda item: type(item) is slice and item == slice(None), key)))
    arrays = key[first : -1 if key and key[-1] is ... else None]
    if not arrays or first + len(arrays) > x.ndim:
        return None
    before, after = x.shape[:first], x.shape[first + len(arrays) :]
    places: Any = None
    for ids, size in zip(arrays, x.shape[first:]):
        is_ids = isinstance(ids, np.ndarray) and ids.dtype == int64
        if not is_ids or ids.view(np.uint64).max(initial=0) >= size:  # a negative one is huge
            return None
        places = ids if places is None else places * size + ids
    shape = before + np.shape(places) + after
    if after:
        places = np.add.outer(places * math.prod(after), np.arange(math.prod(after)))
    if before:
        places = np.add.outer(np.arange(0, x.size, math.prod(x.shape[first:])), places)
    return np.reshape(places, shape)


def add_at(total: Array, key: Key, part: Array) -> None:
    """total[key] += part. Unlike in NumPy's `+=`, repeated indices add up."""
    is_rows = len(key) == 1 or (len(key) == 2 and key[1] is ...)
    if not any(isinstance(item, np.ndarray) for item in key):
        total[key] += part
    elif is_rows and math.prod(total.shape[1:]) >= 512 and key[0].dtype == int64:
        rows = np.broadcast_to(part, key[0].shape + total.shape[1:]).reshape(-1, *total.shape[1:])
        for i, row in zip(key[0].ravel().tolist(), rows):  # long rows, as in an embedding
            total[i] += row
    elif (places := _flat_places(total, key)) is not None:
        np.add.at(total.reshape(-1), places.ravel(), np.broadcast_to(part, places.shape).ravel())
    else:
        np.add.at(total, key, part)


class Put(LinearMap):
    """y is x with y[key] = values, so x gets the gradient elsewhere and `values` gets grad[key].

    If an index is repeated, the last value is stored, and only that value gets a gradient.
    """

    promotes = "none"

    def __init__(self, key: Key) -> None:
        self.key = key

    def forward(self, x: Array, values: Array, *arrays: Array) -> Array:
        return put_at(x.copy(), filled(self.key, arrays), values)

    def backward(self, grad: Array, out: Array, x: Array, values: Array, *arrays: Array) -> Any:
        def values_grad() -> Array:
            picked = Index(self.key)(grad, *arrays)
            if not arrays:
                return picked
            # Repeat the write with the values 0, 1, 2 and so on, to see which ones are stored.
            numbers = np.arange(math.prod(picked.shape)).reshape(picked.shape)
            stored = Index(self.key)(self(np.zeros(x.shape, int), numbers, *arrays), *arrays)
            return keep(picked, stored == numbers)

        zero = np.zeros((), grad.dtype)
        return lambda: self(grad, zero, *arrays), values_grad, *[None] * len(arrays)

    def batch(self, size: int, batched: Flags, x: Operand, values: Operand, *arrays: Any) -> Any:
        x, ndim = as_batch(x, batched[0], size), x.ndim - batched[0]
        key = BatchedKey(self.key, arrays, batched[2:], ndim)
        return put(x, key.for_batch(size), key.arrange_values(values, batched[1], size))


def put_at(x: Array, key: Key, values: Array) -> Array:
    """x[key] = values, in place."""
    if any(isinstance(item, np.ndarray) for item in key):
        if (places := _flat_places(x, key)) is not None:
            x.reshape(-1)[places.ravel()] = np.broadcast_to(values, places.shape).flatten()
            return x
        # With a copy in C order, NumPy stores the last value for a repeated index.
        values = np.broadcast_to(values, x[key].shape).copy()
    x[key] = values
    return x


def index(input: Operand, key: Any) -> Operand:
    """input[key], with NumPy's rules. If the key has no array, the result is a view."""
    settings, arrays = split_key(key)
    return Index(settings)(input, *arrays) if arrays else view_of(input, Index(settings))


def getitem(input: Operand, key: Any) -> Operand:
    """input[key], with PyTorch's rules."""
    if type(key) is int:  # the usual case in a loop, which needs no translating
        return view_of(input, Index((key, ...)))
    return functools.reduce(index, pytorch_keys(key), input)


def put(input: Operand, key: Key, values: Operand) -> Operand:
    """A copy of `input` with `values`, which are of its dtype, written at `key`."""
    settings, arrays = split_key(key)
    return Put(settings)(input, values, *arrays)


def scattered(shape: Shape, pieces: Sequence[IndexedGrad]) -> Operand:
    """Start with zeros of the given shape, and add each piece's values at its index."""
    keys, arrays = zip(*(split_key(piece.at) for piece in pieces))
    return Scatter(shape, keys)(*(piece.values for piece in pieces), *chain(*arrays))
