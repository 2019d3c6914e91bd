"""Finite differences: move an input by a small step, and see how far the outputs move."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..engine.arrays import Array
from .trial import Trial, far_from_zero

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # The relative error of a few operations.
BUDGET = 64  # How many groups of elements we may compare for one input.


class Comparison(NamedTuple):
    """What finite differences say about the gradient at some places of the flattened input."""

    verdict: Literal["right", "wrong", "unknown"]
    places: Array
    derivative: float = np.nan


def compare_elements(
    trial: Trial, name: str, gradient: Array, one_by_one: bool = False
) -> Iterator[Comparison]:
    """Check the gradient of the input called `name`, one element at a time or many together.

    One step in a random direction checks all elements for the cost of one. If a group of elements
    disagrees, each half of it is checked. This leads to a wrong element, if there is one.
    """
    wanted = np.isfinite(trial.point[name])
    if one_by_one and name not in trial.weights:
        yield from (compare_at(trial, name, gradient, at) for at in np.flatnonzero(wanted)[:, None])
        return
    if not all(np.isfinite(y).all() for y in trial.outputs):
        # Next to a NaN or ∞, even a correct backward function may compute 0 · ∞.
        wanted &= np.isfinite(gradient)
    groups = [np.random.default_rng(0).permutation(np.flatnonzero(wanted))] if wanted.any() else []
    for _ in range(BUDGET):
        if not groups:
            return
        comparison = compare_at(trial, name, gradient, groups.pop())
        if comparison.verdict == "right" or len(comparison.places) == 1:
            yield comparison
        else:
            groups += np.array_split(comparison.places, 2)


def compare_at(trial: Trial, name: str, gradient: Array, places: Array) -> Comparison:
    """Compare the gradient at these places with the central difference (f(x + h) - f(x - h)) / 2h.

    The first step size h nearly always works. The second suits an f with large rounding errors,
    and the third suits a huge or tiny x. The gradient is right if it agrees for one step size. It
    is wrong only if it clearly disagrees for all of them.
    """
    start, actual = trial.point[name].flat[places], gradient.flat[places]

    def terms_after(step: Array) -> Array:
        moved = trial.point[name].copy("K")
        moved.flat[places] = start + step
        return trial.terms(trial.point | {name: moved})

    direction = far_from_zero(np.random.default_rng(1), places.shape) / 2
    derivatives, is_doubtful = [], False
    for step in (1e-6 * direction, 1e-3 * direction, 1e-6 * direction * abs(start)):
        step = (start + step) - start  # This is the step that is left after rounding.
        if not (abs(step) > 1e-12 * abs(start)).all():
            continue
        low, high, run = terms_after(-step), terms_after(step), 2 * abs(step).max()
        derivative, noise = (high - low).sum() / run, ROUNDING * np.linalg.norm(high) / run
        # If the rounding noise is this large, any gradient would pass.
        if not (np.isfinite(derivative) and noise <= 1e-4 * max(1, abs(derivative))):
            continue
        excess = abs(derivative - actual @ step * 2 / run) - (
            trial.tolerance.of(derivative) + noise
        )
        if excess <= 0:
            return Comparison("right", places)
        if len(places) == 1:
            # If f is smooth, the differences over the four quarters of the step lie on a line.
            # At a kink or a jump they do not, and a disagreement proves nothing.
            inner = [terms_after(t * step) for t in (-0.5, 0, 0.5)]
            parts = [(b - a).sum() * 4 / run for a, b in pairwise([low, *inner, high])]
            roughness = abs(np.diff(parts, 2)).max()
            is_doubtful |= not np.isfinite(roughness) or excess <= 4 * roughness
            # In a chaotic f, such as a long recurrence, even this step may be far too large.
            if roughness <= 0.01 * abs(derivative) + 16 * noise + trial.tolerance.absolute:
                derivatives.append(derivative * np.sign(step[0]))
    if is_doubtful or not derivatives:
        return Comparison("unknown", places)
    return Comparison("wrong", places, derivatives[0])
