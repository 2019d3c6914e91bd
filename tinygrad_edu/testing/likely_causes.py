"""Describes a wrong gradient, with numbers that a student can check and with its likely cause."""

import contextlib
import itertools
import traceback
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..engine.arrays import Array
from .close import element
from .finite_differences import Comparison, compare_at, compare_elements
from .trial import Point, Trial

Guess = tuple[Array, str]  # A corrected gradient, and the mistake that the correction undoes.
SMALL = 64  # Up to this many elements, we can afford to check each one alone.
TRIES = 32  # How many output elements to try. Each costs one backward pass.


def disagreement(trial: Trial, name: str, gradient: Array, wrong: Comparison) -> str:
    """Give one wrong entry of the Jacobian, from `backward` and from a finite difference."""
    place, template = (
        wrong.places[0],
        "backward gives {:z.6g}, but a finite difference gives {:z.6g}",
    )
    # At a higher order the outputs are gradients. Those of a plain sum are easiest to follow.
    ones = {key: np.ones(x.shape) for key, x in trial.point.items() if "'s upstream " in key}
    with contextlib.suppress(Exception):  # The op may refuse these other values.
        plain = replace(trial, point=trial.point | ones)
        for position, moves in enumerate(_jacobian_column(plain, name, place)):
            for index in np.argsort(-abs(moves), None, "stable")[:TRIES]:
                plain.upstream = [np.zeros(y.shape) for y in trial.outputs]
                plain.upstream[position].flat[index] = 1
                actual = plain.gradients()[name]
                if (found := compare_at(plain, name, actual, wrong.places)).verdict == "wrong":
                    return template.format(actual.flat[place], found.derivative) + _output_name(
                        trial, position, index
                    )
    both = template.format(gradient.flat[place], wrong.derivative)
    return f"{both}, both times a random upstream gradient"


def _jacobian_column(trial: Trial, name: str, place: int) -> list[Array]:
    """Estimate the derivatives of all outputs with respect to one input element."""
    moved = trial.point[name].copy()
    moved.flat[place] += 1e-6
    after = trial.values(trial.point | {name: moved})
    return [(z - y) / 1e-6 for y, z in zip(trial.outputs, after)]


def _output_name(trial: Trial, position: int, index: int) -> str:
    y = trial.outputs[position]
    if trial.previous:
        which = f"the gradient of {list(trial.previous.point)[position]}"
    else:
        which = f"output {position}" if len(trial.outputs) > 1 else "the output"
    if y.size > 1:
        which = f"element {element(index, y.shape)} of {which}"
    return "" if which == "the output" else f", for {which}"


def likely_cause(trial: Trial, name: str, gradients: Point, wrong: Comparison) -> str:
    """Undo one common mistake after another, and check again. Return "" if none fits."""
    actual = gradients[name]
    if not np.isfinite(actual.flat[wrong.places[0]]):
        return "backward divides by zero, overflows or leaves a function's domain"
    if trial.order > 1:
        return "part of backward leaves the graph, and so counts as a constant"
    if not actual.any():
        return "no gradient arrives: backward returns zeros, or the value leaves the graph"
    with contextlib.suppress(Exception):  # A guess may give the op something that it refuses.
        if _is_correct(trial, name, np.zeros(actual.shape)):
            return "forward is flat here. If backward differs on purpose, set surrogate = True"
        doubled = trial.gradients(upstream=[2 * u for u in trial.upstream])[name]
        if np.array_equal(doubled, actual):
            return "the upstream gradient is forgotten: multiply by grad"
        if not np.allclose(doubled, 2 * actual, equal_nan=True):
            return "backward is not linear in grad: each of its terms needs one factor of grad"
    for guesses in _sign_and_transpose_guesses, _argument_guesses, _factor_guesses:
        with contextlib.suppress(Exception):
            for corrected, mistake in guesses(trial, name, gradients, wrong):
                if corrected.shape == actual.shape and _is_correct(trial, name, corrected):
                    return mistake
    with contextlib.suppress(Exception):
        return _pattern(trial, name, actual) if actual.size <= SMALL else ""
    return ""


def cause_of_error(error: Exception) -> str:
    """Name the likely cause of an error that `backward` raised, or return "" if none fits."""
    callers = {frame.name for frame in traceback.extract_tb(error.__traceback__)}
    if not callers & {
        "vjp",
        "call_backward",
        "_call_backward",
    }:  # The error came from outside `backward`.
        return "an axis is missing, or a transpose" if "gradient of shape" in str(error) else ""
    if "matmul" in str(error) or "not aligned" in str(error):
        return "a transpose is missing, or the factors are in the wrong order"
    if "broadcast" in str(error):
        return "an axis that forward reduced is not put back, or a transpose is missing"
    return ""


def _is_correct(trial: Trial, name: str, corrected: Array) -> bool:
    is_confirmed = False
    for comparison in compare_elements(trial, name, corrected):
        if comparison.verdict == "wrong":
            return False
        is_confirmed |= comparison.verdict == "right"
    return is_confirmed


def _sign_and_transpose_guesses(
    trial: Trial, name: str, gradients: Point, wrong: Comparison
) -> Iterator[Guess]:
    actual = gradients[name]
    yield -actual, "the sign is flipped"
    for other, other_gradient in gradients.items():
        if other != name:
            yield other_gradient, f"it is swapped with the gradient of {other}"
    if _is_square(actual):
        yield actual.mT, "the gradient is transposed"
    if any(map(_is_square, trial.upstream)):
        transposed = [u.mT if _is_square(u) else u for u in trial.upstream]
        yield (
            trial.gradients(upstream=transposed)[name],
            "a transpose of grad is missing, or is one too many",
        )
    for other, x in trial.point.items():
        if _is_square(x):
            corrected = trial.gradients(trial.point | {other: x.mT})[name]
            yield corrected, f"a transpose of {other} is missing, or is one too many"


def _argument_guesses(
    trial: Trial, name: str, gradients: Point, wrong: Comparison
) -> Iterator[Guess]:
    """For a single op, call `backward` with one argument in place of another."""
    (node,), (grad,) = trial.nodes(), trial.upstream
    names = ["out", *(f"input {i}" for i in range(len(node.inputs)))]
    given, needed = dict(zip(names, [node.output, *node.inputs])), [n == name for n in names[1:]]
    for read, meant in itertools.permutations(given, 2):
        if np.shape(given[read]) == np.shape(given[meant]):
            out, *inputs = (given | {read: given[meant]}).values()
            gradient = node.call_backward(grad, out, inputs, node.saved, needed)[needed.index(True)]
            yield np.asarray(gradient), f"backward reads {read} where it means {meant}"


def _factor_guesses(
    trial: Trial, name: str, gradients: Point, wrong: Comparison
) -> Iterator[Guess]:
    actual, (grad, *_), (out, *_) = gradients[name], trial.upstream, trial.outputs
    # A single value is always off by some factor, so then we trust only a whole factor.
    factor = actual.flat[wrong.places[0]] / wrong.derivative
    is_whole = any(np.isclose(f, np.round(f)) and abs(f) < 100 for f in (factor, 1 / factor))
    if np.isfinite(factor) and (is_whole or len(np.unique(actual[actual != 0])) > 1):
        yield (
            actual / factor,
            f"a constant factor: the gradient is {factor:.4g} times the right one",
        )
    for other, x in (trial.point | {"out": out}).items():
        if x.shape == actual.shape:
            yield actual * x, f"a factor of {other} is missing"
            yield actual / x, f"a factor of {other} is one too many"
    if grad.shape == actual.shape:
        yield actual + grad, "the input also reaches the output directly: add grad"


def _pattern(trial: Trial, name: str, actual: Array) -> str:
    """Describe what the wrong elements have in common."""
    comparisons = list(compare_elements(trial, name, actual, one_by_one=True))
    wrong = [comparison for comparison in comparisons if comparison.verdict == "wrong"]
    right = [comparison.places[0] for comparison in comparisons if comparison.verdict == "right"]
    places, derivatives = [f.places[0] for f in wrong], [f.derivative for f in wrong]
    if len(wrong) > 1 and np.allclose(np.sort(actual.flat[places]), np.sort(derivatives), 1e-4):
        return "the right numbers are in the wrong places: undo forward's order of axes or elements"
    x, moved = trial.point[name], _jacobian_column(trial, name, places[0])[0]
    terms = (trial.upstream[0] * moved).ravel()  # Each output's contribution to that gradient.
    arrives = np.flatnonzero(np.isclose(terms, actual.flat[places[0]], 1e-3) & (terms != 0))
    if len(arrives) and np.count_nonzero(terms) > 1:
        if moved.shape == x.shape and places[0] in arrives:
            return "an element reaches several outputs, but backward pairs it with only one"
        return "contributions to one element overwrite each other: add them, with np.add.at"
    for side, sign in ("negative", -1), ("positive", 1):
        if right and (sign * x.flat[places] > 0).all() and (sign * x.flat[right] < 0).all():
            return f"it is wrong only where {name} is {side}: check that branch, or a sign"
    return ""


def _is_square(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] == x.shape[-2] > 1
