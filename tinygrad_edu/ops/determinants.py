"""Determinants, of singular matrices too. G stands for `grad`."""

from typing import Any, NamedTuple

import numpy as np

from .decompositions import Svd
from .dtypes import Array
from .families import Example
from .joining import cat
from .masking import keep, where
from .op import Operand
from .reductions import cumprod
from .registry import public
from .solving import Lapack, check_matrix, identity, inv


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
    """C = det(A) A⁻ᵀ. With A = U diag(s) Vᵀ that is ±U diag(p) Vᵀ, where pᵢ is the product of all s
    but sᵢ, and A may be singular. The rule is det's Hessian at diag(s), which leaves out two.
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
        turned = u.mT @ grad @ vh.mT
        diagonal = all_but_two @ np.diagonal(turned, 0, -2, -1)[..., None]
        return _orientation(u, vh) * u @ where(is_diagonal, diagonal, -all_but_two * turned.mT) @ vh


def _orientation(u: Array, vh: Array) -> Array:
    return np.where(Det()(u @ vh) > 0, 1, -1).astype(u.dtype)[..., None, None]


def _all_but_one(x: Array) -> Array:
    """Along the last axis, the product of all before a place times that of all after it."""

    def before(x: Array) -> Array:
        return cumprod(cat([np.ones_like(x[..., :1]), x[..., :-1]], -1), -1)

    return before(x) * before(x[..., ::-1])[..., ::-1]


class Slogdet(Lapack):
    """The sign of det A, and y = ln |det A|. So dy/dA = C / det A = A⁻ᵀ."""

    def forward(self, a: Array) -> Any:
        return self.run(np.linalg.slogdet, a)

    def backward(self, grad: Any, out: Any, a: Array) -> Array:
        return grad[1][..., None, None] * inv(a).mT


class SignedLog(NamedTuple):
    """A determinant, as sign · exp(logabsdet)."""

    sign: Operand
    logabsdet: Operand


@public()
def det(A: Operand) -> Operand:
    """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
    return Det()(check_matrix("det", A))


@public()
def slogdet(A: Operand) -> Any:
    """The determinant's sign and logarithm, which cannot overflow. A singular A has no gradient."""
    return SignedLog(*Slogdet()(check_matrix("slogdet", A)))


@public()
def logdet(input: Operand) -> Operand:
    """ln det, which is NaN for a negative determinant."""
    sign, size = slogdet(input)
    return where(sign < 0, np.nan, size)
