"""Convolution as a matrix product (im2col). The formula is in `nn/convolution.py`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...engine.arguments import along
from ...engine.arrays import Array
from ...engine.op import Op, Operand
from ..windows import Axes, add_windows, windows_of, zero_image
from .kernels import row_sums

# The windows in one strip: enough for a fast matrix product, and few enough to fit in the cache.
_STRIP = 2048


class FastConvolution(Op):
    """y = W · unfold(x) + b, so x's gradient is fold(Wᵀ grad), and W's is grad · unfold(x)ᵀ.

    x and y are (channels, *space, batch). All windows together need many times the image's memory.
    So the op copies only one strip of windows at a time, and copies them again in `backward`.
    """

    promotes = "to_float"

    def __init__(self, axes: Axes, groups: int) -> None:
        self.axes, self.groups = axes, groups

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        out = np.empty((len(weight), *(a.windows for a in self.axes), x.shape[-1]), x.dtype)
        for windows, strip in self._strips(windows_of(x, self.axes), out):
            np.matmul(grouped(weight, self.groups), self._columns(windows), out=strip)
        if bias is not None:
            out += bias.reshape(len(out), *[1] * (out.ndim - 1))
        return out

    def backward(self, grad: Array, out: Array, x: Array, weight: Array, bias: Any) -> Any:
        grad = np.ascontiguousarray(grad)

        def x_grad() -> Array:
            # A convolution of grad is faster than a fold, unless grad has more channels than x.
            if len(grad) <= len(x) and all(
                a.stride == 1 and a.padding <= a.reach for a in self.axes
            ):
                return self._convolved_back(grad, weight)
            image, all_windows = zero_image(self.axes, np.empty((x.shape[0], x.shape[-1]), x.dtype))
            for windows, strip in self._strips(all_windows, grad):
                add_windows(windows, grouped(weight, self.groups).mT @ strip)
            return image

        def weight_grad() -> Array:
            strips = self._strips(windows_of(x, self.axes), grad)
            total: Any = sum(self._columns(windows) @ strip.mT for windows, strip in strips)
            return total.mT.reshape(weight.shape)

        return x_grad, weight_grad, lambda: row_sums(grouped(grad, 1)).ravel()

    def _convolved_back(self, grad: Array, weight: Array) -> Array:
        """At stride 1, fold(Wᵀ grad) is itself a convolution: of grad, with the kernel mirrored."""
        axes = tuple(
            a._replace(length=a.windows, windows=a.length, padding=a.reach - a.padding)
            for a in self.axes
        )
        outputs, inputs, taps = (
            len(weight) // self.groups,
            weight.shape[1],
            math.prod(weight.shape[2:]),
        )
        mirrored = weight.reshape(self.groups, outputs, inputs, taps)[..., ::-1].swapaxes(1, 2)
        kernel = mirrored.reshape(self.groups * inputs, outputs * taps)
        return FastConvolution(axes, self.groups).forward(grad, np.ascontiguousarray(kernel), None)

    def _strips(self, windows: Array, out: Array) -> Iterator[tuple[Array, Array]]:
        """Yield views of a few rows of the windows, with the same rows of the output."""
        rows = max(1, _STRIP // max(1, math.prod(out.shape[2:])))
        for start in range(0, out.shape[1], rows):
            strip = slice(start, start + rows)
            yield windows[along(1 + len(self.axes), strip)], grouped(out[:, strip], self.groups)

    def _columns(self, windows: Array) -> Array:
        return grouped(windows, self.groups, row_axes=1 + len(self.axes))


def grouped(x: Operand, groups: int, row_axes: int = 1) -> Operand:
    """Reshape x to one matrix for each group. The first `row_axes` axes become the rows."""
    rows, columns = math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])
    return x.reshape(groups, rows // groups, columns)
