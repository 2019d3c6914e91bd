"""Norms, variances and distances: the sizes of vectors."""

import math
from typing import Any

import numpy as np

from .accurate import magnitude, root_of_squares
from .axes import Dims, axes
from .copies import cast
from .dtypes import Array, float64, get_default_dtype
from .errors import ShapeError
from .families import Example, Reduction
from .masking import keep, where
from .op import Operand
from .reductions import Sum, amax, amin, count_of, mean, sum
from .registry import public
from .scalars import is_plain, plain_number


class Norm(Reduction):
    """y = √(Σ xᵢ² / n + ε), so dy/dxᵢ = xᵢ / (n y), or 0 where y is 0."""

    promotes = "to_float"

    def __init__(self, dims: tuple[int, ...], keepdim: bool, n: float = 1, eps: float = 0) -> None:
        super().__init__(dims, keepdim)
        self.n, self.eps = n, eps

    def forward(self, x: Array) -> Array:
        return self.dropped(root_of_squares(x, self.dims, self.n, self.eps))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        out = self.lined_up(out, x)
        return x / where(out == 0, 1, out) * keep(self.lined_up(grad, x) / self.n, out != 0)

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats()
        return cls(draw.dims(x), draw.flag(), draw.pick(1, 3), draw.pick(0, 0.5)), [x]


def root_mean_square(x: Operand, dims: tuple[int, ...], eps: float) -> Operand:
    """√(mean(x²) + eps) over `dims`, which stay with size 1. It is right even if x² overflows."""
    dims = axes(dims, x.ndim)
    return Norm(dims, True, count_of(x, dims), eps)(x)


class Magnitude(Reduction):
    """y is a power of two near the largest |xᵢ|. It is flat between its steps: dy/dx = 0."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return self.dropped(magnitude(x, self.dims))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.zeros_like(x)


@public()
def var(
    input: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Operand:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
    centred, dims, freedom = _deviations(input, dim, unbiased, correction)
    return _as_float_like(input, Sum(dims, keepdim)(centred * centred) / freedom)


@public()
def std(
    input: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Operand:
    """The square root of `var`. Where that is 0, so is the gradient."""
    centred, dims, freedom = _deviations(input, dim, unbiased, correction)
    return _as_float_like(input, Norm(dims, keepdim, freedom)(centred))


def _deviations(
    input: Operand, dim: Dims, unbiased: bool, correction: float | None
) -> tuple[Operand, tuple[int, ...], float]:
    """x - mean, the axes, and the degrees of freedom."""
    if isinstance(dim, bool):  # PyTorch also has var(input, unbiased)
        return _deviations(input, None, dim, correction)
    wide = cast(input, float64)  # as in PyTorch: squares overflow float32 long before the result
    centred = wide - mean(wide, dim, keepdim=True)
    centred = centred - mean(centred, dim, keepdim=True)  # removes the first mean's rounding error
    correction = plain_number(correction, "var and std: correction")
    dims, lost = axes(dim, input.ndim), unbiased if correction is None else correction
    return centred, dims, max(count_of(input, dims) - lost, 0)


def _as_float_like(input: Operand, result: Operand) -> Operand:
    return cast(result, input.dtype if input.dtype.kind == "f" else get_default_dtype())


@public()
def norm(
    input: Operand, p: float | str | None = "fro", dim: Dims = None, keepdim: bool = False
) -> Operand:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient."""
    dims = axes(dim, input.ndim)
    if p is None or p == "fro" or is_plain(p, 2):
        return Norm(dims, keepdim)(input)
    if isinstance(p, str):
        raise ValueError(f"norm: p must be a number or 'fro', but got {p!r}")
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(abs(input), dim, keepdim)
    if p == 0:
        return sum(abs(np.sign(input)), dim, keepdim)
    if is_plain(p, 1):
        return sum(abs(input), dim, keepdim)
    # The unit keeps the powers in range. Masking zeros stops their slope, which may be infinite.
    unit = Magnitude(dims, keepdim=True)(input)
    powers = sum(keep(abs(input / unit), input != 0) ** p, dim, keepdim)
    return keep(where(powers != 0, powers, 1) ** (1 / p), powers != 0) * unit.reshape(powers.shape)


@public()
def dist(input: Operand, other: Operand, p: float = 2) -> Operand:
    """The p-norm of input - other."""
    return norm(input - other, p)


@public(method=False)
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
