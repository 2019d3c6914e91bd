"""Tracing the backward pass of a function, and cutting it off from the forward pass."""

import copy
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...engine.backward import BackwardPass, nodes_between
from ...engine.graph import Gradient, Node
from ...engine.higher_order import OpaqueBackward, traced_vjp
from ...engine.indexing import Index
from ...engine.interpreter import Tracer
from ...engine.mode import switch
from ...engine.sparse import to_dense
from ...ops.shape import Expand, Permute, Reshape
from .trace import Call, Trace, Variable, needed_calls, simplify
from .tracer import TraceInterpreter


class _PassToInputs(BackwardPass):
    """A backward pass that stops at the given nodes, and frees nothing."""

    def __init__(self, input_nodes: Collection[Node]) -> None:
        super().__init__(None, retain_graph=True, vjp=None)
        self.input_nodes = input_nodes

    def visit(self, node: Any, grad: Gradient) -> Sequence[Gradient]:
        if node in self.input_nodes:
            self.results[node] = to_dense(grad)
            return ()
        if not node.parents:
            return ()
        if node.op is None or node.op._is_pure:
            self.vjp = traced_vjp
        else:  # a user's `backward` runs when the user's own backward pass does, and not before
            self.vjp = _as_one_op
        return super().visit(node, grad)


def _as_one_op(node: Node, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
    return OpaqueBackward.vjp(node, node.dense_gradient(grad), *node.values(), needed)


def trace_gradients(
    tracer: TraceInterpreter, output_grads: Sequence[tuple[Node, Variable]], inputs: Sequence[Node]
) -> list[Variable | None]:
    """Add a backward pass to the tracer's calls. Return each input's gradient, if it gets one."""
    backward_pass = _PassToInputs(set(inputs))
    for node, grad in output_grads:
        ones = np.ones(grad.shape, grad.dtype)
        backward_pass.accumulate(node, tracer.traced(Tracer._numpy_class, ones, grad))
    tracer.skips_users_backward = True
    with switch("recording", False), np.errstate(all="ignore"):
        backward_pass.run(nodes_between(backward_pass.grads, set(inputs)))
    return [tracer.variable_of(backward_pass.results.get(node)) for node in inputs]


def backward_part(
    calls: Sequence[Call], forward_values: set[Variable], grads: list[Variable]
) -> tuple[list[Call], list[Variable]]:
    """The calls of the backward pass that lead to `grads`, and the residuals that they read."""
    # A view costs nothing to make again, so the backward trace takes its base instead.
    backward = [call for call in calls if _is_view(call) or call.outputs[0] not in forward_values]
    backward = needed_calls(backward, grads)
    read = dict.fromkeys([*(x for call in backward for x in call.inputs), *grads])
    from_forward = forward_values - outputs_of(backward)
    return backward, [x for x in read if x is not None and x in from_forward]


def without_unused(backward: Trace, is_used: Sequence[bool]) -> tuple[Trace, list[bool]]:
    """Leave out what only unused results lead to, as the eager backward pass does.

    The first inputs of `backward` are the results' gradients. Also return which outputs are left.
    """
    live: set[Variable | None] = set(compress(backward.inputs, is_used))
    zeros = {x: _zeros_like(x) for x in backward.inputs[: len(is_used)] if x not in live}
    calls = []
    for call in backward.calls:
        if not live.isdisjoint(call.inputs):
            live.update(call.outputs)
        elif not zeros.keys().isdisjoint(call.inputs):
            zeros.update((y, _zeros_like(y)) for y in call.outputs)
            continue
        calls.append(copy.copy(call))
        calls[-1].inputs = [x and zeros.get(x, x) for x in call.inputs]
    inputs = [x for x in backward.inputs if x not in zeros]
    is_left = [y not in zeros for y in backward.outputs]
    outputs = list(compress(backward.outputs, is_left))
    return simplify(Trace(inputs, calls, outputs, backward.name)), is_left


def outputs_of(calls: Sequence[Call]) -> set[Variable]:
    """All the variables that these calls compute."""
    return {y for call in calls for y in call.outputs}


def _is_view(call: Call) -> bool:
    return type(call.op) in (Expand, Index, Permute, Reshape) and len(call.inputs) == 1


def _zeros_like(x: Variable) -> Variable:
    return Variable(x.shape, x.dtype, constant=np.broadcast_to(np.zeros((), x.dtype), x.shape))
