"""NumPy's dtype promotion, which applies to arrays and to tensors that behave as arrays.

If any operand is an ordinary Tensor, PyTorch's promotion applies: see `engine/promotion.py`.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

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


def only_arrays(operands: Iterable[object]) -> bool:
    """Whether all the operands behave as arrays, so that NumPy's promotion applies."""
    return all(map(behaves_as_array, operands))


def call_ufunc(ufunc: np.ufunc, operands: Sequence[Operand], op: Function | None = None) -> Operand:
    """Run a ufunc as an op. For a ufunc from SciPy, the caller passes that `op`."""
    dtypes = {getattr(x, "dtype", None) for x in operands if type(x) not in (int, float)}
    has_scalar = any(isinstance(x, np.generic) for x in operands)
    promotions_agree = dtypes in ({float32}, {float64}) and not has_scalar
    if (op or not promotions_agree) and only_arrays(operands):
        operands = list(map(_array_or_number, operands))
        given = [_python_type(x) if is_python_number(x) else x.dtype for x in operands]
        resolved = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
        operands = list(map(_cast_unless_number, operands, resolved))
    return op(*promoted(*operands)) if op else UFUNCS[ufunc](*operands)


def promoted(*operands: Operand) -> list[Operand]:
    """Convert the operands to tensors or arrays. Under NumPy's promotion, they get one dtype."""
    if not only_arrays(operands):
        has_float64 = any(getattr(x, "dtype", None) == float64 for x in operands)
        convert = np.asarray if has_float64 else new_array
        return [x if hasattr(x, "shape") or np.isscalar(x) else convert(x) for x in operands]
    arrays = list(map(_array_or_number, operands))
    dtype = np.result_type(*(_python_type(x)() if is_python_number(x) else x.dtype for x in arrays))
    return [cast(x, dtype) if isinstance(x, Tracer) else np.asarray(x, dtype) for x in arrays]


def promoted_arrays(*operands: Operand) -> list[Operand]:
    """Like `promoted`, for functions such as `np.dot`, which turn Python numbers into arrays."""
    if not only_arrays(operands):
        return list(map(as_array, promoted(*operands)))
    arrays = list(map(as_array, operands))
    dtype = np.result_type(*(x.dtype for x in arrays))
    return [cast(x, dtype) for x in arrays]


def as_array(x: object) -> Operand:
    """Like `np.asarray`, but a tensor is returned unchanged."""
    refuse_subclass(x)
    return x if isinstance(x, Tracer) else np.asarray(x)


def as_floats(x: Operand) -> Operand:
    """Convert integers to floats: float64 for an array, and the default dtype for a Tensor."""
    x = as_array(x)
    if x.dtype.kind == "f":
        return x
    return cast(x, float64 if behaves_as_array(x) else get_default_dtype())


def in_dtype(x: Operand, dtype: DTypeLike | None) -> Operand:
    """Apply a `dtype=` argument. If that is None, x keeps its dtype."""
    return x if dtype is None else cast(x, dtype)


def _array_or_number(x: object) -> Operand:
    return x if type(x) in (int, float) else as_array(x)


def _python_type(x: object) -> type:
    return float if isinstance(x, Tracer) else type(x)


def _cast_unless_number(x: Operand, dtype: DType) -> Operand:
    """A Python number needs no cast, because an op gives it the dtype of its other input."""
    return x if type(x) in (int, float) else cast(x, dtype)
