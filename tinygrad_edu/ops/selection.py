"""Finding the largest or smallest elements: first their indices, then a `gather`."""

from typing import Any, NamedTuple

import numpy as np

from .axes import along, axis
from .copies import clone
from .dtypes import Array
from .errors import ShapeError
from .families import AlongAxes
from .gathering import gather
from .masking import Maximum, Minimum
from .op import Operand
from .reductions import amax, amin
from .registry import public
from .shape import flatten, reshape, squeeze


class Selected(NamedTuple):
    """Some elements, and where along the axis they stood."""

    values: Operand
    indices: Operand


class Position(AlongAxes):
    """Where along one axis the first largest or smallest element stands."""

    def __init__(self, find: Any, dim: int, keepdim: bool) -> None:
        self.find, self.dims, self.keepdim = find, (dim,), keepdim

    def forward(self, x: Array) -> Array:
        return self.find(x, self.dims[0], keepdims=self.keepdim).astype(np.int64)


class Order(AlongAxes):
    """The indices that sort one axis, with ties in their first order."""

    def __init__(self, dim: int, descending: bool) -> None:
        self.dims, self.descending = (dim,), descending

    def forward(self, x: Array) -> Array:
        (dim,) = self.dims
        if not self.descending:
            return np.argsort(x, dim, stable=True).astype(np.int64)
        # Sort the reversed axis and read it backwards, to keep ties in order.
        backwards = np.argsort(np.flip(x, dim), dim, stable=True).astype(np.int64)
        return x.shape[dim] - 1 - np.flip(backwards, dim)


def _position(find: Any, input: Operand, dim: int | None, keepdim: bool) -> Operand:
    dim = None if dim is None else axis(dim, input.ndim)
    if 0 in (input.shape if dim is None else input.shape[dim : dim + 1]):
        raise ShapeError(f"{find.__name__}: {input.shape} has no elements along dim={dim}")
    if dim is not None and input.ndim:
        return Position(find, dim, keepdim)(input)
    found = Position(find, 0, False)(flatten(input))
    return reshape(found, [1] * input.ndim) if keepdim else found


@public()
def argmax(input: Operand, dim: int | None = None, keepdim: bool = False) -> Operand:
    """The index of the first largest element along `dim`, or in the flattened input."""
    return _position(np.argmax, input, dim, keepdim)


@public()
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


@public()
def max(input: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element, where ties share the gradient; given a tensor, `maximum`.

    Along a `dim` it returns (values, indices), and the first of a tie gets the whole gradient.
    """
    if dim is None:
        return amax(input, keepdim=keepdim)
    return Maximum()(input, dim) if _is_tensor(dim) else _select(argmax, input, dim, keepdim)


@public()
def min(input: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element, in the three forms of `max`."""
    if dim is None:
        return amin(input, keepdim=keepdim)
    return Minimum()(input, dim) if _is_tensor(dim) else _select(argmin, input, dim, keepdim)


@public()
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
    indices = clone(Order(dim, largest)(input)[along(dim, slice(k))])
    return Selected(gather(input, dim, indices), indices)
