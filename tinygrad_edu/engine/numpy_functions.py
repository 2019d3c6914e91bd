"""NumPy's functions in terms of our ops, each with NumPy's arguments and meaning."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..ops.axes import along, axes, listed_axes
from ..ops.copies import Cast, cast, clone
from ..ops.dtypes import bool_, float64
from ..ops.indexing import index
from ..ops.levels import Followed
from ..ops.norms import Norm
from ..ops.op import Operand
from ..ops.reductions import Sum, count_of
from ..ops.registry import UFUNCS
from ..ops.shape import placeholder
from .numpy_promotion import alike

Function = Callable[..., Operand]


UFUNCS[np.exp2] = lambda x: 2.0**x


def _reduction(reduce: Function) -> Function:
    def function(a: Operand, axis: Any = None, *, keepdims: bool = False) -> Operand:
        # To NumPy an empty tuple means no axes, and to PyTorch all of them.
        return reduce(a[None], 0) if axis == () else reduce(a, axis, keepdims)

    return function


def _floats(a: Operand) -> Operand:
    return cast(a, float64) if a._stands_for_array and a.dtype.kind != "f" else a


def _spread(root: bool) -> Function:
    def function(a: Operand, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Operand:
        a, dims = _floats(a), listed_axes(axis, a.ndim)
        centred, freedom = a - np.mean(a, dims, keepdims=True), max(count_of(a, dims) - ddof, 0)
        if root:
            return Norm(dims, keepdims, freedom)(centred)
        return Sum(dims, keepdims)(centred * centred) / freedom

    return function


def _norm(x: Operand, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Operand:
    if ord not in (None, "fro") and len(axes(axis, x.ndim)) != 1:
        raise NotImplementedError(f"numpy.linalg.norm of a matrix with ord={ord} is not supported")
    return ops.norm(_floats(x), ord, axis, keepdims)


def _dot(a: Operand, b: Operand) -> Operand:
    a, b = alike(a, b)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b
    if b.ndim <= 2:
        return ops.matmul(a, b)
    columns = ops.flatten(ops.movedim(b, -2, 0), 1)
    return ops.reshape(ops.matmul(a, columns), *a.shape[:-1], *b.shape[:-2], b.shape[-1])


def _concatenate(arrays: Any, axis: int | None = 0) -> Operand:
    parts = alike(*arrays)
    return ops.cat(list(map(ops.flatten, parts))) if axis is None else ops.cat(parts, axis)


def _split(ary: Operand, indices_or_sections: Any, axis: int = 0) -> list[Operand]:
    places = np.split(np.arange(ary.shape[axis]), indices_or_sections)
    cuts = [slice(run[0], run[-1] + 1) if len(run) else slice(0) for run in places]
    return [ary[along(axis % ary.ndim, cut)] for cut in cuts]


def _expand_dims(a: Operand, axis: Any) -> Operand:
    return ops.reshape(a, np.expand_dims(placeholder(a.shape), axis).shape)


def _rearranged(function: Function) -> Function:
    """For a function that only moves elements: run it on their positions, then look those up."""

    def plain(setting: Any) -> Any:
        return np.asarray(setting) if hasattr(setting, "shape") else setting

    def rearrange(a: Operand, *args: Any, **kwargs: Any) -> Operand:
        settings = {name: plain(setting) for name, setting in kwargs.items()}
        positions = np.arange(math.prod(a.shape)).reshape(a.shape)
        picked = function(positions, *map(plain, args), **settings)
        return index(ops.flatten(a), picked) if np.ndim(picked) else clone(ops.flatten(a)[picked])

    return rearrange


def _truth(x: Operand) -> Operand:
    return x if getattr(x, "dtype", None) == bool_ else np.not_equal(x, 0)


def _clip(
    a: Operand, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    a, *given = alike(a, *(bound for bound in bounds if bound is not None))
    low, high = (None if bound is None else given.pop(0) for bound in bounds)
    return clone(a) if low is None and high is None else ops.clamp(a, low, high)


def _ravel(a: Operand, order: str = "C") -> Operand:
    if order != "C":
        raise NotImplementedError(f"ravel with order={order!r} is not supported: transpose first")
    return ops.flatten(a if a.is_contiguous() else clone(a))


def _flip(m: Operand, axis: Any = None) -> Operand:
    dims = listed_axes(axis, m.ndim)
    return index(m, (*(slice(None, None, -1 if i in dims else 1) for i in range(m.ndim)), ...))


def _moveaxis(a: Operand, source: Any, destination: Any) -> Operand:
    numbered = placeholder(tuple(range(a.ndim)))  # axis i has size i, so the shape tells the order
    return ops.permute(a, np.moveaxis(numbered, source, destination).shape)


def _filled(a: Operand, fill_value: Operand, dtype: Any = None, *, shape: Any = None) -> Operand:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    if isinstance(fill_value, Followed):
        return clone(np.broadcast_to(cast(fill_value, dtype), shape))
    return np.full(shape, fill_value, dtype)


_MOVERS = np.take, np.take_along_axis, np.repeat, np.tile, np.roll
NUMPY_FUNCTIONS: dict[Any, Function] = {
    np.sum: _reduction(ops.sum),
    np.mean: _reduction(ops.mean),
    np.prod: _reduction(ops.prod),
    np.max: _reduction(ops.amax),
    np.amax: _reduction(ops.amax),
    np.min: _reduction(ops.amin),
    np.amin: _reduction(ops.amin),
    np.argmax: _reduction(ops.argmax),
    np.argmin: _reduction(ops.argmin),
    np.any: _reduction(ops.any),
    np.all: _reduction(ops.all),
    np.var: _spread(root=False),
    np.std: _spread(root=True),
    np.linalg.norm: _norm,
    np.cumsum: lambda a, axis=None: ops.cumsum(ops.flatten(a) if axis is None else a, axis or 0),
    np.trace: lambda a, offset=0: ops.sum(np.diagonal(a, offset), -1),
    np.dot: _dot,
    np.outer: lambda a, b: ops.einsum("i,j->ij", *map(np.ravel, alike(a, b))),
    np.einsum: lambda equation, *operands, optimize=False: ops.einsum(equation, *alike(*operands)),
    np.where: lambda condition, x, y: ops.where(_truth(condition), *alike(x, y)),
    np.clip: _clip,
    np.round: lambda a, decimals=0: ops.round(a, decimals=decimals),
    np.tril: lambda m, k=0: ops.tril(m, k),
    np.triu: lambda m, k=0: ops.triu(m, k),
    np.diag: lambda v, k=0: ops.diag(v, k),
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: ops.diagonal(a, offset, axis1, axis2),
    np.copy: lambda a: Cast(a.dtype)(a),
    np.astype: lambda x, dtype: Cast(dtype)(x),
    np.reshape: lambda a, shape: ops.reshape(a, shape),
    np.ravel: _ravel,
    np.squeeze: lambda a, axis=None: ops.reshape(a, placeholder(a.shape).squeeze(axis).shape),
    np.expand_dims: _expand_dims,
    np.transpose: lambda a, axes=None: a.T if axes is None else ops.permute(a, list(axes)),
    np.swapaxes: lambda a, axis1, axis2: ops.transpose(a, axis1, axis2),
    np.moveaxis: _moveaxis,
    np.broadcast_to: lambda array, shape: ops.expand(array, shape),
    np.flip: _flip,
    np.concatenate: _concatenate,
    np.stack: lambda arrays, axis=0: ops.stack(alike(*arrays), axis),
    np.split: _split,
    np.shape: lambda a: tuple(a.shape),
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(placeholder(a.shape), axis),
    **{make: make for make in (np.zeros, np.ones, np.empty, np.full, np.eye, np.arange)},  # like=
    np.zeros_like: lambda a, dtype=None, *, shape=None: _filled(a, 0, dtype, shape=shape),
    np.empty_like: lambda a, dtype=None, *, shape=None: _filled(a, 0, dtype, shape=shape),
    np.ones_like: lambda a, dtype=None, *, shape=None: _filled(a, 1, dtype, shape=shape),
    np.full_like: _filled,
    **{mover: _rearranged(mover) for mover in _MOVERS},
}

# Their answers carry no gradient, so NumPy itself can give them.
INSPECTORS = {
    *(np.result_type, np.iscomplexobj, np.shares_memory),
    *(np.allclose, np.isclose, np.array_equal, np.argsort, np.nonzero, np.count_nonzero),
}
