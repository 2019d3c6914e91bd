"""What convolution, pooling and resizing share: their settings for each spatial axis."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from .. import ops
from ..engine.arguments import integers
from ..engine.arrays import Shape
from ..engine.copies import not_a_view
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..ops.windows import Axes, Sliding

Value = TypeVar("Value")
Sizes = int | Sequence[int]  # one number for each spatial axis, or one for all of them


def each_axis(name: str, value: Value | Sequence[Value], count: int) -> tuple[Value, ...]:
    """Return one setting for each of `count` axes. A single value is repeated."""
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, count):
        raise ValueError(f"{name} must be one number, or one for each of {count} axes, not {value}")
    return values * (count // len(values))


def sizes(name: str, value: Sizes, count: int, least: int = 1) -> Shape:
    """Like `each_axis`, for integers that must be at least `least`."""
    values = integers(each_axis(name, value, count))
    if min(values) < least:
        raise ValueError(f"{name} must be {least} or more, but got {value}")
    return values


def batch_last(input: Tensor, count: int) -> Tensor:
    """Turn (batch, channels, *space) or (channels, *space) into (channels, *space, batch)."""
    if input.ndim - count not in (1, 2):
        space = "length" if count == 1 else "height, width"
        raise ShapeError(
            f"expected an input of shape (batch, channels, {space}) or (channels, {space}), "
            f"but got {input.shape}"
        )
    return ops.movedim(input, 0, -1) if input.ndim == count + 2 else ops.unsqueeze(input, -1)


def batch_first(output: Tensor, input: Tensor) -> Tensor:
    """Undo `batch_last(input)`. It copies nothing, so the batch stays last in memory."""
    is_batch = input.ndim == output.ndim
    return not_a_view(ops.movedim(output, -1, 0) if is_batch else ops.squeeze(output, -1))


def check_named_padding(padding: Sizes | str, stride: Shape) -> None:
    """Raise if `padding` is an unknown word, or if it does not suit the stride."""
    if isinstance(padding, str) and padding not in ("same", "valid"):
        raise ValueError(f"padding must be numbers, 'same' or 'valid', but got {padding!r}")
    if padding == "same" and max(stride) > 1:
        raise ValueError(f"padding='same' needs a stride of 1, but got {stride}")


def slide(
    space: Shape,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    ceil: bool = False,
) -> Axes:
    """Place the windows in `space`. With `ceil`, the last window may go past the end."""
    count, same, axes = len(space), padding == "same", []
    check_named_padding(padding, sizes("stride", stride, count))
    for length, taps, step, gap, pad in zip(
        space,
        sizes("kernel_size", kernel, count),
        sizes("stride", stride, count),
        sizes("dilation", dilation, count),
        sizes("padding", 0 if isinstance(padding, str) else padding, count, least=0),
    ):
        reach = gap * (taps - 1)  # the distance from a window's first element to its last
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


def in_1d_and_2d(name: str, function: Callable[..., Value]) -> list[Callable[..., Value]]:
    """Make the 1-d and 2-d forms of a function whose first argument counts the spatial axes."""
    forms: list[Any] = [partial(function, count) for count in (1, 2)]
    for count, form in enumerate(forms, 1):
        form.__name__, form.__doc__ = f"{name}{count}d", function.__doc__
    return forms
