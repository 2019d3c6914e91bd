"""Tracing: follow each value with its name, and write down every op that runs.

The function runs once, on real arrays. What it wrote down is a straight line of statements, which
is right for any other arrays of those shapes, as long as no value has steered the Python.
`program.py` opens this level, and `source.py` writes the statements out.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..engine.graph import EAGER
from ..engine.tensor import Tensor
from ..ops.dtypes import Array
from ..ops.errors import GraphError
from ..ops.families import Search, shape_depends_on_values
from ..ops.indexing import Index
from ..ops.levels import Followed, Level, bare, read_only
from ..ops.mode import mode, switch
from ..ops.observer import Observer
from ..ops.op import Op, compute
from ..ops.results import Saved
from ..ops.trees import map_plain
from .source import Listing, Variable


class Trace(Level, Observer):
    """The level that follows a value with its name in a program. Only EAGER lies below it."""

    name = "program"

    def __init__(self) -> None:
        super().__init__()
        self.listing = Listing()
        self.weights: dict[Tensor, Tensor] = {}  # those from outside, and what stands for each
        self.has_users_op = False

    def __enter__(self) -> Self:
        mode.program = Observer.__enter__(self)
        return Level.__enter__(self)

    def __exit__(self, *exception: object) -> None:
        mode.program = None
        Observer.__exit__(self)
        Level.__exit__(self)

    def named(self, kind: type[Followed], array: Array, variable: Variable) -> Any:
        """A tensor that this level follows."""
        x = self.wrap(kind, array)
        x._variable = variable
        return x

    def parameter(self, kind: type[Followed], array: Array, name: str) -> Any:
        """An input of the program. Nothing may write to it."""
        return self.named(kind, read_only(array), self.listing.parameter(array, name))

    def is_outside(self, x: Any) -> bool:
        """Whether x is a tensor that was there before, and so may have changed by the next call."""
        return isinstance(x, Followed) and x._level is EAGER and x._born < self.time

    def as_input(self, x: Any) -> Any:
        """x, or if it is from outside, then one more input of the program."""
        if not self.is_outside(x):
            return x
        if x not in self.weights:
            with switch("program", None):
                self.weights[x] = self.parameter(x._kind, x._array, "")
        return self.weights[x]._twin()

    def forward(self, op: Op, inputs: Sequence[Any]) -> Any:
        """As an observer it also sees the calls on weights alone, which no input would bring it."""
        return op(*map(self.as_input, inputs))

    def variable(self, x: Any) -> Variable | None:
        """What the program calls x. Whatever it has not computed is a constant."""
        if x is None:
            return None
        x = self.as_input(x)
        return x._variable if self.follows(x) else self.listing.constant(np.asarray(bare(x)))

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if not self.is_open:
            raise self.escaped()
        is_mask = [
            x is not None and x.dtype == bool and self.follows(self.as_input(x)) for x in inputs
        ]
        if isinstance(op, Search) or (isinstance(op, Index) and any(is_mask[1:])):
            raise shape_depends_on_values(op.name, self.name)
        self.has_users_op |= not op.built_in
        variables, arrays = list(map(self.variable, inputs)), list(map(bare, inputs))
        with switch("program", None), switch("levels", ()), switch("observers", ()):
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

    def no_bare_array(self) -> Exception:
        return GraphError(
            "program: this value may be another in the next call, so it cannot be one number or "
            "array now, as `if`, .item() and NumPy's other functions need. Choose with "
            "where(condition, a, b), or return the value and look at it outside."
        )
