"""How one op is written in a program: as NumPy if that is one expression, and else as a call."""

import ast
import copy
import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.errors import GraphError
from ..engine.higher_order import OpaqueBackward
from ..engine.op import compute
from ..engine.traits import OpTraits, output_and_saved
from ..engine.trees import map_plain

_NUMBERS = np.ndarray | np.generic | float


def spelled(
    op: OpTraits, inputs: Sequence[Any], arrays: Sequence[Any], result: Any
) -> tuple[str, bool]:
    """An expression with {0}, {1} … for the inputs, or "". And whether constants may be bare."""
    if not op._is_pure or not isinstance(result, np.ndarray):
        return "", False
    template = (
        op.numpy_source(*arrays) if hasattr(op, "numpy_source") else _from_forward(op, len(arrays))
    )
    numbers = [
        array.item() if x and x.constant is not None and not x.shape else array
        for x, array in zip(inputs, arrays)
    ]
    for given in (numbers, arrays) if template else ():
        try:
            found = _function(template, len(arrays))(*given)
        except (AttributeError, TypeError, OverflowError):  # a bare number is no array
            continue
        if getattr(found, "dtype", None) == result.dtype and found.shape == result.shape:
            return template, given is numbers
    return "", False


@functools.lru_cache(1024)
def _function(template: str, count: int) -> Callable[..., Any]:
    names = [f"x{i}" for i in range(count)]
    return eval(f"lambda {', '.join(names)}: {template.format(*names)}", {"np": np})


def _from_forward(op: OpTraits, count: int) -> str:
    """The op's own `forward`, if that only returns an expression in NumPy and plain settings."""
    if isinstance(op.forward, np.ufunc):
        return f"np.{op.forward.__name__}({_places(count)})"
    parameters, text = _expression(type(op).forward)
    settings = {name: literal(getattr(op, name)) for name in re.findall(r"self\.(\w+)", text)}
    if len(parameters) != count or not all(settings.values()):
        return ""
    text = re.sub(r"self\.(\w+)", lambda found: f"({settings[found[1]]})", text)
    return text.format_map({name: f"{{{i}}}" for i, name in enumerate(parameters)})


@functools.cache
def _expression(forward: Any) -> tuple[list[str], str]:
    function: Any = ast.parse(textwrap.dedent(inspect.getsource(forward))).body[0]
    parameters, first = [x.arg for x in function.args.args[1:]], function.body[0]
    names = [node for node in ast.walk(first) if isinstance(node, ast.Name)]
    if not isinstance(first, ast.Return) or {x.id for x in names} - {"np", "self", *parameters}:
        return [], ""
    for name in names:
        name.id = f"{{{name.id}}}" if name.id in parameters else name.id
    return parameters, ast.unparse(first).removeprefix("return ")


def literal(value: Any) -> str:
    """Python that gives this value, or "" if there is no short way to write it."""
    if isinstance(value, np.ndarray):
        if value.size > 1 and value.tobytes() == value.flat[0].tobytes() * value.size:
            return f"np.full({value.shape}, {literal(value.flat[0])}, np.{value.dtype})"
        written = re.sub(r"inf|nan", r"np.\g<0>", str(map_plain(_plain, _nested(value))))
        return f"np.array({written}, np.{value.dtype})" if 0 < value.size <= 16 else ""
    if isinstance(value, float | np.generic):
        return re.sub(r"inf|nan", r"np.\g<0>", repr(_plain(value)))
    if isinstance(value, np.dtype):
        return f"np.{value}"
    if isinstance(value, tuple) and not hasattr(value, "_make"):
        items = list(map(literal, value))
        return f"({', '.join(items)}{',' * (len(items) == 1)})" if all(items) else ""
    if getattr(np, getattr(value, "__name__", ""), literal) is value:
        return f"np.{value.__name__}"
    return repr(value) if isinstance(value, int | str | None) else ""


def _nested(array: Any) -> Any:
    return [] if array.size > 16 else list(map(_nested, array)) if array.ndim else array[()]


def _plain(number: Any) -> Any:
    """A float32 gets the fewest digits that give it back."""
    return float(str(number)) if isinstance(number, float | np.floating) else number.item()


def values_in(result: Any) -> list[Any]:
    """The numbers in what `forward` returned: its outputs, and then what it saved."""
    return [x for x in _parts(result) if isinstance(x, _NUMBERS)]


def _parts(result: Any) -> list[Any]:
    found: list[Any] = []
    map_plain(found.append, output_and_saved(result))
    return found


def kernel_of(
    op: OpTraits, inputs: Sequence[Any], result: Any
) -> tuple[Callable[..., Any], str, str]:
    """For any other op: a function, what it stands for, and the template of its arguments."""
    op = copy.copy(op)  # its settings may change
    layout, is_one = _layout(result), len(values_in(result)) == 1
    inner = (op.node.op if isinstance(op, OpaqueBackward) else op)._original

    def plain(*arrays: Any) -> Any:
        return compute(op, arrays)

    def checked(*arrays: Any) -> Any:
        found = compute(op, arrays)
        if not op._is_pure and _layout(found) != layout:
            raise GraphError(
                f"program: {op.name} gave other shapes than when it was traced, or saved other "
                "things than arrays. Keep the shapes, and choose with where(mask, x, 0)."
            )
        values = list(map(np.asarray, values_in(found)))
        return values[0] if is_one else values

    meaning = f"{type(inner).__name__}({_settings(inner)})"
    if isinstance(op, OpaqueBackward):
        needed = [i for i, is_needed in enumerate(op.needed) if is_needed]
        meaning = f"the rule of {meaning}, from (grad, inputs, out, …) to the gradients {needed}"
    is_plain = op._is_pure and type(result) is np.ndarray
    return (plain if is_plain else checked), meaning, _places(len(inputs))


def _places(count: int) -> str:
    return ", ".join(f"{{{i}}}" for i in range(count))


def _layout(result: Any) -> list[Any]:
    return [(np.shape(x), type(x)) if isinstance(x, _NUMBERS) else x for x in _parts(result)]


def _settings(op: OpTraits) -> str:
    """An ellipsis stands for what cannot be written briefly."""
    return ", ".join(f"{name}={literal(value) or '…'}" for name, value in vars(op).items())
