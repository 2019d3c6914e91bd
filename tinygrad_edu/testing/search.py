"""`check_op`: let Hypothesis search for inputs on which an op goes wrong."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..engine.modes import enable_grad
from ..engine.tensor import Tensor
from ..extras import import_extra
from ..ops.dtypes import float32, float64
from ..ops.errors import GraphError
from ..ops.op import Op
from .causes import cause_of_error
from .close import array_of
from .gradients import FirstOrderOnly, compare_to_order
from .kinks import check_kink, kinked
from .modes import MODES, check_nestings
from .properties import check_conduct, check_float32, check_reference, check_values
from .report import Report
from .strategies import Draw, any_floats
from .trial import DEFAULT, Inconclusive, Point, Tolerance, Trial, as_function, as_inputs, is_float

ENOUGH = 5  # usable examples


class Example(NamedTuple):
    """An op with its settings, inputs for it, and perhaps a formula for its outputs."""

    op: Callable[..., Any]
    inputs: list[Any]
    expected: Callable[..., Any] | None


def check_op(
    op: Any,
    inputs: Any = None,
    *,
    expected: Callable[..., Any] | None = None,
    order: int | None = None,
    rtol: float = DEFAULT.relative,
    atol: float = DEFAULT.absolute,
    examples: int = 60,
    shrink: bool = True,
) -> Report:
    """Test an op on drawn inputs. Return a `Report`, or raise an AssertionError that says why not.

    Args:
        op: an `Op` or its class, an `autograd.Function`, a module, or a function of Tensors.
        inputs: None draws floats of many shapes, signs and sizes, one for each parameter. Else a
            function from a `Draw` to a list of inputs, or to `(op, inputs)` or `(op, inputs,
            expected)` if the op's settings are drawn too. A Hypothesis strategy, or a list of
            strategies and values, serves too.
        expected: a function of arrays that gives what `forward` should.
        order: the highest derivative, which must be right. None checks two, and lets a rule that
            has only a first pass with a warning.
        rtol: how far a value or a derivative may be from the true one, as a share of that.
        atol: how far it may be besides.
        examples: how many to draw. They are the same in every run.
        shrink: whether to look for the simplest failing example.
    """
    hypothesis = import_extra("hypothesis", "testing")
    if not callable(op):
        raise TypeError(f"check_op: expected an Op, its class or a function, but got {op!r}")
    if (order is not None and order < 1) or examples < 1:
        raise ValueError(f"check_op: order={order} and examples={examples} must be 1 or more")
    name = op.name if isinstance(op, Op) else getattr(op, "__name__", type(op).__name__)
    guessing = inputs is None and not getattr(op, "built_in", False)
    search = Search(name, order, Tolerance(rtol, atol), guessing)
    strategies = hypothesis.strategies

    def test(data: Any) -> None:
        if not search.passes(_example(op, inputs, expected, data.draw, strategies.SearchStrategy)):
            raise _Found

    settings = hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
    )

    def explore() -> None:
        with enable_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            with contextlib.suppress(_Found):
                hypothesis.seed(0)(settings(hypothesis.given(strategies.data())(test)))()
            if search.failure:
                raise search.describe_failure(shrink)

    if not hypothesis.currently_in_test_context():
        explore()
        return search.conclusion()
    with ThreadPoolExecutor(1) as thread:  # Hypothesis runs one search a thread
        thread.submit(explore).result()
    hypothesis.assume(search.report.measured)  # the outer search has drawn what proves nothing
    return search.conclusion()


class _Found(Exception):
    """Tells Hypothesis to shrink this example."""


def _example(
    op: Any, inputs: Any, expected: Any, draw: Callable[[Any], Any], strategy: type
) -> Example:
    if isinstance(inputs, strategy):
        drawn = draw(inputs)
    elif callable(inputs):
        drawn = inputs(Draw(draw))
    elif inputs is None and isinstance(op, type) and issubclass(op, Op) and op.built_in:
        drawn = op.example(Draw(draw))  # type: ignore[attr-defined]
    elif inputs is None:
        drawn = any_floats(as_function(op), Draw(draw))
    else:
        drawn = [draw(x) if isinstance(x, strategy) else x for x in as_inputs(inputs)]
    if isinstance(drawn, tuple) and len(drawn) in (2, 3) and callable(drawn[0]):
        op, drawn, expected = (*drawn, expected)[:3]
    given = [array_of(x) if is_float(x) or isinstance(x, Tensor) else x for x in as_inputs(drawn)]
    return Example(as_function(op), given, expected)


class Search:
    """Checks one example after another, and keeps the score."""

    def __init__(self, name: str, order: int | None, tolerance: Tolerance, guessing: bool) -> None:
        self.report, self.tolerance = Report(name, order or 2), tolerance
        self.insists = order is not None
        self.guessing = guessing  # whether the inputs are our guess, which the op may well refuse
        self.first_order_only: FirstOrderOnly | None = None
        self.failure: tuple[Example, Exception] | None = None
        self.point: Point = {}  # the floats that are being tried, which a check may have moved
        self.stages: int | None = None  # to shrink a failure, those after its own need not run

    def passes(self, example: Example) -> bool:
        """Whether the example shows no fault. If it shows one, that is kept as `failure`."""
        self.point, passed = {}, 0
        try:
            for _ in islice(self._stages(example), self.stages):
                passed += 1
            self.report.measured += 1
        except Inconclusive as reason:
            self.report.unusable[str(reason)] += 1
        except Exception as error:
            tried = [self.point.get(f"input {i}", x) for i, x in enumerate(example.inputs)]
            self.failure = example._replace(inputs=tried), error
            self.stages = self.stages or passed + 1
            return False
        return True

    def _stages(self, example: Example) -> Iterator[None]:
        """The checks, with a pause after each stage."""
        report, trial = self.report, self._trial(example)
        nodes = trial.nodes()
        report.widens |= check_conduct(trial, nodes)
        check_float32(trial)
        report.checked |= {"float32", "weights"} if trial.weights else {"float32"}
        if example.expected:
            arrays = [x.astype(float64) if is_float(x) else x for x in example.inputs]
            check_values(trial, example.expected(*arrays))
            report.checked.add("values")
        else:
            report.unchecked["the values of forward"] = "for lack of expected="
        if surrogates := [node.name for node in nodes if node.op.surrogate]:
            report.order, report.unchecked["the gradient"] = 0, f"as {surrogates[0]} is a surrogate"
            return
        yield
        if any(node.op.reference for node in nodes):
            compare_to_order(trial, 1)  # first, since only a measurement says which side is wrong
            check_reference(trial, float64, self.tolerance.relative * 1e-4)
            check_reference(trial, float32, max(self.tolerance.relative, 1e-3))
        measured = self._check_derivatives(trial)
        yield
        if measured and (self.failure or report.measured % 4 == 0):  # they cost the most
            self._check_modes(trial)
        self._check_nearby(trial)
        if not measured:
            raise Inconclusive("there was no slope to measure: no floats, or only kinks")

    def _trial(self, example: Example) -> Trial:
        try:
            trial = Trial.of(example.op, example.inputs, self.tolerance)
        except Exception as error:
            if not self.guessing or isinstance(error, GraphError | Inconclusive):
                raise
            raise Inconclusive(f"forward raised {type(error).__name__}: {error}") from error
        if any(np.isnan(y).any() for y in trial.outputs):
            raise Inconclusive("the output held NaN")
        if self.guessing and any(np.isinf(y).any() for y in trial.outputs):
            raise Inconclusive("the output was infinite")
        return trial

    def _check_derivatives(self, trial: Trial) -> bool:
        try:
            return compare_to_order(trial, self.report.order)
        except FirstOrderOnly as reason:
            if self.insists:
                raise
            self.first_order_only, self.report.order = reason, 1
            self.report.unchecked["order 2"] = "as the rule cannot be recorded"
            return compare_to_order(trial, 1)

    def _check_modes(self, trial: Trial) -> None:
        for mode, check in MODES.items():
            if check is check_nestings and self.report.order == 1:
                continue
            try:
                check(trial)
                self.report.checked.add(mode)
            except (RuntimeError, TypeError) as error:  # the transform says why it cannot be done
                self.report.unchecked.setdefault(mode, f"which it refuses: {error}")

    def _check_nearby(self, trial: Trial) -> None:
        """Look where drawn floats do not go: at kinks and, if we chose them, at large values."""
        for moved in kinked(trial):
            self.point = moved.point
            if check_kink(moved):
                self.report.checked.add("kinks")
        if self.guessing:
            self.point = trial.point | {
                name: np.asarray(x * 150 / abs(x).max())
                for name, x in trial.point.items()
                if name not in trial.weights and x.any()
            }
            with contextlib.suppress(ArithmeticError, LookupError, ValueError):  # off its domain
                check_float32(replace(trial, point=self.point))

    def describe_failure(self, shrink: bool) -> AssertionError:
        """The error for the last failing example, its floats rounded as far as it still fails."""
        assert self.failure is not None
        example, error = self.failure
        for digits in (1, 2, 4) if shrink else ():
            rounded = [np.asarray(x.round(digits)) if is_float(x) else x for x in example[1]]
            still_fails = not self.passes(example._replace(inputs=rounded))
            if still_fails and _gist(self.failure[1]) == _gist(error):
                example, error = self.failure
                break
        f, inputs, _ = example
        is_plain = isinstance(error, AssertionError | GraphError)
        lines = [f"{self.report.name}: {error if is_plain else f'it raised {error!r}'}"]
        if cause := cause_of_error(error):
            lines.append(f"Likely cause: {cause}.")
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
