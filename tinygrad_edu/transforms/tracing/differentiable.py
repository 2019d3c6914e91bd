"""A trace whose result is differentiated afterwards, as in `loss = p(x); loss.backward()`.

The backward pass is traced too, and the whole is cut in two: a forward trace that also returns its
residuals, the values that the backward pass needs, and a backward trace. Together they are one op.
"""

import copy
import functools
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...core import arrays_and_nodes
from ...engine.arrays import Array
from ...engine.backward import BackwardPass, nodes_between
from ...engine.copies import detach
from ...engine.graph import EAGER, Gradient, Node
from ...engine.higher_order import (
    OpaqueBackward,
    traced_vjp,
    vector_jacobian_product,
)
from ...engine.indexing import Index
from ...engine.interpreter import Tracer
from ...engine.mode import switch
from ...engine.op import Op, dispatch
from ...engine.sharing import SHARED, with_snapshots
from ...engine.sparse import to_dense
from ...engine.trees import Tree
from ...ops.shape import Expand, Permute, Reshape
from .recording import Output
from .trace import (
    NUMBER,
    Backend,
    Call,
    Executable,
    Trace,
    Variable,
    map_parts,
    needed_calls,
    simplify,
)
from .tracer import TraceInterpreter


class _PassToInputs(BackwardPass):
    """A backward pass that stops at the tensors from outside, and frees nothing."""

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


class ForwardAndBackward:
    """The two traces of a function whose outputs require a gradient."""

    def __init__(
        self,
        tracer: TraceInterpreter,
        forward: Trace,
        input_nodes: Sequence[Node | None],
        outputs: Sequence[Output],
        backend: Backend,
    ) -> None:
        """`outputs` are the first outputs of `forward`. The tracer must still be open."""
        self.backend, self.original, self.in_graph = backend, forward, list(tracer.in_graph)
        self.is_differentiable = [y.node is not None for y in outputs]
        nodes = nodes_between([y.node for y in outputs if y.node], set(filter(None, input_nodes)))
        reached = set(nodes)
        self.has_gradient = [node in reached for node in input_nodes]
        if any(
            node.hooks or node.tensor for node in reached.difference(input_nodes) if node.parents
        ):
            tracer.cannot_replay(
                "the function uses a hook or retain_grad on a tensor that it makes"
            )

        # The op's `reference` must not draw again, so the results of all such calls are kept.
        self.kept = [y for call in forward.calls if not call.op._is_pure for y in call.outputs]
        self.backward: Trace | None = None
        self._by_outputs: dict[tuple[bool, ...], tuple[Executable, list[bool]]] = {}
        self.forward = Trace(
            forward.inputs, forward.calls, forward.outputs + self.kept, forward.name
        )
        # A gradient from `tg.grad` is seldom differentiated again, so that pass is not traced.
        if not tracer.has_transform_gradient and not tracer.problem:
            self._trace_backward(tracer, list(compress(input_nodes, self.has_gradient)), outputs)
        self.forward = simplify(self.forward)

    def _trace_backward(
        self, tracer: TraceInterpreter, input_nodes: Sequence[Any], outputs: Sequence[Output]
    ) -> None:
        backward_pass, self.output_grads = _PassToInputs(set(input_nodes)), []
        for y in compress(outputs, self.is_differentiable):
            self.output_grads.append(variable := Variable(y.array.shape, y.array.dtype, "grad"))
            ones = tracer.traced(Tracer._numpy_class, np.ones_like(y.array), variable)
            assert y.node is not None
            backward_pass.accumulate(y.node, ones)
        tracer.skips_users_backward = True
        with switch("recording", False), np.errstate(all="ignore"):
            backward_pass.run(nodes_between(backward_pass.grads, set(input_nodes)))
            found = [backward_pass.results.get(node) for node in input_nodes]
        self.is_none = [grad is None for grad in found]
        grads = list(filter(None, map(tracer.variable_of, found)))

        count, forward_values = len(self.forward.outputs), _outputs_of(self.original.calls)
        both = simplify(Trace([], tracer.calls, self.forward.outputs + grads))
        first = [call for call in both.calls if call.outputs[0] in forward_values]
        # A view costs nothing to make again, so the backward trace takes its base instead.
        second = [c for c in both.calls if _is_view(c) or c.outputs[0] not in forward_values]
        second = needed_calls(second, both.outputs[count:])
        used = dict.fromkeys([*(x for call in second for x in call.inputs), *both.outputs[count:]])
        from_forward = forward_values - _outputs_of(second)
        residuals = [x for x in used if x is not None and x in from_forward]
        self.reads_input = [x in used for x in self.forward.inputs]
        inputs = [*compress(self.forward.inputs, self.reads_input), *residuals]
        self.backward = Trace(self.output_grads + inputs, second, both.outputs[count:], "backward")
        self.forward = Trace(self.forward.inputs, first, both.outputs[:count] + residuals)

    @functools.cached_property
    def run_forward(self) -> Executable:
        return self.backend(self.forward)

    def record(self, inputs: Sequence[Any]) -> tuple[Sequence[Array], list[Node | None]]:
        """Run the forward trace as one op. Return its outputs, and the node of each result."""
        op = Replayed(self)
        arrays, parents = arrays_and_nodes(with_snapshots(op, inputs) if SHARED else inputs)
        found, count = self.run_forward(*arrays), len(self.original.outputs)
        op.kept, residuals = found[count : count + len(self.kept)], found[count + len(self.kept) :]
        node = Node(EAGER, op, parents, arrays, tuple(compress(found, self.is_differentiable)))
        node.saved = {"residuals": residuals}
        outputs = iter(node.split_outputs())
        return found[:count], [next(outputs) if has else None for has in self.is_differentiable]

    def run_backward(self, grads: Sequence[Array | None], values: Sequence[Array]) -> list[Any]:
        """The gradient of each input that has one. An output that nothing used has None."""
        used = tuple([grad is not None for grad in grads])
        if used not in self._by_outputs:
            self._by_outputs[used] = self._without_unused(used)
        run, is_reached = self._by_outputs[used]
        found = iter(run(*compress(grads, used), *values))
        return [next(found) if reached else None for reached in is_reached]

    def _without_unused(self, used: Sequence[bool]) -> tuple[Executable, list[bool]]:
        """Leave out what only unused outputs lead to, as the eager backward pass does."""
        assert self.backward is not None
        live = set(compress(self.output_grads, used))
        zeros = {x: _zeros_like(x) for x in self.output_grads if x not in live}
        calls = []
        for call in self.backward.calls:
            if not live.isdisjoint(call.inputs):
                live.update(call.outputs)
            elif not zeros.keys().isdisjoint(call.inputs):
                zeros.update((y, _zeros_like(y)) for y in call.outputs)
                continue
            calls.append(copy.copy(call))
            calls[-1].inputs = [x and zeros.get(x, x) for x in call.inputs]
        inputs = [x for x in self.backward.inputs if x not in zeros]
        outputs = [y for y in self.backward.outputs if y not in zeros]
        remaining = iter(self.backward.outputs)
        is_reached = [not is_none and next(remaining) not in zeros for is_none in self.is_none]
        return self.backend(simplify(Trace(inputs, calls, outputs, "backward"))), is_reached


class Replayed(Op, registered=False):
    """One call of a traced function. Its backward pass is the traced one."""

    promotes, _fills_unused, _is_pure, _formula = "none", False, False, None

    def __init__(self, traces: ForwardAndBackward) -> None:
        self.traces = traces
        self.kept: Sequence[Array] = ()  # the results of this call's draws and users' ops

    @property
    def name(self) -> str:
        return "program"

    def backward(self, grads: Any, out: Any, *inputs: Any, residuals: Sequence[Array]) -> Any:
        traces = self.traces
        if traces.backward is None:
            return self._backward_op_by_op(grads, inputs)
        # An input that has been overwritten since raises its error here.
        values = [*map(np.asarray, compress(inputs, traces.reads_input)), *residuals]
        found = iter(
            traces.run_backward([g if g is None else np.asarray(g) for g in grads], values)
        )
        return [next(found) if has else None for has in traces.has_gradient]

    def reference(self, *inputs: Any) -> tuple[Any, ...]:
        """The same outputs, op by op, from which higher derivatives can be taken."""
        traces = self.traces
        values: dict[Variable | None, Any] = {
            None: None,
            **dict(zip(traces.original.inputs, inputs)),
        }
        values.update(zip(traces.kept, self.kept))

        def value(x: Variable | None, is_in_graph: object = True) -> Any:
            found = values[x] if x is None or x.constant is None else x.constant
            return found if is_in_graph or not isinstance(found, Tracer) else detach(found)

        for call, in_graph in zip(traces.original.calls, traces.in_graph):
            op = call.op if call.op._is_pure else _with_result(call, list(map(value, call.outputs)))
            result = dispatch(op, list(map(value, call.inputs, in_graph or [0] * len(call.inputs))))
            parts: list[Tree] = []
            map_parts(parts.append, result)
            values.update(zip(call.outputs, (x for x in parts if hasattr(x, "dtype"))))
        return tuple(map(value, compress(traces.original.outputs, traces.is_differentiable)))

    def _backward_op_by_op(self, grads: Sequence[Gradient], inputs: Sequence[Any]) -> Any:
        return vector_jacobian_product(self.reference, inputs, self.traces.has_gradient, grads)[1]


def _with_result(call: Call, numbers: list[Array]) -> Any:
    """A copy of the call's op whose `forward` gives these numbers again, and does not run."""
    op, remaining = copy.copy(call.op), iter(numbers)
    result = map_parts(lambda part: next(remaining) if part is NUMBER else part, call.structure)
    vars(op)["forward"] = lambda *arrays: result
    return op


def _outputs_of(calls: Sequence[Call]) -> set[Variable | None]:
    return {y for call in calls for y in call.outputs}


def _is_view(call: Call) -> bool:
    return type(call.op) in (Expand, Index, Permute, Reshape) and len(call.inputs) == 1


def _zeros_like(x: Variable) -> Variable:
    return Variable(x.shape, x.dtype, constant=np.broadcast_to(np.zeros((), x.dtype), x.shape))
