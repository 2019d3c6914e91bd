"""Normalisation layers. `LayerNorm` is in `layers.py`, and group and instance norm build on it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.arguments import Dims, integers, plain_number
from ..engine.copies import not_a_view
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor, as_tensor
from ..ops.creation import ones, tensor, zeros
from ..ops.fused.batch_norm import FastBatchNorm
from ..ops.fused.declare import fused
from ..ops.reductions import root_mean_square
from . import init
from .layers import layer_norm
from .module import Module
from .parameter import blank
from .wrapper import Wrapper


class _ScaleAndShift(Module):
    """A norm's learned scale and shift, each of which may be None."""

    def __init__(
        self,
        shape: Sequence[int],
        weight: bool,
        bias: bool,
        device: str | None,
        dtype: DTypeLike | None,
    ) -> None:
        super().__init__()
        self.weight = blank(*shape, device=device, dtype=dtype) if weight else None
        self.bias = blank(*shape, device=device, dtype=dtype) if weight and bias else None
        _ScaleAndShift.reset_parameters(self)

    def reset_parameters(self) -> None:
        """Start with a scale of 1 and a shift of 0."""
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """x / √(mean(x²) + eps) · weight, over the last axes. `eps` defaults to machine epsilon."""
    shape = integers([normalized_shape])
    if input.shape[-len(shape) :] != shape or (weight is not None and weight.shape != shape):
        raise ShapeError(f"rms_norm: the input {input.shape} and the weight must end with {shape}")
    eps = float(np.finfo(input.dtype).eps) if eps is None else plain_number(eps, "rms_norm: eps")
    y = input / root_mean_square(input, tuple(range(-len(shape), 0)), eps)
    return y if weight is None else y * weight


class RMSNorm(_ScaleAndShift):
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


class _RunningStatistics(_ScaleAndShift):
    """A norm that may keep running statistics, to use in evaluation."""

    # All three are None without `track_running_stats`.
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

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
        for name, start in self._initial_statistics(dtype).items():
            self.register_buffer(name, start if track_running_stats else None)

    def _initial_statistics(self, dtype: DTypeLike | None = None) -> dict[str, Tensor]:
        mean, variance = (make(self.num_features, dtype=dtype) for make in (zeros, ones))
        return {"running_mean": mean, "running_var": variance, "num_batches_tracked": tensor(0)}

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        for name, start in self._initial_statistics().items() if self.track_running_stats else ():
            getattr(self, name).copy_(start)

    def reset_parameters(self) -> None:
        """Reset the scale, the shift and the running statistics."""
        super().reset_parameters()
        self.reset_running_stats()

    def extra_repr(self) -> str:
        settings = self._show("eps", "momentum", "affine", "track_running_stats")
        return f"{self.num_features}, {settings}"


@fused(FastBatchNorm)
def normalize_channels(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Batch norm of x (channels, values). It also returns each channel's mean and variance."""
    mean = x.mean(1, keepdim=True)  # (channels, 1), like the weight and the bias
    centred = x - mean
    variance = (centred * centred).mean(1, keepdim=True)
    y = centred / root_mean_square(centred, (1,), eps)  # √(variance + eps), without overflow
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, mean, variance


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Give each channel of (batch, channels, ...) mean 0 and variance 1 over the whole batch.

    While training, it uses the batch's own statistics, and moves the running ones (if not None)
    towards them by the fraction `momentum`. Otherwise it uses the running ones.
    """
    _check_both_or_neither(running_mean, running_var)
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("batch_norm: give running_mean and running_var, or training=True")
        mean, variance = _per_channel(running_mean, input), _per_channel(running_var, input)
        return _scale_and_shift((input - mean) * ops.rsqrt(variance + eps), weight, bias)

    if input.ndim < 2 or len(input) * math.prod(input.shape[2:]) < 2:
        raise ShapeError(
            "batch_norm: training needs more than one value a channel, but the input has shape "
            f"{input.shape}: use a larger batch (drop_last=True), or call eval()"
        )
    batch_last = ops.movedim(input, 0, -1)  # a convolution's output already has this memory layout
    rows = ops.flatten(batch_last, 1)  # (channels, values)
    weight, bias = (
        x if x is None else _per_channel(x, input).reshape(-1, 1) for x in (weight, bias)
    )
    out, mean, variance = normalize_channels(rows, weight, bias, eps=eps)
    if running_mean is not None and running_var is not None:
        count = rows.shape[1]
        unbiased = as_tensor(variance).detach() * (count / (count - 1))
        statistics = as_tensor(mean).detach(), unbiased
        momentum = plain_number(momentum, "batch_norm: momentum")
        for running, new in zip((running_mean.detach(), running_var.detach()), statistics):
            running += momentum * (new.flatten() - _per_channel(running, input).flatten())
    return not_a_view(ops.movedim(out.reshape(batch_last.shape), -1, 0))


class _BatchNorm(_RunningStatistics):
    _ndims: tuple[int, ...]

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            raise ShapeError(
                f"{type(self).__name__}: expected (batch, channels, ...) with "
                f"{' or '.join(map(str, self._ndims))} axes, but got shape {input.shape}"
            )
        updates = self.training and self.track_running_stats
        momentum = self.momentum or 0.0
        if updates and self.momentum is None:
            momentum = 1 / (int(self.num_batches_tracked) + 1)
        uses_batch = self.training or self.running_mean is None  # and not the running statistics
        needs_running = updates or not uses_batch
        mean, var = (self.running_mean, self.running_var) if needs_running else (None, None)
        out = batch_norm(input, mean, var, self.weight, self.bias, uses_batch, momentum, self.eps)
        if updates:
            self.num_batches_tracked += 1
        return out


class BatchNorm1d(_BatchNorm):
    """`F.batch_norm` on (batch, channels) or (batch, channels, length)."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`F.batch_norm` on (batch, channels, height, width)."""

    _ndims = (4,)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give each group of channels, in each example of (batch, C, ...), mean 0 and variance 1."""
    if input.ndim < 2 or num_groups < 1 or input.shape[1] % num_groups:
        raise ShapeError(f"group_norm: dim 1 of {input.shape} does not make {num_groups} groups")
    groups = num_groups, input.shape[1] // num_groups  # the channels, as (groups, group size)
    x = input.reshape(len(input), *groups, math.prod(input.shape[2:]))
    weight, bias = (
        None if given is None else _per_channel(given, input).reshape(*groups, 1)
        for given in (weight, bias)
    )
    return layer_norm(x, weight, bias, axis_count=2, eps=eps).reshape(input.shape)


class GroupNorm(_ScaleAndShift):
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


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`group_norm` with a group for each channel. Running statistics work as in `batch_norm`."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    _check_both_or_neither(running_mean, running_var)
    if running_mean is not None and running_var is not None:
        values = as_tensor(input).detach().flatten(2)
        for running, new in ((running_mean, values.mean(2)), (running_var, values.var(2))):
            running.detach().lerp_(new.mean(0), plain_number(momentum, "momentum"))
    return group_norm(input, math.prod(input.shape[1:2]), weight, bias, eps)


class InstanceNorm2d(_RunningStatistics):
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
        uses_input = self.training or not self.track_running_stats
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        out = instance_norm(batch, *tensors, uses_input, self.momentum or 0.0, self.eps)
        return out if input.ndim == 4 else out.squeeze(0)


def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Scale each vector along `dim` to a p-norm of 1. A norm below `eps` counts as `eps`."""
    return input / ops.clamp(ops.norm(input, p, dim, keepdim=True), min=eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`. The two inputs broadcast."""
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    x1, x2 = (normalize(ops.expand(x, shape), 2, dim, eps) for x in (x1, x2))
    return ops.sum(x1 * x2, dim)


class CosineSimilarity(Wrapper, of=cosine_similarity):
    """`F.cosine_similarity` as a layer."""

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:  # type: ignore[override]
        return self._with_settings(x1, x2)


def _check_both_or_neither(running_mean: Tensor | None, running_var: Tensor | None) -> None:
    if (running_mean is None) != (running_var is None):
        raise ValueError("give both running_mean and running_var, or neither of them")


def _per_channel(values: Tensor, input: Tensor) -> Tensor:
    """Reshape (channels,) so that it broadcasts against (batch, channels, ...)."""
    if values.shape != input.shape[1:2]:
        raise ShapeError(
            f"a norm with weights or statistics of shape {values.shape} got an input of shape "
            f"{input.shape}: expected as many channels along dim 1"
        )
    return values.reshape(-1, *[1] * (input.ndim - 2))


def _scale_and_shift(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * _per_channel(weight, x)
    return x if bias is None else x + _per_channel(bias, x)
