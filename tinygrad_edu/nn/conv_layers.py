"""The functions of `convolution.py` as layers."""

import math
from typing import Any

from numpy.typing import DTypeLike

from .. import ops
from ..engine.tensor import Tensor
from . import init
from .convolution import convolve, convolve_transposed
from .module import Module
from .parameter import blank
from .spatial import Sizes, check_named_padding, sizes


class _Conv(Module):
    _count: int  # axes of space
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
