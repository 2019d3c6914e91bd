"""`Parameter`: a tensor that a module learns."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from numpy.typing import DTypeLike

from ..engine.dtypes import DType
from ..engine.tensor import Tensor
from ..ops.creation import zeros


class Parameter(Tensor):
    """A tensor that appears in `parameters()` when it is assigned to a module.

    It is a leaf of the graph, and it shares the memory of `data`.
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        data = zeros(0) if data is None else data
        if not isinstance(data, Tensor):
            raise TypeError(
                f"Parameter: expected a Tensor, but got {type(data).__name__}: use tensor(data)"
            )
        self._hold(data._array)
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Uninitialized(Tensor):
    """A tensor that has a dtype, but no shape yet. Any use of its values raises an error."""

    cls_to_become: ClassVar[type[Tensor]]

    def __init__(
        self, requires_grad: bool = True, device: str | None = None, dtype: DTypeLike | None = None
    ) -> None:
        self._hold(zeros(0, device=device, dtype=dtype)._array)
        self.requires_grad = requires_grad

    @property
    def _value(self) -> Any:
        raise ValueError(
            "this weight of a lazy layer has no shape or values yet: first call the model once on "
            "a batch, or load its state dict"
        )

    @_value.setter
    def _value(self, array: Any) -> None:
        self._empty = array

    @property  # type: ignore[override]
    def data(self) -> Tensor:
        """An empty tensor of this dtype. What is written to it is lost."""
        return zeros(0, dtype=self.dtype)

    @data.setter
    def data(self, values: Tensor) -> None:
        if values.numel():
            self.materialize(values.shape, dtype=values.dtype)
        self._value = values._array

    @property
    def dtype(self) -> DType:
        """The type that the elements will have."""
        return self._empty.dtype

    def materialize(
        self, shape: Sequence[int], device: str | None = None, dtype: DTypeLike | None = None
    ) -> None:
        """Become an ordinary parameter or buffer, filled with zeros."""
        values = zeros(shape, device=device, dtype=self.dtype if dtype is None else dtype)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]
        self._value = values._array

    def detach(self) -> Self:
        """Return this tensor itself, so that a state dict shows that it has no values yet."""
        return self

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        return type(self)(self.requires_grad, dtype=self.dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(Uninitialized, Parameter):
    """A parameter of a lazy layer, before the first call."""

    cls_to_become = Parameter


class UninitializedBuffer(Uninitialized):
    """A buffer of a lazy layer, before the first call."""

    cls_to_become = Tensor


def blank(*shape: int, device: str | None, dtype: DTypeLike | None) -> Parameter:
    """Return a parameter of zeros, for a layer to initialise."""
    if min(shape, default=0) < 0:
        raise ValueError(f"a layer's sizes cannot be negative, but got {shape}")
    return Parameter(zeros(shape, device=device, dtype=dtype))
