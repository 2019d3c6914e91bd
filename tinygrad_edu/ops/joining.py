"""Joining tensors."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .axes import along, axis
from .dtypes import Array
from .errors import ShapeError
from .families import Flags, LinearMap, lifted
from .op import Operand, dispatch
from .registry import public
from .shape import reshape, unsqueeze


class Cat(LinearMap):
    """y joins the inputs along an axis, so each gets its own stretch of the gradient."""

    promotes = "all"

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def spelling(self, *parts: Array) -> str:
        return f"np.concatenate([{', '.join(f'{{{i}}}' for i in range(len(parts)))}], {self.dim})"

    def forward(self, *parts: Array) -> Array:
        out = np.concatenate(parts, self.dim)
        return np.ascontiguousarray(out) if out.ndim == 2 else out  # of transposed parts too

    def backward(self, grad: Array, out: Array, *parts: Array) -> Any:
        edges = accumulate((part.shape[self.dim] for part in parts), initial=0)
        return tuple(grad[along(self.dim, slice(*ends))] for ends in pairwise(edges))

    def batch(self, size: int, batched: Flags, *parts: Operand) -> Operand:
        return dispatch(Cat(self.dim + 1), [lifted(x, b, size) for x, b in zip(parts, batched)])


@public("cat", "concat", "concatenate", method=False)
def cat(tensors: Sequence[Operand], dim: int = 0) -> Operand:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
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
def stack(tensors: Sequence[Operand], dim: int = 0) -> Operand:
    """Join tensors of one shape along a new axis."""
    shapes = list(dict.fromkeys(part.shape for part in tensors))
    if len(shapes) != 1:
        raise ShapeError(f"stack: expected tensors of one shape, but got the shapes {shapes}")
    return cat([unsqueeze(part, dim) for part in tensors], dim)


@public(method=False)
def hstack(tensors: Sequence[Operand]) -> Operand:
    """Join vectors end to end, or else along axis 1."""
    parts = [x if x.ndim else x[None] for x in tensors]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@public(method=False)
def vstack(tensors: Sequence[Operand]) -> Operand:
    """Join along axis 0, where a vector is a row."""
    return cat([x if x.ndim > 1 else reshape(x, 1, -1) for x in tensors])
