"""The dtypes that a tensor can hold."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, refuse_masked

__all__ = [
    "float32", "float64", "get_default_dtype", "int8", "int16", "int32", "int64",
    "set_default_dtype", "uint8",
]  # fmt: skip

DType = np.dtype[Any]

float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
int8: DType = np.dtype(np.int8)
uint8: DType = np.dtype(np.uint8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
bool_: DType = np.dtype(np.bool_)

NUMBER_DTYPES: dict[type, DType] = {bool: bool_, int: int64, float: float32}


def get_default_dtype() -> DType:
    """The dtype of Python floats, new tensors and new layers. It is float32 unless it was set."""
    return NUMBER_DTYPES[float]


def set_default_dtype(d: DType) -> None:
    """Make float32 or float64 the default from now on, in all threads."""
    if d not in (float32, float64):
        raise TypeError(f"the default dtype must be float32 or float64, but got {d}")
    NUMBER_DTYPES[float] = np.dtype(d)


def is_python_number(x: object) -> bool:
    """Whether x behaves as a Python number, which takes the dtype of the arrays it is used with.

    A Python float that is an argument of a transform becomes a tracer, and keeps this behaviour.
    """
    return type(x) in NUMBER_DTYPES or getattr(x, "_is_python_float", False)


def keep_python_float(result: Any, *operands: object) -> Any:
    """Mark a tracer as a Python float, if it was made from Python numbers alone."""
    if result.dtype.kind == "f" and all(map(is_python_number, operands)):
        result._is_python_float = True
    return result


def supported(dtype: DTypeLike) -> DType:
    """Return `dtype` as a NumPy dtype, or raise if a tensor cannot hold it."""
    dtype = int64 if dtype is int else np.dtype(dtype)
    if dtype.kind not in "biu" and dtype not in (float32, float64):
        raise TypeError(
            f"a tensor holds float32, float64, integers or booleans, but got {dtype}: "
            "convert the data to one of these first"
        )
    return dtype


@np.errstate(all="ignore")  # like PyTorch, turn 1e300 into float32's inf with no warning
def new_array(data: Any, dtype: DTypeLike | None = None) -> Array:
    """Copy `data` into a new array. Python floats make float32; arrays keep their dtype."""
    refuse_masked(data)
    array = np.array(data, dtype=int64 if dtype is int else dtype, order="C")
    supported(array.dtype)
    if dtype is None and array.dtype == float64 and not _holds(data, float64):
        return array.astype(get_default_dtype(), copy=False)
    if dtype is None and array.dtype == int32 and not _holds(data, int32):
        return array.astype(int64)  # in a browser, NumPy makes int32 of Python's integers
    return array


def _holds(data: Any, dtype: DType) -> bool:
    if isinstance(data, list | tuple):
        return any(_holds(item, dtype) for item in data if type(item) is not float)
    return hasattr(data, "dtype") and data.dtype == dtype
