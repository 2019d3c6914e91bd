"""Marking: run each example on the learner's code and on the finished labs, and compare."""

import functools
import importlib
import numbers
import os
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

import numpy as np

from .examples import Check, verdict
from .handout import LABS, STEPS
from .hints import CHECKS
from .running import Endless, Folder, place
from .solution.lab1_scalars import topological_order
from .solution.lab2_arrays import unbroadcast

ERRORS = (Exception, SystemExit, Endless)  # all that may come of the learner's code
# Hints that any step may earn.
NO_GRADIENT = "No gradient arrives there. It is not used, or is used only through `.data`."
DETOUR = "The result is right. Does part of it go through `.data`, or through the wrong layer?"
ONLY_SLOPE = "A rule gives its own slope alone. The chain rule multiplies that by `grad`."
CHANGED = "This should be left alone. Look for a write in place, or a change to the given code."
NO_ARRAY = (
    "A Tensor is no NumPy array. Use your own ops, such as `swapaxes` for `.T` and `** 0.5` for a"
    " root. Use `.data` only for a constant, through which no gradient should flow."
)


@dataclass
class Marks:
    """The outcome of `check`, which prints as its report.

    Attributes:
        steps: the numbers of the steps that were set, such as "2.4".
        score: how many of them passed, from the first on.
        failure: what is wrong with the next one, or "" if all passed.
    """

    steps: list[str]
    score: int
    failure: str

    def __repr__(self) -> str:
        lines = [f"ok    {step} {STEPS[step].title}" for step in self.steps[: self.score]]
        if self.failure:
            step = self.steps[self.score]
            lines += [f"STOP  {step} {STEPS[step].title}", "", self.failure]
        return "\n".join([*lines, "", f"{self.score} of {len(self.steps)} steps pass."])

    def gradescope(self) -> dict[str, Any]:
        """What Gradescope reads from results.json: a point for each step."""
        outputs = [""] * self.score + [self.failure]
        outputs += ["Not marked, since an earlier step fails."] * len(self.steps)
        tests = [
            {
                "number": step,
                "name": STEPS[step].title,
                "score": int(i < self.score),
                "max_score": 1,
                "status": "passed" if i < self.score else "failed",
                "output": outputs[i],
            }
            for i, step in enumerate(self.steps)
        ]
        return {"score": self.score, "test_output_format": "text", "tests": tests}


def check(folder: str | os.PathLike[str] = ".", labs: Iterable[int] | None = None) -> Marks:
    """Mark the labs in a folder, or those with these numbers, up to the first step that fails."""
    chosen = set(LABS if labs is None else labs)
    if not chosen or not chosen <= LABS.keys():
        raise ValueError(f"the labs are numbered 1 to {len(LABS)}, but got {sorted(chosen)}")
    if not Path(folder).is_dir():
        raise ValueError(f"{folder} is no folder: make it with `tinygrad-edu lab start`")
    return mark(Path(folder), [number for number, step in STEPS.items() if step.lab in chosen])


def mark(folder: Path, steps: list[str]) -> Marks:
    """Mark these steps, up to the first that fails."""
    work = Folder(folder)
    for score, step in enumerate(steps):
        if failure := _failure(work, step):
            return Marks(steps, score, failure)
    return Marks(steps, len(steps), "")


def _failure(work: Folder, step: str) -> str:
    """What is wrong with a step, or ""."""
    name = LABS[STEPS[step].lab]
    if not (work.path / f"{name}.py").is_file():
        if below := sorted(work.path.glob(f"*/{name}.py")):
            return f"{name}.py must lie in the folder itself, but is in {below[0].parent.name}/."
        return f"The folder has no {name}.py. `tinygrad-edu lab start` writes what is missing."
    try:
        with work.watched(Check.budget):
            lab = work.load(name)
    except ERRORS as error:
        return work.describe(error)
    for check in CHECKS[step]:
        for example in check.examples:
            try:
                with work.watched(check.budget):
                    _compare(lab, example, check)
                continue
            except _Wrong as wrong:
                problem, hint = wrong.args
            except NotImplementedError as error:
                return work.describe(error)
            except ERRORS as error:
                problem = work.describe(error)
                hint = _hint_for(error, check, is_first=check is CHECKS[step][0])
            parts = ["The smallest example that fails:\n" + textwrap.indent(example, "  "), problem]
            if printed := work.printed.getvalue().splitlines()[-15:]:
                parts.append("\n  ".join(["It printed:", *printed]))
            return "\n\n".join(parts + [textwrap.fill(f"Hint: {hint}", 90)] * bool(hint))
    return ""


class _Wrong(Exception):
    """Holds what is wrong, and a hint."""


def _hint_for(error: BaseException, check: Check, is_first: bool) -> str:
    """A slip in the math may raise too. But for a mistyped name, our hint would mislead."""
    missing = isinstance(error, AttributeError) and _is_node(error.obj) and error.name
    if (missing and hasattr(np.ndarray, missing)) or "does not support ufuncs" in str(error):
        return NO_ARRAY
    if isinstance(error, NameError) or (isinstance(error, AttributeError | TypeError) and is_first):
        return ""
    in_rule = any(call.f_code is _pull_back.__code__ for call, _ in walk_tb(error.__traceback__))
    return check.gradient if in_rule and check.gradient else check.hint


def _compare(lab: ModuleType, example: str, check: Check) -> None:
    """Raise `_Wrong` for the first that differs: the result, a tensor's data, or its gradient."""

    def require(what: str, expected: Any, got: Any, hint: str) -> None:
        if not _same(expected, got, check.tolerance):
            sides = f"  expected  {_shown(expected)}\n  got       {_shown(got)}"
            raise _Wrong(f"For {what}:\n{sides}", hint)

    result, leaves = _run(lab, example)
    expected, right = (check.expected, {}) if check.expected else _finished(lab.__name__, example)
    require("the result", expected, result, check.hint)
    paths = [path for path in leaves if path in right]
    for path in paths:
        require(f"{path}.data", right[path].data, leaves[path].data, CHANGED)
    if _is_node(result):
        _pull_back(result, _seed(result))
        for path in paths:
            if not _same(right[path].grad, got := leaves[path].grad, check.tolerance):
                slope = _finished(lab.__name__, example, ones=True)[1][path].grad
                hint = ONLY_SLOPE if _same(slope, got) else check.gradient or DETOUR
                what = f"{path}.grad, when the result's gradient is {_shown(_seed(result))}"
                require(what, right[path].grad, got, hint if np.any(got) else NO_GRADIENT)


def _run(lab: ModuleType, example: str) -> tuple[Any, dict[str, Any]]:
    """The value of an example's last line, and the tensors that it made."""
    given = vars(lab) | {"np": np, "check_gradient": lambda op: verdict(lab.check_gradient, op)}
    names, (before, _, last) = dict(given), example.rpartition("\n")
    exec(before, names)
    result = eval(last, names)
    made = {name: thing for name, thing in names.items() if thing is not given.get(name)}
    return result, {path: leaf for name in made for path, leaf in _leaves(name, made[name])}


@functools.cache
def _finished(name: str, example: str, ones: bool = False) -> tuple[Any, dict[str, Any]]:
    """`_run` on the finished lab, and then the backward pass."""
    result, leaves = _run(importlib.import_module(f".solution.{name}", __package__), example)
    if _is_node(result):
        _pull_back(result, np.ones(np.shape(result.data)) if ones else _seed(result))
    return result, leaves


def _seed(root: Any) -> Any:
    """The gradient 2, 3, 4, ..., since ones would hide slips."""
    return np.arange(2.0, 2 + np.size(root.data)).reshape(np.shape(root.data))


def _pull_back(root: Any, seed: Any) -> None:
    """A backward pass that holds each rule to its terms, and needs none of the learner's own."""
    root.grad = seed
    for node in reversed(topological_order(root)):
        shares = node.rule(node.grad) if node.inputs else ()
        shares = tuple(shares) if isinstance(shares, list | Iterator) else shares
        if not isinstance(shares, tuple) or len(shares) != len(node.inputs):
            hint = "A rule returns a tuple, with a share for each input. A tuple of one is `(x,)`."
            raise _bad_rule(node, f"returned {_shown(shares)}", hint)
        for source, share in zip(node.inputs, shares):
            shape = np.shape(source.data)
            if not _is_numeric(share):
                hint = "A rule computes with plain numbers or arrays: `grad` and `.data`."
                raise _bad_rule(node, f"gave the share {_shown(share)}", hint)
            pairs = zip(shape[::-1], np.shape(share)[::-1])
            if np.ndim(share) < len(shape) or any(own not in (1, other) for own, other in pairs):
                problem = f"gave a share of shape {np.shape(share)} to an input of shape {shape}"
                raise _bad_rule(node, problem, "A share has an entry for each of its input's.")
            source.grad = np.asarray(source.grad + unbroadcast(share, shape))


def _bad_rule(node: Any, problem: str, hint: str) -> _Wrong:
    code = getattr(node.rule, "__code__", None)
    where = f":\n{place(code.co_filename, code.co_firstlineno)}" if code else "."
    return _Wrong(f"A rule {problem}{where}", hint)


def _leaves(path: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """The tensors that an example made, those in its models too, and their names."""
    if _is_node(thing):
        yield from [(path, thing)] * (not thing.inputs)
    elif isinstance(thing, list):
        for i, part in enumerate(thing):
            yield from _leaves(f"{path}[{i}]", part)
    elif any(base.__name__ == "Module" for base in type(thing).__mro__):
        for name, part in vars(thing).items():
            yield from _leaves(f"{path}.{name}", part)


def _is_node(thing: Any) -> bool:
    return hasattr(thing, "rule") and hasattr(thing, "inputs")


def _is_numeric(thing: Any) -> bool:
    is_array = isinstance(thing, np.ndarray | np.generic)
    return thing.dtype.kind in "biuf" if is_array else isinstance(thing, numbers.Real)


def _same(expected: Any, got: Any, tolerance: float = 0.0) -> bool:
    if _is_node(expected):
        return _is_node(got) and _same(expected.data, got.data, tolerance)
    if isinstance(expected, list | tuple):
        fits = isinstance(got, list | tuple) or (_is_numeric(got) and np.ndim(got) > 0)
        same = functools.partial(_same, tolerance=tolerance)
        return fits and len(got) == len(expected) and all(map(same, expected, got))
    if _is_numeric(expected):
        fits = _is_numeric(got) and np.shape(got) == np.shape(expected)
        return fits and np.allclose(got, expected, rtol=1e-6, atol=1e-7 + tolerance)
    return isinstance(got, type(expected)) and got == expected


def _shown(thing: Any) -> str:
    if _is_node(thing):
        return f"{type(thing).__name__}({_shown(thing.data)})"
    if isinstance(thing, list | tuple):
        return f"[{', '.join(map(_shown, thing))}]"
    if not _is_numeric(thing):
        return repr(thing)
    text = np.array2string(
        np.asarray(thing), separator=", ", threshold=30, formatter={"float": "{:.7g}".format}
    )
    return " ".join(text.split()) + (f" of shape {np.shape(thing)}" if np.ndim(thing) else "")
