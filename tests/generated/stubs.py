"""The stubs through which editors and mypy see the names that are declared with a decorator."""

import ast
import inspect
import re
import textwrap

from tinygrad_edu import core
from tinygrad_edu.engine.methods import OpMethods
from tinygrad_edu.engine.registry import FUNCTIONS

HEADER = """# Written by `make generated`.
# ruff: noqa
# mypy: disable-error-code="override"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arguments import Dims
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.tensor import Tensor
from ..ops.random import Generator
from ..ops.sorting import Selected

"""


def declaration(name, function, is_method=False):
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if is_method:
        node.args.args[0] = ast.arg("self")
    returns = ast.unparse(node.returns).replace("Operand", "Tensor")
    signature = f"({ast.unparse(node.args)}) -> {'Self' if name[-1] == '_' != name[0] else returns}"
    if is_method:  # the methods `bool`, `float` and `int` hide the types of those names
        signature = re.sub(r"\b(bool|float|int)\b", r"builtins.\1", signature)
    summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    body = f'\n    """{summary} """' if summary else " ..."
    return f"def {name}{signature}:{body}\n".replace('. """', '."""')


def ops():
    declarations = (declaration(name, FUNCTIONS[name]) for name in sorted(FUNCTIONS))
    return HEADER + f"__all__ = {sorted(FUNCTIONS)}\n\n" + "".join(declarations)


def methods():
    # The core's operators are listed too, because in the library they return its own Tensor.
    operators = {n: f for n, f in vars(core.Tensor).items() if n[:2] == "__" and n != "__init__"}
    found = {n: f for n, f in (operators | vars(OpMethods)).items() if inspect.isfunction(f)}
    body = "".join(declaration(name, found[name], is_method=True) for name in sorted(found))
    return HEADER + "class OpMethods(Tracer):\n" + textwrap.indent(body, "    ")
