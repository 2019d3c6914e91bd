"""`Parameter`: a tensor that a module learns."""

from numpy.typing import DTypeLike

from ..engine.creation import zeros
from ..engine.tensor import Tensor


class Parameter(Tensor):
    """A leaf on the memory of `data`. As an attribute of a module, it is in `parameters()`."""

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


def blank(*shape: int, device: str | None, dtype: DTypeLike | None) -> Parameter:
    """A parameter of zeros, for a layer to initialise."""
    if min(shape, default=0) < 0:
        raise ValueError(f"a layer's sizes cannot be negative, but got {shape}")
    return Parameter(zeros(shape, device=device, dtype=dtype))
