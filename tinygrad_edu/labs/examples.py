"""Examples to mark with. Each is a few lines of Python, which a learner can paste and run.

They go through all the small graphs and shapes in order of size. So the first to fail is the
smallest, with no search, and every run gives the same marks.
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


@dataclass
class Check:
    """Examples of one kind, and the likely slip if a result, or else a gradient, is wrong."""

    examples: list[str]
    hint: str
    gradient: str = ""
    expected: str = ""  # the result, if it is not to be asked of the finished labs
    tolerance: float = 0.0
    budget: int = 250_000  # calls and turns of loops, after which an example counts as endless


def shapes(*ranks: int, sides: Shape = (1, 2, 3)) -> list[Shape]:
    """Every shape with one of these numbers of axes."""
    found = [shape for rank in ranks for shape in itertools.product(sides, repeat=rank)]
    return sorted(found, key=math.prod)


def broadcasts(*ranks: int) -> Iterator[tuple[Shape, Shape]]:
    """Every pair of a shape and a larger one that it broadcasts to."""
    for large, small in itertools.product(shapes(*ranks), shapes(0, *ranks)):
        if len(small) <= len(large) and all(m in (1, n) for m, n in zip(small[::-1], large[::-1])):
            yield small, large


def numbers(shape: Shape, seed: str = "") -> Any:
    """Nested lists of short numbers. There is no 0 or 1 among them, which would hide slips."""
    size = math.prod(shape)
    choices = [quarters / 4 for quarters in range(-12, 13) if quarters not in (-4, 0, 4)]
    drawn = random.Random(f"{shape}{seed}").sample(choices * math.ceil(size / len(choices)), size)
    return np.reshape(drawn, shape).tolist()


def on(code: str, **tensors: Shape) -> str:
    """An example that makes tensors of these shapes, and then runs `code`."""
    lines = [f"{name} = Tensor({numbers(shape, name + code)})" for name, shape in tensors.items()]
    return "\n".join([*lines, *code.split("; ")])


def seeded(*codes: str, seeds: int = 1, **tensors: Shape) -> list[str]:
    """The same for each code, with `rng` at each of so many seeds."""
    pairs = itertools.product(codes, range(seeds))
    return [on(f"rng = np.random.default_rng({seed}); {code}", **tensors) for code, seed in pairs]


def scalars(kind: str, *codes: str) -> list[str]:
    """Each code on a few pairs of `a` and `b`, which `kind` makes of a number or two."""
    pairs = [(3.0, 2.0), (-2.0, 0.5), (0.25, -1.5), (-5.0, -4.0)]
    made = [f"a = {kind.format(a, b + 3)}\nb = {kind.format(b, a + 4)}\n" for a, b in pairs]
    return [start + code.replace("; ", "\n") for code in codes for start in made]


def graphs(code: str, *sizes: int) -> list[str]:
    """Every graph of so many ops on the Value `a`, and then `code` on its `root`."""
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


def node(inputs: str, shares: str) -> str:
    """A node that needs none of the learner's ops."""
    return f"Tensor(0.0, ({inputs}), lambda grad: ({shares}))"


def tested(value: str, shares: str, hint: str, expected: str = "the test fails") -> Check:
    """An op of the arrays x and y, put to the learner's own gradient test."""
    lines = ["def op(a, b):", "    x, y = a.data, b.data"]
    lines += [f"    return Tensor({value}, (a, b), lambda grad: ({shares}))"]
    example = "\n".join([*lines, "check_gradient(op)"])
    return Check([example], hint, expected=expected, budget=LONG)


def verdict(test: Callable[[Any], None], op: Any) -> str:
    """What a Hypothesis test says of an op: the same in every run, and with no time to shrink.

    A good test misses a fault in one search of 50 or so. It gets three, lest luck decide its mark.
    """
    from hypothesis import HealthCheck, Phase, given, seed, settings

    def seeded_given(*strategies: Any, **named: Any) -> Any:
        search: Callable[[Any], Any] = given(*strategies, **named)
        return lambda function: seed(next(seeds))(search(function))

    settings.register_profile("before marking", settings())
    quick: dict[str, Any] = {"phases": [Phase.explicit, Phase.generate], "deadline": None}
    quick |= {"derandomize": True, "database": None, "report_multiple_bugs": False}
    settings.register_profile("marking", suppress_health_check=list(HealthCheck), **quick)
    settings.load_profile("marking")
    outcome, seeds = "the test passes", itertools.count()
    try:
        with mock.patch.dict(test.__globals__, given=seeded_given):  # in the learner's file alone
            for _ in range(3):
                test(op)
    except* AssertionError as failures:
        print(failures.exceptions[0])
        outcome = "the test fails"
    finally:
        settings.load_profile("before marking")
    return outcome
