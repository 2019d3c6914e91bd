"""Linear algebra."""

from typing import Any

import numpy as np

from .. import ops
from ..engine.arguments import axes
from ..engine.copies import not_a_view
from ..engine.op import Operand
from ..engine.registry import Function
from ..ops import decompositions, matrix_functions, solving
from ..ops.decompositions import Eig, Eigen, Eigh, is_upper
from ..ops.solving import Cholesky, check_matrix, mirrored
from .promotion import as_floats, promoted


def _solve(a: Operand, b: Operand) -> Operand:
    a, b = promoted(as_floats(a), as_floats(b))
    return solving.solve(a, b) if b.ndim == 1 else solving.solve_columns("solve", a, b)


def _cholesky(a: Operand, *, upper: bool = False) -> Operand:
    lower = Cholesky()(mirrored(check_matrix("cholesky", as_floats(a)), upper))
    return not_a_view(lower.mT) if upper else lower


def _eigh(a: Operand, UPLO: str = "L") -> Eigen:
    upper = is_upper(UPLO)
    return Eigen(*Eigh(upper)(mirrored(check_matrix("eigh", as_floats(a)), upper)))


def _eig(a: Operand) -> Any:
    # If nothing traces the matrix, we leave the call to NumPy, whose answer may be complex.
    return Eigen(*Eig()(check_matrix("eig", as_floats(a)))) if a._is_traced else NotImplemented


def _svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if hermitian:
        return NotImplemented
    factors = decompositions.svd(as_floats(a), full_matrices and compute_uv)
    return factors if compute_uv else factors.S


def _qr(a: Operand, mode: str = "reduced") -> Any:
    if mode == "raw":
        return NotImplemented
    factors = decompositions.qr(as_floats(a), mode)
    return factors.R if mode == "r" else factors


def _pinv(a: Operand, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Operand:
    a, rtol = as_floats(a), rtol if rcond is None else rcond
    a = mirrored(check_matrix("pinv", a)) if hermitian else a
    return matrix_functions.pinv(
        a, rtol=np.asarray(rtol) if isinstance(rtol, list | tuple) else rtol
    )


def _norm(x: Operand, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Operand:
    ord, dims = "fro" if ord == "f" else ord, axes(axis, x.ndim)
    if ord is None or len(dims) == 1:
        return ops.norm(as_floats(x), ord, axis, keepdims)
    return matrix_functions.matrix_norm(as_floats(x), ord, dims, keepdims)


def _vector_norm(x: Operand, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Operand:
    return ops.norm(as_floats(x), ord, axis, keepdims)


def _matrix_power(a: Operand, n: int) -> Operand:
    check_matrix("matrix_power", a)
    return a if n == 1 else ops.matrix_power(as_floats(a) if n < 0 else a, n)


TABLE: dict[Any, Function] = {
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: solving.inv(as_floats(a)),
    np.linalg.pinv: _pinv,
    np.linalg.det: lambda a: ops.det(as_floats(a)),
    np.linalg.slogdet: lambda a: ops.slogdet(as_floats(a)),
    np.linalg.cholesky: _cholesky,
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues,
    np.linalg.eig: _eig,
    np.linalg.svd: _svd,
    np.linalg.svdvals: lambda x: decompositions.svdvals(as_floats(x)),
    np.linalg.qr: _qr,
    np.linalg.matrix_power: _matrix_power,
    np.linalg.norm: _norm,
    np.linalg.vector_norm: _vector_norm,
    np.linalg.matrix_norm: lambda x, *, keepdims=False, ord="fro": _norm(
        x, ord, (-2, -1), keepdims
    ),
}
