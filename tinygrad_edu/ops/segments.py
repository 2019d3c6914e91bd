"""`scatter_reduce`, and the reductions of segments that it is built from.

A segment is all the elements of a vector that have the same id.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.copies import cast, keep, not_a_view
from ..engine.families import Example, Flags, as_batch
from ..engine.indexing import index as pick
from ..engine.indexing import scattered
from ..engine.op import Op, Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from ..engine.traits import IndexedGrad
from .gathering import key_along, values_for
from .masking import where
from .scans import associative_scan
from .shape import cat, flatten, flip, reshape
from .sorting import argsort


def segment_sum(values: Operand, ids: Operand, count: int) -> Operand:
    """The sum of each of `count` segments."""
    return scattered((count,), [IndexedGrad((ids,), values)])


def segment_sizes(ids: Operand, count: int) -> Operand:
    """The number of elements in each of `count` segments."""
    return segment_sum(np.ones(ids.shape, np.int64), ids, count)


def _products_before(x: Operand, ids: Operand) -> Operand:
    """For each element, the product of the earlier ones in its segment. The ids must be sorted."""

    def multiply(left: Sequence[Operand], right: Sequence[Operand]) -> Sequence[Operand]:
        return right[0], where(left[0] == right[0], left[1], 1) * right[1]

    previous = cat([np.ones(1, x.dtype), where(ids[1:] == ids[:-1], x[:-1], 1)])
    return associative_scan(multiply, (ids, previous))[1]


def _products_of_others(x: Operand, ids: Operand) -> Operand:
    """For each element, the product of the others in its segment. It needs no division."""
    order = argsort(ids)
    x, ids = pick(x, order), pick(ids, order)
    before, after = _products_before(x, ids), flip(_products_before(flip(x, 0), flip(ids, 0)), 0)
    return segment_sum(before * after, order, len(order))  # this undoes the sorting


class SegmentReduction(Op):
    """An op that combines the elements of each of `count` segments into one."""

    promotes = "none"
    count: int

    def batch(self, size: int, batched: Flags, x: Operand, ids: Operand) -> Operand:
        ids = ids + self.count * np.arange(size)[:, None]  # each example gets its own segments
        op = copy.copy(self)
        op.count = size * self.count
        return op(flatten(as_batch(x, batched[0], size)), flatten(ids)).reshape(size, self.count)


class SegmentProduct(SegmentReduction):
    """yⱼ is the product of the xᵢ whose id is j, so dyⱼ/dxᵢ is the product of the others."""

    def __init__(self, count: int) -> None:
        self.count = count

    def forward(self, x: Array, ids: Array) -> Array:
        out = np.ones(self.count, x.dtype)
        np.multiply.at(out, ids, x)
        return out

    def backward(self, grad: Array, out: Array, x: Array, ids: Array) -> Sequence[Gradient]:
        if type(out) is not np.ndarray:  # a traced pass cannot choose by the values
            return pick(grad, ids) * _products_of_others(x, ids), None
        # y / xᵢ is much faster, but it is wrong if y is 0, has underflowed or is not finite.
        others = out[ids] / x
        can_divide = np.isfinite(out) & (abs(out) >= np.finfo(x.dtype).tiny)
        if not can_divide.all() and (rest := np.flatnonzero(~can_divide[ids])).size:
            others[rest] = _products_of_others(x[rest], ids[rest])
        return pick(grad, ids) * others, None

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats((draw.size(1),))
        return cls(3), [x, draw.ids(x.shape, 3)]


class SegmentExtreme(SegmentReduction):
    """yⱼ is the largest or smallest xᵢ whose id is j. Ties share the gradient equally."""

    def __init__(self, extreme: np.ufunc, count: int) -> None:
        self.extreme, self.count = extreme, count

    def forward(self, x: Array, ids: Array) -> Array:
        out = np.zeros(self.count, x.dtype)
        out[ids] = x  # each segment starts from one of its own elements
        self.extreme.at(out, ids, x)
        return out

    def backward(self, grad: Array, out: Array, x: Array, ids: Array) -> Sequence[Gradient]:
        is_extreme = (x == pick(out, ids)) | np.isnan(x)
        ties = segment_sum(cast(is_extreme, x.dtype), ids, self.count)
        return keep(pick(grad, ids) / pick(ties, ids), is_extreme), None

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats((draw.size(1),))
        return cls(draw.pick(np.maximum, np.minimum), 3), [x, draw.ids(x.shape, 3)]


_REDUCTIONS = "sum", "prod", "mean", "amax", "amin"


@public(in_place=True)
def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor | Array,
    src: Tensor | Array,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Like `scatter`, but all the values that reach one place are combined.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". The old value of that place is among the
    combined values if `include_self` is set. Ties for an extreme share the gradient equally.

    Example:

        >>> groups, values = tg.tensor([0, 0, 1]), tg.tensor([1.0, 3.0, 5.0])
        >>> tg.zeros(3).scatter_reduce(0, groups, values, "mean", include_self=False)
        tensor([2., 5., 0.])
    """
    if reduce not in _REDUCTIONS:
        raise ValueError(f"scatter_reduce: reduce must be one of {_REDUCTIONS}, but got {reduce!r}")
    shape, size = input.shape, int(np.prod(input.shape))
    input = input if input.ndim else input[None]
    index, src = (x if x.ndim else x[None] for x in (index, src))
    own_ids, own = np.arange(size), flatten(input)
    key = key_along("scatter_reduce", input, dim, index)
    src_ids = flatten(pick(own_ids.reshape(input.shape), key))
    if not include_self:  # the old values that are left out go to one extra segment
        is_replaced = segment_sizes(src_ids, size) > 0
        one = np.ones((), own.dtype)  # a product of ones has a gradient that is quick to compute
        own_ids, own = where(is_replaced, size, own_ids), where(is_replaced, one, own)
    ids, count = cat([own_ids, src_ids]), size + 1
    values = cat([own, cast(flatten(values_for("scatter_reduce", index, src)), input.dtype)])

    if reduce in ("amax", "amin"):
        result = SegmentExtreme(np.maximum if reduce == "amax" else np.minimum, count)(values, ids)
    elif reduce == "prod":
        result = SegmentProduct(count)(values, ids) if size else values
    else:
        result = segment_sum(values, ids, count)
    result = result[:size]
    if reduce == "mean":
        sizes = segment_sizes(ids, count)[:size]
        result = result / cast(sizes, input.dtype) if input.dtype.kind == "f" else result // sizes
    return not_a_view(reshape(cast(result, input.dtype), shape))
