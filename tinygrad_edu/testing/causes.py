"""Telling of a wrong gradient: in numbers that a learner can work out, and by its likely cause."""

import contextlib
import itertools
import traceback
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..ops.dtypes import Array
from .close import element
from .differences import Finding, examine, judge
from .trial import Point, Trial

Guess = tuple[Array, str]  # a mended gradient, and the mistake that it would prove
SMALL = 64  # elements, where a guess costs a pass for each
TRIES = 32  # outputs to look at, for a backward pass each


def disagreement(trial: Trial, name: str, gradient: Array, wrong: Finding) -> str:
    """Both sides of one entry of the Jacobian: the slope of an output by the wrong element."""
    place, told = wrong.places[0], "ours is {:z.6g}, but the numerical one is {:z.6g}"
    # At a higher order the outputs are gradients: make them those of a plain sum.
    ones = {key: np.ones(x.shape) for key, x in trial.point.items() if "'s upstream " in key}
    with contextlib.suppress(Exception):  # the op may refuse these other values
        plain = replace(trial, point=trial.point | ones)
        for position, moves in enumerate(_moves(plain, name, place)):
            for index in np.argsort(-abs(moves), None, "stable")[:TRIES]:
                plain.upstream = [np.zeros(y.shape) for y in trial.outputs]
                plain.upstream[position].flat[index] = 1
                ours = plain.gradients()[name]
                if (found := judge(plain, name, ours, wrong.places)).verdict == "wrong":
                    return told.format(ours.flat[place], found.slope) + _of(trial, position, index)
    both = told.format(gradient.flat[place], wrong.slope)
    return f"{both}, both times a random upstream gradient"


def _moves(trial: Trial, name: str, place: int) -> list[Array]:
    """Roughly, the slopes of all outputs by one element."""
    moved = trial.point[name].copy()
    moved.flat[place] += 1e-6
    after = trial.values(trial.point | {name: moved})
    return [(z - y) / 1e-6 for y, z in zip(trial.outputs, after)]


def _of(trial: Trial, position: int, index: int) -> str:
    y = trial.outputs[position]
    if trial.below:
        which = f"the gradient of {list(trial.below.point)[position]}"
    else:
        which = f"output {position}" if len(trial.outputs) > 1 else "the output"
    if y.size > 1:
        which = f"element {element(index, y.shape)} of {which}"
    return "" if which == "the output" else f", for {which}"


def likely_cause(trial: Trial, name: str, gradients: Point, wrong: Finding) -> str:
    """Undo one common mistake after another, and measure again. If none fits, the text is empty."""
    ours = gradients[name]
    if not np.isfinite(ours.flat[wrong.places[0]]):
        return "the rule divides by zero, overflows or leaves a function's domain"
    if trial.order > 1:
        return "part of the rule leaves the graph, and so counts as a constant"
    if not ours.any():
        return "no gradient arrives: the rule returns zeros, or the value leaves the graph"
    with contextlib.suppress(Exception):  # a guess may hand the op something that it refuses
        if _mends(trial, name, np.zeros(ours.shape)):
            return "forward is flat here. If the rule differs on purpose, set surrogate = True"
        doubled = trial.gradients(upstream=[2 * u for u in trial.upstream])[name]
        if np.array_equal(doubled, ours):
            return "the upstream gradient is forgotten: multiply by grad"
        if not np.allclose(doubled, 2 * ours, equal_nan=True):
            return "the rule is not linear in grad: each of its terms needs one factor of grad"
    for guesses in _misplaced, _misread, _miscounted:
        with contextlib.suppress(Exception):
            for mended, mistake in guesses(trial, name, gradients, wrong):
                if mended.shape == ours.shape and _mends(trial, name, mended):
                    return mistake
    with contextlib.suppress(Exception):
        return _pattern(trial, name, ours) if ours.size <= SMALL else ""
    return ""


def cause_of_error(error: Exception) -> str:
    """The same for a rule that raised."""
    if not any("call_rule" in frame.name for frame in traceback.extract_tb(error.__traceback__)):
        return "an axis is missing, or a transpose" if "gradient of shape" in str(error) else ""
    if "matmul" in str(error) or "not aligned" in str(error):
        return "a transpose is missing, or the factors are in the wrong order"
    if "broadcast" in str(error):
        return "an axis that forward reduced is not put back, or a transpose is missing"
    return ""


def _mends(trial: Trial, name: str, mended: Array) -> bool:
    is_confirmed = False
    for finding in examine(trial, name, mended):
        if finding.verdict == "wrong":
            return False
        is_confirmed |= finding.verdict == "right"
    return is_confirmed


def _misplaced(trial: Trial, name: str, gradients: Point, wrong: Finding) -> Iterator[Guess]:
    ours = gradients[name]
    yield -ours, "the sign is flipped"
    for other, theirs in gradients.items():
        if other != name:
            yield theirs, f"it is swapped with the gradient of {other}"
    if _is_square(ours):
        yield ours.mT, "the gradient is transposed"
    if any(map(_is_square, trial.upstream)):
        turned = [u.mT if _is_square(u) else u for u in trial.upstream]
        yield trial.gradients(upstream=turned)[name], "a transpose of grad is missing, or spare"
    for other, x in trial.point.items():
        if _is_square(x):
            mended = trial.gradients(trial.point | {other: x.mT})[name]
            yield mended, f"a transpose of {other} is missing, or spare"


def _misread(trial: Trial, name: str, gradients: Point, wrong: Finding) -> Iterator[Guess]:
    """For a lone op: hand its rule one argument in place of another."""
    (node,), (grad,) = trial.nodes(), trial.upstream
    names = ["out", *(f"input {i}" for i in range(len(node.inputs)))]
    given, needed = dict(zip(names, [node.output, *node.inputs])), [n == name for n in names[1:]]
    for read, meant in itertools.permutations(given, 2):
        if np.shape(given[read]) == np.shape(given[meant]):
            out, *inputs = (given | {read: given[meant]}).values()
            share = node.call_rule(grad, out, inputs, node.saved, needed)[needed.index(True)]
            yield np.asarray(share), f"the rule reads {read} where it means {meant}"


def _miscounted(trial: Trial, name: str, gradients: Point, wrong: Finding) -> Iterator[Guess]:
    ours, (grad, *_), (out, *_) = gradients[name], trial.upstream, trial.outputs
    # Any one number is some multiple of any other, but seldom a whole one.
    factor = ours.flat[wrong.places[0]] / wrong.slope
    is_whole = any(np.isclose(f, np.round(f)) and abs(f) < 100 for f in (factor, 1 / factor))
    if np.isfinite(factor) and (is_whole or len(np.unique(ours[ours != 0])) > 1):
        yield ours / factor, f"a constant factor: ours is {factor:.4g} times the right one"
    for other, x in (trial.point | {"out": out}).items():
        if x.shape == ours.shape:
            yield ours * x, f"a factor of {other} is missing"
            yield ours / x, f"a factor of {other} is spare"
    if grad.shape == ours.shape:
        yield ours + grad, "the input also reaches the output directly: add grad"


def _pattern(trial: Trial, name: str, ours: Array) -> str:
    """What the elements that are wrong have in common."""
    findings = list(examine(trial, name, ours, one_by_one=True))
    wrong = [finding for finding in findings if finding.verdict == "wrong"]
    right = [finding.places[0] for finding in findings if finding.verdict == "right"]
    places, slopes = [f.places[0] for f in wrong], [f.slope for f in wrong]
    if len(wrong) > 1 and np.allclose(np.sort(ours.flat[places]), np.sort(slopes), 1e-4):
        return "the right numbers are in the wrong places: undo forward's order of axes or elements"
    x, moved = trial.point[name], _moves(trial, name, places[0])[0]
    shares = (trial.upstream[0] * moved).ravel()  # what each output owes that element
    arrives = np.flatnonzero(np.isclose(shares, ours.flat[places[0]], 1e-3) & (shares != 0))
    if len(arrives) and np.count_nonzero(shares) > 1:
        if moved.shape == x.shape and places[0] in arrives:
            return "an element reaches several outputs, but the rule pairs it with only one"
        return "shares that meet in one place overwrite each other: add them, with np.add.at"
    for side, sign in ("negative", -1), ("positive", 1):
        if right and (sign * x.flat[places] > 0).all() and (sign * x.flat[right] < 0).all():
            return f"it is wrong only where {name} is {side}: check that branch, or a sign"
    return ""


def _is_square(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] == x.shape[-2] > 1
