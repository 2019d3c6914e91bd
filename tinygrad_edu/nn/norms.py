"""Ways to normalise. Group and instance norm are `layer_norm` over other axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.creation import ones, tensor, zeros
from ..engine.tensor import Tensor, as_tensor
from ..ops.axes import Dims, axes, integers
from ..ops.copies import unlinked
from ..ops.errors import ShapeError
from ..ops.fused.batch_norm import BatchNorm
from ..ops.norms import Norm
from ..ops.op import Operand
from ..ops.scalars import plain_number
from . import init
from .module import Module
from .parameter import blank
from .wrapper import Wrapper


def normalize(input: Operand, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Operand:
    """Scale each vector along `dim` to a p-norm of 1. A norm below `eps` counts as `eps`."""
    return input / ops.clamp(ops.norm(input, p, dim, keepdim=True), min=eps)


def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Operand:
    """The cosine of the angle between vectors along `dim`. The two inputs broadcast."""
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    x1, x2 = (normalize(ops.expand(x, shape), 2, dim, eps) for x in (x1, x2))
    return ops.sum(x1 * x2, dim)


def rms_norm(
    input: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand = None,
    eps: float | None = None,
) -> Operand:
    """x / √(mean(x²) + eps) · weight over the last axes. By default, `eps` is the dtype's."""
    shape = integers([normalized_shape])
    if input.shape[-len(shape) :] != shape or (weight is not None and weight.shape != shape):
        raise ShapeError(f"rms_norm: the input {input.shape} and the weight must end with {shape}")
    dims = axes(range(-len(shape), 0), input.ndim)
    eps = float(np.finfo(input.dtype).eps) if eps is None else plain_number(eps, "rms_norm: eps")
    out = input / Norm(dims, True, math.prod(shape), eps)(input)
    return out if weight is None else out * weight


def _per_channel(values: Operand, input: Operand) -> Operand:
    """(channels,) in the shape that broadcasts against (batch, channels, ...)."""
    if values.shape != input.shape[1:2]:
        raise ShapeError(
            f"a norm with weights or statistics of shape {values.shape} got an input of shape "
            f"{input.shape}: expected as many channels along dim 1"
        )
    return values.reshape(-1, *[1] * (input.ndim - 2))


def _affine(x: Operand, weight: Operand, bias: Operand) -> Operand:
    x = x if weight is None else x * _per_channel(weight, x)
    return x if bias is None else x + _per_channel(bias, x)


def group_norm(
    input: Operand, num_groups: int, weight: Operand = None, bias: Operand = None, eps: float = 1e-5
) -> Operand:
    """Give each group of channels, in each example of (batch, C, ...), mean 0 and variance 1."""
    if input.ndim < 2 or num_groups < 1 or input.shape[1] % num_groups:
        raise ShapeError(f"group_norm: dim 1 of {input.shape} does not make {num_groups} groups")
    width = math.prod(input.shape[1:]) // num_groups
    rows = ops.layer_norm(input.reshape(len(input), num_groups, width), width, eps=eps)
    return _affine(rows.reshape(input.shape), weight, bias)


def instance_norm(
    input: Operand,
    running_mean: Operand = None,
    running_var: Operand = None,
    weight: Operand = None,
    bias: Operand = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Operand:
    """`group_norm` with a group for each channel. Running statistics serve as in `batch_norm`."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    if running_mean is not None:
        values = as_tensor(input).detach().flatten(2)
        for running, new in ((running_mean, values.mean(2)), (running_var, values.var(2))):
            running.detach().lerp_(new.mean(0), plain_number(momentum, "momentum"))
    return group_norm(input, math.prod(input.shape[1:2]), weight, bias, eps)


def batch_norm(
    input: Operand,
    running_mean: Operand,
    running_var: Operand,
    weight: Operand = None,
    bias: Operand = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Operand:
    """Give each channel of (batch, channels, ...) mean 0 and variance 1 over the whole batch.

    While training, it uses the batch's own statistics, and moves the running ones (if not None)
    towards them by the share `momentum`. Otherwise it uses the running ones.
    """
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("batch_norm: give running_mean and running_var, or training=True")
        mean, variance = _per_channel(running_mean, input), _per_channel(running_var, input)
        return _affine((input - mean) * ops.rsqrt(variance + eps), weight, bias)

    if input.ndim < 2 or len(input) * math.prod(input.shape[2:]) < 2:
        raise ShapeError(
            "batch_norm: training needs more than one value a channel, but the input has shape "
            f"{input.shape}: use a larger batch (drop_last=True), or call eval()"
        )
    batch_last = ops.movedim(input, 0, -1)  # how a convolution's output lies in memory already
    rows = ops.flatten(batch_last, 1)  # (channels, values)
    weight, bias = (
        x if x is None else _per_channel(x, input).reshape(-1, 1) for x in (weight, bias)
    )
    out, mean, variance = BatchNorm(plain_number(eps, "batch_norm: eps"))(rows, weight, bias)
    if running_mean is not None:
        count = rows.shape[1]
        found = as_tensor(mean).detach(), as_tensor(variance).detach() * (count / (count - 1))
        momentum = plain_number(momentum, "batch_norm: momentum")
        for running, new in zip((running_mean.detach(), running_var.detach()), found):
            running += momentum * (new.flatten() - _per_channel(running, input).flatten())
    return unlinked(ops.movedim(out.reshape(batch_last.shape), -1, 0))


class _Affine(Module):
    """A norm's learned scale and shift, each of which may be None."""

    def __init__(self, shape: Sequence[int], weight: bool, bias: bool, **options: Any) -> None:
        super().__init__()
        self.weight = blank(*shape, **options) if weight else None
        self.bias = blank(*shape, **options) if weight and bias else None
        _Affine.reset_parameters(self)

    def reset_parameters(self) -> None:
        """Start with a scale of 1 and a shift of 0."""
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)


class LayerNorm(_Affine):
    """Gives the last axes mean 0 and variance 1, then a learned scale and shift."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = integers([normalized_shape])
        super().__init__(shape, elementwise_affine, bias, device=device, dtype=dtype)
        eps = plain_number(eps, "LayerNorm: eps")
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()  # a subclass may have its own

    def forward(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class RMSNorm(_Affine):
    """`F.rms_norm`, with a learned scale."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = integers([normalized_shape])
        super().__init__(shape, elementwise_affine, False, device=device, dtype=dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._show('eps', 'elementwise_affine')}"


class GroupNorm(_Affine):
    """`F.group_norm`, with a learned scale and shift for each channel."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__([num_channels], affine, True, device=device, dtype=dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {self._show('eps', 'affine')}"


class _Running(_Affine):
    """A norm that may keep running statistics, to use in evaluation."""

    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """With `momentum=None`, the running statistics are plain averages over all batches."""
        super().__init__([num_features], affine, True, device=device, dtype=dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, start in self._starts(dtype).items():
            self.register_buffer(name, start if track_running_stats else None)

    def _starts(self, dtype: DTypeLike | None = None) -> dict[str, Tensor]:
        mean, variance = (make(self.num_features, dtype=dtype) for make in (zeros, ones))
        return {"running_mean": mean, "running_var": variance, "num_batches_tracked": tensor(0)}

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        for name, start in self._starts().items() if self.track_running_stats else ():
            getattr(self, name).copy_(start)

    def reset_parameters(self) -> None:
        """Start afresh, with the running statistics too."""
        super().reset_parameters()
        self.reset_running_stats()

    def extra_repr(self) -> str:
        settings = self._show("eps", "momentum", "affine", "track_running_stats")
        return f"{self.num_features}, {settings}"


class InstanceNorm2d(_Running):
    """`F.instance_norm` on (batch, channels, height, width), or on one image."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ShapeError(f"InstanceNorm2d: expected 3 or 4 axes, but got shape {input.shape}")
        batch = input if input.ndim == 4 else input.unsqueeze(0)
        own = self.training or not self.track_running_stats
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        out = instance_norm(batch, *tensors, own, self.momentum or 0.0, self.eps)
        return out if input.ndim == 4 else out.squeeze(0)


class _BatchNorm(_Running):
    _ndims: tuple[int, ...]

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            raise ShapeError(
                f"{type(self).__name__}: expected (batch, channels, ...) with "
                f"{' or '.join(map(str, self._ndims))} axes, but got shape {input.shape}"
            )
        tracks = self.training and self.track_running_stats
        share = self.momentum or 0.0
        if tracks and self.momentum is None:
            share = 1 / (int(self.num_batches_tracked) + 1)
        own = self.training or self.running_mean is None  # whether the batch's statistics serve
        mean, var = (None, None) if own and not tracks else (self.running_mean, self.running_var)
        out = batch_norm(input, mean, var, self.weight, self.bias, own, share, self.eps)
        if tracks:
            self.num_batches_tracked += 1
        return out


class BatchNorm1d(_BatchNorm):
    """`F.batch_norm` on (batch, channels) or (batch, channels, length)."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`F.batch_norm` on (batch, channels, height, width)."""

    _ndims = (4,)


class CosineSimilarity(Wrapper, of=cosine_similarity):
    """`F.cosine_similarity` as a layer."""

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:  # type: ignore[override]
        return self._with_settings(x1, x2)
