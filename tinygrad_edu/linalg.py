"""Norms, under the names that they have in `torch.linalg`."""

from . import ops
from .ops.axes import Dims, axes, numpy_keywords
from .ops.op import Operand

__all__ = ["norm", "vector_norm"]


@numpy_keywords
def vector_norm(x: Operand, ord: float = 2, dim: Dims = None, keepdim: bool = False) -> Operand:
    """(Σ |x|^ord)^(1/ord) over `dim`, or over everything."""
    return ops.norm(x, ord, dim, keepdim)


@numpy_keywords
def norm(
    input: Operand, ord: float | str | None = None, dim: Dims = None, keepdim: bool = False
) -> Operand:
    """A vector's norm of order `ord`, or a matrix's Frobenius norm."""
    if ord not in (None, "fro") and len(axes(dim, input.ndim)) > 1:
        raise NotImplementedError(
            f"linalg.norm: of a matrix there is only the Frobenius norm, but got ord={ord!r}: "
            "give one dim, or use vector_norm to treat the matrix as a vector"
        )
    return ops.norm(input, ord, dim, keepdim)
