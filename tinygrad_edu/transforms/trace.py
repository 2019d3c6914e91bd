"""Tracing: follow each value with its name, and write down every op that runs.

The function runs once, on real arrays. What it wrote down is a straight line of statements, which
is right for any other arrays of those shapes, as long as no value has steered the Python.
`program.py` opens this level, and `source.py` writes the statements out.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..engine.arrays import Array, read_only
from ..engine.errors import GraphError
from ..engine.families import Search, shape_depends_on_values
from ..engine.graph import EAGER
from ..engine.indexing import Index
from ..engine.interpreter import Interpreter, Tracer, raw_array
from ..engine.mode import mode, switch
from ..engine.op import compute
from ..engine.tensor import Tensor
from ..engine.traits import Saved
from ..engine.trees import map_plain
from ..ops.random import Draw
from .source import Listing, Variable


class Trace(Interpreter):
    """The level that follows a value with its name in a program. Only EAGER lies below it."""

    name, allows_inspection = "program", False

    def __init__(self) -> None:
        super().__init__()
        self.listing = Listing()
        self.weights: dict[Tensor, Tensor] = {}  # those from outside, and what stands for each
        self.has_users_op = False

    def __enter__(self) -> Self:
        mode.capture = self.as_input
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        mode.capture = None
        super().__exit__()

    def named(self, kind: type[Tracer], array: Array, variable: Variable) -> Any:
        """A tensor that this level follows."""
        x = self.wrap(kind, array)
        x._variable = variable
        return x

    def parameter(self, kind: type[Tracer], array: Array, name: str) -> Any:
        """An input of the program. Nothing may write to it."""
        return self.named(kind, read_only(array), self.listing.parameter(array, name))

    def is_outside(self, x: Any) -> bool:
        """Whether x is a tensor that was there before, and so may have changed by the next call."""
        return isinstance(x, Tracer) and x._interpreter is EAGER and x._created_at < self.time

    def as_input(self, x: Any) -> Any:
        """x, or if it is from outside, then one more input of the program."""
        if not self.is_outside(x):
            return x
        if x not in self.weights:
            with switch("capture", None):
                self.weights[x] = self.parameter(x._result_class, x._array, "")
        return self.weights[x]

    def variable(self, x: Any) -> Variable | None:
        """What the program calls x. Whatever it has not computed is a constant."""
        if x is None:
            return None
        x = self.as_input(x)
        return x._variable if self.traces(x) else self.listing.constant(np.asarray(raw_array(x)))

    def apply(self, op: Any, inputs: Sequence[Any], kind: type[Tracer]) -> Any:
        if not self.is_open:
            raise self.escape_error()
        is_mask = [
            x is not None and x.dtype == bool and self.traces(self.as_input(x)) for x in inputs
        ]
        if isinstance(op, Search) or (isinstance(op, Index) and any(is_mask[1:])):
            raise shape_depends_on_values(op.name, self.name)
        self.has_users_op |= not (op._is_pure or isinstance(op, Draw))
        variables, arrays = list(map(self.variable, inputs)), list(map(raw_array, inputs))
        with switch("capture", None), switch("interpreters", ()):
            result = compute(op, arrays)
        found = iter(self.listing.call(op, variables, arrays, result))

        def follow(y: Any) -> Any:
            is_number = isinstance(y, np.ndarray | np.generic | float)
            return self.named(kind, np.asarray(y), next(found)) if is_number else y

        if type(result) is not Saved:
            return map_plain(follow, result)
        output, intermediates = map_plain(follow, (result.output, result.intermediates))
        return Saved(output, **intermediates)

    def draw(self, op: Any) -> Any:
        return self.apply(op, [], Tensor)

    def concretization_error(self) -> Exception:
        return GraphError(
            "program: this value may be another in the next call, so it cannot be one number or "
            "array now, as `if`, .item() and NumPy's other functions need. Choose with "
            "where(condition, a, b), or return the value and look at it outside."
        )
