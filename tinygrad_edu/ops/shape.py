"""Ops that rearrange elements. Each gradient is the opposite rearrangement."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .axes import Dims, Shape, along, axis, integers, listed_axes, numpy_keywords
from .dtypes import Array
from .op import Op, Operand, ShapeError


class Reshape(Op):
    """y holds x's elements in a new shape, so the gradient takes x's shape again."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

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


class View(Reshape):
    """A reshape that promises to share x's memory. Where it must copy, the copy is read-only."""

    def forward(self, x: Array) -> Array:
        out = super().forward(x)
        if out.size and not np.may_share_memory(out, x):
            out.flags.writeable = False  # a write would never reach x
        return out


class Permute(Op):
    """y is x with its axes reordered, so the gradient gets the inverse order."""

    def __init__(self, order: tuple[int, ...]) -> None:
        self.order = order

    def forward(self, x: Array) -> Array:
        return x.transpose(self.order)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.transpose(grad, [self.order.index(dim) for dim in range(x.ndim)])


class Expand(Op):
    """y is x broadcast to a larger shape, so the gradient is summed, which the engine does."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def forward(self, x: Array) -> Array:
        return x if x.shape == self.shape else np.broadcast_to(x, self.shape)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad


class Flip(Op):
    """y is x reversed along some axes, and so is the gradient."""

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def forward(self, x: Array) -> Array:
        return np.flip(x, self.dims).copy()

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.flip(grad, self.dims)


class Cat(Op):
    """y joins the inputs along an axis, so each gets its own stretch of the gradient."""

    promotes = "all"

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.dim)

    def backward(self, grad: Array, out: Array, *parts: Array) -> Any:
        edges = accumulate((part.shape[self.dim] for part in parts), initial=0)
        return tuple(grad[along(self.dim, slice(*ends))] for ends in pairwise(edges))


def reshape(input: Operand, shape: Any, *more: int) -> Operand:
    """The same elements in a new shape, sharing memory if possible. One size may be -1."""
    return Reshape(integers((shape, *more)))(input)


def view(input: Operand, *shape: Any) -> Operand:
    """Like `reshape`, but a write to the result either reaches `input` or raises."""
    return View(integers(shape))(input)


def flatten(input: Operand, start_dim: int = 0, end_dim: int = -1) -> Operand:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one."""
    start, stop, shape = axis(start_dim, input.ndim), axis(end_dim, input.ndim) + 1, input.shape
    if start >= stop:
        raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    return reshape(input, *shape[:start], math.prod(shape[start:stop]), *shape[stop:])


@numpy_keywords
def squeeze(input: Operand, dim: Dims = None) -> Operand:
    """Drop the axes of size 1, or just those among `dim`."""
    dims = listed_axes(dim, input.ndim)
    return reshape(input, [n for i, n in enumerate(input.shape) if n != 1 or i not in dims])


@numpy_keywords
def unsqueeze(input: Operand, dim: int) -> Operand:
    """Insert an axis of size 1 at `dim`."""
    dim = axis(dim, input.ndim + 1)
    return reshape(input, *input.shape[:dim], 1, *input.shape[dim:])


def permute(input: Operand, dims: Any, *more: int) -> Operand:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input."""
    dims = integers((dims, *more))
    order = tuple(axis(dim, input.ndim) for dim in dims)
    if sorted(order) != list(range(input.ndim)):
        raise ShapeError(f"permute: {dims} must name each axis of {input.shape} once")
    return Permute(order)(input)


def transpose(input: Operand, dim0: int, dim1: int) -> Operand:
    """Swap two axes."""
    ndim = input.ndim
    order, first, second = list(range(max(ndim, 1))), axis(dim0, ndim), axis(dim1, ndim)
    order[first], order[second] = second, first
    return Permute(tuple(order[:ndim]))(input)


def movedim(input: Operand, source: Dims, destination: Dims) -> Operand:
    """Move one axis or several to new places, and keep the others in their order."""
    sources, places = listed_axes(source, input.ndim), listed_axes(destination, input.ndim)
    if len(sources) != len(places):
        raise ShapeError(f"movedim: the axes {source} need one place each, but got {destination}")
    order = [dim for dim in range(input.ndim) if dim not in sources]
    for place, dim in sorted(zip(places, sources)):
        order.insert(place, dim)
    return permute(input, order)


def expand(input: Operand, *sizes: Any) -> Operand:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    wanted = integers(sizes)
    added = len(wanted) - input.ndim
    if added < 0 or -1 in wanted[:added]:
        raise ShapeError(f"expand: {input.shape} to {wanted}: give a size for each axis")
    old = (1,) * added + input.shape
    if any(new < -1 or (new not in (-1, size) and size != 1) for size, new in zip(old, wanted)):
        raise ShapeError(f"expand: {input.shape} to {wanted}: only sizes of 1 can change")
    return Expand(tuple(size if new == -1 else new for size, new in zip(old, wanted)))(input)


def flip(input: Operand, dims: Any, *more: int) -> Operand:
    """A copy with the given axes reversed."""
    return Flip(listed_axes(integers((dims, *more)), input.ndim))(input)


@numpy_keywords
def cat(tensors: Sequence[Operand], dim: int = 0) -> Operand:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
    shapes = [part.shape for part in tensors]
    if not shapes or () in shapes:
        raise ShapeError("cat: expected one or more tensors with axes; use stack for 0-d ones")
    first = next((shape for shape in shapes if shape != (0,)), (0,))
    dim = axis(dim, len(first))
    before, after = first[:dim], first[dim + 1 :]
    parts = list(tensors)
    for position, shape in enumerate(shapes):
        if shape == (0,):
            parts[position] = reshape(parts[position], *before, 0, *after)
        elif len(shape) != len(first) or shape[:dim] != before or shape[dim + 1 :] != after:
            raise ShapeError(f"cat: {first} and {shape} may differ only along dim {dim}")
    return Cat(dim)(*parts)


@numpy_keywords
def stack(tensors: Sequence[Operand], dim: int = 0) -> Operand:
    """Join tensors of one shape along a new axis."""
    shapes = list(dict.fromkeys(part.shape for part in tensors))
    if len(shapes) != 1:
        raise ShapeError(f"stack: expected tensors of one shape, but got the shapes {shapes}")
    return cat([unsqueeze(part, dim) for part in tensors], dim)
