"""The further methods of a `Tensor`. Most are the function of the same name in `ops/more`."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ... import ops
from ...ops import more, random
from ...ops.arithmetic import cast
from ...ops.axes import integers
from ...ops.device import check_device
from ...ops.op import Operand, ShapeError
from ..base import copied_values, sizes_or_values
from ..in_place import InPlaceMethods, _augmented, _in_place
from ..methods import _both_ways
from .lacking import refusal


def _reshaping(function: Any) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = function(self, *args, **kwargs)
        if self._is_recorded:
            self._refuse_leaf()
            self._array, self._source = result._array, result._source
        else:
            self.data = result
        return self

    method.__doc__ = f"`{function.__name__}`, which changes this tensor's own shape."
    return method


class MoreMethods(InPlaceMethods):
    """What programs written for PyTorch expect of a tensor, beyond the core."""

    __floordiv__, __rfloordiv__ = _both_ways(more.floor_divide)
    __mod__, __rmod__ = _both_ways(more.remainder)
    __ifloordiv__, __imod__ = _augmented(more.floor_divide), _augmented(more.remainder)

    # Element by element
    acos, asin, atan, atanh = more.acos, more.asin, more.atan, more.atanh
    addcdiv, addcmul, lerp = more.addcdiv, more.addcmul, more.lerp
    allclose, equal, isclose = more.allclose, more.equal, more.isclose
    ceil, floor, round, trunc = more.ceil, more.floor, more.round, more.trunc
    clamp_max, clamp_min, clip = more.clamp_max, more.clamp_min, more.clip
    cosh, sinh, tan = more.cosh, more.sinh, more.tan
    expm1, log2, log10, logaddexp = more.expm1, more.log2, more.log10, more.logaddexp
    floor_divide, fmod, remainder = more.floor_divide, more.fmod, more.remainder
    nan_to_num, reciprocal, square = more.nan_to_num, more.reciprocal, more.square

    # Matrices and shapes
    bmm, dot, mm, mv, outer = more.bmm, more.dot, more.mm, more.mv, more.outer
    diag, diagonal, dist, trace = more.diag, more.diagonal, more.dist, more.trace
    broadcast_to, swapaxes, t = more.broadcast_to, more.swapaxes, more.t
    cumprod, diff, roll = more.cumprod, more.diff, more.roll
    narrow, unflatten, unfold = more.narrow, more.unflatten, more.shape.unfold
    repeat, repeat_interleave, tile = more.shape.repeat, more.repeat_interleave, more.tile

    # Sorting, counting and indexing
    argsort, median, sort, unique = more.argsort, more.median, more.sort, more.unique
    bincount, count_nonzero, nonzero = more.bincount, more.count_nonzero, more.nonzero
    index_add, index_select, masked_select = more.index_add, more.index_select, more.masked_select
    scatter, scatter_add = more.scatter, more.scatter_add

    # In place
    abs_, neg_, sign_ = map(_in_place, (ops.abs, ops.neg, ops.sign))
    exp_, log_, sqrt_ = map(_in_place, (ops.exp, ops.log, ops.sqrt))
    relu_, sigmoid_, tanh_ = map(_in_place, (ops.relu, ops.sigmoid, ops.tanh))
    floor_, round_, tril_, triu_ = map(_in_place, (more.floor, more.round, ops.tril, ops.triu))
    addcdiv_, addcmul_, lerp_ = map(_in_place, (more.addcdiv, more.addcmul, more.lerp))
    clamp_max_, clamp_min_, clip_ = map(_in_place, (more.clamp_max, more.clamp_min, more.clip))
    index_add_, scatter_, scatter_add_ = map(_in_place, (index_add, scatter, scatter_add))
    squeeze_, t_, transpose_, unsqueeze_ = map(
        _reshaping, (ops.squeeze, more.t, ops.transpose, ops.unsqueeze)
    )

    bfloat16, cuda, half, to_sparse = map(refusal, ("bfloat16", "cuda", "half", "to_sparse"))
    is_cuda = False
    ndimension, nelement = InPlaceMethods.dim, InPlaceMethods.numel

    @property
    def mT(self) -> Operand:
        """A view with the last two axes swapped."""
        return ops.transpose(self, -2, -1)

    def element_size(self) -> int:
        """The bytes that one element takes."""
        return self.dtype.itemsize

    def cpu(self) -> Self:
        """This tensor, which is on the CPU already."""
        return self

    def type(self, dtype: DTypeLike) -> Operand:
        """Cast, as `type(float32)` or `type(FloatTensor)`."""
        return cast(self, dtype)

    def type_as(self, other: Operand) -> Operand:
        """Cast to the dtype of `other`."""
        return cast(self, other.dtype)

    def byte(self) -> Operand:
        """Cast to uint8."""
        return cast(self, np.uint8)

    def view_as(self, other: Operand) -> Operand:
        """`view`, in the shape of `other`."""
        return ops.view(self, other.shape)

    def reshape_as(self, other: Operand) -> Operand:
        """`reshape`, to the shape of `other`."""
        return ops.reshape(self, other.shape)

    def expand_as(self, other: Operand) -> Operand:
        """`expand`, to the shape of `other`."""
        return ops.expand(self, other.shape)

    def new(self, *data: Any) -> Operand:
        """Like `Tensor(*data)`, in this tensor's dtype."""
        return self._wrap(sizes_or_values(data, self.dtype))

    def new_tensor(
        self, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
    ) -> Operand:
        """`tensor(data)`, by default in this tensor's dtype."""
        check_device(device)
        array = copied_values(data, self.dtype if dtype is None else dtype)
        return self._wrap(array).requires_grad_(requires_grad)

    def new_full(self, size: Sequence[int], fill_value: Any, **options: Any) -> Operand:
        """`full`, by default in this tensor's dtype."""
        return self.new_tensor(np.broadcast_to(fill_value, integers([size])), **options)

    def new_zeros(self, *sizes: Any, size: Any = (), **options: Any) -> Operand:
        """`zeros`, by default in this tensor's dtype."""
        return self.new_full(integers(sizes or size), 0, **options)

    def new_ones(self, *sizes: Any, size: Any = (), **options: Any) -> Operand:
        """`ones`, by default in this tensor's dtype."""
        return self.new_full(integers(sizes or size), 1, **options)

    new_empty = new_zeros

    def bernoulli(self, *, generator: random.Generator | None = None) -> Operand:
        """1 with the probability that each element gives, and else 0."""
        return self.new_zeros(self.shape).bernoulli_(self, generator=generator)

    def bernoulli_(self, p: Operand = 0.5, *, generator: random.Generator | None = None) -> Self:
        """Fill with 1 with probability p, and else with 0."""
        if not np.all((p >= 0) & (p <= 1)):
            raise ValueError(f"bernoulli: a probability must be between 0 and 1, but got {p}")
        return self.copy_(random.generator(generator).random(self.shape) < p)

    def random_(
        self, low: int, high: int | None = None, *, generator: random.Generator | None = None
    ) -> Self:
        """Fill with uniform integers in [low, high), or given one number in [0, that)."""
        return self.copy_(random.generator(generator).integers(low, high, self.shape))

    def fill_diagonal_(self, fill_value: Operand) -> Self:
        """Set the diagonal of a matrix to one value."""
        if self.ndim != 2:
            raise ShapeError(f"fill_diagonal_: expected a matrix, but got shape {self.shape}")
        places = np.arange(min(self.shape))
        self[places, places] = fill_value
        return self

    def detach_(self) -> Self:
        """Take this tensor itself out of the graph."""
        self._source = None
        return self
