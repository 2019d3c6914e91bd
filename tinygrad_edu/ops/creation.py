"""Creating tensors. Most functions take the keywords `dtype`, `device` and `requires_grad`."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arguments import check_device, integers, plain_number
from ..engine.arrays import Array
from ..engine.conversion import copied_values, sizes_or_values
from ..engine.copies import cast
from ..engine.dtypes import float64, get_default_dtype, int64, new_array, supported
from ..engine.graph import wrapped
from ..engine.registry import public
from ..engine.sharing import share
from ..engine.tensor import Tensor


class Options(TypedDict, total=False):
    """The keywords that these functions share."""

    dtype: DTypeLike | None
    device: str | None
    requires_grad: bool


def dtype_in(options: Options, default: DTypeLike | None = None) -> Any:
    """The dtype that the options ask for, or `default` if they name none."""
    chosen, default = options.get("dtype"), get_default_dtype() if default is None else default
    return supported(default if chosen is None else chosen)


def leaf(array: Any, options: Options) -> Tensor:
    """Wrap a new array in a leaf tensor, and apply `device` and `requires_grad`."""
    if unknown := set(options) - Options.__optional_keys__:
        raise TypeError(f"got {sorted(unknown)}, but only dtype, device and requires_grad exist")
    check_device(options.get("device"))
    return wrapped(array, Tensor).requires_grad_(options.get("requires_grad", False))


def like(input: Tensor, options: Options) -> Options:
    """The options, with the dtype of `input` as the default."""
    return {**options, "dtype": dtype_in(options, input.dtype)}


# Tensors from data


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`, outside any graph. Python floats make float32; arrays keep their dtype.

    Example:

        >>> tg.tensor([1.0, 2.0], requires_grad=True)
        tensor([1., 2.], requires_grad=True)
    """
    return leaf(copied_values(data, options.get("dtype")), options)


def from_numpy(array: Array) -> Tensor:
    """A tensor that shares the array's memory.

    A recorded op copies the part that it reads, so a later write to the array changes no gradient.

    Example:

        >>> array = np.array([1, 2, 3], np.int64)
        >>> x = tg.from_numpy(array)
        >>> array[0] = 9
        >>> x
        tensor([9, 2, 3])
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an array, but got {type(array).__name__}")
    supported(array.dtype)
    return leaf(share(array), {})


def shared_tensor(data: Any, dtype: DTypeLike | None = None, device: Any = None) -> Tensor:
    """Like `tensor`, but a Tensor stays in its graph, and an array is shared as by `from_numpy`."""
    check_device(device)
    if isinstance(data, np.ndarray) and (dtype is None or data.dtype == dtype):
        return from_numpy(data)
    if isinstance(data, Tensor):
        return data if dtype is None else cast(data, dtype)
    return tensor(data, dtype=dtype)


# Constant tensors and ranges


def full(size: Sequence[int], fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor filled with one value. The type of that value decides the default dtype."""
    fill_value = plain_number(fill_value, "full: fill_value")
    value = fill_value.item() if hasattr(fill_value, "item") else fill_value
    return leaf(np.full(integers([size]), new_array(value, options.get("dtype"))), options)


def zeros(*sizes: Any, size: Any = (), **options: Unpack[Options]) -> Tensor:
    """Zeros of the given shape.

    Example:

        >>> tg.zeros(2, 3)
        tensor([[0., 0., 0.],
                [0., 0., 0.]])
    """
    return leaf(np.zeros(integers(sizes or size), dtype_in(options)), options)


def ones(*sizes: Any, size: Any = (), **options: Unpack[Options]) -> Tensor:
    """Ones of the given shape.

    Example:

        >>> tg.ones(3)
        tensor([1., 1., 1.])
    """
    return leaf(np.ones(integers(sizes or size), dtype_in(options)), options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An n by m matrix with ones on its diagonal.

    Example:

        >>> tg.eye(2)
        tensor([[1., 0.],
                [0., 1.]])
    """
    return leaf(np.eye(n, m, dtype=dtype_in(options)), options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """start, start + step, and so on, stopping before `end`. `arange(n)` counts from 0 to n - 1.

    Example:

        >>> tg.arange(2, 10, 3)
        tensor([2, 5, 8])
    """
    if step == 0:
        raise ValueError("arange: the step must not be 0")
    bounds = (0, start) if end is None else (start, end)
    numbers = [plain_number(x, "arange: each of start, end and step") for x in (*bounds, step)]
    values = np.arange(*(np.asarray(number).item() for number in numbers))
    dtype = dtype_in(options, get_default_dtype() if values.dtype.kind == "f" else int64)
    return leaf(values.astype(dtype), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included.

    Example:

        >>> tg.linspace(0, 1, 3)
        tensor([0. , 0.5, 1. ])
    """
    start, end = plain_number(start, "linspace: start"), plain_number(end, "linspace: end")
    return leaf(np.linspace(float(start), float(end), steps).astype(dtype_in(options)), options)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the power of each of `linspace(start, end, steps)`."""
    exponents = linspace(start, end, steps, dtype=float64)
    return zeros(0).new_tensor(plain_number(base, "logspace: base") ** exponents, **options)


# Tensors with the shape of another tensor


def full_like(input: Tensor, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """`full`, in the shape and dtype of `input`."""
    return full(input.shape, fill_value, **like(input, options))


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, in the shape and dtype of `input`."""
    return zeros(input.shape, **like(input, options))


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, in the shape and dtype of `input`."""
    return ones(input.shape, **like(input, options))


# Methods that make a tensor with the dtype of another tensor


@public(function=False)
def new(input: Tensor, *data: Any) -> Tensor:
    """Like `Tensor(*data)`, in this tensor's dtype."""
    return leaf(sizes_or_values(data, input.dtype), {})


@public(function=False)
def new_tensor(
    input: Tensor, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """`tensor(data)`, by default in this tensor's dtype."""
    dtype = input.dtype if dtype is None else dtype
    return tensor(data, dtype=dtype, device=device, requires_grad=requires_grad)


@public(function=False)
def new_full(input: Tensor, size: Sequence[int], fill_value: Any, **options: Any) -> Tensor:
    """`full`, by default in this tensor's dtype."""
    fill_value = plain_number(fill_value, "new_full: fill_value")
    options["dtype"] = input.dtype if options.get("dtype") is None else options["dtype"]
    return full(size, fill_value, **options)


@public("new_zeros", "new_empty", function=False)
def new_zeros(input: Tensor, *sizes: Any, size: Any = (), **options: Any) -> Tensor:
    """`zeros`, by default in this tensor's dtype."""
    return input.new_full(integers(sizes or size), 0, **options)


@public(function=False)
def new_ones(input: Tensor, *sizes: Any, size: Any = (), **options: Any) -> Tensor:
    """`ones`, by default in this tensor's dtype."""
    return input.new_full(integers(sizes or size), 1, **options)
