"""The checks that `check_op` runs on each example, and its messages."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..engine.dtypes import float32, float64
from ..engine.errors import GraphError
from ..engine.op import Op
from .close import array_of
from .gradients import FirstOrderOnly, compare_to_order
from .kinks import check_kink, move_to_kinks
from .likely_causes import cause_of_error
from .properties import check_float32, check_reference, check_side_effects_and_dtypes, check_values
from .report import Report
from .transform_checks import MODES
from .trial import Inconclusive, Point, Tolerance, Trial, is_float

ENOUGH = 5  # A report needs this many usable examples.
LONG = 128  # The report says so if no axis was longer than this.
LONG_WITH_ALL_ORDERS = 20  # On longer axes, higher derivatives would take too much time.


class Example(NamedTuple):
    """An op with its settings, inputs for it, and perhaps a formula for its outputs."""

    op: Callable[..., object]
    inputs: list[object]
    expected: Callable[..., object] | None
    long_size: int = 0  # The size that `check_op` gave to a long axis, or 0 in a small example.


class Checker:
    """Checks one example after another, and collects the results in a report."""

    def __init__(self, name: str, order: int | None, tolerance: Tolerance, guessing: bool) -> None:
        self.report, self.tolerance = Report(name, order or 2), tolerance
        self.order_is_required = order is not None
        self.guessing = guessing  # Whether we chose the inputs. Then the op may refuse them.
        self.first_order_only: FirstOrderOnly | None = None
        self.failure: tuple[Example, Exception] | None = None
        self.point: Point = {}  # The floats being checked. A check may have moved them.
        self.stages: int | None = None  # While shrinking, we stop after the stage that failed.
        self.long_examples = 0  # How many examples with a long axis were usable and passed.
        self.largest_output = 0  # The most elements in an output of those examples.
        self.why_not_long = "as inputs= gave none: draw the sizes with draw.size() or draw.shape()"

    def passes(self, example: Example) -> bool:
        """Check one example. If it fails, keep it in `failure` and return False."""
        self.point, passed = {}, 0
        stages = self._long_stages(example) if example.long_size else self._stages(example)
        try:
            for _ in islice(stages, self.stages):
                passed += 1
        except Inconclusive as reason:
            if example.long_size:
                self.why_not_long = f"as {reason}"
            else:
                self.report.unusable[str(reason)] += 1
            return True
        except Exception as error:
            tried = [self.point.get(f"input {i}", x) for i, x in enumerate(example.inputs)]
            self.failure = example._replace(inputs=tried), error
            self.stages = self.stages or passed + 1
            return False
        self.long_examples += bool(example.long_size)
        self.report.measured += not example.long_size
        shapes = tuple(x.shape if isinstance(x, np.ndarray) else None for x in example.inputs)
        if shapes not in self.report.shapes:
            self.report.shapes.append(shapes)
        return True

    def _stages(self, example: Example) -> Iterator[None]:
        """Run the checks for a small example, and yield after each stage."""
        report, trial = self.report, self._trial(example)
        nodes = trial.nodes()
        report.widens |= check_side_effects_and_dtypes(trial, nodes)
        check_float32(trial)
        report.checked |= {"float32", "weights"} if trial.weights else {"float32"}
        self._check_values(trial, example)
        if surrogates := [node.name for node in nodes if node.op.surrogate]:
            report.order, report.unchecked["the gradient"] = 0, f"as {surrogates[0]} is a surrogate"
            return
        yield
        if any(node.op.reference for node in nodes):
            # Finite differences come first, since only they can say which side is wrong.
            compare_to_order(trial, 1)
            check_reference(trial, float64, self.tolerance.relative * 1e-4)
            check_reference(trial, float32, max(self.tolerance.relative, 1e-3))
        measured = self._check_derivatives(trial)
        yield
        if measured and (self.failure or report.measured % 4 == 0):  # These are the slowest.
            self._check_modes(trial)
        self._check_nearby(trial)
        if not measured:
            raise Inconclusive("there was no derivative to check: no floats, or only kinks")

    def _long_stages(self, example: Example) -> Iterator[None]:
        """The checks for a long example. They leave out float32, whose errors grow with length."""
        trial = self._trial(example)
        self.largest_output = max([self.largest_output, *(y.size for y in trial.outputs)])
        self._check_values(trial, example)
        nodes = trial.nodes()
        if any(node.op.surrogate for node in nodes):
            return
        yield
        if example.long_size <= LONG_WITH_ALL_ORDERS:
            measured = self._check_derivatives(trial)
        else:
            measured = compare_to_order(trial, 1)
        if measured and any(node.op.reference for node in nodes):
            check_reference(trial, float64, self.tolerance.relative)
        if measured:
            self._check_mode("forward mode", trial)
        if not measured:
            raise Inconclusive("there was no derivative to check")

    def _check_values(self, trial: Trial, example: Example) -> None:
        if example.expected:
            arrays = [array_of(x).astype(float64) if is_float(x) else x for x in example.inputs]
            check_values(trial, example.expected(*arrays))
            self.report.checked.add("values")
        else:
            self.report.unchecked["the values of forward"] = "for lack of expected="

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
            if self.order_is_required:
                raise
            self.first_order_only, self.report.order = reason, 1
            self.report.unchecked["order 2"] = "as backward cannot be recorded"
            return compare_to_order(trial, 1)

    def _check_modes(self, trial: Trial) -> None:
        is_due = {
            "nestings": self.report.order > 1,
            "compile": self.failure or self.report.measured % 12 == 0,
        }
        for mode in MODES:
            if is_due.get(mode, True):
                self._check_mode(mode, trial)

    def _check_mode(self, mode: str, trial: Trial) -> None:
        try:
            MODES[mode](trial)
            self.report.checked.add(mode)
        except (RuntimeError, TypeError) as error:  # The transform says why it cannot run.
            self.report.unchecked.setdefault(mode, f"which it refuses: {error}")

    def _check_nearby(self, trial: Trial) -> None:
        """Check at kinks and, if we chose the inputs, at large values. The draws miss both."""
        for moved in move_to_kinks(trial):
            self.point = moved.point
            if check_kink(moved):
                self.report.checked.add("kinks")
        if self.guessing:
            self.point = trial.point | {
                name: np.asarray(x * 150 / abs(x).max())
                for name, x in trial.point.items()
                if name not in trial.weights and x.any()
            }
            # The large values may be outside the op's domain.
            with contextlib.suppress(ArithmeticError, LookupError, ValueError):
                check_float32(replace(trial, point=self.point))

    def describe_failure(self, shrink: bool) -> AssertionError:
        """Describe the last failing example. Round its floats, if it then still fails."""
        assert self.failure is not None
        example, error = self.failure
        for digits in (1, 2, 4) if shrink else ():
            rounded = [
                np.asarray(array_of(x).round(digits)) if is_float(x) else x for x in example.inputs
            ]
            still_fails = not self.passes(example._replace(inputs=rounded))
            if still_fails and _kind_and_cause(self.failure[1]) == _kind_and_cause(error):
                example, error = self.failure
                break
        f, inputs = example.op, example.inputs
        is_plain = isinstance(error, AssertionError | GraphError)
        lines = [f"{self.report.name}: {error if is_plain else f'it raised {error!r}'}"]
        if cause := cause_of_error(error):
            lines.append(f"Likely cause: {cause}.")
        if self.guessing and "returned None" in str(error):
            lines.append("If that input is an index or a mask, draw it as one with inputs=.")
        if example.long_size:
            lines.append("The small examples passed. This one has a longer axis.")
            if not is_plain:
                lines.append("If the op has a size limit, draw that size with draw.integer().")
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
        longest = max(
            (max(shape, default=0) for shape in report.longest_axes().values()), default=0
        )
        if longest <= LONG:
            report.unchecked[f"axes longer than {max(longest, 1)}"] = self.why_not_long
        if self.first_order_only:
            warnings.warn(f"{report.name}: {self.first_order_only}", stacklevel=3)
        return report


def _kind_and_cause(error: Exception) -> tuple[type, str]:
    """The kind and the likely cause of an error, which rounding the inputs must not change."""
    return type(error), str(error).partition("Likely cause")[2]


def _shown(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    text = np.array2string(value, precision=8, separator=", ", threshold=50)
    return " ".join(text.split()) + ("" if 0 < value.size <= 50 else f" of shape {value.shape}")
