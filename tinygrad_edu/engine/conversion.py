"""Looking at a tensor from outside the graph, and converting it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..ops.axes import axis
from ..ops.copies import cast, clone
from ..ops.device import check_device
from ..ops.dtypes import NUMBER_DTYPES, Array, DType, get_default_dtype
from ..ops.levels import bare, read_only
from ..ops.mode import mode
from ..ops.op import Operand
from .graph import EAGER
from .history import note_handed_out
from .methods import method
from .places import warn
from .tensor import Tensor


@method
def size(self: Tensor, dim: int | None = None) -> Any:
    """The shape, or the size of one axis."""
    return self.shape if dim is None else self.shape[axis(dim, self.ndim)]


@method
def dim(self: Tensor) -> int:
    """The number of axes."""
    return self.ndim


@method
def numel(self: Tensor) -> int:
    """The number of elements."""
    return math.prod(self.shape)


method(dim, "ndimension")
method(numel, "nelement")


@method
def element_size(self: Tensor) -> int:
    """The bytes that one element takes."""
    return self.dtype.itemsize


@method
def is_floating_point(self: Tensor) -> bool:
    """Whether the elements are floats."""
    return self.dtype.kind == "f"


@method
def is_contiguous(self: Tensor) -> bool:
    """Whether the elements lie in memory row by row, without gaps."""
    return bare(self).flags.c_contiguous


@method
def numpy(self: Tensor, *, force: bool = False) -> Array:
    """The array itself, read-only if this tensor requires a gradient.

    `force` detaches first. If you change values that an earlier op needs, its backward pass raises.
    """
    note_handed_out(array := self._read(force))
    return array


@method
def _read(self: Tensor, force: bool = False) -> Array:
    """`numpy()`, for a caller that neither writes to the array nor lets the user write to it."""
    array = self._array
    for observer in mode.observers:
        observer.read(self)
    if force or not self.requires_grad:
        return array
    if mode.recording and (mode.in_rule or self._level is not EAGER):
        raise TypeError(
            "turning a tensor into plain numbers here would cut it off the graph: "
            "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
        )
    return read_only(array)


@method
def to_numpy(self: Tensor) -> Array:
    """`numpy()`, under the name that matplotlib looks for, so that `plt.plot(t)` works."""
    return self.numpy()


@method
def tolist(self: Tensor) -> Any:
    """The values as nested lists."""
    return self._read().tolist()


@method
def item(self: Tensor) -> Any:
    """The one element, as a Python number."""
    return _only_element(self._read())


def _only_element(array: Array) -> Any:
    if array.size != 1:
        raise ValueError(
            f"expected a tensor with one element, but got shape {array.shape}: "
            "reduce it first, with sum(), any() or all() for example"
        )
    return array.item()


@method
def __bool__(self: Tensor) -> bool:
    return bool(_only_element(self._peek))


@method
def __float__(self: Tensor) -> float:
    number = float(self.item())
    if self._is_recorded:  # Python and NumPy call this unasked, as in math.sin(x) and a[0] = x
        warn(
            "Converting a tensor with requires_grad=True to a scalar cuts it off the graph, so no "
            "gradient flows through the number. Use tensor functions, such as x.sin() for "
            "math.sin(x), or write x.item() if you want a constant."
        )
    return number


@method
def __int__(self: Tensor) -> int:
    return int(_only_element(self._peek))


@method
def __index__(self: Tensor) -> int:
    return (self._array if self._stands_for_array else self._array.squeeze()).__index__()


@method
def __len__(self: Tensor) -> int:
    if not self.ndim:
        raise TypeError("a 0-d tensor has no len()")
    return self.shape[0]


@method
def __contains__(self: Tensor, value: Operand) -> bool:
    return bool((self == value).any())


@method
def __format__(self: Tensor, spec: str) -> str:
    if spec or (not self.ndim and self._is_concrete):
        return format(_only_element(self._peek), spec)
    return str(self)


@method
def __repr__(self: Tensor) -> str:
    array = bare(self._current())
    parts = [np.array2string(array, precision=4, separator=", ", prefix="tensor(")]
    if array.size == 0 and self.ndim > 1:
        parts.append(f"size={self.shape}")
    if self.dtype not in (NUMBER_DTYPES.values() if array.size else [get_default_dtype()]):
        parts.append(f"dtype={self.dtype}")
    if self._node is not None:
        parts.append("requires_grad=True" if self.is_leaf else f"grad_fn={self.grad_fn}")
    parts += [f"under={x._level.name}" for x in self._layers() if not x._level.is_reverse]
    return f"tensor({', '.join(parts)})"


@method
def to(
    self: Tensor,
    device: Any = None,
    dtype: DTypeLike | None = None,
    non_blocking: Any = False,
    copy: bool = False,
) -> Operand:
    """Cast, as `to(dtype)`, `to("cpu", dtype)` or `to(other_tensor)`. Nothing ever blocks."""
    dtype = requested_dtype(device, dtype)
    result = self if dtype is None else cast(self, dtype)
    return clone(self) if copy and result is self else result


def requested_dtype(device: Any, dtype: DTypeLike | None) -> DTypeLike | None:
    """The dtype that the arguments of a `to` ask for. The first may be a device or a dtype."""
    if isinstance(device, Tensor):
        return device.dtype
    if not isinstance(device, str | int | None):
        return device
    check_device(device)
    return dtype


def _cast_to(dtype: DType) -> Callable[[Tensor], Operand]:
    def converted(self: Tensor) -> Operand:
        return cast(self, dtype)

    converted.__doc__ = f"Cast to {dtype}."
    return converted


_CASTS = {"float": "f4", "double": "f8", "byte": "u1", "int": "i4", "long": "i8", "bool": "?"}
for _name, _code in _CASTS.items():
    method(_cast_to(np.dtype(_code)), _name)


def _type(self: Tensor, dtype: DTypeLike | None = None) -> Operand:
    """Cast, as `type(float32)` or `type(FloatTensor)`. `type()` gives PyTorch's name for it."""
    if dtype is None:
        kinds = _CASTS | {"char": "i1", "short": "i2"}
        return next(f"torch.{k.title()}Tensor" for k, code in kinds.items() if self.dtype == code)
    return cast(self, dtype)


method(_type, "type")


@method
def type_as(self: Tensor, other: Operand) -> Operand:
    """Cast to the dtype of `other`."""
    return cast(self, other.dtype)


@method
def cpu(self: Tensor) -> Tensor:
    """This tensor, which is on the CPU already."""
    return self


@method
def contiguous(self: Tensor) -> Operand:
    """This tensor if it is contiguous, or else a copy that is."""
    return self if self.is_contiguous() else clone(self)
