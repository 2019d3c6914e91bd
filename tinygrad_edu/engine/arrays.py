"""Small helpers for plain NumPy arrays."""

from typing import TypeVar

import numpy as np

from ..core import Array as Array

Shape = tuple[int, ...]
Value = TypeVar("Value")


def memory_owner(array: Array) -> Array:
    """The array whose memory this one uses. A view and its original have the same owner."""
    base: object = array.base
    while base is not None:
        if isinstance(base, np.ndarray):  # the base of a sliding window is not an array
            array = base
        base = getattr(base, "base", None)
    return array


def read_only(x: Value) -> Value:
    """A read-only view of an array, for code whose writes we would not see."""
    if isinstance(x, np.ndarray):
        view = x.view()
        view.setflags(False)  # type: ignore[call-arg]  # twice as fast as write=False
        return view
    return x


def placeholder(shape: Shape) -> Array:
    """An array of that shape that takes no memory. NumPy can work out other shapes from it."""
    return np.ndarray(shape, bool, bytes(1), strides=(0,) * len(shape))


def refuse_subclass(x: object) -> None:
    """Raise for an array with its own arithmetic, such as a masked array or an `np.matrix`."""
    cls = type(x)
    if cls is np.ndarray or not issubclass(cls, np.ndarray):
        return
    if (
        cls.__mul__ is not np.ndarray.__mul__
        or cls.__array_ufunc__ is not np.ndarray.__array_ufunc__
    ):
        cure = "a.filled(value)" if hasattr(x, "filled") else "np.asarray(a)"
        raise TypeError(
            f"expected a plain array, but got a {cls.__name__}, whose own rules for arithmetic "
            f"would be ignored: pass {cure}"
        )


def refuse_masked(data: object) -> None:
    """Raise if data that is to become a tensor has masked elements, also inside lists."""
    if isinstance(data, list | tuple):
        if not set(map(type, data)) <= {float, int, bool}:  # quick for a long list of numbers
            for item in data:
                refuse_masked(item)
    elif isinstance(data, np.ndarray) and type(data) is not np.ndarray and np.ma.is_masked(data):
        refuse_subclass(data)
