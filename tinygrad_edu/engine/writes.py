"""Writing to a tensor: assignment, `+=`, and the methods whose names end in an underscore.

A write that no level follows just changes the memory. One that is recorded changes it too, but logs
what stood there, and gives the base a new node. Under another transform the base gets a new value.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops.copies import cast
from ..ops.dtypes import new_array
from ..ops.errors import GraphError, ShapeError
from ..ops.indexing import Put, index, put, put_at
from ..ops.keys import Key, filled, split_key
from ..ops.levels import Level, bare, clock, with_array
from ..ops.masking import where
from ..ops.mode import mode
from ..ops.op import Operand
from ..ops.registry import IN_PLACE, METHODS
from ..ops.results import as_tuple
from ..ops.shape import placeholder
from .forgetting import Forgotten
from .graph import Gradient, Node
from .history import log_write, note_write
from .methods import method
from .rules import conform
from .sums import Pieces
from .tensor import Tensor
from .views import is_everything
from .wrappers import raised


@method
def _assign(self: Tensor, keys: Sequence[Key], value: Operand) -> None:
    """self[key] = value. All keys but the last pick a view."""
    target, key = functools.reduce(index, keys[:-1], self), keys[-1]
    if not isinstance(value, Tensor):
        value = raised(new_array(value, self.dtype), Tensor)
    elif value._is_recorded:
        _refuse_floats(self, value)
    value, mask = cast(value, self.dtype), key[0]
    is_mask = len(key) == 2 and isinstance(mask, Tensor) and mask.dtype == bool
    if is_mask and not mask._is_concrete and value.ndim == 0:  # its count of True may differ
        target._take(where(mask[..., *[None] * (target.ndim - mask.ndim)], value, target))
        return
    shape = target.shape if is_everything(key) else index(placeholder(target.shape), key).shape
    spare = max(value.ndim - len(shape), 0)  # leading axes of size 1 may be dropped
    if any(n not in (1, size) for n, size in zip(value.shape[::-1], (*shape[::-1], *[1] * spare))):
        raise ShapeError(f"cannot write values of shape {value.shape} to a place of shape {shape}")
    _write(target, key, value.reshape(value.shape[spare:]) if spare else value)


@method
def _take(self: Tensor, result: Operand) -> Tensor:
    """Hold an op's result from now on."""
    if result.shape != self.shape:
        raise ShapeError(
            f"an in-place op cannot turn shape {self.shape} into {result.shape}: "
            "write x = x + y instead of x += y"
        )
    _refuse_floats(self, result)
    _write(self, (...,), cast(result, self.dtype), is_result=True)
    return self


def _write(target: Tensor, key: Key, values: Tensor, is_result: bool = False) -> None:
    tensors = [x._current() for x in (target, values, *key) if isinstance(x, Tensor)]
    if not bare(target).flags.writeable:
        raise GraphError(
            "this tensor cannot be written to: it comes from expand() or from a read-only array, "
            "or a program got it from outside. clone() it first. If it is a computed weight, as "
            "under weight_norm, assign to it instead: layer.weight = values."
        )
    for observer in mode.observers:
        observer.read(values)
    view, is_followed = target._view, any(x._is_followed for x in tensors)
    if view is not None and (is_followed or view.is_copy):
        target, (key, values) = view.base._current(), view.in_base(key, values)
    if not is_followed:
        note_write(target._array)
        put_at(target._array, tuple(map(bare, key)), values._array)
        return

    _refuse_untrue_history(target, is_cut=view is not None and view.is_cut)
    levels = {x._level for x in (target, values) if x._node}
    is_first_order = all(
        type(x._value) is np.ndarray and x._is_concrete for x in (target, *tensors)
    )
    if is_result and view is None and values._is_followed:
        _become_whole(target, values)
    elif is_first_order and len(levels) == 1:
        _record_in_place(target, key, values, *levels)
    else:
        _become_whole(target, put(target, key, values))
    target._rewritten = next(clock)


def _record_in_place(base: Tensor, key: Key, values: Tensor, level: Level) -> None:
    """The usual recorded write, which costs what it writes and not a copy of the whole."""
    settings, arrays = split_key(key)
    arrays, memory = [np.array(bare(x)) for x in arrays], base._value
    log_write(memory, filled(settings, arrays), _graph_goes_on(base))
    put_at(memory, filled(settings, arrays), values._value)
    sources = base._node, values._node, *[None] * len(arrays)
    node = Write(level, Put(settings), sources, (memory, values._value, *arrays), memory)
    base._become(level.wrap(Tensor, memory, node))


def _become_whole(base: Tensor, result: Tensor) -> None:
    if result._is_concrete:
        log_write(memory := bare(base), (...,), _graph_goes_on(base))
        memory[...] = bare(result)
        result = with_array(result, memory)
    own = {layer._level for layer in base._layers()}
    for level in {layer._level for layer in result._layers()} - own:
        if not level.is_reverse and base._born < level.time:
            raise GraphError(
                f"{level.name}: this writes to a tensor from outside the function, which cannot "
                "hold what the transform follows. Return the values instead, or write to a "
                "clone(). A batch norm needs eval() or track_running_stats=False."
            )
    base._become(result)


def _graph_goes_on(base: Tensor) -> bool:
    """Whether a backward pass can still go through the node that made this tensor."""
    node = base.grad_fn
    return node is not None and (node.output is not None or type(node.saved) is Forgotten)


class Write(Node):
    """The node of a write in place. It clears that part of the gradient in place, too."""

    __slots__ = ()

    def shares(self, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
        buffer = grad.total() if type(grad) is Pieces else np.array(grad, order="C")
        key = filled(self.op.key, self.inputs[2:])
        share = np.array(buffer[key])
        if len(self.inputs) > 2:  # of two values for one place, only the last counts
            turns = np.arange(share.size).reshape(share.shape)
            marks = buffer.view(f"i{buffer.itemsize}")  # that part is about to be cleared anyway
            share[put_at(marks, key, turns)[key] != turns] = 0
        buffer[key] = 0
        return (
            Pieces(buffer.shape, [], buffer) if needed[0] else None,
            conform(self, 1, share, self.inputs, self.output) if needed[1] else None,
        )


def _refuse_untrue_history(base: Tensor, is_cut: bool) -> None:
    if not base.requires_grad:
        return
    if mode.recording and any(x._node and not x._node.sources for x in base._layers()[:1]):
        raise GraphError(
            "a leaf that requires a gradient cannot be changed in place while recording: "
            "update it inside `with no_grad():`, or make a new tensor with x = x + y"
        )
    if is_cut or not mode.recording:
        raise GraphError(
            "this write must be followed, but it goes by way of no_grad or detach() to a tensor "
            "that requires a gradient: write to a clone()"
        )


def _refuse_floats(target: Tensor, values: Tensor) -> None:
    if values.dtype.kind == "f" and target.dtype.kind != "f":
        raise TypeError(
            f"a {target.dtype} tensor cannot take a {values.dtype} result in place: "
            "convert it with .float() first"
        )


def maybe_in_place(input: Operand, result: Operand, inplace: bool) -> Operand:
    """`result`, or with `inplace` the input, now holding it. That saves neither time nor memory."""
    return input._take(result) if inplace and result is not input else result


@method
def copy_(self: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Take the values of `src`, broadcast to this tensor's shape."""
    self[...] = src
    return self


@method
def fill_(self: Tensor, value: Operand) -> Tensor:
    """Set every element to one value."""
    if np.ndim(value):
        raise ShapeError(f"fill_: expected one value, but got shape {np.shape(value)}")
    return self.copy_(value)


@method
def zero_(self: Tensor) -> Tensor:
    """Set every element to 0."""
    return self.copy_(0)


@method
def fill_diagonal_(self: Tensor, fill_value: Operand) -> Tensor:
    """Set the diagonal of a matrix to one value."""
    if self.ndim != 2:
        raise ShapeError(f"fill_diagonal_: expected a matrix, but got shape {self.shape}")
    places = np.arange(min(self.shape))
    self[places, places] = fill_value
    return self


def _in_place(name: str, function: Callable[..., Operand]) -> None:
    @functools.wraps(function)
    def write(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._take(function(self, *args, **kwargs))

    write.__doc__ = f"`{name}`, with the result written to this tensor."
    method(write, f"{name}_")


def with_out(function: Callable[..., Operand], sets_dtype: bool = False) -> Callable[..., Operand]:
    """The function with PyTorch's `out=`: a tensor to take the result, or a tuple for several."""

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Operand:
        if out is None:
            return function(*args, **kwargs)
        if not all(isinstance(target, Tensor) for target in as_tuple(out)):
            raise TypeError(f"out must be a Tensor or a tuple of them, not {type(out).__name__}")
        result = function(*args, **({"dtype": out.dtype} if sets_dtype else {}) | kwargs)
        if len(as_tuple(out)) != len(results := as_tuple(result)):
            raise TypeError(f"out must hold a tensor for each of the {len(results)} results")
        for target, values in zip(as_tuple(out), results):
            _refuse_floats(target, values)
            if target.shape != values.shape and not target.requires_grad:
                target.data = target.new_zeros(values.shape)
            target._take(values)
        return getattr(result, "_make", tuple)(out) if isinstance(result, tuple) else out

    return call


def _reshaping(name: str) -> None:
    @functools.wraps(function := METHODS[name])
    def change(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if self.requires_grad and not mode.recording:
            self.data = function(self, *args, **kwargs)
            return self
        _refuse_untrue_history(self, is_cut=False)
        former = self._current()._twin()  # it goes on as the base, and this tensor as a view of it
        former._view, former._born = self._view, self._born
        self._become(result := function(former, *args, **kwargs))
        self._view, self._rewritten = result._view, next(clock)
        return self

    change.__doc__ = f"`{name}`, which changes this tensor's own shape."
    method(change, f"{name}_")


for _name, _function in IN_PLACE.items():
    _in_place(_name, _function)
for _name in ("squeeze", "swapaxes", "t", "transpose", "unsqueeze"):
    _reshaping(_name)
