"""Array helpers that the fused ops share."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..dtypes import Array, DType

BLOCK = 1 << 16  # elements: a few float32 arrays of this size fit in a core's own cache


def as_rows(x: Array, width_axes: int = 1) -> Array:
    """x as a matrix, with its last axes merged into the columns."""
    if width_axes == 1 and x.size:
        return x.reshape(-1, x.shape[-1])
    split = x.ndim - width_axes
    return x.reshape(math.prod(x.shape[:split]), math.prod(x.shape[split:]))


def blocks(*arrays: Array) -> list[Sequence[Array]]:
    """Cut arrays of one length along their first axis, so that many passes stay in the cache."""
    length, size = len(arrays[0]), arrays[0].size
    if size <= BLOCK:
        return [arrays]
    step = max(1, BLOCK * length // size)
    return [[array[start : start + step] for array in arrays] for start in range(0, length, step)]


@functools.lru_cache(maxsize=64)
def _ones(length: int, dtype: DType) -> Array:
    return np.ones(length, dtype)


def column_sums(rows: Array) -> Array:
    """rows.sum(0), as a product with ones: BLAS does that three times faster."""
    return _ones(len(rows), rows.dtype) @ rows


def row_sums(x: Array) -> Array:
    """x.sum(-1, keepdims=True), likewise."""
    return (x @ _ones(x.shape[-1], x.dtype))[..., None]


def sigmoid_of_negated(x: Array) -> None:
    """Overwrite x with sigmoid(-x). The caller can usually fold the minus in for free."""
    np.exp(x, out=x)
    x += 1
    np.divide(1, x, out=x)
