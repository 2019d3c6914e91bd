"""Reading and writing at a key. Slices become strides, and arrays of indices become offsets.

Here a key holds a view wherever NumPy's key holds an array.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..engine.arguments import along
from ..engine.arrays import Array, Shape, placeholder
from ..engine.dtypes import bool_, int64
from ..engine.keys import Key
from .graph import Kind, Unsupported, View
from .primitives import ADD, Builder


def locate(builder: Builder, x: View, key: Key) -> tuple[View, View | None]:
    """Where x[key] is: at the places of a view, plus offsets if the key has arrays."""
    if not all(item is None or item is ... or type(item) in (int, slice, View) for item in key):
        raise Unsupported("a key with a list, a boolean or a NumPy array")
    key = key if any(item is ... for item in key) else (*key, ...)
    untouched = len(x.shape) - sum(item is not None and item is not ... for item in key)
    axes: list[tuple[int, int]] = []  # the (size, stride) of each axis that no array picks from
    terms: list[View] = []  # each array's part of the offsets
    picking: list[tuple[int, int]] = []  # for each integer or array, its places in key and result
    axis = 0
    for position, item in enumerate(key):
        if item is None:
            axes.append((1, 0))
        elif item is ... or type(item) is slice:
            for part in [slice(None)] * untouched if item is ... else [item]:
                x = x.slice(axis, part)
                axes.append((x.shape[axis], x.strides[axis]))
                axis += 1
        else:
            if type(item) is int:
                start = range(x.shape[axis])[item]
                x = x.slice(axis, slice(start, start + 1))
            else:
                indices = _checked(builder, item, x.shape, axis)
                stride = builder.number(x.strides[axis], int64)
                terms.append(builder.map("{0} * {1}", int64, indices, stride))
            picking.append((position, len(axes)))
            axis += 1

    offsets = None
    if terms:
        offsets = functools.reduce(lambda a, b: builder.map(ADD, int64, a, b), terms)
        # NumPy puts the arrays' axes where the arrays were, or first if they are not neighbours.
        are_neighbours = picking[-1][0] - picking[0][0] == len(picking) - 1
        place = picking[0][1] if are_neighbours else 0
        behind = (1,) * (len(axes) - place)
        axes[place:place] = [(size, 0) for size in offsets.shape]
        offsets = builder.reshape(offsets, offsets.shape + behind)
    shape, strides = tuple(size for size, _ in axes), tuple(stride for _, stride in axes)
    if 0 in shape:
        raise Unsupported("a key that picks nothing")
    return View(x.node, shape, strides, x.offset), offsets and offsets.broadcast_to(shape)


def _checked(builder: Builder, indices: View, shape: Shape, axis: int) -> View:
    """The indices, with negative ones made positive. One that is out of range stops the program."""
    if indices.dtype.kind not in "iu":
        raise Unsupported("a mask as an index")

    def raise_error(found: Array) -> object:
        return placeholder(shape)[along(axis, found)]  # NumPy raises its own IndexError

    return builder.check(indices, -shape[axis], shape[axis], raise_error)


def read(builder: Builder, x: View, key: Key) -> View:
    """x[key]."""
    if mask := _one_in_each_row(builder, x.shape, key):
        kept = _keep(builder, mask, x)
        if x.dtype.kind == "f":
            return builder.reshape(builder.reduce(ADD, kept, [1]), x.shape[:1])
    places, offsets = locate(builder, x, key)
    if offsets is None:
        return places
    args = [view.broadcast_to(places.shape or (1,)) for view in (places, offsets)]
    node = builder.add(Kind.GATHER, args[0].shape, x.dtype, args)
    return builder.reshape(node.view, places.shape)


def write(builder: Builder, x: View, key: Key, values: View, formula: str = "{1}") -> View:
    """A copy of x with x[key] = formula(x[key], values). A later pass tries to avoid the copy."""
    x = x if x.is_whole else builder.copy(x)
    places, offsets = locate(builder, x, key)
    node = builder.store(places, builder.cast(values, x.dtype), formula, offsets)
    return replace(x, node=node)


def scatter(builder: Builder, shape: Shape, parts: Sequence[tuple[Key, View]]) -> View:
    """Zeros, with each part's values added at its key."""
    (key, values), *others = parts
    if not others and (mask := _one_in_each_row(builder, shape, key)):
        column = builder.reshape(values.broadcast_to(shape[:1]), (shape[0], 1))
        return _keep(builder, mask, column)
    if _cover_once(shape, [key for key, _ in parts]):  # then no zeros are needed
        empty = builder.add(Kind.EMPTY, shape, values.dtype)
        targets = [locate(builder, empty.view, key)[0] for key, _ in parts]
        casted = [builder.cast(part, values.dtype) for _, part in parts]
        return builder.join(empty, list(zip(targets, casted)))
    total = builder.number(0, values.dtype).broadcast_to(shape)
    key, values = parts[-1]
    if len(key) == 1 and key[0] is ... and values.dtype == total.dtype:
        total, parts = values.broadcast_to(shape), parts[:-1]  # start from a dense gradient
    for key, values in parts:
        total = write(builder, total, key, values, "{0} | {1}" if total.dtype == bool_ else ADD)
    return total


def _cover_once(shape: Shape, keys: Sequence[Key]) -> bool:
    """Whether the keys, taken together, name each place exactly once."""
    if any(type(item) is View for key in keys for item in key):
        return False
    covered = np.zeros(shape, bool)
    for key in keys:
        if covered[key].any():
            return False
        covered[key] = True
    return bool(covered.all())


def _one_in_each_row(builder: Builder, shape: Shape, key: Key) -> View | None:
    """A one-hot mask if the key is [arange(rows), ids], as in cross-entropy, and otherwise None.

    A mask can be fused with the ops around it, but a read or a write at offsets cannot.
    """
    items = key[:-1] if key and key[-1] is ... else key
    if not len(shape) == len(items) == 2:
        return None
    if not all(type(item) is View and item.shape == shape[:1] for item in items):
        return None
    rows, ids = items
    if rows.constant is None or not np.array_equal(rows.constant, np.arange(shape[0])):
        return None
    ids = builder.reshape(_checked(builder, ids, shape, 1), (shape[0], 1))
    return builder.map("{0} == {1}", bool_, ids, builder.constant(np.arange(shape[1])))


def _keep(builder: Builder, mask: View, x: View) -> View:
    return builder.map("where({0}, {1}, {2})", x.dtype, mask, x, builder.number(0, x.dtype))
