"""Shapes and axes. As in NumPy, these give views."""

from typing import Any

import numpy as np

from .. import ops
from ..engine.arguments import Dims, listed_axes
from ..engine.arrays import placeholder
from ..engine.copies import clone
from ..engine.indexing import index
from ..engine.op import Operand
from ..engine.registry import Function


def _reshape(a: Operand, shape: Any, order: str = "C") -> Operand:
    sizes = np.ravel(shape).tolist()
    if order == "F":
        return ops.reshape(a.T, sizes[::-1]).T
    return ops.reshape(a, sizes) if order == "C" else NotImplemented  # "A" depends on strides


def _ravel(a: Operand, order: str = "C") -> Operand:
    if order != "C":
        return _ravel(a.T) if order == "F" else NotImplemented
    return ops.flatten(a if a.is_contiguous() else clone(a))


def _reshaped(function: Function, a: Operand, *settings: Any) -> Operand:
    """Apply a function that only adds or drops axes of size 1. NumPy works out the new shape."""
    return np.reshape(a, function(placeholder(np.shape(a)), *settings).shape)


def _at_least(function: Function) -> Function:
    def padded(*arys: Operand) -> Any:
        results = tuple(_reshaped(function, a) for a in arys)
        return results[0] if len(arys) == 1 else results

    return padded


def _permuted(function: Function, a: Operand, *settings: Any) -> Operand:
    """Apply a function that only reorders axes.

    We run it on a placeholder whose axis i has size i. The new shape is then the permutation.
    """
    return ops.permute(a, function(placeholder(tuple(range(a.ndim))), *settings).shape)


def _flip(m: Operand, axis: Dims = None) -> Operand:
    dims = listed_axes(axis, m.ndim)
    return index(m, (*(slice(None, None, -1 if i in dims else 1) for i in range(m.ndim)), ...))


def _rot90(m: Operand, k: int = 1, axes: Any = (0, 1)) -> Operand:
    first, second = listed_axes(tuple(axes), m.ndim)
    for _ in range(k % 4):
        m = ops.transpose(_flip(m, second), first, second)
    return m


def _broadcast_arrays(*args: Operand) -> tuple[Operand, ...]:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(np.broadcast_to(x, shape) for x in args)


TABLE: dict[Any, Function] = {
    np.reshape: _reshape,
    np.ravel: _ravel,
    np.squeeze: lambda a, axis=None: _reshaped(np.squeeze, a, axis),
    np.expand_dims: lambda a, axis: _reshaped(np.expand_dims, a, axis),
    **{pad: _at_least(pad) for pad in (np.atleast_1d, np.atleast_2d, np.atleast_3d)},
    np.transpose: lambda a, axes=None: _permuted(np.transpose, a, axes),
    np.matrix_transpose: lambda x: x.mT,
    np.swapaxes: lambda a, axis1, axis2: ops.transpose(a, axis1, axis2),
    np.moveaxis: lambda a, source, destination: _permuted(np.moveaxis, a, source, destination),
    np.rollaxis: lambda a, axis, start=0: _permuted(np.rollaxis, a, axis, start),
    np.broadcast_to: lambda array, shape: ops.expand(array, shape),
    np.broadcast_arrays: _broadcast_arrays,
    np.flip: _flip,
    np.flipud: lambda m: _flip(m, 0),
    np.fliplr: lambda m: _flip(m, 1),
    np.rot90: _rot90,
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: ops.diagonal(a, offset, axis1, axis2),
}
