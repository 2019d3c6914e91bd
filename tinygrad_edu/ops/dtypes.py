"""The dtypes, and PyTorch's rules for the dtype in which mixed operands meet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
bool_: DType = np.dtype(np.bool_)

NUMBER_DTYPES: dict[type, DType] = {bool: bool_, int: int64, float: float32}
_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def supported(dtype: DTypeLike) -> DType:
    """Return `dtype` as a NumPy dtype, or raise if a tensor cannot hold it."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biu" and dtype not in (float32, float64):
        raise TypeError(
            f"a tensor holds float32, float64, integers or booleans, but got {dtype}: "
            "convert the data to one of these first"
        )
    return dtype


@np.errstate(all="ignore")  # like PyTorch, turn 1e300 into float32's inf with no warning
def new_array(data: Any, dtype: DTypeLike | None = None) -> Array:
    """Copy `data` into a new array. Python floats make float32; arrays keep their dtype."""
    array = np.array(data, dtype=dtype, order="C")
    supported(array.dtype)
    if dtype is None and array.dtype == float64 and not _holds_float64(data):
        return array.astype(float32)
    return array


def _holds_float64(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(_holds_float64(item) for item in data if type(item) is not float)
    return hasattr(data, "dtype") and data.dtype == float64


def common_dtype(operands: Sequence[Any]) -> DType:
    """The dtype in which arrays and Python numbers meet.

    Floats beat integers, which beat booleans. Within a kind, an array with axes beats a 0-d
    one, which beats a number, and only equals widen each other. NumPy differs: there
    float32 * int64 is float64.
    """
    best, best_rank = bool_, (-1, -1)
    for operand in operands:
        if isinstance(operand, np.ndarray):
            dtype, weight = operand.dtype, 2 if operand.ndim else 1
        else:
            dtype, weight = NUMBER_DTYPES[type(operand)], 0
        rank = (_KIND_RANK[dtype.kind], weight)
        if rank > best_rank:
            best, best_rank = dtype, rank
        elif rank == best_rank:
            best = np.promote_types(best, dtype)
    return best
