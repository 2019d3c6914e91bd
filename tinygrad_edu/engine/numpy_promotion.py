"""NumPy's rules for dtypes. They hold among arrays, and the tensors that stand for arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..ops.copies import cast
from ..ops.dtypes import NUMBER_DTYPES, DType, float32, float64, new_array
from ..ops.levels import Followed
from ..ops.op import Operand
from ..ops.registry import UFUNCS


def is_python_number(x: Any) -> bool:
    """Whether x takes the dtype of the arrays that it meets."""
    return type(x) in NUMBER_DTYPES or getattr(x, "_is_python_float", False)


def only_arrays(operands: Iterable[Any]) -> bool:
    """Whether no ordinary Tensor is among them, which would bring PyTorch's rules."""
    return not any(isinstance(x, Followed) and not x._stands_for_array for x in operands)


def call_ufunc(ufunc: np.ufunc, operands: Sequence[Any]) -> Operand:
    """Our op for one of NumPy's elementwise functions."""
    dtypes = {getattr(x, "dtype", None) for x in operands if type(x) not in (int, float)}
    is_clear = dtypes in ({float32}, {float64}) and not any(
        isinstance(x, np.generic) for x in operands
    )
    if not is_clear and only_arrays(operands):
        operands = list(map(_as_array, operands))
        given = [_python_type(x) if is_python_number(x) else x.dtype for x in operands]
        operands = list(map(_in, operands, ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))))
    return UFUNCS[ufunc](*operands)


def alike(*operands: Any) -> list[Operand]:
    """The operands as tensors and arrays: in one dtype, where NumPy's rules decide it."""
    if not only_arrays(operands):
        return [x if hasattr(x, "shape") or np.isscalar(x) else new_array(x) for x in operands]
    arrays = list(map(_as_array, operands))
    dtype = np.result_type(*(_python_type(x)() if is_python_number(x) else x.dtype for x in arrays))
    return [cast(x, dtype) if isinstance(x, Followed) else np.asarray(x, dtype) for x in arrays]


def _as_array(x: Any) -> Any:
    return x if isinstance(x, Followed) or type(x) in (int, float) else np.asarray(x)


def _python_type(x: Any) -> Any:
    return float if isinstance(x, Followed) else type(x)


def _in(x: Any, dtype: DType) -> Any:
    """A Python number may stay: beside an array of that dtype, our ops give it the same."""
    return x if type(x) in (int, float) else cast(x, dtype)
