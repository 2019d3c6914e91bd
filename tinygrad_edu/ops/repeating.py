"""Repeating and shifting, composed from `expand` and indexing."""

from typing import Any

import numpy as np

from .axes import along, axis, integers
from .copies import clone, unlinked
from .errors import ShapeError
from .indexing import index
from .op import Operand
from .registry import public
from .shape import expand, flatten, reshape, transpose


@public()
def tile(input: Operand, dims: Any, *more: int) -> Operand:
    """Copies of the whole tensor side by side: `dims` says how many along each last axis."""
    counts = integers((dims, *more))
    if min(counts, default=0) < 0:
        raise ShapeError(f"a number of repeats cannot be negative, but got {counts}")
    ndim = max(len(counts), input.ndim)
    pairs = list(
        zip((1,) * (ndim - len(counts)) + counts, (1,) * (ndim - input.ndim) + input.shape)
    )
    spaced = reshape(input, [n for _, size in pairs for n in (1, size)])
    copies = clone(expand(spaced, [n for pair in pairs for n in pair]))
    return unlinked(reshape(copies, [count * size for count, size in pairs]))


@public(function=False)
def repeat(input: Operand, repeats: Any, *more: int) -> Operand:
    """`tile`, with a count for every axis."""
    if len(counts := integers((repeats, *more))) < input.ndim:
        raise ShapeError(f"repeat: expected a count for each axis of {input.shape}, got {counts}")
    return tile(input, counts)


@public()
def repeat_interleave(input: Operand, repeats: Operand, dim: int | None = None) -> Operand:
    """Repeat each element along `dim` where it stands: all as often, or each by its own count."""
    if dim is None:
        input, dim = flatten(input), 0
    dim = axis(dim, input.ndim)
    size, counts = input.shape[dim], np.asarray(repeats)
    if counts.shape not in ((), (1,), (size,)) or counts.dtype.kind != "i" or np.any(counts < 0):
        raise ShapeError(f"repeat_interleave: expected 1 or {size} counts, but got {repeats}")
    return input[along(dim, np.repeat(np.arange(size), counts.astype(np.intp)))]


@public()
def roll(input: Operand, shifts: Any, dims: Any = None) -> Operand:
    """Shift along `dims`, or as if flattened. What leaves at one end enters at the other."""
    if np.size(shifts) != np.size(dims):
        raise ShapeError(f"roll: expected one shift for each dim, but got {shifts} and {dims}")
    if dims is None:
        return unlinked(reshape(roll(flatten(input), shifts, 0), input.shape))
    for shift, dim in zip(np.ravel(shifts), np.ravel(dims)):
        dim = axis(dim, input.ndim)
        input = index(input, along(dim, np.roll(np.arange(input.shape[dim]), shift)))
    return input


@public(method=False)
def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Operand, ...]:
    """Each vector spread over the grid of them all. "xy" swaps the first two axes."""
    vectors = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in vectors):
        shapes = [x.shape for x in vectors]
        raise ShapeError(f"meshgrid: expected vectors and 'ij' or 'xy', got {shapes}, {indexing!r}")
    shape, last = [len(flatten(x)) for x in vectors], len(vectors) - 1
    grids = [expand(flatten(x)[:, *[None] * (last - i)], shape) for i, x in enumerate(vectors)]
    return tuple(transpose(x, 0, 1) if indexing == "xy" and last else x for x in grids)
