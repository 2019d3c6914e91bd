"""Slopes found without calculus: nudge the input, and see how far the outputs move."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from ..ops.dtypes import Array

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # the relative error of a few float64 steps
BUDGET = 64  # how many groups of elements a search may measure


class Tolerance(NamedTuple):
    """How far a right gradient may be from a measured one."""

    relative: float = 1e-5
    absolute: float = 1e-11

    def of(self, size: Any) -> Any:
        """The distance allowed from a number of this size."""
        return self.relative * abs(size) + self.absolute


DEFAULT = Tolerance()


class Finding(NamedTuple):
    """What the measurements say of the gradient at some places, counted in the flattened input."""

    verdict: Literal["right", "wrong", "unknown"]
    places: Array
    slope: float = np.nan


class Slopes:
    """Measures the slopes of Σ upstream · f(x), and holds a gradient to them."""

    def __init__(
        self,
        f: Callable[[Array], Sequence[Array]],
        x: Array,
        upstream: Sequence[Array],
        tolerance: Tolerance,
    ) -> None:
        self.f, self.x, self.upstream, self.tolerance = f, x, upstream, tolerance

    def examine(self, gradient: Array, places: Array, one_by_one: bool) -> Iterator[Finding]:
        """Judge `gradient` at each place alone, or else at many together.

        One nudge of all the places, in a random direction, clears them all at the cost of one.
        A group that is not cleared is halved, which leads to a wrong element if there is one.
        """
        if one_by_one:
            yield from (self._judge(gradient, place) for place in places[:, None])
            return
        groups = [np.random.default_rng(0).permutation(places)] if len(places) else []
        for _ in range(BUDGET):
            if not groups:
                return
            finding = self._judge(gradient, groups.pop())
            if finding.verdict == "right" or len(finding.places) == 1:
                yield finding
            else:
                groups += np.array_split(finding.places, 2)

    def _judge(self, gradient: Array, places: Array) -> Finding:
        """Compare with central differences, (f(x + h) - f(x - h)) / 2h.

        The first step h nearly always serves. The second suits an f that rounds a lot, and the
        third a huge or tiny x. One agreement is proof enough, but to convict takes them all.
        """
        start, ours = self.x.flat[places], gradient.flat[places]
        direction = far_from_zero(np.random.default_rng(1), places.shape) / 2
        slopes, doubt = [], False
        for step in (1e-6 * direction, 1e-3 * direction, 1e-6 * direction * abs(start)):
            step = (start + step) - start  # as it comes out after rounding
            if not (abs(step) > 1e-12 * abs(start)).all():
                continue
            low, high = (self._weighted(places, start + t * step) for t in (-1, 1))
            run = 2 * abs(step).max()
            slope, noise = (high - low).sum() / run, ROUNDING * np.linalg.norm(high) / run
            # A tolerance that let any gradient pass would prove nothing.
            if not (np.isfinite(slope) and noise <= 1e-4 * max(1, abs(slope))):
                continue
            excess = abs(slope - ours @ step * 2 / run) - (self.tolerance.of(slope) + noise)
            if excess <= 0:
                return Finding("right", places)
            if len(places) == 1:
                # Four shorter slopes lie on a line if f is smooth. A kink or a jump bends it.
                inner = [self._weighted(places, start + t * step) for t in (-0.5, 0, 0.5)]
                parts = [(b - a).sum() * 4 / run for a, b in pairwise([low, *inner, high])]
                roughness = abs(np.diff(parts, 2)).max()
                doubt |= not np.isfinite(roughness) or excess <= 4 * roughness
                slopes.append(slope * np.sign(step[0]))
        if doubt or not slopes:
            return Finding("unknown", places)
        return Finding("wrong", places, slopes[0])

    def _weighted(self, places: Array, values: Array) -> Array:
        """The terms of Σ upstream · f(x), with `values` at `places`."""
        moved = self.x.copy("K")
        moved.flat[places] = values
        try:
            outputs = self.f(moved)
            return np.concatenate(
                [[], *(u[u != 0] * y[u != 0] for u, y in zip(self.upstream, outputs))]
            )
        except (ArithmeticError, LookupError, ValueError):  # off f's domain, or to another shape
            return np.array(np.nan)


def far_from_zero(random: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    """Random weights that avoid 0 and ±1, which would hide faults."""
    return np.asarray(random.uniform(1.5, 3, shape) * np.sign(random.random(shape) - 0.5))
