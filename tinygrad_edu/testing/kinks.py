"""Checks at zeros and ties. Random floats never hit these points, but real programs often do.

A function may have no derivative there, but two things must still hold. If the one-sided
derivatives are finite, the gradient is finite. And the function is smooth along a direction that
moves tied elements together, so the gradient must give the derivative along that direction.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import GraphError
from .close import element
from .finite_differences import ROUNDING
from .trial import Point, Trial, far_from_zero

STEPS = 1e-5, 1e-7  # A finite derivative is the same for both step sizes.


def move_to_kinks(trial: Trial) -> Iterator[Trial]:
    """Move the trial to whole numbers, and to ties. Each input stays in its drawn range."""
    values = _flattened(trial.point)
    if not values.size or not np.isfinite(values).all():
        return
    if len(np.unique(values)) < values.size or (values == np.trunc(values)).any():
        yield trial
    low, high = sorted(map(float, np.random.default_rng(0).choice(values, 2)))
    # Adding 0.0 turns -0.0 into 0.0.
    whole = {name: _within(np.trunc(x) + 0.0, x) for name, x in trial.point.items()}
    tied = {name: _within(np.where(x < high, low, high), x) for name, x in trial.point.items()}
    for point in whole, tied:
        try:
            moved = replace(trial, point=point)
        except Exception:  # The op refuses these values, for example a singular matrix.
            continue
        yield moved


def _within(snapped: Array, x: Array) -> Array:
    is_inside = (x.min(initial=np.inf) <= snapped) & (snapped <= x.max(initial=-np.inf))
    return np.where(is_inside, snapped, x)


def _flattened(point: Point) -> Array:
    return np.concatenate([[], *(x.ravel() for x in point.values())])


def check_kink(trial: Trial) -> bool:
    """Raise if `backward` is wrong here. Return whether the one-sided derivatives are finite."""
    values, random = _flattened(trial.point), np.random.default_rng(0)
    noise = ROUNDING * sum(abs(y).sum() for y in trial.outputs) / STEPS[-1]
    if not noise < 1e-3 or np.isnan(_one_sided(trial, far_from_zero(random, values.shape))).any():
        return False
    try:
        gradients = trial.gradients()
    except GraphError:  # An op may refuse, as eigh does for a repeated eigenvalue.
        return False
    for name, gradient in gradients.items():
        for place in np.flatnonzero(~np.isfinite(gradient)):
            at = element(place, gradient.shape)
            raise AssertionError(
                f"the gradient is {gradient[at]} for {name}, element {at} = "
                f"{trial.point[name][at]:.8g}, although both one-sided derivatives are finite.\n"
                "Likely cause: backward divides 0 by 0 at a kink. Return the derivative from one "
                "side, or a value between the two."
            )
    # The first direction keeps ties. The second also keeps zeros, and ties between x and -x.
    for labels, signs in (values, 1), (abs(values), np.sign(values)):
        group = np.unique(labels, return_inverse=True)[1]
        direction, *others = signs * far_from_zero(random, (9, values.size))[:, group]
        derivative, actual = _two_sided(trial, direction), _flattened(gradients) @ direction
        if abs(derivative - actual) > 10 * _tolerance(trial, derivative) and _is_linear(
            trial, direction, others
        ):
            raise AssertionError(
                "the gradient is wrong at a tie or a kink: where equal elements move together, "
                + (
                    f"it gives {actual / derivative:.3g} times the derivative"
                    if derivative
                    else "forward is flat"
                )
                + ".\nLikely cause: tied elements each get the whole gradient, and must share it; "
                "or no branch of backward covers the point where two meet."
            )
    return True


def _is_linear(trial: Trial, direction: Array, others: list[Array]) -> bool:
    """Whether the derivative is linear in the direction. It is not if an inner tie is broken."""
    derivative = _two_sided(trial, direction)
    for other in others:
        alone, together = _two_sided(trial, other), _two_sided(trial, direction + other)
        if not abs(together - alone - derivative) <= 3 * _tolerance(
            trial, abs(derivative) + abs(alone)
        ):
            return False
    return True


def _two_sided(trial: Trial, direction: Array) -> float:
    """The derivative along this direction if both sides agree on it, or else NaN."""
    left, right = _one_sided(trial, direction)
    return (left + right) / 2 if abs(left - right) <= _tolerance(trial, right) else np.nan


def _one_sided(trial: Trial, direction: Array) -> list[float]:
    """The derivatives from the left and from the right. One that is not finite becomes NaN."""
    sizes = np.cumsum([x.size for x in trial.point.values()])
    parts = dict(zip(trial.point, np.split(direction, sizes)))
    here = np.concatenate([[], *((u * y).ravel() for u, y in zip(trial.upstream, trial.outputs))])

    def derivative(step: float) -> float:
        point = {name: x + step * parts[name].reshape(x.shape) for name, x in trial.point.items()}
        return float((trial.terms(point) - here).sum()) / step

    pairs = [[derivative(side * step) for step in STEPS] for side in (-1, 1)]
    return [b if abs(a - b) <= _tolerance(trial, min(abs(a), abs(b))) else np.nan for a, b in pairs]


def _tolerance(trial: Trial, derivative: float) -> float:
    """The tolerance is wide: one-sided differences are inexact, and these mistakes are large."""
    return 1e-3 * (abs(derivative) + 1) + trial.tolerance.of(derivative)
