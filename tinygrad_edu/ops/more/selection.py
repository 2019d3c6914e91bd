"""Sorting, searching and counting, and more ways to read and write at an index."""

import math
from typing import Any

import numpy as np

from ..arithmetic import cast
from ..axes import Dims, along, axis, numpy_keywords
from ..dtypes import Array, new_array
from ..indexing import Put, Scatter, checked_ids, gather, key_along
from ..masking import where
from ..op import Discrete, Operand, ShapeError
from ..reductions import amax, sum
from ..selection import Selected, argmax, topk
from ..shape import expand, flatten, squeeze

__all__ = [
    "argsort", "bincount", "count_nonzero", "index_add", "index_select", "isin", "masked_select",
    "median", "nonzero", "scatter", "scatter_add", "searchsorted", "sort", "unique",
]  # fmt: skip


@numpy_keywords
def sort(input: Operand, dim: int = -1, descending: bool = False, stable: bool = False) -> Selected:
    """The sorted values along `dim`, and where they stood. Ties always keep their order."""
    return topk(input, input.shape[axis(dim, input.ndim)] if input.ndim else 1, dim, descending)


@numpy_keywords
def argsort(
    input: Operand, dim: int = -1, descending: bool = False, stable: bool = False
) -> Operand:
    """The indices that `sort` gives."""
    return sort(input, dim, descending).indices


@numpy_keywords
def median(input: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
    if dim is None:
        return amax(input[~(input > median(flatten(input), 0).values)])
    first_nan = argmax(input, dim, keepdim=True)  # if there is one
    order, dim = argsort(input, dim), axis(dim, input.ndim)
    middle = order[along(dim, [(input.shape[dim] - 1) // 2])] if input.ndim else order
    indices = where(np.isnan(gather(input, dim, first_nan)), first_nan, middle)
    found = gather(input, dim, indices), indices
    return Selected(*(x if keepdim else squeeze(x, dim) for x in found))


def searchsorted(
    sorted_sequence: Operand,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Operand = None,
) -> Operand:
    """Where each value would go in a sorted vector: before its equals, or if `right` after.

    With more axes, each row has its own vector. `sorter` holds the indices that would sort it.
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise ValueError(f"searchsorted: side={side!r} with right={right}: say left or right")
    batch = sorted_sequence.shape[:-1]
    if sorted_sequence.ndim == 0 or (batch and np.shape(input)[:-1] != batch):
        raise ShapeError(
            f"searchsorted: values of shape {np.shape(input)} in sequences of shape "
            f"{sorted_sequence.shape}: expected one vector, or one for each row of values"
        )

    def searchsorted(sequences: Array, values: Array) -> Array:
        places = np.empty(values.shape, np.int32 if out_int32 else np.int64)
        end: Any = side or ("right" if right else "left")
        for row in np.ndindex(batch):
            places[row] = np.searchsorted(sequences[row], values[row], end)
        return places

    sequences = sorted_sequence if sorter is None else gather(sorted_sequence, -1, sorter)
    return Discrete(searchsorted)(sequences, input)


def unique(
    input: Operand,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values, or slices along `dim`, always sorted.

    If asked, it also gives each one's place among them, and their counts.
    """
    dim = None if dim is None else axis(dim, input.ndim)

    def unique(x: Array) -> tuple[Array, ...]:
        return np.unique(x, True, True, True, dim, equal_nan=False)[1:]

    first, inverse, counts = Discrete(unique)(input)
    extras = [x for x, wanted in ((inverse, return_inverse), (counts, return_counts)) if wanted]
    values = flatten(input)[first] if dim is None else input[along(dim, first)]
    return (values, *extras) if extras else values


def isin(elements: Operand, test_elements: Operand) -> Operand:
    """Which elements are among `test_elements`."""
    return Discrete(np.isin)(elements, test_elements)


def nonzero(input: Operand, *, as_tuple: bool = False) -> Any:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    return where(input) if as_tuple else Discrete(np.argwhere)(input)


@numpy_keywords
def count_nonzero(input: Operand, dim: Dims = None) -> Operand:
    """How many elements over `dim` are not 0."""
    return sum(input != 0, dim)


def bincount(input: Operand, weights: Operand = None, minlength: int = 0) -> Operand:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
    if input.ndim != 1 or input.dtype.kind not in "iu" or np.any(input < 0):
        raise ValueError(f"bincount: expected a vector of integers from 0 on, but got {input}")
    counts = Discrete(np.bincount, minlength=minlength)(input)
    if weights is None:
        return counts
    weights = weights if weights.dtype.kind == "f" else cast(weights, np.float64)
    return index_add(counts * 0, 0, input, weights)


def masked_select(input: Operand, mask: Operand) -> Operand:
    """A vector of the elements where `mask` is True. The two broadcast."""
    if mask.dtype != bool:
        raise TypeError(f"masked_select: the mask must be boolean, but got {mask.dtype}")
    shape = np.broadcast_shapes(input.shape, mask.shape)
    return expand(input, shape)[expand(mask, shape)]


def _slices_at(name: str, input: Operand, dim: int, index: Operand) -> tuple[Any, ...]:
    if index.ndim > 1 or input.ndim == 0:
        raise ShapeError(f"{name}: expected a vector of indices into an axis of {input.shape}")
    dim = axis(dim, input.ndim)
    return along(dim, checked_ids(f"{name}: index", index, input.shape[dim]).reshape(-1))


@numpy_keywords
def index_select(input: Operand, dim: int, index: Operand) -> Operand:
    """The slices along `dim` that `index` names."""
    return input[_slices_at("index_select", input, dim, index)]


def index_add(
    input: Operand, dim: int, index: Operand, source: Operand, *, alpha: float = 1
) -> Operand:
    """`input` with alpha · source[i] added to its slice index[i] along `dim`. Repeats add up."""
    key, shape = _slices_at("index_add", input, dim, index), list(input.shape)
    shape[dim] = math.prod(index.shape)
    if source.shape != tuple(shape):
        raise ShapeError(
            f"index_add: expected a source of shape {tuple(shape)}, got {source.shape}"
        )
    return input + Scatter(input.shape, [key])(source if alpha == 1 else source * alpha)


def _values_for(name: str, index: Operand, src: Operand) -> Operand:
    if src.ndim != index.ndim or any(n > size for n, size in zip(index.shape, src.shape)):
        raise ShapeError(f"{name}: src of shape {src.shape} must cover the index's {index.shape}")
    return src[tuple(map(slice, index.shape))]


def scatter(
    input: Operand, dim: int, index: Operand, src: Operand = None, *, value: Operand = None
) -> Operand:
    """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
    if (src is None) == (value is None):
        raise TypeError("scatter: give either src or value")
    if input.ndim == 0:
        return scatter(input[None], dim, index, src, value=value)[0]
    key, values = key_along("scatter", input, dim, index), value if src is None else src
    values = _values_for("scatter", index, values) if np.ndim(values) else values
    values = (
        cast(values, input.dtype) if hasattr(values, "dtype") else new_array(values, input.dtype)
    )
    return Put(key)(input, values)


def scatter_add(input: Operand, dim: int, index: Operand, src: Operand) -> Operand:
    """Like `scatter`, but it adds, and a place that is named twice gets both."""
    if input.ndim == 0:
        return scatter_add(input[None], dim, index, src)[0]
    key = key_along("scatter_add", input, dim, index)
    return input + Scatter(input.shape, [key])(_values_for("scatter_add", index, src))
