"""Batches of sequences of unequal length, padded or packed."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ... import ops
from ...engine.arguments import plain_number
from ...engine.copies import keep
from ...engine.errors import ShapeError
from ...engine.tensor import Tensor
from ...ops.creation import tensor

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
]


class PackedSequence(NamedTuple):
    """Sequences without padding: step 0 of all sequences, then step 1, and so on.

    Within a step, the longest sequence comes first.

    A recurrent layer pads it again and runs with `lengths=`, so packing saves no time here.
    """

    data: Tensor  # (sum of the lengths, ...)
    batch_sizes: Tensor  # for each step, how many sequences have it
    sorted_indices: Tensor | None = None  # the batch's rows, longest first
    unsorted_indices: Tensor | None = None

    def to(
        self, device: Any = None, dtype: Any = None, non_blocking: Any = False, copy: bool = False
    ) -> Self:
        """Return a copy with its data cast by `Tensor.to`."""
        return self._replace(data=self.data.to(device, dtype, non_blocking, copy))

    def _steps_and_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the time step and the batch row of each row of `data`."""
        sizes = self.batch_sizes.numpy()
        steps, ranks = np.nonzero(np.arange(sizes[0]) < sizes[:, None])
        return steps, ranks if self.sorted_indices is None else self.sorted_indices.numpy()[ranks]

    def _filled_from(self, padded: Tensor, batch_first: bool) -> Self:
        """Pack `padded` in the same layout as this sequence."""
        steps, rows = self._steps_and_rows()
        outer, inner = (rows, steps) if batch_first else (steps, rows)
        return self._replace(data=padded.flatten(0, 1)[outer * padded.shape[1] + inner])


def pad_sequence(
    sequences: Sequence[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences (length, ...) as (longest, batch, ...), padding the shorter ones."""
    if padding_side not in ("left", "right"):
        raise ValueError(f"padding_side must be 'left' or 'right', but got {padding_side!r}")
    longest, rows = max(map(len, sequences), default=0), []
    for x in sequences:
        value = plain_number(padding_value, "pad_sequence: padding_value")
        filler = np.full((longest - len(x), *x.shape[1:]), value, x.dtype)
        rows.append(ops.cat([x, filler] if padding_side == "right" else [filler, x]))
    return ops.stack(rows, 0 if batch_first else 1)


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding of (time, batch, ...), where row b has `lengths[b]` real steps."""
    padding = Padding(lengths, *(input.shape[1::-1] if batch_first else input.shape[:2]))
    if enforce_sorted and np.any(np.diff(padding.ends) > 0):
        raise RuntimeError("lengths must be sorted, longest first: or pass enforce_sorted=False")
    order = np.argsort(-padding.ends, stable=True)
    indices = () if enforce_sorted else (tensor(order).long(), tensor(order).argsort())
    batch_sizes = tensor(np.trim_zeros(padding.real.sum(1))).long()
    return PackedSequence(input, batch_sizes, *indices)._filled_from(input, batch_first)


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences (length, ...)."""
    lengths = [len(x) for x in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo the packing: (time, batch, ...) in the original row order, and the lengths."""
    data, longest = sequence.data, len(sequence.batch_sizes)
    if total_length is not None and total_length < longest:
        raise ValueError(f"total_length is {total_length}, but a sequence has {longest} steps")
    steps, rows = sequence._steps_and_rows()
    sources = np.full((total_length or longest, rows.max() + 1), len(data))  # the filler's row
    sources[steps, rows] = np.arange(len(data))
    padding_value = plain_number(padding_value, "pad_packed_sequence: padding_value")
    filled = ops.cat([data, np.full((1, *data.shape[1:]), padding_value, data.dtype)])
    return filled[sources.T if batch_first else sources], tensor(rows).bincount()


class NoPadding:
    """The operations of a recurrent layer on x (time, batch, features) that has no padding."""

    def cleared(self, x: Tensor) -> Tensor:
        """Replace the padding with zeros."""
        return x

    def reversed(self, x: Tensor) -> Tensor:
        """Reverse the steps of each row, and leave its padding at the end."""
        return x.flip(0)

    def last(self, x: Tensor) -> Tensor:
        """Return each row's last step before the padding: (batch, features)."""
        return x[-1]


class Padding(NoPadding):
    """The same operations, when row b has `lengths[b]` real steps and then padding.

    The padding stays at the end in both directions. The recurrence also runs over the padding, but
    that cannot affect the earlier, real steps. So the ops need to know nothing about padding.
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
        # This is x[mirror, rows]. With a single index, the backward pass is faster.
        return x.flatten(0, 1)[self.mirror * len(self.rows) + self.rows]

    def last(self, x: Tensor) -> Tensor:
        return x[self.ends, self.rows]
