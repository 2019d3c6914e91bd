"""Softmax and its logarithms.

All three subtract the largest score first. That changes no result, and exp cannot overflow.
A row of nothing but -∞, as when every key is masked, has probabilities of 0 and finite gradients.
"""

import numpy as np
from numpy.typing import DTypeLike

from .accurate import total
from .arithmetic import cast
from .axes import Dims, axes, numpy_keywords
from .dtypes import Array
from .op import Op, Operand
from .reductions import Sum, _Reduction


def peak(x: Array, dims: int | tuple[int, ...]) -> Array:
    """The largest score, but finite, so that subtracting it never makes ∞ - ∞."""
    limit = np.finfo(x.dtype).max
    return np.minimum(x.max(dims, keepdims=True, initial=-limit), limit)


def normaliser(exps: Array, dims: tuple[int, ...]) -> Array:
    """Σ exp(x - peak). The peak adds 1, so the floor matters only to a row of -∞."""
    return np.maximum(total(exps, dims), 1)


class Softmax(Op):
    """yᵢ = exp xᵢ / Σ exp xⱼ, so xᵢ's gradient is yᵢ (gradᵢ - Σ gradⱼ yⱼ)."""

    promotes = "to_float"

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def forward(self, x: Array) -> Array:
        exps = np.exp(x - peak(x, self.dims))
        return exps / normaliser(exps, self.dims)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return out * (grad - Sum(self.dims, keepdim=True)(grad * out))


class LogSoftmax(Op):
    """yᵢ = xᵢ - ln Σ exp xⱼ, so xᵢ's gradient is gradᵢ - exp(yᵢ) Σ gradⱼ."""

    promotes = "to_float"

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def forward(self, x: Array) -> Array:
        shifted = x - peak(x, self.dims)
        return shifted - np.log(normaliser(np.exp(shifted), self.dims))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad - np.exp(out) * Sum(self.dims, keepdim=True)(grad)


class Logsumexp(_Reduction):
    """y = ln Σ exp xᵢ, a smooth maximum, so dy/dx = softmax(x)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        shift = peak(x, self.dims)
        out = shift + np.log(total(np.exp(x - shift), self.dims))
        return out if self.keepdim else np.squeeze(out, self.dims)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self.lined_up(grad, x) * Softmax(self.dims)(x)


def _one_axis(dim: int | None, ndim: int) -> tuple[int, ...]:
    if dim is None and ndim > 2:  # where PyTorch guesses an axis that is seldom the one meant
        raise TypeError("softmax needs a dim: usually dim=-1, the last axis")
    return axes(-1 if dim is None else dim, ndim)


@numpy_keywords
def softmax(input: Operand, dim: int | None = None, dtype: DTypeLike | None = None) -> Operand:
    """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
    return Softmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@numpy_keywords
def log_softmax(input: Operand, dim: int | None = None, dtype: DTypeLike | None = None) -> Operand:
    """ln softmax, accurate even where the probability is too small for a float."""
    return LogSoftmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@numpy_keywords
def logsumexp(input: Operand, dim: Dims, keepdim: bool = False) -> Operand:
    """ln Σ exp(input) over `dim`, without overflow."""
    return Logsumexp(axes(dim, input.ndim), keepdim)(input)
