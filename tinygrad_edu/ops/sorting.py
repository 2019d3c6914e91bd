"""Finding the largest elements, sorting, searching and counting."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from ..engine.arguments import Dims, along, axis
from ..engine.arrays import Array
from ..engine.copies import cast
from ..engine.errors import ShapeError
from ..engine.families import AlongAxes, Discrete, Search
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .gathering import gather, index_add
from .masking import Maximum, Minimum, Require, where
from .operands import TensorLike
from .reductions import amax, amin, sum
from .shape import flatten, reshape, squeeze

# The largest and smallest elements. We find their indices, and `gather` supplies the gradient.


class Selected(NamedTuple):
    """The selected elements, and their indices along the axis."""

    values: Tensor
    indices: Tensor


class ArgExtreme(AlongAxes):
    """The index of the first largest or smallest element along one axis."""

    def __init__(self, find: Any, dim: int, keepdim: bool) -> None:
        self.find, self.dims, self.keepdim = find, (dim,), keepdim

    def forward(self, x: Array) -> Array:
        return self.find(x, self.dims[0], keepdims=self.keepdim).astype(np.int64)


def _stable_argsort(rows: Array, descending: bool) -> Array:
    if not descending:
        return np.argsort(rows, stable=True)
    # Sort the reversed rows and read them backwards, to keep ties in order.
    return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], stable=True)[..., ::-1]


class Argsort(AlongAxes):
    """The part `start:stop` of the indices that sort one axis. Equal elements keep their order."""

    def __init__(self, dim: int, descending: bool, start: int, stop: int) -> None:
        self.dims, self.descending, self.start, self.stop = (dim,), descending, start, stop

    def forward(self, x: Array) -> Array:
        (dim,), part, count = self.dims, slice(self.start, self.stop), self.stop - self.start
        argsort = partial(_stable_argsort, descending=self.descending)
        rows = np.moveaxis(x, dim, -1)
        if x.size < 1000 or not 0 < count <= x.shape[dim] // 2:
            return np.moveaxis(argsort(rows)[..., part], -1, dim).astype(np.int64, order="C")
        # NumPy sorts values thirty times faster than indices. So sort the values, and then look
        # for the elements that lie between the two ends of the wanted part.
        rows = np.ascontiguousarray(rows)
        wanted = np.sort(rows)[..., :: -1 if self.descending else 1][..., part]
        chosen = (rows >= wanted.min(-1, keepdims=True)) & (rows <= wanted.max(-1, keepdims=True))
        is_unclear = np.asarray(chosen.sum(-1, np.int32) != count)  # from a tie at an end, or a NaN
        chosen[is_unclear] = np.arange(rows.shape[-1]) < count
        places = np.flatnonzero(chosen).reshape(wanted.shape)
        found = np.take_along_axis(places, argsort(rows.take(places)), -1) % rows.shape[-1]
        found[is_unclear] = argsort(rows[is_unclear])[..., part]
        return np.moveaxis(found, -1, dim).astype(np.int64, order="C")


def _position(find: Any, input: Operand, dim: int | None, keepdim: bool) -> Operand:
    dim = None if dim is None else axis(dim, input.ndim)
    if 0 in (input.shape if dim is None else input.shape[dim : dim + 1]):
        raise ShapeError(f"{find.__name__}: {input.shape} has no elements along dim={dim}")
    if dim is not None and input.ndim:
        return ArgExtreme(find, dim, keepdim)(input)
    found = ArgExtreme(find, 0, False)(flatten(input))
    return reshape(found, [1] * input.ndim) if keepdim else found


@public()
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest element along `dim`, or in the flattened input.

    Example:

        >>> tg.tensor([[1, 5, 2], [7, 0, 3]]).argmax(dim=1)
        tensor([1, 0])
    """
    return _position(np.argmax, input, dim, keepdim)


@public()
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest element along `dim`, or in the flattened input."""
    return _position(np.argmin, input, dim, keepdim)


def _select(find: Any, input: Operand, dim: int, keepdim: bool) -> Selected:
    indices = find(input, dim, keepdim=True)
    values = gather(input, dim, indices)
    if keepdim:
        return Selected(values, indices)
    return Selected(squeeze(values, dim), squeeze(indices, dim))


def _is_tensor(argument: Any) -> bool:
    return hasattr(argument, "shape") and not isinstance(argument, np.integer)


@overload
def max(input: Tensor, dim: Tensor | Array | None = None, keepdim: bool = False) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Selected: ...
@public()
def max(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor | Selected:
    """The largest element. If several elements tie, the gradient is divided equally among them.

    With a `dim`, it returns (values, indices), and the first of a tie gets the whole gradient. With
    a second tensor, it is `maximum`.

    Example:

        >>> x = tg.tensor([[1, 5, 2], [7, 0, 3]])
        >>> x.max()
        tensor(7)
        >>> x.max(dim=1).values
        tensor([5, 7])
    """
    if dim is None:
        return amax(input, keepdim=keepdim)
    return Maximum()(input, dim) if _is_tensor(dim) else _select(argmax, input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | Array | None = None, keepdim: bool = False) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Selected: ...
@public()
def min(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor | Selected:
    """The smallest element. It takes the same arguments as `max`."""
    if dim is None:
        return amin(input, keepdim=keepdim)
    return Minimum()(input, dim) if _is_tensor(dim) else _select(argmin, input, dim, keepdim)


@public()
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selected:
    """The k largest (or smallest) elements along `dim`, always sorted. Ties keep their order."""
    dim = axis(dim, input.ndim)
    length = input.shape[dim] if input.ndim else 1
    if not 0 <= k <= length:
        raise ShapeError(f"topk: k={k}, but dim {dim} of {input.shape} has {length} elements")
    if input.ndim == 0:
        return max(input, 0)
    indices = Argsort(dim, largest, 0, k)(input)
    return Selected(gather(input, dim, indices), indices)


# Sorting and searching


@public()
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Selected:
    """The sorted values along `dim`, and their indices in the input. Ties keep their order."""
    return topk(input, input.shape[axis(dim, input.ndim)] if input.ndim else 1, dim, descending)


@public()
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The indices that `sort` gives."""
    return sort(input, dim, descending).indices


@overload
def median(input: Tensor, dim: None = None, keepdim: bool = False) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = False) -> Selected: ...
@public()
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Selected:
    """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
    if dim is None:
        lowest = -math.inf if input.dtype.kind == "f" else amin(input)
        return amax(where(input > median(flatten(input), 0).values, lowest, input))
    first_nan = argmax(input, dim, keepdim=True)  # if there is one
    dim = axis(dim, input.ndim)
    rank = (input.shape[dim] - 1) // 2 if input.ndim else 0
    middle = Argsort(dim, False, rank, rank + 1)(input) if input.ndim else first_nan
    indices = where(np.isnan(gather(input, dim, first_nan)), first_nan, middle)
    found = gather(input, dim, indices), indices
    return Selected(*(x if keepdim else squeeze(x, dim) for x in found))


@public(method=False)
def searchsorted(
    sorted_sequence: Tensor,
    input: TensorLike,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | Array | None = None,
) -> Tensor:
    """The index at which each value would be inserted into a sorted vector.

    A value goes before equal elements, or after them if `right` is set. With more axes, each row
    has its own vector. If the vector is not sorted, `sorter` gives the indices that sort it.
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
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values, or slices along `dim`, always sorted.

    `return_inverse` adds the index of each input element in the result. `return_counts` adds how
    often each distinct value occurs.
    """
    dim = None if dim is None else axis(dim, input.ndim)

    def unique(x: Array) -> tuple[Array, ...]:
        return np.unique(x, True, True, True, dim, equal_nan=False)[1:]

    if input.dtype.kind != "f" and dim is None and not return_inverse:
        # Integers need no gradient, so NumPy need not find out where each value came from.
        values, counts = Search(np.unique, return_counts=True)(input)
        return (cast(values, input.dtype), counts) if return_counts else cast(values, input.dtype)
    first, inverse, counts = Search(unique)(input)
    extras = [x for x, wanted in ((inverse, return_inverse), (counts, return_counts)) if wanted]
    values = flatten(input)[first] if dim is None else input[along(dim, first)]
    return (values, *extras) if extras else values


@public(method=False)
def isin(
    elements: TensorLike,
    test_elements: TensorLike,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Which elements are among `test_elements`, or with `invert` which are not."""
    return Discrete(np.isin)(elements, test_elements) != invert


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@public()
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    return where(input) if as_tuple else Search(np.argwhere)(input)


# Counting


@public()
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements over `dim` are not 0."""
    return sum(input != 0, dim)


@public()
def bincount(input: Tensor, weights: Tensor | Array | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
    is_vector = input.ndim == 1 and input.dtype.kind in "iu"
    Require("bincount: expected a vector of integers from 0 on")((input >= 0) & is_vector)
    counts = Search(np.bincount, minlength=minlength)(input)
    if weights is None:
        return counts
    weights = weights if weights.dtype.kind == "f" else cast(weights, np.float64)
    return index_add(counts * 0, 0, input, weights)


class Histogram(NamedTuple):
    """The count in each bin, and the edges of the bins. There is one more edge than bins."""

    hist: Tensor
    bin_edges: Tensor


def _edges_passed(edges: Array, values: Array) -> Array:
    """How many edges are at most each value. It guesses that the bins are equal, and checks."""
    count, low = len(edges) - 1, edges[0]
    guess = ((values - low) * (count / (edges[-1] - low))).astype(np.int64).clip(0, count - 1)
    is_wrong = ~((edges.take(guess) <= values) & (values < edges[1:].take(guess)))
    guess += 1
    guess[is_wrong] = np.searchsorted(edges, values[is_wrong], "right")
    return guess


@public()
def histogram(
    input: Tensor,
    bins: Any = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | Array | None = None,
    density: bool = False,
) -> Histogram:
    """How many elements, or how much `weight`, each bin holds. With `density` the area is 1.

    `bins` is a vector of edges, or a number of equal bins. Equal bins cover `range`, which by
    default goes from the smallest value to the largest.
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
    Require("histogram: the edges must be in ascending order")(edges[1:] >= edges[:-1])
    # Bins 0 and -1 catch what lies outside. The last true bin includes its right edge.
    places = Discrete(_edges_passed)(edges, values) - (values == edges[-1]) * 1
    weights = np.ones_like(values, edges.dtype) if weight is None else flatten(weight)
    hist = index_add(np.zeros(len(edges) + 1, edges.dtype), 0, places, weights)[1:-1]
    return Histogram(hist / sum(hist) / (edges[1:] - edges[:-1]) if density else hist, edges)
