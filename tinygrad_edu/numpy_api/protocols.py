"""NumPy's protocols, through which `np.tanh(t)` and `array @ t` are recorded like our own ops.

This is also why one backward function gives derivatives of every order. It is written in NumPy, so
when it is given tensors, its work is recorded too. A call that cannot be recorded raises an error
if it would lose a gradient.
"""

import functools
import inspect
import sys
import traceback
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arrays import Array, read_only, refuse_subclass
from ..engine.conversion import NUMPY_PROTOCOLS
from ..engine.graph import wrapped
from ..engine.registry import UFUNCS, Function
from ..engine.tensor import Tensor
from ..engine.trees import leaves
from . import (
    creation,
    elementwise,
    joining,
    linalg,
    products,
    queries,
    reductions,
    selecting,
    shapes,
    signals,
)
from .elementwise import SPECIAL
from .promotion import call_ufunc
from .queries import VALUE_QUERIES

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

# An entry of a table returns NotImplemented for a form of the call that it does not support.
SUBJECTS = (
    elementwise,
    reductions,
    products,
    linalg,
    shapes,
    joining,
    selecting,
    creation,
    queries,
    signals,
)
NUMPY_FUNCTIONS = {key: entry for subject in SUBJECTS for key, entry in subject.TABLE.items()}


def _to_array(tensor: Tensor, dtype: DTypeLike | None, copy: bool | None) -> Array:
    if tensor._is_recorded and np.dtype(dtype).kind in "biu":  # integers have no gradient
        return tensor._array.astype(dtype)
    if tensor._is_traced:
        _refuse_scipy()
    if tensor._is_recorded:
        raise TypeError(
            "making a NumPy array of a tensor that requires a gradient would cut it off the graph: "
            "join tensors with stack(), write them into np.zeros_like(x) and not into a plain "
            "array, or call .detach() or .numpy() if you mean to"
        )
    return np.array(read_only(tensor._read()), dtype=dtype, copy=copy)


_LIBRARY_MODULES = __name__, "tinygrad_edu.engine.conversion", "numpy", "scipy"


def _refuse_scipy() -> None:
    """If SciPy is asking for the raw array, raise an error that says what to use in its place."""
    stack = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    callers = list(takewhile(lambda name: name.startswith(_LIBRARY_MODULES), stack))
    if any(name.startswith("scipy.stats") for name in callers):
        raise TypeError(
            "scipy.stats needs plain arrays, but this tensor is traced: use "
            "tinygrad_edu.distributions, or write the density with NumPy and scipy.special"
        )
    if any(name.startswith("scipy") for name in callers):
        raise TypeError(
            "this SciPy function needs plain arrays, but this tensor is traced: use "
            "np.linalg, tinygrad_edu's logsumexp, softmax and linalg, or an Op of your own"
        )


def _call_ufunc(tensor: Tensor, ufunc: np.ufunc, method: str, args: Args, kwargs: Kwargs) -> Any:
    name = ufunc.__name__
    if method == "__call__":
        if not kwargs and ufunc in UFUNCS:
            return call_ufunc(ufunc, args)
        is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is ufunc
        if not kwargs and is_scipys and name in SPECIAL:
            return call_ufunc(ufunc, args, SPECIAL[name])
        return _leave_to_numpy(name, ufunc, args, kwargs)
    if method == "at" and isinstance(args[0], Tensor):  # it writes even to read-only arrays
        raise TypeError(f"NumPy's {name}.at cannot write to a tensor: assign with x[index] = ...")
    return _call(tensor, f"{name}.{method}", getattr(ufunc, method), args, kwargs)


def _call_function(tensor: Tensor, function: Function, args: Args, kwargs: Kwargs) -> Any:
    if function in VALUE_QUERIES:
        tensors = (x for x in leaves((args, kwargs)) if isinstance(x, Tensor))
        if all(x._is_concrete for x in tensors):
            return _leave_to_numpy(function.__name__, function, args, kwargs)
    return _call(tensor, function.__name__, function, args, kwargs)


def _call(x: Tensor, name: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Run a NumPy function through its entry in the tables, if that supports the arguments."""
    entry = NUMPY_FUNCTIONS.get(function)
    for argument in leaves((args, kwargs)) if entry else ():
        refuse_subclass(argument)
    given = {key: value for key, value in kwargs.items() if key != "out" or value is not None}
    result = NotImplemented
    if entry and _accepts(entry, len(args), *given):
        result = entry(*args, **given)
    if result is NotImplemented:
        return _leave_to_numpy(name, function, args, kwargs)
    return wrapped(result, x._result_class) if isinstance(result, np.ndarray) else result


@functools.cache
def _accepts(function: Function, count: int, *keywords: str) -> bool:
    """Whether the function takes `count` positional arguments and these keywords."""
    try:
        inspect.signature(function).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _leave_to_numpy(name: str, function: Function, args: Args, kwargs: Kwargs) -> Any:
    """Run a call that we cannot record on the raw arrays, provided that no gradient is lost."""

    def raw(value: object) -> Any:
        if isinstance(value, list | tuple):
            return list(map(raw, value)) if isinstance(value, list) else tuple(map(raw, value))
        if not isinstance(value, Tensor):
            return value
        if value._is_recorded and function not in VALUE_QUERIES:
            _refuse_scipy()
            options = f" with {', '.join(kwargs)}=" if kwargs else ""
            advice = "compose it from other ops, write an Op for it, or detach() the tensor"
            if function in NUMPY_FUNCTIONS:
                options, advice = options or " in this form", f"call it in another way, {advice}"
            if kwargs.get("out") is not None:
                advice = "a plain array cannot hold a gradient. Write a = a + x for a += x"
            raise TypeError(
                f"NumPy's {name}{options} is not supported for a tensor that requires a gradient: "
                + advice
            )
        return read_only(value._array)

    return function(*raw(args), **{key: raw(value) for key, value in kwargs.items()})


NUMPY_PROTOCOLS.update(
    __array__=_to_array, __array_ufunc__=_call_ufunc, __array_function__=_call_function
)
