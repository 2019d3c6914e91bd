"""Softmax and its logarithms.

All three subtract the largest score first. That changes no result, and exp cannot overflow.
A row of nothing but -∞, as when every key is masked, has probabilities of 0 and finite gradients.
"""

import numpy as np
from numpy.typing import DTypeLike

from .accurate import total
from .axes import Dims, axes
from .copies import cast
from .dtypes import Array
from .families import AlongAxes, Reduction
from .masking import where
from .op import Operand
from .reductions import Sum
from .registry import public


def peak(x: Array, dims: int | tuple[int, ...]) -> Array:
    """The largest score, but finite, so that subtracting it never makes ∞ - ∞."""
    limit = np.finfo(x.dtype).max
    return np.minimum(x.max(dims, keepdims=True, initial=-limit), limit)


def normaliser(exps: Array, dims: tuple[int, ...]) -> Array:
    """Σ exp(x - peak). The peak adds 1, so the floor matters only to a row of -∞."""
    return np.maximum(total(exps, dims), 1)


class Softmax(AlongAxes):
    """yᵢ = exp xᵢ / Σ exp xⱼ, so xᵢ's gradient is yᵢ (gradᵢ - Σ gradⱼ yⱼ)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        exps = np.exp(x - peak(x, self.dims))
        return exps / normaliser(exps, self.dims)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return out * (grad - Sum(self.dims, keepdim=True)(grad * out))

    tangent = backward  # its Jacobian is symmetric


class LogSoftmax(AlongAxes):
    """yᵢ = xᵢ - ln Σ exp xⱼ, so xᵢ's gradient is gradᵢ - exp(yᵢ) Σ gradⱼ."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        shifted = x - peak(x, self.dims)
        return shifted - np.log(normaliser(np.exp(shifted), self.dims))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad - np.exp(out) * Sum(self.dims, keepdim=True)(grad)

    def tangent(self, tangent: Array, out: Array, x: Array) -> Array:
        return tangent - Sum(self.dims, keepdim=True)(np.exp(out) * tangent)


class Logsumexp(Reduction):
    """y = ln Σ exp xᵢ, a smooth maximum, so dy/dx = softmax(x)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        shift = peak(x, self.dims)
        return self.dropped(shift + np.log(total(np.exp(x - shift), self.dims)))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self.lined_up(grad, x) * Softmax(self.dims)(x)


def _one_axis(dim: int | None, ndim: int) -> tuple[int, ...]:
    if dim is None and ndim > 2:  # where PyTorch guesses an axis that is seldom the one meant
        raise TypeError("softmax needs a dim: usually dim=-1, the last axis")
    return axes(-1 if dim is None else dim, ndim)


@public()
def softmax(input: Operand, dim: int | None = None, dtype: DTypeLike | None = None) -> Operand:
    """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
    return Softmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@public()
def log_softmax(input: Operand, dim: int | None = None, dtype: DTypeLike | None = None) -> Operand:
    """ln softmax, accurate even where the probability is too small for a float."""
    return LogSoftmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@public()
def logsumexp(input: Operand, dim: Dims, keepdim: bool = False) -> Operand:
    """ln Σ exp(input) over `dim`, without overflow."""
    return Logsumexp(axes(dim, input.ndim), keepdim)(input)


@public(numpy=np.logaddexp)
def logaddexp(input: Operand, other: Operand) -> Operand:
    """ln(exp(input) + exp(other)), without overflow."""
    first = np.reshape([True, False], [2] + [1] * max(np.ndim(input), np.ndim(other)))
    return logsumexp(where(first, input, other), 0)  # where() broadcasts and stacks the two
