"""The library's `Op`, and the path of a call: observers, dtypes, an interpreter, `forward`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol, TypeVar, overload

import numpy as np
from numpy import generic, ndarray

from .. import core
from .arrays import refuse_masked
from .dtypes import get_default_dtype
from .errors import ShapeError
from .interpreter import (
    Observer,
    Tracer,
    as_array_tensor,
    as_class,
    behaves_as_array,
    open_observers,
    unobserved,
)
from .mode import QUIET, mode, numpy_errors, switch
from .promotion import promote
from .traits import OpTraits, Saved, map_outputs

Operand = Any  # a Tensor, an array or a number. Ops take all three, and return a Tensor or an array

REGISTRY: list[type[Op]] = []  # the class of every built-in op, in the order of definition
Result = TypeVar("Result", covariant=True)


class TensorInput(Protocol[Result]):
    """A tensor, for mypy. This file lies below the class `Tensor`, so it cannot name that class."""

    def _apply(self, op: Any, inputs: Any) -> Result: ...


class Op(OpTraits):
    """A differentiable function: subclass it, and write `forward` and `backward` in NumPy.

    Settings are constructor arguments. Whatever varies from call to call is an input.
    """

    built_in: ClassVar[bool] = False  # our own ops need no checks at run time: the tests check them
    _with_checks: ClassVar[Callable[[Op], Op]]  # the wrapper for any other op, from user_ops.py

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Take the inputs as arrays. Return an array, a tuple of them, or `Saved`."""
        raise NotImplementedError(f"{self.name} has no forward(self, *inputs)")

    def backward(self, *args: Any, **kwargs: Any) -> Any:
        """Take `(grad, out, *inputs)`, change none of them, and return a gradient for each input.

        A gradient may keep the broadcast shape. It may also be None, for an index or a mask,
        or a function without arguments, which is called only if that input needs a gradient.
        With several outputs, `grad` and `out` are tuples.
        """
        raise NotImplementedError(f"{self.name} has no backward(self, grad, out, *inputs)")

    @overload
    def __call__(self, x: TensorInput[Result], /, *others: Operand) -> Result: ...
    @overload
    def __call__(self, *inputs: Operand) -> Any: ...
    def __call__(self, *inputs: Operand) -> Any:
        if mode.interpreters:
            if tracer := mode.tracer:
                inputs = tuple(map(tracer.capture, inputs))
                if self.reference is not None and self.built_in and tracer.lowers(self):
                    return call_reference(self, inputs)
            for interpreter in mode.interpreters:
                if interpreter.is_observer:
                    return _observed_call(self, inputs)
        warnings = numpy_errors.set(QUIET)  # as in PyTorch, log(0) is -inf with no warning
        try:
            result = dispatch(self, promote(self, inputs))
        finally:
            numpy_errors.reset(warnings)
        return result.output if type(result) is Saved else result

    @property
    def name(self) -> str:
        """What messages call this op: `FastLayerNorm` is "layer_norm". Yours keeps its name."""
        name = type(self).__name__
        if not self.built_in:
            return name
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removeprefix("Fast")).lower()

    def __init_subclass__(cls, registered: bool = True) -> None:
        package, _, module = cls.__module__.partition(".")
        cls.built_in = package == "tinygrad_edu"
        if cls.built_in and registered and module.startswith(("ops.", "engine.")):
            REGISTRY.append(cls)
            if (base := cls.__bases__[0]).__module__ == core.__name__:
                _LIBRARY_CLASSES[base], cls.__doc__ = cls, base.__doc__
                if "__init__" not in vars(base):
                    OPERATORS[base] = cls()
        if not cls.built_in and cls.__new__ is object.__new__:
            cls.__new__ = staticmethod(_new_user_op)  # type: ignore[method-assign, assignment]


def _new_user_op(cls: type[Op], *settings: object, **named: object) -> Op:
    """Explain the common mistake of writing MyOp(x) for MyOp()(x)."""
    if settings and (
        cls.__init__ is object.__init__
        or any(getattr(setting, "requires_grad", False) for setting in settings)
    ):
        raise TypeError(
            f"{cls.__name__}(...) makes the op from its settings, and a second call gives it its "
            f"inputs: write {cls.__name__}()(x) for {cls.__name__}(x)"
        )
    return object.__new__(cls)


# An op of the core has only `forward` and `backward`. The library has a subclass of each, such as
# `class Mul(core.Mul, Elementwise)`, which adds the traits and inherits both methods.
_LIBRARY_CLASSES: dict[type[core.Op], type[Op]] = {}
OPERATORS: dict[type[core.Op], Op] = {}  # an op without settings needs only one instance


def library_op(op: core.Op) -> Op:
    """An op that was written for the core, as an instance of the library's `Op`."""
    cls = type(op)
    if cls not in _LIBRARY_CLASSES:  # a user's subclass of `core.Op` gets the default traits
        members = {"__module__": cls.__module__, "__doc__": cls.__doc__}
        _LIBRARY_CLASSES[cls] = type(cls.__name__, (cls, Op), members)
    converted = object.__new__(_LIBRARY_CLASSES[cls])
    converted.__dict__ = op.__dict__
    return converted


def dispatch(op: Any, inputs: Sequence[Operand]) -> Any:
    """Give the call to the innermost interpreter that traces an input. If none does, compute it."""
    if not op.built_in:
        op = Op._with_checks(op)
    interpreter: Any = None
    for x in inputs:
        if isinstance(x, Tracer):
            if interpreter is None:
                interpreter, result_class = x._interpreter, x._result_class
                continue
            if x._interpreter is not interpreter and x._interpreter.time > interpreter.time:
                interpreter = x._interpreter
            if x._result_class is not result_class:  # an ordinary Tensor makes the result ordinary
                result_class = Tracer._tensor_class
    if interpreter is None:
        return compute(op, inputs)
    return interpreter.apply(op, inputs, result_class)


def compute(op: OpTraits, arrays: Sequence[Any]) -> Any:
    """Run `forward`, and make sure that each output is an array of the right dtype."""
    try:
        output: Any = op.forward(*arrays)
    except ValueError as error:
        if problem := op._shape_problem(arrays, error):
            raise ShapeError(f"{op.name}: {problem}") from error
        raise
    if type(output) is not ndarray:
        if type(output) is Saved and type(output.output) is ndarray:
            return output
        if not isinstance(output, generic):
            return as_output_arrays(op, output, arrays)
        output = np.asarray(output)  # NumPy gives a scalar where we want a 0-d array
    if arrays and (first := arrays[0]) is not None and output.dtype is first.dtype:
        return output
    return as_output_arrays(op, output, arrays)


def as_output_arrays(op: OpTraits, result: Any, inputs: Sequence[Any]) -> Any:
    """What `forward` returned, with an array of the right dtype for each output."""

    def convert(output: object) -> core.Array:
        refuse_masked(output)
        array = np.asarray(output)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{op.name}: forward must return an array of numbers, not {output!r}")
        if op.promotes == "floats" and array.dtype.kind == "f":
            # An integer input was not converted, so NumPy may have widened the result.
            floats = [x.dtype for x in inputs if x is not None and x.dtype.kind == "f"]
            return array.astype(floats[0] if floats else get_default_dtype(), copy=False)
        return array

    return map_outputs(convert, result)


def _observed_call(op: Op, inputs: Sequence[Operand]) -> Any:
    """Give a call on tensors to the innermost observer, which repeats it for the others."""
    if not any(isinstance(x, Tracer) for x in inputs):
        with unobserved():
            return op(*inputs)
    observers = open_observers()
    if op.reference is not None and _UNFUSED in observers:
        return call_reference(op, inputs)
    with observers[-1].suspended():
        return observers[-1].forward(op, inputs)


def call_reference(op: OpTraits, inputs: Sequence[Operand]) -> Any:
    """Call the op's `reference`. Its tensors behave as NumPy arrays, as they do in `backward`."""
    result = op.reference(*map(as_array_tensor, inputs))
    cls = Tracer._numpy_class if all(map(behaves_as_array, inputs)) else Tracer._tensor_class
    return map_outputs(lambda output: as_class(output, cls), result)


_UNFUSED = Observer()  # while it is on the stack, each fused op runs as its `reference`


class _Push(switch):
    def new_value(self, old: tuple[object, ...]) -> object:
        return (self.value, *old)


def unfused() -> switch:
    """In a `with unfused():` block, each fused op runs as its textbook formula in primitives."""
    return _Push("interpreters", _UNFUSED)
