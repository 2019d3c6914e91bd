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
from .base import TensorBase
from .numpy_functions import FUNCTIONS, INSPECTORS, UFUNCS
from .writes import read_only

_signature = functools.cache(inspect.signature)


class NumPyProtocols(TensorBase):
    """How a `Tensor` behaves when it is handed to NumPy."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self._is_recorded:
            raise TypeError(
                "making a NumPy array of a tensor that requires a gradient would cut it off the "
                "graph: join tensors with stack(), or call .detach() or .numpy() if you mean to"
            )
        return np.array(read_only(self._array), dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and ufunc in UFUNCS:
            return UFUNCS[ufunc](*args)
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if method == "at" and isinstance(args[0], TensorBase):  # it would ignore "read-only"
            raise TypeError(f"NumPy's {name} cannot write to a tensor: assign with x[index] = ...")
        return _leave_to_numpy(name, getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        ours = FUNCTIONS.get(function)
        if ours is None or "out" in kwargs or not _accepts(ours, args, kwargs):
            return _leave_to_numpy(function.__name__, function, args, kwargs)
        result = ours(*args, **kwargs)
        return self._wrap(result) if isinstance(result, np.ndarray) else result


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
        if not isinstance(value, TensorBase):
            return value
        if value._is_recorded and function not in INSPECTORS:
            options = f" with {', '.join(kwargs)}=" if kwargs else ""
            raise TypeError(
                f"NumPy's {name}{options} is not supported for a tensor that requires a gradient: "
                "compose it from other ops, write an Op for it, or detach() the tensor"
            )
        return read_only(value._array)

    return function(*bare(args), **{key: bare(value) for key, value in kwargs.items()})
