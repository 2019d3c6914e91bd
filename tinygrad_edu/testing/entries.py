"""Telling a wrong gradient in numbers that a learner can work out: one entry of the Jacobian."""

import contextlib
import copy
from collections.abc import Iterator

import numpy as np

from ..ops.dtypes import Array
from .differences import Finding
from .trial import Trial, element

TRIES = 32  # outputs to look at, for a backward pass each


def disagreement(trial: Trial, name: str, gradient: Array, wrong: Finding) -> str:
    """Both sides' slope of one output by the wrong element, if some output shows the fault."""
    place, plain = wrong.places[0], copy.copy(trial)
    if trial.below:  # the outputs are gradients: make them those of a plain sum
        upstream = [key for key in trial.point if "upstream" in key]
        plain.point = trial.point | {key: np.ones(trial.point[key].shape) for key in upstream}
    with contextlib.suppress(Exception):  # the op may refuse these other values
        for position, index in _outputs_that_move_most(plain, name, place):
            plain.upstream = [np.zeros(y.shape) for y in trial.outputs]
            plain.upstream[position].flat[index] = 1
            ours = plain.gradients()[name]
            (finding,) = plain.slopes(name).examine(ours, wrong.places, one_by_one=True)
            if finding.verdict == "wrong":
                return _told(ours.flat[place], finding.slope) + _output(trial, position, index)
    return _told(gradient.flat[place], wrong.slope) + ", both times a random upstream gradient"


def _told(ours: float, measured: float) -> str:
    return f"ours is {ours + 0.0:.6g}, but the numerical one is {measured + 0.0:.6g}"


def _outputs_that_move_most(trial: Trial, name: str, place: int) -> Iterator[tuple[int, int]]:
    moved = trial.point[name].copy()
    moved.flat[place] += 1e-6
    after = trial.values(trial.point | {name: moved})
    for position, (y, z) in enumerate(zip(trial.values(trial.point), after)):
        yield from ((position, i) for i in np.argsort(-abs(z - y), None, "stable")[:TRIES])


def _output(trial: Trial, position: int, index: int) -> str:
    y = trial.outputs[position]
    if trial.below:
        which = f"the gradient of {list(trial.below.point)[position]}"
    else:
        which = f"output {position}" if len(trial.outputs) > 1 else "the output"
    if y.size > 1:
        which = f"element {element(index, y.shape)} of {which}"
    return "" if which == "the output" else f", for {which}"
