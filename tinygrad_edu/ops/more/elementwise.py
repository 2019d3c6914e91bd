"""More arithmetic and comparisons, element by element."""

from collections.abc import Callable

import numpy as np

from ..arithmetic import cast, clone
from ..comparisons import isnan
from ..dtypes import float32, float64
from ..masking import clamp, masked_fill
from ..op import Discrete, Operand

__all__ = [
    "acos", "addcdiv", "addcmul", "allclose", "asin", "atan", "atanh", "clamp_max", "clamp_min",
    "clip", "cosh", "equal", "expm1", "isclose", "lerp", "log2", "log10", "logaddexp", "nan_to_num",
    "reciprocal", "sinh", "square", "tan",
]  # fmt: skip


def _unary(ufunc: np.ufunc, doc: str) -> Callable[[Operand], Operand]:
    """One of the NumPy functions that a Tensor records, in a form that can be a method too."""

    def function(input: Operand) -> Operand:
        return ufunc(input)

    function.__name__, function.__doc__ = ufunc.__name__, doc
    return function


square = _unary(np.square, "input².")
reciprocal = _unary(np.reciprocal, "1 / input.")
expm1 = _unary(np.expm1, "exp(input) - 1, accurate for tiny inputs too.")
log2 = _unary(np.log2, "The logarithm to base 2.")
tan = _unary(np.tan, "The tangent.")
asin = _unary(np.arcsin, "The inverse sine.")
acos = _unary(np.arccos, "The inverse cosine.")
atan = _unary(np.arctan, "The inverse tangent.")
sinh = _unary(np.sinh, "The hyperbolic sine.")
cosh = _unary(np.cosh, "The hyperbolic cosine.")
atanh = _unary(np.arctanh, "The inverse hyperbolic tangent.")
clip = clamp


def log10(input: Operand) -> Operand:
    """The logarithm to base 10."""
    # In float32, NumPy gives 3.0000002 for 1000 on some processors.
    result = np.log10(cast(input, float64))
    return result if input.dtype == float64 else cast(result, float32)


def logaddexp(input: Operand, other: Operand) -> Operand:
    """ln(exp(input) + exp(other)), without overflow."""
    return np.logaddexp(input, other)


def clamp_min(input: Operand, min: Operand) -> Operand:
    """`clamp` from below."""
    return clamp(input, min=min)


def clamp_max(input: Operand, max: Operand) -> Operand:
    """`clamp` from above."""
    return clamp(input, max=max)


def lerp(input: Operand, end: Operand, weight: Operand) -> Operand:
    """input + weight · (end - input)."""
    return input + weight * (end - input)


def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Operand:
    """input + value · tensor1 · tensor2."""
    return input + value * tensor1 * tensor2


def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Operand:
    """input + value · tensor1 / tensor2."""
    return input + value * (tensor1 / tensor2)


def nan_to_num(
    input: Operand, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Operand:
    """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
    if input.dtype.kind != "f":
        return clone(input)
    largest = np.finfo(input.dtype).max.item()
    result = masked_fill(input, isnan(input), nan)
    result = masked_fill(result, input == np.inf, largest if posinf is None else posinf)
    return masked_fill(result, input == -np.inf, -largest if neginf is None else neginf)


def isclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Operand:
    """Where |input - other| ≤ atol + rtol · |other|."""
    return Discrete(np.isclose, rtol=rtol, atol=atol, equal_nan=equal_nan)(input, other)


def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Operand, other: Operand) -> bool:
    """Whether the shapes and all the elements are the same."""
    return input.shape == other.shape and bool((input == other).all())
