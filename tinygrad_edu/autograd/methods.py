"""The ops as Tensor's operators and methods: `x.exp()` is `exp(x)`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..ops import dtypes
from ..ops.arithmetic import Add, Div, Mul, Pow, Sub, cast
from ..ops.device import check_device
from ..ops.indexing import getitem
from ..ops.op import Discrete, Op, Operand
from .base import TensorBase


def _operator(function: Callable[..., Operand], reflected: bool = False) -> Any:
    def method(self: Any, other: Operand) -> Operand:
        if other is None or type(other) is str:
            return NotImplemented
        inputs = (other, self) if reflected else (self, other)
        return self.__tinygrad_op__(function, inputs) if is_op else function(*inputs)

    is_op = isinstance(function, Op)  # an op would only look for a tensor to hand itself to
    return method


def _both_ways(function: Callable[..., Operand]) -> tuple[Any, Any]:
    """The methods for `tensor ∘ other` and for `other ∘ tensor`."""
    return _operator(function), _operator(function, reflected=True)


class OpMethods(TensorBase):
    """The operators, casts and ops of a `Tensor`."""

    __add__, __radd__ = _both_ways(Add())
    __sub__, __rsub__ = _both_ways(Sub())
    __mul__, __rmul__ = _both_ways(Mul())
    __truediv__, __rtruediv__ = _both_ways(Div())
    __pow__, __rpow__ = _both_ways(Pow())
    __matmul__, __rmatmul__ = _both_ways(ops.matmul)
    __and__, __rand__ = _both_ways(Discrete(np.bitwise_and))
    __or__, __ror__ = _both_ways(Discrete(np.bitwise_or))
    __xor__, __rxor__ = _both_ways(Discrete(np.bitwise_xor))
    __lt__, __le__ = _operator(ops.lt), _operator(ops.le)
    __gt__, __ge__ = _operator(ops.gt), _operator(ops.ge)
    __eq__: Any = _operator(ops.eq)
    __ne__: Any = _operator(ops.ne)
    __hash__ = object.__hash__  # by identity, so that tensors can be dict keys
    __neg__, __abs__ = ops.neg, ops.abs
    __getitem__ = getitem

    def __pos__(self) -> Operand:
        return self

    def __invert__(self) -> Operand:
        return Discrete(np.invert)(self)

    def __iter__(self) -> Iterator[Operand]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Operand) -> bool:
        return bool(ops.any(self == value))

    # Arithmetic
    abs = ops.abs
    add = ops.add
    clamp = ops.clamp
    cos = ops.cos
    div = ops.div
    erf = ops.erf
    exp = ops.exp
    log = ops.log
    log1p = ops.log1p
    matmul = ops.matmul
    maximum = ops.maximum
    minimum = ops.minimum
    mul = ops.mul
    neg = ops.neg
    pow = ops.pow
    rsqrt = ops.rsqrt
    sign = ops.sign
    sin = ops.sin
    sqrt = ops.sqrt
    sub = ops.sub

    # Activations
    gelu = ops.gelu
    log_softmax = ops.log_softmax
    relu = ops.relu
    sigmoid = ops.sigmoid
    silu = ops.silu
    softmax = ops.softmax
    softplus = ops.softplus
    tanh = ops.tanh

    # Comparisons and logic
    eq = ops.eq
    ge = ops.ge
    gt = ops.gt
    isfinite = ops.isfinite
    isinf = ops.isinf
    isnan = ops.isnan
    le = ops.le
    logical_and = ops.logical_and
    logical_not = ops.logical_not
    logical_or = ops.logical_or
    logical_xor = ops.logical_xor
    lt = ops.lt
    ne = ops.ne

    # Reductions
    all = ops.all
    amax = ops.amax
    amin = ops.amin
    any = ops.any
    argmax = ops.argmax
    argmin = ops.argmin
    cumsum = ops.cumsum
    logsumexp = ops.logsumexp
    max = ops.max
    mean = ops.mean
    min = ops.min
    multinomial = ops.multinomial
    norm = ops.norm
    prod = ops.prod
    std = ops.std
    sum = ops.sum
    topk = ops.topk
    var = ops.var

    # Shapes
    chunk = ops.chunk
    clone = ops.clone
    expand = ops.expand
    flatten = ops.flatten
    flip = ops.flip
    movedim = ops.movedim
    permute = ops.permute
    reshape = ops.reshape
    split = ops.split
    squeeze = ops.squeeze
    transpose = ops.transpose
    unbind = ops.unbind
    unsqueeze = ops.unsqueeze
    view = ops.view

    # Indexing and masking
    gather = ops.gather
    masked_fill = ops.masked_fill
    tril = ops.tril
    triu = ops.triu

    def where(self, condition: Operand, other: Operand) -> Operand:
        """This tensor where `condition` is True, else `other`."""
        return ops.where(condition, self, other)

    @property
    def T(self) -> Operand:
        """A view with the axes in reverse order."""
        return ops.permute(self, range(self.ndim)[::-1])

    def contiguous(self) -> Operand:
        """This tensor if it is contiguous, or else a copy that is."""
        return self if self.is_contiguous() else ops.clone(self)

    def to(
        self, device: Any = None, dtype: DTypeLike | None = None, non_blocking: Any = False
    ) -> Operand:
        """Cast, as `to(dtype)`, `to("cpu", dtype)` or `to(other_tensor)`. Nothing ever blocks."""
        dtype = requested_dtype(device, dtype)
        return self if dtype is None else cast(self, dtype)

    def float(self) -> Operand:
        """Cast to float32."""
        return cast(self, dtypes.float32)

    def double(self) -> Operand:
        """Cast to float64."""
        return cast(self, dtypes.float64)

    def int(self) -> Operand:
        """Cast to int32."""
        return cast(self, dtypes.int32)

    def long(self) -> Operand:
        """Cast to int64."""
        return cast(self, dtypes.int64)

    def bool(self) -> Operand:
        """Cast to booleans."""
        return cast(self, dtypes.bool_)


def requested_dtype(device: Any, dtype: DTypeLike | None) -> DTypeLike | None:
    """The dtype that the arguments of a `to` ask for. The first may be a device or a dtype."""
    if isinstance(device, TensorBase):
        return device.dtype
    if isinstance(device, np.dtype | type):
        return device
    check_device(device)
    return dtype
