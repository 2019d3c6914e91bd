"""Users' ops. One is compiled only if its code provably depends on nothing but its arguments.

Any other, such as one that prints, counts its calls or draws random numbers, runs as it is.
"""

import builtins
import dis
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, pairwise
from types import CodeType, FunctionType

import numpy as np

from ..engine.higher_order import OpaqueBackward
from ..engine.traits import OpTraits, Saved, as_gradients, as_tuple
from ..engine.trees import leaves
from .graph import Unsupported
from .symbolic import Symbolic

_PURE_GLOBALS = np, math, Saved, abs, float, int, len, max, min, range, tuple
_PURE_ATTRIBUTES = {
    *(name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
    *(name for name in (*vars(math), *vars(Symbolic)) if not name.startswith("_")),
    *("where", "float32", "float64", "int32", "int64", "newaxis", "finfo", "eps", "tiny", "type"),
    "Saved",
} - {"flags"}
# Instructions that change something, or that could catch the exception of a symbolic array.
_EFFECTS = (
    "STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "STORE_SLICE", "DELETE_", "IMPORT_", "PUSH_EXC",
)  # fmt: skip


def pure_method(op: OpTraits, name: str) -> Callable[..., object]:
    """The op's `forward` or `backward`. Raise unless it reads only arguments and settings."""
    method = getattr(op, name)
    function = getattr(method, "__func__", None)
    if type(function) is not FunctionType or function.__closure__:
        raise Unsupported(f"{name} is not a plain method")
    settings = leaves([vars(op), function.__defaults__, function.__kwdefaults__])
    if not all(isinstance(x, int | float | str | np.number | None) for x in settings):
        raise Unsupported("a setting could change without being replaced")
    allowed = *_PURE_GLOBALS, sys.modules["tinygrad_edu"]  # for tg.Saved
    known = vars(builtins) | function.__globals__
    for code in _codes(function.__code__):
        for before, step in pairwise(dis.get_instructions(code)):
            if step.opname == "LOAD_GLOBAL":
                value = known.get(step.argval)
                is_pure = isinstance(value, np.ufunc) or any(value is x for x in allowed)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                is_library = step.argval in _PURE_ATTRIBUTES and not hasattr(op, step.argval)
                is_on_self = as_tuple(before.argval)[-1:] == function.__code__.co_varnames[:1]
                is_pure = step.argval in vars(op) if is_on_self else is_library
            else:
                is_pure = not step.opname.startswith(_EFFECTS)
            if not is_pure:
                raise Unsupported(f"{name} uses {step.argval}")
    return method


def _codes(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the lambdas and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def users_backward(op: OpaqueBackward, arrays: Sequence[Symbolic | None]) -> list[Symbolic]:
    """Run a `backward` that the tracer could not follow, and unbroadcast its gradients."""
    grad, inputs, out, saved = op._arguments_with(arrays)
    backward = pure_method(op.node.op._original, "backward")
    returned = as_gradients(backward(grad, out, *inputs, **(saved or {})))
    gradients = []
    for gradient, x in compress(zip(returned, inputs, strict=True), op.needed):
        gradient = gradient() if callable(gradient) else gradient
        padded_shape = (1,) * (gradient.ndim - x.ndim) + x.shape
        axes = tuple(axis for axis, size in enumerate(padded_shape) if size != gradient.shape[axis])
        total = gradient.sum(axes, np.float64) if axes else gradient
        gradients.append(total.reshape(x.shape))
    return gradients
