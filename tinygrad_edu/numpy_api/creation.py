"""New arrays. `zeros`, `full` and similar functions make a tensor only if given `like=x`."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine.copies import cast, clone, not_a_view
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.registry import Function
from .promotion import as_array, as_floats, promoted


def _full(
    shape: Any, fill_value: Operand, dtype: DTypeLike | None = None, **layout: Any
) -> Operand:
    if not isinstance(fill_value, Tracer):
        return np.full(shape, fill_value, dtype, **layout)
    return clone(np.broadcast_to(cast(fill_value, dtype or fill_value.dtype), shape))


def _full_like(
    a: Operand, fill_value: Operand, dtype: DTypeLike | None = None, *, shape: Any = None
) -> Operand:
    return _full(
        a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype
    )


def _filled_with(value: int) -> Function:
    return lambda a, dtype=None, *, shape=None: _full_like(a, value, dtype, shape=shape)


def _unchanged(make: Function) -> Function:
    """Call NumPy's own function. `protocols.py` then wraps the array that it returns."""
    return lambda *args, **kwargs: make(*args, **kwargs)


def _linspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    *,
    axis: int = 0,
) -> Any:
    start, stop = map(as_array, promoted(start, stop))
    span, steps = as_floats(stop - start), num - endpoint
    counts = np.linspace(0, num, num, False, dtype=span.dtype).round()[:, *[None] * span.ndim]
    points = np.where(
        (counts == steps) & (steps > 0), stop, start + counts * (span / max(steps, 1))
    )
    points = not_a_view(np.moveaxis(points, 0, axis))
    return (points, span / steps if steps > 0 else np.nan) if retstep else points


def _meshgrid(*xi: Operand, indexing: Any = "xy", sparse: bool = False) -> tuple[Operand, ...]:
    positions = np.meshgrid(*(np.arange(np.size(x)) for x in xi), indexing=indexing, sparse=sparse)
    return tuple(np.take(as_array(x), ids) for x, ids in zip(xi, positions))


TABLE: dict[Any, Function] = {
    np.zeros_like: _filled_with(0),
    np.empty_like: _filled_with(0),
    np.ones_like: _filled_with(1),
    np.full_like: _full_like,
    np.full: _full,
    **{make: _unchanged(make) for make in (np.zeros, np.ones, np.empty, np.eye, np.arange)},
    np.linspace: _linspace,
    np.meshgrid: _meshgrid,
}
