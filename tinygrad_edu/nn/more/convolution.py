"""Convolution with PyTorch's arguments. The arithmetic is in `ops/convolution.py`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ... import ops
from ...ops.axes import Shape, integers
from ...ops.convolution import Convolution, biased, grouped
from ...ops.op import Operand, ShapeError
from ...ops.windows import Axes, Fold, Sliding

Sizes = int | Sequence[int]  # one for each axis of space, or one for all


def each_axis(name: str, value: Any, count: int) -> tuple[Any, ...]:
    """A setting for each of `count` axes, from either that many or one for all."""
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, count):
        raise ValueError(f"{name} must be one number, or one for each of {count} axes, not {value}")
    return values * (count // len(values))


def sizes(name: str, value: Sizes, count: int, least: int = 1) -> Shape:
    """`each_axis`, for whole numbers from `least` up."""
    values = integers(each_axis(name, value, count))
    if min(values) < least:
        raise ValueError(f"{name} must be {least} or more, but got {value}")
    return values


def batch_last(input: Operand, count: int) -> Operand:
    """(batch, channels, *space) or (channels, *space), as (channels, *space, batch)."""
    if input.ndim - count not in (1, 2):
        space = "length" if count == 1 else "height, width"
        raise ShapeError(
            f"expected an input of shape (batch, channels, {space}) or (channels, {space}), "
            f"but got {input.shape}"
        )
    return ops.movedim(input, 0, -1) if input.ndim == count + 2 else ops.unsqueeze(input, -1)


def batch_first(output: Operand, input: Operand) -> Operand:
    """Undo `batch_last(input)`. This copies nothing, so the next layer finds the batch last."""
    return ops.movedim(output, -1, 0) if input.ndim == output.ndim else ops.squeeze(output, -1)


def check_named_padding(padding: Any, stride: Shape) -> None:
    """Raise if `padding` is a word that we do not know, or one that does not suit the stride."""
    if isinstance(padding, str) and padding not in ("same", "valid"):
        raise ValueError(f"padding must be numbers, 'same' or 'valid', but got {padding!r}")
    if padding == "same" and max(stride) > 1:
        raise ValueError(f"padding='same' needs a stride of 1, but got {stride}")


def slide(
    space: Shape, kernel: Sizes, stride: Sizes, padding: Any, dilation: Sizes, ceil: bool = False
) -> Axes:
    """The windows that fit in `space`. With `ceil`, the last may hang over the far edge."""
    count, same, axes = len(space), padding == "same", []
    check_named_padding(padding, sizes("stride", stride, count))
    for length, taps, step, gap, pad in zip(
        space,
        sizes("kernel_size", kernel, count),
        sizes("stride", stride, count),
        sizes("dilation", dilation, count),
        sizes("padding", 0 if isinstance(padding, str) else padding, count, least=0),
    ):
        reach = gap * (taps - 1)  # from a window's first tap to its last
        windows = length if same else (length + 2 * pad - reach - 1) // step + 1
        if ceil and windows * step < min(length + pad, length + 2 * pad - reach - 1 + step):
            windows += 1
        if min(windows, length) < 1:
            raise ShapeError(
                f"an input of size {space} with padding {padding} is too small for a kernel of "
                f"size {kernel} with dilation {dilation}"
            )
        axes.append(Sliding(length, windows, taps, step, gap, reach // 2 if same else pad))
    return tuple(axes)


def _check(
    input: Operand, weight: Operand, bias: Operand, groups: int, count: int, transposed: bool
) -> None:
    if weight.ndim != count + 2 or groups < 1 or len(weight) % groups:
        raise ShapeError(
            f"a convolution's weight needs {count + 2} axes, and a dim 0 that makes {groups} "
            f"groups, but has shape {weight.shape}"
        )
    outputs, inputs = (len(weight), weight.shape[1] * groups)[:: -1 if transposed else 1]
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


def in_1d_and_2d(name: str, function: Callable[..., Operand]) -> list[Callable[..., Operand]]:
    """Two public functions, from one whose first argument is how many axes of space there are."""
    forms: list[Any] = [partial(function, count) for count in (1, 2)]
    for count, form in enumerate(forms, 1):
        form.__name__, form.__doc__ = f"{name}{count}d", function.__doc__
    return forms


conv1d, conv2d = in_1d_and_2d("conv", convolve)
conv_transpose1d, conv_transpose2d = in_1d_and_2d("conv_transpose", convolve_transposed)
