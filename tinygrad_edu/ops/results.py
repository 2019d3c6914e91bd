"""What `forward` and `backward` may return besides arrays, and tidying what `forward` returned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .dtypes import get_default_dtype
from .errors import ShapeError
from .subclasses import refuse_masked

if TYPE_CHECKING:
    from .op import Op


class Saved:
    """What `forward` returns to keep intermediates: `return Saved(out, mean=mean)`.

    `backward` gets them by name, after the inputs: `backward(self, grad, out, x, mean)`. They
    count as constants, so an op that saves floats has a second derivative only by its `reference`.
    """

    def __init__(self, output: Any, /, **intermediates: Any) -> None:
        self.output = output
        self.intermediates = intermediates


class IndexedGrad(NamedTuple):
    """A gradient that is `values` at the index `at`, and zero elsewhere, without the zeros."""

    at: Any
    values: Any


def as_tuple(value: Any) -> tuple[Any, ...]:
    """An op's one output or several, always as a tuple."""
    return value if isinstance(value, tuple) else (value,)


def as_gradients(returned: Any) -> Sequence[Any]:
    """A rule's one gradient or several, always as a sequence."""
    several = isinstance(returned, tuple | list) and not isinstance(returned, IndexedGrad)
    return returned if several else (returned,)


def output_and_saved(result: Any) -> tuple[Any, dict[str, Any] | None]:
    """What `forward` returned, as its output and any intermediates."""
    return (result.output, result.intermediates) if type(result) is Saved else (result, None)


def map_outputs(function: Callable[[Any], Any], result: Any) -> Any:
    """What `forward` returned, with the function applied to each output."""
    outputs = result.output if type(result) is Saved else result
    outputs = tuple(map(function, outputs)) if isinstance(outputs, tuple) else function(outputs)
    return Saved(outputs, **result.intermediates) if type(result) is Saved else outputs


def finished(op: Op, result: Any, inputs: Sequence[Any]) -> Any:
    """The result with an array of the right dtype for each output."""
    if type(result) is Saved and type(result.output) is np.ndarray and op.built_in:
        return result  # a fused op, which needs no mending

    def finish(output: Any) -> Any:
        refuse_masked(output)
        array = np.asarray(output)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{op.name}: forward must return an array of numbers, not {output!r}")
        if op.promotes == "floats" and array.dtype.kind == "f":
            # An integer input that was left alone may have widened the result.
            floats = [x.dtype for x in inputs if x is not None and x.dtype.kind == "f"]
            return array.astype(floats[0] if floats else get_default_dtype(), copy=False)
        return array

    return map_outputs(finish, result)


def check_broadcast(op: Op, inputs: Sequence[Any], error: ValueError) -> None:
    """If NumPy's error is about broadcasting, say so in the op's terms."""
    if "could not be broadcast together" in str(error):
        shapes = " and ".join(str(x.shape) for x in inputs if x is not None)
        raise ShapeError(
            f"{op.name}: shapes {shapes} do not broadcast: "
            "counting from the last axis, sizes must be equal or 1"
        ) from error
