"""Views. A view shares its base's memory, and after a write to that memory it is made again.

A view knows the steps, such as a slice and a reshape, that led to it from its base. Repeating them
on the base gives the view a new node. Repeating them on the positions 0, 1, 2, … of the base's
elements tells where a write to the view belongs.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable

import numpy as np

from ..core import clock
from .arrays import Shape
from .copies import detach, view_of
from .dtypes import keep_python_float
from .errors import ShapeError
from .graph import EAGER
from .history import changed_since
from .indexing import Index, index
from .interpreter import (
    Tracer,
    behaves_as_array,
    open_transforms,
    raw_array,
    unobserved,
    with_array,
)
from .keys import Key, composed
from .methods import OpMethods
from .mode import mode, switch
from .op import Operand

Step = Callable[[Operand], Operand]


class View:
    """How a tensor is made from its base. The base is never a view itself."""

    __slots__ = ("base", "is_copy", "is_detached", "previous", "step", "time")

    def __init__(self, source: Views, step: Step, is_copy: bool) -> None:
        self.step, self.time = step, next(clock)
        self.previous: View | None = source._view
        self.base: Views = source
        self.is_copy = is_copy  # NumPy could not share the memory, so the values must be copied too
        in_graph = (
            source._node is not None if source._interpreter is EAGER else source.requires_grad
        )
        self.is_detached: bool = step is detach or (in_graph and not mode.recording)
        if (previous := self.previous) is not None:
            self.base = previous.base
            self.is_copy = is_copy or previous.is_copy
            self.is_detached = self.is_detached or previous.is_detached

    def refresh(self, tensor: Views) -> None:
        """Make the tensor again, if its base has been written to."""
        if self.time > self.base._rebound_at and not self.is_copy:
            return
        if self.base._replaced_at > self.time:
            tensor._view = None
            return
        if self.base._view is not None:  # the base changed its shape in place, and became a view
            self.base = self.base._view.base
        values_changed = self.is_copy and changed_since(raw_array(self.base), self.time)
        if values_changed or self.time < self.base._rebound_at:
            tensor._rebind(self.repeated_on(self.base._current()))
        self.time = next(clock)

    def repeated_on(self, x: Operand) -> Operand:
        """Apply the steps to x."""
        chain = [self]
        while (previous := chain[-1].previous) is not None:
            chain.append(previous)
        source = x  # what the latest step was applied to
        with switch("recording", not self.is_detached), unobserved():
            for view in reversed(chain):
                source = source if view._merge_with_previous(source.shape) else x
                x = view.step(source)
        return x

    def _merge_with_previous(self, shape: Shape) -> bool:
        """Make one step of a slice of a slice, so that a loop of h = h[1:] builds no long chain."""
        previous = self.previous
        if previous is None or type(previous.step) is not Index or type(self.step) is not Index:
            return False
        if (key := composed(shape, previous.step.key, self.step.key)) is not None:
            self.step, self.previous = Index(key), previous.previous
        return key is not None

    def _rearranging_steps(self) -> list[Step]:
        """The last two of the steps that pick or move elements, which `detach` does not."""
        steps: list[Step] = []
        view: View | None = self
        while view is not None and len(steps) < 2:
            steps += [] if view.step in (detach, _identity) else [view.step]
            view = view.previous
        return steps

    @property
    def has_detach(self) -> bool:
        """Whether one of the steps is `detach`. Only a transform makes such a view."""
        view: View | None = self
        while view is not None and view.step is not detach:
            view = view.previous
        return view is not None

    @property
    def is_whole_base(self) -> bool:
        return not self._rearranging_steps()

    def write_to_base(self, key: Key, values: Operand) -> tuple[Key, Operand]:
        """The key and the values for a write to the base that does `view[key] = values`."""
        steps = self._rearranging_steps()
        if not steps:
            return key, values
        if len(steps) == 1 and type(steps[0]) is Index and is_everything(key):
            return steps[0].key, values
        shape, cache = self.base.shape, vars(self.base)
        if "_positions" not in cache or cache["_positions"].shape != shape:
            cache["_positions"] = np.arange(math.prod(shape)).reshape(shape)
        flat = index(self.repeated_on(cache["_positions"]), key)
        if not shape:
            return (None, flat), values[None] if values.ndim else values
        return tuple(flat // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)), values


def is_everything(key: Key) -> bool:
    """Whether the key is `...`."""
    return len(key) == 1 and key[0] is ...


class Views(OpMethods):
    """The part of `Tensor` that links a view to its base."""

    _rebound_at = -1  # when a write last gave this tensor a new node
    _replaced_at = -1  # when an assignment to `.data` last gave it new memory

    @property
    def _is_view(self) -> bool:
        return self._view is not None

    def _link_to(self, source: Views, step: Step, may_copy: bool) -> None:
        """Note that this tensor is `step(source)`."""
        source = source._captured()
        ours, theirs = self._value, source._value
        if source._interpreter is not EAGER:
            ours, theirs = raw_array(ours), raw_array(theirs)
        memory = ours.base
        is_shared = memory is not None and (memory is theirs or memory is theirs.base)
        is_shared = is_shared or np.may_share_memory(ours, theirs)
        if is_shared or not may_copy or _is_view_in_pytorch(source, step):
            self._view = View(source, step, not is_shared)

    def _unlink(self) -> None:
        if self._view is not None and mode.tracer:
            mode.tracer.before_unlink(self)
        self._view = None

    def _as_plain_tensor(self) -> Operand:
        """A view that is an ordinary Tensor, even if this one behaves as a NumPy array."""
        return self._view_as(Tracer._tensor_class)

    def _view_as(self, cls: type[Tracer]) -> Operand:
        source = self._current()
        view = source._shallow_copy(cls)
        view._view = View(source, _identity, is_copy=False)
        return view

    def _detached(self) -> Operand:
        if any(not transform.is_reverse for transform in open_transforms()):
            alias = view_of(self, detach)  # under these transforms a write may move the memory
        else:
            view, alias = self._current()._view, EAGER.wrap(self._result_class, self._array)
            if view is not None and view.is_copy:
                alias._view = copy.copy(view)
                alias._view.base = view.base._detached()
        return keep_python_float(alias, self)

    def _replace_memory(self, values: Views) -> None:
        """`self.data = values`."""
        if not isinstance(values, Views):
            raise TypeError(f"data must be a Tensor, but got {type(values).__name__}")
        if self.requires_grad and values.dtype.kind != "f":
            raise TypeError(f"a tensor that requires a gradient needs floats, not {values.dtype}")
        if (node := self._current()._node) and node.parents and values.shape != self.shape:
            raise ShapeError(f"data of shape {values.shape} does not fit the graph's {self.shape}")
        if mode.tracer and mode.tracer.replace_data(self._current(), values._current()):
            return
        if values._array is not self._array:  # after `x.data -= y` they are the same
            if self._view is None or not self._view.is_copy or values._view is None:
                self._value, self._view = with_array(self._value, values._array), None
            self._replaced_at = self._rebound_at = next(clock)


def _identity(x: Operand) -> Operand:
    return x


def _is_view_in_pytorch(source: Views, step: Step) -> bool:
    """Some fused ops lay their output out in their own order. A reshape must still be a view."""
    base = source._view.base if source._view else source
    if base.ndim < 3 or behaves_as_array(source) or raw_array(base).flags.c_contiguous:
        return False
    contiguous = np.empty(base.shape, bool)
    before = source._view.repeated_on(contiguous) if source._view else contiguous
    return np.may_share_memory(before, step(before))
