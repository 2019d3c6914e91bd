"""Slicing, padding and repeating. They are composed from other ops, so they need no `backward`."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..engine.arguments import along, axis, integers, plain_number
from ..engine.arrays import Array
from ..engine.copies import clone, not_a_view, view_of
from ..engine.errors import ShapeError
from ..engine.indexing import Index, index
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .operands import TensorLike
from .shape import cat, expand, flatten, movedim, reshape, transpose
from .windows import Sliding, Unfold

# Splitting and padding


_NUMPY_PAD_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _axis_to_cut(name: str, input: Operand, dim: int) -> int:
    if input.ndim == 0:
        raise ShapeError(f"{name}: a 0-d tensor has no axis to cut along")
    return axis(dim, input.ndim)


@public()
def split(
    tensor: Tensor, split_size: Any = None, dim: int = 0, *, split_size_or_sections: Any = None
) -> tuple[Tensor, ...]:
    """Views of the given sizes along `dim`. With one size, the last piece may be shorter.

    Example:

        >>> tg.arange(5).split(2)
        (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    split_size = split_size_or_sections if split_size is None else split_size  # PyTorch has both
    dim = _axis_to_cut("split", tensor, dim)
    length = tensor.shape[dim]
    if isinstance(split_size, Sequence):
        fits = sum(split_size) == length and min(split_size, default=0) >= 0
        edges = list(accumulate(split_size, initial=0))
    else:
        fits = split_size > 0 or split_size == length
        edges = [*range(0, max(length, 1), max(split_size, 1)), length]
    if not fits:
        raise ShapeError(f"split: pieces of {split_size} do not add up to the size {length}")
    return tuple(view_of(tensor, Index(along(dim, slice(*ends)))) for ends in pairwise(edges))


@public()
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim`; the last may be shorter.

    Example:

        >>> tg.arange(6).chunk(2)
        (tensor([0, 1, 2]), tensor([3, 4, 5]))
    """
    if chunks < 1:
        raise ValueError(f"chunk: expected at least 1 chunk, but got {chunks}")
    length = input.shape[_axis_to_cut("chunk", input, dim)]
    return split(input, math.ceil(length / chunks) if length else [0] * chunks, dim)


@public()
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """All the slices along `dim`, without that axis."""
    dim = _axis_to_cut("unbind", input, dim)
    return tuple(view_of(input, Index(along(dim, i))) for i in range(input.shape[dim]))


@public(method=False)
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad by (before, after) pairs, starting with the last axis. A negative amount removes
    elements.

    `mode` is "constant" (with `value`, or 0), "reflect", "replicate" or "circular".
    """
    value = plain_number(value, "pad: value")
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise ShapeError(f"pad: expected at most one pair per axis of {input.shape}, but got {pad}")
    if mode != "constant" and (mode not in _NUMPY_PAD_MODES or value):
        raise ValueError(
            f"pad: got mode={mode!r} and value={value}; expected 'constant', or without a value "
            f"one of {list(_NUMPY_PAD_MODES)}"
        )
    if mode == "circular" and min(pad, default=0) < 0:
        raise ValueError(f"pad: mode 'circular' cannot cut, but got {pad}: slice the input first")
    for dim, before, after in zip(reversed(range(input.ndim)), pad[::2], pad[1::2]):
        length = input.shape[dim]
        if length + min(before, 0) + min(after, 0) < 0:
            raise ShapeError(f"pad: ({before}, {after}) cuts more than the size {length}")
        added = max(before, 0), max(after, 0)
        if mode == "constant":
            shapes = [(*input.shape[:dim], n, *input.shape[dim + 1 :]) for n in added]
            left, right = (np.full(shape, value or 0, input.dtype) for shape in shapes)
        else:
            sources = np.pad(np.arange(length), added, _NUMPY_PAD_MODES[mode])
            ends = sources[: added[0]], sources[added[0] + length :]
            left, right = (index(input, along(dim, end)) for end in ends)
        input = cat([left, input, right], dim)
        if before < 0 or after < 0:
            kept = slice(max(-before, 0), input.shape[dim] + min(after, 0))
            input = not_a_view(index(input, along(dim, kept)))
    return input


@public()
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` elements along `dim`, from `start` on."""
    dim = axis(dim, input.ndim)
    size = input.shape[dim]
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise ShapeError(f"narrow: {length} elements from {start} on do not fit the size {size}")
    return input[along(dim, slice(first, first + length))]


@public(function=False)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Sliding windows along an axis, each in a new last axis."""
    dim = axis(dimension, input.ndim)
    if input.ndim == 0:
        return unfold(input[None], 0, size, step)[0]
    length = input.shape[dim]
    if not 0 <= size <= length or step < 1:
        raise ShapeError(f"unfold: windows of {size}, every {step}, do not fit the size {length}")
    count = (length - size) // step + 1
    before, after = input.shape[:dim], input.shape[dim + 1 :]

    def windows(x: Operand) -> Operand:
        if step == size:  # the windows lie side by side, so nothing needs copying
            x = x if count * size == length else index(x, along(dim, slice(count * size)))
            return movedim(reshape(x, *before, count, size, *after), dim + 1, -1)
        if 0 < size <= count:  # `Unfold` copies one element of every window at a time
            image = reshape(x, math.prod(before), length, math.prod(after))
            taps = Unfold((Sliding(length, count, size, step, 1, 0),))(image)
            return movedim(reshape(taps, *before, size, count, *after), dim, -1)
        places = step * np.arange(count)[:, None] + np.arange(size)
        return movedim(index(x, along(dim, places)), dim + 1, -1)

    return view_of(input, windows)


@public()
def diff(
    input: Tensor | Array,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | Array | None = None,
    append: Tensor | Array | None = None,
) -> Tensor:
    """The differences between neighbours along `dim`, taken n times.

    `prepend` and `append` are first joined to the two ends of the input.
    """
    dim = axis(dim, input.ndim)
    x: Operand = input
    if n:
        x = cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(n):
        after, before = x[along(dim, slice(1, None))], x[along(dim, slice(-1))]
        x = after != before if x.dtype == bool else after - before
    return x


# Repeating and shifting


@public()
def tile(input: Tensor, dims: Any, *more: int) -> Tensor:
    """Repeat the whole tensor. `dims` gives the number of copies along each of the last axes."""
    counts = integers((dims, *more))
    if min(counts, default=0) < 0:
        raise ShapeError(f"a number of repeats cannot be negative, but got {counts}")
    ndim = max(len(counts), input.ndim)
    pairs = list(
        zip((1,) * (ndim - len(counts)) + counts, (1,) * (ndim - input.ndim) + input.shape)
    )
    spaced = reshape(input, [n for _, size in pairs for n in (1, size)])
    copies = clone(expand(spaced, [n for pair in pairs for n in pair]))
    return not_a_view(reshape(copies, [count * size for count, size in pairs]))


@public(function=False)
def repeat(input: Tensor, repeats: Any, *more: int) -> Tensor:
    """`tile`, with a count for every axis."""
    if len(counts := integers((repeats, *more))) < input.ndim:
        raise ShapeError(f"repeat: expected a count for each axis of {input.shape}, got {counts}")
    return tile(input, counts)


@public()
def repeat_interleave(
    input: Tensor, repeats: TensorLike | Sequence[int], dim: int | None = None
) -> Tensor:
    """Repeat each element along `dim`, so that [1, 2] becomes [1, 1, 2, 2] for `repeats=2`.

    `repeats` is one count for all elements, or a count for each element.
    """
    if dim is None:
        input, dim = flatten(input), 0
    dim = axis(dim, input.ndim)
    size, counts = input.shape[dim], np.asarray(repeats)
    if counts.shape not in ((), (1,), (size,)) or counts.dtype.kind != "i" or np.any(counts < 0):
        raise ShapeError(f"repeat_interleave: expected 1 or {size} counts, but got {repeats}")
    return input[along(dim, np.repeat(np.arange(size), counts.astype(np.intp)))]


@public()
def roll(input: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Shift the elements along `dims`. Those that leave at one end come back at the other.

    Without `dims`, the tensor is shifted as if it were flattened.
    """
    if np.size(shifts) != np.size(dims):
        raise ShapeError(f"roll: expected one shift for each dim, but got {shifts} and {dims}")
    if dims is None:
        return not_a_view(reshape(roll(flatten(input), shifts, 0), input.shape))
    for shift, dim in zip(np.ravel(shifts), np.ravel(dims)):
        dim = axis(dim, input.ndim)
        cut = -int(shift) % max(input.shape[dim], 1)
        head, tail = (index(input, along(dim, part)) for part in (slice(cut), slice(cut, None)))
        input = cat([tail, head], dim)
    return input


@public(method=False)
def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Coordinate grids, one for each vector. `indexing="xy"` swaps the first two axes."""
    vectors = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in vectors):
        shapes = [x.shape for x in vectors]
        raise ShapeError(f"meshgrid: expected vectors and 'ij' or 'xy', got {shapes}, {indexing!r}")
    shape, last = [len(flatten(x)) for x in vectors], len(vectors) - 1
    grids = [expand(flatten(x)[:, *[None] * (last - i)], shape) for i, x in enumerate(vectors)]
    return tuple(transpose(x, 0, 1) if indexing == "xy" and last else x for x in grids)
