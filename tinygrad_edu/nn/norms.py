"""More ways to normalise. Batch, group and instance norm are `layer_norm` over other axes."""

import math
from collections.abc import Sequence

import numpy as np

from .. import ops
from ..engine.tensor import as_tensor
from ..ops.axes import Dims, axes, integers
from ..ops.copies import unlinked
from ..ops.errors import ShapeError
from ..ops.norms import Norm
from ..ops.op import Operand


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
    eps = float(np.finfo(input.dtype).eps) if eps is None else eps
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
    input: Operand, *, weight: Operand = None, bias: Operand = None, eps: float = 1e-5
) -> Operand:
    """`group_norm` with a group for each channel."""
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
    normal = ops.layer_norm(rows, rows.shape[1], eps=eps).reshape(batch_last.shape)
    out = _affine(unlinked(ops.movedim(normal, -1, 0)), weight, bias)
    if running_mean is not None:
        values = as_tensor(rows).detach()
        mean = ops.mean(values, 1)
        found = mean, Norm((1,), False, values.shape[1] - 1)(values - mean[:, None]) ** 2
        for running, new in zip((running_mean.detach(), running_var.detach()), found):
            running += momentum * (new - _per_channel(running, input).flatten())
    return out
