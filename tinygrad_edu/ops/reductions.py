"""Ops that reduce many elements to one. A gradient spreads back over the reduced axes."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .accurate import LONG, total
from .axes import Dims, along, axes, axis, listed_axes
from .copies import cast, clone, unlinked
from .dtypes import Array, float64, int64
from .errors import ShapeError
from .families import AlongAxes, Example, LinearMap, Reduction
from .joining import cat
from .masking import keep
from .op import Operand
from .registry import public
from .shape import flatten, permute, reshape
from .slicing import pad


class Sum(LinearMap, Reduction):
    """y = Σ xᵢ, so every dy/dxᵢ = 1."""

    def spelling(self, x: Array) -> str:
        axes = "" if len(self.dims) == x.ndim and not self.keepdim else str(self.dims)
        is_short = count_of(x, self.dims) <= LONG  # a long sum needs `total`'s care
        return f"{{0}}.sum({axes}{', keepdims=True' * self.keepdim})" if is_short else ""

    def forward(self, x: Array) -> Array:
        if x.dtype.kind != "f":
            return x.sum(self.dims, int64, keepdims=self.keepdim)
        return total(x, self.dims, self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.broadcast_to(self.lined_up(grad, x), x.shape)


class Amax(Reduction):
    """y = max xᵢ. The elements that reach it share the gradient equally."""

    extreme: Any = np.maximum
    needs_elements = True

    def forward(self, x: Array) -> Array:
        if count_of(x, self.dims) == 0:
            raise ShapeError(f"{self.name}: {x.shape} has no elements along dims {self.dims}")
        return self.extreme.reduce(x, self.dims, keepdims=self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        winners = (x == self.lined_up(out, x)) | np.isnan(x)
        ties = cast(np.sum(winners, self.dims, keepdims=True), x.dtype)
        return keep(self.lined_up(grad, x) / ties, winners)


class Amin(Amax):
    """y = min xᵢ. The elements that reach it share the gradient equally."""

    extreme = np.minimum


class Cumsum(AlongAxes, LinearMap):
    """yⱼ = Σ xᵢ over i ≤ j, so xᵢ's gradient is the sum of gradⱼ over j ≥ i."""

    def forward(self, x: Array) -> Array:
        # The running total is a float64, or it would drift; the result has x's precision.
        return np.cumsum(x, self.dims[0], float64 if x.dtype.kind == "f" else int64)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.flip(self(np.flip(grad, self.dims)), self.dims)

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
    return math.prod(x.shape[dim] for dim in dims)


@public()
def sum(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Operand:
    """The sum over `dim`, or of everything. Booleans and integers give int64."""
    out = Sum(axes(dim, input.ndim), keepdim)(input if dtype is None else cast(input, dtype))
    return out if dtype is None else cast(out, dtype)


@public()
def mean(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Operand:
    """The average over `dim`, or of everything."""
    return sum(input, dim, keepdim, dtype=dtype) / count_of(input, axes(dim, input.ndim))


@public()
def prod(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Operand:
    """The product over `dim`. Built from multiplications, so zeros need no special case."""
    if dtype is not None:
        return cast(prod(cast(input, dtype), dim, keepdim), dtype)
    dims = axes(dim, input.ndim)
    others = [i for i in range(input.ndim) if i not in dims]
    factors = flatten(permute(input, [*others, *dims])[..., None], len(others))
    factors = clone(factors) if input.dtype.kind == "f" else cast(factors, int64)
    while (count := factors.shape[-1]) != 1:  # multiply neighbours, halving the count each time
        factors = pad(factors, (0, count % 2 if count else 2), value=1)
        factors = factors[..., ::2] * factors[..., 1::2]
    shape = [1 if i in dims else n for i, n in enumerate(input.shape) if keepdim or i in others]
    return unlinked(reshape(factors, shape))


@public()
def amax(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """The largest value over `dim`. Ties share the gradient equally."""
    return Amax(axes(dim, input.ndim), keepdim)(input)


@public()
def amin(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """The smallest value over `dim`. Ties share the gradient equally."""
    return Amin(axes(dim, input.ndim), keepdim)(input)


@public(in_place=True)
def cumsum(input: Operand, dim: int, *, dtype: DTypeLike | None = None) -> Operand:
    """The running total along `dim`."""
    if dtype is not None:
        return cast(cumsum(cast(input, dtype), dim), dtype)
    dim = axis(dim, input.ndim)
    return Cumsum((dim,))(input) if input.ndim else sum(input)


@public()
def any(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """Whether some element over `dim` is nonzero."""
    return Logical(np.any, listed_axes(dim, input.ndim), keepdim)(input)


@public()
def all(input: Operand, dim: Dims = None, keepdim: bool = False) -> Operand:
    """Whether every element over `dim` is nonzero."""
    return Logical(np.all, listed_axes(dim, input.ndim), keepdim)(input)


@public(in_place=True)
def cumprod(input: Operand, dim: int, *, dtype: DTypeLike | None = None) -> Operand:
    """The running product along `dim`. Built from multiplications, so zeros are no special case."""
    if dtype is not None:
        return cast(cumprod(cast(input, dtype), dim), dtype)
    dim, reach = axis(dim, input.ndim), 1
    result = clone(input) if input.dtype.kind == "f" else cast(clone(input), int64)
    while input.ndim and reach < input.shape[dim]:  # each round doubles how far back products go
        done, rest, earlier = (
            result[along(dim, part)] for part in (slice(reach), slice(reach, None), slice(-reach))
        )
        result, reach = cat([done, rest * earlier], dim), 2 * reach
    return result
