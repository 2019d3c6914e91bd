"""Builds the autograder's examples. Each is a few lines of Python that a learner can run.

The examples cover all small graphs and shapes, in order of size. So the first one that fails is the
smallest, and every run gives the same result.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

Shape = tuple[int, ...]
LONG = 10_000_000  # the budget of an example that trains, or searches
RECURSION = (
    "Your function calls itself without end. On a Value, a Tensor or a Dual, an operator such as"
    " `+` or a method such as `sum` calls the function that you are writing. Compute with the"
    " numbers inside instead: `a.data`, or `a.value` for a Dual."
)


@dataclass
class Check:
    """Examples of one kind, with a `hint` for a wrong result and one for a wrong `gradient`."""

    examples: list[str]
    hint: str
    gradient: str = ""
    recursion: str = RECURSION  # the hint for a RecursionError
    undefined: str = ""  # the hint for a NameError, in a step that generates code
    wrong_type: str = ""  # the hint for a TypeError or an AttributeError in a step's first check
    expected: str | float | None = None  # if None, the solution computes the expected result
    tolerance: float = 0.0
    budget: int = 250_000  # the most function calls and loop iterations for one example


def shapes(*ranks: int, sides: Shape = (1, 2, 3)) -> list[Shape]:
    """Return every shape that has one of these numbers of axes, smallest first."""
    found = [shape for rank in ranks for shape in itertools.product(sides, repeat=rank)]
    return sorted(found, key=math.prod)


def broadcasts(*ranks: int) -> Iterator[tuple[Shape, Shape]]:
    """Yield every pair of a shape and a larger shape that it broadcasts to."""
    for large, small in itertools.product(shapes(*ranks), shapes(0, *ranks)):
        if len(small) <= len(large) and all(m in (1, n) for m, n in zip(small[::-1], large[::-1])):
            yield small, large


def numbers(shape: Shape, seed: str = "") -> Any:
    """Return nested lists of short numbers. They avoid 0 and ±1, which can hide mistakes."""
    size = math.prod(shape)
    choices = [quarters / 4 for quarters in range(-12, 13) if quarters not in (-4, 0, 4)]
    drawn = random.Random(f"{shape}{seed}").sample(choices * math.ceil(size / len(choices)), size)
    return np.reshape(drawn, shape).tolist()


def on(code: str, **tensors: Shape) -> str:
    """Return an example that makes tensors of these shapes, and then runs `code`.

    In `code`, "; " starts a new line.
    """
    lines = [f"{name} = Tensor({numbers(shape, name + code)})" for name, shape in tensors.items()]
    return "\n".join([*lines, *code.split("; ")])


def seeded(*codes: str, seeds: int = 1, **tensors: Shape) -> list[str]:
    """Return an example for each code and each seed of the random generator `rng`."""
    pairs = itertools.product(codes, range(seeds))
    return [on(f"rng = np.random.default_rng({seed}); {code}", **tensors) for code, seed in pairs]


def scalars(kind: str, *codes: str) -> list[str]:
    """Return each code for a few values of `a` and `b`. `kind` is a template like "Value({})"."""
    pairs = [(3.0, 2.0), (-2.0, 0.5), (0.25, -1.5), (-5.0, -4.0)]
    made = [f"a = {kind.format(a, b + 3)}\nb = {kind.format(b, a + 4)}\n" for a, b in pairs]
    return [start + code.replace("; ", "\n") for code in codes for start in made]


def graphs(code: str, *sizes: int) -> list[str]:
    """Return every graph with these numbers of ops on `a`, each followed by `code`."""
    examples = []
    for size in sizes:
        names = ["a", *"bcd"[: size - 1], "root"]
        choices = [
            [f"{name} = {x} {'*+'[i % 2]} {y}" for x in names[: i + 1] for y in names[: i + 1]]
            for i, name in enumerate(names[1:])
        ]
        for lines in itertools.product(*choices):
            examples.append("\n".join(["a = Value(3.0)", *lines, *code.split("; ")]))
    return examples


def node(inputs: str, gradients: str) -> str:
    """Return the code of a node that uses none of the learner's ops."""
    return f"Tensor(0.0, ({inputs}), lambda grad: ({gradients}))"


def tested(value: str, gradients: str, hint: str, expected: str = "the test fails") -> Check:
    """Return a check that runs the learner's gradient test on an op of the arrays x and y."""
    lines = ["def op(a, b):", "    x, y = a.data, b.data"]
    lines += [f"    return Tensor({value}, (a, b), lambda grad: ({gradients}))"]
    example = "\n".join([*lines, "check_gradient(op)"])
    return Check([example], hint, expected=expected, budget=LONG)


def verdict(test: Callable[[Any], None], op: Any) -> str:
    """Run a Hypothesis test on an op, with fixed seeds, and say whether it passes.

    Even a good test misses a fault in about one run of 50, so we run it three times. Shrinking is
    turned off to save time.
    """
    from hypothesis import HealthCheck, Phase, given, seed, settings

    def seeded_given(*strategies: Any, **named: Any) -> Any:
        search: Callable[[Any], Any] = given(*strategies, **named)
        return lambda function: seed(next(seeds))(search(function))

    settings.register_profile("before grading", settings())
    quick: dict[str, Any] = {"phases": [Phase.explicit, Phase.generate], "deadline": None}
    quick |= {"derandomize": True, "database": None, "report_multiple_bugs": False}
    settings.register_profile("grading", suppress_health_check=list(HealthCheck), **quick)
    settings.load_profile("grading")
    outcome, seeds = "the test passes", itertools.count()
    try:
        # The patch changes `given` only in the learner's file.
        with mock.patch.dict(test.__globals__, given=seeded_given):
            for _ in range(3):
                test(op)
    except* AssertionError as failures:
        print(failures.exceptions[0])
        outcome = "the test fails"
    finally:
        settings.load_profile("before grading")
    return outcome
