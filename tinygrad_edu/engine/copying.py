"""What Python's `copy` makes of a tensor. As in PyTorch, the copy is a leaf of its own."""

import copy
from typing import Any

from ..ops.dtypes import Array
from ..ops.errors import GraphError
from ..ops.sharing import owner
from .history import Copy, layout
from .methods import method
from .tensor import Tensor


@method
def __getstate__(self: Tensor) -> tuple[Array, bool, dict[str, Any]]:
    if not self.is_leaf:
        raise GraphError("only a leaf tensor can be copied this way: use clone() or detach()")
    attributes = {name: value for name, value in vars(self).items() if not name.startswith("_")}
    return self._array, self.requires_grad, attributes


@method
def __setstate__(self: Tensor, state: tuple[Array, bool, dict[str, Any]]) -> None:
    self._hold(state[0])
    self.requires_grad = state[1]
    vars(self).update(state[2])


@method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    """Tensors that share memory have copies that do."""
    array, requires_grad, attributes = self.__getstate__()
    block = owner(array)
    if (key := (Copy, id(block))) not in memo:
        memo[key] = Copy(block), block  # the original stays alive, so that its id stays taken
    values = memo[key][0].view(layout(array))
    values.flags.writeable = array.flags.writeable or 0 not in array.strides  # as after expand()
    twin = memo[id(self)] = object.__new__(type(self))
    twin.__setstate__((values, requires_grad, copy.deepcopy(attributes, memo)))
    if type(self) is Tensor:  # a parameter's copy starts without a gradient
        twin._grad = copy.deepcopy(self._grad, memo)
    return twin
