"""Slopes found without calculus: nudge one element, and see how far the outputs move."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..ops.dtypes import Array

RELATIVE, ABSOLUTE = 1e-5, 1e-11  # how far a right gradient may be from a measured one
ROUNDING = 8 * float(np.finfo(np.float64).eps)  # the relative error of a few float64 steps


def measured_slopes(
    f: Callable[[Array], Sequence[Array]],
    x: Array,
    element: tuple[int, ...],
    upstream: Sequence[Array],
) -> Iterator[tuple[float, float]]:
    """Estimates of d Σ(upstream · f(x)) / d x[element], each with its tolerance.

    They are central differences, (f(x + h) - f(x - h)) / 2h. The first step h nearly always
    serves. The second suits an f that rounds a lot, and the third a huge or tiny x.
    """
    for step in (1e-6, 1e-3, 1e-6 * abs(x[element])):
        above, below = x.copy(), x.copy()
        above[element] += step
        below[element] -= step
        run = above[element] - below[element]  # 2h, as it came out after rounding
        if run == 0:
            continue
        rise = size = 0.0
        for weights, high, low in zip(upstream, f(above), f(below), strict=True):
            counted = weights != 0
            rise += weights[counted] @ (high[counted] - low[counted])
            size += np.abs(weights[counted]) @ np.abs(high[counted])
        slope, noise = rise / run, ROUNDING * size / run
        # A tolerance that let any gradient pass would prove nothing.
        if np.isfinite(slope) and noise <= 1e-4 * max(1, abs(slope)):
            yield slope, RELATIVE * abs(slope) + noise + ABSOLUTE
