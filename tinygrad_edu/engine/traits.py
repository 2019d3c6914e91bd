"""What an op may declare about itself, and what it may return besides arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from .. import core


class OpTraits(core.Op):
    """What an op may declare beside `forward` and `backward`. Each attribute has a default.

    Attributes:
        promotes: how the inputs get one dtype before `forward`. By default only "floats" are
            converted, since integers and booleans may be indices or masks. With "all" every input
            is converted, with "to_float" integers also become float32, with "mixed" they are
            converted only beside a float, and with "none" all inputs stay as they are.
        unpromoted: the positions of inputs that are never converted.
        reference: a method that computes the same output from other ops. It runs inside
            `unfused()`, and second derivatives come from it and not from `backward`.
        tangent: a method `(tangent, out, *inputs)` that gives the output's tangent in forward
            mode, for a `backward` that cannot be transposed. With several inputs, `tangent` is a
            tuple.
        surrogate: whether `backward` is on purpose not the derivative, as in a straight-through
            estimator. The checks then do not compare it with finite differences.
        linear_in: the positions of the inputs in each of which the op is linear.
        hint: what `detect_anomaly` advises when this op gives a NaN or an infinity.
        passes_infinities: whether a mask's -∞ may come out of the op, for `detect_anomaly`.
        symbol: how `explain` writes a call of an operator, such as "{} + {}".
    """

    promotes: ClassVar[str] = "floats"
    unpromoted: ClassVar[tuple[int, ...]] = ()
    reference: Any = None
    tangent: Any = None
    surrogate: Any = False
    linear_in: ClassVar[tuple[int, ...]] = ()
    hint: ClassVar[str] = ""
    passes_infinities: ClassVar[bool] = True
    symbol: ClassVar[str] = ""

    _is_pure = True  # `forward` is known to give the same output whenever it runs again
    _fills_unused = True  # an output that nothing used gets a gradient of zeros, and not None
    _reads_floats = True  # `backward` reads the values of the float inputs, not only their shapes
    _has_opaque_backward: bool | None = None  # it runs only on plain arrays; by default, if fused

    def is_linear(self, varies: Sequence[bool]) -> bool:
        """Whether the op is linear in the inputs that vary. A `backward` may apply it to `grad`."""
        return sum(varies) == 1 and varies.index(True) in self.linear_in

    def _shape_problem(self, inputs: Sequence[core.Array], error: ValueError) -> str:
        """NumPy's error from `forward` in the user's terms, or "" if it is not about shapes."""
        if "could not be broadcast together" not in str(error):
            return ""
        shapes = " and ".join(str(x.shape) for x in inputs if x is not None)
        return (
            f"shapes {shapes} do not broadcast: "
            "counting from the last axis, sizes must be equal or 1"
        )

    @property
    def name(self) -> str:
        """What messages call this op."""
        return type(self).__name__

    @property
    def _formula(self) -> Any:
        """The `reference`, if a transform may run it in place of the op. Otherwise None."""
        return self.reference

    @property
    def _original(self) -> OpTraits:
        """The op as it was written, without the wrapper that a user's op has in the graph."""
        return self


class Saved:
    """What `forward` returns to keep intermediates: `return Saved(out, mean=mean)`.

    `backward` gets them by name, after the inputs: `backward(self, grad, out, x, mean)`. They
    count as constants, so an op that saves floats has a second derivative only by its `reference`.
    """

    def __init__(self, output: Any, /, **intermediates: Any) -> None:
        self.output = output
        self.intermediates = intermediates


class IndexedGrad(NamedTuple):
    """A sparse gradient: it is `values` at the index `at`, and zero everywhere else."""

    at: Any
    values: Any


def as_tuple(value: Any) -> tuple[Any, ...]:
    """An op's one output or several, always as a tuple."""
    return value if isinstance(value, tuple) else (value,)


def as_gradients(returned: Any) -> Sequence[Any]:
    """The one gradient or several that `backward` returned, always as a sequence."""
    is_several = isinstance(returned, tuple | list) and not isinstance(returned, IndexedGrad)
    return returned if is_several else (returned,)


def output_and_saved(result: Any) -> tuple[Any, dict[str, Any] | None]:
    """Split what `forward` returned into its output and its intermediates, if it has any."""
    return (result.output, result.intermediates) if type(result) is Saved else (result, None)


def map_outputs(function: Callable[[Any], Any], result: Any) -> Any:
    """What `forward` returned, with the function applied to each output."""
    outputs = result.output if type(result) is Saved else result
    outputs = tuple(map(function, outputs)) if isinstance(outputs, tuple) else function(outputs)
    return Saved(outputs, **result.intermediates) if type(result) is Saved else outputs
