"""Guessing why a gradient is wrong: undo a common mistake, and measure again."""

import contextlib
from collections.abc import Iterator

import numpy as np

from ..ops.dtypes import Array
from .differences import Finding
from .trial import Trial

Guess = tuple[Array, str]  # a mended gradient, and the mistake that it would prove


def likely_cause(trial: Trial, name: str, gradients: dict[str, Array], wrong: Finding) -> str:
    """What seems to be the matter with the gradient of one input, or "" if no pattern shows."""
    if trial.order > 1:
        return "part of the rule leaves the graph, and so counts as a constant"
    ours = gradients[name]
    if not np.isfinite(ours.flat[wrong.places[0]]):
        return "the rule divides by zero, overflows or leaves a function's domain"
    if not ours.any():
        return "no gradient arrives: the rule returns zeros, or the value leaves the graph"
    with contextlib.suppress(Exception):  # a guess may hand the op something that it refuses
        doubled = trial.gradients(upstream=[2 * u for u in trial.upstream])
        if np.array_equal(doubled[name], ours):
            return "the upstream gradient is forgotten: multiply by grad"
        for mended, mistake in _guesses(trial, name, gradients, wrong):
            verdicts = {finding.verdict for finding in trial.examine(name, mended)}
            if "right" in verdicts and "wrong" not in verdicts:
                return mistake
    return ""


def _guesses(
    trial: Trial, name: str, gradients: dict[str, Array], wrong: Finding
) -> Iterator[Guess]:
    ours = gradients[name]
    yield -ours, "the sign is flipped"
    for other, theirs in gradients.items():
        if other != name and theirs.shape == ours.shape:
            yield theirs, f"it is swapped with the gradient of {other}"
    if _is_square(ours):
        yield ours.mT, "the gradient is transposed"
    if len(np.unique(ours[ours != 0])) > 1:  # any one number is some multiple of any other
        factor = ours.flat[wrong.places[0]] / wrong.slope
        yield ours / factor, f"a constant factor: ours is {factor:.4g} times the right one"
    if any(map(_is_square, trial.upstream)):
        turned = [u.mT if _is_square(u) else u for u in trial.upstream]
        yield trial.gradients(upstream=turned)[name], "a transpose of grad is missing, or spare"
    for other, x in trial.point.items():
        if _is_square(x):
            mended = trial.gradients(trial.point | {other: x.mT})[name]
            yield mended, f"a transpose of {other} is missing, or spare"


def _is_square(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] == x.shape[-2] > 1
