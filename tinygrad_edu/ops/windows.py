"""Sliding windows, from which convolution and pooling are built.

A "tap" is one position inside a window, so a 3 by 3 window has nine taps.

Images have the shape (channels, *space, batch) here. With the batch last, each copy moves long
runs of memory, and one matrix product handles the whole batch.
"""

import math
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.copies import keep
from ..engine.families import Flags, LinearMap, as_batch
from ..engine.op import Op, Operand


class Sliding(NamedTuple):
    """Along one axis of `length` pixels, tap k of window i reads pixel

        i · stride + k · dilation - padding,    for k < taps and i < windows.

    A position outside the image is padding.
    """

    length: int
    windows: int
    taps: int
    stride: int
    dilation: int
    padding: int

    @property
    def reach(self) -> int:
        """The distance from the first pixel of a window to its last pixel."""
        return (self.taps - 1) * self.dilation

    @property
    def padded_length(self) -> int:
        """The length with the padding. After the image, only padding that is read counts."""
        last_read = (self.windows - 1) * self.stride + self.reach
        return max(self.padding + self.length, last_read + 1)


Axes = tuple[Sliding, ...]


# Views of the windows of an array


def zero_image(axes: Axes, like: Array) -> tuple[Array, Array]:
    """A padded image of zeros, as two views: the part without padding, and its windows."""
    shape = len(like), *(axis.padded_length for axis in axes), like.shape[-1]
    padded = np.zeros(shape, like.dtype)
    inside = padded[:, *(slice(axis.padding, axis.padding + axis.length) for axis in axes)]
    return inside, _windows_of(padded, axes)


def windows_of(x: Array, axes: Axes, padding_value: float = 0) -> Array:
    """A view of shape (channels, *taps, *windows, batch), in which a pixel may appear often."""
    if any(axis.padded_length > axis.length for axis in axes):
        ends = [(a.padding, a.padded_length - a.length - a.padding) for a in axes]
        x = np.pad(x, [(0, 0), *ends, (0, 0)], constant_values=padding_value)
    return _windows_of(np.ascontiguousarray(x), axes)


def _windows_of(padded: Array, axes: Axes) -> Array:
    channel, *pixel, example = padded.strides  # the bytes from one to the next
    taps = [(axis.taps, axis.dilation * step) for axis, step in zip(axes, pixel)]
    windows = [(axis.windows, axis.stride * step) for axis, step in zip(axes, pixel)]
    shape, strides = zip((len(padded), channel), *taps, *windows, (padded.shape[-1], example))
    return np.lib.stride_tricks.as_strided(padded, shape, strides)


def add_windows(windows: Array, values: Array) -> None:
    """windows += values. Windows overlap, so we add one tap at a time: a tap has no pixel twice."""
    values = values.reshape(windows.shape)
    with np.errstate():  # leaving this block restores the buffer size
        np.setbufsize(1024)  # with a larger buffer, NumPy would copy short rows into it and back
        for tap in np.ndindex(windows.shape[1 : windows.ndim // 2]):
            windows[:, *tap] += values[:, *tap]


# The ops


def _as_more_channels(op: Op, size: int, batched: Flags, *inputs: Operand) -> Operand:
    """These ops treat all channels alike, so they handle a batch as more channels."""
    batches = [as_batch(x, is_batched, size) for x, is_batched in zip(inputs, batched)]
    out = op(*(x.reshape(size * x.shape[1], *x.shape[2:]) for x in batches))
    return out.reshape(size, batches[0].shape[1], *out.shape[1:])


class Unfold(LinearMap):
    """Copies out every window: (channels, *space, batch) to (channels, taps, *windows, batch).

    A pixel that several windows read gets the sum of their gradients, which is `Fold`.
    """

    def __init__(self, axes: Axes, padding_value: float = 0) -> None:
        self.axes, self.padding_value = axes, padding_value

    def forward(self, x: Array) -> Array:
        taps, counts = math.prod(a.taps for a in self.axes), [a.windows for a in self.axes]
        copied = windows_of(x, self.axes, self.padding_value).copy()
        return copied.reshape(len(x), taps, *counts, x.shape[-1])

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Fold(self.axes)(grad)

    def tangent(self, tangent: Array, out: Array, *inputs: Array) -> Array:
        return Unfold(self.axes)(tangent)  # the padding is constant, so its tangent is 0

    batch = _as_more_channels


class Fold(LinearMap):
    """Adds each window onto its place in an image. It and `Unfold` are each other's gradient."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Array:
        image, windows = zero_image(self.axes, x)
        if all(axis.reach < axis.stride for axis in self.axes):  # no overlap, as in most pooling
            windows[...] = x.reshape(windows.shape)
        else:
            add_windows(windows, x)
        return image

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Unfold(self.axes)(grad)

    batch = _as_more_channels


class MaxTap(Op):
    """The maximum along axis 1. It gets the whole gradient, and in a tie the first one does.

    A NaN counts as the largest value.
    """

    def forward(self, x: Array) -> Array:
        return x.max(1)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad[:, None], ArgmaxMask()(x, out))

    batch = _as_more_channels


class ArgmaxMask(Op):
    """A mask that is True at the first maximum along axis 1. It is much faster than argmax."""

    def forward(self, x: Array, largest: Array) -> Array:
        mask = x == largest[:, None]
        if np.isnan(largest).any():
            mask |= np.isnan(x)
        seen = mask[:, 0].copy()
        for tap in range(1, mask.shape[1]):
            mask[:, tap] &= ~seen
            seen |= mask[:, tap]
        return mask

    batch = _as_more_channels
