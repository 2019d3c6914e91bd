"""Comparisons, which make masks, and the ops that use a mask to choose between values."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from .. import core
from ..core import Gradient
from ..engine.arguments import plain_number
from ..engine.arrays import Array
from ..engine.copies import cast, clone, keep
from ..engine.errors import ShapeError
from ..engine.families import Elementwise, Example, LinearMap, Search
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .operands import TensorLike, TensorOrArray

# Comparisons and logic. They give booleans, so they have no gradient.


class Predicate(Elementwise):
    """An op for a NumPy function that returns booleans, such as `np.less`."""

    promotes = "mixed"  # integers keep their dtypes, because -1 would not fit into a uint8

    def __init__(self, function: np.ufunc, meaning: str) -> None:
        self.forward, self.__doc__ = function, meaning  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        return self.forward.__name__


class Bitwise(Predicate):
    """The operators &, |, ^ and ~, for booleans and integers."""

    promotes = "all"


def _predicate(name: str, function: np.ufunc, meaning: str, operator: str = "") -> Predicate:
    declare = public(name, in_place=not name.startswith("is"), operator=operator, numpy=function)
    return declare(Predicate(function, meaning))


def _bitwise(name: str, function: np.ufunc, meaning: str, operator: str) -> None:
    public(name, in_place=True, operator=operator, numpy=function)(Bitwise(function, meaning))


eq = _predicate("eq", np.equal, "input == other.", operator="eq")
ne = _predicate("ne", np.not_equal, "input != other.", operator="ne")
lt = _predicate("lt", np.less, "input < other.", operator="lt")
le = _predicate("le", np.less_equal, "input <= other.", operator="le")
gt = _predicate("gt", np.greater, "input > other.", operator="gt")
ge = _predicate("ge", np.greater_equal, "input >= other.", operator="ge")
_predicate("logical_and", np.logical_and, "Where both are nonzero.")
_predicate("logical_or", np.logical_or, "Where at least one is nonzero.")
_predicate("logical_xor", np.logical_xor, "Where exactly one is nonzero.")
_predicate("logical_not", np.logical_not, "Where `input` is zero.")
_predicate("isinf", np.isinf, "Where `input` is ∞ or -∞.")
_predicate("isfinite", np.isfinite, "Where `input` is neither NaN nor infinite.")
isnan = _predicate("isnan", np.isnan, "Where `input` is NaN.")
_bitwise("bitwise_and", np.bitwise_and, "input & other.", operator="and")
_bitwise("bitwise_or", np.bitwise_or, "input | other.", operator="or")
_bitwise("bitwise_xor", np.bitwise_xor, "input ^ other.", operator="xor")
_bitwise("bitwise_not", np.invert, "~input.", operator="invert")
public(function=False, method=False, numpy=np.signbit)(Bitwise(np.signbit, ""))


class IsClose(Elementwise):
    """Where |x - y| ≤ atol + rtol · |y|."""

    promotes = "all"

    def __init__(self, rtol: float, atol: float, equal_nan: bool) -> None:
        self.rtol, self.atol, self.equal_nan = rtol, atol, equal_nan

    def forward(self, x: Array, y: Array) -> Array:
        return np.isclose(x, y, self.rtol, self.atol, self.equal_nan)


class Require(Elementwise):
    """Raise an error unless a condition is all True. Unlike `if`, this works under transforms."""

    promotes = "none"

    def __init__(self, message: str) -> None:
        self.message = message

    def forward(self, holds: Array) -> Array:
        if not holds.all():
            raise ValueError(self.message)
        return holds


@public()
def isclose(
    input: Tensor,
    other: TensorLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """Where |input - other| ≤ atol + rtol · |other|."""
    rtol, atol = plain_number(rtol, "isclose: rtol"), plain_number(atol, "isclose: atol")
    return IsClose(rtol, atol, equal_nan)(input, other)


@public()
def allclose(
    input: Tensor,
    other: TensorLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@public()
def equal(input: Tensor, other: Tensor | Array) -> bool:
    """Whether the shapes and all the elements are the same."""
    return input.shape == other.shape and bool((input == other).all())


# Choosing between values. The gradient goes to the value that was chosen.


class Where(core.Where, Elementwise, LinearMap):
    promotes = "all"
    unpromoted = (0,)

    def numpy_source(self, *inputs: Array) -> str:
        return "np.where({0}, {1}, {2})"

    @classmethod
    def example(cls, draw: Any) -> Example:
        condition, x, y = draw.broadcasting(3)
        return cls(), [draw.mask(condition.shape), x, y]


@public(numpy=np.maximum)
class Maximum(Elementwise):
    """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return np.maximum(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        chosen = np.where(x == y, grad / 2, grad)
        return lambda: keep(chosen, ~(x < y)), lambda: keep(chosen, ~(y < x))


@public(numpy=np.minimum)
class Minimum(Elementwise):
    """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""

    promotes = "all"

    def forward(self, x: Array, y: Array) -> Array:
        return np.minimum(x, y)

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return Maximum().backward(grad, out, y, x)


class Clip(Elementwise):
    """y is x limited to [low, high], so dy/dx = 1 between these two numbers and 0 outside.

    Exactly at a limit dy/dx = 1 if `inclusive`, and 0 otherwise.
    """

    def __init__(self, low: float, high: float, inclusive: bool) -> None:
        self.low, self.high, self.inclusive = low, high, inclusive

    def forward(self, x: Array) -> Array:
        return np.clip(x, self.low, self.high)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        if self.inclusive:
            return keep(grad, ~((x < self.low) | (x > self.high)))
        return keep(grad, ~((x <= self.low) | (x >= self.high)))

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(draw.pick(-0.43, -np.inf), 0.57, draw.flag()), [draw.floats()]


def can_clip(input: Operand, low: Operand, high: Operand) -> bool:
    """Whether `Clip` suits these arguments. It is ten times as fast as two calls of `where`."""
    are_numbers = type(low) in (int, float) and type(high) in (int, float)
    return are_numbers and low <= high and input.dtype.kind == "f"


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Array, input: Array | float, other: Array | float) -> Array: ...
@overload
def where(condition: Tensor, input: TensorLike, other: TensorLike) -> Tensor: ...
@overload
def where(condition: Array, input: Tensor, other: TensorLike) -> Tensor: ...
@overload
def where(condition: Array, input: TensorLike, other: Tensor) -> Tensor: ...
@public(method=False)
def where(condition: Operand, input: Operand = None, other: Operand = None) -> Operand:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
    if input is None and other is None:
        return Search(np.nonzero)(condition if condition.ndim else condition[None])
    if input is None or other is None:
        raise TypeError("where: give the values for both cases, or for neither")
    dtype = condition.dtype if hasattr(condition, "dtype") else np.asarray(condition).dtype
    if dtype.kind != "b":
        raise TypeError(
            f"a condition or mask must be boolean, but got {dtype}: "
            "compare it (mask == 0) or convert it with .bool()"
        )
    return Where()(condition, input, other)


@public("where", function=False)
def _where(input: Tensor, condition: Tensor | Array, other: Any) -> Tensor:
    """This tensor where `condition` is True, else `other`."""
    return where(condition, input, other)


@public(in_place=True)
def masked_fill(input: Tensor, mask: Tensor | Array, value: TensorLike) -> Tensor:
    """`input` with `value` where `mask` is True.

    Example:

        >>> x = tg.tensor([1.0, 2.0, 3.0])
        >>> x.masked_fill(x > 2, -tg.inf)
        tensor([  1.,   2., -inf])
    """
    value = value if hasattr(value, "dtype") else np.array(value, input.dtype)
    return where(mask, cast(value, input.dtype), input)


@public("clamp", "clip", in_place=True)
def clamp(input: Tensor, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """`input` limited to [min, max]. Exactly at a limit, `input` still gets the gradient."""
    if min is None and max is None:
        raise ValueError("clamp: give min, max or both")
    limits: Any = -np.inf if min is None else min, np.inf if max is None else max
    if can_clip(input, *limits):
        return Clip(limits[0], limits[1], inclusive=True)(input)
    if min is not None:
        input = where((input < min) | (min != min), min, input)  # only NaN differs from itself
    return input if max is None else where((input > max) | (max != max), max, input)


@public(in_place=True)
def clamp_min(input: Tensor, min: TensorLike) -> Tensor:
    """`clamp` from below."""
    return clamp(input, min=min)


@public(in_place=True)
def clamp_max(input: Tensor, max: TensorLike) -> Tensor:
    """`clamp` from above."""
    return clamp(input, max=max)


@public(in_place=True)
def nan_to_num(
    input: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
    if input.dtype.kind != "f":
        return clone(input)
    largest = np.finfo(input.dtype).max.item()
    result = masked_fill(input, isnan(input), nan)
    result = masked_fill(result, input == np.inf, largest if posinf is None else posinf)
    return masked_fill(result, input == -np.inf, -largest if neginf is None else neginf)


# Triangular masks


def _on_or_below(input: Operand, diagonal: int) -> Array:
    if input.ndim < 2:
        raise ShapeError(f"tril and triu need a matrix or a batch of them, but got {input.shape}")
    return np.tri(input.shape[-2], input.shape[-1], diagonal, dtype=bool)


@public(in_place=True)
def tril(input: TensorOrArray, diagonal: int = 0) -> TensorOrArray:
    """Zero everything above the given diagonal of the last two axes."""
    return keep(input, _on_or_below(input, diagonal))


@public(in_place=True)
def triu(input: TensorOrArray, diagonal: int = 0) -> TensorOrArray:
    """Zero everything below the given diagonal of the last two axes."""
    return keep(input, ~_on_or_below(input, diagonal - 1))
