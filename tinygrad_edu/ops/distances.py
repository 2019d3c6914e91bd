"""Distances between tensors, and between all pairs of their rows."""

import numpy as np

from ..engine.arguments import is_plain
from ..engine.arrays import Array
from ..engine.errors import ShapeError
from ..engine.registry import public
from ..engine.tensor import Tensor
from .fused.declare import fused
from .fused.distances import FastDistances
from .operands import TensorLike
from .reductions import norm


@public()
def dist(input: Tensor, other: TensorLike, p: float = 2) -> Tensor:
    """The p-norm of input - other."""
    return norm(input - other, p)


@public(method=False)
def cdist(x1: Tensor, x2: Tensor | Array, p: float = 2, compute_mode: str | None = None) -> Tensor:
    """The distance between each row of x1 and each of x2.

    PyTorch's `compute_mode` has no effect. The distance between close rows is always accurate.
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
    # The fast op works in float64, which leaves digits to spare only for float32.
    if is_plain(p, 2) and x1.dtype == x2.dtype == np.float32:
        return euclidean(x1, x2)
    return norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)


@fused(FastDistances)
def euclidean(x: Tensor, y: Tensor | Array) -> Tensor:
    """|xᵢ - yⱼ| for each row i of x and each row j of y."""
    return norm(x[..., :, None, :] - y[..., None, :, :], 2, -1)
