"""The one wrapper around a user's op. It turns the usual mistakes into errors.

`dispatch` puts every op that is not ours into a `CheckedOp`. From there on, the op takes the same
path as a built-in one.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy import generic, ndarray

from ..core import clock
from .arrays import Array, placeholder, read_only, refuse_masked
from .errors import BadGradientError, GraphError, ReadOnlyError, ShapeError
from .families import Flags
from .graph import Gradient, in_dtype, wrapped_as_array
from .indexing import index
from .interpreter import Observer, Tracer, open_transforms, raw_array, with_array
from .keys import numpy_key
from .mode import mode, switch
from .op import Op, as_output_arrays
from .traits import IndexedGrad, OpTraits, Saved, as_gradients, as_tuple, map_outputs
from .trees import leaves, map_plain


def _trait(name: str) -> Any:
    return property(attrgetter(f"_original.{name}"))


class CheckedOp(Op, registered=False):
    """One call of a user's op, with checks on what goes in and what comes out."""

    _is_pure = False  # its `forward` may draw random numbers
    _formula = None  # no test has compared its `reference` with it, so no transform may swap them
    _original: Any = None  # the user's op, with the settings that it had when `forward` ran

    name, symbol, hint = _trait("name"), _trait("symbol"), _trait("hint")
    promotes, passes_infinities = _trait("promotes"), _trait("passes_infinities")
    reference, surrogate, is_linear = _trait("reference"), _trait("surrogate"), _trait("is_linear")
    _fills_unused, _reads_floats = _trait("_fills_unused"), _trait("_reads_floats")
    _has_opaque_backward = _trait("_has_opaque_backward")

    def __init__(self, op: Op) -> None:
        self.op = self._original = op

    def __copy__(self) -> "CheckedOp":
        return CheckedOp(copy.copy(self._original))

    def forward(self, *inputs: Array) -> Any:
        """The user's `forward` may change neither its inputs nor the op."""
        op, outer = self.op, mode.interpreters
        settings = leaves(op.__dict__) if op.__dict__ else []
        locked = settings and [x for x in settings if isinstance(x, ndarray) and x.flags.writeable]
        mode.interpreters = (_NoHiddenWeights(op),) if mode.recording or open_transforms() else ()
        try:
            for setting in locked:
                setting.flags.writeable = False
            result = op.forward(*map(read_only, inputs))
        except ValueError as error:
            if "read-only" in str(error):
                raise ReadOnlyError(f"{op.name}.forward") from error
            raise
        finally:
            mode.interpreters = outer
            if locked:  # a view can be made writable only after its base
                for setting in sorted(locked, key=lambda x: x.base is not None):
                    setting.flags.writeable = True
        if op.__dict__ or hasattr(op, "__slots__"):
            _check_nothing_kept(op, settings)
            self._original = copy.copy(op)  # the user may change a setting before `backward` runs
        is_new_array = type(result) is ndarray and result.base is None and not settings
        if is_new_array and result.flags.writeable:
            return result
        return as_output_arrays(self, _own_outputs(result, [*inputs, *settings]), inputs)

    def backward(self, grad: Gradient, out: Any, *inputs: Any, **saved: Any) -> Any:
        """The user's `backward` gets read-only arrays, because other nodes need them too."""
        returned = self._original.backward(*_protected((grad, out, *inputs), saved), **saved)
        if len(inputs) == 1 and type(returned) is ndarray and returned.shape == inputs[0].shape:
            return returned
        if len(returned := as_gradients(returned)) != len(inputs):
            raise BadGradientError(
                f"backward returned {len(returned)} gradients for {len(inputs)} inputs: "
                "expected one each"
            )
        return [
            functools.partial(checked_gradient, g, i, inputs, out) for i, g in enumerate(returned)
        ]

    @property
    def tangent(self) -> Any:
        """The user's own `tangent`. One that the op only inherits from its family is not used."""
        method = self._original.tangent
        is_own = method and not method.__module__.startswith(_LIBRARY_TANGENTS)
        return functools.partial(checked_tangent, method) if is_own else None

    def batch(self, size: int, batched: Flags, *inputs: Any) -> Any:
        if not hasattr(self.op, "batch"):
            return NotImplemented
        result = self.op.batch(size, batched, *inputs)
        self._original = copy.copy(self.op)
        for x in leaves(result.intermediates) if type(result) is Saved else ():
            if hasattr(x, "shape") and x.shape != result.output.shape:
                raise ShapeError(f"vmap: {self.name} saves a value that lacks its output's shape")
        return result


Op._with_checks = CheckedOp
_LIBRARY_TANGENTS = "tinygrad_edu.core", "tinygrad_edu.engine", "tinygrad_edu.ops"


def _own_outputs(result: Any, given: list[Any]) -> Any:
    """Copy each output that shares memory with an input, a setting or another output."""
    arrays = [x for x in given if isinstance(x, ndarray)]

    def own(output: Any) -> Any:
        if not isinstance(output, ndarray | Tracer):
            return output
        refuse_masked(output)
        array = np.asarray(output)
        shared = not array.flags.writeable or any(np.may_share_memory(array, x) for x in arrays)
        arrays.append(array)
        return array.copy("K") if shared else array

    return map_outputs(own, result)


def _check_nothing_kept(op: Op, settings: Sequence[object]) -> None:
    known = set(map(id, settings))
    for name, value in vars(op).items():
        for x in leaves(value):
            if id(x) not in known and isinstance(x, ndarray | np.floating | float | Tracer):
                raise GraphError(
                    f"{op.name}.forward keeps a value in self.{name}, which the next call would "
                    "replace. Use backward's own arguments, or return Saved(out, name=value)."
                )


def _protected(arguments: tuple[Any, ...], saved: dict[str, Any]) -> Sequence[Any]:
    """The arguments as read-only views. The values in `saved` are replaced in the same way."""
    if not saved:
        views = []
        for x in arguments:  # this loop is only a faster way to do the usual case
            if type(x) is ndarray:
                x = x.view()
                x.setflags(False)  # type: ignore[call-arg]
            elif not isinstance(x, generic):
                break
            views.append(x)
        else:
            return views
    is_traced = any(isinstance(x, Tracer) for x in leaves(arguments))

    def protect(x: Any) -> Any:
        # In a traced pass every float becomes a tensor, so that np.zeros_like(x) accepts writes.
        if is_traced and isinstance(x, ndarray) and x.dtype.kind == "f":
            x = wrapped_as_array(x)
        return with_array(x, read_only(raw_array(x)))

    saved.update(map_plain(protect, saved))
    return map_plain(protect, arguments)


def checked_tangent(
    method: Callable[..., Any], tangents: Any, out: Any, /, *inputs: Any, **saved: Any
) -> Any:
    """Call a user's `tangent` on read-only arrays, and check the shapes of what it returns."""
    given = [  # the tangent of a constant float is zero
        np.zeros(x.shape, x.dtype) if t is None and x is not None and x.dtype.kind == "f" else t
        for t, x in zip(as_tuple(tangents), inputs)
    ]
    arguments = _protected((tuple(given) if len(given) > 1 else given[0], out, *inputs), saved)
    with switch("in_backward", True):
        result = method(*arguments, **saved)
    for t, y in zip(as_tuple(result), as_tuple(out)):
        if result is not NotImplemented and t is not None and np.shape(t) != y.shape:
            raise BadGradientError(f"its tangent has shape {np.shape(t)}, but its output {y.shape}")
    return result


def checked_gradient(grad: Gradient, position: int, inputs: Sequence[Any], out: Any) -> Gradient:
    """The gradient of one input, or an error that says why it cannot be used."""
    x, grad = inputs[position], grad() if callable(grad) else grad
    if type(grad) is ndarray and grad.shape == x.shape:
        return grad
    if grad is None:
        raise BadGradientError(
            f"backward returned None for input {position}, which requires a gradient: "
            "return zeros if it has none, or detach() that input"
        )
    if type(grad) is IndexedGrad:
        at, values = numpy_key(grad.at), in_dtype(grad.values, x.dtype)
        if values.shape != (shape := index(placeholder(x.shape), at).shape):
            raise BadGradientError(
                f"backward returned values of shape {values.shape} for an index that picks "
                f"shape {shape}"
            )
        return IndexedGrad(at, values)

    # The gradient may be larger than x only along axes where x was broadcast to that size.
    grad = in_dtype(grad, x.dtype)
    shapes = [y.shape for y in (*inputs, *as_tuple(out)) if y is not None]

    def fits(back: int) -> bool:
        size, own_size = grad.shape[-back], x.shape[-back] if back <= x.ndim else 1
        is_broadcast = own_size == 1 and any(len(s) >= back and s[-back] == size for s in shapes)
        return size == own_size or is_broadcast

    if grad.ndim < x.ndim or not all(fits(back) for back in range(1, grad.ndim + 1)):
        raise BadGradientError(
            f"backward returned shape {grad.shape} for input {position}, whose shape is {x.shape}"
        )
    return grad


class _NoHiddenWeights(Observer):
    """Raises if `forward` reads a weight from a setting or a closure. It would get no gradient."""

    def __init__(self, op: Op) -> None:
        self.op, self.time = op, next(clock)

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        for x in inputs:
            self.read(x)
        return op(*inputs)

    def read(self, x: object) -> None:
        is_older = isinstance(x, Tracer) and x._created_at < self.time
        if isinstance(x, Tracer) and is_older and (x.requires_grad or not x._is_concrete):
            raise GraphError(
                f"{self.op.name}.forward uses a tensor of shape {x.shape} that is none of its "
                "inputs, which would cut it off the graph. Pass the weights as inputs, or "
                "detach() what is to count as a constant."
            )
