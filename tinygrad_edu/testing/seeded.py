"""Examples that depend only on a seed, and how to shrink one that fails.

Hypothesis draws other values in each of its versions. A grade must not depend on that, so the
choices of a `Draw` come from Python's own generator here.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from .hypothesis_search import draw_one
from .strategies import Draw

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Value = TypeVar("Value")


class Recipe(NamedTuple):
    """All that is needed to draw one example again."""

    seed: int  # The seed 0 gives the simplest example.
    choices: tuple[int, ...] = ()  # The first integers to return. The seed gives the others.
    long_sizes: tuple[int, ...] = ()  # Which calls of `size` return `length`, counted from 0.
    length: int = 0


class SeededDraw(Draw):
    """A `Draw` that follows a recipe, and records what it chose."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.choices: list[int] = []
        self.simplest: list[int] = []  # For each choice, the allowed value that is nearest to 0.
        self.sizes: list[int] = []
        self.used_hypothesis = False
        self._generator = random.Random(recipe.seed)
        super().__init__(self._from_strategy)

    def _from_strategy(self, strategy: "SearchStrategy[Value]") -> Value:
        self.used_hypothesis = True
        return draw_one(strategy, seed=self.integer(0, 255))

    def integer(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, inclusive."""
        if low > high:
            raise ValueError(f"integer: no integer lies between {low} and {high}")
        # Of the generator's methods, only `random` is the same in all versions of Python.
        value = low + int(self._generator.random() * (high - low + 1))
        if len(self.choices) < len(self.recipe.choices):
            value = self.recipe.choices[len(self.choices)]
        elif self.recipe.seed == 0:
            value = 0
        self.choices.append(int(min(max(value, low), high)))
        self.simplest.append(int(min(max(0, low), high)))
        return self.choices[-1]

    def size(self, least: int = 0) -> int:
        """The size of an axis. It is long if the recipe says so."""
        size = super().size(least)
        is_long = len(self.sizes) in self.recipe.long_sizes
        self.sizes.append(max(size, self.recipe.length) if is_long else size)
        return self.sizes[-1]


def shrink_recipe(failing: SeededDraw, run: Callable[[Recipe], SeededDraw | None]) -> None:
    """Look for a simpler example that fails too, by moving each choice towards 0.

    `run` checks the example of a recipe. It returns the draw if the example fails, or else None.
    """

    def bisect(simplest: int, current: int, with_value: Callable[[int], Recipe]) -> None:
        nonlocal failing
        passing, value = simplest, simplest
        while value != current:
            if simpler := run(with_value(value)):
                failing, current = simpler, value
            else:
                passing = value
            value = (passing + current) // 2 if abs(current - passing) > 1 else current

    def with_choice(position: int, value: int) -> Recipe:
        choices = (*failing.choices[:position], value, *failing.choices[position + 1 :])
        return failing.recipe._replace(choices=choices)

    def with_length(length: int) -> Recipe:
        return failing.recipe._replace(length=length)

    if length := failing.recipe.length:  # Try the simplest example with one long axis first.
        recipes = [Recipe(0, (), (position,), length) for position in range(len(failing.sizes))]
        failing = next(filter(None, map(run, recipes)), failing)
    for _ in range(2):  # One change can make another possible.
        if failing.recipe.length:
            bisect(4, failing.recipe.length, with_length)  # Small examples have sizes up to 3.
        position = 0
        while position < len(failing.choices):
            simplest, current = failing.simplest[position], failing.choices[position]
            bisect(simplest, current, partial(with_choice, position))
            position += 1
