"""`Op`: a function on arrays, beside the rule for its gradient."""

import contextvars
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .dtypes import NUMBER_DTYPES, Array, DType, common_dtype, float32, float64, new_array

# A Tensor, or else an array or a number. This package does not know the Tensor class.
Operand = Any

REGISTRY: list[type["Op"]] = []  # every built-in op, in the order of definition


class ShapeError(ValueError, RuntimeError):
    """Shapes do not fit. NumPy users catch a ValueError here, PyTorch users a RuntimeError."""


class Saved:
    """What `forward` returns to keep intermediates: `return Saved(out, mean=mean)`.

    `backward` gets them by name, after the inputs: `backward(self, grad, out, x, mean)`.
    """

    def __init__(self, output: Any, /, **intermediates: Any) -> None:
        self.output = output
        self.intermediates = intermediates


class IndexedGrad(NamedTuple):
    """A gradient that is `values` at the index `at`, and zero elsewhere, without the zeros."""

    at: Any
    values: Any


class Op:
    """A differentiable function: subclass it, and write `forward` and `backward` in NumPy.

    Settings are constructor arguments, and an op keeps nothing between calls.

    Attributes:
        promotes: how dtypes meet before `forward`. By default only "floats" do, since integers
            and booleans may be indices or masks. With "all" every input is a number, and with
            "to_float" integers also become float32.
        unpromoted: positions of inputs to leave alone in any case.
        reference: for a fused op, a method that computes the same from other ops. It runs
            inside `unfused()`, and `create_graph=True` differentiates it instead of `backward`.
    """

    promotes: ClassVar[Literal["floats", "all", "to_float"]] = "floats"
    unpromoted: ClassVar[tuple[int, ...]] = ()
    reference: Any = None

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            REGISTRY.append(cls)

    @property
    def name(self) -> str:
        """What messages call this op: `LayerNorm` is "layer_norm"; yours keeps its class name."""
        cls = type(self)
        if cls not in REGISTRY:
            return cls.__name__
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Take the inputs as arrays. Return an array, a tuple of them, or `Saved`."""
        raise NotImplementedError(f"{self.name} has no forward(self, *inputs)")

    def backward(self, *args: Any, **kwargs: Any) -> Any:
        """Take `(grad, out, *inputs)`, change none of them, and return one gradient an input.

        A gradient may keep the broadcast shape. It may also be None, for an index or a mask,
        or a function without arguments, which is called only if that input needs a gradient.
        With several outputs, `grad` and `out` are tuples.
        """
        raise NotImplementedError(f"{self.name} has no backward(self, grad, out, *inputs)")

    def __call__(self, *inputs: Operand) -> Any:
        """Compute on arrays. If an input is a Tensor, let it take over and record the call."""
        for operand in inputs:
            if hasattr(operand, "__tinygrad_op__"):
                return operand.__tinygrad_op__(self, inputs)
        if not inputs:
            raise TypeError(f"{self.name} needs at least one input")
        _, output, _ = compute(self, [_plain(operand) for operand in inputs])
        return output


def _plain(operand: Any) -> Any:
    if operand is None or type(operand) in NUMBER_DTYPES or isinstance(operand, np.ndarray):
        return operand
    return new_array(operand)


def _promote(op: Op, operands: list[Any]) -> list[Any]:
    """Turn arrays and numbers into arrays of the dtype that `op` is to compute in."""
    # A short cut for the usual case: one kind of float throughout, and perhaps Python floats.
    dtype, arrays = getattr(operands[0], "dtype", None), []
    if dtype is float32 or dtype is float64:
        for operand in operands:
            if type(operand) is float:
                operand = np.array(operand, dtype)
            elif operand is not None and getattr(operand, "dtype", None) is not dtype:
                break
            arrays.append(operand)
        else:
            return arrays

    numbers = [x for i, x in enumerate(operands) if x is not None and i not in op.unpromoted]
    dtype = common_dtype(numbers)
    if op.promotes == "to_float" and dtype.kind != "f":
        dtype = float32
    arrays = []
    for position, operand in enumerate(operands):
        if operand is not None:
            is_index = op.promotes == "floats" and common_dtype([operand]).kind != "f"
            leave = is_index or position in op.unpromoted
            try:
                operand = np.asarray(operand, dtype=None if leave else dtype)
            except OverflowError:  # PyTorch would wrap around, so that -1 became 255
                raise OverflowError(
                    f"{op.name}: {operand} does not fit {dtype}: convert the tensor to a wider "
                    "dtype first, with .long() or .double()"
                ) from None
        arrays.append(operand)
    return arrays


# Like PyTorch, we answer log(0) with -inf and no warning. NumPy keeps that setting in a context
# variable, and to run in a context that has it costs a tenth of entering np.errstate every time.
with np.errstate(all="ignore"):
    _QUIET = contextvars.copy_context()


def compute(op: Op, operands: list[Any]) -> tuple[list[Any], Any, dict[str, Any]]:
    """Run `forward`. Return the arrays that it got, its output and its intermediates."""
    return _QUIET.copy().run(_compute, op, operands)


def _compute(op: Op, operands: list[Any]) -> tuple[list[Any], Any, dict[str, Any]]:
    arrays = _promote(op, operands)
    try:
        output = op.forward(*arrays)
    except ValueError as error:
        if "could not be broadcast together" not in str(error):
            raise
        shapes = " and ".join(str(x.shape) for x in arrays if x is not None)
        raise ShapeError(
            f"{op.name}: shapes {shapes} do not broadcast: "
            "counting from the last axis, sizes must be equal or 1"
        ) from error
    if type(output) is np.ndarray and output.dtype is getattr(arrays[0], "dtype", None):
        return arrays, output, {}  # the usual case, with nothing to unpack or mend
    intermediates = {}
    if isinstance(output, Saved):
        output, intermediates = output.output, output.intermediates
    if isinstance(output, tuple):
        return arrays, tuple(_finished(op, part, arrays) for part in output), intermediates
    return arrays, _finished(op, output, arrays), intermediates


def _finished(op: Op, output: Any, inputs: Sequence[Any]) -> Array:
    array = np.asarray(output)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{op.name}: forward must return an array of numbers, not {output!r}")
    if op.promotes == "floats" and array.dtype.kind == "f":
        # An integer input that was left alone may have widened the result.
        floats: list[DType] = [x.dtype for x in inputs if x is not None and x.dtype.kind == "f"]
        return array.astype(floats[0] if floats else float32, copy=False)
    return array


class Discrete(Op):
    """A NumPy function that gives booleans or integers, such as `<` or argmax: no gradient."""

    promotes = "all"

    def __init__(self, function: Callable[..., Any], **settings: Any) -> None:
        self.function, self.settings = function, settings

    @property
    def name(self) -> str:
        return self.function.__name__

    def forward(self, *inputs: Array) -> Any:
        return self.function(*inputs, **self.settings)
