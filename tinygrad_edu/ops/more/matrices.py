"""Products with a fixed number of axes, diagonals and distances."""

import numpy as np

from ..axes import axis
from ..linalg import matmul
from ..op import Operand, ShapeError
from ..reductions import norm, sum
from .shape import read_only_copy

__all__ = ["bmm", "cdist", "diag", "diagonal", "dist", "dot", "mm", "mv", "outer", "trace"]


def _expect(name: str, ndims: tuple[int, ...], *operands: Operand) -> None:
    if tuple(x.ndim for x in operands) != ndims:
        shapes = " and ".join(str(x.shape) for x in operands)
        raise ShapeError(f"{name}: expected {' and '.join(map(str, ndims))} axes, but got {shapes}")


def dot(input: Operand, tensor: Operand) -> Operand:
    """The inner product of two vectors."""
    _expect("dot", (1, 1), input, tensor)
    return matmul(input, tensor)


def outer(input: Operand, vec2: Operand) -> Operand:
    """The matrix of all products of two vectors' elements."""
    _expect("outer", (1, 1), input, vec2)
    return input[:, None] * vec2


def mv(input: Operand, vec: Operand) -> Operand:
    """A matrix times a vector."""
    _expect("mv", (2, 1), input, vec)
    return matmul(input, vec)


def mm(input: Operand, mat2: Operand) -> Operand:
    """A matrix times a matrix."""
    _expect("mm", (2, 2), input, mat2)
    return matmul(input, mat2)


def bmm(input: Operand, mat2: Operand) -> Operand:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
    _expect("bmm", (3, 3), input, mat2)
    if len(input) != len(mat2):
        raise ShapeError(f"bmm: the batch sizes of {input.shape} and {mat2.shape} differ")
    return matmul(input, mat2)


def diagonal(input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Operand:
    """The diagonal of two axes, which becomes the last axis. It is a read-only copy."""
    dim1, dim2 = axis(dim1, input.ndim), axis(dim2, input.ndim)
    if dim1 == dim2:
        raise ShapeError(f"diagonal: dim1 and dim2 are both axis {dim1} of {input.shape}")
    return read_only_copy(np.diagonal(input, offset, dim1, dim2))


def diag(input: Operand, diagonal: int = 0) -> Operand:
    """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
    return np.diag(input, diagonal)


def trace(input: Operand) -> Operand:
    """The sum of a matrix's diagonal."""
    _expect("trace", (2,), input)
    return sum(diag(input))


def dist(input: Operand, other: Operand, p: float = 2) -> Operand:
    """The p-norm of input - other."""
    return norm(input - other, p)


def cdist(x1: Operand, x2: Operand, p: float = 2, compute_mode: str | None = None) -> Operand:
    """The distance between each row of x1 and each of x2.

    Whichever of PyTorch's `compute_mode`s is named, it holds all their differences, which is exact.
    """
    modes = (
        "use_mm_for_euclid_dist_if_necessary",
        "use_mm_for_euclid_dist",
        "donot_use_mm_for_euclid_dist",
    )
    if compute_mode not in (None, *modes):
        raise ValueError(f"cdist: compute_mode must be one of {modes}, but got {compute_mode!r}")
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist: expected rows of one width, but got {x1.shape} and {x2.shape}")
    return norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)
