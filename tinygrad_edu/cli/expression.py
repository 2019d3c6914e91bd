"""Evaluates an expression from the command line. It is parsed, and never run as Python."""

import ast
import functools
import inspect
import operator
import warnings
from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..engine import registry
from ..engine.op import Operand
from ..ops.operands import TensorOrArray
from ..porting import layer_functions

LONGEST = 300  # characters in an expression, which also bounds how deeply it nests
MAX_ELEMENTS = 1000  # the limit for any result, because broadcasting can multiply sizes

FUNCTIONS = registry.FUNCTIONS | {
    name: getattr(layer_functions, name) for name in layer_functions.__all__
}
FUNCTIONS["scaled_dot_product_attention"] = tg.scaled_dot_product_attention
_OPERATORS: dict[type[ast.AST], Callable[..., Tensor]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: lambda x: x,
}


def parse(text: str, longest: int = LONGEST) -> ast.expr:
    """Return the syntax tree of one expression."""
    if len(text) > longest:
        raise ValueError(f"expected at most {longest:,} characters, but got {len(text):,}")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot read {text[:60]!r}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError(f"cannot read {text[:60]!r}: it is nested too deeply") from None


def numbers(tree: ast.expr) -> Any:
    """Convert a syntax tree to a number, or to nested lists of numbers."""
    match tree:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            if not value < 1e308:
                raise ValueError("expected numbers below 1e308")
            return float(value)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant() as size):
            return _OPERATORS[type(sign)](numbers(size))
        case ast.List(elts=[_, *_] as items):
            rows = [numbers(item) for item in items]
            if len({np.shape(row) for row in rows}) > 1:
                raise ValueError("the rows of a list must have the same length")
            return rows
    raise ValueError("expected a number, or a list of numbers such as [1, 2]")


class Evaluation:
    """Evaluates `text` to `result`. `parts` holds the value and the text of each subexpression."""

    def __init__(self, text: str, variables: Mapping[str, Tensor]) -> None:
        self.text, self.variables = text.strip(), variables
        self.parts: list[tuple[Tensor, str]] = []
        self.used: set[str] = set()
        self.result = self._value(parse(text))

    def _value(self, tree: ast.expr) -> Tensor:
        match tree:
            case ast.Name(id=name):
                if name not in self.variables:
                    raise ValueError(f"{name} has no value: add one, such as {name}=1")
                self.used.add(name)
                return self.variables[name]
            case (
                ast.Constant(value=int() | float())
                | ast.UnaryOp(op=ast.USub(), operand=ast.Constant())
                | ast.List()
            ):
                return tg.tensor(numbers(tree), dtype=tg.float64)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return self._apply(tree, _OPERATORS[type(op)], [operand])
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(tree, _OPERATORS[type(op)], [left, right])
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("write a power with **, as in x**2, not with ^")
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._apply(tree, _function(name, len(arguments)), arguments)
        raise ValueError(
            f"cannot compute {self._text_of(tree)}: "
            "expected numbers, variables, + - * / ** @ and ops such as tanh(x)"
        )

    def _apply(
        self, tree: ast.expr, function: Callable[..., Tensor], arguments: list[ast.expr]
    ) -> Tensor:
        inputs = list(map(self._value, arguments))
        try:
            result = function(*inputs)
        except (TypeError, IndexError) as error:  # such as a float for a mask or a size
            raise ValueError(f"cannot compute {self._text_of(tree)}: {error}") from None
        if not isinstance(result, Tensor) or not result.is_floating_point():
            raise ValueError(f"{self._text_of(tree)} is not one tensor of floats")
        if result.numel() > MAX_ELEMENTS:
            raise ValueError(f"{self._text_of(tree)} has more than {MAX_ELEMENTS:,} elements")
        self.parts.append((result, self._text_of(tree)))
        return result

    def _text_of(self, tree: ast.expr) -> str:
        return " ".join(str(ast.get_source_segment(self.text, tree)).split())


def _function(name: str, count: int) -> Callable[..., Tensor]:
    """Look up a function that needs only tensors. If it needs an axis, it gets the last one."""
    if name not in FUNCTIONS:
        raise ValueError(f"unknown op {name}: expected a function of tinygrad_edu, such as log")
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    needed = {p.name: p.annotation for p in parameters if p.default is p.empty}
    axis = {"dim": -1} if needed.pop("dim", None) or name.endswith("softmax") else {}
    if not all(map(_accepts_tensor, needed.values())):
        raise ValueError(f"{name} needs more than tensors, but an expression can pass only tensors")
    if count != len(needed):
        raise ValueError(f"expected {name}({', '.join(needed)}) here, with no other arguments")
    return functools.partial(FUNCTIONS[name], **axis)


def _accepts_tensor(annotation: object) -> bool:
    """Whether a parameter with this type annotation can be given a tensor."""
    return annotation in (Operand, Tensor, TensorOrArray) or Tensor in get_args(annotation)
