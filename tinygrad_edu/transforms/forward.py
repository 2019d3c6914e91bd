"""Forward mode: each value carries its tangent along, so no graph is kept.

The tangent of y = f(x) is J t, where t is x's. Most ops get it from their family: read
`Elementwise.tangent` in `ops/families.py`. Any other gets it by transposing its rule.
`Carried`, in `calls.py`, opens this level.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.copies import Detach
from ..engine.errors import BadGradientError
from ..engine.families import Elementwise
from ..engine.graph import Node, in_dtype, unwrapped, wrapped
from ..engine.higher_order import DifferentiatingInterpreter, traced_arguments, traced_vjp
from ..engine.interpreter import Tracer
from ..engine.mode import mode
from ..engine.op import call_reference, dispatch
from ..engine.traits import OpTraits, as_tuple, map_outputs, output_and_saved
from .transposing import by_transposing


class ForwardInterpreter(DifferentiatingInterpreter):
    """The level that follows a value with its tangent."""

    name = "jvp"

    def apply(self, op: OpTraits, inputs: Sequence[Any], kind: type[Tracer]) -> Any:
        if not self.is_open:
            raise self.escape_error()
        is_constant = type(op) is Detach or not mode.recording
        if op._formula and not (op.tangent or is_constant):
            return call_reference(op, inputs)
        tangents = [x._tangent if self.traces(x) else None for x in inputs]
        with self.outer_grad_mode():
            values = [unwrapped(self.unwrap(x)) for x in inputs]
            result = dispatch(op, values)
            node = Node(self, op, (), values, result)  # of this one call, and soon gone
            node.output, node.saved = output_and_saved(result)
            outputs = as_tuple(node.output)
            found = [None] * len(outputs)
            if not is_constant and any(y.dtype.kind == "f" for y in outputs):
                found = _tangents(node, tangents)
            remaining = iter([_fitted(t, y) for t, y in zip(found, outputs, strict=True)])
        return map_outputs(lambda y: self.carrying(kind, y, next(remaining)), result)

    def carrying(self, kind: type[Tracer], value: Any, tangent: Any) -> Any:
        """The value with its tangent. Without one, this level has nothing to follow."""
        if tangent is None:
            return wrapped(value, kind)
        x = self.wrap(kind, value)
        x._tangent = tangent
        return x

    def concretization_error(self) -> Exception:
        return TypeError(
            "turning a tensor into plain numbers here would cut it off the graph of tangents: "
            "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
        )


def _tangents(node: Node, tangents: list[Any]) -> Any:
    """The tangent of each output, from the tangent of each input. A constant's is None."""
    op, found = node.op, NotImplemented
    if op._formula and isinstance(op, Elementwise) and len(tangents) == 1:
        found = traced_vjp(node, tangents[0], [True])[0]  # its fused `backward` is the fastest way
    elif tangent := op.tangent:
        given = tangents[0] if len(tangents) == 1 else tuple(tangents)
        saved = None if op._formula else node.saved  # only a fused `backward` needs them
        given, out, inputs, saved = traced_arguments(node, given, node.output, node.inputs, saved)
        try:
            found = tangent(given, out, *inputs, **saved or {})
        except BadGradientError as error:
            raise node.with_location(error) from None
    return by_transposing(node, tangents) if found is NotImplemented else as_tuple(found)


def _fitted(tangent: Any, y: Any) -> Any:
    """The tangent in its output's shape and dtype."""
    if tangent is None or y.dtype.kind != "f":
        return None
    tangent = in_dtype(tangent, y.dtype)
    if tangent.shape != y.shape:
        tangent = np.broadcast_to(tangent, y.shape)
    return unwrapped(tangent)
