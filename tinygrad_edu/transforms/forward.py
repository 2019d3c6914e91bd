"""Forward mode: each value carries its tangent along, so no graph is kept.

The tangent of y = f(x) is J t, where t is x's. An op needs no rule for that. Its `backward`
computes u ↦ Jᵀu, which is linear in u, so a backward pass through that one call gives J t. Our
families know shorter ways, and an op may have a `tangent` method of its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.higher_order import NoSecondDerivative, followed_arguments, followed_shares, pull_back
from ..engine.nested import Differentiating, Nested
from ..engine.rules import in_dtype, locked
from ..engine.sums import ByOutput, whole
from ..engine.wrappers import lowered, raised
from ..ops.copies import Detach
from ..ops.dtypes import Array
from ..ops.errors import GraphError
from ..ops.families import Elementwise, LinearMap
from ..ops.levels import Followed, as_kind, bare
from ..ops.mode import mode, switch
from ..ops.observer import through_reference
from ..ops.op import Op, dispatch
from ..ops.results import as_tuple, map_outputs, output_and_saved
from ..ops.traits import REGISTRY
from ..ops.trees import map_plain


class Forward(Differentiating):
    """The level that follows a value with its tangent."""

    name = "jvp"

    def __init__(self, heeds_no_grad: bool = True) -> None:
        super().__init__()
        self.heeds_no_grad = heeds_no_grad

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if not self.is_open:
            raise self.escaped()
        is_constant = type(op) is Detach or (self.heeds_no_grad and not mode.recording)
        if op.built_in and op.reference and not (op.tangent or is_constant):
            return through_reference(op, inputs)
        tangents = [x._tangent if self.follows(x) else None for x in inputs]
        with self.below():
            values = [lowered(x._value if self.follows(x) else x) for x in inputs]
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
    if op.built_in and op.reference and isinstance(op, Elementwise):
        found = followed_shares(node, tangents[0], [True])[0]  # J is Jᵀ, and the rule is fast
    elif op.built_in and op.tangent and (node.saved is None or op.reference):
        given = [as_kind(x, Followed._array_kind) for x in (*tangents, node.output, *node.inputs)]
        found = op.tangent(_one_or_all(given[: len(tangents)]), *given[len(tangents) :])
    elif op.tangent and not op.tangent.__module__.startswith("tinygrad_edu.ops"):  # no family's
        found = _by_own_method(node, tangents)
    return _by_transposing(node, tangents) if found is NotImplemented else as_tuple(found)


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


def _by_transposing(node: Node, tangents: list[Any]) -> list[Any]:
    """The general way: record the rule as a function of its `grad`, and pull the tangents back."""
    outputs, needed = as_tuple(node.output), [t is not None for t in tangents]
    floats = [i for i, y in enumerate(outputs) if y.dtype.kind == "f"]
    try:
        with _Transposing(is_trusted=type(node.op) in REGISTRY) as level:
            probes = {i: _probe(node.op, outputs[i]) for i in floats}
            grads = {i: level.variable(u, Followed._array_kind) for i, u in probes.items()}
            sources = [u._node for u in grads.values()]
            grad = ByOutput(grads) if type(node.output) is tuple else grads[0]
            shares = [whole(share) for share in followed_shares(node, grad, needed)]
            values, nodes = zip(*map(level.taken_apart, shares))
        if any(n is None and x is not None and not _is_zero(x) for x, n in zip(values, nodes)):
            raise _NotLinear("it gives a gradient that does not depend on grad")
        found = dict(zip(floats, pull_back(nodes, tangents, sources, retain_graph=False)))
    except (_NotLinear, NoSecondDerivative) as error:
        if isinstance(error, NoSecondDerivative) and error.node is not node:
            raise
        cause = error.__cause__ or getattr(error, "why", error)
        raise GraphError(
            f"forward mode cannot use the rule of {node.name} at {node.line}, because it cannot be "
            f"transposed: {cause}. Give the op a method tangent(self, tangent, out, *inputs), or a "
            "Function a jvp(ctx, *tangents)."
        ) from error
    return [found.get(i) for i in range(len(outputs))]


def _probe(op: Op, like: Any) -> Array:
    """Any value will do, as the rule is linear. An uneven one lets a wrong reference show."""
    if not op.reference:
        return np.zeros(like.shape, like.dtype)
    return np.cos(np.arange(math.prod(like.shape), dtype=like.dtype)).reshape(like.shape)


class _NotLinear(GraphError):
    """A rule does something to its `grad` that has no transpose."""


class _Transposing(Nested):
    """Records a rule. It makes sure that a user's is linear in what this level follows."""

    transposes = True

    def __init__(self, is_trusted: bool) -> None:
        super().__init__()
        self.is_trusted = is_trusted

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if self.is_trusted:
            return super().apply(op, inputs, kind)
        varies = [self.follows(x) for x in inputs]
        if not op.is_linear(varies) or not mode.recording:
            raise _NotLinear(f"it applies {op.name} to grad, and that is not linear")
        if isinstance(op, LinearMap):
            constants = (x for x, v in zip(inputs, varies) if not v and x is not None)
            if not all(x.dtype.kind != "f" or _is_zero(x) for x in constants):
                raise _NotLinear(f"its {op.name} joins grad with something that is not 0")
        return super().apply(op, inputs, kind)


def _is_zero(x: Any) -> bool:
    return not np.any(np.abs(bare(x)) > 0)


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
