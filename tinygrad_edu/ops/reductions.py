"""Reductions, which combine many elements into one: sums, extremes, norms and variances."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import core
from ..core import accurate_sum
from ..engine.arguments import Dims, axes, axis, is_plain, listed_axes, plain_number
from ..engine.arrays import Array
from ..engine.copies import cast, clone, keep, not_a_view
from ..engine.dtypes import float64, get_default_dtype, int64
from ..engine.errors import ShapeError
from ..engine.families import AlongAxes, Example, LinearMap, Reduction
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .arithmetic import Abs, Sign
from .masking import where
from .operands import TensorOrArray
from .shape import flatten, permute, reshape
from .slicing import pad

# Sums, products and extremes. `backward` broadcasts the gradient over the reduced axes.


class Sum(core.Sum, LinearMap, Reduction):
    def numpy_source(self, x: Array) -> str:
        if count_of(x, self.dims) > core.LONG_SUM:  # a long sum needs `accurate_sum`
            return ""
        axes = "" if len(self.dims) == x.ndim and not self.keepdim else str(self.dims)
        return f"{{0}}.sum({axes}{', keepdims=True' * self.keepdim})"


class Amax(Reduction):
    """y = max xᵢ. If several elements tie, the gradient is divided equally among them."""

    extreme: Any = np.maximum
    needs_elements = True

    def forward(self, x: Array) -> Array:
        if count_of(x, self.dims) == 0:
            raise ShapeError(f"{self.name}: {x.shape} has no elements along dims {self.dims}")
        return self.extreme.reduce(x, self.dims, keepdims=self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        is_extreme = (x == self.with_reduced_axes(out, x)) | np.isnan(x)
        ties = cast(np.sum(is_extreme, self.dims, keepdims=True), x.dtype)
        return keep(self.with_reduced_axes(grad, x) / ties, is_extreme)


class Amin(Amax):
    """y = min xᵢ. If several elements tie, the gradient is divided equally among them."""

    extreme = np.minimum


class Cumsum(AlongAxes, LinearMap):
    """yⱼ = Σ xᵢ over i ≤ j, so xᵢ's gradient is the sum of gradⱼ over j ≥ i."""

    def forward(self, x: Array) -> Array:
        # Rounding errors would add up in float32. The engine casts the result back to x's dtype.
        return np.cumsum(x, self.dims[0], float64 if x.dtype.kind == "f" else int64)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.flip(self(np.flip(grad, self.dims)), self.dims)

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats(draw.shape(1))
        return cls((draw.dim(x) % x.ndim,)), [x]


class Cumprod(AlongAxes):
    """yⱼ = Π xᵢ over i ≤ j, so xᵢ's gradient is yᵢ₋₁ sᵢ, where sᵢ = gradᵢ + xᵢ₊₁ sᵢ₊₁.

    That needs no division, so it is also right if some elements are 0.
    """

    def forward(self, x: Array) -> Array:
        return np.cumprod(x, self.dims[0], x.dtype if x.dtype.kind == "f" else int64)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        s, y, factors = (np.moveaxis(a, self.dims[0], 0) for a in (grad, out, x))
        if type(s) is type(factors) is np.ndarray and s.size > 256 * len(s):
            s = s.copy()  # each sᵢ is a long row, so a loop costs little
            for i in reversed(range(1, len(s))):
                s[i - 1] += factors[i] * s[i]
        else:
            factors, reach = factors[1:], 1
            while reach < len(s):  # each round doubles the number of terms in s
                s = np.concatenate([s[:-reach] + factors * s[reach:], s[-reach:]])
                factors, reach = factors[:-reach] * factors[reach:], 2 * reach
        return np.moveaxis(np.concatenate([s[:1], y[:-1] * s[1:]]), 0, self.dims[0])

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats(draw.shape(1))
        return cls((draw.dim(x) % x.ndim,)), [x]


class Logical(Reduction):
    """Whether any or all of the elements are nonzero."""

    def __init__(self, function: Any, dims: tuple[int, ...], keepdim: bool) -> None:
        super().__init__(dims, keepdim)
        self.function = function

    def forward(self, x: Array) -> Array:
        return self.function(x, self.dims, keepdims=self.keepdim)


def count_of(x: Operand, dims: tuple[int, ...]) -> int:
    """How many elements a reduction over `dims` combines into one."""
    return math.prod(x.shape[dim] for dim in dims)


@public()
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The sum over `dim`, or of everything. Booleans and integers give int64.

    Example:

        >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> x.sum()
        tensor(10.)
        >>> x.sum(dim=0)
        tensor([4., 6.])
    """
    input = input if dtype is None else cast(input, dtype)
    terms = input if input.dtype.kind == "f" else cast(input, int64)
    out = Sum(axes(dim, input.ndim), keepdim)(terms)
    return out if dtype is None else cast(out, dtype)


@public()
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The average over `dim`, or of everything.

    Example:

        >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> x.mean(dim=1, keepdim=True)
        tensor([[1.5],
                [3.5]])
    """
    return sum(input, dim, keepdim, dtype=dtype) / count_of(input, axes(dim, input.ndim))


@public()
def prod(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The product over `dim`. Its gradient is also right if some elements are 0."""
    if dtype is not None:
        return cast(prod(cast(input, dtype), dim, keepdim), dtype)
    dims = axes(dim, input.ndim)
    others = [i for i in range(input.ndim) if i not in dims]
    factors = flatten(permute(input, [*others, *dims])[..., None], len(others))
    factors = clone(factors) if input.dtype.kind == "f" else cast(factors, int64)
    while (count := factors.shape[-1]) != 1:  # multiply neighbours, halving the count each time
        if count % 2 or not count:
            factors = pad(factors, (0, 1 if count else 2), value=1)
        factors = factors[..., ::2] * factors[..., 1::2]
    shape = [1 if i in dims else n for i, n in enumerate(input.shape) if keepdim or i in others]
    return not_a_view(reshape(factors, shape))


@public()
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value over `dim`. Ties share the gradient equally."""
    return Amax(axes(dim, input.ndim), keepdim)(input)


@public()
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value over `dim`. Ties share the gradient equally."""
    return Amin(axes(dim, input.ndim), keepdim)(input)


@public(in_place=True)
def cumsum(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """The running total along `dim`."""
    if dtype is not None:
        return cast(cumsum(cast(input, dtype), dim), dtype)
    dim = axis(dim, input.ndim)
    return Cumsum((dim,))(input) if input.ndim else sum(input)


@public(in_place=True)
def cumprod(input: TensorOrArray, dim: int, *, dtype: DTypeLike | None = None) -> TensorOrArray:
    """The running product along `dim`. Its gradient is also right if some elements are 0."""
    if dtype is not None:
        return cast(cumprod(cast(input, dtype), dim), dtype)
    dim = axis(dim, input.ndim)
    return Cumprod((dim,))(input) if input.ndim else not_a_view(Cumprod((0,))(input[None])[0])


@public()
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element over `dim` is nonzero."""
    return Logical(np.any, listed_axes(dim, input.ndim), keepdim)(input)


@public()
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element over `dim` is nonzero."""
    return Logical(np.all, listed_axes(dim, input.ndim), keepdim)(input)


# Norms and variances


class Norm(Reduction):
    """y = √(Σ xᵢ² / n + ε), so dy/dxᵢ = xᵢ / (n y), or 0 where y is 0."""

    promotes = "to_float"

    def __init__(self, dims: tuple[int, ...], keepdim: bool, n: float = 1, eps: float = 0) -> None:
        super().__init__(dims, keepdim)
        self.n, self.eps = n, eps

    def forward(self, x: Array) -> Array:
        return self.apply_keepdim(root_of_squares(x, self.dims, self.n, self.eps))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        out = self.with_reduced_axes(out, x)
        return (
            x / where(out == 0, 1, out) * keep(self.with_reduced_axes(grad, x) / self.n, out != 0)
        )

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats()
        return cls(draw.dims(x), draw.flag(), draw.pick(1, 3), draw.pick(0, 0.5)), [x]


def root_mean_square(x: Operand, dims: tuple[int, ...], eps: float) -> Operand:
    """√(mean(x²) + eps) over `dims`, which stay with size 1. It is right even if x² overflows."""
    dims = axes(dims, x.ndim)
    return Norm(dims, True, count_of(x, dims), eps)(x)


class Magnitude(Reduction):
    """y is a power of two near the largest |xᵢ|. It is piecewise constant, so dy/dx = 0."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        return self.apply_keepdim(magnitude(x, self.dims))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.zeros_like(x)


@public()
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
    centred, dims, freedom = _deviations(input, dim, unbiased, correction)
    return _as_float_like(input, Sum(dims, keepdim)(centred * centred) / freedom)


@public()
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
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
    input: Tensor | Array, p: float | str | None = "fro", dim: Dims = None, keepdim: bool = False
) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient.

    Example:

        >>> tg.tensor([3.0, 4.0]).norm()
        tensor(5.)
    """
    dims = axes(dim, input.ndim)
    if p is None or p == "fro" or is_plain(p, 2):
        return Norm(dims, keepdim)(input)
    if isinstance(p, str):
        raise ValueError(f"norm: p must be a number or 'fro', but got {p!r}")
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(Abs()(input), dim, keepdim)
    if p == 0:
        return sum(abs(Sign()(input)), dim, keepdim)
    if is_plain(p, 1):
        return sum(Abs()(input), dim, keepdim)
    # Dividing by `unit` keeps the powers from overflowing. Zeros are masked, because the derivative
    # of a power may be infinite there.
    unit = Magnitude(dims, keepdim=True)(input)
    powers = sum(keep(abs(input / unit), input != 0) ** p, dim, keepdim)
    return keep(where(powers != 0, powers, 1) ** (1 / p), powers != 0) * unit.reshape(powers.shape)


# Array helpers that keep squares from overflowing or underflowing


def magnitude(x: Array, dims: tuple[int, ...]) -> Array:
    """A power of two near the largest |x|. Dividing by it is exact, and makes x safe to square."""
    largest = np.abs(x).max(dims, keepdims=True, initial=0)
    _, exponent = np.frexp(np.where(np.isfinite(largest), largest, 0))  # inf has no exponent
    return np.ldexp(np.ones((), x.dtype), exponent - 1)


def root_of_squares(x: Array, dims: tuple[int, ...], count: float, eps: float) -> Array:
    """√(Σ x² / count + eps) over `dims`, also where x² is too large or too small for a float."""
    root = np.sqrt(accurate_sum(x * x, dims) / count + eps)
    if eps < 0 or np.all((root > 1e-12) & (root < np.inf)):
        return root
    unit = magnitude(x, dims)
    return np.hypot(unit * np.sqrt(accurate_sum((x / unit) ** 2, dims) / count), math.sqrt(eps))
