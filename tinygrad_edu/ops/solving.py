"""Linear systems and the Cholesky decomposition. Leading axes are a batch, and G is `grad`."""

from collections.abc import Callable, Sequence
from operator import index
from typing import Any

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.copies import clone, detach, not_a_view
from ..engine.errors import ShapeError
from ..engine.families import Example, Matrix
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .masking import tril, triu, where
from .operands import TensorOrArray


class LinAlgError(np.linalg.LinAlgError, RuntimeError):
    """A matrix is singular, or not positive definite. It extends NumPy's error and RuntimeError."""


# The ops


class Lapack(Matrix):
    """A matrix op whose values come from LAPACK, by way of `np.linalg`."""

    promotes = "to_float"

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call one of `np.linalg`'s functions. If it fails, add the op's hint to the error."""
        try:
            result = function(*args)
        except np.linalg.LinAlgError as error:
            raise LinAlgError(f"{self.name}: {error}. {self.hint}") from None
        return tuple(result) if isinstance(result, tuple) else result

    @classmethod
    def example(cls, draw: Any) -> Example:
        # A large, uneven diagonal makes the matrix positive definite, with distinct eigenvalues.
        size = draw.size(1)
        a = draw.floats((*draw.shape(0, 1), size, size)) / 4
        return cls(), [a + np.diag(3.0 * np.arange(1, size + 1))]


class Solve(Lapack):
    """A X = B, so A dX = dB - dA X. B's gradient is H = A⁻ᵀ G, and A's is -H Xᵀ."""

    linear_in = (1,)
    hint = "The matrix must be invertible: add a small number to its diagonal, or use pinv."

    def forward(self, a: Array, b: Array) -> Array:
        if a.ndim == 2 and b.ndim > 2 and b.size:  # solve all at once, so A is factorised only once
            columns = np.moveaxis(b, -2, 0)
            x = self.run(np.linalg.solve, a, columns.reshape(len(a), -1))
            return np.moveaxis(x.reshape(columns.shape), 0, -2).copy()
        return self.run(np.linalg.solve, a, b)

    def backward(self, grad: Array, out: Array, a: Array, b: Array) -> Sequence[Gradient]:
        b_grad = self(a.mT, grad)
        return lambda: -b_grad @ out.mT, b_grad

    @classmethod
    def example(cls, draw: Any) -> Example:
        op, (a,) = super().example(draw)
        batch = draw.pick(draw.narrowed(a.shape[:-2]), (2, *a.shape[:-2]))
        return op, [a, draw.floats((*batch, a.shape[-1], draw.size()))]


class Cholesky(Lapack):
    """L Lᵀ is A's symmetric part, so L⁻¹ dL = Φ(L⁻¹ dA L⁻ᵀ), where Φ keeps the lower triangle and
    halves the diagonal. A's gradient is the symmetric part of L⁻ᵀ Φ(Lᵀ G) L⁻¹.
    """

    hint = "If rounding errors are the cause, add a small number such as 1e-6 to the diagonal."

    def forward(self, a: Array) -> Array:
        return self.run(np.linalg.cholesky, symmetric_part(a))

    def backward(self, grad: Array, out: Array, a: Array) -> Array:
        inner = tril(out.mT @ grad) * (1 - identity(a) / 2)
        return symmetric_part(Solve()(out.mT, Solve()(out.mT, inner).mT))


# Helpers for matrices


def check_matrix(name: str, a: Operand, square: bool = True) -> Operand:
    """Return `a`, or raise an error if it is not a matrix or a batch of matrices."""
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "square " * square
        raise ShapeError(f"{name}: expected a {kind}matrix or a batch of them, but got {a.shape}")
    return a


def identity(a: Operand) -> Array:
    """The identity matrix that is as wide as `a`."""
    return np.eye(a.shape[-1], dtype=a.dtype)


def symmetric_part(a: Operand) -> Operand:
    """(A + Aᵀ) / 2."""
    return a / 2 + a.mT / 2


def mirrored(a: Operand, upper: bool = False) -> Operand:
    """The symmetric matrix that is built from one triangle. The other triangle gets no gradient."""
    below = np.tri(a.shape[-1], dtype=bool)
    return where(below.T if upper else below, a, a.mT)


def assumed_symmetric(a: Operand, upper: bool = False) -> Operand:
    """The values of `mirrored`. But as in PyTorch, both triangles get a gradient."""
    return detach(mirrored(a, upper)) + (a - detach(a))


# The functions


def solve_columns(name: str, a: Operand, b: Operand, left: bool = True) -> Operand:
    """X in A X = B, or if not `left` in X A = B."""
    check_matrix(name, a)
    if b.ndim < 2 or b.shape[-2 if left else -1] != a.shape[-1]:
        raise ShapeError(f"{name}: a right side of shape {b.shape} does not fit A of {a.shape}")
    return Solve()(a, b) if left else not_a_view(Solve()(a.mT, b.mT).mT)


def solve(A: Tensor, B: Tensor | Array, *, left: bool = True) -> Tensor:
    """X in A X = B, or if not `left` in X A = B. B may be a vector, or one for each matrix."""
    if left and (B.ndim == 1 or B.shape == A.shape[:-1]):
        return not_a_view(solve_columns("solve", A, B[..., None])[..., 0])
    return solve_columns("solve", A, B, left)


def solve_triangular(
    A: Tensor, B: Tensor | Array, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Like `solve`, but it reads only one triangle of A.

    With `unitriangular`, the diagonal is taken to be all ones.
    """
    A = (triu if upper else tril)(check_matrix("solve_triangular", A))
    A = where(identity(A) == 1, 1, A) if unitriangular else A
    if upper == left or B.ndim < 2:  # LU then swaps no rows, and is plain back substitution
        return solve_columns("solve_triangular", A, B, left)
    back = np.s_[..., ::-1, ::-1]  # reversing both axes turns one triangle into the other
    return clone(solve_columns("solve_triangular", A[back], B[back], left)[back])


@public("inverse")
def inv(A: TensorOrArray) -> TensorOrArray:
    """A⁻¹, which is `solve` for the identity. So A's gradient is -A⁻ᵀ G A⁻ᵀ."""
    return Solve()(A, identity(check_matrix("inv", A)))


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangle L with L Lᵀ = A, or if `upper` Lᵀ. A must be positive definite."""
    lower = Cholesky()(assumed_symmetric(check_matrix("cholesky", A), upper))
    return not_a_view(lower.mT) if upper else lower


@public()
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The matrix to the power n, by repeated squaring. A negative n takes the inverse first."""
    check_matrix("matrix_power", input)
    if index(n) < 0:
        return matrix_power(inv(input), -n)
    if n < 2:
        return clone(input) if n else np.zeros_like(input) + identity(input)
    even = matrix_power(input @ input, n // 2)
    return even @ input if n % 2 else even
