"""Queries. Their results have no gradient."""

from functools import partial, wraps
from typing import Any

import numpy as np

from .. import ops
from ..engine.arrays import placeholder
from ..engine.dtypes import is_python_number
from ..engine.families import Search
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.registry import Function
from .promotion import as_array, promoted
from .reductions import reduction
from .selecting import indices_along_axis


def _isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Operand:
    a, b = promoted(a, b)
    return ops.isclose(a, b, rtol, atol, equal_nan)


def _array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> Operand:
    return np.shape(a1) == np.shape(a2) and np.all(_isclose(a1, a2, 0, 0, equal_nan))


def _array_equiv(a1: Operand, a2: Operand) -> Operand:
    sizes = zip(np.shape(a1)[::-1], np.shape(a2)[::-1])
    return all(m == n or 1 in (m, n) for m, n in sizes) and np.all(np.equal(a1, a2))


def _argsort(
    a: Operand, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None
) -> Operand:
    return indices_along_axis(partial(np.argsort, kind=kind, stable=stable), a, axis)


def _searchsorted(a: Operand, v: Operand, side: str = "left", sorter: Any = None) -> Operand:
    """Count the elements of a that sort before v. This needs no `sorter`. NaN sorts last."""
    a, v = as_array(a), as_array(v)[..., None]
    comes_first = {"left": (a == a) & ~(a >= v), "right": (a <= v) | (v != v)}
    return np.sum(comes_first[side], -1)


def _for_promotion(x: object) -> Any:
    """What `np.result_type` must be given in place of a tensor."""
    return (0.0 if is_python_number(x) else x.dtype) if isinstance(x, Tracer) else x


# NumPy itself answers these, with plain arrays, unless a transform such as vmap must see the call.
VALUE_QUERIES: dict[Any, Function] = {
    np.isclose: _isclose,
    np.allclose: wraps(_isclose)(lambda *args, **kwargs: ops.all(_isclose(*args, **kwargs))),
    np.array_equal: _array_equal,
    np.array_equiv: _array_equiv,
    np.isposinf: lambda x: ops.eq(x, np.inf),
    np.isneginf: lambda x: ops.eq(x, -np.inf),
    np.isreal: lambda x: ops.eq(np.imag(x), 0),
    np.iscomplex: lambda x: ops.ne(np.imag(x), 0),
    np.argsort: _argsort,
    np.argpartition: lambda a, kth, axis=-1: indices_along_axis(
        partial(np.argpartition, kth=kth), a, axis
    ),
    np.searchsorted: _searchsorted,
    np.count_nonzero: reduction(lambda a, *args: ops.sum(a != 0, *args)),
    np.nonzero: lambda a: Search(np.nonzero)(a),
    np.flatnonzero: lambda a: Search(np.flatnonzero)(a),
    np.argwhere: lambda a: Search(np.argwhere)(a),
    np.shares_memory: lambda a, b: NotImplemented,
}
TABLE: dict[Any, Function] = {
    np.shape: lambda a: tuple(a.shape),
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(placeholder(a.shape), axis),
    np.result_type: lambda *args: np.result_type(*map(_for_promotion, args)),
    np.iscomplexobj: lambda x: False,
    np.isrealobj: lambda x: True,
    np.argmax: reduction(ops.argmax),
    np.argmin: reduction(ops.argmin),
    np.any: reduction(ops.any),
    np.all: reduction(ops.all),
    **VALUE_QUERIES,
}
