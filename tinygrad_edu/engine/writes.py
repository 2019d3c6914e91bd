"""In-place writes: assignment, `+=`, and the methods whose names end in an underscore.

There are three cases. If nothing traces the write, it just changes the memory. If it is recorded,
it also logs the old values and gives the tensor a new node. Under any other transform the tensor
gets a new value, and its old memory stays as it is.

A recorded write costs only as much as it writes, with these exceptions. Under `vmap`, under a
second `grad` or while it is traced, each write copies the whole tensor. In the backward pass, so
does each turn of a loop that both reads and writes a reshaped or transposed view: index the buffer
itself. A write also repeats the steps that made its view. Slices of slices count as one step, but a
loop of `h = h.T` adds a step each time.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ..core import clock
from .arrays import placeholder
from .copies import cast
from .dtypes import new_array
from .errors import GraphError, ShapeError
from .graph import Gradient, Node, wrapped
from .history import log_write, note_write
from .indexing import Put, index, put, put_at
from .interpreter import Interpreter, Tracer, open_observers, open_transforms, raw_array, with_array
from .keys import Key, filled, pytorch_keys, split_key
from .methods import OpMethods
from .mode import mode, switch
from .op import Operand
from .recompute import Recomputable
from .sparse import SparseGradient
from .traits import as_tuple
from .views import Views, is_everything


class InPlaceWrites(Views):
    """The part of `Tensor` that changes a tensor in place."""

    def __setitem__(self, key: object, value: Operand) -> None:
        self._assign(pytorch_keys(key), value)

    def __iadd__(self, other: Operand) -> Operand:
        return self._write_result(self + other)

    def __isub__(self, other: Operand) -> Operand:
        return self._write_result(self - other)

    def __imul__(self, other: Operand) -> Operand:
        return self._write_result(self * other)

    def __itruediv__(self, other: Operand) -> Operand:
        return self._write_result(self / other)

    def __ifloordiv__(self, other: Operand) -> Operand:
        return self._write_result(self // other)

    def __imod__(self, other: Operand) -> Operand:
        return self._write_result(self % other)

    def __ipow__(self, other: Operand) -> Operand:
        return self._write_result(self**other)

    def __iand__(self, other: Operand) -> Operand:
        return self._write_result(self & other)

    def __ior__(self, other: Operand) -> Operand:
        return self._write_result(self | other)

    def __ixor__(self, other: Operand) -> Operand:
        return self._write_result(self ^ other)

    def copy_(self, src: Operand, non_blocking: bool = False) -> Self:
        """Take the values of `src`, broadcast to this tensor's shape."""
        self[...] = src
        return self

    def fill_(self, value: Operand) -> Self:
        """Set every element to one value."""
        if np.ndim(value):
            raise ShapeError(f"fill_: expected one value, but got shape {np.shape(value)}")
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every element to 0."""
        return self.copy_(0)

    def fill_diagonal_(self, fill_value: Operand) -> Self:
        """Set the diagonal of a matrix to one value."""
        if self.ndim != 2:
            raise ShapeError(f"fill_diagonal_: expected a matrix, but got shape {self.shape}")
        positions = np.arange(min(self.shape))
        self[positions, positions] = fill_value
        return self

    def squeeze_(self, dim: int | Sequence[int] | None = None) -> Self:
        """`squeeze`, which changes this tensor's own shape."""
        return self._change_shape(lambda x: x.squeeze(dim))

    def unsqueeze_(self, dim: int) -> Self:
        """`unsqueeze`, which changes this tensor's own shape."""
        return self._change_shape(lambda x: x.unsqueeze(dim))

    def transpose_(self, dim0: int, dim1: int) -> Self:
        """`transpose`, which changes this tensor's own shape."""
        return self._change_shape(lambda x: x.swapaxes(dim0, dim1))

    swapaxes_ = transpose_

    def t_(self) -> Self:
        """`t`, which changes this tensor's own shape."""
        return self._change_shape(lambda x: x.t())

    def _change_shape(self, reshape: Callable[[Operand], Operand]) -> Self:
        if self.requires_grad and not mode.recording:
            self._replace_memory(reshape(self))
            return self
        if self._captured() is not self:
            mode.tracer.give_up("the function changes the shape of a tensor from outside")
        _check_recordable(self, is_detached=False)
        base = self._current()._shallow_copy()  # from now on this tensor is a view of that copy
        base._view, base._created_at = self._view, self._created_at
        self._rebind(result := reshape(base))
        self._view, self._rebound_at = result._view, next(clock)
        return self

    def _assign(self, keys: Sequence[Key], value: Operand) -> None:
        """`self[key] = value`. All keys but the last select a view."""
        target, key = functools.reduce(index, keys[:-1], self), keys[-1]
        if not isinstance(value, Tracer):
            value = wrapped(new_array(value, self.dtype), Tracer._tensor_class)
        elif value._is_recorded:
            _refuse_floats(self, value)
        value, mask = cast(value, self.dtype), key[0]
        is_mask = len(key) == 2 and isinstance(mask, Tracer) and mask.dtype == bool
        if is_mask and not mask._is_concrete and value.ndim == 0:  # its count of True may vary
            mask = mask[..., *[None] * (target.ndim - mask.ndim)]
            target._write_result(OpMethods.where(value, mask, target))
            return
        shape = target.shape if is_everything(key) else index(placeholder(target.shape), key).shape
        extra = max(value.ndim - len(shape), 0)  # leading axes of size 1 may be dropped
        sizes = zip(value.shape[::-1], (*shape[::-1], *[1] * extra))
        if any(given not in (1, size) for given, size in sizes):
            raise ShapeError(
                f"cannot write values of shape {value.shape} to a place of shape {shape}"
            )
        _write(target, key, value.reshape(value.shape[extra:]) if extra else value)

    def _write_result(self, result: Operand) -> Self:
        """Write the result of an op into this tensor."""
        if result.shape != self.shape:
            raise ShapeError(
                f"an in-place op cannot turn shape {self.shape} into {result.shape}: "
                "write x = x + y instead of x += y"
            )
        _refuse_floats(self, result)
        _write(self, (...,), cast(result, self.dtype), is_result=True)
        return self


def _write(target: Views, key: Key, values: Views, is_result: bool = False) -> None:
    if target._view and target._view.is_detached and values._is_recorded:
        _separate_from_base(target)
    current = target._current()  # this may end the tracing
    if mode.tracer:
        mode.tracer.before_write(current._view.base if current._view else current)
    target, values = target._current(), values._current()
    tensors = [target, values, *(x._current() for x in key if isinstance(x, Tracer))]
    if not raw_array(target).flags.writeable:
        raise GraphError(
            "this tensor cannot be written to: it comes from expand() or from a read-only array. "
            "clone() it first. If it is a computed weight, as under weight_norm, assign to it "
            "instead: layer.weight = values."
        )
    for observer in open_observers():
        observer.read(values)
    view, is_traced = target._view, any(x._is_traced for x in tensors)
    if view is not None and (is_traced or view.is_copy):
        target, (key, values) = view.base._current(), view.write_to_base(key, values)
    if not is_traced:
        note_write(target._array)
        put_at(target._array, tuple(map(raw_array, key)), values._array)
        return

    is_detached = view is not None and view.is_detached
    is_whole = is_result and (view is None or view.is_whole_base) and values._is_traced
    if mode.tracer and (is_detached or not mode.recording) and _is_unrecorded(target, values):
        node = target._node  # a trace has no writes, so the tensor gets a new value but no new node
        with switch("recording", False):
            _write_everything(target, values if is_whole else put(target, key, values))
        target._node, target._rebound_at = node, next(clock)
        return
    _check_recordable(target, is_detached)
    interpreters = {x._interpreter for x in (target, values) if x._node}
    is_first_order = all(
        type(x._value) is np.ndarray and x._is_concrete for x in (target, *tensors)
    )
    if is_whole:
        _write_everything(target, values)
    elif is_first_order and len(interpreters) == 1:
        _write_part(target, key, values, *interpreters)
    else:
        _write_everything(target, put(target, key, values))
    target._rebound_at = next(clock)


def _separate_from_base(target: Views) -> None:
    """A recorded write to `x.detach()` gives a node only to that tensor, and not to x."""
    if not target._view.has_detach:
        return
    if mode.tracer:
        mode.tracer.give_up(
            "the function writes values that require a gradient through .data or detach(). "
            "Write inside `with no_grad():`, or detach() the values."
        )
    if all(transform.is_reverse for transform in open_transforms()):
        target._current()._unlink()


def _is_unrecorded(target: Views, values: Views) -> bool:
    """Whether only the tracer, and no graph or other transform, has to see this write."""
    return not values._is_recorded and all(
        x._interpreter.is_eager or x._interpreter is mode.tracer for x in (target, values)
    )


def _write_part(base: Views, key: Key, values: Views, interpreter: Interpreter) -> None:
    """The usual recorded write. Its cost depends on the part written, not on the whole tensor."""
    settings, arrays = split_key(key)
    arrays, memory = [np.array(raw_array(x)) for x in arrays], base._value
    log_write(memory, filled(settings, arrays), _has_live_graph(base))
    put_at(memory, filled(settings, arrays), values._value)
    parents = base._node, values._node, *[None] * len(arrays)
    node = WriteNode(interpreter, Put(settings), parents, (memory, values._value, *arrays), memory)
    base._rebind(interpreter.wrap(Tracer._tensor_class, memory, node))


def _write_everything(base: Views, result: Views) -> None:
    if result._is_concrete:
        log_write(memory := raw_array(base), (...,), _has_live_graph(base))
        memory[...] = raw_array(result)
        result = with_array(result, memory)
    own = {x._interpreter for x in base._wrappers()}
    for interpreter in {x._interpreter for x in result._wrappers()} - own:
        if not interpreter.is_reverse and base._created_at < interpreter.time:
            raise GraphError(
                f"{interpreter.name}: this writes to a tensor from outside the function, which "
                "cannot hold a traced value. Return the values instead, or write to a clone(). "
                "A batch norm needs eval() or track_running_stats=False."
            )
    base._rebind(result)


def _has_live_graph(base: Views) -> bool:
    """Whether a backward pass can still go through the node that made this tensor."""
    node = base._node and base._node.origin[0]
    return bool(node) and (node.output is not None or type(node.saved) is Recomputable)


class WriteNode(Node):
    """The node of an in-place write. It also clears that part of the gradient in place."""

    def vjp(self, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
        buffer = grad.to_dense() if type(grad) is SparseGradient else np.array(grad, order="C")
        key = filled(self.op.key, self.inputs[2:])
        values_grad = np.array(buffer[key])
        if len(self.inputs) > 2:  # if two values go to one place, only the last has a gradient
            order = np.arange(values_grad.size).reshape(values_grad.shape)
            scratch = buffer.view(f"i{buffer.itemsize}")  # that part is cleared below anyway
            values_grad[put_at(scratch, key, order)[key] != order] = 0
        buffer[key] = 0
        return (
            SparseGradient(buffer.shape, [], buffer) if needed[0] else None,
            self.unbroadcast(values_grad, self.inputs[1]) if needed[1] else None,
        )


def _check_recordable(base: Views, is_detached: bool) -> None:
    """Raise if the graph could not show this write truthfully."""
    if not base.requires_grad:
        return
    if mode.recording and base._node and not base._node.parents:
        raise GraphError(
            "a leaf that requires a gradient cannot be changed in place while recording: "
            "update it inside `with no_grad():`, or make a new tensor with x = x + y"
        )
    if is_detached or not mode.recording:
        raise GraphError(
            "this write must be recorded, but it goes by way of no_grad or detach() to a tensor "
            "that requires a gradient: write to a clone()"
        )


def _refuse_floats(target: Tracer, values: Tracer) -> None:
    if values.dtype.kind == "f" and target.dtype.kind != "f":
        raise TypeError(
            f"a {target.dtype} tensor cannot take a {values.dtype} result in place: "
            "convert it with .float() first"
        )


def array_to_write(x: Views) -> Operand:
    """x's array, for NumPy code that changes it in place and records nothing, as an optimizer does.

    While a function is traced, it is a view that behaves as that array.
    """
    if mode.tracer:
        return x._detached()._view_as(Tracer._numpy_class)
    note_write(array := x._array)
    return array


def array_to_read(x: Views) -> Operand:
    """The same for code that only reads the array."""
    return array_to_write(x) if mode.tracer else x._array


def maybe_in_place(input: Operand, result: Operand, inplace: bool) -> Operand:
    """`result`, or with `inplace` the input, now holding it. That saves neither time nor memory."""
    return input._write_result(result) if inplace and result is not input else result


def with_out(function: Callable[..., Operand], sets_dtype: bool = False) -> Callable[..., Operand]:
    """The function with PyTorch's `out=`: a tensor to take the result, or a tuple for several."""

    @functools.wraps(function)
    def call(*args: object, out: Operand = None, **kwargs: object) -> Operand:
        if out is None:
            return function(*args, **kwargs)
        if not all(isinstance(target, Tracer) for target in as_tuple(out)):
            raise TypeError(f"out must be a Tensor or a tuple of them, not {type(out).__name__}")
        result = function(*args, **({"dtype": out.dtype} if sets_dtype else {}) | kwargs)
        if len(as_tuple(out)) != len(results := as_tuple(result)):
            raise TypeError(f"out must hold a tensor for each of the {len(results)} results")
        for target, values in zip(as_tuple(out), results):
            _refuse_floats(target, values)
            if target.shape != values.shape and not target.requires_grad:
                target.data = target.new_zeros(values.shape)
            target._write_result(values)
        return getattr(result, "_make", tuple)(out) if isinstance(result, tuple) else out

    return call
