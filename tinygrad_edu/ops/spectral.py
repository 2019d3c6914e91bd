"""What singular values give: the pseudo-inverse, and the norms of a matrix."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .axes import axes
from .copies import detach, unlinked
from .decompositions import Svd, denoised, svdvals
from .dtypes import Array
from .errors import ShapeError
from .families import Example
from .masking import keep
from .norms import norm
from .op import Operand
from .reductions import amax, amin, sum
from .shape import movedim, reshape
from .solving import Lapack, assumed_symmetric, check_matrix


class Pinv(Lapack):
    """P = V diag(1 / s) Uᵀ, over the singular values that are `kept`. While the rank stays,
    dP = -P dA P + P Pᵀ dAᵀ (I - A P) + (I - P A) dAᵀ Pᵀ P. The rule is the transpose of that.
    """

    unpromoted = (1,)

    def forward(self, a: Array, kept: Array) -> Array:
        u, s, vh = Svd()(a)
        return (vh.mT * keep(1 / s[..., None, :], kept)) @ u.mT

    def backward(self, grad: Array, out: Array, a: Array, kept: Array) -> Any:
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
        u, s, vh = Svd(masked=True)(a)  # the rule holds only if what is cut off is 0
        is_cut = (~kept & (denoised(s, s) != 0))[..., None, :]
        a = a - keep(u * s[..., None, :], is_cut) @ keep(vh, is_cut.mT)
    return Pinv()(a, kept[..., None, :])


def pinv(
    A: Operand,
    rcond: Operand = None,
    hermitian: bool = False,
    *,
    atol: Operand = None,
    rtol: Operand = None,
) -> Operand:
    """The pseudo-inverse. Singular values up to max(atol, rtol · the largest) count as 0.

    `rcond` is another name for `rtol`. The gradient is that among matrices of the same rank.
    """
    atol, rtol = 0 if atol is None else atol, rcond if rtol is None else rtol
    if rtol is None:
        rtol = (atol == 0) * max(A.shape[-2:], default=0) * float(np.finfo((A * 1.0).dtype).eps)
    A = assumed_symmetric(check_matrix("pinv", A)) if hermitian else A
    return _pseudo_inverse(A, atol, rtol)


def matrix_norm(
    A: Operand, ord: float | str = "fro", dim: Sequence[int] = (-2, -1), keepdim: bool = False
) -> Operand:
    """A norm of the matrices along two axes. A negative `ord` takes the smallest for the largest.

    It is "fro", the sum of singular values ("nuc"), the largest of them (2), or the largest sum of
    absolute values in a column (1) or a row (∞).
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
    return unlinked(reshape(result, shape)) if keepdim else result
