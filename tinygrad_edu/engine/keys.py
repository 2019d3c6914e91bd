"""Keys: the `key` in `x[key]`. Its arrays become inputs of an op, and the rest become settings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .arrays import refuse_masked
from .copies import Cast
from .dtypes import bool_, int64
from .families import Flags, align_batch, as_batch, shape_depends_on_values
from .interpreter import Tracer
from .op import Operand
from .traits import as_tuple

Key = tuple[Any, ...]  # with NumPy's rules for indexing
ARRAY = "array"  # the placeholder for an array in a key


def split_key(key: Any) -> tuple[Key, list[Operand]]:
    """Replace each array in the key by a placeholder. Return that key and the arrays."""
    items, arrays = [], []
    for item in as_tuple(key):
        if item is None or item is ... or type(item) in (int, slice):
            items.append(item)
        elif isinstance(item, np.integer):
            items.append(int(item))
        else:
            items.append(ARRAY)
            arrays.append(item if isinstance(item, Tracer) else np.asarray(item))
    return tuple(items), arrays


def filled(key: Key, arrays: Iterable[Operand]) -> Key:
    """The inverse of `split_key`: replace each placeholder by the next of the `arrays`."""
    remaining = iter(arrays)
    return tuple([next(remaining) if item is ARRAY else item for item in key])


def numpy_key(key: Any, uint8_is_index: bool = True) -> Key:
    """Check a user's index, and simplify it. A 0-d array becomes an integer if possible."""
    items = [_item(item, uint8_is_index) for item in as_tuple(key)]
    # With `...` NumPy gives a 0-d view, and not a scalar copy.
    return tuple(items) if any(item is ... for item in items) else (*items, ...)


def pytorch_keys(key: Any) -> list[Key]:
    """Translate a PyTorch index into NumPy ones, to be applied in turn.

    An index with both integers and arrays needs two. PyTorch applies the integers first, but
    NumPy counts them as arrays, and would reorder the axes of `x[0, :, [1, 2]]`.
    """
    items = numpy_key(key, uint8_is_index=False)
    if not any(map(_is_array, items)) or not any(map(_is_integer, items)):
        return [items]
    integers_only: list[Any] = []
    for item in items:
        if _is_array(item):
            integers_only += [slice(None)] * axes_taken(item)
        elif item is not None:
            integers_only.append(slice(None) if isinstance(item, slice) else item)
    return [tuple(integers_only), tuple(item for item in items if not _is_integer(item))]


def _is_integer(item: Any) -> bool:
    return type(item) is int or (hasattr(item, "dtype") and not _is_array(item))


def _is_array(item: Any) -> bool:
    return hasattr(item, "dtype") and (item.ndim > 0 or item.dtype == bool)


def axes_taken(item: Any) -> int:
    """The number of input axes that one item of a key indexes."""
    if getattr(item, "dtype", None) == bool_:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _item(item: Any, uint8_is_index: bool) -> Any:
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        return slice(*(n.item() if hasattr(n, "item") else n for n in bounds))
    is_tensor = isinstance(item, Tracer)
    if is_tensor and item.dtype == np.uint8 and not uint8_is_index:
        raise IndexError(
            "a uint8 tensor as an index could mean positions or, as in PyTorch, a mask: "
            "convert it with .long() or .bool()"
        )
    refuse_masked(item)
    array = item if is_tensor else np.asarray(item)
    if array.dtype.kind not in "biu" and (hasattr(item, "dtype") or array.size):
        raise IndexError(
            f"an index must be integers or booleans, but got {getattr(item, 'dtype', repr(item))}: "
            "convert a tensor with .long() or .bool()"
        )
    if array.ndim == 0 and array.dtype != bool and (not is_tensor or item._is_concrete):
        return int(array)
    dtype = array.dtype if array.dtype == bool else int64
    # A copy, so that a later write to the index changes nothing.
    return Cast(dtype)(array) if is_tensor else array.astype(dtype, copy=False)


class BatchedKey:
    """Turns a key for one example of `ndim` axes into a key for a batch of examples.

    If the key contains an array, the batch axis is indexed with an array too: 0, 1, 2 and so on.
    NumPy then orders the result as (batch, *axes from the arrays, *other axes). So the axes from
    the arrays may have to be moved back to where one example has them.
    """

    def __init__(self, key: Key, arrays: Sequence[Operand], batched: Flags, ndim: int) -> None:
        if any(b and x.dtype == bool for x, b in zip(arrays, batched)):
            raise shape_depends_on_values("x[mask]")
        ranks = [1 if x.dtype == bool else x.ndim - b for x, b in zip(arrays, batched)]
        self.rank, self.varies = max(ranks, default=0), any(batched)
        self.key = filled(
            key, [align_batch(x, self.rank) if b else x for x, b in zip(arrays, batched)]
        )
        # If the arrays are neighbours in the key, NumPy puts their axes there, and otherwise first.
        places = [
            i for i, item in enumerate(key) if arrays and (item is ARRAY or type(item) is int)
        ]
        self.are_neighbours = not places or places[-1] - places[0] == len(places) - 1
        untouched = ndim - sum(map(axes_taken, self.key))
        before = key[: places[0]] if places and self.are_neighbours else ()
        self.place = sum(untouched if item is ... else 1 for item in before)
        kept = sum(item is None or type(item) is slice for item in key)
        self.result_ndim = self.rank + untouched + kept

    def for_batch(self, size: int) -> Key:
        """The key that indexes the whole batch."""
        if self.are_neighbours and not self.varies:
            return (slice(None), *self.key)
        return (np.arange(size).reshape(size, *[1] * self.rank), *self.key)

    def reorder_result(self, x: Operand, back: bool = False) -> Operand:
        """Put the axes of an indexed batch in the order that one example has. `back` undoes it."""
        if not (self.varies and self.place):
            return x
        first, usual = (range(1 + start, 1 + start + self.rank) for start in (0, self.place))
        return np.moveaxis(x, usual, first) if back else np.moveaxis(x, first, usual)

    def arrange_values(self, values: Operand, is_batched: bool, size: int) -> Operand:
        """Arrange the values of a write so that they match `batch[self.for_batch(size)]`."""
        return self.reorder_result(
            align_batch(as_batch(values, is_batched, size), self.result_ndim), back=True
        )


def composed(shape: tuple[int, ...], first: Key, second: Key) -> Key | None:
    """One key for x[first][second]. It is None unless both hold only integers, slices and `...`."""
    if not all(item is ... or type(item) in (int, slice) for item in (*first, *second)):
        return None
    picked: list[Any] = [range(size) for size in shape]  # for each axis, a range or one position
    for key in first, second:
        axes = [i for i, positions in enumerate(picked) if type(positions) is range]
        cut = key.index(...) if ... in key else len(key)
        for i, item in (*zip(axes, key[:cut]), *zip(axes[::-1], key[:cut:-1])):
            picked[i] = picked[i][item]
    return *(_as_slice(x) if type(x) is range else x for x in picked), ...


def _as_slice(positions: range) -> slice:
    if not positions:
        return slice(0, 0)
    return slice(positions.start, None if positions.stop < 0 else positions.stop, positions.step)
