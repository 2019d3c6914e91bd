"""A batch of sequences of unequal length, so that the recurrent ops need know nothing of it."""

from typing import Any

import numpy as np

from ..engine.tensor import Tensor
from ..ops.errors import ShapeError
from ..ops.masking import keep


class NoPadding:
    """What a recurrent layer does to x (time, batch, features) when all rows are full."""

    def cleared(self, x: Tensor) -> Tensor:
        """Zeros in place of the padding."""
        return x

    def reversed(self, x: Tensor) -> Tensor:
        """Each row's real steps, last to first."""
        return x.flip(0)

    def last(self, x: Tensor) -> Tensor:
        """Each row's last real step: (batch, features)."""
        return x[-1]


class Padding(NoPadding):
    """The same, when row b has `lengths[b]` real steps and then padding.

    The padding stays at the end in both directions. An op runs on through it, but no real step
    comes later, so none is affected.
    """

    def __init__(self, lengths: Any, time: int, batch: int) -> None:
        lengths = np.asarray(lengths)
        if lengths.shape != (batch,):
            raise ShapeError(f"lengths must have shape ({batch},), one a row, not {lengths.shape}")
        if lengths.dtype.kind not in "iu":
            raise TypeError(f"lengths must be integers, but got {lengths.dtype}")
        if (outside := lengths[(lengths < 1) | (lengths > time)]).size:
            raise ValueError(f"lengths must be from 1 to the {time} steps given, not {outside[0]}")
        self.ends, self.rows = lengths.astype(np.int64) - 1, np.arange(batch)
        steps = np.arange(time)[:, None]
        self.real = steps <= self.ends  # (time, batch)
        self.mirror = np.where(self.real, self.ends - steps, steps)

    def cleared(self, x: Tensor) -> Tensor:
        return keep(x, self.real[..., None])

    def reversed(self, x: Tensor) -> Tensor:
        # x[mirror, rows], by one index: whole rows have the faster gradient.
        return x.flatten(0, 1)[self.mirror * len(self.rows) + self.rows]

    def last(self, x: Tensor) -> Tensor:
        return x[self.ends, self.rows]
