"""A symbolic array: it looks like a NumPy array, but it adds primitives to a graph.

We run an op's own `forward` on symbolic arrays. So `1 / (1 + np.exp(-x))` becomes four MAP nodes,
and no formula is written a second time. Whatever needs the numbers themselves, such as an `if`,
raises an exception. The op is then called as it is.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ..engine.arrays import Array, Shape, placeholder
from ..engine.dtypes import DType, bool_, int64
from ..engine.keys import Key
from ..engine.traits import as_tuple
from .graph import Unsupported, View
from .indexing import read
from .primitives import Builder

Operand: TypeAlias = "Symbolic | Array | float"
Axes: TypeAlias = int | tuple[int, ...] | None

_SIGNS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "==", "not_equal": "!=",
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "bitwise_and": "&",
    "bitwise_or": "|", "bitwise_xor": "^", "logical_and": "&", "logical_or": "|",
    "logical_xor": "^",
}  # fmt: skip
# Each NumPy function that a kernel can compute, as a formula.
FORMULAS = {name: f"{{0}} {sign} {{1}}" for name, sign in _SIGNS.items()}
FORMULAS |= {"negative": "-{0}", "invert": "~{0}", "logical_not": "~{0}", "square": "{0} * {0}"}
FORMULAS |= {name: f"{name}({{0}}, {{1}})" for name in ("maximum", "minimum")}
FORMULAS |= {name: f"{name}({{0}})" for name in ("absolute", "sign")}
_FLOAT_FUNCTIONS = """
    sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
    arccosh arctanh floor ceil trunc rint isnan isinf isfinite
"""
FLOAT_FORMULAS = {name: f"{name}({{0}})" for name in _FLOAT_FUNCTIONS.split()}
FLOAT_FORMULAS |= {name: f"{name}({{0}}, {{1}})" for name in ("power", "hypot", "arctan2")}
_ON_BOOLEANS = {
    "add": "logical_or", "maximum": "logical_or", "multiply": "logical_and",
    "minimum": "logical_and",
}  # fmt: skip


def formula_of(function: np.ufunc, dtype: DType, result: DType) -> str:
    """The formula of a NumPy function, for operands of this dtype."""
    name = function.__name__
    name = _ON_BOOLEANS.get(name, name) if dtype == bool_ else name
    formula = FORMULAS.get(name) or (dtype.kind == "f" and FLOAT_FORMULAS.get(name))
    if not formula or (result == bool_ and name in ("absolute", "square")):
        raise Unsupported(f"{name} of {dtype}")
    # Numba computes all integers in 64 bits.
    return f"{result}({formula})" if result.kind in "iu" and result != int64 else formula


class Symbolic(np.lib.mixins.NDArrayOperatorsMixin):
    flags = SimpleNamespace(c_contiguous=False)  # the layout is not decided yet

    def __init__(self, builder: Builder, view: View, is_shared: bool = True) -> None:
        self.builder, self.view = builder, view
        self.is_shared = is_shared  # whether NumPy would share its memory with another array

    shape = property(lambda self: self.view.shape)
    dtype = property(lambda self: self.view.dtype)
    size = property(lambda self: self.view.size)
    ndim = property(lambda self: len(self.shape))
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *args: object, **options: object) -> NoReturn:
        raise Unsupported("the numbers are not known yet")

    __bool__ = __iter__ = __array__

    def _new(self, view: View) -> Symbolic:
        return Symbolic(self.builder, view, is_shared=False)

    def _alias(self, view: View) -> Symbolic:
        self.is_shared = True
        return Symbolic(self.builder, view)

    def _operand(self, x: Operand, dtype: DType) -> View:
        if isinstance(x, Symbolic):
            return self.builder.cast(x.view, dtype)
        return self.builder.constant(np.asarray(x, dtype))

    # NumPy hands its functions to these two methods. The mixin turns operators into functions.

    def __array_ufunc__(
        self,
        function: np.ufunc,
        method: str,
        *args: Operand,
        out: tuple[Symbolic] | None = None,
        **options: object,
    ) -> Symbolic:
        methods: dict[str, Callable[..., Symbolic]]
        methods = {"__call__": self._elementwise, "reduce": self._reduce}
        result = methods[method](function, *args, **options)
        if out is None:
            return result
        if out[0].is_shared or (out[0].shape, out[0].dtype) != (result.shape, result.dtype):
            raise Unsupported("a write that another array could see")
        if not result.shape:  # NumPy may have a scalar here, which `+=` replaces
            return result
        out[0].view = result.view
        return out[0]

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: Sequence[object],
        options: dict[str, object],
    ) -> Symbolic:
        if function is np.where:
            return self._where(*args)  # type: ignore[arg-type]
        return getattr(args[0], function.__name__)(*args[1:], **options)

    def _elementwise(
        self, function: np.ufunc, *args: Operand, dtype: DTypeLike | None = None
    ) -> Symbolic:
        # A Python number is "weak": it takes the dtype of the other operand.
        given = [type(x) if type(x) in (int, float) else _dtype_of(x) for x in args]
        signature = (*[None] * len(args), None if dtype is None else np.dtype(dtype))
        *dtypes, result = function.resolve_dtypes((*given, None), signature=signature)
        if function.__name__.startswith("logical"):
            dtypes = [bool_] * len(args)
        views = list(map(self._operand, args, dtypes))
        if function is np.matmul and result.kind == "f":
            return self._matmul(*views)
        if function is np.power and (power := self._small_power(*views)) is not None:
            return power
        return self._new(self.builder.map(formula_of(function, dtypes[0], result), result, *views))

    def _matmul(self, a: View, b: View) -> Symbolic:
        """A vector counts as a row on the left, and as a column on the right."""
        left = a if len(a.shape) > 1 else self.builder.reshape(a, (1, *a.shape))
        right = b if len(b.shape) > 1 else self.builder.reshape(b, (*b.shape, 1))
        product = self.builder.matmul(left, right)
        rows = a.shape[-2:-1] if len(a.shape) > 1 else ()
        columns = b.shape[-1:] if len(b.shape) > 1 else ()
        shape = product.shape[:-2] + rows + columns
        return self._new(self.builder.reshape(product, shape))

    def _small_power(self, base: View, exponent: View) -> Symbolic | None:
        """x ** y from products and a square root, if y is a small constant multiple of 1/2."""
        known = exponent.constant
        if known is None or exponent.node.size > 1 or base.dtype.kind != "f":
            return None
        y = float(known.flat[0])
        if not 0 < abs(y) <= 4 or y % 0.5:
            return None
        x = self._new(base.broadcast_to(np.broadcast_shapes(base.shape, exponent.shape)))
        if y % 1 and y != 0.5:
            x = self._where(x == -np.inf, np.inf, x + 0)  # here power and sqrt differ: at -∞ and -0
        factors = [x] * int(abs(y)) + ([self._elementwise(np.sqrt, x)] if y % 1 else [])
        product: Symbolic = functools.reduce(operator.mul, factors)
        return product if y > 0 else 1 / product

    def _where(self, condition: Operand, x: Operand, y: Operand) -> Symbolic:
        dtype = np.result_type(*(z if type(z) in (int, float) else _dtype_of(z) for z in (x, y)))
        views = map(self._operand, (condition, x, y), (bool_, dtype, dtype))
        return self._new(self.builder.map("where({0}, {1}, {2})", dtype, *views))

    def _reduce(
        self,
        function: np.ufunc,
        x: Symbolic,
        axis: Axes = 0,
        dtype: DTypeLike | None = None,
        keepdims: bool = False,
        initial: float | None = None,
    ) -> Symbolic:
        if function not in (np.add, np.maximum, np.minimum, np.logical_and, np.logical_or):
            raise Unsupported(f"a reduction by {function.__name__}")
        axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
        dtype = function.reduce(np.zeros(1, x.dtype), dtype=dtype).dtype
        formula = formula_of(function, dtype, dtype)
        result = self._new(self.builder.reduce(formula, self._operand(x, dtype), axes))
        if initial is not None:
            result = function(result, dtype.type(initial))
        return result if keepdims else result.squeeze(tuple(axes)).copy()

    # The methods of an array. NumPy's functions of the same names come here too.

    def sum(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Symbolic:
        return self._reduce(np.add, self, axis, dtype, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
        total = self.sum(axis, keepdims=keepdims)
        return total / (self.size // total.size)

    def max(
        self, axis: Axes = None, *, keepdims: bool = False, initial: float | None = None
    ) -> Symbolic:
        return self._reduce(np.maximum, self, axis, None, keepdims, initial)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
        return self._reduce(np.minimum, self, axis, None, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
        return self._reduce(np.logical_or, self, axis, None, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
        return self._reduce(np.logical_and, self, axis, None, keepdims)

    def argmax(self, axis: int, *, keepdims: bool = False) -> Symbolic:
        found = self.first_position(self.max(axis, keepdims=True), axis).astype(int64)
        return found if keepdims else found.squeeze(axis)

    def argmin(self, axis: int, *, keepdims: bool = False) -> Symbolic:
        found = self.first_position(self.min(axis, keepdims=True), axis).astype(int64)
        return found if keepdims else found.squeeze(axis)

    def first_position(self, wanted: Symbolic, axis: int) -> Symbolic:
        """The index along the axis of the first element that equals `wanted`, or is NaN."""
        is_found = (self == wanted) | (self != self)  # only NaN differs from itself
        positions = self.positions(axis)
        return self._where(is_found, positions, len(positions)).min(axis, keepdims=True)

    def positions(self, axis: int) -> Array:
        """0, 1, 2 and so on along the axis."""
        later_axes = self.ndim - 1 - axis % self.ndim
        dtype = np.int32 if self.shape[axis] < 2**31 else np.int64
        return np.arange(self.shape[axis], dtype=dtype).reshape(-1, *[1] * later_axes)

    def clip(self, low: Operand | None, high: Operand | None) -> Symbolic:
        x = self.copy() if low is None else self._elementwise(np.maximum, self, low)
        return x if high is None else self._elementwise(np.minimum, x, high)

    def round(self, decimals: int = 0) -> Symbolic:
        if decimals:
            raise Unsupported("rounding to decimal places")
        return self._elementwise(np.rint, self) if self.dtype.kind == "f" else self.copy()

    def astype(self, dtype: DTypeLike) -> Symbolic:
        return self._new(self._operand(self, np.dtype(dtype)))

    def copy(self) -> Symbolic:
        return self._new(self.view)

    def zeros_like(self) -> Symbolic:
        return self._new(self.builder.number(0, self.dtype).broadcast_to(self.shape))

    def ones_like(self) -> Symbolic:
        return self._new(self.builder.number(1, self.dtype).broadcast_to(self.shape))

    def reshape(self, *shape: int | Shape) -> Symbolic:
        resolved = placeholder(self.shape).reshape(*shape).shape  # type: ignore[arg-type]
        return self._alias(self.builder.reshape(self.view, resolved))

    def squeeze(self, axis: Axes = None) -> Symbolic:
        return self.reshape(placeholder(self.shape).squeeze(axis).shape)

    def transpose(self, order: Sequence[int] | None = None) -> Symbolic:
        return self._alias(self.view.permute(range(self.ndim)[::-1] if order is None else order))

    def swapaxes(self, first: int, second: int) -> Symbolic:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def broadcast_to(self, shape: Shape) -> Symbolic:
        return self._alias(self.view.broadcast_to(tuple(shape)))

    def flip(self, axis: Axes = None) -> Symbolic:
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        return self[tuple(slice(None, None, -1 if i in axes else 1) for i in range(self.ndim))]

    def __getitem__(self, key: object) -> Symbolic:
        items: Key = tuple(x.view if isinstance(x, Symbolic) else x for x in as_tuple(key))
        return self._alias(read(self.builder, self.view, items))


def _dtype_of(x: Operand) -> DType:
    return x.dtype if isinstance(x, Symbolic) else np.asarray(x).dtype
