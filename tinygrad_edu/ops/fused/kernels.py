"""Array helpers that the fused ops share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import LONG_SUM
from ...engine.arrays import Array
from ...engine.dtypes import DType, float64
from ...engine.families import Flags
from ...engine.op import Op, Operand, dispatch

BLOCK = 1 << 16  # elements: a few float32 arrays of this size fit in a core's own cache


def as_rows(x: Array, width_axes: int = 1) -> Array:
    """x as a matrix, with its last axes merged into the columns."""
    if width_axes == 1 and x.size:
        return x.reshape(-1, x.shape[-1])
    split = x.ndim - width_axes
    return x.reshape(math.prod(x.shape[:split]), math.prod(x.shape[split:]))


def blocks(*arrays: Array) -> list[Sequence[Array]]:
    """Cut arrays of equal length into blocks of rows, each small enough to stay in the cache."""
    size = arrays[0].size
    if size <= BLOCK or type(arrays[0]) is not np.ndarray:  # a tracer stays in one piece
        return [arrays]
    length = len(arrays[0])
    step = max(1, BLOCK * length // size)
    return [[array[start : start + step] for array in arrays] for start in range(0, length, step)]


@functools.lru_cache(maxsize=64)
def _ones(length: int, dtype: DType) -> Array:
    return np.ones(length, dtype)


def row_sums(x: Array) -> Array:
    """x.sum(-1, keepdims=True), as a product with ones: BLAS does that three times faster."""
    if x.shape[-1] > LONG_SUM and _is_long(x):
        return _in_chunks(row_sums, x)
    return (x @ _ones(x.shape[-1], x.dtype))[..., None]


def _is_long(x: Array) -> bool:
    """Whether a row is too long to sum accurately. BLAS sums a contiguous row more accurately."""
    is_dense = isinstance(x, np.ndarray) and x.strides[-1] == x.itemsize
    return x.shape[-1] > LONG_SUM * (16 if is_dense else 1)


def _in_chunks(row_totals: Callable[..., Array], *arrays: Array) -> Array:
    """Sum each row in short chunks, and add the partial sums in float64."""
    starts = range(0, arrays[0].shape[-1], LONG_SUM)
    parts = [row_totals(*(x[..., start : start + LONG_SUM] for x in arrays)) for start in starts]
    return np.stack(parts).astype(float64).sum(0).astype(arrays[0].dtype)


def column_sums(rows: Array) -> Array:
    """rows.sum(0), also as a product with ones."""
    return row_sums(rows.T)[:, 0]


def row_dots(a: Array, b: Array) -> Array:
    """row_sums(a * b). It needs no array of the products."""
    if a.shape[-1] > LONG_SUM and (_is_long(a) or _is_long(b)):
        return _in_chunks(row_dots, a, b)
    if isinstance(b, np.ndarray) and b.ndim == 2 and b.strides[0] < b.strides[1]:
        return np.einsum("ij,ij->i", a, b)[:, None]  # vecdot would jump through the memory
    return np.vecdot(a, b)[..., None]


def column_dots(a: Array, b: Array) -> Array:
    """column_sums(a * b). It needs no array of the products, unless the columns are long."""
    return np.einsum("ij,ij->j", a, b) if len(a) <= LONG_SUM else column_sums(a * b)


def sigmoid_of_negated(x: Array) -> None:
    """Overwrite x with sigmoid(-x). Most callers can negate x at no extra cost."""
    np.exp(x, out=x)
    x += 1
    np.divide(1, x, out=x)


def along_leading_axes(op: Op, size: int, batched: Flags, *inputs: Operand) -> Any:
    """The `vmap` rule of an op whose first input may have any leading axes, for shared weights."""
    return NotImplemented if any(batched[1:]) else dispatch(op, inputs)
