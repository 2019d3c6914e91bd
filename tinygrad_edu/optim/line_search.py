"""A line search for a step size that meets the strong Wolfe conditions.

They say that the loss has decreased enough, and that its derivative along the line is small.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array


class Point(NamedTuple):
    """The loss after a step of `step_size`, its derivative along the line, and its gradient."""

    step_size: float
    loss: float
    derivative: float
    grad: Array


def strong_wolfe(
    evaluate_at: Callable[[float], Point],
    start: Point,
    step_size: float,
    min_interval: float,
    tries: int,
) -> Point:
    """Try `step_size`, and at most `tries` other step sizes, and return the best point.

    The search stops when its interval is narrower than `min_interval`.
    """

    def is_too_high(point: Point) -> bool:
        # A NaN loss also counts as too high.
        return not point.loss <= start.loss + 1e-4 * point.step_size * start.derivative

    def is_flat(point: Point) -> bool:
        return abs(point.derivative) <= -0.9 * start.derivative

    # Bracketing: increase the step size until a good one must lie between the last two.
    previous, point = start, evaluate_at(step_size)
    for used in range(tries):
        has_risen = is_too_high(point) or (used > 1 and point.loss >= previous.loss)
        if is_flat(point) and not has_risen:
            return point
        if has_risen or point.derivative >= 0:
            break
        least = point.step_size + 0.01 * (point.step_size - previous.step_size)
        previous, point = (
            point,
            evaluate_at(_cubic_minimum(previous, point, least, 10 * point.step_size)),
        )
    else:
        return _by_loss(start, point)[0]

    # Zooming: shrink that interval.
    (low, high), was_near_an_end = _by_loss(previous, point), False
    for _ in range(tries - used):
        left, right = sorted((low.step_size, high.step_size))
        if right - left < min_interval:
            break
        step_size, margin = _cubic_minimum(low, high, left, right), (right - left) / 10
        inside = min(max(step_size, left + margin), right - margin)
        if was_near_an_end or step_size in (left, right):  # or the interval would hardly shrink
            step_size = inside
        point, was_near_an_end = evaluate_at(step_size), step_size != inside
        if is_too_high(point) or point.loss >= low.loss:
            low, high = _by_loss(low, point)
        elif is_flat(point):
            return point
        else:
            low, high = (
                point,
                low if point.derivative * (high.step_size - low.step_size) >= 0 else high,
            )
    return low


def _by_loss(a: Point, b: Point) -> tuple[Point, Point]:
    return (b, a) if b.loss < a.loss else (a, b)


def _cubic_minimum(a: Point, b: Point, least: float, most: float) -> float:
    """Fit a cubic to the points' losses and derivatives. Return its minimum within the bounds."""
    bend = a.derivative + b.derivative - 3 * (a.loss - b.loss) / (a.step_size - b.step_size)
    root = np.copysign(
        np.sqrt(bend * bend - a.derivative * b.derivative), b.step_size - a.step_size
    )
    step_size = b.step_size - (b.step_size - a.step_size) * (b.derivative + root - bend) / (
        b.derivative - a.derivative + 2 * root
    )
    return (least + most) / 2 if np.isnan(step_size) else min(max(float(step_size), least), most)
