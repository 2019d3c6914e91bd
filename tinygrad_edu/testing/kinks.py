"""Zeros and ties, which drawn floats never hit and real programs often do.

There a function may have no derivative, but its rule still has duties. If the slopes are finite, so
is the gradient. And while the tied elements move as one the function is smooth, so along such a
direction the gradient gives its slope.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..ops.dtypes import Array
from ..ops.errors import GraphError
from .close import element
from .differences import ROUNDING
from .trial import Point, Trial, far_from_zero

STEPS = 1e-5, 1e-7  # a finite slope is the same over both


def kinked(trial: Trial) -> Iterator[Trial]:
    """The trial at whole numbers, and at ties. Each input stays in the range that was drawn."""
    values = _pooled(trial.point)
    if not values.size or not np.isfinite(values).all():
        return
    if len(np.unique(values)) < values.size or (values == np.trunc(values)).any():
        yield trial
    low, high = sorted(map(float, np.random.default_rng(0).choice(values, 2)))
    whole = {name: _within(np.trunc(x) + 0.0, x) for name, x in trial.point.items()}  # not -0.0
    tied = {name: _within(np.where(x < high, low, high), x) for name, x in trial.point.items()}
    for point in whole, tied:
        try:
            moved = replace(trial, point=point)
        except Exception:  # such values are not for this op, as a singular matrix is not
            continue
        yield moved


def _within(snapped: Array, x: Array) -> Array:
    is_inside = (x.min(initial=np.inf) <= snapped) & (snapped <= x.max(initial=-np.inf))
    return np.where(is_inside, snapped, x)


def _pooled(point: Point) -> Array:
    return np.concatenate([[], *(x.ravel() for x in point.values())])


def check_kink(trial: Trial) -> bool:
    """Raise if the rule fails at this point. Return whether the slopes there are finite."""
    values, random = _pooled(trial.point), np.random.default_rng(0)
    noise = ROUNDING * sum(abs(y).sum() for y in trial.outputs) / STEPS[-1]
    if not noise < 1e-3 or np.isnan(_one_sided(trial, far_from_zero(random, values.shape))).any():
        return False
    try:
        gradients = trial.gradients()
    except GraphError:  # an open refusal, as for the vectors of a repeated eigenvalue
        return False
    for name, gradient in gradients.items():
        for place in np.flatnonzero(~np.isfinite(gradient)):
            at = element(place, gradient.shape)
            raise AssertionError(
                f"the gradient is {gradient[at]} for {name}, element {at} = "
                f"{trial.point[name][at]:.8g}, although the slopes on both sides are finite.\n"
                "Likely cause: the rule divides 0 by 0 at a kink. Give it a slope from one side, "
                "or between them."
            )
    for labels, signs in (values, 1), (abs(values), np.sign(values)):  # the latter keeps zeros
        group = np.unique(labels, return_inverse=True)[1]
        direction, *others = signs * far_from_zero(random, (9, values.size))[:, group]
        slope, ours = _smooth_slope(trial, direction), _pooled(gradients) @ direction
        if abs(slope - ours) > 10 * _margin(trial, slope) and _adds_up(trial, direction, others):
            raise AssertionError(
                "the gradient is wrong at a tie or a kink: where equal elements move together, "
                + (f"it gives {ours / slope:.3g} times the slope" if slope else "forward is flat")
                + ".\nLikely cause: tied elements each get the whole gradient, and must share it; "
                "or no branch of the rule covers the point where two meet."
            )
    return True


def _adds_up(trial: Trial, direction: Array, others: list[Array]) -> bool:
    """Whether slopes are linear in the direction. They are not if it breaks a tie further in."""
    slope = _smooth_slope(trial, direction)
    for other in others:
        alone, together = _smooth_slope(trial, other), _smooth_slope(trial, direction + other)
        if not abs(together - alone - slope) <= 3 * _margin(trial, abs(slope) + abs(alone)):
            return False
    return True


def _smooth_slope(trial: Trial, direction: Array) -> float:
    """The slope on which both sides agree, or NaN."""
    left, right = _one_sided(trial, direction)
    return (left + right) / 2 if abs(left - right) <= _margin(trial, right) else np.nan


def _one_sided(trial: Trial, direction: Array) -> list[float]:
    """The slopes from the left and from the right. One that is not finite is NaN."""
    sizes = np.cumsum([x.size for x in trial.point.values()])
    parts = dict(zip(trial.point, np.split(direction, sizes)))
    here = np.concatenate([[], *((u * y).ravel() for u, y in zip(trial.upstream, trial.outputs))])

    def slope(step: float) -> float:
        point = {name: x + step * parts[name].reshape(x.shape) for name, x in trial.point.items()}
        return float((trial.terms(point) - here).sum()) / step

    pairs = [[slope(side * step) for step in STEPS] for side in (-1, 1)]
    return [b if abs(a - b) <= _margin(trial, min(abs(a), abs(b))) else np.nan for a, b in pairs]


def _margin(trial: Trial, slope: float) -> float:
    """Wide, since one-sided differences are coarse, and faults at kinks are not subtle."""
    return 1e-3 * (abs(slope) + 1) + trial.tolerance.of(slope)
