"""Convolution with PyTorch's arguments. The arithmetic is in `ops/fused/convolution.py`."""

import math

from .. import ops
from ..ops.errors import ShapeError
from ..ops.fused.convolution import Convolution, biased, grouped
from ..ops.op import Operand
from ..ops.windows import Fold, Sliding
from .spatial import Sizes, batch_first, batch_last, in_1d_and_2d, sizes, slide


def _check(
    input: Operand, weight: Operand, bias: Operand, groups: int, count: int, transposed: bool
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


def convolve(
    count: int,
    input: Operand,
    weight: Operand,
    bias: Operand = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Operand:
    """Slide weight (out, in / groups, *kernel) over input (batch, in, *space), and add bias (out,).

    `padding` adds zeros on both sides, and "same" as many as keep the size. `dilation` spaces the
    kernel's taps apart. Each group of output channels sees only its group of input channels.
    """
    x = batch_last(input, count)
    _check(input, weight, bias, groups, count, transposed=False)
    axes = slide(x.shape[1:-1], weight.shape[2:], stride, padding, dilation)
    return batch_first(Convolution(axes, groups)(x, weight, bias), input)


def convolve_transposed(
    count: int,
    input: Operand,
    weight: Operand,
    bias: Operand = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Operand:
    """A convolution's gradient, used to enlarge: each pixel of the input paints one window.

    The weight is (in, out / groups, *kernel). `padding` is cut off both sides of the result, and
    `output_padding` is given back at the far side.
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
    # For each group: (out · taps, in) @ (in, windows · batch).
    painted = ops.transpose(grouped(weight, groups), 1, 2) @ grouped(x, groups)
    painted = painted.reshape(weight.shape[1] * groups, math.prod(weight.shape[2:]), *x.shape[1:])
    return batch_first(biased(Fold(tuple(axes))(painted), bias), input)


conv1d, conv2d = in_1d_and_2d("conv", convolve)
conv_transpose1d, conv_transpose2d = in_1d_and_2d("conv_transpose", convolve_transposed)
