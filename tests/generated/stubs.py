"""The stubs through which editors and mypy see the names that are declared with a decorator."""

import ast
import copy
import inspect
import re
import textwrap
from typing import get_overloads

from tinygrad_edu import core, functions
from tinygrad_edu.engine.methods import OpMethods
from tinygrad_edu.engine.registry import FUNCTIONS, IN_PLACE

HEADER = """# Written by `make generated`.
# ruff: noqa
# mypy: disable-error-code="override, overload-overlap"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, Self, Unpack, overload

from numpy.typing import DTypeLike

from tinygrad_edu.engine.arguments import Dims
from tinygrad_edu.engine.arrays import Array
from tinygrad_edu.engine.interpreter import Tracer
from tinygrad_edu.engine.tensor import Tensor
from tinygrad_edu.ops.creation import Options
from tinygrad_edu.ops.matrix_functions import SignedLog
from tinygrad_edu.ops.operands import TensorLike, TensorOrArray
from tinygrad_edu.ops.random import Generator
from tinygrad_edu.ops.sorting import Histogram, Selected

"""


def parse(function):
    """The function's definition, with real types in place of the registry's `Operand`."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    inputs = [x for x in node.args.args if x.annotation and ast.unparse(x.annotation) == "Operand"]
    is_unary = len(node.args.args) == 1
    for x in inputs:
        x.annotation = ast.Name("TensorOrArray" if is_unary else "TensorLike")
    if ast.unparse(node.returns) == "Operand":
        node.returns = ast.Name("TensorOrArray" if is_unary else "Tensor")
    return node


def add_keyword(node, name, annotation):
    node.args.kwonlyargs.append(ast.arg(name, annotation))
    node.args.kw_defaults.append(ast.Constant(...))


def with_numpy_keywords(node):
    """The forms of a definition that also accept `axis` for `dim` and `keepdims` for `keepdim`."""
    names = [x.arg for x in node.args.args]
    if "dim" not in names:
        return [node]
    if "keepdim" in names:
        add_keyword(node, "keepdims", ast.Name("bool"))
    position = names.index("dim")
    if position >= len(names) - len(node.args.defaults):
        add_keyword(node, "axis", node.args.args[position].annotation)
        return [node]
    renamed = copy.deepcopy(node)  # a required argument needs an overload for each of its names
    renamed.args.args[position].arg = "axis"
    return [node, renamed]


def declaration(name, function, is_method=False, has_out=False):
    nodes = map(parse, get_overloads(function) or [function])
    nodes = [form for node in nodes for form in with_numpy_keywords(node)]
    text = inspect.getdoc(function) or ""
    end = "\n" if "\n" in text or text.endswith('"') else ""
    body = "\n" + textwrap.indent(f'"""{text}{end}"""', "    ") if text else " ..."
    lines = []
    for node in nodes:
        if is_method:
            node.args.args[0] = ast.arg("self")
        if name.startswith("__"):  # Python asks the other operand, so any type may be right
            for other in node.args.args[1:]:
                other.annotation = ast.Name("Any")
        if has_out:
            add_keyword(node, "out", ast.Name("Tensor | tuple[Tensor, ...] | None"))
        is_in_place = is_method and name[-1] == "_" != name[0]
        returns = "Self" if is_in_place else ast.unparse(node.returns)
        signature = f"({ast.unparse(node.args)}) -> {returns}"
        if is_method:  # the methods `bool`, `float` and `int` hide the types of those names
            signature = re.sub(r"\b(bool|float|int)\b", r"builtins.\1", signature)
            signature = signature.replace("TensorOrArray", "Tensor")
        lines += ["@overload"] * (len(nodes) > 1) + [f"def {name}{signature}:{body}"]
    return "\n".join(lines) + "\n"


def ops():
    declarations = (declaration(name, FUNCTIONS[name]) for name in sorted(FUNCTIONS))
    return HEADER + f"__all__ = {sorted(FUNCTIONS)}\n\n" + "".join(declarations)


def top_level():
    """The functions with `out=`, and those such as `relu_` that the package finds on first use."""
    found = (declaration(n, getattr(functions, n), has_out=True) for n in functions.__all__)
    in_place = [f"{name}_" for name in sorted(IN_PLACE)]
    aliases = (f"{name} = Tensor.{name}\n" for name in in_place)
    return HEADER + f"__all__ = {functions.__all__ + in_place}\n\n" + "".join([*found, *aliases])


def methods():
    # The core's operators are listed too, because in the library they return its own Tensor.
    operators = {n: f for n, f in vars(core.Tensor).items() if n[:2] == "__" and n != "__init__"}
    found = {n: f for n, f in (operators | vars(OpMethods)).items() if inspect.isfunction(f)}
    body = "".join(declaration(name, found[name], is_method=True) for name in sorted(found))
    return HEADER + "class OpMethods(Tracer):\n" + textwrap.indent(body, "    ")
