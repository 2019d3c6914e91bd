"""Tensors from outside a traced function, such as weights, and the memory that tensors share.

Each tensor from outside gets a stand-in, which is an input of the trace. Writes go to the stand-in,
and reach the real tensor only when the call has succeeded.
"""

from __future__ import annotations

import functools
import weakref

from ...core import clock
from ...engine.arrays import Array, memory_owner
from ...engine.interpreter import Tracer, raw_array
from ...engine.mode import mode, switch
from ...engine.tensor import Tensor
from .trace import Variable


def layout(x: Tracer) -> object:
    """All that a trace depends on in a tensor, besides its values."""
    # The strides decide whether `reshape` gives a view or a copy.
    return x._value.shape, x._value.dtype, x._node is None, x._value.strides


def base_of(x: Tracer) -> Tracer:
    """The tensor of which x is a view, or else x."""
    return x._view.base if x._view else x


class StandIn(Tensor):
    """Takes the place of a tensor from outside while a function is traced."""

    real: Tensor
    input: Variable
    layout: object  # the real tensor's, when the trace first met it
    is_written = False  # in place
    is_replaced = False  # by `x.data = ...`, which gives it new memory
    grad_owner: StandIn | None = None  # if the function found it as another tensor's `.grad`
    old_grad: Tensor | None  # it exists only if the function has read `.grad`

    def stand_in_for(self, real: Tensor) -> None:
        """Note what the real tensor is like before the function does anything to it."""
        self.real, self.input, self.layout = real, self._variable, layout(real)
        self._old_hooks = self._hooks()
        vars(self)["_result_class"] = real._result_class

    @functools.cached_property
    def _grad(self) -> Tensor | None:
        grad = self.old_grad = self.real._grad
        if grad is not None and mode.tracer:
            mode.tracer.capture_grad(grad, self)
        return grad

    @property
    def found_no_grad(self) -> bool:
        """Whether the function has read `.grad`, and it was None."""
        return vars(self).get("old_grad", self) is None

    @property
    def has_new_grad(self) -> bool:
        """Whether the function has assigned to `.grad`, or a backward pass has."""
        found = vars(self)
        return "_grad" in found and found["_grad"] is not found.get("old_grad", self)

    @property
    def has_new_hooks(self) -> bool:
        """Whether the function has added or removed a hook, or has called `retain_grad`."""
        return self._hooks() != self._old_hooks

    def _hooks(self) -> list[object]:
        node = self.real._node or self.real._leaf
        if node is None:
            return []
        keeps_grad = node.parents and node.tensor
        return [*(node.hooks or ()), *(["retain_grad"] if keeps_grad else [])]

    def commit(self) -> None:
        """Carry the writes over to the real tensor. From then on, the two are one tensor."""
        real = self.real
        if self.has_new_grad:
            real._grad = self._grad
        if self.is_replaced:
            real.data = self
            real._replaced_at = self._replaced_at
        if self._node is not real._node:  # the write was recorded
            with switch("recording", True):
                real.copy_(self)
        elif self.is_written and not self.is_replaced:
            with switch("recording", False):
                real.copy_(self)

        # The function's views have this object as their base, and must now follow the real tensor.
        has_changed, cls = self.is_written or self.is_replaced, real._result_class
        if real._is_view:
            self._rebind(real._current())
            self._grad = None
        else:
            self.__dict__, self.__class__ = vars(real), cls  # type: ignore[assignment]
        if has_changed:
            self._rebound_at = next(clock)


class SharedMemory:
    """Knows which tensors share memory without being views of each other.

    In a trace, a write gives its target a new value, and only the target's views follow it. Any
    other tensor on the same memory would miss the write.
    """

    def __init__(self) -> None:
        # The block itself is kept, so that no other array can get its id.
        self._blocks: dict[int, tuple[Array, list[weakref.ref[Tracer]]]] = {}

    def add(self, *tensors: Tracer) -> None:
        """Note that these tensors use their memory, for as long as they exist."""
        for x in tensors:
            block = memory_owner(raw_array(x))
            self._blocks.setdefault(id(block), (block, []))[1].append(weakref.ref(x))

    def others(self, x: Tracer) -> list[Tracer]:
        """The other tensors that use the memory of x."""
        _, references = self._blocks.get(id(memory_owner(raw_array(x))), (None, []))
        return [y for reference in references if (y := reference()) is not None and y is not x]
