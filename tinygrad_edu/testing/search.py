"""`check_op`: let Hypothesis search for inputs on which an op goes wrong."""

import contextlib
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine.modes import enable_grad
from ..engine.tensor import Tensor
from ..extras import import_extra
from ..ops.dtypes import float32, float64
from ..ops.errors import GraphError
from ..ops.op import Op
from .gradients import FirstOrderOnly, compare_to_order
from .properties import Run, check_conduct, check_reference
from .strategies import Draw, any_floats
from .trial import Inconclusive, Trial, array_of, as_inputs, is_float

Example = tuple[Callable[..., Any], list[Any]]  # an op with its settings, and its inputs
ENOUGH = 5  # usable examples


@dataclass
class Report:
    """What `check_op` has shown of an op that passed.

    Attributes:
        order: the highest order of derivative that is right.
        measured: on how many examples every input's slopes were measured.
        unusable: why the other examples proved less, and how often.
        widens: where float32 becomes float64 inside the op, which costs speed: "forward" or
            "backward".
    """

    name: str
    order: int
    measured: int = 0
    unusable: Counter[str] = field(default_factory=Counter)
    widens: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        orders = "first order only" if self.order == 1 else f"every order up to {self.order}"
        widens = f"; {' and '.join(sorted(self.widens))} works in float64" if self.widens else ""
        return f"{self.name} is right at {orders}{widens}"


def check_op(
    op: Any, inputs: Any = None, *, order: int = 2, examples: int = 60, shrink: bool = True
) -> Report:
    """Test an op on drawn inputs. Return a `Report`, or raise an AssertionError that says why not.

    Args:
        op: an `Op`, its class, or a function of Tensors.
        inputs: None draws floats of many shapes, signs and sizes, one for each parameter. Else a
            function from a `Draw` to a list of inputs, or to `(op, inputs)` if the op's settings
            are drawn too. A Hypothesis strategy, or a list of strategies and values, serves too.
        order: the highest derivative to check. A rule that has only a first gets a warning.
        examples: how many to draw. They are the same in every run.
        shrink: whether to look for the simplest failing example.
    """
    hypothesis = import_extra("hypothesis", "testing")
    if not callable(op):
        raise TypeError(f"check_op: expected an Op, its class or a function, but got {op!r}")
    if order < 1 or examples < 1:
        raise ValueError(f"check_op: order={order} and examples={examples} must be 1 or more")
    name = op.name if isinstance(op, Op) else getattr(op, "__name__", type(op).__name__)
    search = Search(
        Report(name, order), guessing=inputs is None and not getattr(op, "built_in", False)
    )
    strategies = hypothesis.strategies

    def test(data: Any) -> None:
        if not search.passes(_example(op, inputs, data.draw, strategies.SearchStrategy)):
            raise _Found

    settings = hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
    )
    with enable_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        with contextlib.suppress(_Found):
            hypothesis.seed(0)(settings(hypothesis.given(strategies.data())(test)))()
        if search.failure:
            raise search.describe_failure(shrink)
    return search.conclusion()


class _Found(Exception):
    """Tells Hypothesis to shrink this example."""


def _example(op: Any, inputs: Any, draw: Callable[[Any], Any], strategy: type) -> Example:
    if isinstance(inputs, strategy):
        drawn = draw(inputs)
    elif callable(inputs):
        drawn = inputs(Draw(draw))
    elif inputs is None and isinstance(op, type) and hasattr(op, "example"):  # from its family
        drawn = op.example(Draw(draw))
    elif inputs is None:
        op = op() if isinstance(op, type) else op
        drawn = any_floats(op, Draw(draw))
    else:
        drawn = [draw(x) if isinstance(x, strategy) else x for x in as_inputs(inputs)]
    if isinstance(drawn, tuple) and len(drawn) == 2 and callable(drawn[0]):
        op, drawn = drawn
    given = [array_of(x) if is_float(x) or isinstance(x, Tensor) else x for x in as_inputs(drawn)]
    return op() if isinstance(op, type) else op, given


class Search:
    """Checks one example after another, and keeps the score."""

    def __init__(self, report: Report, guessing: bool) -> None:
        self.report = report
        self.guessing = guessing  # whether the inputs are our guess, which the op may well refuse
        self.first_order_only: FirstOrderOnly | None = None
        self.failure: tuple[Example, Exception] | None = None

    def passes(self, example: Example) -> bool:
        """Whether the example shows no fault. If it shows one, that is kept as `failure`."""
        try:
            self._check(*example)
            self.report.measured += 1
        except Inconclusive as reason:
            self.report.unusable[str(reason)] += 1
        except Exception as error:
            self.failure = example, error
            return False
        return True

    def _check(self, f: Callable[..., Any], inputs: list[Any]) -> None:
        try:
            run = Run(f, inputs, float64)
        except Exception as error:
            if not self.guessing or isinstance(error, GraphError):
                raise
            raise Inconclusive(f"forward raised {type(error).__name__}: {error}") from error
        if any(np.isnan(y.numpy()).any() for y in run.outputs):
            raise Inconclusive("the output held NaN")
        if self.guessing and any(np.isinf(y.numpy()).any() for y in run.outputs):
            raise Inconclusive("the output was infinite")
        self.report.widens |= check_conduct(f, inputs, run)
        trial = Trial.of(f, inputs)
        if any(node.op and node.op.reference for node in run.nodes):
            compare_to_order(trial, 1)  # first, since only a measurement says which side is wrong
            check_reference(f, inputs, float64, 1e-9)
            check_reference(f, inputs, float32, 1e-3)
        try:
            measured = compare_to_order(trial, self.report.order)
        except FirstOrderOnly as reason:
            self.first_order_only, self.report.order = reason, 1
            measured = compare_to_order(trial, 1)
        if not measured:
            raise Inconclusive("there was no slope to measure: no floats, or only kinks")

    def describe_failure(self, shrink: bool) -> AssertionError:
        """The error for the last failing example, its floats rounded as far as it still fails."""
        assert self.failure is not None
        (f, inputs), error = self.failure
        for digits in (1, 2, 4) if shrink else ():
            rounded = [np.asarray(x.round(digits)) if is_float(x) else x for x in inputs]
            if not self.passes((f, rounded)) and _gist(self.failure[1]) == _gist(error):
                inputs, error = rounded, self.failure[1]
                break
        is_plain = isinstance(error, AssertionError | GraphError)
        lines = [f"{self.report.name}: {error if is_plain else f'it raised {error!r}'}"]
        if self.guessing and "returned None" in str(error):
            lines.append("If that input is an index or a mask, draw it as one with inputs=.")
        lines.append("The smallest failing example:" if shrink else "The failing example:")
        settings = vars(f) if isinstance(f, Op) else getattr(f, "keywords", {})
        lines += [f"  {key} = {_shown(value)}" for key, value in settings.items()]
        lines += [f"  input {i} = {_shown(x)}" for i, x in enumerate(inputs)]
        failure = AssertionError("\n".join(lines))
        failure.__cause__ = None if isinstance(error, AssertionError) else error
        return failure

    def conclusion(self) -> Report:
        """The report, if enough examples were usable to trust it."""
        report = self.report
        drawn = report.measured + report.unusable.total()
        if report.measured < min(ENOUGH, (drawn + 1) // 2):
            reasons = "".join(f"\n  {n} times {why}" for why, n in report.unusable.most_common(3))
            raise Inconclusive(
                f"{report.name}: too few examples were usable, {report.measured} of {drawn}:"
                f"{reasons}\nPass inputs= to draw some that suit the op."
            )
        if self.first_order_only:
            warnings.warn(f"{report.name}: {self.first_order_only}", stacklevel=3)
        return report


def _gist(error: Exception) -> tuple[type, str]:
    """Rounding must not turn one fault into another, nor blur its cause."""
    return type(error), str(error).partition("Likely cause")[2]


def _shown(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    text = np.array2string(value, precision=8, separator=", ", threshold=50)
    return " ".join(text.split()) + ("" if 0 < value.size <= 50 else f" of shape {value.shape}")
