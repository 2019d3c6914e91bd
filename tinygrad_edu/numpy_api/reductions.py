"""Sums, statistics and differences."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.arguments import Dims, along, listed_axes, plain_number
from ..engine.copies import cast, keep, not_a_view
from ..engine.op import Operand
from ..engine.registry import Function
from ..ops.reductions import Norm, Sum, count_of
from .elementwise import as_mask
from .promotion import as_floats, in_dtype, promoted


def reduction(reduce: Function) -> Function:
    """Give one of our reductions NumPy's arguments."""

    def function(a: Operand, axis: Dims = None, *, keepdims: bool = False) -> Operand:
        # To NumPy an empty tuple means no axes, and to PyTorch all of them.
        no_axes = isinstance(axis, tuple) and not axis
        return reduce(a[None], 0) if no_axes else reduce(a, axis, keepdims)

    return function


def _total(reduce: Function, combine: np.ufunc) -> Function:
    """Make `np.sum` or `np.prod`."""

    def function(
        a: Operand,
        axis: Dims = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Operand = None,
        where: Operand = True,
    ) -> Operand:
        a = in_dtype(a, dtype)
        a = a if where is True else np.where(where, a, np.array(combine.identity, a.dtype))
        total = in_dtype(reduction(reduce)(a, axis, keepdims=keepdims), dtype)
        return total if initial is None else cast(combine(total, initial), total.dtype)

    return function


def _extremum(reduce: Function, combine: np.ufunc) -> Function:
    """Make `np.max` or `np.min`."""

    def function(
        a: Operand,
        axis: Dims = None,
        *,
        keepdims: bool = False,
        initial: Operand = None,
        where: Operand = True,
    ) -> Operand:
        if initial is None:
            return (
                reduction(reduce)(a, axis, keepdims=keepdims) if where is True else NotImplemented
            )
        if count_of(a, listed_axes(axis, a.ndim)) == 0:
            return np.full_like(np.sum(a, axis, keepdims=keepdims), initial, a.dtype)
        joined = cast(combine(np.where(where, a, initial), initial), a.dtype)
        return reduction(reduce)(joined, axis, keepdims=keepdims)

    return function


def _count(a: Operand, axis: Dims, keepdims: bool, where: Operand) -> Operand:
    if where is True:
        return count_of(a, listed_axes(axis, a.ndim))
    return np.sum(np.broadcast_to(where, a.shape), axis, a.dtype, keepdims=keepdims)


def _mean(
    a: Operand,
    axis: Dims = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: Operand = True,
) -> Operand:
    total = np.sum(a := as_floats(in_dtype(a, dtype)), axis, keepdims=keepdims, where=where)
    return in_dtype(total / _count(a, axis, keepdims, where), dtype)


def _variance(root: bool) -> Function:
    """Make `np.var`, or `np.std` with `root`."""

    def function(
        a: Operand,
        axis: Dims = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Operand = True,
    ) -> Operand:
        a, dims = as_floats(in_dtype(a, dtype)), listed_axes(axis, a.ndim)
        centred = a - np.mean(a, dims, keepdims=True, where=where)
        centred = centred if where is True else keep(centred, as_mask(where))
        count = _count(a, dims, keepdims, where)
        degrees_of_freedom = count - plain_number(ddof, "var and std: ddof")
        degrees_of_freedom = abs(degrees_of_freedom * (degrees_of_freedom > 0))  # at least 0
        if root and where is True:
            return Norm(dims, keepdims, degrees_of_freedom)(centred)
        if root:  # the count is then an array, which cannot be a setting
            return Norm(dims, keepdims)(centred) / np.sqrt(degrees_of_freedom)
        return Sum(dims, keepdims)(centred * centred) / degrees_of_freedom

    return function


def _average(
    a: Operand, axis: Dims = None, weights: Operand = None, *, keepdims: bool = False
) -> Operand:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    a, weights = map(as_floats, promoted(a, weights))
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (a.shape[axis],):
            return NotImplemented
        weights = np.broadcast_to(weights[:, *[None] * (a.ndim - 1 - axis % a.ndim)], a.shape)
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _cumulative(accumulate: Function) -> Function:
    def function(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Operand:
        a = in_dtype(ops.flatten(a) if axis is None else a, dtype)
        return in_dtype(accumulate(a, axis or 0), dtype)

    return function


def _diff(
    a: Operand, n: int = 1, axis: int = -1, prepend: Operand = None, append: Operand = None
) -> Operand:
    if n <= 0:
        return NotImplemented if n else a
    edge = list(np.shape(a))
    edge[axis] = 1
    parts = [
        x if np.ndim(x) else np.broadcast_to(x, edge) for x in (prepend, a, append) if x is not None
    ]
    return ops.diff(np.concatenate(parts, axis), n, axis)


def _gradient(f: Operand, *varargs: Any, axis: Dims = None, edge_order: int = 1) -> Operand:
    f, dims = as_floats(f), listed_axes(axis, f.ndim)
    steps = varargs if len(varargs) > 1 else (varargs or (1,)) * len(dims)
    derivatives = [
        _finite_differences(f, dim, step, edge_order) for dim, step in zip(dims, steps, strict=True)
    ]
    return derivatives[0] if len(derivatives) == 1 else tuple(derivatives)


def _finite_differences(f: Operand, dim: int, step: Any, edge_order: Any) -> Operand:
    """`np.gradient` along one axis.

    Each finite difference is a weighted sum of three neighbours. To find the weights, we let NumPy
    differentiate three signals, each of which is 1 at every third position and 0 elsewhere.
    """
    positions, width = np.arange(f.shape[dim]), min(f.shape[dim], 3)
    neighbours = np.clip(positions - 1, 0, len(positions) - width)[:, None] + np.arange(width)
    spacing, unit = (np.asarray(step), 1) if np.ndim(step) else (1, step)
    responses = np.gradient(np.eye(3)[positions % 3], spacing, axis=0, edge_order=edge_order)
    weights = np.take_along_axis(responses, neighbours % 3, 1).astype(f.dtype)
    terms = keep(np.moveaxis(f, dim, -1)[..., neighbours], weights != 0) * weights
    return not_a_view(np.moveaxis(cast(np.sum(terms, -1) / unit, f.dtype), -1, dim))


def _median(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Operand:
    if isinstance(axis, tuple | list) or 0 in a.shape:
        return NotImplemented
    ordered = np.sort(a, axis)
    dim = (axis or 0) % ordered.ndim
    size = ordered.shape[dim]
    middle = np.mean(ordered[along(dim, slice((size - 1) // 2, size // 2 + 1))], dim)
    middle = np.where(np.any(a != a, axis), np.nan, middle)
    return not_a_view(np.expand_dims(middle, listed_axes(axis, a.ndim))) if keepdims else middle


TABLE: dict[Any, Function] = {
    np.sum: _total(ops.sum, np.add),
    np.prod: _total(ops.prod, np.multiply),
    **dict.fromkeys([np.max, np.amax], _extremum(ops.amax, np.maximum)),
    **dict.fromkeys([np.min, np.amin], _extremum(ops.amin, np.minimum)),
    np.ptp: reduction(lambda *args: ops.amax(*args) - ops.amin(*args)),
    np.mean: _mean,
    np.average: _average,
    np.median: _median,
    np.var: _variance(root=False),
    np.std: _variance(root=True),
    np.cumsum: _cumulative(ops.cumsum),
    np.cumprod: _cumulative(ops.cumprod),
    np.diff: _diff,
    np.gradient: _gradient,
}
