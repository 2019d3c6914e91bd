"""Tensors that behave as NumPy arrays.

With them, NumPy code returns the same values under `grad` or `vmap` as it does without them. A
transformed function gets one for each argument that was an array or a float. A backward function
gets them when it is traced.
"""

import math
from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.conversion import Conversions
from ..engine.dtypes import is_python_number, keep_python_float
from ..engine.indexing import Index, index
from ..engine.interpreter import Tracer
from ..engine.keys import numpy_key
from ..engine.op import Operand
from ..engine.registry import METHODS
from ..engine.sparse import SparseGradient
from ..engine.tensor import Tensor
from ..engine.traits import as_tuple
from .promotion import call_ufunc


class ArrayTensor(Tensor):
    """A tensor with NumPy's indexing, NumPy's dtype promotion, and the methods of `ndarray`."""

    def __getitem__(self, key: Any) -> Operand:
        items = numpy_key(key)
        if len(items) > len(as_tuple(key)) == self.ndim and all(type(i) is int for i in items[:-1]):
            return Index(items[:-1])(self)  # NumPy gives a copy of one element, and not a view
        return index(self, items)

    def __setitem__(self, key: Any, value: Operand) -> None:
        self._assign([numpy_key(key)], value)

    def __index__(self) -> int:
        return self._array.__index__()

    def __copy__(self, memo: object = None) -> Operand:
        return ops.clone(self)

    __deepcopy__ = __copy__

    def reshape(self, *shape: Any, **options: Any) -> Operand:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Operand:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Operand:  # type: ignore[override]
        return ops.clone(np.ravel(self, order))

    def copy(self, order: Any = "C") -> Operand:
        return np.copy(self, order)

    def astype(self, dtype: DTypeLike, order: Any = "K", *, copy: bool = True) -> Operand:
        ordered: Any = self if order == "K" else self.copy(order)
        return np.astype(ordered, dtype, copy=copy)

    def compress(self, condition: Any, axis: int | None = None) -> Operand:
        return np.compress(condition, self, axis)

    def fill(self, value: Operand) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        self[...] = np.sort(self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.partition(self, *args, **kwargs)

    size: Any = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    real, imag = property(np.real), property(np.imag)


Tracer._numpy_class = ArrayTensor._result_class = ArrayTensor

_OPERATORS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power,
    "floordiv": np.floor_divide, "mod": np.remainder, "matmul": np.matmul,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip
_OPERATORS_WITHOUT_REFLECTION = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal,
    "ne": np.not_equal, "neg": np.negative, "pos": np.positive, "abs": np.absolute,
}  # fmt: skip
_SAME_AS_THE_FUNCTION = """
    all any argmax argmin argpartition argsort choose clip conj conjugate cumprod cumsum diagonal
    dot max mean min nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take
    trace var
""".split()  # noqa: SIM905
# These mean the same for an array as for a Tensor, so the subclass inherits them.
_INHERITED = "T", "mT", "device", "dtype", "item", "ndim", "numpy", "shape", "tolist"


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Operand]:
    """A method such as `__add__`, or `__radd__` if it is `reflected`."""

    def operate(*operands: Operand) -> Operand:
        if type(operands[-1]) in (NoneType, str, SparseGradient):
            return NotImplemented
        result = call_ufunc(ufunc, operands[::-1] if reflected else operands)
        return keep_python_float(result, *operands) if is_python_number(operands[0]) else result

    return operate


def _in_place(operate: Callable[..., Operand]) -> Callable[..., Operand]:
    """A method such as `__iadd__`."""

    def write(x: ArrayTensor, other: Operand) -> Operand:
        is_scalar = x.ndim == 0 and not x._is_view  # NumPy's scalars cannot be changed in place
        return operate(x, other) if is_scalar else x._write_result(operate(x, other))

    return write


def _numpy_method(name: str) -> Callable[..., Operand]:
    def call(x: ArrayTensor, *args: Any, **kwargs: Any) -> Operand:
        if "dim" in kwargs or "keepdim" in kwargs:  # only PyTorch's method has these
            return getattr(x._as_plain_tensor(), name)(*args, **kwargs)
        return getattr(np, name)(x, *args, **kwargs)

    return call


def _tensor_method(name: str) -> Callable[..., Operand]:
    return lambda x, *args, **kwargs: getattr(x._as_plain_tensor(), name)(*args, **kwargs)


def _unsupported(name: str) -> property:
    """An attribute of `ndarray` that works only while nothing traces the tensor."""

    def get(x: ArrayTensor) -> Any:
        if x._is_traced:
            raise TypeError(
                f"this value behaves as a NumPy array, and NumPy's .{name} cannot be traced. "
                "For PyTorch's meaning, pass a Tensor."
            )
        return getattr(np.asarray(x), name)

    return property(get)


for _name, _ufunc in _OPERATORS.items():
    setattr(ArrayTensor, f"__{_name}__", _operator(_ufunc))
    setattr(ArrayTensor, f"__r{_name}__", _operator(_ufunc, reflected=True))
    setattr(ArrayTensor, f"__i{_name}__", _in_place(_operator(_ufunc)))
for _name, _ufunc in _OPERATORS_WITHOUT_REFLECTION.items():
    setattr(ArrayTensor, f"__{_name}__", _operator(_ufunc))
# Any other name has NumPy's meaning if `ndarray` has it, and otherwise the meaning of Tensor.
_names = {*dir(np.ndarray), *METHODS, *vars(Conversions)}
for _name in _names - {*vars(ArrayTensor), *_INHERITED}:
    if _name in _SAME_AS_THE_FUNCTION:
        setattr(ArrayTensor, _name, _numpy_method(_name))
    elif not (_name.startswith("_") or _name.endswith("_")):
        _make = _unsupported if hasattr(np.ndarray, _name) else _tensor_method
        setattr(ArrayTensor, _name, _make(_name))
