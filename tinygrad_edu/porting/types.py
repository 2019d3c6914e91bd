"""PyTorch's older ways to name a dtype or to make a tensor."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine.conversion import sizes_or_values
from ..engine.dtypes import (
    bool_,
    float32,
    float64,
    get_default_dtype,
    int32,
    int64,
    supported,
    uint8,
)
from ..engine.tensor import Tensor
from ..ops.creation import from_numpy

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "finfo",
    "is_tensor",
]  # fmt: skip


class _TensorType(type):
    """`LongTensor([1, 2])` takes values, and `LongTensor(2, 3)` sizes."""

    dtype: np.dtype[Any]

    def __call__(cls, *data: Any) -> Tensor:
        return from_numpy(sizes_or_values(data, cls.dtype))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype == cls.dtype


def _tensor_type(kind: str, dtype: DTypeLike) -> Any:
    return _TensorType(f"{kind}Tensor", (), {"dtype": dtype, "__doc__": f"A tensor of {dtype}."})


FloatTensor, DoubleTensor = _tensor_type("Float", float32), _tensor_type("Double", float64)
IntTensor, LongTensor = _tensor_type("Int", int32), _tensor_type("Long", int64)
ByteTensor, BoolTensor = _tensor_type("Byte", uint8), _tensor_type("Bool", bool_)


class finfo:
    """The limits of a float dtype, as Python numbers: `eps`, `max`, `min` and `tiny`."""

    def __init__(self, type: DTypeLike | None = None) -> None:
        limits = np.finfo(supported(get_default_dtype() if type is None else type))
        self.eps, self.tiny = float(limits.eps), float(limits.tiny)
        self.min, self.max, self.bits = float(limits.min), float(limits.max), limits.bits


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)
