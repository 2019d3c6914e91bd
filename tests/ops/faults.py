"""Test the tests: plant faults in each built-in rule, one at a time, for `check_op` to catch.

`make faults` plants them all, and `python -m tests.ops.faults Mul Div` those of some ops.
"""

import contextlib
import sys
from collections import Counter
from functools import partial
from itertools import product
from unittest import mock

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.testing import Inconclusive, check_op
from tinygrad_edu.testing.trial import Trial, is_float

from .strategies import EXAMPLES, STRATEGIES, examples_of

CAUGHT, HARMLESS, SURVIVED = "caught", "change no gradient", "survived"


# A fault takes the right rule, its arguments and the position of an input. It returns that
# input's gradient, in the right shape, so that only its values can give it away.
def scaled(gradient, factor):
    """`factor` is a number, or has the input's shape."""
    if isinstance(gradient, tg.IndexedGrad):
        factor = factor[gradient.at] if np.ndim(factor) else factor
        return tg.IndexedGrad(gradient.at, gradient.values * factor)
    return gradient * factor


def sign_flipped(rule, grad, out, inputs, i):
    return scaled(rule(grad, out, inputs)[i], -1)


def one_percent_off(rule, grad, out, inputs, i):
    return scaled(rule(grad, out, inputs)[i], 1.01)


def upstream_ignored(rule, grad, out, inputs, i):
    ones = tuple(g * 0 + 1 for g in grad) if isinstance(grad, tuple) else grad * 0 + 1
    return rule(ones, out, inputs)[i]


def wrong_for_negatives(rule, grad, out, inputs, i):
    return scaled(rule(grad, out, inputs)[i], 1 + (inputs[i] < 0))


def inputs_swapped(rule, grad, out, inputs, i):
    """With the next input of its shape; failing that, with the output."""
    given, others = [out, *inputs], [*range(i + 2, len(inputs) + 1), *range(i, -1, -1)]
    for j in others:
        if is_float(given[j]) and given[j].shape == inputs[i].shape:
            given[i + 1], given[j] = given[j], given[i + 1]
            return rule(grad, given[0], given[1:])[i]
    return rule(grad, out, inputs)[i]


def gradients_swapped(rule, grad, out, inputs, i):
    """It gets the gradient of the next input of its shape."""
    others = [*range(i + 1, len(inputs)), *range(i + 1)]
    j = next(j for j in others if is_float(inputs[j]) and inputs[j].shape == inputs[i].shape)
    return rule(grad, out, inputs)[j]


FAULTS = [
    sign_flipped,
    one_percent_off,
    upstream_ignored,
    wrong_for_negatives,
    inputs_swapped,
    gradients_swapped,
]


@contextlib.contextmanager
def planted(cls, fault, position):
    """For a while, the gradient of one input of `cls` has the fault."""
    right = cls.backward

    def wrong(self, grad, out, *inputs, **saved):
        def rule(grad, out, inputs):
            returned = right(self, grad, out, *inputs, **saved)
            is_one = not isinstance(returned, tuple | list) or isinstance(returned, tg.IndexedGrad)
            returned = [returned] if is_one else returned
            return [g() if callable(g) and is_float(x) else g for g, x in zip(returned, inputs)]

        gradients = rule(grad, out, inputs)
        if position < len(inputs) and is_float(inputs[position]):
            gradients[position] = fault(rule, grad, out, inputs, position)
        return gradients[0] if len(inputs) == 1 else gradients  # a `tangent` may call this too

    with mock.patch.object(cls, "backward", wrong):
        yield


def witnesses(cls, count):
    """Examples that `check_op` does not see, with signs and sizes beyond the strategy's own."""
    return [
        (op, [np.asarray(x * factor) if is_float(x) else x for x in inputs])
        for op, inputs in examples_of(cls, count)
        for factor in (1, -3)
    ]


@np.errstate(all="ignore")
def gradients_at(examples):
    """Each example's gradients, or None outside the op's domain."""
    for op, inputs in examples:
        try:
            trial = Trial.of(op, inputs)
            results = dict(trial.results(trial.point))
        except ValueError:  # off the domain, as a matrix that is no longer positive definite
            yield None
            continue
        yield None if any(np.isnan(x).any() for x in results.values()) else results


def plants(examples):
    """Every fault, at every input that is ever a float."""
    positions = {i for _, inputs in examples for i, x in enumerate(inputs) if is_float(x)}
    return list(product(FAULTS, sorted(positions)))


def outcome(cls, fault, position, examples):
    """What becomes of one planted fault. `examples` tell a harmless one from a survivor."""
    with planted(cls, fault, position):
        try:
            check_op(cls, partial(STRATEGIES[cls], cls), examples=EXAMPLES, shrink=False)
        except AssertionError as failure:
            # A plant that merely crashes would be caught for the wrong reason.
            if isinstance(failure, Inconclusive) or "it raised" in str(failure):
                raise
            return CAUGHT
        wrong = list(gradients_at(examples))
    for ours, right in zip(wrong, gradients_at(examples)):
        if right and not (ours and all(np.allclose(ours[name], right[name]) for name in right)):
            return SURVIVED
    return HARMLESS


def main(names):
    classes = [cls for cls in STRATEGIES if not names or cls.__name__ in names]
    if unknown := set(names) - {cls.__name__ for cls in classes}:
        sys.exit(f"no built-in op is called {', '.join(sorted(unknown))}")
    counts = Counter()
    for cls in classes:
        examples = witnesses(cls, 100)
        found = {plant: outcome(cls, *plant, examples) for plant in plants(examples)}
        counts.update(found.values())
        survivors = [
            f"{f.__name__} at input {i}" for (f, i), end in found.items() if end == SURVIVED
        ]
        caught = f"{cls.__name__:16}{[*found.values()].count(CAUGHT):3} of {len(found):2} caught"
        print(caught, *survivors, sep="; SURVIVED: ", flush=True)
    totals = ", ".join(f"{counts[end]} {end}" for end in (CAUGHT, HARMLESS, SURVIVED))
    print(f"{counts.total()} faults in {len(classes)} ops: {totals}")
    sys.exit(counts[SURVIVED] > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
