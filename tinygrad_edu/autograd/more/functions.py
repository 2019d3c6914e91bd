"""More ways to make a tensor, and PyTorch's names for dtypes."""

from collections.abc import Sequence
from math import e, inf, nan, pi
from typing import Any, Unpack

import numpy as np
from numpy import dtype, iinfo
from numpy.typing import DTypeLike

from ...ops import random
from ...ops.arithmetic import cast
from ...ops.device import check_device
from ...ops.dtypes import bool_, float32, float64, int32, int64, supported
from ..base import Size, sizes_or_values
from ..creation import Options, from_numpy, linspace, randn, tensor, zeros, zeros_like
from ..tensor import Tensor

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "Size",
    "as_tensor", "bernoulli", "dtype", "e", "empty", "empty_like", "finfo", "get_default_dtype",
    "iinfo", "inf", "int8", "int16", "is_floating_point", "is_tensor", "logspace",
    "nan", "normal", "numel", "pi", "randperm", "uint8",
]  # fmt: skip

int8, int16, uint8 = np.dtype(np.int8), np.dtype(np.int16), np.dtype(np.uint8)
empty, empty_like = zeros, zeros_like
bernoulli, is_floating_point, numel = Tensor.bernoulli, Tensor.is_floating_point, Tensor.numel


class _TensorType(type):
    """`LongTensor([1, 2])` takes values, and `LongTensor(2, 3)` sizes."""

    dtype: np.dtype[Any]

    def __call__(cls, *data: Any) -> Tensor:
        return from_numpy(sizes_or_values(data, cls.dtype))

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and value.dtype == cls.dtype


def _tensor_type(kind: str, dtype: DTypeLike) -> Any:
    return _TensorType(f"{kind}Tensor", (), {"dtype": dtype, "__doc__": f"A tensor of {dtype}."})


FloatTensor, DoubleTensor = _tensor_type("Float", float32), _tensor_type("Double", float64)
IntTensor, LongTensor = _tensor_type("Int", int32), _tensor_type("Long", int64)
ByteTensor, BoolTensor = _tensor_type("Byte", uint8), _tensor_type("Bool", bool_)


class finfo:
    """The limits of a float dtype, as Python numbers: `eps`, `max`, `min` and `tiny`."""

    def __init__(self, type: DTypeLike = float32) -> None:
        limits = np.finfo(supported(type))
        self.eps, self.tiny = float(limits.eps), float(limits.tiny)
        self.min, self.max, self.bits = float(limits.min), float(limits.max), limits.bits


def get_default_dtype() -> DTypeLike:
    """float32, which is what Python floats become."""
    return float32


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def as_tensor(data: Any, dtype: DTypeLike | None = None, device: Any = None) -> Tensor:
    """Like `tensor`, but a Tensor stays in its graph, and an array is shared as by `from_numpy`."""
    check_device(device)
    if isinstance(data, np.ndarray) and (dtype is None or data.dtype == dtype):
        return from_numpy(data)
    if isinstance(data, Tensor):
        return data if dtype is None else cast(data, dtype)
    return tensor(data, dtype=dtype)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the power of each of `linspace(start, end, steps)`."""
    exponents = linspace(start, end, steps, dtype=float64)
    return zeros(0).new_tensor(base**exponents, **options)


def randperm(
    n: int, *, generator: random.Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """The integers from 0 to n - 1, in a random order."""
    return tensor(random.generator(generator).permutation(np.arange(n)), **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: random.Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal draws, of the given size or else one for each mean and std. No gradient flows back."""
    if not np.all(std >= 0):
        raise ValueError(f"normal: std cannot be negative, but got {std}")
    shape = np.broadcast_shapes(np.shape(mean), np.shape(std)) if size is None else size
    like = next((x for x in (mean, std) if isinstance(x, Tensor)), zeros(0))
    return like.new_tensor(mean + std * randn(shape, generator=generator, dtype=float64), **options)
