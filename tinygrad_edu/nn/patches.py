"""Cutting images into patches."""

from ..engine.copies import not_a_view
from ..engine.tensor import Tensor
from ..ops.windows import Unfold
from .spatial import Sizes, batch_last, slide


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Copy each window of an image into a column. This is also called im2col.

    The input is (batch, channels, height, width), and the result is (batch, channels · kernel
    elements, windows). The batch axis may be left out.
    """
    x = batch_last(input, 2)
    windows = Unfold(slide(x.shape[1:-1], kernel_size, stride, padding, dilation))(x)
    channels, taps, rows, columns, batch = windows.shape
    patches = windows.reshape(channels * taps, rows * columns, batch)
    return not_a_view(patches.movedim(-1, 0) if input.ndim == 4 else patches.squeeze(-1))
