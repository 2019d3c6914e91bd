"""Making tensors. Each function takes `dtype`, `device` and `requires_grad` as keywords."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ..ops import random
from ..ops.axes import integers
from ..ops.device import check_device
from ..ops.dtypes import Array, float32, int64, new_array, supported
from .base import copied_values
from .tensor import Tensor


class Options(TypedDict, total=False):
    """The keywords that these functions share."""

    dtype: DTypeLike | None
    device: str | None
    requires_grad: bool


def _dtype(options: Options, default: DTypeLike = float32) -> Any:
    chosen = options.get("dtype")
    return supported(default if chosen is None else chosen)


def _leaf(array: Any, options: Options) -> Tensor:
    if unknown := set(options) - Options.__optional_keys__:
        raise TypeError(f"got {sorted(unknown)}, but only dtype, device and requires_grad exist")
    check_device(options.get("device"))
    return Tensor._wrap(np.asarray(array)).requires_grad_(options.get("requires_grad", False))


def _like(input: Tensor, options: Options) -> Options:
    return {**options, "dtype": _dtype(options, input.dtype)}


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`, outside any graph. Python floats make float32; arrays keep their dtype."""
    return _leaf(copied_values(data, options.get("dtype")), options)


def from_numpy(array: Array) -> Tensor:
    """A tensor that shares the array's memory.

    A write to the array goes unseen, and can make a pending gradient wrong.
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an array, but got {type(array).__name__}")
    supported(array.dtype)
    return _leaf(array, {})


def full(size: Sequence[int], fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """One value throughout. Its type decides the dtype."""
    value = fill_value.item() if hasattr(fill_value, "item") else fill_value
    return _leaf(np.full(integers([size]), new_array(value, options.get("dtype"))), options)


def zeros(*sizes: Any, size: Any = (), **options: Unpack[Options]) -> Tensor:
    """Zeros of the given shape."""
    return _leaf(np.zeros(integers(sizes or size), _dtype(options)), options)


def ones(*sizes: Any, size: Any = (), **options: Unpack[Options]) -> Tensor:
    """Ones of the given shape."""
    return _leaf(np.ones(integers(sizes or size), _dtype(options)), options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An n by m matrix with ones on its diagonal."""
    return _leaf(np.eye(n, m, dtype=_dtype(options)), options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """start, start + step, ... up to but without `end`. `arange(n)` counts from 0."""
    if step == 0:
        raise ValueError("arange: the step must not be 0")
    bounds = (0, start) if end is None else (start, end)
    values = np.arange(*(np.asarray(number).item() for number in (*bounds, step)))
    dtype = _dtype(options, float32 if values.dtype.kind == "f" else int64)
    return _leaf(values.astype(dtype), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    return _leaf(np.linspace(float(start), float(end), steps).astype(_dtype(options)), options)


def rand(
    *sizes: Any,
    size: Any = (),
    generator: random.Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform draws from [0, 1)."""
    return _leaf(
        random.generator(generator).random(integers(sizes or size), _dtype(options)), options
    )


def randn(
    *sizes: Any,
    size: Any = (),
    generator: random.Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draws from the standard normal distribution."""
    draws = random.generator(generator).standard_normal(integers(sizes or size), _dtype(options))
    return _leaf(draws, options)


def randint(
    low: int = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: random.Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        high, size = None, high
    if not isinstance(size, Sequence):
        raise TypeError(f"randint: the size must be a tuple, but got {size}")
    draws = random.generator(generator).integers(low, high, integers([size]))
    return _leaf(draws.astype(_dtype(options, int64)), options)


def full_like(input: Tensor, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """`full`, in the shape and dtype of `input`."""
    return full(input.shape, fill_value, **_like(input, options))


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, in the shape and dtype of `input`."""
    return zeros(input.shape, **_like(input, options))


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, in the shape and dtype of `input`."""
    return ones(input.shape, **_like(input, options))


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`rand`, in the shape and dtype of `input`."""
    return rand(input.shape, **_like(input, options))


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`randn`, in the shape and dtype of `input`."""
    return randn(input.shape, **_like(input, options))


def randint_like(
    input: Tensor, low: int = 0, high: int | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randint`, in the shape and dtype of `input`."""
    return randint(low, high, input.shape, **_like(input, options))
