"""The stubs through which editors and mypy see the names that are declared with a decorator."""

import ast
import inspect
import textwrap

from tinygrad_edu.engine.methods import Methods
from tinygrad_edu.ops.registry import FUNCTIONS

HEADER = """# Written by `make generated`.
# ruff: noqa
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from {ops}.axes import Dims
from {ops}.op import Operand
from {ops}.random import Generator
from {ops}.selection import Selected
"""
METHODS_HEADER = """from typing import TypeVar

from ..ops.dtypes import Array
from ..ops.keys import Key
from ..ops.levels import Followed
from .graph import Gradient, Node
from .hooks import Handle
from .tensor import Tensor

Method = TypeVar("Method", bound=Callable[..., Any])

def method(function: Method, name: str = "") -> Method: ...

class Methods(Followed):
"""
TYPES = "bool", "float", "int"  # last, since as methods they hide the types of their names
INHERITED = "_current", "_link_to", "_refresh"


def declaration(name, function, is_method=False):
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if is_method:
        node.args.args[0] = ast.arg("self")
    returns = "Tensor" if name[-1] == "_" != name[0] else ast.unparse(node.returns)
    summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    body = f'\n    """{summary} """' if summary else " ..."
    return f"def {name}({ast.unparse(node.args)}) -> {returns}:{body}\n".replace('. """', '."""')


def ops():
    declarations = (declaration(name, FUNCTIONS[name]) for name in sorted(FUNCTIONS))
    return HEADER.format(ops="") + f"\n__all__ = {sorted(FUNCTIONS)}\n\n" + "".join(declarations)


def methods():
    found = {n: f for n, f in vars(Methods).items() if callable(f) and n not in INHERITED}
    names = sorted(found, key=lambda name: (name in TYPES, name))
    body = "".join(declaration(name, found[name], is_method=True) for name in names)
    return HEADER.format(ops="..ops") + METHODS_HEADER + textwrap.indent(body, "    ")
