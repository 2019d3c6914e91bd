"""`@public`: the one declaration that gives an op or a function its names."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .axes import numpy_keywords
from .families import arity
from .op import Op, Operand
from .traits import REGISTRY

Function = Callable[..., Operand]
Declared = TypeVar("Declared", bound=Function)

FUNCTIONS: dict[str, Function] = {}  # tinygrad_edu.name(x)
METHODS: dict[str, Function] = {}  # x.name()
IN_PLACE: dict[str, Function] = {}  # x.name_()
UFUNCS: dict[np.ufunc, Function] = {}  # what NumPy's function does on a tensor


def public(
    *names: str,
    function: bool = True,
    method: bool = True,
    in_place: bool = False,
    numpy: np.ufunc | None = None,
) -> Callable[[Declared], Declared]:
    """Declare a function, or an op without settings, under its own name or else under `names`.

    `make generated` then writes the names into the stubs, for editors and mypy.
    """

    def declare(declared: Declared) -> Declared:
        call: Any = declared() if isinstance(declared, type) else declared
        call = _calling(call, *names[:1]) if isinstance(call, Op) else call
        if "dim" in call.__code__.co_varnames[: call.__code__.co_argcount]:
            call = numpy_keywords(call)
        for name in names or [call.__name__]:
            for table, wanted in ((FUNCTIONS, function), (METHODS, method), (IN_PLACE, in_place)):
                if wanted:
                    table[name] = call
        if numpy is not None:
            UFUNCS[numpy] = call
        return declared

    return declare


def _calling(op: Op, name: str = "") -> Any:
    """A function with PyTorch's names for the op's one input or two."""

    def unary(input: Operand) -> Operand:
        return op(input)

    def binary(input: Operand, other: Operand) -> Operand:
        return op(input, other)

    call = {1: unary, 2: binary}[arity(op)]
    call.__name__ = call.__qualname__ = name or op.name
    call.__doc__ = op.__doc__
    return call


def differentiable() -> list[type[Op]]:
    """The built-in ops that have a gradient rule."""
    return [
        cls for cls in REGISTRY if Op.forward is not cls.forward and Op.backward is not cls.backward
    ]
