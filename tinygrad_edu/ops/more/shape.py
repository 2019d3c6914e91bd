"""More ways to cut, repeat and join."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arithmetic import cast, clone
from ..axes import along, axis, integers, numpy_keywords
from ..dtypes import int64
from ..op import Operand, ShapeError
from ..shape import cat, expand, flatten, movedim, reshape, transpose, view

__all__ = [
    "broadcast_to", "concat", "concatenate", "cumprod", "diff", "hstack", "meshgrid", "narrow",
    "repeat_interleave", "roll", "swapaxes", "t", "tile", "unflatten", "vstack",
]  # fmt: skip

broadcast_to, concat, concatenate, swapaxes = expand, cat, cat, transpose


def read_only_copy(copy: Operand) -> Operand:
    """Where PyTorch gives a view and we a copy, a write must raise: it would be lost."""
    return expand(copy, 1, *copy.shape)[0]


def t(input: Operand) -> Operand:
    """A matrix's transpose. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise ShapeError(f"t: expected at most 2 axes, but got {input.shape}: use transpose()")
    return transpose(input, 0, -1)


@numpy_keywords
def narrow(input: Operand, dim: int, start: int, length: int) -> Operand:
    """A view of `length` elements along `dim`, from `start` on."""
    dim = axis(dim, input.ndim)
    size = input.shape[dim]
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise ShapeError(f"narrow: {length} elements from {start} on do not fit the size {size}")
    return input[along(dim, slice(first, first + length))]


def unflatten(input: Operand, dim: int, sizes: Sequence[int]) -> Operand:
    """Split one axis into several. One of their sizes may be -1."""
    dim = axis(dim, input.ndim)
    sizes = reshape(np.broadcast_to(0, input.shape[dim]), sizes).shape  # checks, and resolves -1
    return view(input, *input.shape[:dim], *sizes, *input.shape[dim + 1 :])


def unfold(input: Operand, dimension: int, size: int, step: int) -> Operand:
    """Sliding windows along an axis, each in a new last axis. It is a read-only copy."""
    dim = axis(dimension, input.ndim)
    if input.ndim == 0:
        return unfold(input[None], 0, size, step)[0]
    length = input.shape[dim]
    if not 0 <= size <= length or step < 1:
        raise ShapeError(f"unfold: windows of {size}, every {step}, do not fit the size {length}")
    places = np.arange(0, length - size + 1, step)[:, None] + np.arange(size)
    return read_only_copy(movedim(input[along(dim, places)], dim + 1, -1))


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
    return reshape(copies, [count * size for count, size in pairs])


def repeat(input: Operand, repeats: Any, *more: int) -> Operand:
    """`tile`, with a count for every axis."""
    if len(counts := integers((repeats, *more))) < input.ndim:
        raise ShapeError(f"repeat: expected a count for each axis of {input.shape}, got {counts}")
    return tile(input, counts)


@numpy_keywords
def repeat_interleave(input: Operand, repeats: Operand, dim: int | None = None) -> Operand:
    """Repeat each element along `dim` where it stands: all as often, or each by its own count."""
    if dim is None:
        input, dim = flatten(input), 0
    dim = axis(dim, input.ndim)
    size, counts = input.shape[dim], np.asarray(repeats)
    if counts.shape not in ((), (1,), (size,)) or counts.dtype.kind != "i" or np.any(counts < 0):
        raise ShapeError(f"repeat_interleave: expected 1 or {size} counts, but got {repeats}")
    return input[along(dim, np.repeat(np.arange(size), counts))]


def roll(input: Operand, shifts: Any, dims: Any = None) -> Operand:
    """Shift along `dims`, or as if flattened. What leaves at one end enters at the other."""
    if np.size(shifts) != np.size(dims):
        raise ShapeError(f"roll: expected one shift for each dim, but got {shifts} and {dims}")
    return np.roll(input, shifts, dims)


def hstack(tensors: Sequence[Operand]) -> Operand:
    """Join vectors end to end, or else along axis 1."""
    parts = [x if x.ndim else x[None] for x in tensors]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Operand]) -> Operand:
    """Join along axis 0, where a vector is a row."""
    return cat([x if x.ndim > 1 else reshape(x, 1, -1) for x in tensors])


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Operand, ...]:
    """Each vector spread over the grid of them all. "xy" swaps the first two axes."""
    vectors = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in vectors):
        shapes = [x.shape for x in vectors]
        raise ShapeError(f"meshgrid: expected vectors and 'ij' or 'xy', got {shapes}, {indexing!r}")
    shape, last = [len(flatten(x)) for x in vectors], len(vectors) - 1
    grids = [expand(flatten(x)[:, *[None] * (last - i)], shape) for i, x in enumerate(vectors)]
    return tuple(transpose(x, 0, 1) if indexing == "xy" and last else x for x in grids)


@numpy_keywords
def diff(
    input: Operand, n: int = 1, dim: int = -1, prepend: Operand = None, append: Operand = None
) -> Operand:
    """Each element minus the one before it along `dim`, n times over, with the ends joined on."""
    dim = axis(dim, input.ndim)
    if n:
        input = cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(n):
        after, before = input[along(dim, slice(1, None))], input[along(dim, slice(-1))]
        input = after != before if input.dtype == bool else after - before
    return input


@numpy_keywords
def cumprod(input: Operand, dim: int) -> Operand:
    """The running product along `dim`. Built from multiplications, so zeros are no special case."""
    dim, reach = axis(dim, input.ndim), 1
    result = clone(input) if input.dtype.kind == "f" else cast(clone(input), int64)
    while input.ndim and reach < input.shape[dim]:  # each round doubles how far back products go
        done, rest, earlier = (
            result[along(dim, part)] for part in (slice(reach), slice(reach, None), slice(-reach))
        )
        result, reach = cat([done, rest * earlier], dim), 2 * reach
    return result
