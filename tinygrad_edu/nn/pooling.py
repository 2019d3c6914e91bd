"""Pooling: the maximum or the mean of each window, channel by channel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..engine.copies import keep
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..ops.windows import Axes, MaxTap, Unfold
from .spatial import Sizes, batch_first, batch_last, each_axis, in_1d_and_2d, slide
from .wrapper import Wrapper

OutputSize = int | None | Sequence[int | None]  # None leaves that axis as it is


def _slide(
    x: Tensor, kernel: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil: bool
) -> Axes:
    axes = slide(
        x.shape[1:-1], kernel, kernel if stride is None else stride, padding, dilation, ceil
    )
    if any(axis.padding > axis.taps // 2 for axis in axes):
        raise ValueError(f"pooling: the padding must be at most half the kernel size {kernel}")
    return axes


def _max_pool(
    count: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:  # a Tensor, or with `return_indices` a pair of them
    """The maximum of each window. In a tie, the first element gets the gradient.

    `stride` defaults to the kernel's size. `ceil_mode` keeps a last window that is not full.
    `return_indices` also returns each maximum's position in its flattened channel.
    """
    x = batch_last(input, count)
    axes = _slide(x, kernel_size, stride, padding, dilation, ceil_mode)
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    windows = Unfold(axes, lowest)(x)
    largest = MaxTap()(windows)
    if not return_indices:
        return batch_first(largest, input)
    pixels = np.arange(math.prod(x.shape[1:-1]), dtype=np.int64).reshape(1, *x.shape[1:-1], 1)
    places = Unfold(axes, pixels.size)(pixels)  # the padding comes after every real pixel
    winners = (windows == largest[:, None]) | ops.isnan(windows)
    indices = ops.amin(ops.where(winners, places, pixels.size), 1)
    return batch_first(largest, input), batch_first(indices, input)


def _avg_pool(
    count: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. With `count_include_pad`, the zeros of the padding count.

    `stride` defaults to the kernel's size. `ceil_mode` keeps a last window that is not full.
    """
    x = batch_last(input, count)
    counted = axes = _slide(x, kernel_size, stride, padding, 1, ceil_mode)
    if count_include_pad:
        counted = tuple(a._replace(length=a.length + 2 * a.padding, padding=0) for a in axes)
    ones = np.ones((1, *(axis.length for axis in counted), 1), x.dtype)
    return batch_first(ops.sum(Unfold(axes)(x), 1) / Unfold(counted)(ones).sum(1), input)


def _adaptive_pool(count: int, input: Tensor, output_size: OutputSize, average: bool) -> Tensor:
    x = batch_last(input, count)
    wanted = each_axis("output_size", output_size, count)
    lengths = x.shape[1:-1]
    is_even = all(new and 0 < new <= old and old % new == 0 for old, new in zip(lengths, wanted))
    if is_even and input.is_contiguous():  # moving the batch last would cost more than the pooling
        # For a mean, NumPy is faster if the last axis comes last. For a tie, it must come first.
        for dim in range(-count, 0) if average else range(-1, -count - 1, -1):
            bins = ops.unflatten(input, dim, (wanted[dim] or 1, -1))
            input = bins.mean(dim) if average else bins.max(dim).values
        return input
    # Pool one axis at a time. Starting with the last axis lets the first element of a tie win.
    for dim in range(count, 0, -1):
        rows = ops.movedim(x, dim, 0)
        old, size = len(rows), wanted[dim - 1]
        new = old if size is None else size
        if min(old, new) < 1:
            raise ShapeError(f"cannot pool an input of shape {input.shape} to size {output_size}")
        starts, stops = np.arange(new) * old // new, -(np.arange(1, new + 1) * -old // new)
        places = starts[:, None] + np.arange(max(stops - starts))  # (new, longest bin)
        if old % new == 0:  # the usual case needs no copy
            bins = rows.reshape(new, old // new, *rows.shape[1:])
        else:  # a short bin repeats its last element
            bins = rows[np.minimum(places, stops[:, None] - 1)]
        real = (places < stops[:, None]).reshape(places.shape + (1,) * (rows.ndim - 1))
        if average:
            rows = ops.sum(bins if real.all() else keep(bins, real), 1) / real.sum(1)
        else:
            rows = MaxTap()(bins)
        x = ops.movedim(rows, 0, dim)
    return batch_first(x, input)


def _adaptive_avg_pool(count: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """The mean of each of `output_size` equal bins. A size of None leaves that axis alone."""
    return _adaptive_pool(count, input, output_size, average=True)


def _adaptive_max_pool(count: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """The maximum of each of `output_size` equal bins. None leaves that axis alone."""
    return _adaptive_pool(count, input, output_size, average=False)


max_pool1d, max_pool2d = in_1d_and_2d("max_pool", _max_pool)
avg_pool1d, avg_pool2d = in_1d_and_2d("avg_pool", _avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d = in_1d_and_2d("adaptive_max_pool", _adaptive_max_pool)
adaptive_avg_pool1d, adaptive_avg_pool2d = in_1d_and_2d("adaptive_avg_pool", _adaptive_avg_pool)


class MaxPool1d(Wrapper, of=max_pool1d):
    """`F.max_pool1d` as a layer."""


class MaxPool2d(Wrapper, of=max_pool2d):
    """`F.max_pool2d` as a layer."""


class AdaptiveMaxPool1d(Wrapper, of=adaptive_max_pool1d):
    """`F.adaptive_max_pool1d` as a layer."""


class AdaptiveMaxPool2d(Wrapper, of=adaptive_max_pool2d):
    """`F.adaptive_max_pool2d` as a layer."""


class AvgPool1d(Wrapper, of=avg_pool1d):
    """`F.avg_pool1d` as a layer."""


class AvgPool2d(Wrapper, of=avg_pool2d):
    """`F.avg_pool2d` as a layer."""


class AdaptiveAvgPool1d(Wrapper, of=adaptive_avg_pool1d):
    """`F.adaptive_avg_pool1d` as a layer."""


class AdaptiveAvgPool2d(Wrapper, of=adaptive_avg_pool2d):
    """`F.adaptive_avg_pool2d` as a layer."""
