"""Products."""

from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.copies import not_a_view
from ..engine.op import Operand
from ..engine.registry import Function
from .promotion import promoted_arrays


def _tensordot(a: Operand, b: Operand, axes: Any = 2) -> Operand:
    a, b = promoted_arrays(a, b)
    return ops.tensordot(a, b, axes)


def _dot(a: Operand, b: Operand) -> Operand:
    a, b = promoted_arrays(a, b)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b
    return ops.matmul(a, b) if b.ndim <= 2 else ops.tensordot(a, b, (-1, -2))


def _inner(a: Operand, b: Operand) -> Operand:
    return _tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else _dot(a, b)


def _einsum(*operands: Any, optimize: Any = False) -> Operand:
    if isinstance(operands[0], str):
        return ops.einsum(operands[0], *promoted_arrays(*operands[1:]))
    # In the other form, a list of axis numbers follows each operand. The result's list may be last.
    letters: dict[Any, str] = {...: "...", **dict(enumerate(ascii_uppercase + ascii_lowercase))}
    arrays, lists = operands[:-1:2], operands[1::2]
    equation = ",".join("".join(letters[label] for label in labels) for labels in lists)
    if len(operands) % 2:
        equation += "->" + "".join(letters[label] for label in operands[-1])
    return _einsum(equation, *arrays)


def _cross(
    a: Operand, b: Operand, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Operand:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = (np.moveaxis(x, dim, -1) for x, dim in zip(promoted_arrays(a, b), (axisa, axisb)))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        return NotImplemented
    return not_a_view(ops.movedim(ops.cross(a, b, -1), -1, axisc))


def _trace(
    a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


def _outer(ufunc: np.ufunc) -> Function:
    return lambda A, B: ufunc(np.reshape(A, (*np.shape(A), *[1] * np.ndim(B))), B)


TABLE: dict[Any, Function] = {
    np.dot: _dot,
    np.vdot: lambda a, b: ops.dot(*map(np.ravel, promoted_arrays(a, b))),
    np.inner: _inner,
    np.outer: lambda a, b: ops.outer(*map(np.ravel, promoted_arrays(a, b))),
    np.tensordot: _tensordot,
    np.einsum: _einsum,
    np.kron: lambda a, b: ops.kron(*promoted_arrays(a, b)),
    np.cross: _cross,
    np.trace: _trace,
    **{ufunc.outer: _outer(ufunc) for ufunc in (np.add, np.subtract, np.multiply)},
}
