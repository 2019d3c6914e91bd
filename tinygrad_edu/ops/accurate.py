"""Sums and squares on arrays that keep their digits, however many or large the numbers are."""

import math

import numpy as np

from .dtypes import Array, float64

LONG = 4096  # terms. Down a column NumPy adds one by one, and a longer float32 sum would drift.


def total(x: Array, dims: tuple[int, ...], keepdims: bool = True) -> Array:
    """The sum of floats over `dims`."""
    if x.size <= LONG or math.prod(x.shape[dim] for dim in dims) <= LONG:
        return x.sum(dims, keepdims=keepdims)
    if dims == (x.ndim - 1,) and x.flags.c_contiguous:  # along a row NumPy adds in pairs
        return x.sum(dims, keepdims=keepdims)
    return x.sum(dims, float64, keepdims=keepdims).astype(x.dtype)


def magnitude(x: Array, dims: tuple[int, ...]) -> Array:
    """A power of two near the largest |x|. Dividing by it is exact, and leaves room for squares."""
    largest = np.abs(x).max(dims, keepdims=True, initial=0)
    _, exponent = np.frexp(np.where(np.isfinite(largest), largest, 0))  # inf has no exponent
    return np.ldexp(np.ones((), x.dtype), exponent - 1)


def root_of_squares(x: Array, dims: tuple[int, ...], count: float, eps: float) -> Array:
    """√(Σ x² / count + eps) over `dims`, also where x² is too large or too small for a float."""
    root = np.sqrt(total(x * x, dims) / count + eps)
    if eps < 0 or np.all((root > 1e-12) & (root < np.inf)):
        return root
    unit = magnitude(x, dims)
    return np.hypot(unit * np.sqrt(total((x / unit) ** 2, dims) / count), math.sqrt(eps))
