"""An embedding with a row for padding, which is read but never learned."""

import numpy as np

from ... import ops
from ...ops.op import Operand


def padding_row(padding_idx: int | None, count: int) -> int | None:
    """`padding_idx` counted from the front of a table of `count` rows."""
    if padding_idx is not None and not -count <= padding_idx < count:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {count} rows")
    return None if padding_idx is None else padding_idx % count


def embedding(input: Operand, weight: Operand, padding_idx: int | None = None) -> Operand:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    rows, padding = ops.embedding(input, weight), padding_row(padding_idx, len(weight))
    if padding is None or not getattr(rows, "requires_grad", False):
        return rows
    return ops.where(np.asarray(input)[..., None] == padding, rows.detach(), rows)
