"""Type promotion: an op's inputs get one dtype, by PyTorch's rules, before any interpreter runs."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .arrays import Array, refuse_subclass
from .dtypes import (
    NUMBER_DTYPES,
    DType,
    bool_,
    float32,
    float64,
    get_default_dtype,
    is_python_number,
    new_array,
    supported,
)
from .interpreter import Tracer
from .mode import mode
from .sharing import SHARED, any_needs_grad, snapshot, with_snapshots
from .traits import OpTraits

_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def promote(op: OpTraits, inputs: Sequence[Any]) -> Sequence[Any]:
    """Return the inputs as tensors and arrays of the dtype in which `op` computes."""
    # This loop handles the usual case quickly: tensors of one float dtype, and Python numbers.
    dtype, has_numbers = None, False
    for x in inputs:
        if isinstance(x, Tracer):
            if dtype is None:
                dtype = x._value.dtype
            elif dtype is not x._value.dtype:
                return _promote_mixed(op, inputs)
            if x._view is not None:
                x._view.refresh(x)  # its base may have been written to
        elif type(x) is float or (type(x) is int and op.promotes != "floats"):
            has_numbers = True
        elif x is not None:
            return _promote_mixed(op, inputs)
    if dtype is not float32 and dtype is not float64:
        return _promote_mixed(op, inputs)
    if SHARED and mode.recording:
        inputs = with_snapshots(op, inputs)
    if has_numbers:
        inputs = list(inputs)
        for position, x in enumerate(inputs):  # a comprehension would slow down every call
            if type(x) in NUMBER_DTYPES:
                inputs[position] = np.array(x, dtype)
    return inputs


def _promote_mixed(op: OpTraits, inputs: Sequence[Any]) -> list[Any]:
    """`promote`, for any mix of tensors, arrays, lists and numbers."""
    has_tensors = any(isinstance(x, Tracer) for x in inputs)
    operands = [_operand(x, has_tensors) for x in inputs]
    is_recorded = mode.recording and any_needs_grad(inputs)
    positions, dtype = _to_convert(op, operands) if op.promotes != "none" else ((), None)
    for position, x in enumerate(operands):
        wanted = dtype if position in positions else None
        if isinstance(x, Tracer):
            if wanted is not None and x.dtype != wanted:
                operands[position] = x._cast(wanted)
        elif x is not None:
            # A list is converted directly, so that it does not pass through float32.
            given = inputs[position] if isinstance(inputs[position], list | tuple) else x
            array = _converted(op, given, wanted)
            is_users_array = is_recorded and array is inputs[position]
            operands[position] = snapshot(array) if is_users_array else array
    return list(with_snapshots(op, operands)) if SHARED and is_recorded else operands


def _to_convert(op: OpTraits, operands: Sequence[Any]) -> tuple[Collection[int], DType | None]:
    """The positions of the operands that get one dtype, and that dtype."""
    chosen = {i: x for i, x in enumerate(operands) if x is not None and i not in op.unpromoted}
    dtype = common_dtype(chosen.values())
    if op.promotes == "floats":
        return [i for i, x in chosen.items() if _dtype_of(x).kind == "f"], dtype
    if dtype.kind == "f" or op.promotes == "all":
        return chosen, dtype
    return (chosen, get_default_dtype()) if op.promotes == "to_float" else ((), None)


def _operand(x: Any, has_tensors: bool) -> Any:
    """x as a tensor, an array, a number or None. Beside a tensor, a NumPy scalar is a number."""
    if isinstance(x, Tracer):
        return x._current()
    if x is None or type(x) in NUMBER_DTYPES:
        return x
    if type(x) is np.ndarray:
        supported(x.dtype)
        return x
    refuse_subclass(x)
    return x.item() if has_tensors and isinstance(x, np.number | np.bool_) else new_array(x)


def _converted(op: OpTraits, x: Any, dtype: DType | None) -> Array:
    try:
        return np.asarray(x, dtype)
    except OverflowError:  # PyTorch would wrap around, so that -1 became 255
        raise OverflowError(
            f"{op.name}: {x} does not fit {dtype}: convert the tensor to a wider dtype first, "
            "with .long() or .double()"
        ) from None


def _dtype_of(x: Any) -> DType:
    return x.dtype if hasattr(x, "dtype") else NUMBER_DTYPES[type(x)]


def common_dtype(operands: Iterable[Any]) -> DType:
    """The dtype to which these tensors, arrays and Python numbers are promoted.

    Floats win over integers, and integers over booleans. Within each of those, an array with axes
    wins over a 0-d array, and a 0-d array over a number. In a tie the wider dtype wins. NumPy
    differs: there float32 * int64 is float64.
    """
    best, best_rank, has_arrays = bool_, (-1, -1), False
    for x in operands:
        is_number = is_python_number(x)
        dtype, has_arrays = _dtype_of(x), has_arrays or not is_number
        rank = (_KIND_RANK[dtype.kind], 0 if is_number else 2 if x.ndim else 1)
        if rank > best_rank:
            best, best_rank = dtype, rank
        elif rank == best_rank:
            best = np.promote_types(best, dtype)
    return get_default_dtype() if best_rank == (2, 0) and has_arrays else best
