"""NumPy's rules for dtypes. They hold among arrays, and the tensors that stand for arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..engine.arrays import refuse_subclass
from ..engine.copies import cast
from ..engine.dtypes import (
    DType,
    float32,
    float64,
    get_default_dtype,
    is_python_number,
    new_array,
)
from ..engine.interpreter import Tracer, behaves_as_array
from ..engine.op import Operand
from ..engine.registry import UFUNCS, Function


def only_arrays(operands: Iterable[Any]) -> bool:
    """Whether no ordinary Tensor is among them, which would bring PyTorch's rules."""
    return all(map(behaves_as_array, operands))


def call_ufunc(ufunc: np.ufunc, operands: Sequence[Any], ours: Function | None = None) -> Operand:
    """Our op for one of NumPy's elementwise functions, or `ours` for another library's."""
    dtypes = {getattr(x, "dtype", None) for x in operands if type(x) not in (int, float)}
    is_clear = dtypes in ({float32}, {float64}) and not any(
        isinstance(x, np.generic) for x in operands
    )
    if (ours or not is_clear) and only_arrays(operands):
        operands = list(map(_array_or_number, operands))
        given = [_python_type(x) if is_python_number(x) else x.dtype for x in operands]
        operands = list(map(_in, operands, ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))))
    return ours(*alike(*operands)) if ours else UFUNCS[ufunc](*operands)


def alike(*operands: Any) -> list[Operand]:
    """The operands as tensors and arrays: in one dtype, where NumPy's rules decide it."""
    if not only_arrays(operands):
        is_wide = any(getattr(x, "dtype", None) == float64 for x in operands)
        convert = np.asarray if is_wide else new_array
        return [x if hasattr(x, "shape") or np.isscalar(x) else convert(x) for x in operands]
    arrays = list(map(_array_or_number, operands))
    dtype = np.result_type(*(_python_type(x)() if is_python_number(x) else x.dtype for x in arrays))
    return [cast(x, dtype) if isinstance(x, Tracer) else np.asarray(x, dtype) for x in arrays]


def arrays_alike(*operands: Any) -> list[Operand]:
    """`alike`, for the functions to which a Python number is an array like any other."""
    if not only_arrays(operands):
        return list(map(as_array, alike(*operands)))
    arrays = list(map(as_array, operands))
    dtype = np.result_type(*(x.dtype for x in arrays))
    return [cast(x, dtype) for x in arrays]


def as_array(x: Any) -> Operand:
    """`np.asarray`, but a tensor stays."""
    refuse_subclass(x)
    return x if isinstance(x, Tracer) else np.asarray(x)


def floats(x: Any) -> Operand:
    """x as floats. An array's integers give float64, and an ordinary Tensor's float32."""
    x = as_array(x)
    return (
        x if x.dtype.kind == "f" else cast(x, float64 if only_arrays([x]) else get_default_dtype())
    )


def in_dtype(x: Operand, dtype: Any) -> Operand:
    """x as a `dtype=` argument wants it, which may be None."""
    return x if dtype is None else cast(x, dtype)


def _array_or_number(x: Any) -> Any:
    return x if type(x) in (int, float) else as_array(x)


def _python_type(x: Any) -> Any:
    return float if isinstance(x, Tracer) else type(x)


def _in(x: Any, dtype: DType) -> Any:
    """A Python number may stay: beside an array of that dtype, our ops give it the same."""
    return x if type(x) in (int, float) else cast(x, dtype)
