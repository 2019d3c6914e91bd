"""Linear algebra, under the names that it has in `torch.linalg`. Leading axes are a batch."""

from . import ops
from .engine.arguments import Dims, axes, numpy_keywords
from .engine.tensor import Tensor
from .ops import matrix_functions
from .ops.decompositions import eigh, eigvalsh, qr, svd, svdvals
from .ops.matrix_functions import det, matrix_exp, pinv, slogdet
from .ops.solving import LinAlgError, cholesky, inv, matrix_power, solve, solve_triangular

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vector_norm",
]  # fmt: skip

matrix_norm = numpy_keywords(matrix_functions.matrix_norm)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of the vectors along `dim`, which has size 3."""
    return ops.cross(input, other, dim)


@numpy_keywords
def vector_norm(x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """(Σ |x|^ord)^(1/ord) over `dim`, or over everything."""
    return ops.norm(x, ord, dim, keepdim)


@numpy_keywords
def norm(
    input: Tensor, ord: float | str | None = None, dim: Dims = None, keepdim: bool = False
) -> Tensor:
    """`vector_norm` along one axis, and `matrix_norm` along two. Without `ord`, it is √Σ x²."""
    dims = axes(dim, input.ndim)
    if ord in (None, "fro") or len(dims) < 2:
        return ops.norm(input, ord, dim, keepdim)
    return matrix_norm(input, ord, dims, keepdim)
