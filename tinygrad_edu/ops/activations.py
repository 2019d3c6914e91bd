"""Activation functions, softmax, and a few elementwise losses.

An op's `backward` is one step of the chain rule. It gets `grad`, which is dL/dy for the loss L, the
output `out`, which is y, and the input x. It returns dL/dx = grad · dy/dx.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import core
from ..core import Gradient, accurate_sum
from ..engine.arguments import Dims, axes, is_plain
from ..engine.arrays import Array
from ..engine.copies import cast, keep
from ..engine.families import AlongAxes, Elementwise, Example, Reduction
from ..engine.registry import public
from ..engine.tensor import Tensor
from .masking import Clip, where
from .operands import TensorLike, TensorOrArray
from .reductions import Sum

# Elementwise activations. GELU is in `nn/`, and SiLU is in `fused/silu.py`.


class Tanh(core.Tanh, Elementwise):
    pass  # `forward` and `backward` are in core.py, and `Elementwise` supplies everything else


@public(in_place=True, numpy=np.tanh)
def tanh(input: TensorOrArray) -> TensorOrArray:
    """The hyperbolic tangent, which maps each element to the range from -1 to 1.

    Example:

        >>> x = tg.tensor(0.5, requires_grad=True)
        >>> x.tanh().backward()
        >>> x.grad  # 1 - tanh²(0.5)
        tensor(0.7864)
    """
    return Tanh()(input)


class Sigmoid(Elementwise):
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""

    def forward(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))  # an overflow gives 1 / ∞ = 0, which is right

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


@public(in_place=True)
def sigmoid(input: TensorOrArray) -> TensorOrArray:
    """1 / (1 + e⁻ˣ), which maps each element to the range from 0 to 1.

    Example:

        >>> tg.tensor([-2.0, 0.0, 2.0]).sigmoid()
        tensor([0.1192, 0.5   , 0.8808])
    """
    return Sigmoid()(input)


class Relu(Elementwise):
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""

    promotes = "all"

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad, out != 0)  # a faster np.where(out != 0, grad, 0)


@public(in_place=True)
def relu(input: TensorOrArray) -> TensorOrArray:
    """max(x, 0) for each element. The gradient at 0 is 0.

    Example:

        >>> tg.tensor([-1.0, 0.0, 2.0]).relu()
        tensor([0., 0., 2.])
    """
    return Relu()(input)


class Softplus(Elementwise):
    """y = ln(1 + eˣ), so dy/dx = sigmoid(x)."""

    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # this form cannot overflow

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * Sigmoid()(x)


@public()
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """ln(1 + exp(βx)) / β, a smooth ReLU. Where βx > threshold, it returns x itself."""
    # Above 20 the formula gives x itself in float32, so the usual call needs no `where`.
    limit = 20 if input.dtype == np.float32 else np.inf
    if is_plain(beta, 1) and type(threshold) in (int, float) and threshold >= limit:
        return Softplus()(input)
    scaled = input * beta
    return where(scaled > threshold, input, Softplus()(scaled) / beta)


# Softmax, log-softmax and logsumexp
#
# All three subtract the largest logit first. That changes no result, and exp cannot overflow.
# If a mask makes a whole row -∞, that row gets probabilities of 0 and finite gradients.


def finite_max(x: Array, dims: int | tuple[int, ...]) -> Array:
    """The largest logit, limited to a finite number so that subtracting it never gives ∞ - ∞."""
    limit = np.finfo(x.dtype).max
    return np.minimum(x.max(dims, keepdims=True, initial=-limit), limit)


def softmax_denominator(exps: Array, dims: tuple[int, ...]) -> Array:
    """Σ exp(x - max x). The largest x adds 1, so the sum is below 1 only for a row of -∞."""
    return np.maximum(accurate_sum(exps, dims), 1)


class Softmax(core.Softmax, AlongAxes):
    promotes = "to_float"

    def tangent(self, tangent: Array, out: Array, x: Array) -> Array:
        return self.backward(tangent, out, x)  # its Jacobian is symmetric


class LogSoftmax(AlongAxes):
    """yᵢ = xᵢ - ln Σ exp xⱼ, so xᵢ's gradient is gradᵢ - exp(yᵢ) Σ gradⱼ."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        shifted = x - finite_max(x, self.dims)
        return shifted - np.log(softmax_denominator(np.exp(shifted), self.dims))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad - np.exp(out) * Sum(self.dims, keepdim=True)(grad)

    def tangent(self, tangent: Array, out: Array, x: Array) -> Array:
        return tangent - Sum(self.dims, keepdim=True)(np.exp(out) * tangent)


class Logsumexp(Reduction):
    """y = ln Σ exp xᵢ, a smooth maximum, so dy/dx = softmax(x)."""

    promotes = "to_float"

    def forward(self, x: Array) -> Array:
        shift = finite_max(x, self.dims)
        return self.apply_keepdim(shift + np.log(accurate_sum(np.exp(x - shift), self.dims)))

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return self.with_reduced_axes(grad, x) * Softmax(self.dims)(x)


def _one_axis(dim: int | None, ndim: int) -> tuple[int, ...]:
    if dim is None and ndim > 2:  # here PyTorch guesses an axis, and often the wrong one
        raise TypeError("softmax needs a dim: usually dim=-1, the last axis")
    return axes(-1 if dim is None else dim, ndim)


@public()
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Turn logits into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros.

    Example:

        >>> tg.tensor([1.0, 1.0, -tg.inf]).softmax(dim=0)
        tensor([0.5, 0.5, 0. ])
    """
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


# Elementwise losses. The other losses are composed from ops, in `nn/losses.py`.


class BinaryCrossEntropy(Elementwise):
    """z = -t ln p - (1 - t) ln(1 - p), so dz/dp = (p - t) / (p (1 - p)) and dz/dt = -logit p.

    As in PyTorch, each logarithm is at least -100, and the divisor is at least 10⁻¹². So a
    prediction that is certain but wrong still has a finite loss and a useful gradient.
    """

    domain = (0.05, 0.95)

    def forward(self, p: Array, t: Array) -> Array:
        if not np.all((p >= 0) & (p <= 1) & (t >= 0) & (t <= 1)):
            raise ValueError(
                "binary_cross_entropy: the input and the target must be between 0 and 1: for "
                "logits (the values before the sigmoid), use binary_cross_entropy_with_logits"
            )
        return (t - 1) * np.maximum(np.log1p(-p), -100) - t * np.maximum(np.log(p), -100)

    def backward(self, grad: Array, out: Array, p: Array, t: Array) -> Sequence[Gradient]:
        return (
            lambda: grad * (p - t) / np.maximum(p * (1 - p), 1e-12),
            lambda: grad * (np.maximum(np.log1p(-p), -100) - np.maximum(np.log(p), -100)),
        )


class LogisticLoss(Elementwise):
    """z = -t ln σ(x) - (1 - t) ln σ(-x), so dz/dx = σ(x) - t and dz/dt = -x."""

    def forward(self, x: Array, t: Array) -> Array:
        # ln σ(x) = min(x, 0) - ln(1 + exp(-|x|)), which cannot overflow.
        error = (x > 0) - t
        linear = np.where((error == 0) & np.isinf(x), 0, error * x)  # certain and right costs 0
        return linear + np.log1p(np.exp(-np.abs(x)))

    def backward(self, grad: Array, out: Array, x: Array, t: Array) -> Sequence[Gradient]:
        # This form of σ(x) - t stays accurate where σ(x) rounds to 1.
        return lambda: grad * ((1 - t) * Sigmoid()(x) - t * Sigmoid()(-x)), lambda: -grad * x


class Huber(Elementwise):
    """y = c (x - c / 2), where c is x limited to [-δ, δ]. So dy/dx = c."""

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def forward(self, x: Array) -> Array:
        clipped = np.clip(x, -self.delta, self.delta)
        return (clipped * -0.5 + x) * clipped

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Clip(-self.delta, self.delta, inclusive=True)(x) * grad

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(draw.pick(0.43, 1.07)), [draw.floats()]
