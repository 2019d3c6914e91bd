"""Eigenvalues, singular values and QR. G stands for `grad`, and ∘ for the elementwise product.

A vector has no derivative where its value is repeated: any turn within their space would do.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.errors import GraphError
from ..engine.families import Elementwise, Example
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.tensor import Tensor
from .masking import keep, tril, where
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


class OverGap(Elementwise):
    """y = x / gap, so dy/dx = 1 / gap and dy/dgap = -y / gap. Across a gap of 0, only x = 0 passes.

    For any other x it raises with the `problem`. In forward mode, which cannot know yet whether
    anything will use the result, it gives NaN.
    """

    linear_in = (0,)

    def __init__(self, problem: str = "") -> None:
        self.problem = problem

    def forward(self, x: Array, gap: Array) -> Array:
        is_stuck = (gap == 0) & (x != 0)
        if self.problem and is_stuck.any():
            raise GraphError(self.problem)
        return np.where(is_stuck, np.nan, x / np.where(gap == 0, 1, gap))

    def backward(self, grad: Array, out: Array, x: Array, gap: Array) -> Sequence[Gradient]:
        return lambda: OverGap()(grad, gap), lambda: -grad * (out * self(1, gap))


_over_eigenvalues = OverGap(
    "an eigenvalue is repeated, so its eigenvectors have no derivative, and a second derivative "
    "needs them: use only the eigenvalues and the other vectors, or perturb the matrix"
)
_over_singular_values = OverGap(
    "a singular value is repeated or 0, so its vectors have no derivative, and a second derivative "
    "needs them: use only the values and the other vectors, or perturb the matrix"
)
_over_spare_vectors = OverGap(
    "the spare vectors of a full svd or a complete qr are arbitrary, and have no derivative: "
    "pass full_matrices=False, or mode='reduced'"
)
_over_pivots = OverGap("qr has no derivative here, since the columns are linearly dependent")


def denoised(x: Operand, among: Operand) -> Operand:
    """x, but 0 where it is a mere rounding error beside the last axis of `among`."""
    scale = amax(abs(among), -1, keepdim=True) if among.shape[-1] else 0
    return keep(x, ~(abs(x) <= 16 * np.finfo(x.dtype).eps * scale))


def _gaps(values: Operand, sign: int = -1) -> Operand:
    """valuesⱼ ± valuesᵢ in row i and column j. The diagonal is ∞, so that dividing clears it."""
    row = values[..., None, :]
    return where(identity(row) == 1, np.inf, denoised(row + sign * row.mT, row))


def _arrived(grad: Any, vectors: Array, values: Array, over: OverGap) -> Array:
    """The vectors' gradient, or zeros if nothing used them.

    At an exact tie a gradient of 0 is no proof of that: V diag(log w) Vᵀ sends one at w = 1, and
    its derivative then lies in a 0 / 0. So there any use of the vectors raises.
    """
    if grad is None:
        return np.zeros(vectors.shape, vectors.dtype)
    if not (isinstance(grad, Tracer) and grad._interpreter.transposes):
        row = values[..., None, :]
        over(1 - identity(row), row != row.mT)
    return grad


def _diagonal(values: Operand) -> Operand:
    return 0 if values is None else keep(values[..., None, :], identity(values) == 1)


def _without_spares(grad: Array, basis: Array, count: int) -> tuple[Array, Array]:
    """The first columns, and their gradient. One spare column just stays orthogonal to them."""
    main, spare, spare_grad = basis[..., :count], basis[..., count:], grad[..., count:]
    if spare.shape[-1] > 1:
        spare_grad = _over_spare_vectors(spare_grad, 0)
    return grad[..., :count] - spare @ (spare_grad.mT @ main), main


class Eigh(Lapack):
    """V diag(w) Vᵀ is A's symmetric part. With E = Vᵀ dA V and Fᵢⱼ = 1 / (wⱼ - wᵢ), dw = diag E and
    dV = V (F ∘ E). So A's gradient is the symmetric part of V (diag Gw + F ∘ Vᵀ Gv) Vᵀ.
    """

    _fills_unused = False

    def __init__(self, upper: bool = False) -> None:
        self.upper = upper  # where LAPACK starts, which decides the vectors' signs

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.eigh, symmetric_part(a), "U" if self.upper else "L")

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        w, v = out
        v_grad = _arrived(grad[1], v, w, _over_eigenvalues)
        turn = _over_eigenvalues(v.mT @ v_grad, _gaps(w))
        return symmetric_part(v @ (_diagonal(grad[0]) + turn) @ v.mT)


class Eig(Lapack):
    """A V = V diag(w), as in `Eigh` but with E = V⁻¹ dA V. So A's gradient is
    V⁻ᵀ (diag Gw + F ∘ Vᵀ Gv) Vᵀ, once Gv has lost the part that would stretch the unit vectors.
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
        v_grad = _arrived(grad[1], v, w, _over_eigenvalues)
        v_grad = v_grad - v * np.sum(v * v_grad, -2, keepdims=True)
        turn = _over_eigenvalues(v.mT @ v_grad, _gaps(w))
        return Solve()(v.mT, (_diagonal(grad[0]) + turn) @ v.mT)


class Svd(Lapack):
    """A = U diag(s) Vᵀ. With E = Uᵀ dA V, ds = diag E, and U and V turn together by E's symmetric
    part over sⱼ - sᵢ, and apart by the rest over sⱼ + sᵢ. The rule is the transpose of that.
    """

    def __init__(self, full: bool = False, masked: bool = False) -> None:
        self.full = full
        self._fills_unused = masked  # the caller knows that a gradient of 0 means "not used"

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.svd, a, self.full)

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        s, over = out[1], _over_singular_values
        if not self._fills_unused:
            grad = _arrived(grad[0], out[0], s, over), grad[1], _arrived(grad[2], out[2], s, over)
        u_grad, u = _without_spares(grad[0], out[0], s.shape[-1])
        v_grad, v = _without_spares(grad[2].mT, out[2].mT, s.shape[-1])
        left, right = u.mT @ u_grad, v.mT @ v_grad
        together, apart = over(left + right, _gaps(s)), over(left - right, _gaps(s, sign=1))
        total = u @ (_diagonal(grad[1]) + symmetric_part(together) + (apart - apart.mT) / 2) @ v.mT
        # The longer vectors can also leave the space that they span.
        if a.shape[-2] > a.shape[-1]:
            return total + over(u_grad - u @ left, denoised(s, s)[..., None, :]) @ v.mT
        if a.shape[-2] < a.shape[-1]:
            return total + u @ over(v_grad - v @ right, denoised(s, s)[..., None, :]).mT
        return total

    @classmethod
    def example(cls, draw: Any) -> Example:
        rows, columns = draw.size(1), draw.size(1)
        a = draw.floats((*draw.shape(0, 1), rows, columns)) / 4
        a += np.eye(rows, columns) * 3 * np.arange(1, columns + 1)
        return cls(abs(rows - columns) < 2 and draw.flag()), [a]


class Qr(Lapack):
    """A = Q R, for no wide A. Qᵀ dQ is antisymmetric and dR upper triangular, which splits dA.
    With M the lower triangle of R Grᵀ - Gqᵀ Q, mirrored, A's gradient is (Gq + Q M) R⁻ᵀ.
    """

    def __init__(self, complete: bool = False) -> None:
        self.complete = complete

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.qr, a, "complete" if self.complete else "reduced")

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        q_grad, q = _without_spares(grad[0], out[0], count := a.shape[-1])
        r_grad, r = grad[1][..., :count, :], out[1][..., :count, :]
        _over_pivots(identity(r), denoised(r.mT, r.mT) != 0)  # raises for a 0 on the diagonal
        return Solve()(r, (q_grad + q @ mirrored(r @ tril(r_grad.mT) - q_grad.mT @ q)).mT).mT

    @classmethod
    def example(cls, draw: Any) -> Example:
        op, (a,) = Svd.example(draw)
        return cls(vars(op)["full"]), [a if a.shape[-2] >= a.shape[-1] else a.mT]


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
    """Which triangle LAPACK's letter names."""
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', but got {UPLO!r}")
    return UPLO.upper() == "U"


def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """A symmetric matrix's eigenvalues, in rising order, and its eigenvectors.

    The eigenvalues always have a gradient. The vectors of a repeated one have none, and raise.
    """
    upper = is_upper(UPLO)
    return Eigen(*Eigh(upper)(assumed_symmetric(check_matrix("eigh", A), upper)))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` gives. A's gradient is V diag(G) Vᵀ."""
    return eigh(A, UPLO).eigenvalues


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """U, S and Vh, with S in falling order. With `full_matrices`, U and Vh are square.

    S always has a gradient. The vectors of a repeated value have none, and raise.
    """
    return SVD(*Svd(full_matrices)(check_matrix("svd", A, square=False)))


def svdvals(A: Tensor) -> Tensor:
    """The singular values that `svd` gives. A's gradient is U diag(G) Vh."""
    return svd(A, full_matrices=False).S


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Q with orthonormal columns, and the upper triangle R. "complete" makes Q square, "r" empty.

    The gradient needs the first min(rows, columns) columns to be independent, or it raises.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r', but got {mode!r}")
    rows, columns = check_matrix("qr", A, square=False).shape[-2:]
    q, r = Qr(mode == "complete")(A[..., :rows])
    r = cat([r, q.mT @ A[..., rows:]], -1) if columns > rows else r
    if mode == "r":
        q = np.zeros_like(q, shape=0)
    return QR(q, r)
