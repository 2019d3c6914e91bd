"""Ops that rearrange elements. Each gradient is the opposite rearrangement."""

import functools
import math
from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from .axes import Dims, Shape, axis, integers, listed_axes
from .copies import view_of
from .dtypes import Array
from .errors import ShapeError
from .families import AlongAxes, Flags, LinearMap, aligned
from .op import Operand
from .registry import public


class Reshape(LinearMap):
    """y holds x's elements in a new shape, so the gradient takes x's shape again."""

    promotes = "none"

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def spelling(self, x: Array) -> str:
        return f"{{0}}.reshape({tuple(self.shape)})"

    def forward(self, x: Array) -> Array:
        try:
            if min(self.shape, default=0) >= -1:  # NumPy would read any negative size as -1
                return x.reshape(self.shape)
        except ValueError:
            pass
        raise ShapeError(
            f"{self.name}: {x.shape} has {x.size} elements, which do not fill {self.shape}"
        )

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad.reshape(x.shape)

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        one = self.forward(placeholder(x.shape[1:])).shape  # checks, and resolves -1
        return Reshape((size, *one))(x)


class Permute(LinearMap):
    """y is x with its axes reordered, so the gradient gets the inverse order."""

    promotes = "none"

    def __init__(self, order: tuple[int, ...]) -> None:
        self.order = order

    def spelling(self, x: Array) -> str:
        return "{0}.T" if self.order == (1, 0) else f"{{0}}.transpose({tuple(self.order)})"

    def forward(self, x: Array) -> Array:
        return x.transpose(self.order)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.transpose(grad, [self.order.index(dim) for dim in range(x.ndim)])

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        return Permute((0, *(dim + 1 for dim in self.order)))(x)


class Expand(LinearMap):
    """y is x broadcast to a larger shape, so the gradient is summed, which the engine does."""

    promotes = "none"

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def spelling(self, x: Array) -> str:
        return f"np.broadcast_to({{0}}, {tuple(self.shape)})"

    def forward(self, x: Array) -> Array:
        return x if x.shape == self.shape else np.broadcast_to(x, self.shape)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        return Expand((size, *self.shape))(aligned(x, len(self.shape)))


class Flip(AlongAxes, LinearMap):
    """y is x reversed along some axes, and so is the gradient."""

    def forward(self, x: Array) -> Array:
        return np.flip(x, self.dims).copy()

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self(grad)


def placeholder(shape: Shape) -> Array:
    """An array of that shape that takes no memory, on which NumPy can work out other shapes."""
    return np.ndarray(shape, bool, bytes(1), strides=(0,) * len(shape))


@public()
def reshape(input: Operand, shape: Any, *more: int) -> Operand:
    """The same elements in a new shape, sharing memory if possible. One size may be -1."""
    return view_of(input, Reshape(integers((shape, *more))), may_copy=True)


@public()
def view(input: Operand, *shape: Any) -> Operand:
    """Like `reshape`, but whatever the layout in memory, a write to either shows in both."""
    return view_of(input, Reshape(integers(shape)))


@public()
def flatten(input: Operand, start_dim: int = 0, end_dim: int = -1) -> Operand:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one."""
    start, stop, shape = axis(start_dim, input.ndim), axis(end_dim, input.ndim) + 1, input.shape
    if start >= stop:
        raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    return reshape(input, *shape[:start], math.prod(shape[start:stop]), *shape[stop:])


@public()
def ravel(input: Operand) -> Operand:
    """All the elements along one axis."""
    return flatten(input)


@public()
def squeeze(input: Operand, dim: Dims = None) -> Operand:
    """Drop the axes of size 1, or just those among `dim`."""
    dims = listed_axes(dim, input.ndim)
    return reshape(input, [n for i, n in enumerate(input.shape) if n != 1 or i not in dims])


@public()
def unsqueeze(input: Operand, dim: int) -> Operand:
    """Insert an axis of size 1 at `dim`."""
    dim = axis(dim, input.ndim + 1)
    return reshape(input, *input.shape[:dim], 1, *input.shape[dim:])


@public()
def permute(input: Operand, dims: Any, *more: int) -> Operand:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input."""
    dims = integers((dims, *more))
    order = tuple(axis(dim, input.ndim) for dim in dims)
    if sorted(order) != list(range(input.ndim)):
        raise ShapeError(f"permute: {dims} must name each axis of {input.shape} once")
    return view_of(input, Permute(order))


@public("transpose", "swapaxes")
def transpose(input: Operand, dim0: int, dim1: int) -> Operand:
    """Swap two axes."""
    return view_of(input, _swapping(input.ndim, index(dim0), index(dim1)))


@functools.cache  # attention swaps the same axes at every step
def _swapping(ndim: int, dim0: int, dim1: int) -> Permute:
    order, first, second = list(range(max(ndim, 1))), axis(dim0, ndim), axis(dim1, ndim)
    order[first], order[second] = second, first
    return Permute(tuple(order[:ndim]))


@public()
def movedim(input: Operand, source: Dims, destination: Dims) -> Operand:
    """Move one axis or several to new places, and keep the others in their order."""
    sources, places = listed_axes(source, input.ndim), listed_axes(destination, input.ndim)
    if len(sources) != len(places):
        raise ShapeError(f"movedim: the axes {source} need one place each, but got {destination}")
    order = [dim for dim in range(input.ndim) if dim not in sources]
    for place, dim in sorted(zip(places, sources)):
        order.insert(place, dim)
    return permute(input, order)


@public("expand", "broadcast_to")
def expand(input: Operand, *sizes: Any) -> Operand:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    wanted = integers(sizes)
    added = len(wanted) - input.ndim
    if added < 0 or -1 in wanted[:added]:
        raise ShapeError(f"expand: {input.shape} to {wanted}: give a size for each axis")
    old = (1,) * added + input.shape
    if any(new < -1 or (new not in (-1, size) and size != 1) for size, new in zip(old, wanted)):
        raise ShapeError(f"expand: {input.shape} to {wanted}: only sizes of 1 can change")
    shape = tuple(size if new == -1 else new for size, new in zip(old, wanted))
    return view_of(input, Expand(shape))


@public()
def flip(input: Operand, dims: Any, *more: int) -> Operand:
    """A copy with the given axes reversed."""
    return Flip(listed_axes(integers((dims, *more)), input.ndim))(input)


@public()
def t(input: Operand) -> Operand:
    """A matrix's transpose. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise ShapeError(f"t: expected at most 2 axes, but got {input.shape}: use transpose()")
    return transpose(input, 0, -1)


@public()
def unflatten(input: Operand, dim: int, sizes: Sequence[int]) -> Operand:
    """Split one axis into several. One of their sizes may be -1."""
    dim = axis(dim, input.ndim)
    sizes = reshape(placeholder((input.shape[dim],)), sizes).shape  # checks, and resolves -1
    return view(input, *input.shape[:dim], *sizes, *input.shape[dim + 1 :])


@public(function=False)
def view_as(input: Operand, other: Operand) -> Operand:
    """`view`, in the shape of `other`."""
    return view(input, other.shape)


@public(function=False)
def reshape_as(input: Operand, other: Operand) -> Operand:
    """`reshape`, to the shape of `other`."""
    return reshape(input, other.shape)


@public(function=False)
def expand_as(input: Operand, other: Operand) -> Operand:
    """`expand`, to the shape of `other`."""
    return expand(input, other.shape)
