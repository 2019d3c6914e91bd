"""The library's `Tensor`: the core's Tensor, with what PyTorch's users expect of one."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from .. import core
from .arguments import device
from .conversion import Conversions, sizes_or_values
from .copies import Cast
from .dtypes import DType, get_default_dtype
from .errors import GraphError, ShapeError
from .gradients import Handle, accumulate_gradients, add_hook, node_of
from .graph import EAGER, Node
from .indexing import getitem
from .interpreter import Tracer, behaves_as_array
from .mode import mode
from .op import OPERATORS, library_op
from .sharing import share
from .sparse import SparseGradient
from .writes import InPlaceWrites


class Tensor(InPlaceWrites, Conversions):
    """An array, and its place in the computation graph. Make one with `tensor(data)`.

    As in PyTorch, `Tensor(data)` always holds the default float, and `Tensor(2, 3)` takes sizes.
    """

    # The other methods are inherited:
    #   x + y, x - y, x * y, x / y, -x           core.Tensor
    #   shape, ndim, dtype                       Tracer, in interpreter.py
    #   x.tanh(), x @ y and all the other ops    OpMethods: `@public` makes them, in ops/
    #   x[i] = y, x += y, copy_, zero_           InPlaceWrites, in writes.py
    #   item, numpy, size, repr                  Conversions, in conversion.py

    _leaf: Node | None = None  # it outlives requires_grad_(False), so that its hooks do too
    _claims_grad = False  # a tensor that a Function saved reports requires_grad without a node

    device, is_cuda, is_mps, is_xpu = device("cpu"), False, False, False

    def __init__(self, *data: Any, requires_grad: bool = False) -> None:
        self._hold(sizes_or_values(data, get_default_dtype()))
        self.requires_grad = requires_grad

    def _apply(self, op: core.Op, inputs: Sequence[Any]) -> Tensor:
        """An op of the core was called on this tensor. It takes the path of every other op."""
        if type(inputs[-1]) is SparseGradient:
            return NotImplemented  # in `tensor + sparse`, the sparse gradient does the adding
        return (OPERATORS.get(type(op)) or library_op(op))(*inputs)

    def _cast(self, dtype: DType) -> Tensor:
        return Cast(dtype)(self)

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient with respect to each leaf to that leaf's `.grad`.

        Args:
            gradient: the gradient of this tensor. It is needed unless there is just one element.
            retain_graph: keep the graph for another pass. By default it is freed.
            create_graph: record the pass, so that its results can be differentiated in turn.
            inputs: the tensors whose `.grad` is filled. By default they are all the leaves.
        """
        accumulate_gradients([self], [gradient], inputs, retain_graph, create_graph)

    @property  # type: ignore[override]
    def grad(self) -> Tensor | None:
        """The sum of what backward passes have found. Only a leaf keeps it, by default."""
        return self._captured()._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None and not isinstance(grad, Tensor):
            raise TypeError(f"grad must be a Tensor or None, but got {type(grad).__name__}")
        if grad is not None and (grad.shape, grad.dtype) != (self.shape, self.dtype):
            raise ShapeError(
                f"a {grad.dtype} gradient of shape {grad.shape} does not fit "
                f"a {self.dtype} tensor of shape {self.shape}"
            )
        self._captured()._grad = grad

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded. It can be set on a leaf."""
        if self._view is None and self._interpreter is EAGER and not mode.tracer:
            return self._node is not None or self._claims_grad
        wrappers = self._current()._wrappers()
        return self._claims_grad or any(x._node or x._tangent is not None for x in wrappers)

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted == self.requires_grad:
            return
        if not self.is_leaf:
            raise GraphError("only a leaf can stop requiring a gradient: use detach()")
        if not (self._interpreter is EAGER or self._interpreter is mode.tracer):
            name = self._interpreter.name
            raise GraphError(f"requires_grad cannot be set inside {name}: use tg.grad")
        if wanted and self.dtype.kind != "f":
            raise TypeError(
                f"only floats can require a gradient, but this tensor is {self.dtype}: "
                "write 2.0 for 2, or pass dtype=float32"
            )
        if wanted and self._leaf is None:
            self._leaf = Node(EAGER, None, (), (), None)
            self._leaf.tensor = weakref.ref(self)
        self._captured()._node = self._node = self._leaf if wanted else None
        self._unlink()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor, or None for a leaf."""
        node = self._current()._node
        return node.origin[0] if node and node.parents else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    def retain_grad(self) -> None:
        """Keep this tensor's gradient in `.grad`, although it is not a leaf."""
        node_of(self, "retain_grad").tensor = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call `hook(grad)` once this tensor's gradient is complete. It may return a new one."""
        return add_hook(node_of(self, "register_hook"), hook)

    def detach(self) -> Tensor:
        """The same memory, outside the graph. A write to it records nothing for this tensor."""
        return self._detached()

    def detach_(self) -> Self:
        """Take this tensor itself out of the graph."""
        if self._captured() is not self and self.requires_grad:
            mode.tracer.give_up("the function calls detach_() on a tensor from outside")
        self._current()._rebind(self.detach())
        self._unlink()
        return self

    @property  # type: ignore[override]
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it gives this tensor other memory."""
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        self._replace_memory(values)

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return Tensor.permute(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        return Tensor.transpose(self, -2, -1)

    def __getitem__(self, key: object) -> Tensor:
        return getitem(self, key)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __pos__(self) -> Self:
        return self


Tracer._tensor_class = Tensor._result_class = Tensor


def as_tensor(value: Any) -> Tensor:
    """`value` if it is an ordinary Tensor. Otherwise an ordinary Tensor on the same memory."""
    if isinstance(value, Tensor):
        return value._as_plain_tensor() if behaves_as_array(value) else value
    return EAGER.wrap(Tensor, share(value))
