"""Dropout, and its random mask. The formula is `dropout` in `nn/layers.py`."""

import math
from typing import Any

import numpy as np

from ...engine.arguments import plain_number
from ...engine.arrays import Array, Shape
from ...engine.families import Elementwise, Example, LinearMap
from ...engine.op import Operand
from ..random import Draw


class FastDropout(Elementwise, LinearMap):
    """y = x · kept / (1 - p), so x's gradient is grad · kept / (1 - p)."""

    _has_opaque_backward = False
    unpromoted = (1,)

    def __init__(self, p: float) -> None:
        self.p = p

    def forward(self, x: Array, kept: Array) -> Array:
        scale = 1 / (1 - self.p) if self.p < 1 else 0
        if kept.size < x.size:  # one draw for a whole channel
            return x * (kept.astype(x.dtype) * scale)
        out = x * kept
        out *= scale
        return out

    def backward(self, grad: Array, out: Array, x: Array, kept: Array) -> Any:
        return self(grad, kept), None

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats()
        return cls(draw.pick(0.25, 0.5, 0, 1)), [x, draw.mask(x.shape)]


def check_probability(p: float) -> float:
    """Return the dropout probability p. Raise unless it is between 0 and 1."""
    p = plain_number(p, "a dropout probability")
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must be between 0 and 1, but got {p}")
    return p


def dropout_mask(shape: Shape, p: float) -> Operand:
    """Booleans that are False with probability p, rounded to a multiple of 1/65536."""
    threshold = round(check_probability(p) * 65536)

    def sample(stream: "np.random.Generator", size: Shape) -> Array:
        # One 64-bit draw makes four 16-bit numbers. That is six times faster than drawing floats.
        count = math.prod(size)
        draws = stream.bit_generator.random_raw(-(-count // 4)).view(np.uint16)
        kept = np.asarray(draws[:count].reshape(size) >= threshold)
        kept.flags.writeable = False  # so that the graph need not copy it
        return kept

    return Draw(sample, shape, None)()
