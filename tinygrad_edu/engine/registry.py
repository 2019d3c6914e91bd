"""`@public`: the one declaration that gives an op or a function all its names."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .arguments import numpy_keywords
from .families import arity
from .methods import OpMethods
from .op import REGISTRY, Op, Operand

Function = Callable[..., Operand]
Declared = TypeVar("Declared", bound=Function)

FUNCTIONS: dict[str, Function] = {}  # tinygrad_edu.name(x)
METHODS: dict[str, Function] = {}  # x.name()
IN_PLACE: dict[str, Function] = {}  # x.name_()
UFUNCS: dict[np.ufunc, Function] = {}  # what NumPy's function does on a tensor

_COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"  # Python swaps their operands by itself


def public(
    *names: str,
    function: bool = True,
    method: bool = True,
    in_place: bool = False,
    operator: str = "",
    numpy: np.ufunc | None = None,
) -> Callable[[Declared], Declared]:
    """Declare a function, or an op without settings, under its own name or else under `names`.

    Args:
        function: whether it becomes `tinygrad_edu.name(x)`.
        method: whether it becomes `x.name()`.
        in_place: whether it becomes `x.name_()`, which writes the result into x.
        operator: the operator that calls it, such as "pow" for `__pow__` and `__rpow__`.
        numpy: the NumPy function that calls it when it is given a tensor.
    """

    def declare(declared: Declared) -> Declared:
        call: Any = declared() if isinstance(declared, type) else declared
        call = _as_function(call, *names[:1]) if isinstance(call, Op) else call
        if "dim" in call.__code__.co_varnames[: call.__code__.co_argcount]:
            call = numpy_keywords(call)
        for name in names or [call.__name__]:
            if function:
                FUNCTIONS[name] = call
            if method:
                METHODS[name] = call
                setattr(OpMethods, name, call)
            if in_place:
                IN_PLACE[name] = call
                setattr(OpMethods, f"{name}_", _in_place_method(name, call))
        if operator:
            _add_operator(operator, call)
        if numpy is not None:
            UFUNCS[numpy] = call
        return declared

    return declare


def _as_function(op: Op, name: str = "") -> Function:
    """A function that calls the op, with PyTorch's names for its one or two inputs."""

    def unary(input: Operand) -> Operand:
        return op(input)

    def binary(input: Operand, other: Operand) -> Operand:
        return op(input, other)

    call: Function = unary if arity(op) == 1 else binary
    call.__name__ = call.__qualname__ = name or op.name
    call.__doc__ = op.__doc__
    return call


def _in_place_method(name: str, function: Function) -> Function:
    @functools.wraps(function)
    def write(self: Operand, *args: object, **kwargs: object) -> Operand:
        return self._write_result(function(self, *args, **kwargs))

    write.__doc__ = f"`{name}`, with the result written to this tensor."
    return write


def _add_operator(name: str, function: Function) -> None:
    def operator(self: Operand, other: Operand) -> Operand:
        return NotImplemented if other is None or type(other) is str else function(self, other)

    def reflected(self: Operand, other: Operand) -> Operand:
        return NotImplemented if other is None or type(other) is str else function(other, self)

    is_unary = function.__code__.co_argcount == 1
    setattr(OpMethods, f"__{name}__", function if is_unary else operator)
    if not is_unary and name not in _COMPARISONS:
        setattr(OpMethods, f"__r{name}__", reflected)


def differentiable() -> list[type[Op]]:
    """The built-in ops that have a `backward`."""
    return [
        cls for cls in REGISTRY if Op.forward is not cls.forward and Op.backward is not cls.backward
    ]
