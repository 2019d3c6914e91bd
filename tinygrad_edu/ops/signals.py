"""The convolution of two signals, for `np.convolve`. Leading axes are a batch."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array
from ..engine.families import Broadcasting, Example, product_rule


class Convolve(Broadcasting):
    """zₖ = Σ xᵢ yₖ₋ᵢ. The gradient of each input is grad convolved with the other input, reversed.

    The mode "full" gives every k. The mode "valid" gives those at which the shorter signal lies
    completely inside the longer one.
    """

    promotes, linear_in, tangent = "all", (0, 1), product_rule

    def __init__(self, mode: Literal["full", "valid"]) -> None:
        self.mode = mode

    def forward(self, x: Array, y: Array) -> Array:
        n, m, batch = x.shape[-1], y.shape[-1], np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
        x, y = np.broadcast_to(x, (*batch, n)), np.broadcast_to(y, (*batch, m))
        out = np.empty((*batch, n + m - 1 if self.mode == "full" else abs(n - m) + 1), x.dtype)
        for row in np.ndindex(batch):
            out[row] = np.convolve(x[row], y[row], self.mode)
        return out

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        def gradient(own: Array, other: Array) -> Array:
            grows = own.shape[-1] > grad.shape[-1] and own.shape[-1] >= other.shape[-1]
            return Convolve("full" if grows else "valid")(grad, other[..., ::-1])

        return lambda: gradient(x, y), lambda: gradient(y, x)

    @classmethod
    def example(cls, draw: Any) -> Example:
        batch = draw.shape(0, 1)
        signals = [draw.floats((*shape, draw.size(1))) for shape in (batch, draw.narrowed(batch))]
        return cls(draw.pick("full", "valid")), signals
