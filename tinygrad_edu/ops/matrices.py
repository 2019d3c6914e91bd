"""Products with a fixed number of axes, and diagonals."""

import numpy as np

from .axes import axis
from .copies import unlinked, view_of
from .errors import ShapeError
from .indexing import index
from .joining import cat
from .linalg import matmul
from .op import Operand
from .reductions import sum
from .registry import public
from .shape import movedim


def _expect(name: str, ndims: tuple[int, ...], *operands: Operand) -> None:
    if tuple(x.ndim for x in operands) != ndims:
        shapes = " and ".join(str(x.shape) for x in operands)
        raise ShapeError(f"{name}: expected {' and '.join(map(str, ndims))} axes, but got {shapes}")


@public()
def dot(input: Operand, tensor: Operand) -> Operand:
    """The inner product of two vectors."""
    _expect("dot", (1, 1), input, tensor)
    return matmul(input, tensor)


@public()
def outer(input: Operand, vec2: Operand) -> Operand:
    """The matrix of all products of two vectors' elements."""
    _expect("outer", (1, 1), input, vec2)
    return input[:, None] * vec2


@public()
def mv(input: Operand, vec: Operand) -> Operand:
    """A matrix times a vector."""
    _expect("mv", (2, 1), input, vec)
    return matmul(input, vec)


@public()
def mm(input: Operand, mat2: Operand) -> Operand:
    """A matrix times a matrix."""
    _expect("mm", (2, 2), input, mat2)
    return matmul(input, mat2)


@public()
def bmm(input: Operand, mat2: Operand) -> Operand:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
    _expect("bmm", (3, 3), input, mat2)
    if len(input) != len(mat2):
        raise ShapeError(f"bmm: the batch sizes of {input.shape} and {mat2.shape} differ")
    return matmul(input, mat2)


@public()
def diagonal(input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Operand:
    """The diagonal of two axes, which becomes the last axis."""
    dim1, dim2 = axis(dim1, input.ndim), axis(dim2, input.ndim)
    if dim1 == dim2:
        raise ShapeError(f"diagonal: dim1 and dim2 are both axis {dim1} of {input.shape}")
    rows, columns = input.shape[dim1] + min(offset, 0), input.shape[dim2] - max(offset, 0)
    steps = np.arange(min(rows, columns))
    key = ..., steps - min(offset, 0), steps + max(offset, 0)
    return view_of(input, lambda x: index(movedim(x, (dim1, dim2), (-2, -1)), key))


_diagonal = diagonal  # for where an argument has taken that name


@public()
def diag(input: Operand, diagonal: int = 0) -> Operand:
    """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
    if input.ndim not in (1, 2):
        raise ShapeError(f"diag: expected a vector or a matrix, but got shape {input.shape}")
    if input.ndim == 2:
        return unlinked(_diagonal(input, diagonal))
    places = np.diag(np.arange(1, len(input) + 1), diagonal)
    return index(cat([np.zeros(1, input.dtype), input]), places)


@public()
def trace(input: Operand) -> Operand:
    """The sum of a matrix's diagonal."""
    _expect("trace", (2,), input)
    return sum(diag(input))
