"""Batching: run a function that was written for one example on a whole batch, without a loop.

A batched value hides its first axis, which holds the examples. Each op is done for all of them at
once, in the way that its family knows: read `Broadcasting.batch` in `ops/families.py`. `vmap`, in
`mapping.py`, opens this level.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..engine.errors import ShapeError
from ..engine.families import Broadcasting, Flags, shape_depends_on_values, with_settings
from ..engine.graph import unwrapped
from ..engine.indexing import index
from ..engine.interpreter import Interpreter, Tracer
from ..engine.op import call_reference, dispatch
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits, Saved, map_outputs
from ..engine.trees import map_plain, map_tree
from ..ops.shape import stack
from .outside_draws import DrawDetector


class BatchInterpreter(Interpreter):
    """The level that follows a value with the axis that holds the examples."""

    name, batch_axes, allows_inspection = "vmap", 1, False

    def __init__(
        self, size: int, randomness: str = "error", draws: DrawDetector | None = None
    ) -> None:
        super().__init__()
        self.size, self.randomness, self.draws = size, randomness, draws

    def apply(self, op: OpTraits, inputs: Sequence[Any], kind: type[Tracer]) -> Any:
        if not self.is_open:
            raise self.escape_error()
        batched = [self.traces(x) for x in inputs]
        values = [unwrapped(self.unwrap(x)) for x in inputs]
        # A user's op gets the examples themselves, so it can draw for each of them.
        allowed = self.draws.draws_allowed() if self.draws and not op._is_pure else nullcontext()
        with self.suspended(), allowed:
            result = (
                op.batch(self.size, batched, *values) if hasattr(op, "batch") else NotImplemented
            )
            if result is not NotImplemented:
                return self._wrapped(op, result, kind)
            if not op._formula:
                return self._loop(op, batched, values, kind)
        return call_reference(op, inputs)

    def _wrapped(self, op: OpTraits, result: Any, kind: type[Tracer]) -> Any:
        def wrap_saved(x: Any) -> Any:
            if not hasattr(x, "shape"):
                return x
            return self.wrap(kind, x)

        if type(result) is Saved and op._formula and not isinstance(op, Broadcasting):
            result = result.output  # its rule will be batched by its reference, which needs no more
        elif type(result) is Saved:
            result = Saved(result.output, **map_plain(wrap_saved, result.intermediates))
        return map_outputs(lambda y: self.wrap(kind, y), result)

    def _loop(self, op: OpTraits, batched: Flags, values: Sequence[Any], kind: type[Tracer]) -> Any:
        """The general way: an example at a time."""
        if not self.size:
            raise ShapeError(f"vmap: {op.name} is batched by a loop, which needs an example")
        results = [
            dispatch(op, [_example(x, i) if b else x for x, b in zip(values, batched)])
            for i in range(self.size)
        ]

        def joined(*examples: Any) -> Any:
            first = examples[0]
            if not hasattr(first, "dtype") and all(x is first or _same(x, first) for x in examples):
                return first
            if not (hasattr(first, "dtype") or isinstance(first, int | float)):
                return self.wrap(kind, np.fromiter(examples, object))  # only a loop can use these
            if len({np.shape(x) for x in examples}) > 1:
                raise shape_depends_on_values(f"{op.name}'s result")
            return self.wrap(kind, stack([x if has_axes(x) else np.asarray(x) for x in examples]))

        if type(results[0]) is not Saved:
            return map_tree(joined, *results)
        output, saved = map_tree(joined, *((one.output, one.intermediates) for one in results))
        return Saved(output, **saved)

    def draw(self, op: Any) -> Any:
        if self.randomness == "error":
            raise RuntimeError(
                "vmap: the function draws random numbers. Pass randomness='different' for each "
                "example to get its own, or 'same' for all to share them; or call eval()."
            )
        if self.randomness == "same":
            return super().draw(op)
        return self.wrap(Tensor, super().draw(with_settings(op, shape=(self.size, *op.shape))))

    def concretization_error(self) -> Exception:
        return RuntimeError(
            "vmap: this value differs between examples, so it cannot be one number or array, as "
            "`if`, .item() and NumPy's other functions need. Choose with where(condition, a, b), "
            "or return the value and look at it outside."
        )


def _example(batch: Any, i: int) -> Any:
    return batch[i] if batch.dtype == object else index(batch, (i, ...))


def _same(a: Any, b: Any) -> bool:
    return isinstance(a, int | float | str | slice) and a == b


def has_axes(x: Any) -> bool:
    """Whether x is an array or a tensor."""
    return isinstance(x, np.ndarray | Tracer)
