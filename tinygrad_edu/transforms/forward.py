"""Forward mode: each value carries its tangent with it, so no graph is kept.

If x has the tangent t, then y = f(x) has the tangent J t, a Jacobian-vector product (JVP). Most ops
inherit a `tangent` method that computes it: see `engine/families.py`. For any other op, we get the
JVP by transposing its backward function. `ForwardCall`, in `calls.py`, opens this interpreter.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.copies import Detach
from ..engine.errors import BadGradientError, GraphError
from ..engine.families import Elementwise, LinearMap
from ..engine.graph import Node, class_of, in_dtype, unwrapped, wrapped
from ..engine.higher_order import (
    DifferentiatingInterpreter,
    GradInterpreter,
    NoSecondDerivative,
    pull_back,
    traced_arguments,
    traced_vjp,
)
from ..engine.interpreter import Tracer, raw_array
from ..engine.mode import mode
from ..engine.op import REGISTRY, Operand, call_reference, dispatch
from ..engine.sparse import OutputGradients, to_dense
from ..engine.traits import OpTraits, as_tuple, map_outputs, output_and_saved

Tangent = Any  # an array or a tracer of a lower interpreter; None for a constant


class ForwardInterpreter(DifferentiatingInterpreter):
    """The interpreter of `jvp`. Each of its tracers holds a value and that value's tangent."""

    name = "jvp"

    def apply(self, op: OpTraits, inputs: Sequence[Operand], result_class: type[Tracer]) -> Any:
        if not self.is_open:
            raise self.escape_error()
        is_constant = type(op) is Detach or not mode.recording
        if op._formula and not (op.tangent or is_constant):
            return call_reference(op, inputs)
        tangents = [x._tangent if self.traces(x) else None for x in inputs]
        with self.outer_grad_mode():
            values = [unwrapped(self.unwrap(x)) for x in inputs]
            result = dispatch(op, values)
            node = Node(self, op, (), values, result)  # it describes this call, and joins no graph
            node.output, node.saved = output_and_saved(result)
            outputs = as_tuple(node.output)
            jvps: Sequence[Tangent] = [None] * len(outputs)
            if not is_constant and any(y.dtype.kind == "f" for y in outputs):
                jvps = _output_tangents(node, tangents)
            remaining = iter([_broadcast_like(t, y) for t, y in zip(jvps, outputs, strict=True)])
        return map_outputs(lambda y: self.with_tangent(result_class, y, next(remaining)), result)

    def with_tangent(self, cls: type[Tracer], value: Operand, tangent: Tangent) -> Operand:
        """Wrap a value and its tangent. A value without a tangent is not traced here."""
        if tangent is None:
            return wrapped(value, cls)
        x = self.wrap(cls, value)
        x._tangent = tangent
        return x

    def concretization_error(self) -> Exception:
        return TypeError(
            "turning a tensor into plain numbers here would cut it off the graph of tangents: "
            "write np.sin(x) for math.sin(x), or detach() it if it is to count as a constant"
        )


def _output_tangents(node: Node, tangents: list[Tangent]) -> Sequence[Tangent]:
    """The tangent of each output of an op, from the tangent of each input."""
    op, result = node.op, NotImplemented
    if op._formula and isinstance(op, Elementwise) and len(tangents) == 1:
        # The Jacobian is diagonal, so the JVP equals the VJP, which this op has in a fused form.
        result = traced_vjp(node, tangents[0], [True])[0]
    elif jvp := op.tangent:
        tangent = tangents[0] if len(tangents) == 1 else tuple(tangents)
        saved = None if op._formula else node.saved  # a fused op saves values only for `backward`
        tangent, out, inputs, saved = traced_arguments(
            node, tangent, node.output, node.inputs, saved
        )
        try:
            result = jvp(tangent, out, *inputs, **saved or {})
        except BadGradientError as error:
            raise node.with_location(error) from None
    return _jvp_by_transposing(node, tangents) if result is NotImplemented else as_tuple(result)


def _broadcast_like(tangent: Tangent, y: Operand) -> Tangent:
    """Give a tangent the shape and the dtype of its output y."""
    if tangent is None or y.dtype.kind != "f":
        return None
    tangent = in_dtype(tangent, y.dtype)
    if tangent.shape != y.shape:
        tangent = np.broadcast_to(tangent, y.shape)
    return unwrapped(tangent)


def _jvp_by_transposing(node: Node, tangents: list[Tangent]) -> list[Tangent]:
    """Compute J t from the op's backward function alone.

    The backward function maps a gradient u to Jᵀu. That map is linear in u, and its Jacobian is Jᵀ.
    So we record it as a function of u, and a backward pass that starts from t gives (Jᵀ)ᵀt = J t.
    """
    outputs, needed = as_tuple(node.output), [t is not None for t in tangents]
    floats = [i for i, y in enumerate(outputs) if y.dtype.kind == "f"]
    try:
        with _TransposeInterpreter(checks_linearity=type(node.op) not in REGISTRY) as interpreter:
            dummies = {i: _dummy_gradient(node.op, outputs[i]) for i in floats}
            grads = {i: interpreter.variable(u, class_of(u)) for i, u in dummies.items()}
            variables = [u._node for u in grads.values()]
            grad = OutputGradients(grads) if type(node.output) is tuple else grads[0]
            input_grads = list(map(to_dense, traced_vjp(node, grad, needed)))
            values, nodes = zip(*map(interpreter.value_and_node, input_grads))
        if any(n is None and x is not None and not _is_zero(x) for x, n in zip(values, nodes)):
            raise _NotLinear("it gives a gradient that does not depend on grad")
        jvps = dict(zip(floats, pull_back(nodes, tangents, variables, retain_graph=False)))
    except (_NotLinear, NoSecondDerivative) as error:
        if isinstance(error, NoSecondDerivative) and error.node is not node:
            raise
        cause = error.__cause__ or getattr(error, "why", error)
        raise GraphError(
            f"forward mode cannot use the backward function of {node.location()}, because it "
            f"cannot be transposed: {cause}. Give the op a method tangent(self, tangent, out, "
            "*inputs), or a Function a jvp(ctx, *tangents)."
        ) from error
    return [jvps.get(i) for i in range(len(outputs))]


def _dummy_gradient(op: OpTraits, output: Operand) -> Array:
    """The u at which to record the backward function. Any u will do, since the function is linear.

    An op with a `reference` is also compared with it at this u, and zeros would hide a difference.
    """
    if not op.reference:
        return np.zeros(output.shape, output.dtype)
    return np.cos(np.arange(math.prod(output.shape), dtype=output.dtype)).reshape(output.shape)


class _NotLinear(GraphError):
    """A backward function is not linear in its `grad`, so it has no transpose."""


class _TransposeInterpreter(GradInterpreter):
    """Records a backward function. If a user wrote it, this checks that it is linear in `grad`."""

    transposes = True

    def __init__(self, checks_linearity: bool) -> None:
        super().__init__()
        self.checks_linearity = checks_linearity

    def apply(self, op: OpTraits, inputs: Sequence[Operand], result_class: type[Tracer]) -> Any:
        if self.checks_linearity:
            varies = [self.traces(x) for x in inputs]
            if not op.is_linear(varies) or not mode.recording:
                raise _NotLinear(f"it applies {op.name} to grad, and that is not linear")
            if isinstance(op._original, LinearMap):
                constants = (x for x, v in zip(inputs, varies) if not v and x is not None)
                if not all(x.dtype.kind != "f" or _is_zero(x) for x in constants):
                    raise _NotLinear(f"its {op.name} joins grad with something that is not 0")
        return super().apply(op, inputs, result_class)


def _is_zero(x: Operand) -> bool:
    return not np.any(np.abs(raw_array(x)) > 0)
