"""Sliding windows, from which convolution and pooling are built.

Images are (channels, *space, batch) here. With the batch last, each copy moves long runs of
memory, and one matrix product serves the whole batch.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .axes import Shape
from .dtypes import Array
from .masking import keep
from .op import Discrete, Op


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

    def overlaps(self) -> Iterator[tuple[slice, slice]]:
        """For each tap: the windows in which it meets a real pixel, and those pixels."""
        for tap in range(self.taps):
            offset = tap * self.dilation - self.padding
            first = max(0, math.ceil(-offset / self.stride))
            stop = max(first, min(self.windows, math.ceil((self.length - offset) / self.stride)))
            pixels = slice(first * self.stride + offset, stop * self.stride + offset, self.stride)
            yield slice(first, stop), pixels


def _taps(axes: tuple[Sliding, ...]) -> Iterator[tuple[Any, Any]]:
    """For each tap of the whole window, an index into the windows and one into the image."""
    for tap, overlaps in enumerate(itertools.product(*(axis.overlaps() for axis in axes))):
        windows, pixels = zip(*overlaps)
        yield (slice(None), tap, *windows), (slice(None), *pixels)


class Unfold(Op):
    """Copies out every window: (channels, *space, batch) to (channels, taps, *windows, batch).

    A pixel that several windows read gets the sum of their gradients, which is `Fold`.
    """

    def __init__(self, axes: tuple[Sliding, ...], padding_value: float = 0) -> None:
        self.axes, self.padding_value = axes, padding_value

    def forward(self, x: Array) -> Array:
        x = np.ascontiguousarray(x)
        counts: Shape = tuple(axis.windows for axis in self.axes)
        taps = math.prod(axis.taps for axis in self.axes)
        out = np.empty((len(x), taps, *counts, x.shape[-1]), x.dtype)
        for windows, pixels in _taps(self.axes):
            out[windows] = x[pixels]
            for dim, real in enumerate(windows[2:], 2):  # the rest is a thin frame of padding
                out[(*windows[:dim], slice(real.start))] = self.padding_value
                out[(*windows[:dim], slice(real.stop, None))] = self.padding_value
        return out

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Fold(self.axes)(grad)


class Fold(Op):
    """Adds each window onto its place in an image. It and `Unfold` are each other's gradient."""

    def __init__(self, axes: tuple[Sliding, ...]) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Array:
        out = np.zeros((len(x), *(axis.length for axis in self.axes), x.shape[-1]), x.dtype)
        for windows, pixels in _taps(self.axes):
            out[pixels] += x[windows]
        return out

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return Unfold(self.axes)(grad)


class MaxTap(Op):
    """The largest along axis 1. It gets the whole gradient, and of a tie the first does."""

    def forward(self, x: Array) -> Array:
        return x.max(1)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return keep(grad[:, None], Discrete(_first_true)(x == out[:, None]))


def _first_true(mask: Array) -> Array:
    """Only the first True along axis 1. A few passes over whole rows beat argmax many times."""
    first, seen = mask.copy(), mask[:, 0].copy()
    for tap in range(1, mask.shape[1]):
        first[:, tap] &= ~seen
        seen |= mask[:, tap]
    return first
