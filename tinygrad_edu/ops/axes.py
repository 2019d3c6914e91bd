"""Reading the `dim` and size arguments of ops."""

import functools
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, ParamSpec, TypeVar

Dims = int | Sequence[int] | None
Shape = tuple[int, ...]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def axis(dim: int, ndim: int) -> int:
    """`dim` counted from the front. As in PyTorch, a 0-d tensor accepts 0 and -1."""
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
    """Like `axes`, for the ops to which PyTorch gives an empty sequence another meaning: none."""
    return () if isinstance(dim, Sequence) and not dim else axes(dim, ndim)


def integers(arguments: Sequence[Any]) -> tuple[int, ...]:
    """Accept both `f(2, 3)` and `f((2, 3))`."""
    if len(arguments) == 1 and isinstance(arguments[0], (tuple, list, Sequence)):
        arguments = arguments[0]
    return tuple(map(index, arguments))


def along(dim: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to axis `dim` and takes the other axes whole."""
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
