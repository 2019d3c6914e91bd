"""Ops that rearrange the elements of a tensor, or join tensors."""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import index
from typing import Any

import numpy as np

from .. import core
from ..core import Gradient
from ..engine.arguments import Dims, along, axis, integers, listed_axes
from ..engine.arrays import Array, Shape, placeholder
from ..engine.copies import view_of
from ..engine.errors import ShapeError
from ..engine.families import AlongAxes, Flags, LinearMap, align_batch, as_batch
from ..engine.op import Operand, compute, dispatch
from ..engine.registry import public
from ..engine.tensor import Tensor

# Rearranging. Each `backward` applies the inverse rearrangement to the gradient.


class Reshape(core.Reshape, LinearMap):
    promotes = "none"

    def numpy_source(self, x: Array) -> str:
        return f"{{0}}.reshape({tuple(self.shape)})"

    def _shape_problem(self, inputs: Sequence[Array], error: ValueError) -> str:
        return f"{inputs[0].shape} has {inputs[0].size} elements, which do not fill {self.shape}"

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        example = compute(self, [placeholder(x.shape[1:])])  # this also works out a size of -1
        return Reshape((size, *example.shape))(x)


class Permute(core.Permute, LinearMap):
    promotes = "none"

    def numpy_source(self, x: Array) -> str:
        return "{0}.T" if self.order == (1, 0) else f"{{0}}.transpose({tuple(self.order)})"

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        return Permute((0, *(dim + 1 for dim in self.order)))(x)


class Expand(LinearMap):
    """y is x broadcast to a larger shape, so the engine sums the gradient back to x's shape."""

    promotes = "none"

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def numpy_source(self, x: Array) -> str:
        return f"np.broadcast_to({{0}}, {tuple(self.shape)})"

    def forward(self, x: Array) -> Array:
        return x if x.shape == self.shape else np.broadcast_to(x, self.shape)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad

    def batch(self, size: int, batched: Flags, x: Operand) -> Operand:
        return Expand((size, *self.shape))(align_batch(x, len(self.shape)))


class Flip(AlongAxes, LinearMap):
    """y is x reversed along some axes, so the gradient is reversed too."""

    def forward(self, x: Array) -> Array:
        return np.flip(x, self.dims).copy()

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self(grad)


def _reshaping(shape: Shape) -> Reshape:
    if shape and min(shape) < -1:  # NumPy would read any negative size as -1
        raise ShapeError(f"reshape: a size must be -1 or more, but got {shape}")
    return Reshape(shape)


@public()
def reshape(input: Tensor | Array, shape: Any, *more: int) -> Tensor:
    """The same elements in a new shape, sharing memory if possible. One size may be -1.

    Example:

        >>> tg.arange(6).reshape(2, -1)
        tensor([[0, 1, 2],
                [3, 4, 5]])
    """
    return view_of(input, _reshaping(integers((shape, *more))), may_copy=True)


@public()
def view(input: Tensor, *shape: Any) -> Tensor:
    """Like `reshape`, but a write to the result always shows in the input, and the other way round.

    Example:

        >>> x = tg.zeros(4)
        >>> x.view(2, 2)[1, 0] = 7
        >>> x
        tensor([0., 0., 7., 0.])
    """
    return view_of(input, _reshaping(integers(shape)))


@public()
def flatten(input: Tensor | Array, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one.

    Example:

        >>> tg.zeros(8, 28, 28).flatten(1).shape
        (8, 784)
    """
    start, stop, shape = axis(start_dim, input.ndim), axis(end_dim, input.ndim) + 1, input.shape
    if start >= stop:
        raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    return reshape(input, *shape[:start], math.prod(shape[start:stop]), *shape[stop:])


@public()
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One of their sizes may be -1."""
    dim = axis(dim, input.ndim)
    sizes = reshape(placeholder((input.shape[dim],)), sizes).shape  # checks, and resolves -1
    return view(input, *input.shape[:dim], *sizes, *input.shape[dim + 1 :])


@public()
def ravel(input: Tensor) -> Tensor:
    """All the elements along one axis."""
    return flatten(input)


@public()
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop the axes of size 1, or just those among `dim`."""
    dims = listed_axes(dim, input.ndim)
    return reshape(input, [n for i, n in enumerate(input.shape) if n != 1 or i not in dims])


@public()
def unsqueeze(input: Tensor | Array, dim: int) -> Tensor:
    """Insert an axis of size 1 at `dim`.

    Example:

        >>> tg.zeros(2, 3).unsqueeze(1).shape
        (2, 1, 3)
    """
    dim = axis(dim, input.ndim + 1)
    return reshape(input, *input.shape[:dim], 1, *input.shape[dim:])


@public()
def permute(input: Tensor, dims: Any, *more: int) -> Tensor:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input.

    Example:

        >>> tg.zeros(2, 3, 4).permute(2, 0, 1).shape
        (4, 2, 3)
    """
    dims = integers((dims, *more))
    order = tuple(axis(dim, input.ndim) for dim in dims)
    if sorted(order) != list(range(input.ndim)):
        raise ShapeError(f"permute: {dims} must name each axis of {input.shape} once")
    return view_of(input, Permute(order))


@public("transpose", "swapaxes")
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes.

    Example:

        >>> tg.zeros(2, 3, 4).transpose(1, 2).shape
        (2, 4, 3)
    """
    return view_of(input, _swapping(input.ndim, index(dim0), index(dim1)))


@functools.cache  # attention swaps the same axes at every step
def _swapping(ndim: int, dim0: int, dim1: int) -> Permute:
    order, first, second = list(range(max(ndim, 1))), axis(dim0, ndim), axis(dim1, ndim)
    order[first], order[second] = second, first
    return Permute(tuple(order[:ndim]))


@public()
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a number is returned as it is."""
    if input.ndim > 2:
        raise ShapeError(f"t: expected at most 2 axes, but got {input.shape}: use transpose()")
    return transpose(input, 0, -1)


@public()
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """Move one axis or several to new places, and keep the others in their order."""
    sources, places = listed_axes(source, input.ndim), listed_axes(destination, input.ndim)
    if len(sources) != len(places):
        raise ShapeError(f"movedim: the axes {source} need one place each, but got {destination}")
    order = [dim for dim in range(input.ndim) if dim not in sources]
    for place, dim in sorted(zip(places, sources)):
        order.insert(place, dim)
    return permute(input, order)


@public("expand", "broadcast_to")
def expand(input: Tensor | Array, *sizes: Any) -> Tensor:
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
def flip(input: Tensor, dims: Any, *more: int) -> Tensor:
    """A copy with the given axes reversed."""
    return Flip(listed_axes(integers((dims, *more)), input.ndim))(input)


@public(function=False)
def view_as(input: Tensor, other: Tensor | Array) -> Tensor:
    """`view`, in the shape of `other`."""
    return view(input, other.shape)


@public(function=False)
def reshape_as(input: Tensor, other: Tensor | Array) -> Tensor:
    """`reshape`, to the shape of `other`."""
    return reshape(input, other.shape)


@public(function=False)
def expand_as(input: Tensor, other: Tensor | Array) -> Tensor:
    """`expand`, to the shape of `other`."""
    return expand(input, other.shape)


# Joining


class Cat(LinearMap):
    """y joins the inputs along an axis, so each gets its own slice of the gradient."""

    promotes = "all"

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def numpy_source(self, *parts: Array) -> str:
        return f"np.concatenate([{', '.join(f'{{{i}}}' for i in range(len(parts)))}], {self.dim})"

    def forward(self, *parts: Array) -> Array:
        out = np.concatenate(parts, self.dim)
        return (
            np.ascontiguousarray(out) if out.ndim == 2 else out
        )  # even if the parts are transposed

    def backward(self, grad: Array, out: Array, *parts: Array) -> Sequence[Gradient]:
        edges = accumulate((part.shape[self.dim] for part in parts), initial=0)
        return tuple(grad[along(self.dim, slice(*ends))] for ends in pairwise(edges))

    def batch(self, size: int, batched: Flags, *parts: Operand) -> Operand:
        return dispatch(Cat(self.dim + 1), [as_batch(x, b, size) for x, b in zip(parts, batched)])


@public("cat", "concat", "concatenate", method=False)
def cat(tensors: Sequence[Tensor | Array], dim: int = 0) -> Tensor:
    """Join tensors along an existing axis. An empty tensor of shape (0,) is skipped.

    Example:

        >>> tg.cat([tg.zeros(2), tg.ones(3)])
        tensor([0., 0., 1., 1., 1.])
    """
    shapes = [tuple(part.shape) for part in tensors]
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


@public(method=False)
def stack(tensors: Sequence[Tensor | Array], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    Example:

        >>> tg.stack([tg.zeros(3), tg.ones(3)])
        tensor([[0., 0., 0.],
                [1., 1., 1.]])
    """
    shapes = list(dict.fromkeys(part.shape for part in tensors))
    if len(shapes) != 1:
        raise ShapeError(f"stack: expected tensors of one shape, but got the shapes {shapes}")
    return cat([unsqueeze(part, dim) for part in tensors], dim)


@public(method=False)
def hstack(tensors: Sequence[Tensor | Array]) -> Tensor:
    """Join tensors along axis 1. Vectors are joined end to end."""
    parts = [x if x.ndim else x[None] for x in tensors]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@public(method=False)
def vstack(tensors: Sequence[Tensor | Array]) -> Tensor:
    """Join tensors along axis 0. A vector counts as a row."""
    return cat([x if x.ndim > 1 else reshape(x, 1, -1) for x in tensors])
