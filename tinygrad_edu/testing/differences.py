"""Slopes found without calculus: nudge the input, and see how far the outputs move."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..ops.dtypes import Array
from .trial import Trial, far_from_zero

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # the relative error of a few float64 steps
BUDGET = 64  # how many groups of elements a search may measure


class Finding(NamedTuple):
    """What the measurements say of the gradient at some places, counted in the flattened input."""

    verdict: Literal["right", "wrong", "unknown"]
    places: Array
    slope: float = np.nan


def examine(
    trial: Trial, name: str, gradient: Array, one_by_one: bool = False
) -> Iterator[Finding]:
    """Judge the gradient of the input of that name at each place alone, or else at many together.

    One nudge of all the places, in a random direction, clears them all at the cost of one.
    A group that is not cleared is halved, which leads to a wrong element if there is one.
    """
    wanted = np.isfinite(trial.point[name])
    if one_by_one and name not in trial.weights:
        yield from (judge(trial, name, gradient, at) for at in np.flatnonzero(wanted)[:, None])
        return
    if not all(np.isfinite(y).all() for y in trial.outputs):
        wanted &= np.isfinite(gradient)  # beside a NaN or ∞, a right rule may give 0 · ∞
    groups = [np.random.default_rng(0).permutation(np.flatnonzero(wanted))] if wanted.any() else []
    for _ in range(BUDGET):
        if not groups:
            return
        finding = judge(trial, name, gradient, groups.pop())
        if finding.verdict == "right" or len(finding.places) == 1:
            yield finding
        else:
            groups += np.array_split(finding.places, 2)


def judge(trial: Trial, name: str, gradient: Array, places: Array) -> Finding:
    """Compare with central differences, (f(x + h) - f(x - h)) / 2h.

    The first step h nearly always serves. The second suits an f that rounds a lot, and the
    third a huge or tiny x. One agreement is proof enough, but to convict takes them all.
    """
    start, ours = trial.point[name].flat[places], gradient.flat[places]

    def nudged(step: Array) -> Array:
        moved = trial.point[name].copy("K")
        moved.flat[places] = start + step
        return trial.terms(trial.point | {name: moved})

    direction = far_from_zero(np.random.default_rng(1), places.shape) / 2
    slopes, doubt = [], False
    for step in (1e-6 * direction, 1e-3 * direction, 1e-6 * direction * abs(start)):
        step = (start + step) - start  # as it comes out after rounding
        if not (abs(step) > 1e-12 * abs(start)).all():
            continue
        low, high, run = nudged(-step), nudged(step), 2 * abs(step).max()
        slope, noise = (high - low).sum() / run, ROUNDING * np.linalg.norm(high) / run
        # A tolerance that let any gradient pass would prove nothing.
        if not (np.isfinite(slope) and noise <= 1e-4 * max(1, abs(slope))):
            continue
        excess = abs(slope - ours @ step * 2 / run) - (trial.tolerance.of(slope) + noise)
        if excess <= 0:
            return Finding("right", places)
        if len(places) == 1:
            # Four shorter slopes lie on a line if f is smooth. A kink or a jump bends it.
            inner = [nudged(t * step) for t in (-0.5, 0, 0.5)]
            parts = [(b - a).sum() * 4 / run for a, b in pairwise([low, *inner, high])]
            roughness = abs(np.diff(parts, 2)).max()
            doubt |= not np.isfinite(roughness) or excess <= 4 * roughness
            slopes.append(slope * np.sign(step[0]))
    if doubt or not slopes:
        return Finding("unknown", places)
    return Finding("wrong", places, slopes[0])
