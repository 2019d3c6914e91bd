"""The autograder: it runs each example on the learner's code and on the solution, and compares.

In the labs, a node's backward function is its attribute `rule`.
"""

import contextlib
import functools
import importlib
import numbers
import os
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

import numpy as np

from .checks import CHECKS
from .examples import Check, verdict
from .handout import ADDED_LATER, LABS, STEPS, finished
from .isolation import Output, shorten
from .running import Folder, format_line
from .solution.lab1_scalars import topological_order
from .solution.lab2_arrays import unbroadcast
from .solution.lab7_forward_mode import Dual

# These hints can apply to any step.
NO_GRADIENT = "No gradient arrives at this input. It is not used, or is used only through `.data`."
WRONG_PATH = (
    "The result is right, but its gradient is not. Does a part of the computation go through"
    " `.data`, or through the wrong layer?"
)
MISSING_CHAIN_RULE = (
    "A backward function returns only its local derivative. The chain rule multiplies that by"
    " `grad`."
)
CHANGED = "This must not change. Look for a write in place, or for a change to the given code."
NO_ARRAY = (
    "A Tensor is not a NumPy array. Use your own ops, such as `swapaxes` for `.T` and `** 0.5` for"
    " a root. Use `.data` only for a constant, through which no gradient should flow."
)
NEW_LABS = (
    "Labs 8 and 9 are not in this folder, so they were not graded. To add them, run\n"
    "`tinygrad-edu lab start` on the folder. It changes none of your files."
)


@dataclass
class Marks:
    """The result of `check`. Print it to read the report.

    Attributes:
        steps: the numbers of the steps that were chosen, such as "2.4".
        score: how many of them passed before the first failure.
        failure: what is wrong with the next one, or "" if all passed.
        note: which labs were left out because the folder is older than they are, or "".
    """

    steps: list[str]
    score: int
    failure: str
    note: str = ""

    def __repr__(self) -> str:
        lines = [f"ok    {step} {STEPS[step].title}" for step in self.steps[: self.score]]
        if self.failure:
            step = self.steps[self.score]
            lines += [f"STOP  {step} {STEPS[step].title}", "", self.failure]
        if self.note:
            lines += ["", self.note]
        return "\n".join([*lines, "", f"{self.score} of {len(self.steps)} steps pass."])

    def gradescope(self) -> dict[str, object]:
        """Return the contents of Gradescope's results.json, with one point for each step."""
        outputs = [""] * self.score + [self.failure]
        outputs += ["Not graded, because an earlier step fails."] * len(self.steps)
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
    """Grade the labs in a folder, or those with these numbers, up to the first step that fails.

    By default, a folder that was made before labs 8 and 9 existed is graded without them.
    """
    chosen = set(LABS if labs is None else labs)
    if not chosen or not chosen <= LABS.keys():
        raise ValueError(f"the labs are numbered 1 to {len(LABS)}, but got {sorted(chosen)}")
    if not Path(folder).is_dir():
        raise ValueError(f"{folder} is not a folder: make it with `tinygrad-edu lab start`")
    is_older = labs is None and not any(Path(folder, f"{LABS[n]}.py").exists() for n in ADDED_LATER)
    if is_older:
        chosen -= ADDED_LATER
    marks = grade(Path(folder), [number for number, step in STEPS.items() if step.lab in chosen])
    if is_older:
        marks.note = NEW_LABS
    if marks.failure:
        step = marks.steps[marks.score]
        marks.failure = _earlier_failure(Path(folder), step, chosen) or marks.failure
    return marks


def _earlier_failure(folder: Path, step: str, graded: set[int]) -> str:
    """If a step fails only because of an earlier lab that was not graded, describe that mistake."""
    lab = STEPS[step].lab
    earlier = [n for n, other in STEPS.items() if other.lab < lab and other.lab not in graded]
    if not earlier:
        return ""
    with tempfile.TemporaryDirectory() as copy:
        for path in filter(Path.is_file, folder.glob("*.py")):
            Path(copy, path.name).write_bytes(path.read_bytes())
        for number in range(1, lab):
            Path(copy, f"{LABS[number]}.py").write_text(finished(number), "utf-8")
        if grade(Path(copy), [step]).failure:
            return ""
    marks = grade(folder, earlier)
    if not marks.failure:
        return ""
    first = earlier[marks.score]
    return (
        f"Your step {step} is right, but it runs on the earlier labs. The first step that fails"
        f" there is\n{first} {STEPS[first].title}.\n\n{marks.failure}"
    )


def grade(folder: Path, steps: list[str]) -> Marks:
    """Grade these steps, up to the first that fails."""
    work = Folder(folder)
    for score, step in enumerate(steps):
        if failure := _failure(work, step):
            return Marks(steps, score, failure)
    return Marks(steps, len(steps), "")


def _failure(work: Folder, step: str) -> str:
    """Describe what is wrong with a step. Return "" if it passes."""
    name = LABS[STEPS[step].lab]
    if not (work.path / f"{name}.py").is_file():
        if below := sorted(work.path.glob(f"*/{name}.py")):
            return f"{name}.py must be in the folder itself, but is in {below[0].parent.name}/."
        return f"The folder has no {name}.py. `tinygrad-edu lab start` writes what is missing."
    if problem := work.load_error(name, Check.budget):
        return problem
    lab = work.load(name)
    for check in CHECKS[step]:
        for example in check.examples:
            try:
                with work.limited(check.budget):
                    _compare(lab, example, check)
                continue
            except _WrongAnswer as wrong:
                problem, hint = wrong.args
            except NotImplementedError as error:
                return work.describe(error)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                problem = work.describe(error)
                hint = _hint_for(error, problem, check, is_first=check is CHECKS[step][0])
            parts = ["The smallest example that fails:\n" + textwrap.indent(example, "  "), problem]
            if printed := work.printed.last_lines():
                parts.append("\n  ".join(["It printed:", *printed]))
            return "\n\n".join(parts + [textwrap.fill(f"Hint: {hint}", 90)] * bool(hint))
    return ""


class _WrongAnswer(Exception):
    """Raised for a wrong answer. Its arguments are the problem and a hint."""


def _hint_for(error: BaseException, problem: str, check: Check, is_first: bool) -> str:
    """Choose the hint for an exception.

    A mistake in the math can raise, and then the check's hint helps. A mistyped name gets no hint.
    """
    if isinstance(error, RecursionError):
        return check.recursion
    if isinstance(error, SystemExit):
        return "Remove the call that ends Python, and return a result instead."
    missing = isinstance(error, AttributeError) and _is_node(error.obj) and error.name
    if (missing and hasattr(np.ndarray, missing)) or "does not support ufuncs" in problem:
        return NO_ARRAY if "Dual" not in problem else check.hint
    if isinstance(error, NameError):
        return check.undefined
    if isinstance(error, AttributeError | TypeError) and is_first:
        return check.wrong_type
    in_backward = any(call.f_code is _backward.__code__ for call, _ in walk_tb(error.__traceback__))
    return check.gradient if in_backward and check.gradient else check.hint


def _compare(lab: ModuleType, example: str, check: Check) -> None:
    """Raise `_WrongAnswer` if the result, a tensor's data or a gradient is not the solution's."""

    def require(what: str, expected: Any, got: Any, hint: str) -> None:
        if not _same(expected, got, check.tolerance):
            sides = f"  expected  {_format(expected)}\n  got       {shorten(_format(got))}"
            raise _WrongAnswer(f"For {what}:\n{sides}", hint)

    result, leaves = _run(lab, example)
    expected, right = (
        (check.expected, {}) if check.expected is not None else _run_solution(lab.__name__, example)
    )
    require("the result", expected, result, check.hint)
    paths = [path for path in leaves if path in right]
    if _is_node(result):
        _backward(result, _output_gradient(result))
    for path in paths:
        require(f"{path}.data", right[path].data, leaves[path].data, CHANGED)
    if _is_node(result):
        for path in paths:
            if not _same(right[path].grad, got := leaves[path].grad, check.tolerance):
                derivative = _run_solution(lab.__name__, example, ones=True)[1][path].grad
                hint = (
                    MISSING_CHAIN_RULE if _same(derivative, got) else check.gradient or WRONG_PATH
                )
                output_gradient = _format(_output_gradient(result))
                what = f"{path}.grad, when the result's gradient is {output_gradient}"
                require(what, right[path].grad, got, hint if np.any(got) else NO_GRADIENT)


def _run(lab: ModuleType, example: str) -> tuple[Any, dict[str, Any]]:
    """Run an example. Return the value of its last line, and the leaves that it made."""
    given = {"Dual": Dual} | vars(lab)  # lab 1 is checked on the numbers of lab 7
    given |= {"np": np, "check_gradient": lambda op: verdict(lab.check_gradient, op)}
    names, (before, _, last) = dict(given), example.rpartition("\n")
    exec(before, names)
    result = eval(last, names)
    made = {name: thing for name, thing in names.items() if thing is not given.get(name)}
    return result, {path: leaf for name in made for path, leaf in _leaves(name, made[name])}


@functools.cache
def _run_solution(name: str, example: str, ones: bool = False) -> tuple[Any, dict[str, Any]]:
    """Run an example on the solution, and then run the backward pass."""
    with contextlib.redirect_stdout(Output()):  # the report shows only what the learner printed
        result, leaves = _run(importlib.import_module(f".solution.{name}", __package__), example)
    if _is_node(result):
        _backward(result, np.ones(np.shape(result.data)) if ones else _output_gradient(result))
    return result, leaves


def _output_gradient(root: Any) -> Any:
    """Return the gradient 2, 3, 4, ... for the result. A gradient of ones would hide mistakes."""
    return np.arange(2.0, 2 + np.size(root.data)).reshape(np.shape(root.data))


def _backward(root: Any, seed: Any) -> None:
    """Run our own backward pass, and check the type and shape of what each `rule` returns."""
    root.grad = seed
    for node in reversed(topological_order(root)):
        before = [(each, np.copy(each.grad)) for each in (node, *node.inputs)]
        contributions = node.rule(node.grad) if node.inputs else ()
        contributions = (
            tuple(contributions) if isinstance(contributions, list | Iterator) else contributions
        )
        if not all(np.array_equal(each.grad, grad, equal_nan=True) for each, grad in before):
            hint = "Only return the contributions. The backward pass adds them to each `.grad`."
            raise _bad_backward(node, "changed a `.grad`, or wrote into `grad`", hint)
        if not isinstance(contributions, tuple) or len(contributions) != len(node.inputs):
            hint = "Return a tuple with a contribution for each input. A tuple of one is `(x,)`."
            raise _bad_backward(node, f"returned {_format(contributions)}", hint)
        for parent, contribution in zip(node.inputs, contributions):
            shape = np.shape(parent.data)
            if not _is_numeric(contribution):
                hint = (
                    "A backward function computes with plain numbers or arrays: `grad` and `.data`."
                )
                raise _bad_backward(node, f"gave the contribution {_format(contribution)}", hint)
            pairs = zip(shape[::-1], np.shape(contribution)[::-1])
            if np.ndim(contribution) < len(shape) or any(
                own not in (1, other) for own, other in pairs
            ):
                problem = f"gave the shape {np.shape(contribution)} to an input of shape {shape}"
                hint = "A contribution has an entry for each entry of its input."
                raise _bad_backward(node, problem, hint)
            parent.grad = np.asarray(parent.grad + unbroadcast(contribution, shape))


def _bad_backward(node: Any, problem: str, hint: str) -> _WrongAnswer:
    code = getattr(node.rule, "__code__", None)
    where = f":\n{format_line(code.co_filename, code.co_firstlineno)}" if code else "."
    return _WrongAnswer(f"A backward function {shorten(problem)}{where}", hint)


def _leaves(path: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and the tensor of each leaf in `thing`, including those inside modules."""
    if _is_node(thing):
        yield from [(path, thing)] * (not thing.inputs)
    elif isinstance(thing, list):
        for i, part in enumerate(thing):
            yield from _leaves(f"{path}[{i}]", part)
    elif any(base.__name__ == "Module" for base in type(thing).__mro__):
        for name, part in vars(thing).items():
            yield from _leaves(f"{path}.{name}", part)


def _is_node(thing: object) -> bool:
    return hasattr(thing, "rule") and hasattr(thing, "inputs")


def _is_numeric(thing: object) -> bool:
    if isinstance(thing, np.ndarray | np.generic):
        return thing.dtype.kind in "biuf"
    return isinstance(thing, numbers.Real) and not _is_huge(thing)


def _is_huge(thing: object) -> bool:
    """Say whether this is an integer that NumPy cannot hold."""
    return isinstance(thing, int) and thing.bit_length() > 63


def _same(expected: Any, got: Any, tolerance: float = 0.0) -> bool:
    if _is_node(expected):
        return _is_node(got) and _same(expected.data, got.data, tolerance)
    if hasattr(expected, "tangent"):  # a Dual
        parts = [got.value, got.tangent] if hasattr(got, "tangent") else None
        return _same([expected.value, expected.tangent], parts, tolerance)
    if isinstance(expected, list | tuple):
        fits = isinstance(got, list | tuple) or (_is_numeric(got) and np.ndim(got) > 0)
        same = functools.partial(_same, tolerance=tolerance)
        return fits and len(got) == len(expected) and all(map(same, expected, got))
    if _is_numeric(expected):
        fits = _is_numeric(got) and np.shape(got) == np.shape(expected)
        return fits and np.allclose(got, expected, rtol=1e-6, atol=1e-7 + tolerance)
    return isinstance(got, type(expected)) and got == expected


def _format(thing: Any) -> str:
    if _is_node(thing):
        return f"{type(thing).__name__}({_format(thing.data)})"
    if isinstance(thing, tuple) and hasattr(thing, "_fields"):  # such as an Instruction
        parts = [repr(part) if type(part) is tuple else _format(part) for part in thing]
        return f"{type(thing).__name__}({', '.join(parts)})"
    if isinstance(thing, list | tuple):
        return f"[{', '.join(map(_format, thing[:30]))}{', ...' * (len(thing) > 30)}]"
    if _is_huge(thing):
        return f"an integer of {thing.bit_length()} bits"
    if not _is_numeric(thing):
        return repr(thing)
    text = np.array2string(
        np.asarray(thing), separator=", ", threshold=30, formatter={"float": "{:.7g}".format}
    )
    return " ".join(text.split()) + (f" of shape {np.shape(thing)}" if np.ndim(thing) else "")
