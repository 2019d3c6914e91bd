"""Convolution and interpolation of sampled signals."""

from typing import Any

import numpy as np

from ..engine.copies import cast, keep, not_a_view
from ..engine.errors import ShapeError
from ..engine.indexing import index
from ..engine.op import Operand
from ..engine.registry import Function
from ..ops.masking import where
from ..ops.signals import Convolve
from .promotion import as_floats, only_arrays, promoted_arrays


def _convolve(a: Operand, v: Operand, mode: str = "full") -> Operand:
    a, v = (x if x.ndim else x[None] for x in promoted_arrays(a, v))
    if a.ndim > 1 or v.ndim > 1 or not (len(a) and len(v)):
        raise ShapeError(
            f"convolve: expected two vectors that are not empty, but got {a.shape} and {v.shape}"
        )
    if mode == "same":
        start = (min(len(a), len(v)) - 1) // 2
        return not_a_view(Convolve("full")(a, v)[start : start + max(len(a), len(v))])
    if mode == "full" or mode == "valid":
        return Convolve("full" if mode == "full" else "valid")(a, v)
    raise ValueError(f"convolve: mode must be 'full', 'same' or 'valid', but got {mode!r}")


def _next_point(x: Operand, xp: Operand) -> Operand:
    """The index of the end of x's line. This binary search, unlike `searchsorted`, batches well."""
    start, last = np.zeros(x.shape, np.int64), len(xp) - 1
    for power in reversed(range(last.bit_length())):
        further = np.minimum(start + 2**power, last - 1)
        start = where(index(xp, further) <= x, further, start)
    return np.minimum(start + 1, last)


def _interp(
    x: Operand, xp: Operand, fp: Operand, left: Operand = None, right: Operand = None
) -> Operand:
    """The straight lines between the points (xp, fp). At a point, the next line gives d/dx."""
    x, xp, fp = map(as_floats, promoted_arrays(x, xp, fp))
    if only_arrays((x, xp, fp)):  # NumPy always answers in float64
        x, xp, fp = (cast(values, np.float64) for values in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not len(xp):
        raise ShapeError(
            f"interp: xp and fp must be vectors of one length above 0, but got {xp.shape} and "
            f"{fp.shape}"
        )
    after = _next_point(x, xp)
    x0, x1, y0, y1 = (index(values, i) for values in (xp, fp) for i in (after - 1, after))
    is_left, is_right = x < xp[0], x > xp[-1]

    # Values that a branch does not use are masked, so that no gradient becomes 0 · ∞.
    fraction = keep(x - x0, ~(is_left | is_right)) / where(x1 > x0, x1 - x0, 1)
    fraction = where((x1 > x0) | np.isnan(x), fraction, 1)
    is_finite = np.isfinite(y0) & np.isfinite(y1)
    rise = keep(y1 - y0, is_finite)
    # Starting from the nearer end makes the result exact at both ends.
    y = where(fraction < 0.5, y0 + fraction * rise, y1 - (1 - fraction) * rise)
    y = where(~is_finite & (fraction > 0) & (fraction < 1), y0 + y1, y)
    y = where(is_left, fp[0] if left is None else left, y)
    return where(is_right, fp[-1] if right is None else right, y)


TABLE: dict[Any, Function] = {np.convolve: _convolve, np.interp: _interp}
