"""Code generation for one call: a NumPy expression if there is one, and otherwise a function."""

import ast
import enum
import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...engine.arrays import Array, placeholder
from ...engine.higher_order import OpaqueBackward
from ...engine.indexing import Index, Put, Scatter
from ...engine.op import compute
from ...engine.traits import OpTraits
from ...ops.shape import Expand, Permute, Reshape
from .trace import Call, Variable

# Python's operator precedence, which tells where an operand needs parentheses.
LOWEST, SUM, PRODUCT, UNARY, POWER, ATOM = range(6)
_OPERATORS = {  # the precedence of the result, and the least that each operand must have
    "{0} + {1}": (SUM, (SUM, PRODUCT)),
    "{0} - {1}": (SUM, (SUM, PRODUCT)),
    "{0} * {1}": (PRODUCT, (PRODUCT, UNARY)),
    "{0} / {1}": (PRODUCT, (PRODUCT, UNARY)),
    "{0} @ {1}": (PRODUCT, (PRODUCT, UNARY)),
    "{0} ** {1}": (POWER, (ATOM, POWER)),
    "-{0}": (UNARY, (UNARY,)),
}


class Memory(enum.Enum):
    """Where the outputs of a call are stored."""

    NEW = enum.auto()  # in a new array
    VIEW = enum.auto()  # perhaps in the first input, and then each element has its own place
    UNKNOWN = enum.auto()  # perhaps in any input, and perhaps read-only


class Template(NamedTuple):
    """An expression with {0}, {1} … for the inputs. The text is empty if the op has none."""

    text: str
    memory: Memory
    precedence: int = ATOM
    operand_precedences: Sequence[int] = ()
    takes_numbers: bool = False  # whether a plain 2.0 gives the same result as a 0-d array


def template_of(call: Call) -> Template:
    """How to write this call. It depends on the op's settings and on the types of the values."""
    op, inputs = call.op, [x for x in call.inputs if x is not None]
    if isinstance(op, (Put, Scatter)):
        return Template("", Memory.NEW)
    if not op._is_pure or len(call.outputs) != 1 or len(inputs) != len(call.inputs):
        return Template("", Memory.UNKNOWN)
    if hasattr(op, "numpy_source"):
        text = op.numpy_source(*[placeholder(x.shape) for x in inputs])
    else:
        text = _from_forward(op, len(inputs))
    if isinstance(op, (Index, Reshape, Permute)):  # these keep the dtype, so they need no trial
        memory = Memory.NEW if any(x.shape for x in inputs[1:]) else Memory.VIEW
        return Template(text, memory, ATOM, (ATOM, *[LOWEST] * (len(inputs) - 1)))
    if isinstance(op, Expand):
        return Template(text, Memory.UNKNOWN, ATOM, (LOWEST,))
    return _tried(text, inputs, call.outputs[0]) if text else Template("", Memory.UNKNOWN)


def _tried(text: str, inputs: Sequence[Variable], output: Variable) -> Template:
    """Run the text on arrays of one element, to see that it gives the right dtype."""
    arrays = [np.ones((1,) * len(x.shape), x.dtype) for x in inputs]
    numbers = [array.item() if is_scalar(x) else array for x, array in zip(inputs, arrays)]
    has_one_precision = len({x.dtype for x in inputs if x.dtype.kind == "f"}) <= 1
    for given in (numbers, arrays) if has_one_precision else (arrays,):
        try:
            found = _function(text, len(inputs))(*given)
        except (AttributeError, TypeError, ValueError):  # for example, a number has no `sum`
            continue
        if isinstance(found, (np.ndarray, np.generic)) and found.dtype == output.dtype:
            is_shared = any(np.may_share_memory(found, x) for x in arrays)
            memory = Memory.UNKNOWN if is_shared else Memory.NEW
            return Template(text, memory, *_precedences(text, len(inputs)), given is numbers)
    return Template("", Memory.UNKNOWN)


def is_scalar(x: Variable) -> bool:
    """Whether x is a constant with no axes, which can be written as a number."""
    return x.constant is not None and not x.shape


@functools.lru_cache(1024)
def _function(text: str, count: int) -> Callable[..., object]:
    names = [f"x{i}" for i in range(count)]
    return eval(f"lambda {', '.join(names)}: {text.format(*names)}", {"np": np})


@functools.lru_cache(1024)
def _precedences(text: str, count: int) -> tuple[int, Sequence[int]]:
    if text in _OPERATORS:
        return _OPERATORS[text]
    # An operand that is a whole argument of a function never needs parentheses.
    others = re.sub(r"(?:(?<=[(\[])|(?<=, ))\{\d+\}(?=[,)\]])", "", text)
    in_operators = set(map(int, re.findall(r"\{(\d+)\}", others)))
    tree = ast.parse(text.format(*["x"] * count), mode="eval").body
    is_atom = isinstance(tree, (ast.Call, ast.Attribute, ast.Subscript, ast.Name))
    needed = [ATOM if i in in_operators else LOWEST for i in range(count)]
    return ATOM if is_atom else LOWEST, needed


def _from_forward(op: OpTraits, count: int) -> str:
    """The op's own `forward`, if that only returns an expression of NumPy and plain settings."""
    if isinstance(op.forward, np.ufunc):
        return f"np.{op.forward.__name__}({', '.join(f'{{{i}}}' for i in range(count))})"
    parameter_count, text = _returned_expression(type(op).forward)
    settings = {name: literal(getattr(op, name)) for name in re.findall(r"self\.(\w+)", text)}
    if parameter_count != count or not all(settings.values()):
        return ""
    settings = {name: f"({x})" if x[0] == "-" else x for name, x in settings.items()}
    return re.sub(r"self\.(\w+)", lambda found: settings[found[1]], text)


@functools.cache
def _returned_expression(forward: Callable[..., object]) -> tuple[int, str]:
    function = ast.parse(textwrap.dedent(inspect.getsource(forward))).body[0]
    assert isinstance(function, ast.FunctionDef)
    places = {x.arg: f"{{{i}}}" for i, x in enumerate(function.args.args[1:])}
    first = function.body[0]
    names = [node for node in ast.walk(first) if isinstance(node, ast.Name)]
    if not isinstance(first, ast.Return) or {x.id for x in names} - {"np", "self", *places}:
        return 0, ""
    for name in names:
        name.id = places.get(name.id, name.id)
    return len(places), ast.unparse(first).removeprefix("return ")


def literal(value: object) -> str:
    """Python that gives this value, or "" if there is no short way to write it."""
    if isinstance(value, np.ndarray):
        if value.size > 1 and _is_uniform(value):
            return f"np.full({value.shape}, {literal(value.flat[0])}, np.{value.dtype})"
        return f"np.array({_nested(value)}, np.{value.dtype})" if 0 < value.size <= 16 else ""
    if isinstance(value, (float, np.floating)):
        # A float32 gets the fewest digits that give it back.
        short = float(str(value))
        text = repr(short if type(value)(short) == value else float(value))
        return text.replace("inf", "np.inf").replace("nan", "np.nan")
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, np.dtype):
        return f"np.{value}"
    if type(value) is tuple:
        items = list(map(literal, value))
        return f"({', '.join(items)}{',' * (len(items) == 1)})" if all(items) else ""
    if value is None or type(value) in (int, bool, str):
        return repr(value)
    name = getattr(value, "__name__", "")
    return f"np.{name}" if name and getattr(np, name, None) is value else ""


def _is_uniform(array: Array) -> bool:
    bits = array.view(f"u{array.itemsize}")  # unlike the values, these tell 0.0 from -0.0
    return not any(array.strides) or bool((bits == bits.flat[0]).all())


def _nested(array: Array) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else literal(array[()])


def kernel_of(call: Call) -> Callable[..., Array | Sequence[Array]]:
    """A function that runs the op. It returns the one output, or a sequence of several."""
    op, count = call.op, len(call.outputs)

    def checked(*arrays: Array | None) -> Array | Sequence[Array]:
        found = call.run(*arrays)
        return found[0] if count == 1 else found

    def direct(*arrays: Array | None) -> Array | Sequence[Array]:
        result = compute(op, arrays)
        if type(result) is np.ndarray:
            return result
        found = call.arrays_in(result)
        return found[0] if count == 1 else found

    return direct if op._is_pure else checked


def description(op: OpTraits) -> str:
    """One line that says what a kernel computes. An ellipsis replaces a long setting."""
    if isinstance(op, OpaqueBackward):
        needed = [i for i, is_needed in enumerate(op.needed) if is_needed]
        return f"the gradients {needed} of {description(op.node.op)}, from (grad, inputs, out, …)"
    op = op._original
    settings = ", ".join(f"{name}={literal(x) or '…'}" for name, x in vars(op).items())
    return " ".join(f"{type(op).__name__}({settings})".split())
