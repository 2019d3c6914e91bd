"""Forward mode: each value carries its tangent along, so no graph is kept.

The tangent of y = f(x) is J t, where t is x's. Most ops get it from their family: read
`Elementwise.tangent` in `ops/families.py`. Any other gets it by transposing its rule.
`Carried`, in `calls.py`, opens this level.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.higher_order import followed_arguments, followed_shares
from ..engine.nested import Differentiating
from ..engine.rules import in_dtype, locked
from ..engine.wrappers import lowered, raised
from ..ops.copies import Detach
from ..ops.errors import GraphError
from ..ops.families import Elementwise
from ..ops.levels import Followed, as_kind
from ..ops.mode import mode, switch
from ..ops.observer import through_reference
from ..ops.op import Op, dispatch
from ..ops.results import as_tuple, map_outputs, output_and_saved
from ..ops.trees import map_plain
from .transposing import by_transposing


class Forward(Differentiating):
    """The level that follows a value with its tangent."""

    name = "jvp"

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if not self.is_open:
            raise self.escaped()
        is_constant = type(op) is Detach or not mode.recording
        if op.built_in and op.reference and not (op.tangent or is_constant):
            return through_reference(op, inputs)
        tangents = [x._tangent if self.follows(x) else None for x in inputs]
        with self.below():
            values = [lowered(self.unwrap(x)) for x in inputs]
            result = dispatch(op, values)
            node = Node(self, op, (), values, result)  # of this one call, and soon gone
            node.output, node.saved = output_and_saved(result)
            outputs = as_tuple(node.output)
            found = [None] * len(outputs)
            if not is_constant and any(y.dtype.kind == "f" for y in outputs):
                found = _tangents(node, tangents)
            remaining = iter([_fitted(node, t, y) for t, y in zip(found, outputs, strict=True)])
        return map_outputs(lambda y: self.carrying(kind, y, next(remaining)), result)

    def carrying(self, kind: type[Followed], value: Any, tangent: Any) -> Any:
        """The value with its tangent. Without one, this level has nothing to follow."""
        if tangent is None:
            return raised(value, kind)
        x = self.wrap(kind, value)
        x._tangent = tangent
        return x

    def no_bare_array(self) -> Exception:
        return TypeError(
            "turning a tensor into plain numbers here would cut it off the graph of tangents: "
            "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
        )


def _tangents(node: Node, tangents: list[Any]) -> Any:
    """The tangent of each output, given each input's, or None for a constant's."""
    op, found = node.op, NotImplemented
    if op.built_in and op.reference and isinstance(op, Elementwise) and len(tangents) == 1:
        # The Jacobian of a fused elementwise op is diagonal, so its fast backward gives the JVP.
        found = followed_shares(node, tangents[0], [True])[0]
    elif op.built_in and op.tangent and (node.saved is None or op.reference):  # the usual case
        given = [as_kind(x, Followed._array_kind) for x in (*tangents, node.output, *node.inputs)]
        found = op.tangent(_one_or_all(given[: len(tangents)]), *given[len(tangents) :])
    elif op.tangent and not op.tangent.__module__.startswith("tinygrad_edu.ops"):
        found = _by_own_method(node, tangents)  # written by a user, and not inherited
    return by_transposing(node, tangents) if found is NotImplemented else as_tuple(found)


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _by_own_method(node: Node, tangents: list[Any]) -> Any:
    """A user's `tangent` is called as a rule is. It gets zeros for a constant float's tangent."""
    given = [
        np.zeros(x.shape, x.dtype) if t is None and x is not None and x.dtype.kind == "f" else t
        for t, x in zip(tangents, node.inputs)
    ]
    arguments = _one_or_all(given), node.output, node.inputs, node.saved
    if any(isinstance(x, Followed) for x in (*given, *node.inputs)):
        arguments = followed_arguments(node, *arguments)
    t, out, inputs, saved = map_plain(locked, arguments)
    with switch("in_rule", True):
        return node.op.tangent(t, out, *inputs, **saved or {})


def _fitted(node: Node, tangent: Any, y: Any) -> Any:
    """The tangent in its output's shape and dtype."""
    if tangent is None or y.dtype.kind != "f":
        return None
    tangent = in_dtype(tangent, y.dtype)
    if tangent.shape != y.shape:
        if not node.op.built_in:
            raise GraphError(
                f"{node.name} at {node.line}: its tangent has shape {tangent.shape}, "
                f"but its output {y.shape}"
            )
        tangent = np.broadcast_to(tangent, y.shape)
    return lowered(tangent)
