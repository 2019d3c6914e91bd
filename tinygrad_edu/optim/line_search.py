"""How far to go in a direction: until the loss is lower and the slope is flatter (Wolfe)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array


class Point(NamedTuple):
    """The loss at `rate` times the direction, its slope along that line, and its gradient."""

    rate: float
    loss: float
    slope: float
    grad: Array


def strong_wolfe(
    at: Callable[[float], Point], start: Point, rate: float, finest: float, tries: int
) -> Point:
    """Try `rate`, and at most `tries` others. Rates within `finest` of each other count as one."""

    def is_too_high(point: Point) -> bool:
        return not point.loss <= start.loss + 1e-4 * point.rate * start.slope  # as NaN is

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -0.9 * start.slope

    # Go further and further, until a good rate must lie between the last two.
    before, point = start, at(rate)
    for used in range(tries):
        has_risen = is_too_high(point) or (used > 1 and point.loss >= before.loss)
        if is_flat(point) and not has_risen:
            return point
        if has_risen or point.slope >= 0:
            break
        least = point.rate + 0.01 * (point.rate - before.rate)
        before, point = point, at(_lowest_of_cubic(before, point, least, 10 * point.rate))
    else:
        return _by_loss(start, point)[0]

    # Close in on it.
    (low, high), was_near_an_end = _by_loss(before, point), False
    for _ in range(tries - used):
        left, right = sorted((low.rate, high.rate))
        if right - left < finest:
            break
        rate, margin = _lowest_of_cubic(low, high, left, right), (right - left) / 10
        inside = min(max(rate, left + margin), right - margin)
        if was_near_an_end or rate in (left, right):  # or the interval would hardly shrink
            rate = inside
        point, was_near_an_end = at(rate), rate != inside
        if is_too_high(point) or point.loss >= low.loss:
            low, high = _by_loss(low, point)
        elif is_flat(point):
            return point
        else:
            low, high = point, low if point.slope * (high.rate - low.rate) >= 0 else high
    return low


def _by_loss(a: Point, b: Point) -> tuple[Point, Point]:
    return (b, a) if b.loss < a.loss else (a, b)


def _lowest_of_cubic(a: Point, b: Point, least: float, most: float) -> float:
    """The minimum of the cubic with the two points' losses and slopes, kept within the bounds."""
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.rate - b.rate)
    root = np.copysign(np.sqrt(bend * bend - a.slope * b.slope), b.rate - a.rate)
    rate = b.rate - (b.rate - a.rate) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    return (least + most) / 2 if np.isnan(rate) else min(max(float(rate), least), most)
