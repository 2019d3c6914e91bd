"""Examples with a long axis, which show the mistakes of an op that works in chunks or tiles.

Each one is a small example drawn again, with one of its sizes made long. The strategy builds the
inputs as usual, so axes that must be equal stay equal, and the values stay in the op's domain.
"""

from collections import Counter
from collections.abc import Callable
from itertools import combinations

import numpy as np

from .checker import Checker, Example
from .seeded import Recipe, SeededDraw

LENGTHS = 19, 67, 131  # These are primes just past 16, 64 and 128, so the last chunk is not full.
SMALL_EXAMPLES = 16  # How many of the largest small examples are drawn again.
SPARE_ATTEMPTS = 4  # How often an axis may give an unusable example before we give up on it.
MAX_ELEMENTS = 5_000_000  # Larger outputs would take too much time and memory.
MAX_COST = 50_000_000  # The limit for `_cost`.

Axis = tuple[int, int]  # The position of an input, and an axis of it, counted from the end.
DrawExample = Callable[[SeededDraw], Example | None]


def check_long_axes(
    checker: Checker, draw_example: DrawExample, small: list[SeededDraw], repeats: int
) -> SeededDraw | None:
    """Check every axis at every length. Return the draw of a failing example, if there is one.

    The longest length is checked `repeats` times, since a mistake may need certain settings too.
    """
    largest = sorted(small, key=lambda draw: -sum(draw.sizes))[:SMALL_EXAMPLES]
    axes_of = {draw.recipe: _axes_of_sizes(draw_example, draw) for draw in largest}
    previous = LENGTHS[0]
    for length in LENGTHS:
        if checker.largest_output * (length / previous) ** 3 > MAX_ELEMENTS:
            checker.why_not_long = "as the output would be too large"
            return None
        previous, needed = length, repeats if length == LENGTHS[-1] else 1
        passed: Counter[object] = Counter()
        tried: Counter[object] = Counter()
        for recipe, axes in axes_of.items():
            for sizes, targets in _choices_of_sizes(axes, pairs=length == LENGTHS[-1]):
                if all(passed[t] >= needed or tried[t] >= needed + SPARE_ATTEMPTS for t in targets):
                    continue
                draw = SeededDraw(recipe._replace(long_sizes=sizes, length=length))
                before = checker.long_examples
                example = draw_example(draw)
                if example and _cost(example) <= MAX_COST and not checker.passes(example):
                    return draw
                tried.update(targets)
                passed.update(targets if checker.long_examples > before else [])
    return None


def _cost(example: Example) -> int:
    """Estimate the work as that of attention along the longest axis of the largest input."""
    arrays = [x for x in example.inputs if isinstance(x, np.ndarray)]
    return max((x.size * max(x.shape, default=1) for x in arrays), default=0)


def _axes_of_sizes(draw_example: DrawExample, small: SeededDraw) -> list[list[Axis]]:
    """For each size that the example drew, find the axes of the inputs that grow with it."""

    def axis_sizes(recipe: Recipe) -> dict[Axis, int]:
        example = draw_example(SeededDraw(recipe))
        arrays = enumerate(example.inputs if example else [])
        shapes = {i: x.shape for i, x in arrays if isinstance(x, np.ndarray)}
        return {(i, -1 - n): size for i in shapes for n, size in enumerate(shapes[i][::-1])}

    before, axes = axis_sizes(small.recipe), []
    for position in range(len(small.sizes)):
        after = axis_sizes(small.recipe._replace(long_sizes=(position,), length=LENGTHS[0]))
        axes.append([axis for axis, size in after.items() if size > before.get(axis, size)])
    return axes


def _choices_of_sizes(
    axes: list[list[Axis]], pairs: bool
) -> list[tuple[tuple[int, ...], list[object]]]:
    """List which sizes to make long together, each with the axes or pairs of axes that it tests.

    Under a causal mask, a late key matters only to a late query. So two sizes are also made long
    together, if each has an input that the other does not change.
    """
    choices: list[tuple[tuple[int, ...], list[object]]] = [
        ((position,), list(found)) for position, found in enumerate(axes)
    ]
    for (i, first), (j, second) in combinations(enumerate(axes), 2) if pairs else ():
        first_inputs, second_inputs = {n for n, _ in first}, {n for n, _ in second}
        if first_inputs - second_inputs and second_inputs - first_inputs:
            choices.append(((i, j), [(first[0], second[0])]))
    return choices
