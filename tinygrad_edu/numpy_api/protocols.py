"""NumPy's protocols, through which `np.tanh(t)` and `array @ t` are recorded like our own ops.

This is also why one rule gives derivatives of every order: a rule is written in NumPy, so on
Tensors its work lands in the graph. Nothing may drop out of the graph silently on the way.
"""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from ..engine.arrays import Array, read_only, refuse_subclass
from ..engine.conversion import NUMPY_PROTOCOLS
from ..engine.graph import wrapped
from ..engine.registry import UFUNCS
from ..engine.tensor import Tensor
from ..engine.trees import leaves
from . import elementwise, joining, linalg, making, picking, products, questions, reductions, shapes
from .elementwise import SPECIAL
from .promotion import call_ufunc
from .questions import INSPECTORS

# An entry returns NotImplemented for a form of the call that it does not support.
SUBJECTS = elementwise, reductions, products, linalg, shapes, joining, picking, making, questions
NUMPY_FUNCTIONS = {key: ours for subject in SUBJECTS for key, ours in subject.TABLE.items()}


def _to_array(tensor: Tensor, dtype: Any, copy: bool | None) -> Array:
    if tensor._is_recorded and np.dtype(dtype).kind in "biu":  # these carry no gradient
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


_INSIDE_THE_CALL = __name__, "tinygrad_edu.engine.conversion", "numpy", "scipy"


def _refuse_scipy() -> None:
    """If it is SciPy that wants the plain array, say what to use in its place."""
    stack = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    callers = list(takewhile(lambda name: name.startswith(_INSIDE_THE_CALL), stack))
    if any(name.startswith("scipy.stats") for name in callers):
        raise TypeError(
            "scipy.stats needs plain arrays, so it cannot follow this tensor: use "
            "tinygrad_edu.distributions, or write the density with NumPy and scipy.special"
        )
    if any(name.startswith("scipy") for name in callers):
        raise TypeError(
            "this SciPy function needs plain arrays, so it cannot follow this tensor: use "
            "np.linalg, tinygrad_edu's logsumexp, softmax and linalg, or an Op of your own"
        )


def _call_ufunc(tensor: Tensor, ufunc: np.ufunc, method: str, args: Any, kwargs: Any) -> Any:
    name = ufunc.__name__
    if method == "__call__":
        if not kwargs and ufunc in UFUNCS:
            return call_ufunc(ufunc, args)
        is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is ufunc
        if not kwargs and is_scipys and name in SPECIAL:
            return call_ufunc(ufunc, args, SPECIAL[name])
        return _leave_to_numpy(name, ufunc, args, kwargs)
    if method == "at" and isinstance(args[0], Tensor):  # it would ignore "read-only"
        raise TypeError(f"NumPy's {name}.at cannot write to a tensor: assign with x[index] = ...")
    return _call(tensor, f"{name}.{method}", getattr(ufunc, method), args, kwargs)


def _call_function(tensor: Tensor, function: Any, args: Any, kwargs: Any) -> Any:
    if function in INSPECTORS:
        tensors = (x for x in leaves((args, kwargs)) if isinstance(x, Tensor))
        if all(x._is_concrete for x in tensors):
            return _leave_to_numpy(function.__name__, function, args, kwargs)
    return _call(tensor, function.__name__, function, args, kwargs)


def _call(x: Tensor, name: str, function: Any, args: Any, kwargs: Any) -> Any:
    ours = NUMPY_FUNCTIONS.get(function)
    for argument in leaves((args, kwargs)) if ours else ():
        refuse_subclass(argument)
    given = {key: value for key, value in kwargs.items() if key != "out" or value is not None}
    result = ours(*args, **given) if ours and _accepts(ours, len(args), *given) else NotImplemented
    if result is NotImplemented:
        return _leave_to_numpy(name, function, args, kwargs)
    return wrapped(result, x._result_class) if isinstance(result, np.ndarray) else result


@functools.cache
def _accepts(function: Callable[..., Any], count: int, *keywords: str) -> bool:
    try:
        inspect.signature(function).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _leave_to_numpy(name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Run a call that we cannot record on the bare arrays, provided that no gradient is lost."""

    def bare(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(bare, value)) if isinstance(value, list) else tuple(map(bare, value))
        if not isinstance(value, Tensor):
            return value
        if value._is_recorded and function not in INSPECTORS:
            _refuse_scipy()
            options = f" with {', '.join(kwargs)}=" if kwargs else ""
            cure = "compose it from other ops, write an Op for it, or detach() the tensor"
            if function in NUMPY_FUNCTIONS:
                options, cure = options or " in this form", f"call it in another way, {cure}"
            if kwargs.get("out") is not None:
                cure = "a plain array cannot hold it. Write a = a + x for a += x"
            raise TypeError(
                f"NumPy's {name}{options} is not supported for a tensor that requires a gradient: "
                + cure
            )
        return read_only(value._array)

    return function(*bare(args), **{key: bare(value) for key, value in kwargs.items()})


NUMPY_PROTOCOLS.update(
    __array__=_to_array, __array_ufunc__=_call_ufunc, __array_function__=_call_function
)
