"""Finding the largest or smallest elements: first their indices, then a `gather`."""

from typing import Any, NamedTuple

import numpy as np

from .axes import along, axis, numpy_keywords
from .dtypes import Array
from .indexing import gather
from .masking import maximum, minimum
from .op import Discrete, Operand, ShapeError
from .reductions import amax, amin
from .shape import squeeze


class Selected(NamedTuple):
    """Some elements, and where along the axis they stood."""

    values: Operand
    indices: Operand


def _position(find: Any, input: Operand, dim: int | None, keepdim: bool) -> Operand:
    if dim is not None:
        dim = axis(dim, input.ndim)
    if 0 in (input.shape if dim is None else input.shape[dim : dim + 1]):
        raise ShapeError(f"{find.__name__}: {input.shape} has no elements along dim={dim}")
    return Discrete(find, axis=dim if input.ndim else None, keepdims=keepdim)(input)


@numpy_keywords
def argmax(input: Operand, dim: int | None = None, keepdim: bool = False) -> Operand:
    """The index of the first largest element along `dim`, or in the flattened input."""
    return _position(np.argmax, input, dim, keepdim)


@numpy_keywords
def argmin(input: Operand, dim: int | None = None, keepdim: bool = False) -> Operand:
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


@numpy_keywords
def max(input: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element, where ties share the gradient; given a tensor, `maximum`.

    Along a `dim` it returns (values, indices), and the first of a tie gets the whole gradient.
    """
    if dim is None:
        return amax(input, keepdim=keepdim)
    return maximum(input, dim) if _is_tensor(dim) else _select(argmax, input, dim, keepdim)


@numpy_keywords
def min(input: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element, in the three forms of `max`."""
    if dim is None:
        return amin(input, keepdim=keepdim)
    return minimum(input, dim) if _is_tensor(dim) else _select(argmin, input, dim, keepdim)


@numpy_keywords
def topk(
    input: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selected:
    """The k largest (or smallest) along `dim`. They always come sorted, earlier ties first."""
    dim = axis(dim, input.ndim)
    length = input.shape[dim] if input.ndim else 1
    if not 0 <= k <= length:
        raise ShapeError(f"topk: k={k}, but dim {dim} of {input.shape} has {length} elements")
    if input.ndim == 0:
        return max(input, 0)

    def topk(x: Array) -> Array:
        if largest:  # sort the reversed axis and read it backwards, to keep ties in order
            order = length - 1 - np.flip(np.argsort(np.flip(x, dim), dim, stable=True), dim)
        else:
            order = np.argsort(x, dim, stable=True)
        return order[along(dim, slice(k))].copy()

    indices = Discrete(topk)(input)
    return Selected(gather(input, dim, indices), indices)
