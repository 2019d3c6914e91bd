"""The command `explain`, which shows the backward pass of a formula."""

import re
import sys
import unicodedata
from pathlib import Path
from typing import Any

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..engine.graph import Node
from ..study.explanation import explain_trace
from ..study.page import page_from_trace
from ..study.trace import Trace
from .expression import LONGEST, Evaluation, numbers, parse
from .parsing import add_command

LONGEST_VALUE = 2000  # characters


def explain(expression: str, values: list[str], html: str | None, source: bool) -> None:
    """Show how a formula's gradient is computed, step by step."""
    variables = _variables(values)
    evaluation = Evaluation(expression, variables)
    if unused := [name for name in variables if name not in evaluation.used]:
        raise ValueError(f"the expression does not use {', '.join(unused)}")
    if not variables:
        raise ValueError('a gradient needs a variable, as in: explain "x**2" x=3')
    if source:
        return print(_source(expression, variables))
    loss = evaluation.result
    if loss.numel() != 1:
        loss = loss.sum()
        evaluation.parts.append(
            (loss, f"sum({expression}), added because a loss must be one number")
        )

    class FormulaTrace(Trace):
        def source_line(self, node: Node) -> tuple[str, str]:
            """There is no file, so return the smallest subexpression that contains the op."""
            done = (text for y, text in evaluation.parts if y._node and y._node.time >= node.time)
            return "", next(done)

    trace = FormulaTrace(loss, variables, limit=20 * LONGEST)  # no expression has that many ops
    if html is not None:
        Path(html).write_text(page_from_trace(trace).html, "utf-8")
        print(f"Wrote {html}: open it in a browser.", file=sys.stderr)
    print(explain_trace(trace))


def _source(expression: str, variables: dict[str, Tensor]) -> str:
    value_and_grad = tg.value_and_grad(lambda values: Evaluation(expression, values).result.sum())

    def value_and_gradient(**values: Tensor) -> object:
        return value_and_grad(values)

    return tg.program(value_and_gradient).source(**variables)


def _variables(assignments: list[str]) -> dict[str, Tensor]:
    variables = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not name.isidentifier():
            raise ValueError(
                f"expected NAME=VALUE, such as x=2, but got {assignment[:60]!r}: "
                "put quotes around anything with spaces"
            )
        name = unicodedata.normalize("NFKC", name)  # as the parser does with the expression's names
        if name in variables:
            raise ValueError(f"{name} is given twice")
        try:
            value = numbers(parse(text, LONGEST_VALUE))
            variables[name] = tg.tensor(value, dtype=tg.float64, requires_grad=True)
        except ValueError as error:
            raise ValueError(f"the value of {name}: {error}") from None
    return variables


def add_commands(commands: Any) -> None:
    """Declare the command and its flags."""
    command = add_command(commands, explain, '"tanh(w*x + b)" w=0.5 x=2 b=-1')
    # argparse would read "-log(p)" as a flag, and it has no public way to prevent that.
    command._negative_number_matcher = re.compile("-[^-]")
    command.add_argument(
        "expression", help="numbers, variables, + - * / ** @, and ops such as exp, softmax and det"
    )
    command.add_argument(
        "values", nargs="*", metavar="NAME=VALUE", help='a number, or a list such as "x=[1, 2]"'
    )
    form = command.add_mutually_exclusive_group()
    form.add_argument("--html", metavar="FILE", help="also write a page to step through")
    form.add_argument("--source", action="store_true", help="print both passes as NumPy instead")
