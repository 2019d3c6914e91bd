"""Ops that reduce many elements to one. A gradient spreads back over the reduced axes."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .accurate import magnitude, root_of_squares, total
from .arithmetic import abs, cast, clone
from .axes import Dims, axes, axis, listed_axes, numpy_keywords
from .dtypes import Array, float32, float64, int64
from .masking import keep, where
from .op import Discrete, Op, Operand, ShapeError
from .shape import flatten, permute, reshape
from .slicing import pad


class _Reduction(Op):
    def __init__(self, dims: tuple[int, ...], keepdim: bool) -> None:
        self.dims, self.keepdim = dims, keepdim

    def lined_up(self, reduced: Array, x: Array) -> Array:
        """`reduced` with size-1 axes in place of the reduced ones, so that it broadcasts to x."""
        return reduced.reshape([1 if dim in self.dims else n for dim, n in enumerate(x.shape)])


class Sum(_Reduction):
    """y = Σ xᵢ, so every dy/dxᵢ = 1."""

    def forward(self, x: Array) -> Array:
        if x.dtype.kind != "f":
            return x.sum(self.dims, int64, keepdims=self.keepdim)
        return total(x, self.dims, self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.broadcast_to(self.lined_up(grad, x), x.shape)


class Amax(_Reduction):
    """y = max xᵢ. The elements that reach it share the gradient equally."""

    extreme: Any = np.maximum

    def forward(self, x: Array) -> Array:
        if _count(x, self.dims) == 0:
            raise ShapeError(f"{self.name}: {x.shape} has no elements along dims {self.dims}")
        return self.extreme.reduce(x, self.dims, keepdims=self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        winners = (x == self.lined_up(out, x)) | np.isnan(x)
        ties = cast(np.sum(winners, self.dims, keepdims=True), x.dtype)
        return keep(self.lined_up(grad, x) / ties, winners)


class Amin(Amax):
    """y = min xᵢ. The elements that reach it share the gradient equally."""

    extreme = np.minimum


class Norm(_Reduction):
    """y = √(Σ xᵢ² / n + ε), so dy/dxᵢ = xᵢ / (n y), or 0 where y is 0."""

    promotes = "to_float"

    def __init__(self, dims: tuple[int, ...], keepdim: bool, n: float = 1, eps: float = 0) -> None:
        super().__init__(dims, keepdim)
        self.n, self.eps = n, eps

    def forward(self, x: Array) -> Array:
        out = root_of_squares(x, self.dims, self.n, self.eps)
        return out if self.keepdim else np.squeeze(out, self.dims)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        out = self.lined_up(out, x)
        return x / where(out == 0, 1, out) * keep(self.lined_up(grad, x) / self.n, out != 0)


class Magnitude(_Reduction):
    """y is a power of two near the largest |xᵢ|. It is flat between its steps: dy/dx = 0."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        out = magnitude(x, self.dims)
        return out if self.keepdim else np.squeeze(out, self.dims)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.zeros_like(x)


class Cumsum(Op):
    """yⱼ = Σ xᵢ over i ≤ j, so xᵢ's gradient is the sum of gradⱼ over j ≥ i."""

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, x: Array) -> Array:
        # The running total is a float64, or it would drift; the result has x's precision.
        return np.cumsum(x, self.dim, float64 if x.dtype.kind == "f" else int64)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.flip(self(np.flip(grad, self.dim)), self.dim)


def _count(x: Operand, dims: tuple[int, ...]) -> int:
    return math.prod(x.shape[dim] for dim in dims)


@numpy_keywords
def sum(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Operand:
    """The sum over `dim`, or of everything. Booleans and integers give int64."""
    out = Sum(axes(dim, input.ndim), keepdim)(input if dtype is None else cast(input, dtype))
    return out if dtype is None else cast(out, dtype)


@numpy_keywords
def mean(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Operand:
    """The average over `dim`, or of everything."""
    return sum(input, dim, keepdim, dtype=dtype) / _count(input, axes(dim, input.ndim))


@numpy_keywords
def prod(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """The product over `dim`. Built from multiplications, so zeros need no special case."""
    dims = axes(dim, input.ndim)
    others = [i for i in range(input.ndim) if i not in dims]
    factors = flatten(permute(input, [*others, *dims])[..., None], len(others))
    factors = clone(factors) if input.dtype.kind == "f" else cast(factors, int64)
    while (count := factors.shape[-1]) != 1:  # multiply neighbours, halving the count each time
        factors = pad(factors, (0, count % 2 if count else 2), value=1)
        factors = factors[..., ::2] * factors[..., 1::2]
    shape = [1 if i in dims else n for i, n in enumerate(input.shape) if keepdim or i in others]
    return reshape(factors, shape)


@numpy_keywords
def amax(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """The largest value over `dim`. Ties share the gradient equally."""
    return Amax(axes(dim, input.ndim), keepdim)(input)


@numpy_keywords
def amin(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """The smallest value over `dim`. Ties share the gradient equally."""
    return Amin(axes(dim, input.ndim), keepdim)(input)


@numpy_keywords
def cumsum(input: Operand, dim: int) -> Operand:
    """The running total along `dim`."""
    dim = axis(dim, input.ndim)
    return Cumsum(dim)(input) if input.ndim else sum(input)


@numpy_keywords
def any(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """Whether some element over `dim` is nonzero."""
    return Discrete(np.any, axis=listed_axes(dim, input.ndim), keepdims=keepdim)(input)


@numpy_keywords
def all(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """Whether every element over `dim` is nonzero."""
    return Discrete(np.all, axis=listed_axes(dim, input.ndim), keepdims=keepdim)(input)


@numpy_keywords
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


@numpy_keywords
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
    dims, lost = axes(dim, input.ndim), unbiased if correction is None else correction
    return centred, dims, max(_count(input, dims) - lost, 0)


def _as_float_like(input: Operand, result: Operand) -> Operand:
    return cast(result, input.dtype if input.dtype.kind == "f" else float32)


@numpy_keywords
def norm(
    input: Operand, p: float | str | None = "fro", dim: Dims = None, keepdim: bool = False
) -> Operand:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient."""
    dims = axes(dim, input.ndim)
    if p in ("fro", 2) or p is None:
        return Norm(dims, keepdim)(input)
    if isinstance(p, str):
        raise ValueError(f"norm: p must be a number or 'fro', but got {p!r}")
    if math.isinf(p):
        return (amax if p > 0 else amin)(abs(input), dim, keepdim)
    if p == 0:
        return sum(abs(np.sign(input)), dim, keepdim)
    if p == 1:
        return sum(abs(input), dim, keepdim)
    # The unit keeps the powers in range. Masking zeros stops their slope, which may be infinite.
    unit = Magnitude(dims, keepdim=True)(input)
    powers = sum(keep(abs(input / unit), input != 0) ** p, dim, keepdim)
    return keep(where(powers != 0, powers, 1) ** (1 / p), powers != 0) * unit.reshape(powers.shape)
