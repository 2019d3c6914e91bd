"""Runs Hypothesis for a user's own strategies, with the same draws in every run."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar
from unittest import mock

from ..extras import import_extra

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Value = TypeVar("Value")


class _Failed(Exception):
    """Tells Hypothesis to shrink this example."""


def search(
    strategy: "SearchStrategy[Value]",
    passes: Callable[[Value], bool],
    examples: int,
    shrink: bool = False,
    seed: int = 0,
) -> None:
    """Call `passes` on values of the strategy, until it returns False. Then shrink that value."""
    hypothesis = import_extra("hypothesis", "testing")

    def test(value: Value) -> None:
        if not passes(value):
            raise _Failed

    settings = hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
    )
    with _without_constants(), contextlib.suppress(_Failed):
        hypothesis.seed(seed)(settings(hypothesis.given(strategy)(test)))()


def draw_one(strategy: "SearchStrategy[Value]", seed: int) -> Value:
    """Return one value of the strategy. The first is always the simplest, so this is the third."""
    values: list[Value] = []

    def keep(value: Value) -> bool:
        values.append(value)
        return True

    search(strategy, keep, examples=3, seed=seed)
    return values[-1]


def _without_constants() -> contextlib.AbstractContextManager[object]:
    """Stop Hypothesis from drawing the numbers that it finds in the source of local modules.

    With them, the draws would depend on which modules are loaded, and on where they are installed.
    Hypothesis has no setting for this, and its older versions do not have the method.
    """
    conjecture = import_extra("hypothesis.internal.conjecture.data", "testing")
    provider = getattr(conjecture, "HypothesisProvider", None)
    if not hasattr(provider, "_maybe_draw_constant"):
        return contextlib.nullcontext()
    return mock.patch.object(provider, "_maybe_draw_constant", lambda *args, **kwargs: None)
