"""Reading and writing at integer indices along one axis: `gather`, `scatter` and others.

Unlike in `x[i]`, an index may not be negative here, except in `index_fill` and
`take_along_dim`.
"""

import math

import numpy as np

from ..engine import indexing
from ..engine.arguments import along, axis, is_plain
from ..engine.arrays import Array
from ..engine.copies import cast, not_a_view
from ..engine.dtypes import DType, int64, new_array
from ..engine.errors import ShapeError
from ..engine.families import Elementwise
from ..engine.indexing import getitem, put, scattered
from ..engine.keys import Key
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from ..engine.traits import IndexedGrad
from .operands import TensorLike
from .shape import expand, flatten, reshape


class CheckedIds(Elementwise):
    """Check that all indices are between 0 and size - 1, and return a copy of them as int64."""

    promotes = "none"

    def __init__(self, what: str, size: int) -> None:
        self.what, self.size = what, size

    def forward(self, ids: Array) -> Array:
        if ids.dtype.kind not in "iu":
            raise TypeError(
                f"{self.what} must be an integer, but got {ids.dtype}: convert with .long()"
            )
        checked = ids.astype(int64)
        # As an unsigned integer a negative index is huge, so one comparison checks both limits.
        if checked.view(np.uint64).max(initial=0) >= self.size and ids.size:
            outside = ids[(ids < 0) | (ids >= self.size)]
            raise IndexError(
                f"{self.what} {outside[0]} is out of range for size {self.size}: "
                f"expected 0 to {self.size - 1}"
            )
        return checked


def key_along(name: str, input: Operand, dim: int, ids: Operand) -> Key:
    """The NumPy index of the elements that `gather` reads."""
    dim, shape = axis(dim, input.ndim), ids.shape or (1,)
    if len(shape) != input.ndim or any(
        n > size and i != dim for i, (n, size) in enumerate(zip(shape, input.shape))
    ):
        raise ShapeError(
            f"{name}: an index of shape {ids.shape} for an input of shape {input.shape}: it "
            f"needs as many axes, and may be larger only along dim {dim}"
        )
    key: list[Operand] = list(np.indices(shape, sparse=True))
    key[dim] = CheckedIds(f"{name}: index", input.shape[dim])(ids)
    return tuple(key)


# Reading


@public()
def gather(input: Tensor | Array, dim: int, index: Tensor | Array) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
    input = input if input.ndim else input.reshape(1)
    return indexing.index(input, key_along("gather", input, dim, index))


@public(method=False)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Turn each index into an int64 vector with a 1 at that index, and zeros elsewhere.

    The vectors lie along a new last axis. By default their length is the largest index plus 1.
    """
    if num_classes == -1:
        num_classes = int(np.max(tensor)) + 1 if math.prod(tensor.shape) else 1
    ids = CheckedIds("one_hot: id", num_classes)(tensor)
    zeros = np.broadcast_to(np.zeros((), int64), (*ids.shape, num_classes))
    return put(zeros, (*np.indices(ids.shape, sparse=True), ids), np.ones((), int64))


@public()
def masked_select(input: Tensor, mask: Tensor | Array) -> Tensor:
    """A vector of the elements where `mask` is True. The two broadcast."""
    if mask.dtype != bool:
        raise TypeError(f"masked_select: the mask must be boolean, but got {mask.dtype}")
    shape = np.broadcast_shapes(input.shape, mask.shape)
    return getitem(expand(input, shape), expand(mask, shape))


def _slices_at(name: str, input: Operand, dim: int, ids: Operand) -> Key:
    if ids.ndim > 1 or input.ndim == 0:
        raise ShapeError(f"{name}: expected a vector of indices into an axis of {input.shape}")
    dim = axis(dim, input.ndim)
    return along(dim, CheckedIds(f"{name}: index", input.shape[dim])(ids).reshape(-1))


@public()
def index_select(input: Tensor, dim: int, index: Tensor | Array) -> Tensor:
    """The slices along `dim` that `index` names."""
    return indexing.index(input, _slices_at("index_select", input, dim, index))


# Writing. Each function returns a changed copy of its input.


@public(in_place=True)
def index_add(
    input: Tensor | Array,
    dim: int,
    index: Tensor | Array,
    source: Tensor | Array,
    *,
    alpha: float = 1,
) -> Tensor:
    """Add alpha · source[i] to the slice index[i] along `dim`. Repeated indices add up."""
    key, shape = _slices_at("index_add", input, dim, index), list(input.shape)
    shape[dim] = math.prod(index.shape)
    if source.shape != tuple(shape):
        raise ShapeError(
            f"index_add: expected a source of shape {tuple(shape)}, got {source.shape}"
        )
    return input + scattered(
        input.shape, [IndexedGrad(key, source if is_plain(alpha, 1) else source * alpha)]
    )


@public(in_place=True)
def index_fill(input: Tensor, dim: int, index: Tensor | Array, value: TensorLike) -> Tensor:
    """`input` with one value in the slices along `dim` that `index` names."""
    if input.ndim == 0:
        return index_fill(input[None], dim, index, value)[0]
    size = input.shape[axis(dim, input.ndim)]
    key = _slices_at("index_fill", input, dim, index + size * (index < 0))  # -1 is the last
    return put(input, key, _single("index_fill", value, input.dtype))


def _single(name: str, value: Operand, dtype: DType) -> Operand:
    if np.ndim(value):
        raise ShapeError(f"{name}: expected one value, but got shape {np.shape(value)}")
    return cast(value, dtype) if hasattr(value, "dtype") else new_array(value, dtype)


def values_for(name: str, index: Operand, src: Operand) -> Operand:
    """The part of `src` that has the shape of `index`."""
    if src.ndim != index.ndim or any(n > size for n, size in zip(index.shape, src.shape)):
        raise ShapeError(f"{name}: src of shape {src.shape} must cover the index's {index.shape}")
    return src[tuple(map(slice, index.shape))]


@public(in_place=True)
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor | Array,
    src: TensorLike | None = None,
    *,
    value: TensorLike | None = None,
) -> Tensor:
    """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
    if (src is None) == (value is None):
        raise TypeError("scatter: give either src or value")
    if input.ndim == 0:
        return scatter(input[None], dim, index, src, value=value)[0]
    key = key_along("scatter", input, dim, index)
    values: Operand = value if src is None else src
    if not np.ndim(values):
        return put(input, key, _single("scatter", values, input.dtype))
    values = cast(values_for("scatter", index, values), input.dtype)
    # The backward pass uses the key five times, so it pays to make it one index into a vector.
    places = sum(ids * math.prod(input.shape[i + 1 :]) for i, ids in enumerate(key))
    return not_a_view(reshape(put(flatten(input), (places,), values), input.shape))


@public(in_place=True)
def scatter_add(input: Tensor, dim: int, index: Tensor | Array, src: Tensor | Array) -> Tensor:
    """Like `scatter`, but it adds the values to `input`. Repeated indices add up."""
    if input.ndim == 0:
        return scatter_add(input[None], dim, index, src)[0]
    key = key_along("scatter_add", input, dim, index)
    return input + scattered(input.shape, [IndexedGrad(key, values_for("scatter_add", index, src))])


@public()
def take_along_dim(input: Tensor, indices: Tensor | Array, dim: int | None = None) -> Tensor:
    """Like `gather`, but the other axes broadcast. Without `dim`, both tensors are flattened."""
    if dim is None:
        return take_along_dim(input.reshape(-1), indices.reshape(-1), 0)
    if input.ndim != indices.ndim or input.ndim == 0:
        raise ShapeError(
            f"take_along_dim: indices of shape {indices.shape} for an input of shape "
            f"{input.shape}: expected the same number of axes, and at least one"
        )
    dim = axis(dim, input.ndim)
    others = np.broadcast_shapes(*(x.shape[:dim] + x.shape[dim + 1 :] for x in (input, indices)))
    input, ids = (expand(x, (*others[:dim], -1, *others[dim:])) for x in (input, indices))
    return gather(input, dim, ids + input.shape[dim] * (ids < 0))  # -1 is the last
