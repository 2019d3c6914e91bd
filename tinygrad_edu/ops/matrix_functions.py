"""Determinants, the pseudo-inverse, matrix norms and exp A. Leading axes are a batch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Gradient
from ..engine.arguments import axes
from ..engine.arrays import Array
from ..engine.copies import detach, keep, not_a_view
from ..engine.errors import ShapeError
from ..engine.families import Example
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .decompositions import Svd, svdvals, without_noise
from .masking import where
from .operands import TensorLike
from .reductions import Magnitude, amax, amin, cumprod, norm, sum
from .shape import cat, movedim, reshape
from .solving import Lapack, assumed_symmetric, check_matrix, identity, inv

# Determinants


class Det(Lapack):
    """y = det A. Along any row it is Σ Aᵢⱼ Cᵢⱼ, with the cofactors C, so dy/dA = C."""

    def forward(self, a: Array) -> Array:
        return np.linalg.det(a)

    def backward(self, grad: Array, out: Array, a: Array) -> Array:
        return grad[..., None, None] * Cofactors()(a)

    @classmethod
    def example(cls, draw: Any) -> Example:
        size = draw.size(1)
        return cls(), [draw.floats((*draw.shape(0, 1), size, size))]


class Cofactors(Det):
    """C = det(A) A⁻ᵀ. With A = U diag(s) Vᵀ, that is ±U diag(p) Vᵀ, where pᵢ is the product of all
    s except sᵢ. This form also holds for a singular A. `backward` uses the Hessian of det at
    diag(s), whose entries are the products of all s except two.
    """

    def forward(self, a: Array) -> Array:
        det = np.linalg.det(a)[..., None, None]
        if not np.any(abs(det) < np.finfo(a.dtype).tiny):  # LU is several times faster than SVD
            return det * np.linalg.inv(a).mT
        u, s, vh = Svd()(a)
        return _orientation(u, vh) * (u * _all_but_one(s)[..., None, :]) @ vh

    def backward(self, grad: Array, out: Array, a: Array) -> Array:
        (u, s, vh), is_diagonal = Svd()(a), identity(a) == 1
        all_but_two = keep(_all_but_one(where(is_diagonal, 1, s[..., None, :])), ~is_diagonal)
        rotated = u.mT @ grad @ vh.mT
        diagonal = all_but_two @ np.diagonal(rotated, 0, -2, -1)[..., None]
        return (
            _orientation(u, vh) * u @ where(is_diagonal, diagonal, -all_but_two * rotated.mT) @ vh
        )


def _orientation(u: Array, vh: Array) -> Array:
    return np.where(Det()(u @ vh) > 0, 1, -1).astype(u.dtype)[..., None, None]


def _all_but_one(x: Array) -> Array:
    """For each element, the product of all the other elements along the last axis."""

    def before(x: Array) -> Operand:
        return cumprod(cat([np.ones_like(x[..., :1]), x[..., :-1]], -1), -1)

    return before(x) * before(x[..., ::-1])[..., ::-1]


class Slogdet(Lapack):
    """The sign of det A, and y = ln |det A|. So dy/dA = C / det A = A⁻ᵀ."""

    def forward(self, a: Array) -> tuple[Array, ...]:
        return self.run(np.linalg.slogdet, a)

    def backward(self, grad: Sequence[Array], out: Sequence[Array], a: Array) -> Array:
        return grad[1][..., None, None] * inv(a).mT


class SignedLog(NamedTuple):
    """A determinant, as sign · exp(logabsdet)."""

    sign: Tensor
    logabsdet: Tensor


@public()
def det(A: Tensor) -> Tensor:
    """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
    return Det()(check_matrix("det", A))


@public()
def slogdet(A: Tensor) -> SignedLog:
    """The sign and the logarithm of the determinant. The logarithm cannot overflow.

    A singular A has no gradient.
    """
    return SignedLog(*Slogdet()(check_matrix("slogdet", A)))


@public()
def logdet(input: Tensor) -> Tensor:
    """ln det, which is NaN for a negative determinant."""
    sign, size = slogdet(input)
    return where(sign < 0, np.nan, size)


# The pseudo-inverse and matrix norms, which are computed from singular values


class Pinv(Lapack):
    """P = V diag(1 / s) Uᵀ, over the singular values that are `kept`. If the rank does not change,
    dP = -P dA P + P Pᵀ dAᵀ (I - A P) + (I - P A) dAᵀ Pᵀ P. `backward` is the transpose of this.
    """

    unpromoted = (1,)

    def forward(self, a: Array, kept: Array) -> Array:
        u, s, vh = Svd()(a)
        return (vh.mT * keep(1 / s[..., None, :], kept)) @ u.mT

    def backward(self, grad: Array, out: Array, a: Array, kept: Array) -> Sequence[Gradient]:
        left, right = grad.mT @ out @ out.mT, out.mT @ out @ grad.mT
        return left - a @ (out @ left) + right - right @ out @ a - out.mT @ grad @ out.mT, None

    @classmethod
    def example(cls, draw: Any) -> Example:
        _, (a,) = Svd.example(draw)
        return cls(), [a, np.ones((1, min(a.shape[-2:])), bool)]


def _pseudo_inverse(a: Operand, atol: Operand, rtol: Operand) -> Operand:
    """The pseudo-inverse without the singular values up to max(atol, rtol · the largest)."""
    s = svdvals(detach(check_matrix("pinv", a, square=False)))
    atol, rtol = (x[..., None] if np.ndim(x) else x for x in (atol, rtol))
    kept = (s > atol) & (s > rtol * s[..., :1])
    are_numbers = isinstance(atol, int | float) and isinstance(rtol, int | float)
    if not are_numbers or atol > 0 or rtol > max(*a.shape[-2:], 16) * np.finfo(s.dtype).eps:
        u, s, vh = Svd(masked=True)(a)  # `Pinv.backward` needs the dropped values to be 0
        is_cut = (~kept & (without_noise(s, s) != 0))[..., None, :]
        a = a - keep(u * s[..., None, :], is_cut) @ keep(vh, is_cut.mT)
    return Pinv()(a, kept[..., None, :])


def pinv(
    A: Tensor,
    rcond: TensorLike | None = None,
    hermitian: bool = False,
    *,
    atol: TensorLike | None = None,
    rtol: TensorLike | None = None,
) -> Tensor:
    """The pseudo-inverse. Singular values up to max(atol, rtol · the largest) count as 0.

    `rcond` is another name for `rtol`. The gradient assumes that the rank does not change.
    """
    atol, rtol = 0 if atol is None else atol, rcond if rtol is None else rtol
    if rtol is None:
        rtol = (atol == 0) * max(A.shape[-2:], default=0) * float(np.finfo((A * 1.0).dtype).eps)
    A = assumed_symmetric(check_matrix("pinv", A)) if hermitian else A
    return _pseudo_inverse(A, atol, rtol)


def matrix_norm(
    A: Tensor, ord: float | str = "fro", dim: Sequence[int] = (-2, -1), keepdim: bool = False
) -> Tensor:
    """A norm of the matrices along two axes.

    `ord` is "fro" (Frobenius), "nuc" (the sum of the singular values), 2 (the largest singular
    value), or the largest sum of absolute values in a column (1) or in a row (∞). With -2, -1 or
    -∞, it takes the smallest in place of the largest.
    """
    if A.ndim < 2 or len(dims := axes(dim, A.ndim)) != 2:
        raise ShapeError(f"a matrix norm needs two axes, but got dim={dim} of shape {A.shape}")
    if ord == "fro":
        return norm(A, 2, dims, keepdim)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"a matrix norm's ord is 'fro', 'nuc', ±1, ±2 or ±inf, but got {ord!r}")
    matrices = movedim(A, dims, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    else:
        sizes = sum(abs(matrices), -2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and not sizes.shape[-1]):
        result = sum(sizes, -1)
    else:
        result = (amax if ord > 0 else amin)(sizes, -1)
    shape = [1 if i in dims else size for i, size in enumerate(A.shape)]
    return not_a_view(reshape(result, shape)) if keepdim else result


# The matrix exponential


class MatrixExp(Lapack):
    """Y = I + A + A² / 2! + ... The top right block of exp [[A, dA], [0, A]] is dY, and the same
    block of exp [[Aᵀ, grad], [0, Aᵀ]] is A's gradient.
    """

    hint = "exp A overflows if A has a large positive eigenvalue: scale A down."

    def forward(self, a: Array) -> Array:
        # The series converges fast for a small matrix. So we halve A, and then square the result.
        wide = a.astype(np.float64)
        _, exponents = np.frexp(np.abs(wide).sum(-2).max(-1, initial=0))
        halvings = np.maximum(exponents, 0)[..., None, None]
        small, result = np.ldexp(wide, -halvings), identity(wide)
        for k in range(18, 0, -1):  # Horner's rule; 1 / 19! is below the precision of float64
            result = identity(wide) + small @ result / k
        for done in range(halvings.max(initial=0)):
            result = np.where(done < halvings, result @ result, result)
        return result.astype(a.dtype)

    def backward(self, grad: Array, out: Array, a: Array) -> Array:
        return self.tangent(grad, out, a.mT)

    def tangent(self, tangent: Array, out: Array, a: Array) -> Array:  # type: ignore[override]
        # A huge tangent would cause needless halvings, which lose digits. So we scale it to 1.
        unit, n = Magnitude((a.ndim - 2, a.ndim - 1), keepdim=True)(tangent), a.shape[-1]
        top, bottom = cat([a, tangent / unit], -1), cat([np.zeros(a.shape, a.dtype), a], -1)
        return self(cat([top, bottom], -2))[..., :n, n:] * unit

    @classmethod
    def example(cls, draw: Any) -> Example:
        size = draw.size(1)
        return cls(), [draw.floats((*draw.shape(0, 1), size, size)) / size]


@public()
def matrix_exp(A: Tensor) -> Tensor:
    """exp A = I + A + A² / 2! + ... The solution of dx/dt = A x is exp(t A) x(0)."""
    return MatrixExp()(check_matrix("matrix_exp", A))
