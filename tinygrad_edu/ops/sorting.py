"""Sorting, searching and counting."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .axes import Dims, along, axis
from .comparisons import Require
from .copies import cast
from .dtypes import Array
from .errors import ShapeError
from .families import Discrete, Search
from .gathering import gather, index_add
from .masking import where
from .op import Operand
from .reductions import amax, amin, sum
from .registry import public
from .selection import Selected, argmax, topk
from .shape import flatten, squeeze


@public()
def sort(input: Operand, dim: int = -1, descending: bool = False, stable: bool = False) -> Selected:
    """The sorted values along `dim`, and where they stood. Ties always keep their order."""
    return topk(input, input.shape[axis(dim, input.ndim)] if input.ndim else 1, dim, descending)


@public()
def argsort(
    input: Operand, dim: int = -1, descending: bool = False, stable: bool = False
) -> Operand:
    """The indices that `sort` gives."""
    return sort(input, dim, descending).indices


@public()
def median(input: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
    if dim is None:
        lowest = -math.inf if input.dtype.kind == "f" else amin(input)
        return amax(where(input > median(flatten(input), 0).values, lowest, input))
    first_nan = argmax(input, dim, keepdim=True)  # if there is one
    order, dim = argsort(input, dim), axis(dim, input.ndim)
    middle = order[along(dim, [(input.shape[dim] - 1) // 2])] if input.ndim else order
    indices = where(np.isnan(gather(input, dim, first_nan)), first_nan, middle)
    found = gather(input, dim, indices), indices
    return Selected(*(x if keepdim else squeeze(x, dim) for x in found))


@public(method=False)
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


@public()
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

    first, inverse, counts = Search(unique)(input)
    extras = [x for x, wanted in ((inverse, return_inverse), (counts, return_counts)) if wanted]
    values = flatten(input)[first] if dim is None else input[along(dim, first)]
    return (values, *extras) if extras else values


@public(method=False)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Operand:
    """Which elements are among `test_elements`, or with `invert` which are not."""
    return Discrete(np.isin)(elements, test_elements) != invert


@public()
def nonzero(input: Operand, *, as_tuple: bool = False) -> Any:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    return where(input) if as_tuple else Search(np.argwhere)(input)


@public()
def count_nonzero(input: Operand, dim: Dims = None) -> Operand:
    """How many elements over `dim` are not 0."""
    return sum(input != 0, dim)


@public()
def bincount(input: Operand, weights: Operand = None, minlength: int = 0) -> Operand:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
    is_vector = input.ndim == 1 and input.dtype.kind in "iu"
    Require("bincount: expected a vector of integers from 0 on")((input >= 0) & is_vector)
    counts = Search(np.bincount, minlength=minlength)(input)
    if weights is None:
        return counts
    weights = weights if weights.dtype.kind == "f" else cast(weights, np.float64)
    return index_add(counts * 0, 0, input, weights)


class Histogram(NamedTuple):
    """What falls in each bin, and the bins' edges, of which there is one more."""

    hist: Operand
    bin_edges: Operand


@public()
def histogram(
    input: Operand,
    bins: Operand = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Operand = None,
    density: bool = False,
) -> Any:
    """How many elements, or how much `weight`, each bin holds. With `density` the area is 1.

    `bins` gives their edges, or their number across `range` or else all the values.
    """
    values, edges = flatten(input), bins
    if not np.ndim(bins):
        wide = cast(values, np.float64)
        if range is None and len(wide):
            low, high = amin(wide), amax(wide)
        else:
            low, high = (sum(wide[:0]) + end for end in range or (0, 1))  # as tensors
        Require("histogram: expected a finite range")(np.isfinite(high - low) & (low <= high))
        margin = (low == high) * 0.5
        edges = low - margin + (high - low + 2 * margin) * np.arange(bins + 1.0) / bins
        edges = cast(where(np.arange(bins + 1) == bins, high + margin, edges), (values * 1.0).dtype)
    if len(edges) < 2 or (weight is not None and weight.shape != input.shape):
        raise ShapeError(f"histogram: expected 1 or more bins, and any weight in {input.shape}")
    Require("histogram: the edges must rise")(edges[1:] >= edges[:-1])
    # Bins 0 and -1 catch what lies outside. The last true bin includes its right edge.
    places = searchsorted(edges, values, right=True) - (values == edges[-1]) * 1
    weights = np.ones_like(values, edges.dtype) if weight is None else flatten(weight)
    hist = index_add(np.zeros(len(edges) + 1, edges.dtype), 0, places, weights)[1:-1]
    return Histogram(hist / sum(hist) / (edges[1:] - edges[:-1]) if density else hist, edges)
