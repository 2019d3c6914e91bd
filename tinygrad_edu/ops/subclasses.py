"""Subclasses of NumPy's array with their own arithmetic, which a tensor would silently ignore."""

from typing import Any

import numpy as np


def refuse_subclass(x: Any) -> None:
    """Raise for an operand such as a masked array or an `np.matrix`. A memory map is fine."""
    kind: Any = type(x)
    if kind is np.ndarray or not isinstance(x, np.ndarray):
        return
    if (
        kind.__mul__ is not np.ndarray.__mul__
        or kind.__array_ufunc__ is not np.ndarray.__array_ufunc__
    ):
        cure = "a.filled(value)" if hasattr(x, "filled") else "np.asarray(a)"
        raise TypeError(
            f"expected a plain array, but got a {kind.__name__}, whose own rules for arithmetic "
            f"would be ignored: pass {cure}"
        )


def refuse_masked(data: Any) -> None:
    """Raise if data that is to become a tensor has masked elements, also inside lists."""
    if isinstance(data, list | tuple):
        if not set(map(type, data)) <= {float, int, bool}:  # quick for a long list of numbers
            for item in data:
                refuse_masked(item)
    elif isinstance(data, np.ndarray) and type(data) is not np.ndarray and np.ma.is_masked(data):
        refuse_subclass(data)
