"""An op's tangent from its `backward` alone, which is why forward mode needs no rule of its own.

`backward` computes u ↦ Jᵀu, which is linear in u. So a backward pass through that one call gives
the transpose, J t.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import GraphError
from ..engine.families import LinearMap
from ..engine.graph import Node
from ..engine.higher_order import GradInterpreter, NoSecondDerivative, pull_back, traced_vjp
from ..engine.interpreter import Tracer, raw_array
from ..engine.mode import mode
from ..engine.op import REGISTRY
from ..engine.sparse import OutputGradients, to_dense
from ..engine.traits import OpTraits, as_tuple


def by_transposing(node: Node, tangents: list[Any]) -> list[Any]:
    """The general way: record the rule as a function of its `grad`, and pull the tangents back."""
    outputs, needed = as_tuple(node.output), [t is not None for t in tangents]
    floats = [i for i, y in enumerate(outputs) if y.dtype.kind == "f"]
    try:
        with _Transposing(is_trusted=type(node.op) in REGISTRY) as level:
            probes = {i: _probe(node.op, outputs[i]) for i in floats}
            grads = {i: level.variable(u, Tracer._numpy_class) for i, u in probes.items()}
            sources = [u._node for u in grads.values()]
            grad = OutputGradients(grads) if type(node.output) is tuple else grads[0]
            shares = [to_dense(share) for share in traced_vjp(node, grad, needed)]
            values, nodes = zip(*map(level.value_and_node, shares))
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


def _probe(op: OpTraits, like: Any) -> Array:
    """Any value will do, as the rule is linear. An uneven one lets a wrong reference show."""
    if not op.reference:
        return np.zeros(like.shape, like.dtype)
    return np.cos(np.arange(math.prod(like.shape), dtype=like.dtype)).reshape(like.shape)


class _NotLinear(GraphError):
    """A rule does something to its `grad` that has no transpose."""


class _Transposing(GradInterpreter):
    """Records a rule. It makes sure that a user's is linear in what this level follows."""

    transposes = True

    def __init__(self, is_trusted: bool) -> None:
        super().__init__()
        self.is_trusted = is_trusted

    def apply(self, op: OpTraits, inputs: Sequence[Any], kind: type[Tracer]) -> Any:
        if self.is_trusted:
            return super().apply(op, inputs, kind)
        varies = [self.traces(x) for x in inputs]
        if not op.is_linear(varies) or not mode.recording:
            raise _NotLinear(f"it applies {op.name} to grad, and that is not linear")
        if isinstance(op._original, LinearMap):
            constants = (x for x, v in zip(inputs, varies) if not v and x is not None)
            if not all(x.dtype.kind != "f" or _is_zero(x) for x in constants):
                raise _NotLinear(f"its {op.name} joins grad with something that is not 0")
        return super().apply(op, inputs, kind)


def _is_zero(x: Any) -> bool:
    return not np.any(np.abs(raw_array(x)) > 0)
