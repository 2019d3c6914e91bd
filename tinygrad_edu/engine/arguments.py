"""Reading the arguments that are settings of an op: axes, sizes, numbers and the device."""

import functools
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, ParamSpec, TypeVar

from .interpreter import Tracer, open_transforms
from .mode import mode

# Axes and sizes


Dims = int | Sequence[int] | None
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def axis(dim: int, ndim: int) -> int:
    """Turn a negative `dim` into an axis counted from 0. A 0-d tensor accepts 0 and -1."""
    dim, count = index(dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"dim {dim} is out of range: expected {-count} to {count - 1}")
    return dim % count


def axes(dim: Dims, ndim: int) -> tuple[int, ...]:
    """The axes that `dim` names. None and an empty sequence mean all of them."""
    dims = () if dim is None else dim if isinstance(dim, Sequence) else (dim,)
    found = tuple(axis(one, ndim) for one in dims)
    if len(set(found)) < len(found):
        raise ValueError(f"dim={dim} names an axis twice")
    return found if found and ndim else tuple(range(ndim))


def listed_axes(dim: Dims, ndim: int) -> tuple[int, ...]:
    """Like `axes`, but an empty sequence means no axes. Some of PyTorch's ops read it so."""
    return () if isinstance(dim, Sequence) and not dim else axes(dim, ndim)


def integers(arguments: Sequence[Any]) -> tuple[int, ...]:
    """Accept both `f(2, 3)` and `f((2, 3))`."""
    if len(arguments) == 1 and isinstance(arguments[0], (tuple, list, Sequence)):
        arguments = arguments[0]
    return tuple(map(index, arguments))


def along(dim: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to axis `dim` and takes all of every other axis."""
    return (*[slice(None)] * dim, key, ...)


def numpy_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As PyTorch does, accept NumPy's `axis` for `dim`, and its `keepdims` for `keepdim`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        if "axis" in kwargs and "dim" not in kwargs:
            kwargs["dim"] = kwargs.pop("axis")
        if "keepdims" in kwargs and "keepdim" not in kwargs:
            kwargs["keepdim"] = kwargs.pop("keepdims")
        return function(*args, **kwargs)

    return call


# Arguments that are usually Python numbers, but for which a user may give a tensor.
#
# Such a tensor must get its gradient, or the call must fail. It may not silently become a constant.


Number = TypeVar("Number", bound=float | None)


def plain_number(value: Number, argument: str) -> Number:
    """The Python number for an argument that has no gradient. `argument` names it in the error."""
    if not isinstance(value, Tracer):
        return value
    if (value.requires_grad and mode.recording) or (open_transforms() and not value._is_concrete):
        raise TypeError(
            f"{argument} must be a plain number, but got a tensor that is being differentiated "
            "or transformed. No gradient can reach it through this argument: write the formula "
            "with tensor operations, or pass tensor.item() if it is a constant."
        )
    return value.item()


def is_plain(value: object, number: float) -> bool:
    """Whether `value` is that number and not a tensor, so that a shortcut loses no gradient."""
    return not isinstance(value, Tracer) and value == number


# The device, which is always the CPU


def check_device(device: Any) -> None:
    """Accept "cpu" and None, and refuse any other device."""
    if device is not None and str(device) not in ("cpu", "cpu:0"):
        raise ValueError(f"tinygrad-edu runs on the CPU only: expected 'cpu', but got {device!r}")


class device(str):
    """`device("cpu")` is the string "cpu", with a `type`. Any other device is refused."""

    type = "cpu"

    def __new__(cls, type: Any) -> "device":
        check_device(type)
        return super().__new__(cls, "cpu")
