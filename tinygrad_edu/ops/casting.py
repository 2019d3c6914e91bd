"""Converting a tensor to another dtype, or copying it into contiguous memory."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arguments import check_device
from ..engine.copies import Clone, cast, clone
from ..engine.registry import public
from ..engine.tensor import Tensor

public(numpy=np.positive)(Clone)

# PyTorch's name for each dtype, as in `x.long()` and `LongTensor`.
_DTYPES = {"float": "f4", "double": "f8", "byte": "u1", "int": "i4", "long": "i8", "bool": "?"}


@public(function=False)
def to(
    input: Tensor,
    device: Tensor | DTypeLike | None = None,
    dtype: DTypeLike | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """Cast, as in `to(dtype)`, `to("cpu", dtype)` or `to(other)`. `non_blocking` has no effect.

    Example:

        >>> tg.tensor([1.5, 2.5]).to(tg.int64)
        tensor([1, 2])
    """
    dtype = requested_dtype(device, dtype)
    result = input if dtype is None else cast(input, dtype)
    return clone(input) if copy and result is input else result


def requested_dtype(device: Tensor | DTypeLike | None, dtype: DTypeLike | None) -> DTypeLike | None:
    """The dtype that the arguments of a `to` ask for. The first may be a device or a dtype."""
    if isinstance(device, Tensor):
        return device.dtype
    if not isinstance(device, str | int | None):
        return device
    check_device(device)
    return dtype


def _declare_cast(name: str, dtype: DTypeLike) -> None:
    def convert(input: Tensor) -> Tensor:
        return cast(input, dtype)

    convert.__doc__ = f"Cast to {np.dtype(dtype)}."
    public(name, function=False)(convert)


for _name, _dtype in _DTYPES.items():
    _declare_cast(_name, _dtype)


@public("type", function=False)
def _type(input: Tensor, dtype: DTypeLike | None = None) -> Any:
    """Cast, as `type(float32)` or `type(FloatTensor)`. `type()` gives PyTorch's name for it."""
    if dtype is None:
        names = _DTYPES | {"char": "i1", "short": "i2"}
        return next(f"torch.{n.title()}Tensor" for n, code in names.items() if input.dtype == code)
    return cast(input, dtype)


@public(function=False)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Cast to the dtype of `other`."""
    return cast(input, other.dtype)


@public(function=False)
def cpu(input: Tensor) -> Tensor:
    """Return this tensor, because every tensor is on the CPU."""
    return input


@public(function=False)
def contiguous(input: Tensor) -> Tensor:
    """Return this tensor if its memory is contiguous, and otherwise a contiguous copy."""
    return input if input.is_contiguous() else clone(input)
