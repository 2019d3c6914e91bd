"""PyTorch's way to write an op, `autograd.Function`, as an adapter over `Op`."""

import functools
import inspect
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..engine.arrays import Array, memory_owner, read_only
from ..engine.errors import GraphError
from ..engine.graph import own_copy, unwrapped, wrapped
from ..engine.higher_order import Constant
from ..engine.interpreter import Observer, Tracer, is_tracing, raw_array, with_array
from ..engine.mode import mode, no_grad, switch
from ..engine.op import Op
from ..engine.tensor import Tensor, as_tensor
from ..engine.traits import OpTraits, Saved, as_tuple, map_outputs
from ..engine.trees import leaves, map_plain
from ..engine.user_ops import checked_gradient, checked_tangent
from ..ops.arithmetic import PiecewiseConstant

__all__ = ["once_differentiable"]


class Context:
    """The `ctx`, on which `forward` stores values for `backward`. Any attribute can be set."""

    def __init__(self, call: "FunctionOp") -> None:
        self._call = call
        self.saved_tensors: tuple[Any, ...] = ()

    @property
    def needs_input_grad(self) -> tuple[bool, ...]:
        """For each argument, whether it requires a gradient."""
        return self._call.needed

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `backward` finds in `saved_tensors`."""
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `jvp` finds in `saved_tensors`."""
        self.saved_for_jvp = tensors

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Say that `forward` changed these inputs in place. It must return them."""
        self._call.marked["dirty"] += inputs

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self._call.marked["constant"] += outputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, an output that nothing used gets None as its gradient, and not zeros."""
        self._call._fills_unused = value


class Function:
    """An op written with Tensors: give it a static `forward` and `backward`, and call `apply`.

    `forward(ctx, *args)` returns one or more tensors, and `backward(ctx, *grads)` one gradient or
    None for each argument. For a second derivative, `backward` must compute from the inputs and the
    outputs. If it reads other floats that depend on the inputs, the second derivative raises.
    """

    forward: ClassVar[Any]
    backward: ClassVar[Any]
    jvp: ClassVar[Any] = None  # forward mode needs it only where `backward` cannot be transposed
    setup_context: ClassVar[Any] = None  # if it is defined, `forward` takes no `ctx`

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward` on the arguments that follow its `ctx`, and record the call."""
        first = () if cls.setup_context else (None,)
        if kwargs or cls.setup_context:
            bound = inspect.signature(cls.forward).bind(*first, *args, **kwargs)
            bound.apply_defaults()
            args = bound.args[len(first) :]
        op, inputs = FunctionOp(cls, args), [x for x in args if isinstance(x, Tensor)]
        result = map_outputs(as_tensor, op(*inputs))
        outputs = [y.detach() if i in op.constant else y for i, y in enumerate(as_tuple(result))]
        for output, position in op.dirty.items():
            outputs[output] = inputs[position]._write_result(outputs[output])
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a Function's `backward` that cannot be recorded. A second derivative then raises."""
    backward._runs_on_arrays = True  # type: ignore[attr-defined]
    return backward


class _Position(int):
    """Replaces an input or an output on `ctx` by its position, since the node already holds it."""


class _SavedValue(NamedTuple):
    """Any other value that `forward` put on `ctx`."""

    value: Any
    is_tensor: bool


class _DependenceObserver(Observer):
    """Watches `forward` to find the tensors that are differentiable functions of the inputs.

    All other tensors, such as masks, are constants, and so are safe in a second derivative.
    """

    def __init__(self, inputs: Iterable[Tensor]) -> None:
        # By its id, each array that owns the memory of such a tensor.
        self.varying_memory = weakref.WeakValueDictionary(
            {id(b := memory_owner(raw_array(x))): b for x in inputs}
        )
        # Once such a tensor is turned into plain numbers or written elsewhere, anything may vary.
        self.lost_track = False

    def varies(self, x: object) -> bool:
        return self.lost_track or (
            isinstance(x, Tensor) and id(memory_owner(raw_array(x))) in self.varying_memory
        )

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        result = op(*inputs)
        varies = any(map(self.varies, inputs)) and not isinstance(op, PiecewiseConstant)
        for y in as_tuple(result) if varies else ():
            if y.is_floating_point():
                self.varying_memory[id(memory_owner(raw_array(y)))] = memory_owner(raw_array(y))
        return result

    def read(self, x: Tracer) -> None:
        self.lost_track = self.varies(x)


class FunctionOp(Op):
    """One call of a Function. Its tensor arguments are inputs, and the others are settings."""

    promotes, _is_pure = "none", False

    def __init__(self, function: type[Function], args: Sequence[Any]) -> None:
        self.function = function
        self.tensor_positions = [i for i, x in enumerate(args) if isinstance(x, Tensor)]
        self.settings = [None if isinstance(x, Tensor) else x for x in args]
        self.needed = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        self.is_traced = is_tracing()  # then a replay relies on its inputs staying as they are
        self._has_opaque_backward = hasattr(getattr(function, "backward", None), "_runs_on_arrays")

    @property
    def surrogate(self) -> bool:
        return getattr(self.function, "surrogate", False)

    @property
    def tangent(self) -> Any:
        return functools.partial(checked_tangent, self._jvp) if self.function.jvp else None

    @property
    def name(self) -> str:
        return self.function.__name__

    def forward(self, *arrays: Array) -> Saved:
        # We copy each input that needs a gradient, so that we can detect a write to it.
        needed = [self.needed[i] for i in self.tensor_positions]
        copied = [need or self.is_traced for need in needed]
        inputs = [wrapped(x.copy("K") if copy else x, Tensor) for x, copy in zip(arrays, copied)]
        given = dict(zip(self.tensor_positions, inputs))
        args = tuple(given.get(i, setting) for i, setting in enumerate(self.settings))
        ctx, dependence = Context(self), _DependenceObserver(compress(inputs, needed))
        self.marked: dict[str, tuple[Tensor, ...]] = {"dirty": (), "constant": ()}
        with no_grad(), switch("interpreters", (dependence,)):
            if self.function.setup_context is None:
                result = self.function.forward(ctx, *args)
            else:
                result = self.function.forward(*args)
                self.function.setup_context(ctx, args, result)
        outputs = as_tuple(result)
        if not all(isinstance(y, Tensor) for y in outputs):
            raise TypeError(f"{self.name}.forward must return Tensors, but returned {result!r}")
        self._read_marks(inputs, outputs)
        for position, (x, array) in enumerate(zip(inputs, arrays)):
            is_unmarked = copied[position] and position not in self.dirty.values()
            if is_unmarked and not np.array_equal(x._array, array, equal_nan=True):
                raise GraphError(
                    f"{self.name}.forward changed its input {self.tensor_positions[position]} "
                    "in place: work on a clone(), or call ctx.mark_dirty on it and return it"
                )

        # An input that is also returned counts as the input, unless it was changed.
        positions = {id(x): _Position(i) for i, x in reversed([*enumerate([*inputs, *outputs])])}
        positions |= {id(outputs[i]): _Position(len(inputs) + i) for i in self.dirty}

        def to_saved(x: object) -> _Position | _SavedValue:
            if id(x) in positions:
                return positions[id(x)]
            varies = dependence.varies(x) and not any(x is one for one in leaves(self.settings))
            value = x._array.copy("K") if isinstance(x, Tensor) else x
            return _SavedValue(value if varies else Constant(value), isinstance(x, Tensor))

        def unshared_array(y: Tensor) -> Array:
            array = y._array
            others = [*arrays, *(other._array for other in outputs if other is not y)]
            return array.copy("K") if any(np.may_share_memory(array, x) for x in others) else array

        del ctx._call
        return Saved(map_outputs(unshared_array, result), saved=map_plain(to_saved, vars(ctx)))

    def _read_marks(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        marked = vars(self).pop("marked")
        input_at, output_at = ({id(x): i for i, x in enumerate(xs)} for xs in (inputs, outputs))
        if not all(id(x) in input_at and id(x) in output_at for x in marked["dirty"]):
            raise GraphError(f"{self.name}: mark_dirty takes inputs that forward also returns")
        self.dirty = {output_at[id(x)]: input_at[id(x)] for x in marked["dirty"]}
        self.constant = {output_at.get(id(y)) for y in marked["constant"]}

    def _context(self, out: Any, inputs: Sequence[Any], saved: dict[str, Any]) -> Context:
        """Rebuild the `ctx` of `forward`. Its inputs and outputs may now be tracers."""
        values = [*inputs, *as_tuple(out)]
        needed = [self.needed[i] for i in self.tensor_positions]
        needed += [i not in self.constant for i in range(len(as_tuple(out)))]

        @functools.cache
        def tensor_at(position: int) -> Tensor:
            x = wrapped(values[position], Tensor)
            x = with_array(x, read_only(raw_array(x)))
            if needed[position] and x.is_floating_point() and not x.requires_grad:
                if mode.in_backward:
                    x._claims_grad = True
                else:
                    x.requires_grad = True
            return x

        def restored(x: Any) -> Any:
            if type(x) is _Position:
                return tensor_at(x)
            value = x.value.value if type(x.value) is Constant else x.value
            return wrapped(value, Tensor) if x.is_tensor else value

        ctx = Context(self)
        vars(ctx).update(map_plain(restored, saved, stop=_SavedValue))
        return ctx

    def _jvp(self, tangents: Any, out: Any, *inputs: Any, saved: dict[str, Any]) -> Any:
        ctx = self._context(out, inputs, saved)
        ctx.saved_tensors = getattr(ctx, "saved_for_jvp", ctx.saved_tensors)
        tensors = (t if t is None else wrapped(t, Tensor) for t in as_tuple(tangents))
        given = dict(zip(self.tensor_positions, tensors))
        return self.function.jvp(ctx, *map(given.get, range(len(self.settings))))

    def backward(self, grad: Any, out: Any, *inputs: Any, saved: dict[str, Any]) -> Any:
        ctx = self._context(out, inputs, saved)
        given = [g if g is None else wrapped(own_copy(g, g.dtype), Tensor) for g in as_tuple(grad)]
        grads, count = as_tuple(self.function.backward(ctx, *given)), len(self.settings)
        if len(grads) < count or any(g is not None for g in grads[count:]):
            raise GraphError(
                f"{self.name}.backward returned {len(grads)} gradients for {count} arguments: "
                "expected one each, with None for an argument that is not a tensor"
            )
        return [  # in PyTorch, None means that no gradient flows to that input
            None if grad is None else functools.partial(checked_gradient, grad, i, inputs, out)
            for i, grad in enumerate(unwrapped(grads[k]) for k in self.tensor_positions)
        ]
