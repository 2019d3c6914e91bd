"""The eigenvalue, singular value and QR decompositions.

In the formulas, G is `grad` and ∘ is the elementwise product. If an eigenvalue or a singular value
is repeated, its vectors have no derivative, because any rotation of them is equally valid.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.copies import keep
from ..engine.errors import GraphError
from ..engine.families import Elementwise, Example
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.tensor import Tensor
from .masking import tril, where
from .reductions import amax
from .shape import cat
from .solving import (
    Lapack,
    Solve,
    assumed_symmetric,
    check_matrix,
    identity,
    mirrored,
    symmetric_part,
)

# Helpers for the backward functions


class DivideByGap(Elementwise):
    """y = x / gap, so dy/dx = 1 / gap and dy/dgap = -y / gap. Here 0 / 0 counts as 0.

    Dividing any other x by 0 raises an error with the message `problem`. Forward mode gives NaN
    instead, because it cannot know yet whether the result will be used.
    """

    linear_in = (0,)

    def __init__(self, problem: str = "") -> None:
        self.problem = problem

    def forward(self, x: Array, gap: Array) -> Array:
        is_undefined = (gap == 0) & (x != 0)
        if self.problem and is_undefined.any():
            raise GraphError(self.problem)
        return np.where(is_undefined, np.nan, x / np.where(gap == 0, 1, gap))

    def backward(self, grad: Array, out: Array, x: Array, gap: Array) -> Sequence[Gradient]:
        return lambda: DivideByGap()(grad, gap), lambda: -grad * (out * self(1, gap))


_divide_by_eigenvalue_gaps = DivideByGap(
    "an eigenvalue is repeated, so its eigenvectors have no derivative, and a second derivative "
    "needs them: use only the eigenvalues and the other vectors, or perturb the matrix"
)
_divide_by_singular_gaps = DivideByGap(
    "a singular value is repeated or 0, so its vectors have no derivative, and a second derivative "
    "needs them: use only the values and the other vectors, or perturb the matrix"
)
_refuse_extra_vectors = DivideByGap(
    "the extra vectors of a full svd or a complete qr are arbitrary, and have no derivative: "
    "pass full_matrices=False, or mode='reduced'"
)
_divide_by_pivots = DivideByGap(
    "qr has no derivative here, since the columns are linearly dependent"
)


def without_noise(x: Operand, among: Operand) -> Operand:
    """Set x to 0 where it is only a rounding error, compared with the last axis of `among`."""
    scale = amax(abs(among), -1, keepdim=True) if among.shape[-1] else 0
    return keep(x, ~(abs(x) <= 16 * np.finfo(x.dtype).eps * scale))


def _gaps(values: Operand, sign: int = -1) -> Operand:
    """valuesⱼ ± valuesᵢ in row i and column j. The diagonal is ∞, so dividing by it gives 0."""
    row = values[..., None, :]
    return where(identity(row) == 1, np.inf, without_noise(row + sign * row.mT, row))


def _vectors_grad(grad: Any, vectors: Array, values: Array, over: DivideByGap) -> Array:
    """The gradient of the vectors, or zeros if the vectors were not used.

    If two values are exactly equal, any use of the vectors raises an error, even with a gradient of
    0. For example, V diag(log w) Vᵀ gives V a gradient of 0 at w = 1, but its true derivative is
    the limit of a 0 / 0.
    """
    if grad is None:
        return np.zeros(vectors.shape, vectors.dtype)
    if not (isinstance(grad, Tracer) and grad._interpreter.transposes):
        row = values[..., None, :]
        over(1 - identity(row), row != row.mT)
    return grad


def _diagonal(values: Operand) -> Operand:
    return 0 if values is None else keep(values[..., None, :], identity(values) == 1)


def _without_extra_columns(grad: Array, basis: Array, count: int) -> tuple[Array, Array]:
    """The gradient of the first `count` columns, and those columns.

    A single extra column has a derivative, because it must stay orthogonal to the others. Several
    extra columns have none.
    """
    main, extra, extra_grad = basis[..., :count], basis[..., count:], grad[..., count:]
    if extra.shape[-1] > 1:
        extra_grad = _refuse_extra_vectors(extra_grad, 0)
    return grad[..., :count] - extra @ (extra_grad.mT @ main), main


# The ops


class Eigh(Lapack):
    """V diag(w) Vᵀ is A's symmetric part. With E = Vᵀ dA V and Fᵢⱼ = 1 / (wⱼ - wᵢ), dw = diag E and
    dV = V (F ∘ E). So A's gradient is the symmetric part of V (diag Gw + F ∘ Vᵀ Gv) Vᵀ.
    """

    _fills_unused = False

    def __init__(self, upper: bool = False) -> None:
        self.upper = upper  # the triangle that LAPACK reads, which decides the vectors' signs

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.eigh, symmetric_part(a), "U" if self.upper else "L")

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        w, v = out
        v_grad = _vectors_grad(grad[1], v, w, _divide_by_eigenvalue_gaps)
        rotation = _divide_by_eigenvalue_gaps(v.mT @ v_grad, _gaps(w))
        return symmetric_part(v @ (_diagonal(grad[0]) + rotation) @ v.mT)


class Eig(Lapack):
    """A V = V diag(w), as in `Eigh` but with E = V⁻¹ dA V. So A's gradient is
    V⁻ᵀ (diag Gw + F ∘ Vᵀ Gv) Vᵀ, after removing from Gv the part that would change V's lengths.
    """

    _fills_unused = False

    def forward(self, a: Array) -> tuple[Array, ...]:
        w, v = self.run(np.linalg.eig, a)
        if w.imag.any():
            raise TypeError(
                "eig: some eigenvalues are complex, and a tensor cannot hold them: "
                "use eigh for a symmetric matrix, or detach() this one"
            )
        return w.real, v.real

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        w, v = out
        v_grad = _vectors_grad(grad[1], v, w, _divide_by_eigenvalue_gaps)
        v_grad = v_grad - v * np.sum(v * v_grad, -2, keepdims=True)
        rotation = _divide_by_eigenvalue_gaps(v.mT @ v_grad, _gaps(w))
        return Solve()(v.mT, (_diagonal(grad[0]) + rotation) @ v.mT)


class Svd(Lapack):
    """A = U diag(s) Vᵀ. With E = Uᵀ dA V, ds = diag E. The symmetric part of E, divided by sⱼ - sᵢ,
    rotates U and V in the same direction. The rest of E, divided by sⱼ + sᵢ, rotates them in
    opposite directions. `backward` is the transpose of this linear map.
    """

    def __init__(self, full: bool = False, masked: bool = False) -> None:
        self.full = full
        self._fills_unused = masked  # the caller knows that a gradient of 0 means "not used"

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.svd, a, self.full)

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        s, over = out[1], _divide_by_singular_gaps
        if not self._fills_unused:
            grad = (
                _vectors_grad(grad[0], out[0], s, over),
                grad[1],
                _vectors_grad(grad[2], out[2], s, over),
            )
        u_grad, u = _without_extra_columns(grad[0], out[0], s.shape[-1])
        v_grad, v = _without_extra_columns(grad[2].mT, out[2].mT, s.shape[-1])
        left, right = u.mT @ u_grad, v.mT @ v_grad
        together, apart = over(left + right, _gaps(s)), over(left - right, _gaps(s, sign=1))
        total = u @ (_diagonal(grad[1]) + symmetric_part(together) + (apart - apart.mT) / 2) @ v.mT
        # If A is not square, the longer vectors can also move out of the space that they span.
        if a.shape[-2] > a.shape[-1]:
            return total + over(u_grad - u @ left, without_noise(s, s)[..., None, :]) @ v.mT
        if a.shape[-2] < a.shape[-1]:
            return total + u @ over(v_grad - v @ right, without_noise(s, s)[..., None, :]).mT
        return total

    @classmethod
    def example(cls, draw: Any) -> Example:
        rows, columns = draw.size(1), draw.size(1)
        a = draw.floats((*draw.shape(0, 1), rows, columns)) / 4
        a += np.eye(rows, columns) * 3 * np.arange(1, columns + 1)
        return cls(abs(rows - columns) < 2 and draw.flag()), [a]


class Qr(Lapack):
    """A = Q R, where A is square or tall. Qᵀ dQ is antisymmetric, and dR is upper triangular.
    With M the lower triangle of R Grᵀ - Gqᵀ Q, mirrored, A's gradient is (Gq + Q M) R⁻ᵀ.
    """

    def __init__(self, complete: bool = False) -> None:
        self.complete = complete

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.qr, a, "complete" if self.complete else "reduced")

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        q_grad, q = _without_extra_columns(grad[0], out[0], count := a.shape[-1])
        r_grad, r = grad[1][..., :count, :], out[1][..., :count, :]
        _divide_by_pivots(
            identity(r), without_noise(r.mT, r.mT) != 0
        )  # raises for a 0 on the diagonal
        return Solve()(r, (q_grad + q @ mirrored(r @ tril(r_grad.mT) - q_grad.mT @ q)).mT).mT

    @classmethod
    def example(cls, draw: Any) -> Example:
        op, (a,) = Svd.example(draw)
        return cls(vars(op)["full"]), [a if a.shape[-2] >= a.shape[-1] else a.mT]


# The functions, and the named tuples that they return


class Eigen(NamedTuple):
    """The eigenvalues, and an eigenvector for each as a column."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    """The factors in A = U diag(S) Vh."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    """The factors in A = Q R."""

    Q: Tensor
    R: Tensor


def is_upper(UPLO: str) -> bool:
    """Whether `UPLO`, which is "L" or "U" as in LAPACK, names the upper triangle."""
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', but got {UPLO!r}")
    return UPLO.upper() == "U"


def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """A symmetric matrix's eigenvalues, in ascending order, and its eigenvectors.

    The eigenvalues always have a gradient. Differentiating the eigenvectors of a repeated
    eigenvalue raises an error.
    """
    upper = is_upper(UPLO)
    return Eigen(*Eigh(upper)(assumed_symmetric(check_matrix("eigh", A), upper)))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` gives. A's gradient is V diag(G) Vᵀ."""
    return eigh(A, UPLO).eigenvalues


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """U, S and Vh, with S in descending order. With `full_matrices`, U and Vh are square.

    S always has a gradient. Differentiating the vectors of a repeated value raises an error.
    """
    return SVD(*Svd(full_matrices)(check_matrix("svd", A, square=False)))


def svdvals(A: Tensor) -> Tensor:
    """The singular values that `svd` gives. A's gradient is U diag(G) Vh."""
    return svd(A, full_matrices=False).S


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Q with orthonormal columns, and the upper triangular R.

    The mode "complete" makes Q square, and "r" makes Q empty. The gradient exists only if the first
    min(rows, columns) columns are linearly independent. Otherwise `backward` raises an error.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r', but got {mode!r}")
    rows, columns = check_matrix("qr", A, square=False).shape[-2:]
    q, r = Qr(mode == "complete")(A[..., :rows])
    r = cat([r, q.mT @ A[..., rows:]], -1) if columns > rows else r
    if mode == "r":
        empty: Operand = np.zeros_like(q, shape=0)  # NumPy's function returns a tensor here
        return QR(empty, r)
    return QR(q, r)
