"""Finds the formula of an op and its derivative. They come from the op's docstring."""

import inspect
import re
import textwrap

from ..autograd.function import Function, FunctionOp
from ..engine.op import REGISTRY, Op
from .names import printable
from .notation import input_label
from .steps import Step

LONGEST_NAME = 12  # characters; a longer one would make a formula hard to read
_SYMBOLS = {"weight": "w", "bias": "b"}  # the letters that formulas use for these inputs
# This matches a whole word, but not the x in x̂ or the s in x's.
_WORD = re.compile(r"(?<![A-Za-z'])[A-Za-z]+(?![A-Za-z\u0302])")
_DERIVATIVE = re.compile(r"\bd(\w)/d(\w)")
_END_OF_FORMULA = re.compile(r",? so |\n|\. (?=[^.]*(?:gradient|derivative))")


def formula_lines(step: Step, op: Op, *, derivative: bool = True) -> list[str]:
    """Return the first two paragraphs of the op's docstring, with this step's tensor names."""
    docstring = inspect.cleandoc(_defining_class(op).__doc__ or "")
    # A dataclass without a docstring gets its signature as one, which is no formula.
    if not docstring or docstring.startswith(f"{type(op).__name__}("):
        return []
    text = "\n".join(" ".join(paragraph.split()) for paragraph in docstring.split("\n\n")[:2])
    text = _without_unused_parts(text, step, op) if type(op) in REGISTRY else text
    text = text if derivative else _END_OF_FORMULA.split(text)[0].rstrip(".") + "."
    text = _DERIVATIVE.sub(r"∂\1/∂\2", text)
    meanings = _meanings(step, op, text.partition("\n")[0])

    # Write the tensors' names into the formula, unless a name would then mean two things, or is in
    # a superscript. A user's docstring is not changed, because its "a" may be the English word.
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
    """Return the parameter names of `forward`, or no names if it is a NumPy function."""
    return inspect.getfullargspec(op.forward).args[1:] if inspect.ismethod(op.forward) else []


def _without_unused_parts(text: str, step: Step, op: Op) -> str:
    """Remove the list of inputs, and the text on inputs and settings that this call omits."""
    text = re.sub(r" ?The inputs are .*?\.(?= [A-Z]|$)", "", text)
    for name, x in zip(_input_names(op), step.node.inputs):
        if x is None:
            text = re.sub(rf" \+ {_SYMBOLS.get(name, name)}\b", "", text)
            text = re.sub(rf" With an? `{name}`[^.]*\.", "", text)
    for name in (name for name, setting in vars(op).items() if setting is None):
        text = re.sub(rf" With an? `{name}`[^.]*\.", "", text)
    return text.replace("`", "")


def _defining_class(op: Op) -> type[Op] | type[Function]:
    """Return the class that has the op's docstring and backward function."""
    return op.function if isinstance(op, FunctionOp) else type(op)


def _meanings(step: Step, op: Op, formula: str) -> dict[str, str]:
    """Map each letter of the formula to the name of a tensor.

    The first letter is the result, and the others are inputs of `forward`.
    """
    meanings = {}
    if len(step.outputs) == 1 and (
        result := re.match(r"([a-zA-Z])[ᵢⱼ]? (=|is|holds|joins|starts) ", formula)
    ):
        meanings[result[1]] = step.outputs[0].name
    parameters, words = _input_names(op), _WORD.findall(formula)
    for use in step.inputs:
        for name in parameters[use.position : use.position + 1]:  # this is empty for *inputs
            candidates = (name.lower(), _SYMBOLS.get(name))
            if symbol := next((word for word in words if word.lower() in candidates), None):
                meanings[symbol] = input_label(use)
    return meanings


def backward_code(op: Op) -> str:
    """Return the source code of `backward`. It is shown for an op that has no docstring."""
    try:
        lines = textwrap.dedent(inspect.getsource(_defining_class(op).backward)).splitlines()
    except (OSError, TypeError):  # code that was typed at a prompt has no source file
        return printable(f"see {op.name}.backward")
    return "\n".join(map(printable, lines if len(lines) <= 12 else [*lines[:11], "    …"]))
