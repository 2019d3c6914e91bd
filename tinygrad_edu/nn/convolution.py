"""Convolution and transposed convolution, as functions and as layers."""

import math
from typing import Any

from numpy.typing import DTypeLike

from .. import ops
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..ops.fused.convolution import FastConvolution, grouped
from ..ops.fused.declare import fused
from ..ops.windows import Axes, Fold, Sliding, Unfold
from . import init
from .module import Module
from .parameter import blank
from .spatial import Sizes, batch_first, batch_last, check_named_padding, in_1d_and_2d, sizes, slide


@fused(FastConvolution)
def convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, *, axes: Axes, groups: int
) -> Tensor:
    """Copy out every window of the image, and multiply all of them by the weight.

    x and the result are (channels, *space, batch). `axes` says where the windows lie.
    """
    windows = Unfold(axes)(x)  # (in, kernel elements, *output space, batch)
    # For each group: (out, in · kernel elements) @ (in · kernel elements, windows · batch).
    y = grouped(weight, groups) @ grouped(windows, groups, row_axes=2)
    return _add_bias(y.reshape(len(weight), *windows.shape[2:]), bias)


def _add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias.reshape(len(x), *[1] * (x.ndim - 1))


def convolve(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide weight (out, in / groups, *kernel) over input (batch, in, *space), and add bias (out,).

    `padding` adds zeros on both sides, and "same" adds enough to keep the size. `dilation` is the
    distance between the kernel's elements. Each group of output channels sees only its own group
    of input channels.
    """
    x = batch_last(input, count)
    _check(input, weight, bias, groups, count, transposed=False)
    axes = slide(x.shape[1:-1], weight.shape[2:], stride, padding, dilation)
    return batch_first(convolution(x, weight, bias, axes=axes, groups=groups), input)


def convolve_transposed(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of a convolution, which enlarges: each input pixel adds to one window.

    The weight is (in, out / groups, *kernel). `padding` is cut off both sides of the result, and
    `output_padding` is added back at the end of each axis.
    """
    x, axes = batch_last(input, count), []
    _check(input, weight, bias, groups, count, transposed=True)
    for windows, taps, step, gap, pad, extra in zip(
        x.shape[1:-1],
        weight.shape[2:],
        sizes("stride", stride, count),
        sizes("dilation", dilation, count),
        sizes("padding", padding, count, least=0),
        sizes("output_padding", output_padding, count, least=0),
    ):
        if extra >= max(step, gap):
            raise ValueError(f"output_padding {extra} must be below the stride or the dilation")
        length = (windows - 1) * step + gap * (taps - 1) + 1 - 2 * pad + extra
        if min(windows, length) < 1:
            raise ShapeError(f"padding {padding} leaves nothing of an input of shape {input.shape}")
        axes.append(Sliding(length, windows, taps, step, gap, pad))
    # For each group: (out · kernel elements, in) @ (in, windows · batch).
    columns = ops.transpose(grouped(weight, groups), 1, 2) @ grouped(x, groups)
    columns = columns.reshape(weight.shape[1] * groups, math.prod(weight.shape[2:]), *x.shape[1:])
    return batch_first(_add_bias(Fold(tuple(axes))(columns), bias), input)


def _check(
    input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, count: int, transposed: bool
) -> None:
    if weight.ndim != count + 2 or groups < 1 or len(weight) % groups:
        raise ShapeError(
            f"a convolution's weight needs {count + 2} axes, and a dim 0 that makes {groups} "
            f"groups, but has shape {weight.shape}"
        )
    rows, columns = len(weight), weight.shape[1] * groups
    inputs, outputs = (rows, columns) if transposed else (columns, rows)
    if input.shape[-count - 1] != inputs:
        raise ShapeError(
            f"a convolution from {inputs} channels got an input of shape {input.shape}, "
            f"which has {input.shape[-count - 1]}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ShapeError(f"a convolution to {outputs} channels got a bias of shape {bias.shape}")


conv1d, conv2d = in_1d_and_2d("conv", convolve)
conv_transpose1d, conv_transpose2d = in_1d_and_2d("conv_transpose", convolve_transposed)


class _Conv(Module):
    _count: int  # the number of spatial axes
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """`padding_mode` is "zeros", or one of `F.pad`'s: "reflect", "replicate" or "circular"."""
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"{in_channels} and {out_channels} channels make no {groups} groups")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = sizes("kernel_size", kernel_size, self._count)
        self.stride = sizes("stride", stride, self._count)
        self.padding: Any = (
            padding if isinstance(padding, str) else sizes("padding", padding, self._count, least=0)
        )
        self.dilation, self.padding_mode = sizes("dilation", dilation, self._count), padding_mode
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(f"there is no padding_mode {padding_mode!r}")
        check_named_padding(padding, self.stride)
        rows, columns = out_channels, in_channels
        if self._transposed:
            rows, columns = columns, rows
        self.weight = blank(rows, columns // groups, *self.kernel_size, device=device, dtype=dtype)
        self.bias = blank(out_channels, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw uniformly within ±1 / √fan-in, as `Linear` does."""
        bound = 1 / math.sqrt(max(math.prod(self.weight.shape[1:]), 1))
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                init.uniform_(parameter, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            reaches = [gap * (taps - 1) for gap, taps in zip(self.dilation, self.kernel_size)]
            totals = reaches if padding == "same" else [2 * pad for pad in padding]
            ends = [end for total in totals[::-1] for end in (total // 2, total - total // 2)]
            input, padding = ops.pad(input, ends, self.padding_mode), 0
        settings = self.stride, padding, self.dilation, self.groups
        return convolve(self._count, input, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._count, (1,) * self._count
        usual = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        usual["padding_mode"] = "zeros"
        unusual = [name for name, value in usual.items() if getattr(self, name, value) != value]
        settings = self._show("kernel_size", "stride", *unusual)
        no_bias = ", bias=False" if self.bias is None else ""
        return f"{self.in_channels}, {self.out_channels}, {settings}{no_bias}"


class _ConvTranspose(_Conv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        *,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        settings = kernel_size, stride, padding, dilation, groups, bias
        super().__init__(in_channels, out_channels, *settings, device=device, dtype=dtype)
        self.output_padding = sizes("output_padding", output_padding, self._count, least=0)

    def forward(self, input: Tensor) -> Tensor:
        settings = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return convolve_transposed(self._count, input, self.weight, self.bias, *settings)


class Conv1d(_Conv):
    """`F.conv1d` on (batch, channels, length), with a learned weight and bias."""

    _count = 1


class Conv2d(_Conv):
    """`F.conv2d` on (batch, channels, height, width), with a learned weight and bias."""

    _count = 2


class ConvTranspose1d(_ConvTranspose):
    """`F.conv_transpose1d`, with a learned weight and bias."""

    _count = 1


class ConvTranspose2d(_ConvTranspose):
    """`F.conv_transpose2d`, with a learned weight and bias."""

    _count = 2
