"""Sliding windows, from which convolution and pooling are built.

Images are (channels, *space, batch) here. With the batch last, each copy moves long runs of
memory, and one matrix product serves the whole batch.
"""

import math
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.families import Flags, LinearMap, as_batch
from ..engine.op import Op, Operand
from .masking import keep


class Sliding(NamedTuple):
    """Along one axis of `length` pixels, tap k of window i reads pixel

        i · stride + k · dilation - padding,    for k < taps and i < windows.

    What falls off either end is padding.
    """

    length: int
    windows: int
    taps: int
    stride: int
    dilation: int
    padding: int

    @property
    def reach(self) -> int:
        """From a window's first pixel to its last."""
        return (self.taps - 1) * self.dilation

    @property
    def padded_length(self) -> int:
        """With the padding before the first pixel, and as much after the last as is read."""
        last_read = (self.windows - 1) * self.stride + self.reach
        return max(self.padding + self.length, last_read + 1)


Axes = tuple[Sliding, ...]


def canvas(axes: Axes, like: Array) -> tuple[Array, Array]:
    """A padded image of zeros, as two views: the part without padding, and its windows."""
    shape = len(like), *(axis.padded_length for axis in axes), like.shape[-1]
    padded = np.zeros(shape, like.dtype)
    inside = padded[:, *(slice(axis.padding, axis.padding + axis.length) for axis in axes)]
    return inside, _windows_of(padded, axes)


def windows_of(x: Array, axes: Axes, padding_value: float = 0) -> Array:
    """A view of shape (channels, *taps, *windows, batch), in which a pixel may stand many times."""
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


def add_onto(windows: Array, values: Array) -> None:
    """windows += values, a tap at a time: within one tap, no pixel stands twice."""
    values = values.reshape(windows.shape)
    with np.errstate():  # which puts the buffer's size back
        np.setbufsize(1024)  # NumPy copies runs much shorter than its buffer into it, and back
        for tap in np.ndindex(windows.shape[1 : windows.ndim // 2]):
            windows[:, *tap] += values[:, *tap]


def _as_more_channels(op: Op, size: int, batched: Flags, *inputs: Operand) -> Operand:
    """How these ops batch: they treat every channel alike."""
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
        return Unfold(self.axes)(tangent)  # whatever the padding is, it does not move

    batch = _as_more_channels


class Fold(LinearMap):
    """Adds each window onto its place in an image. It and `Unfold` are each other's gradient."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Array:
        image, windows = canvas(self.axes, x)
        if all(axis.reach < axis.stride for axis in self.axes):  # no overlap, as in most pooling
            windows[...] = x.reshape(windows.shape)
        else:
            add_onto(windows, x)
        return image

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Unfold(self.axes)(grad)

    batch = _as_more_channels


class MaxTap(Op):
    """The largest along axis 1. It gets the whole gradient, and of a tie the first does.

    A NaN counts as the largest.
    """

    def forward(self, x: Array) -> Array:
        return x.max(1)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad[:, None], Winner()(x, out))

    batch = _as_more_channels


class Winner(Op):
    """True at the first largest along axis 1. Passes over whole rows beat argmax many times."""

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
