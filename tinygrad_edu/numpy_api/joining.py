"""Joining and splitting."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.arguments import along
from ..engine.op import Operand
from ..engine.registry import Function
from .promotion import in_dtype, promoted_arrays


def _concatenate(
    arrays: Iterable[Operand], axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Operand:
    parts = promoted_arrays(*arrays)
    joined = ops.cat(list(map(np.ravel, parts))) if axis is None else ops.cat(parts, axis)
    return in_dtype(joined, dtype)


def _stack(arrays: Iterable[Operand], axis: int = 0, *, dtype: DTypeLike | None = None) -> Operand:
    return in_dtype(ops.stack(promoted_arrays(*arrays), axis), dtype)


def _stacking(add_axes: Function, axis: int) -> Function:
    """Make a function such as `np.vstack`, which adds missing axes and then concatenates."""

    def function(
        tup: Iterable[Operand], *, dtype: DTypeLike | None = None, casting: str = "same_kind"
    ) -> Operand:
        parts = list(map(add_axes, tup))
        if casting != "same_kind":
            return NotImplemented
        return _concatenate(parts, min(axis, parts[0].ndim - 1), dtype=dtype)

    return function


def _column(x: Operand) -> Operand:
    return x if np.ndim(x) > 1 else np.reshape(x, (-1, 1))


def _splitting(split: Function) -> Function:
    def function(ary: Operand, indices_or_sections: Any, axis: int = 0) -> list[Operand]:
        # NumPy splits the positions along the axis, and each group of them becomes a slice.
        groups = split(np.arange(ary.shape[axis]), np.asarray(indices_or_sections))
        slices = [slice(group[0], group[-1] + 1) if len(group) else slice(0) for group in groups]
        return [ary[along(axis % ary.ndim, part)] for part in slices]

    return function


TABLE: dict[Any, Function] = {
    np.concatenate: _concatenate,
    np.append: lambda arr, values, axis=None: _concatenate([arr, values], axis),
    np.stack: _stack,
    np.vstack: _stacking(np.atleast_2d, 0),
    np.hstack: _stacking(np.atleast_1d, 1),
    np.dstack: _stacking(np.atleast_3d, 2),
    np.column_stack: _stacking(_column, 1),
    np.split: _splitting(np.split),
    np.array_split: _splitting(np.array_split),
    np.vsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 0),
    np.hsplit: lambda ary, indices_or_sections: np.split(
        ary, indices_or_sections, min(ary.ndim - 1, 1)
    ),
    np.dsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 2),
}
