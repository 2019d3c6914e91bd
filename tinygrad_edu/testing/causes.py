"""Guessing why a gradient is wrong: undo a common mistake, and measure again."""

import contextlib
import itertools
import traceback
from collections.abc import Iterator

import numpy as np

from ..ops.dtypes import Array
from .differences import Finding
from .trial import Point, Trial

Guess = tuple[Array, str]  # a mended gradient, and the mistake that it would prove
SMALL = 64  # elements, where a guess costs a pass for each


def likely_cause(trial: Trial, name: str, gradients: Point, wrong: Finding) -> str:
    """What seems to be the matter with the gradient of one input, or "" if no pattern shows."""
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
    verdicts = {finding.verdict for finding in trial.examine(name, mended)}
    return "right" in verdicts and "wrong" not in verdicts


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
    findings = list(trial.examine(name, ours, one_by_one=True))
    wrong = [finding for finding in findings if finding.verdict == "wrong"]
    right = [finding.places[0] for finding in findings if finding.verdict == "right"]
    places, slopes = [f.places[0] for f in wrong], [f.slope for f in wrong]
    if len(wrong) > 1 and np.allclose(np.sort(ours.flat[places]), np.sort(slopes), 1e-4):
        return "the right numbers are in the wrong places: undo forward's order of axes or elements"
    x = trial.point[name]
    nudged = x + 1e-6 * (np.arange(x.size) == places[0]).reshape(x.shape)
    moved = trial.values(trial.point | {name: nudged})[0] - trial.outputs[0]
    shares = (trial.upstream[0] * moved).ravel() / 1e-6  # what each output owes that element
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
