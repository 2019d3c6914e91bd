"""Activation functions, softmax, and the loss that goes with a sigmoid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .. import core
from ..core import Gradient, accurate_sum
from ..engine.arguments import Dims, axes
from ..engine.arrays import Array
from ..engine.copies import cast
from ..engine.families import AlongAxes, Elementwise, Reduction
from ..engine.registry import public
from ..engine.tensor import Tensor
from .masking import keep, where
from .operands import TensorLike
from .reductions import Sum

# Activations that act on each element alone. GELU is among the fused ops.
#
# An op's `backward` is one step of the chain rule. It gets `grad`, which is dL/dy for the loss L,
# the output `out`, which is y, and the input x. It returns dL/dx = grad · dy/dx.


@public(in_place=True, numpy=np.tanh)
class Tanh(core.Tanh, Elementwise):
    pass  # `forward` and `backward` are in core.py, and the family gives it all its traits


@public(in_place=True)
class Sigmoid(Elementwise):
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""

    def forward(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))  # an overflow gives 1 / ∞ = 0, which is right

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


@public(in_place=True)
class Relu(Elementwise):
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""

    promotes = "all"

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad, out != 0)  # a faster np.where(out != 0, grad, 0)


class Softplus(Elementwise):
    """y = ln(1 + eˣ), so dy/dx = sigmoid(x)."""

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # the same, but cannot overflow

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Sigmoid()(x)


@public()
def silu(input: Tensor) -> Tensor:
    """x · sigmoid(x)."""
    return input * Sigmoid()(input)


@public()
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
    scaled = input * beta
    return where(scaled > threshold, input, Softplus()(scaled) / beta)


# Softmax and its logarithms.
#
# All three subtract the largest score first. That changes no result, and exp cannot overflow.
# A row of nothing but -∞, as when every key is masked, has probabilities of 0 and finite gradients.


def peak(x: Array, dims: int | tuple[int, ...]) -> Array:
    """The largest score, but finite, so that subtracting it never makes ∞ - ∞."""
    limit = np.finfo(x.dtype).max
    return np.minimum(x.max(dims, keepdims=True, initial=-limit), limit)


def normaliser(exps: Array, dims: tuple[int, ...]) -> Array:
    """Σ exp(x - peak). The peak adds 1, so the floor matters only to a row of -∞."""
    return np.maximum(accurate_sum(exps, dims), 1)


class Softmax(core.Softmax, AlongAxes):
    promotes = "to_float"

    def tangent(self, tangent: Array, out: Array, x: Array) -> Array:
        return self.backward(tangent, out, x)  # its Jacobian is symmetric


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
        return self.dropped(shift + np.log(accurate_sum(np.exp(x - shift), self.dims)))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self.lined_up(grad, x) * Softmax(self.dims)(x)


def _one_axis(dim: int | None, ndim: int) -> tuple[int, ...]:
    if dim is None and ndim > 2:  # where PyTorch guesses an axis that is seldom the one meant
        raise TypeError("softmax needs a dim: usually dim=-1, the last axis")
    return axes(-1 if dim is None else dim, ndim)


@public()
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
    return Softmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@public()
def log_softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """ln softmax, accurate even where the probability is too small for a float."""
    return LogSoftmax(_one_axis(dim, input.ndim))(input if dtype is None else cast(input, dtype))


@public()
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """ln Σ exp(input) over `dim`, without overflow."""
    return Logsumexp(axes(dim, input.ndim), keepdim)(input)


@public(numpy=np.logaddexp)
def logaddexp(input: Tensor, other: TensorLike) -> Tensor:
    """ln(exp(input) + exp(other)), without overflow."""
    first = np.reshape([True, False], [2] + [1] * max(np.ndim(input), np.ndim(other)))
    return logsumexp(where(first, input, other), 0)  # where() broadcasts and stacks the two


# The one loss that is an op of its own. The loss functions are in `nn/losses.py`.


class BinaryCrossEntropy(Elementwise):
    """z = -t ln p - (1 - t) ln(1 - p), so dz/dp = (p - t) / (p (1 - p)) and dz/dt = -logit p.

    As in PyTorch, each logarithm stops at -100 and the divisor at 10⁻¹². So a prediction that is
    sure and wrong has a finite loss, and a gradient that leads away from it.
    """

    domain = (0.05, 0.95)

    def forward(self, p: Array, t: Array) -> Array:
        if not np.all((p >= 0) & (p <= 1) & (t >= 0) & (t <= 1)):
            raise ValueError(
                "binary_cross_entropy: the input and the target must be between 0 and 1: for "
                "scores before the sigmoid, use binary_cross_entropy_with_logits"
            )
        return (t - 1) * np.maximum(np.log1p(-p), -100) - t * np.maximum(np.log(p), -100)

    def backward(self, grad: Array, out: Array, p: Array, t: Array) -> Sequence[Gradient]:
        return (
            lambda: grad * (p - t) / np.maximum(p * (1 - p), 1e-12),
            lambda: grad * (np.maximum(np.log1p(-p), -100) - np.maximum(np.log(p), -100)),
        )
