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
from .promotion import alike, floats


def _solve(a: Operand, b: Operand) -> Operand:
    a, b = alike(floats(a), floats(b))
    return solving.solve(a, b) if b.ndim == 1 else solving.solve_columns("solve", a, b)


def _cholesky(a: Operand, *, upper: bool = False) -> Operand:
    lower = Cholesky()(mirrored(check_matrix("cholesky", floats(a)), upper))
    return not_a_view(lower.mT) if upper else lower


def _eigh(a: Operand, UPLO: str = "L") -> Eigen:
    upper = is_upper(UPLO)
    return Eigen(*Eigh(upper)(mirrored(check_matrix("eigh", floats(a)), upper)))


def _eig(a: Operand) -> Any:
    # Where nothing follows the matrix, NumPy's answer may be complex.
    return Eigen(*Eig()(check_matrix("eig", floats(a)))) if a._is_traced else NotImplemented


def _svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if hermitian:
        return NotImplemented
    factors = decompositions.svd(floats(a), full_matrices and compute_uv)
    return factors if compute_uv else factors.S


def _qr(a: Operand, mode: str = "reduced") -> Any:
    if mode == "raw":
        return NotImplemented
    factors = decompositions.qr(floats(a), mode)
    return factors.R if mode == "r" else factors


def _pinv(a: Operand, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Operand:
    a, rtol = floats(a), rtol if rcond is None else rcond
    a = mirrored(check_matrix("pinv", a)) if hermitian else a
    return matrix_functions.pinv(
        a, rtol=np.asarray(rtol) if isinstance(rtol, list | tuple) else rtol
    )


def _norm(x: Operand, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Operand:
    ord, dims = "fro" if ord == "f" else ord, axes(axis, x.ndim)
    if ord is None or len(dims) == 1:
        return ops.norm(floats(x), ord, axis, keepdims)
    return matrix_functions.matrix_norm(floats(x), ord, dims, keepdims)


def _vector_norm(x: Operand, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Operand:
    return ops.norm(floats(x), ord, axis, keepdims)


def _matrix_power(a: Operand, n: int) -> Operand:
    check_matrix("matrix_power", a)
    return a if n == 1 else ops.matrix_power(floats(a) if n < 0 else a, n)


TABLE: dict[Any, Function] = {
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: solving.inv(floats(a)),
    np.linalg.pinv: _pinv,
    np.linalg.det: lambda a: ops.det(floats(a)),
    np.linalg.slogdet: lambda a: ops.slogdet(floats(a)),
    np.linalg.cholesky: _cholesky,
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues,
    np.linalg.eig: _eig,
    np.linalg.svd: _svd,
    np.linalg.svdvals: lambda x: decompositions.svdvals(floats(x)),
    np.linalg.qr: _qr,
    np.linalg.matrix_power: _matrix_power,
    np.linalg.norm: _norm,
    np.linalg.vector_norm: _vector_norm,
    np.linalg.matrix_norm: lambda x, *, keepdims=False, ord="fro": _norm(
        x, ord, (-2, -1), keepdims
    ),
}
