"""Bringing an op's inputs to one dtype, by PyTorch's rules. It happens once, above all levels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .dtypes import (
    NUMBER_DTYPES,
    Array,
    DType,
    bool_,
    float32,
    float64,
    get_default_dtype,
    new_array,
    supported,
)
from .levels import Followed
from .mode import mode
from .sharing import SHARED, any_needs_grad, snapshot, with_snapshots
from .subclasses import refuse_subclass

if TYPE_CHECKING:
    from .op import Op

_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def promote(op: Op, inputs: Sequence[Any]) -> Sequence[Any]:
    """The inputs as tensors and arrays of the dtype that `op` is to compute in."""
    # The usual case is tensors of one kind of float, and perhaps Python numbers.
    dtype, has_numbers = None, False
    for x in inputs:
        if isinstance(x, Followed) and (dtype is None or dtype is x._value.dtype):
            dtype = x._value.dtype
            if x._view is not None:
                x._refresh()  # in case what it is a view of has been written to
        elif type(x) is float or (type(x) is int and op.promotes != "floats"):
            has_numbers = True
        elif x is not None:
            return promote_mixed(op, inputs)
    if dtype is not float32 and dtype is not float64:
        return promote_mixed(op, inputs)
    if SHARED and mode.recording:
        inputs = with_snapshots(op, inputs)
    if has_numbers:
        return [np.array(x, dtype) if type(x) in NUMBER_DTYPES else x for x in inputs]
    return inputs


def promote_mixed(op: Op, inputs: Sequence[Any]) -> list[Any]:
    """`promote`, for any mix of tensors, arrays, lists and numbers."""
    has_tensors = any(isinstance(x, Followed) for x in inputs)
    operands = [_operand(x, has_tensors) for x in inputs]
    is_recorded = mode.recording and any_needs_grad(inputs)
    meeting, dtype = _meeting(op, operands) if op.promotes != "none" else ((), None)
    for position, x in enumerate(operands):
        wanted = dtype if position in meeting else None
        if isinstance(x, Followed):
            operands[position] = x if wanted is None or x.dtype == wanted else x._cast(wanted)
        elif x is not None:
            given = inputs[position] if isinstance(inputs[position], list | tuple) else x
            array = _converted(op, given, wanted)  # from the list itself, not by way of float32
            is_kept = is_recorded and array is inputs[position]
            operands[position] = snapshot(array) if is_kept else array
    return list(with_snapshots(op, operands)) if SHARED and is_recorded else operands


def _meeting(op: Op, operands: Sequence[Any]) -> tuple[Collection[int], DType | None]:
    """The positions of the operands that are to have one dtype, and that dtype."""
    meeting = {i: x for i, x in enumerate(operands) if x is not None and i not in op.unpromoted}
    dtype = common_dtype(meeting.values())
    if op.promotes == "floats":
        return [i for i, x in meeting.items() if _dtype_of(x).kind == "f"], dtype
    if dtype.kind == "f" or op.promotes == "all":
        return meeting, dtype
    return (meeting, get_default_dtype()) if op.promotes == "to_float" else ((), None)


def _operand(x: Any, has_tensors: bool) -> Any:
    """A tensor, an array, a Python number or None. Beside a tensor, NumPy's scalars are numbers."""
    if isinstance(x, Followed):
        return x._current()
    if x is None or type(x) in NUMBER_DTYPES:
        return x
    if type(x) is np.ndarray:
        supported(x.dtype)
        return x
    refuse_subclass(x)
    return x.item() if has_tensors and isinstance(x, np.number | np.bool_) else new_array(x)


def _converted(op: Op, x: Any, dtype: DType | None) -> Array:
    try:
        return np.asarray(x, dtype)
    except OverflowError:  # PyTorch would wrap around, so that -1 became 255
        raise OverflowError(
            f"{op.name}: {x} does not fit {dtype}: convert the tensor to a wider dtype first, "
            "with .long() or .double()"
        ) from None


def _dtype_of(x: Any) -> DType:
    return x.dtype if hasattr(x, "dtype") else NUMBER_DTYPES[type(x)]


def common_dtype(operands: Any) -> DType:
    """The dtype in which tensors, arrays and Python numbers meet.

    Floats beat integers, which beat booleans. Within a kind, an array with axes beats a 0-d
    one, which beats a number, and only equals widen each other. NumPy differs: there
    float32 * int64 is float64.
    """
    best, best_rank, has_arrays = bool_, (-1, -1), False
    for x in operands:
        is_number = type(x) in NUMBER_DTYPES or getattr(x, "_is_python_float", False)
        dtype, has_arrays = _dtype_of(x), has_arrays or not is_number
        rank = (_KIND_RANK[dtype.kind], 0 if is_number else 2 if x.ndim else 1)
        if rank > best_rank:
            best, best_rank = dtype, rank
        elif rank == best_rank:
            best = np.promote_types(best, dtype)
    return get_default_dtype() if best_rank == (2, 0) and has_arrays else best
