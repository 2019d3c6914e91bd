"""Selecting, repeating, padding and sorting."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import ops
from ..engine.arguments import along
from ..engine.arrays import Array
from ..engine.copies import Cast, cast
from ..engine.dtypes import int64
from ..engine.errors import ShapeError
from ..engine.indexing import index
from ..engine.op import Operand
from ..engine.registry import Function
from ..ops.sorting import ArgExtreme
from .promotion import as_array, promoted


def _positions(a: Operand) -> Array:
    return np.arange(math.prod(np.shape(a))).reshape(np.shape(a))


def _rearranged(function: Function, a: Operand, *settings: Any) -> Operand:
    """For a function that only moves elements: apply it to their positions, then index a."""
    plain = (np.asarray(x) if hasattr(x, "shape") else x for x in settings)
    return _take(a, function(_positions(a), *plain))


def _one_axis(a: Operand, axis: int | None) -> tuple[Operand, int]:
    """Return the array and the axis to work along. An axis of None means the flattened array."""
    a = as_array(a)
    return (ops.flatten(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))


def _take(a: Operand, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Operand:
    (a, dim), ids = _one_axis(a, axis), as_array(indices)
    if mode not in ("raise", "wrap", "clip") or (ids.dtype.kind == "f" and 0 not in ids.shape):
        return NotImplemented
    ids = Cast(int64)(ids)  # a copy, so that a later write to the indices changes nothing
    if mode != "raise":
        ids = ids % a.shape[dim] if mode == "wrap" else np.clip(ids, 0, a.shape[dim] - 1)
    return index(a, along(dim, ids))


def _take_along_axis(arr: Operand, indices: Operand, axis: int | None = -1) -> Operand:
    arr, dim = _one_axis(arr, axis)
    if indices.ndim != arr.ndim or indices.dtype.kind not in "iu":
        raise ShapeError(
            f"take_along_axis: expected integers with {arr.ndim} axes, "
            f"but got {indices.dtype} of shape {indices.shape}"
        )
    key: list[Operand] = list(np.indices(arr.shape, sparse=True))
    key[dim] = Cast(int64)(indices)
    return index(arr, tuple(key))


def _choose(a: Operand, choices: Any) -> Operand:
    ids, *options = np.broadcast_arrays(a, *promoted(*choices))
    return ops.gather(np.stack(options), 0, cast(ids, int64)[None])[0]


def _pad(
    array: Operand, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Any:
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return _rearranged(np.pad, array, pad_width, mode)
    if mode != "constant":
        return NotImplemented
    # We append the fill values to the flattened array, and pad with their positions there.
    values = cast(as_array(constant_values), array.dtype)
    positions = np.pad(
        _positions(array), pad_width, constant_values=np.size(array) + _positions(values)
    )
    return _take(np.append(array, values), positions)


def _square(m: Operand) -> Operand:
    return np.broadcast_to(m, (len(m), len(m))) if m.ndim == 1 else m


def indices_along_axis(find: Function, a: Operand, axis: int | None) -> Operand:
    """The indices that `find(array, axis=)` gives along one axis."""
    a, dim = _one_axis(a, axis)
    return ArgExtreme(lambda x, axis, keepdims: find(x, axis=axis), dim, keepdim=True)(a)


def _sort(
    a: Operand, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None
) -> Operand:
    return ops.sort(*_one_axis(a, axis)).values


def _partition(a: Operand, kth: Any, axis: int | None = -1) -> Operand:
    def positions(x: Array, axis: int) -> Array:
        # `np.argpartition` may order each side differently from `np.partition`, so we use ranks.
        ranks = np.partition(x, kth, axis).argsort(axis).argsort(axis)
        return np.take_along_axis(x.argsort(axis, stable=True), ranks, axis)

    return _take_along_axis(a, indices_along_axis(positions, a, axis), axis)


TABLE: dict[Any, Function] = {
    np.take: _take,
    np.take_along_axis: _take_along_axis,
    np.choose: _choose,
    np.compress: lambda condition, a, axis=None: _take(a, np.flatnonzero(condition), axis),
    np.delete: lambda arr, obj, axis=None: _rearranged(np.delete, arr, obj, axis),
    np.repeat: lambda a, repeats, axis=None: _rearranged(np.repeat, a, repeats, axis),
    np.tile: lambda A, reps: _rearranged(np.tile, A, reps),
    np.roll: lambda a, shift, axis=None: _rearranged(np.roll, a, shift, axis),
    np.pad: _pad,
    np.diag: lambda v, k=0: np.diagonal(v, k) if v.ndim == 2 else ops.diag(v, k),
    np.tril: lambda m, k=0: ops.tril(_square(m), k),
    np.triu: lambda m, k=0: ops.triu(_square(m), k),
    np.sort: _sort,
    np.partition: _partition,
}
