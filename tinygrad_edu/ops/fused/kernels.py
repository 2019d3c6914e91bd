"""Array helpers that the fused ops share."""

import math
from collections.abc import Iterator

import numpy as np

from ..dtypes import Array

BLOCK = 1 << 15  # elements: a few float32 arrays of this size fit in a core's own cache


def as_rows(x: Array, width_axes: int = 1) -> Array:
    """x as a matrix, with its last axes merged into the columns."""
    split = x.ndim - width_axes
    return x.reshape(math.prod(x.shape[:split]), math.prod(x.shape[split:]))


def blocks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Cut arrays of one length along their first axis, so that many passes stay in the cache."""
    step = max(1, BLOCK // max(1, arrays[0][:1].size))
    for start in range(0, len(arrays[0]), step):
        yield tuple(array[start : start + step] for array in arrays)


def column_sums(rows: Array) -> Array:
    """rows.sum(0), as a product with ones: BLAS does that three times faster."""
    return np.ones(len(rows), rows.dtype) @ rows


def row_sums(x: Array) -> Array:
    """x.sum(-1, keepdims=True), likewise."""
    return (x @ np.ones(x.shape[-1], x.dtype))[..., None]


def sigmoid_of_negated(x: Array) -> None:
    """Overwrite x with sigmoid(-x). The caller can usually fold the minus in for free."""
    np.exp(x, out=x)
    x += 1
    np.divide(1, x, out=x)
