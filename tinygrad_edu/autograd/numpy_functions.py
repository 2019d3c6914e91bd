"""NumPy's functions in terms of our ops, each with NumPy's arguments and meaning."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..ops import more
from ..ops.arithmetic import Cast, Staircase
from ..ops.axes import along, axes
from ..ops.dtypes import Array, new_array
from ..ops.op import Discrete, Op, Operand

Function = Callable[..., Operand]


class _Curve(Op):
    """y = f(x) for one of NumPy's functions f, given with its slope dy/dx."""

    promotes = "to_float"

    def __init__(self, function: np.ufunc, slope: Function) -> None:
        self.function, self.slope = function, slope

    @property
    def name(self) -> str:
        return self.function.__name__

    def forward(self, x: Array) -> Array:
        return self.function(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * self.slope(x)


def _logaddexp(x: Operand, y: Operand) -> Operand:
    first = np.reshape([True, False], [2] + [1] * max(np.ndim(x), np.ndim(y)))
    return ops.logsumexp(ops.where(first, x, y), 0)  # where() broadcasts and stacks the two


_SLOPES: dict[np.ufunc, Function] = {
    np.expm1: np.exp,
    np.sinh: np.cosh,
    np.cosh: np.sinh,
    np.tan: lambda x: 1 / np.cos(x) ** 2,
    np.arctan: lambda x: 1 / (1 + x * x),
    np.arcsin: lambda x: 1 / np.sqrt(1 - x * x),
    np.arccos: lambda x: -1 / np.sqrt(1 - x * x),
    np.arctanh: lambda x: 1 / (1 - x * x),
    np.log2: lambda x: 1 / (x * math.log(2)),
    np.log10: lambda x: 1 / (x * math.log(10)),
}
_STEPS = np.sign, np.floor, np.ceil, np.trunc, np.rint
_TESTS = (
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
    *(np.isnan, np.isinf, np.isfinite, np.signbit),
)
UFUNCS: dict[np.ufunc, Function] = {
    np.add: ops.add,
    np.subtract: ops.sub,
    np.multiply: ops.mul,
    np.divide: ops.div,
    np.power: ops.pow,
    np.negative: ops.neg,
    np.positive: ops.clone,
    np.absolute: ops.abs,
    np.matmul: ops.matmul,
    np.maximum: ops.maximum,
    np.minimum: ops.minimum,
    np.exp: ops.exp,
    np.log: ops.log,
    np.log1p: ops.log1p,
    np.sqrt: ops.sqrt,
    np.sin: ops.sin,
    np.cos: ops.cos,
    np.tanh: ops.tanh,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.exp2: lambda x: 2.0**x,
    np.floor_divide: more.floor_divide,
    np.remainder: more.remainder,
    np.fmod: more.fmod,
    np.logaddexp: _logaddexp,
    **{curve: _Curve(curve, slope) for curve, slope in _SLOPES.items()},
    **{step: Staircase(step) for step in _STEPS},
    **{test: Discrete(test) for test in _TESTS},
}


def _reduction(reduce: Function) -> Function:
    def function(a: Operand, axis: Any = None, *, keepdims: bool = False) -> Operand:
        # To NumPy an empty tuple means no axes, and to PyTorch all of them.
        return reduce(a[None], 0) if axis == () else reduce(a, axis, keepdims)

    return function


def _spread(reduce: Function) -> Function:
    def function(a: Operand, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Operand:
        over = _reduction(lambda x, dim, keep=False: reduce(x, dim, keepdim=keep, correction=ddof))
        return over(a, axis, keepdims=keepdims)

    return function


def _norm(x: Operand, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Operand:
    if ord not in (None, "fro") and len(axes(axis, x.ndim)) != 1:
        raise NotImplementedError(f"numpy.linalg.norm of a matrix with ord={ord} is not supported")
    return ops.norm(x, ord, axis, keepdims)


def _arrays(items: Any) -> list[Operand]:
    return [item if hasattr(item, "shape") else new_array(item) for item in items]


def _dot(a: Operand, b: Operand) -> Operand:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b
    a, b = _arrays([a, b])
    if b.ndim <= 2:
        return ops.matmul(a, b)
    columns = ops.flatten(ops.movedim(b, -2, 0), 1)
    return ops.reshape(ops.matmul(a, columns), *a.shape[:-1], *b.shape[:-2], b.shape[-1])


def _concatenate(arrays: Any, axis: int | None = 0) -> Operand:
    parts = _arrays(arrays)
    return ops.cat(list(map(ops.flatten, parts))) if axis is None else ops.cat(parts, axis)


def _split(ary: Operand, indices_or_sections: Any, axis: int = 0) -> list[Operand]:
    places = np.split(np.arange(ary.shape[axis]), indices_or_sections)
    cuts = [slice(run[0], run[-1] + 1) if len(run) else slice(0) for run in places]
    return [ary[along(axis % ary.ndim, cut)] for cut in cuts]


def _expand_dims(a: Operand, axis: Any) -> Operand:
    return ops.reshape(a, np.expand_dims(np.broadcast_to(0, a.shape), axis).shape)


def _rearranged(function: Function) -> Function:
    """For a function that only moves elements: run it on their positions, then look those up."""

    def plain(setting: Any) -> Any:
        return np.asarray(setting) if hasattr(setting, "shape") else setting

    def rearrange(a: Operand, *args: Any, **kwargs: Any) -> Operand:
        settings = {name: plain(setting) for name, setting in kwargs.items()}
        positions = np.arange(math.prod(a.shape)).reshape(a.shape)
        return ops.flatten(a)[function(positions, *map(plain, args), **settings)]

    return rearrange


def _diag(v: Operand, k: int = 0) -> Operand:
    if v.ndim not in (1, 2):
        raise ValueError(f"numpy.diag: expected a vector or a matrix, but got shape {v.shape}")
    if v.ndim == 2:
        return np.diagonal(v, k)
    return ops.cat([np.zeros(1, v.dtype), v])[np.diag(np.arange(1, len(v) + 1), k)]


def _round(a: Operand, decimals: int = 0) -> Operand:
    if a.dtype.kind != "f":
        return Discrete(np.round, decimals=decimals)(a)
    return np.rint(a * 10.0**decimals) / 10.0**decimals


def _moveaxis(a: Operand, source: Any, destination: Any) -> Operand:
    numbered = np.broadcast_to(0, range(a.ndim))  # axis i has size i, so the shape tells the order
    return ops.permute(a, np.moveaxis(numbered, source, destination).shape)


def _filled(a: Operand, fill_value: Operand, dtype: Any = None) -> Operand:
    return np.full(a.shape, fill_value, a.dtype if dtype is None else dtype)


_MOVERS = np.take, np.take_along_axis, np.repeat, np.tile, np.roll, np.diagonal
FUNCTIONS: dict[Any, Function] = {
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
    np.var: _spread(ops.var),
    np.std: _spread(ops.std),
    np.linalg.norm: _norm,
    np.cumsum: lambda a, axis=None: ops.cumsum(ops.flatten(a) if axis is None else a, axis or 0),
    np.trace: lambda a, offset=0: ops.sum(np.diagonal(a, offset), -1),
    np.dot: _dot,
    np.outer: lambda a, b: ops.einsum("i,j->ij", *map(np.ravel, _arrays([a, b]))),
    np.einsum: lambda equation, *operands, optimize=False: ops.einsum(equation, *_arrays(operands)),
    np.where: lambda condition, x, y: ops.where(np.not_equal(condition, 0), x, y),
    np.clip: lambda a, a_min=None, a_max=None: ops.clamp(a, a_min, a_max),
    np.round: _round,
    np.tril: lambda m, k=0: ops.tril(m, k),
    np.triu: lambda m, k=0: ops.triu(m, k),
    np.diag: _diag,
    np.copy: ops.clone,
    np.astype: lambda x, dtype: Cast(dtype)(x),
    np.reshape: lambda a, shape: ops.reshape(a, shape),
    np.ravel: lambda a: ops.flatten(a),
    np.squeeze: lambda a, axis=None: ops.reshape(
        a, np.broadcast_to(0, a.shape).squeeze(axis).shape
    ),
    np.expand_dims: _expand_dims,
    np.transpose: lambda a, axes=None: a.T if axes is None else ops.permute(a, list(axes)),
    np.swapaxes: lambda a, axis1, axis2: ops.transpose(a, axis1, axis2),
    np.moveaxis: _moveaxis,
    np.broadcast_to: lambda array, shape: ops.expand(array, shape),
    np.flip: lambda m, axis=None: ops.flip(m, range(m.ndim) if axis is None else axis),
    np.concatenate: _concatenate,
    np.stack: lambda arrays, axis=0: ops.stack(_arrays(arrays), axis),
    np.split: _split,
    np.zeros_like: lambda a, dtype=None: _filled(a, 0, dtype),
    np.empty_like: lambda a, dtype=None: _filled(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: _filled(a, 1, dtype),
    np.full_like: _filled,
    **{mover: _rearranged(mover) for mover in _MOVERS},
}

# Their answers carry no gradient, so NumPy itself can give them.
INSPECTORS = {
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.shares_memory),
    *(np.allclose, np.isclose, np.array_equal, np.argsort, np.nonzero, np.count_nonzero),
}
