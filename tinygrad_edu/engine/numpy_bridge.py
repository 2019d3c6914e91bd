"""NumPy's protocols, through which `np.tanh(t)` and `array @ t` are recorded like our own ops.

This is also why one rule gives derivatives of every order: a rule is written in NumPy, so on
Tensors its work lands in the graph. Nothing may drop out of the graph silently on the way.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ops.dtypes import Array
from ..ops.levels import read_only
from ..ops.registry import UFUNCS
from .methods import method
from .numpy_functions import INSPECTORS, NUMPY_FUNCTIONS
from .numpy_promotion import call_ufunc
from .tensor import Tensor
from .wrappers import raised

_signature = functools.cache(inspect.signature)


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    if self._is_recorded:
        raise TypeError(
            "making a NumPy array of a tensor that requires a gradient would cut it off the graph: "
            "join tensors with stack(), write them into np.zeros_like(x) and not into a plain "
            "array, or call .detach() or .numpy() if you mean to"
        )
    return np.array(read_only(self.numpy()), dtype=dtype, copy=copy)


@method
def __array_ufunc__(self: Tensor, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    if method == "__call__" and not kwargs and ufunc in UFUNCS:
        return call_ufunc(ufunc, args)
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if method == "at" and isinstance(args[0], Tensor):  # it would ignore "read-only"
        raise TypeError(f"NumPy's {name} cannot write to a tensor: assign with x[index] = ...")
    return _leave_to_numpy(name, getattr(ufunc, method), args, kwargs)


@method
def __array_function__(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    ours = NUMPY_FUNCTIONS.get(function)
    if ours is None or "out" in kwargs or not _accepts(ours, args, kwargs):
        return _leave_to_numpy(function.__name__, function, args, kwargs)
    result = ours(*args, **kwargs)
    return raised(result, self._kind) if isinstance(result, np.ndarray) else result


def _accepts(function: Callable[..., Any], args: Any, kwargs: Any) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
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
            options = f" with {', '.join(kwargs)}=" if kwargs else ""
            cure = "compose it from other ops, write an Op for it, or detach() the tensor"
            if "out" in kwargs:
                cure = "a plain array cannot hold it. Write a = a + x for a += x"
            raise TypeError(
                f"NumPy's {name}{options} is not supported for a tensor that requires a gradient: "
                + cure
            )
        return read_only(value._array)

    return function(*bare(args), **{key: bare(value) for key, value in kwargs.items()})
