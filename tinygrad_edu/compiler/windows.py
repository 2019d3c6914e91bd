"""The sliding windows of convolution and pooling. They are a view whose elements overlap."""

import math

from ..ops.windows import Axes
from .graph import View, merged_axes
from .primitives import ADD, Builder


def unfold(builder: Builder, x: View, axes: Axes, padding_value: float) -> View:
    """(channels, *space, batch) to (channels, taps, *windows, batch)."""
    if any(axis.padded_length > axis.length for axis in axes):
        padded = _filled_image(builder, x, axes, padding_value)
        x = builder.store(_inside(padded, axes), x).view
    shape = x.shape[0], math.prod(a.taps for a in axes), *(a.windows for a in axes), x.shape[-1]
    return builder.reshape(builder.copy(_windows(builder.contiguous(x), axes)), shape)


def fold(builder: Builder, x: View, axes: Axes) -> View:
    """Add each window onto its place in an image of zeros."""
    windows = _windows(_filled_image(builder, x, axes, 0), axes)
    node = builder.store(windows, builder.reshape(x, windows.shape), ADD)
    node.span = node.rows // x.shape[0]  # the windows of a channel overlap, so one thread adds them
    return _inside(node.view, axes)


def _filled_image(builder: Builder, like: View, axes: Axes, value: float) -> View:
    shape = like.shape[0], *(axis.padded_length for axis in axes), like.shape[-1]
    return builder.copy(builder.number(value, like.dtype).broadcast_to(shape))


def _inside(padded: View, axes: Axes) -> View:
    for number, axis in enumerate(axes, 1):
        padded = padded.slice(number, slice(axis.padding, axis.padding + axis.length))
    return padded


def _windows(padded: View, axes: Axes) -> View:
    """The elements of (channels, *taps, *windows, batch), in rows that are as long as possible."""
    channel, *pixel, example = padded.strides
    taps = [(axis.taps, axis.dilation * step) for axis, step in zip(axes, pixel)]
    windows = [(axis.windows, axis.stride * step) for axis, step in zip(axes, pixel)]
    merged = merged_axes(*zip(*taps, *windows, (padded.shape[-1], example))) or [(1, 0)]
    shape, strides = zip((padded.shape[0], channel), *merged)
    return View(padded.node, shape, strides, padded.offset)
