"""`Op`: a function on arrays, beside the rule for its gradient. And how a call finds its way."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import generic, ndarray

from .guards import guarded_forward
from .levels import Followed
from .mode import QUIET, mode, numpy_errors
from .observer import observed
from .promotion import promote
from .results import Saved, check_broadcast, finished
from .traits import Traits

Operand = Any  # a Tensor, or else an array or a number. This package does not know Tensor.


class Op(Traits):
    """A differentiable function: subclass it, and write `forward` and `backward` in NumPy.

    Settings are constructor arguments. Whatever varies from call to call is an input.
    """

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
        if mode.observers:  # such as `profile`
            return observed(self, inputs)
        warnings = numpy_errors.set(QUIET)  # as in PyTorch, log(0) is -inf with no warning
        try:
            result = dispatch(self, promote(self, inputs))
        finally:
            numpy_errors.reset(warnings)
        return result.output if type(result) is Saved else result


def dispatch(op: Op, inputs: Sequence[Operand]) -> Any:
    """Hand the call to the innermost level that follows an input. If there is none, compute."""
    level: Any = None
    kind: Any = None
    for x in inputs:
        if isinstance(x, Followed):
            if level is None or x._level.time > level.time:  # it was opened later
                level = x._level
            if kind is None or kind._stands_for_array:
                kind = x._kind  # the result's class: Tensor, unless all inputs stand for arrays
    return compute(op, inputs) if level is None else level.apply(op, inputs, kind)


def compute(op: Op, arrays: Sequence[Any]) -> Any:
    """Run `forward`."""
    try:
        output = op.forward(*arrays) if op.built_in else guarded_forward(op, arrays)
    except ValueError as error:
        check_broadcast(op, arrays, error)
        raise
    if type(output) is not ndarray and isinstance(output, generic):
        output = np.asarray(output)  # NumPy gives a scalar where we want a 0-d array
    if type(output) is ndarray and arrays and output.dtype is getattr(arrays[0], "dtype", None):
        return output
    return finished(op, output, arrays)  # of another dtype, or several outputs
