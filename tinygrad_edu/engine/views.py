"""Views. One shares its base's memory, and after a write it is made again, to share its history.

A view knows the steps that led to it. To repeat them on the base gives its new node. To repeat them
on the positions 0, 1, 2 … of the base's elements tells where a write to the view belongs.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable

import numpy as np

from ..ops.axes import Shape
from ..ops.copies import detach, view_of
from ..ops.errors import ShapeError
from ..ops.indexing import Index, index
from ..ops.keys import Key, composed
from ..ops.levels import bare, clock, with_array
from ..ops.mode import mode, switch
from ..ops.op import Operand
from .graph import EAGER
from .history import History
from .methods import method
from .tensor import Tensor
from .wrappers import raised

Step = Callable[[Operand], Operand]


class View:
    """How a tensor comes from its base, which is no view itself."""

    __slots__ = ("base", "is_copy", "is_cut", "previous", "step", "time")

    def __init__(self, source: Tensor, step: Step, is_copy: bool) -> None:
        self.step, self.time = step, next(clock)
        self.previous: View | None = source._view
        self.base: Tensor = source
        self.is_copy = is_copy  # NumPy could not share the memory, so the values need repeating too
        has_history = source._node is not None if source._level is EAGER else source.requires_grad
        self.is_cut = step is detach or (has_history and not mode.recording)
        if (previous := self.previous) is not None:
            self.base = previous.base
            self.is_copy, self.is_cut = is_copy or previous.is_copy, self.is_cut or previous.is_cut

    def repeated_on(self, x: Operand) -> Operand:
        """What the steps make of x."""
        chain = [self]
        while (previous := chain[-1].previous) is not None:
            chain.append(previous)
        source = x  # what the latest step was applied to
        with switch("recording", not self.is_cut), switch("observers", ()):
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

    def in_base(self, key: Key, values: Operand) -> tuple[Key, Operand]:
        """The write to the base that does what view[key] = values does."""
        if self.previous is None and type(self.step) is Index and is_everything(key):
            return self.step.key, values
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


@method
def _link_to(self: Tensor, source: Tensor, step: Step, may_copy: bool) -> None:
    ours, theirs = self._value, source._value
    if source._level is not EAGER:
        ours, theirs = bare(ours), bare(theirs)
    block = ours.base
    is_shared = block is not None and (block is theirs or block is theirs.base)
    is_shared = is_shared or np.may_share_memory(ours, theirs)
    if is_shared or not may_copy or _shares_in_pytorch(source, step):
        self._view = View(source, step, not is_shared)


def _shares_in_pytorch(source: Tensor, step: Step) -> bool:
    """Convolution and its kin lay their results out in their own order. That must not show."""
    base = source._view.base if source._view else source
    if base.ndim < 3 or source._stands_for_array or bare(base).flags.c_contiguous:
        return False
    before = np.empty(base.shape, bool)
    before = source._view.repeated_on(before) if source._view else before
    return np.may_share_memory(before, step(before))


@method
def _refresh(self: Tensor) -> None:
    """Make this view again, if its base has been written to."""
    view = self._view
    if view.time > view.base._rewritten and not view.is_copy:
        return
    if view.base._replaced > view.time:
        self._view = None
        return
    if view.base._view is not None:  # it changed its shape in place, and handed its role on
        view.base = view.base._view.base
    history = History.of(bare(view.base)) if view.is_copy else None
    if view.time < max(view.base._rewritten, history.changed_at if history else -1):
        self._become(view.repeated_on(view.base._current()))
    view.time = next(clock)


@method
def _current(self: Tensor) -> Tensor:
    """This tensor, up to date with writes to its base and with transforms that have ended."""
    if self._view is not None:
        self._refresh()
    while not self._level.is_open:
        if not self._level.is_reverse:
            raise self._level.escaped()
        self._become(raised(self._value, Tensor))
    return self


@method
def _become(self: Tensor, other: Tensor) -> None:
    """Take over another tensor's value and place in the graph."""
    old, new = self._node, other._node
    if old and new and old.sources and old.keeper and old.keeper() is self:  # from retain_grad
        new.keeper, old.keeper = old.keeper, None
    self._value, self._level, self._node = other._value, other._level, new
    self._tangent, self._variable = other._tangent, other._variable


@method
def _replace(self: Tensor, values: Tensor) -> None:
    """`self.data = values`."""
    if not isinstance(values, Tensor):
        raise TypeError(f"data must be a Tensor, but got {type(values).__name__}")
    if self.requires_grad and values.dtype.kind != "f":
        raise TypeError(f"a tensor that requires a gradient needs floats, not {values.dtype}")
    if not self.is_leaf and values.shape != self.shape:
        raise ShapeError(f"data of shape {values.shape} does not fit the graph's {self.shape}")
    if values._array is not self._array:  # as it is after `x.data -= y`
        if self._view is None or not self._view.is_copy or values._view is None:
            self._value, self._view = with_array(self._value, values._array), None
        self._replaced = self._rewritten = next(clock)


@method
def _ordinary(self: Tensor) -> Tensor:
    """A view that is an ordinary Tensor, also where this one stands for an array."""
    twin = self._current()._twin(Tensor)
    twin._view = View(self, _same, is_copy=False)
    return twin


def _same(x: Operand) -> Operand:
    return x


def _detach(self: Tensor) -> Tensor:
    """The same memory, outside the graph. A write to it records nothing for this tensor."""
    view = self._current()._view
    if any(not level.is_reverse for level in mode.levels):  # there a write may move the memory
        alias = view_of(self, detach)
    else:
        alias = EAGER.wrap(self._kind, self._array)
        if view is not None and view.is_copy:
            alias._view = copy.copy(view)
            alias._view.base = view.base.detach()
    if self._is_python_float:
        alias._is_python_float = True
    return alias


method(_detach, "detach")


@method
def detach_(self: Tensor) -> Tensor:
    """Take this tensor itself out of the graph."""
    self._become(self.detach())
    self._view = None
    return self
