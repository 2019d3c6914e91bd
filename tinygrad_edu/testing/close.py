"""Comparing arrays: `require_close` for the checks, and `assert_close` for anyone's tests."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.dtypes import float32, float64
from ..engine.tensor import Tensor

_TOLERANCES = {float32: (1.3e-6, 1e-5), float64: (1e-7, 1e-7)}  # Other dtypes must be equal.


def array_of(value: object) -> Array:
    """The array in a Tensor, or anything else as an array."""
    return value.numpy() if isinstance(value, Tensor) else np.asarray(value)


def element(place: int | np.intp, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The index of a place in the flattened array."""
    return tuple(map(int, np.unravel_index(place, shape)))


def largest(x: Array, least: float = 1) -> float:
    """The size of the largest finite element, which sets the scale of rounding errors."""
    return float(abs(x[np.isfinite(x)]).max(initial=least))


def require_close(
    actual: Array, right: Array, bound: float | Array, what: str, cause: str = ""
) -> None:
    """Raise unless `actual` is within `bound` of `right`, wherever that is not NaN."""
    cause = cause and f"\nLikely cause: {cause}."
    if actual.shape != right.shape:
        raise AssertionError(f"{what}: the shapes are {actual.shape} and {right.shape}.{cause}")
    for place in np.flatnonzero(~np.isclose(actual, right, 0, bound) & ~np.isnan(right)):
        at = element(place, actual.shape)
        raise AssertionError(
            f"{what} at element {at}: {actual[at]:.8g} for {right[at]:.8g}.{cause}"
        )


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise an AssertionError unless |actual - expected| ≤ atol + rtol · |expected| everywhere.

    Both are Tensors, arrays or numbers, or lists, tuples and dicts of them. Shapes must be equal,
    and so must dtypes, except that of a Python number. Without tolerances, the dtype sets them.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")

    def difference(a: Any, b: Any, path: str) -> str:
        if isinstance(a, Mapping | list | tuple) or isinstance(b, Mapping | list | tuple):
            if _keys(a) != _keys(b):
                return f"actual{path} has other keys or another length: {a!r:.80} for {b!r:.80}"
            found = (difference(a[key], b[key], f"{path}[{key!r}]") for key in _keys(a) or ())
            return next(filter(None, found), "")
        if a is None and b is None:
            return ""
        x, y = array_of(a), array_of(b)
        if x.dtype.kind not in "biuf" or y.dtype.kind not in "biuf":
            raise TypeError(f"assert_close: cannot compare {a!r} with {b!r}")
        has_dtypes = check_dtype and hasattr(a, "dtype") and hasattr(b, "dtype")
        if x.shape != y.shape or (has_dtypes and x.dtype != y.dtype):
            return f"actual{path} is {x.dtype} {x.shape}, but expected is {y.dtype} {y.shape}"
        usual = max(_TOLERANCES.get(side.dtype, (0.0, 0.0)) for side in (x, y))
        relative, absolute = usual if rtol is None or atol is None else (rtol, atol)
        is_exact = not (relative or absolute or equal_nan)  # Floats would round huge integers.
        apart = x != y if is_exact else ~np.isclose(x, y, relative, absolute, equal_nan)
        if not apart.any():
            return ""
        with np.errstate(invalid="ignore"):
            at = element(np.argmax(np.where(apart, abs(x * 1.0 - y), -1)), x.shape)
        return (
            f"actual{path} differs in {apart.sum()} of {x.size} elements, most at {at}: {x[at]!s} "
            f"for {y[at]!s}, with rtol={relative} and atol={absolute}"
        )

    if message := difference(actual, expected, ""):
        raise AssertionError(msg(message) if callable(msg) else msg or message)


def _keys(tree: object) -> set[object] | range | None:
    if isinstance(tree, Mapping):
        return set(tree)
    return range(len(tree)) if isinstance(tree, list | tuple) else None
