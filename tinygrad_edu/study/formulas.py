"""An op's rule in symbols. It comes from the op's docstring, so there is no second list to keep."""

import inspect
import re
import textwrap
from typing import Any

from ..autograd.function import FunctionOp
from ..engine.op import REGISTRY, Op
from .names import printable
from .notation import label
from .steps import Step

LONGEST_NAME = 12  # characters; a longer one would make a formula hard to read
_SYMBOLS = {"weight": "w", "bias": "b"}  # what formulas call these inputs
_WORD = re.compile(r"(?<![A-Za-z'])[A-Za-z]+(?![A-Za-z\u0302])")  # x̂ is no x, and x's holds no s
_DERIVATIVE = re.compile(r"\bd(\w)/d(\w)")


def rule(step: Step, op: Op) -> list[str]:
    """The first two paragraphs of the op's docstring, in terms of this step's tensors."""
    docstring = inspect.cleandoc(_written_as(op).__doc__ or "")
    if not docstring or docstring.startswith(f"{type(op).__name__}("):  # a dataclass makes one up
        return []
    text = "\n".join(" ".join(paragraph.split()) for paragraph in docstring.split("\n\n")[:2])
    text = _as_called(text, step, op) if type(op) in REGISTRY else text
    text = _DERIVATIVE.sub(r"∂\1/∂\2", text)
    meanings = _meanings(step, op, text.partition("\n")[0])

    # Write the tensors' names into the formula, unless a letter would then mean two things, or
    # stands raised. A user's docstring stays as it is, since its "a" may be just an article.
    names = {
        symbol: name
        for symbol, name in meanings.items()
        if len(symbol) == 1 and name[:1].isalpha() and len(name) <= LONGEST_NAME
    }
    is_clear = len({*names.values()} - ({*_WORD.findall(text)} - {*names})) == len(names)
    if is_clear and type(op) in REGISTRY and not re.search("[ˣʸ]", text):
        text = _WORD.sub(lambda word: names.get(word[0], word[0]), text)
        meanings = {symbol: name for symbol, name in meanings.items() if symbol not in names}
    if any(symbol != name for symbol, name in meanings.items()):
        clauses = [" for ".join(pair) for pair in meanings.items()]
        clauses[0] = clauses[0].replace(" for ", " stands for ", 1)
        text += f"\nHere {' and '.join(filter(None, [', '.join(clauses[:-1]), clauses[-1]]))}."
    return text.split("\n")


def _input_names(op: Op) -> list[str]:
    """None for a `forward` that is one of NumPy's own functions."""
    return inspect.getfullargspec(op.forward).args[1:] if inspect.ismethod(op.forward) else []


def _as_called(text: str, step: Step, op: Op) -> str:
    """Without the list of inputs, and without the inputs and settings that this call lacks."""
    text = re.sub(r" ?The inputs are .*?\.(?= [A-Z]|$)", "", text)
    for name, x in zip(_input_names(op), step.node.inputs):
        if x is None:
            text = re.sub(rf" \+ {_SYMBOLS.get(name, name)}\b", "", text)
            text = re.sub(rf" With an? `{name}`[^.]*\.", "", text)
    for name in (name for name, setting in vars(op).items() if setting is None):
        text = re.sub(rf" With an? `{name}`[^.]*\.", "", text)
    return text.replace("`", "")


def _written_as(op: Op) -> Any:
    """The class that holds the docstring and the rule."""
    return op.function if isinstance(op, FunctionOp) else type(op)


def _meanings(step: Step, op: Op, formula: str) -> dict[str, str]:
    """The tensor behind each letter: the first is the result, and the rest are forward's inputs."""
    meanings = {}
    if len(step.outputs) == 1 and (
        result := re.match(r"([a-zA-Z])[ᵢⱼ]? (=|is|holds|joins|starts) ", formula)
    ):
        meanings[result[1]] = step.outputs[0].name
    parameters, words = _input_names(op), _WORD.findall(formula)
    for use in step.inputs:
        for name in parameters[use.position : use.position + 1]:  # none for *inputs
            spellings = (name.lower(), _SYMBOLS.get(name))
            if symbol := next((word for word in words if word.lower() in spellings), None):
                meanings[symbol] = label(use.value)
    return meanings


def rule_as_code(op: Op) -> str:
    """For an op without a docstring: its `backward`, as the user wrote it."""
    try:
        lines = textwrap.dedent(inspect.getsource(_written_as(op).backward)).splitlines()
    except (OSError, TypeError):  # typed at a prompt, which keeps no source
        return printable(f"see {op.name}.backward")
    return "\n".join(map(printable, lines if len(lines) <= 12 else [*lines[:11], "    …"]))
