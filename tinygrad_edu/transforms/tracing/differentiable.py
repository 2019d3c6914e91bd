"""A trace whose result is differentiated afterwards, as in `loss = p(x); loss.backward()`.

The backward pass is traced too, and the whole is cut in two. The forward trace also returns the
residuals, which are the values that the backward trace needs. Together they are one node.

If one result is computed from another, as a loss is from logits, the graph must show that, because
the user may ask for the gradient of the logits. Then there is one node for each stage of results.
"""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, starmap, zip_longest
from typing import Any

import numpy as np

from ...core import arrays_and_nodes, topological_order
from ...engine.arrays import Array
from ...engine.copies import detach
from ...engine.graph import EAGER, Node
from ...engine.higher_order import vector_jacobian_product
from ...engine.interpreter import Tracer, raw_array, with_array
from ...engine.op import Op, dispatch
from ...engine.sharing import SHARED, with_snapshots
from ...engine.trees import Tree
from .backward_trace import backward_part, outputs_of, trace_gradients, without_unused
from .recording import Recording
from .trace import NUMBER, Backend, Call, Executable, Trace, Variable, map_parts, simplify
from .tracer import TraceInterpreter, node_ids

MOST_STAGES = 8  # two stages may repeat a part of the backward pass, so there must be few


class ForwardAndBackward:
    """The traces of a function whose results require a gradient."""

    def __init__(
        self, recording: Recording, trace: Trace, nodes: Sequence[Node | None], backend: Backend
    ) -> None:
        """`nodes` belong to the first outputs of `trace`. The tracer must still be open."""
        tracer = recording.tracer
        self.backend, self.original = backend, trace
        self.parents, self.node_variables = list(tracer.parents), dict(tracer.node_variables)
        self.result_nodes = node_ids(nodes)
        self.written = set(recording.positions(lambda x: x.is_written))
        input_nodes: list[Node | None] = [None] * len(trace.inputs)
        for i in recording.positions(lambda x: True):
            input_nodes[i] = recording.stand_ins[i].real._node
        groups = _in_stages(nodes, tracer.time)
        _check_graph(recording, input_nodes, nodes, groups)

        self.stages: list[Stage] = []
        earlier: list[int] = []
        for results in groups:
            self.stages.append(Stage(trace, input_nodes, nodes, earlier, results))
            earlier = earlier + results

        # The op's `reference` must not draw again, so the results of all such calls are kept.
        self.kept = [y for call in trace.calls if not call.op._is_pure for y in call.outputs]
        self.forward = Trace(trace.inputs, trace.calls, trace.outputs + self.kept, trace.name)
        # A gradient from `tg.grad` is seldom differentiated again, so that pass is not traced.
        if not tracer.has_transform_gradient and not tracer.problem:
            for stage in self.stages:
                residuals = stage.trace_backward(tracer, trace)
                start = len(self.forward.outputs)
                self.forward.outputs += residuals
                stage.residuals = slice(start, len(self.forward.outputs))
        for stage in self.stages:
            del stage.traced_nodes  # they hold all the values of the traced call
        self.forward = simplify(self.forward)

    @functools.cached_property
    def run_forward(self) -> Executable:
        return self.backend(self.forward)

    def record(self, inputs: Sequence[Any]) -> tuple[Sequence[Array], list[Node | None]]:
        """Run the forward trace. Return its outputs, and the node of each result."""
        ops = [Replayed(self, stage) for stage in self.stages]
        arrays, parents = arrays_and_nodes(with_snapshots(ops[0], inputs) if SHARED else inputs)
        found, count = self.run_forward(*arrays), len(self.original.outputs)
        if self.written:  # the call will overwrite these, but `reference` needs them
            arrays = tuple([x.copy() if i in self.written else x for i, x in enumerate(arrays)])
        nodes: list[Node | None] = [None] * len(self.result_nodes)
        for op, stage in zip(ops, self.stages):
            op.kept = found[count : count + len(self.kept)]
            sources = [*parents, *[nodes[i] for i in stage.earlier]]
            node = Node(
                EAGER,
                op,
                [
                    x if has_gradient else None
                    for x, has_gradient in zip(sources, stage.has_gradient)
                ],
                (*arrays, *[found[i] for i in stage.earlier]),
                tuple([found[i] for i in stage.results]),
            )
            node.saved = {"residuals": found[stage.residuals]}
            for i, output_node in zip(stage.results, node.split_outputs()):
                nodes[i] = output_node
        return found[:count], nodes


class Stage:
    """Results that share one node. Its inputs are those of the trace, and the earlier results."""

    def __init__(
        self,
        trace: Trace,
        input_nodes: Sequence[Node | None],
        result_nodes: Sequence[Any],
        earlier: list[int],
        results: list[int],
    ) -> None:
        self.earlier, self.results = earlier, results  # positions among the trace's outputs
        sources: list[Any] = [*input_nodes, *(result_nodes[i] for i in earlier)]
        roots = [result_nodes[i] for i in results]
        reached = _reached(roots, set(sources))
        self.has_gradient = [x in reached and x not in sources[:i] for i, x in enumerate(sources)]
        self.traced_nodes = roots, list(compress(sources, self.has_gradient))
        self.backward: Trace | None = None
        self.residuals = slice(0)  # their positions among the forward trace's outputs
        self._executables: dict[tuple[bool, ...], tuple[Executable, list[bool]]] = {}

    def trace_backward(self, tracer: TraceInterpreter, forward: Trace) -> list[Variable]:
        """Make `self.backward`, and return its residuals."""
        (roots, sources), start = self.traced_nodes, len(tracer.calls)
        results = [forward.outputs[i] for i in self.results]
        output_grads = [Variable(y.shape, y.dtype, "grad") for y in results]
        found = trace_gradients(tracer, list(zip(roots, output_grads)), sources)
        remaining = iter(found)
        self.gets_gradient = [has and next(remaining) is not None for has in self.has_gradient]

        # A copy must stay one, since its original may be overwritten before the backward pass.
        calls = [*forward.calls, *tracer.calls[start:]]
        both = simplify(Trace([], calls, list(filter(None, found))), keeps_copies=True)
        calls, residuals = backward_part(both.calls, outputs_of(forward.calls), both.outputs)
        read = {*both.outputs, *(x for call in calls for x in call.inputs)}
        self.reads_input = [x in read for x in forward.inputs]
        inputs = [*output_grads, *compress(forward.inputs, self.reads_input), *residuals]
        self.backward = Trace(inputs, calls, both.outputs, "backward")
        return residuals

    def run_backward(
        self, backend: Backend, grads: Sequence[Array | None], values: Sequence[Array]
    ) -> list[Array | None]:
        """The gradient of each input. In `grads`, a result that nothing used has None."""
        assert self.backward is not None
        is_used = tuple([grad is not None for grad in grads])
        if is_used not in self._executables:
            trace, is_left = without_unused(self.backward, is_used)
            remaining = iter(is_left)
            is_reached = [gets and next(remaining) for gets in self.gets_gradient]
            self._executables[is_used] = backend(trace), is_reached
        run, is_reached = self._executables[is_used]
        found = iter(run(*map(np.asarray, compress(grads, is_used)), *values))
        return [next(found) if reached else None for reached in is_reached]


class Replayed(Op, registered=False):
    """One stage of one call of a traced function. Its backward pass is the traced one."""

    promotes, _fills_unused, _is_pure, _formula = "none", False, False, None

    def __init__(self, traces: ForwardAndBackward, stage: Stage) -> None:
        self.traces, self.stage = traces, stage
        self.kept: Sequence[Array] = ()  # the results of this call's draws and users' ops

    @property
    def name(self) -> str:
        return "program"

    def backward(self, grads: Any, out: Any, *inputs: Any, residuals: Sequence[Array]) -> Any:
        stage = self.stage
        if stage.backward is None:
            return vector_jacobian_product(self.reference, inputs, stage.has_gradient, grads)[1]
        # An input that has been overwritten since raises its error here.
        values = [*map(np.asarray, compress(inputs, stage.reads_input)), *residuals]
        return stage.run_backward(self.traces.backend, grads, values)

    def reference(self, *inputs: Any) -> tuple[Any, ...]:
        """The same outputs, op by op, from which higher derivatives can be taken."""
        traces, trace = self.traces, self.traces.original
        values = dict(zip([*traces.kept, *trace.inputs], [*self.kept, *inputs]))
        earlier_nodes = [traces.result_nodes[i] for i in self.stage.earlier]
        earlier = dict(reversed(list(zip(earlier_nodes, inputs[len(trace.inputs) :]))))

        def value(x: Variable | None, node: int | None = None) -> Any:
            """The value of x, at the place in the graph that this node had in the traced call."""
            if x is None:
                return None
            found = values[x] if x.constant is None else x.constant
            if node is None:
                return detach(found) if isinstance(found, Tracer) else found
            # After a write under `no_grad`, a tensor has a new value but still its old node.
            holder = earlier.get(node, values.get(traces.node_variables.get(node, x), found))
            return found if holder is found else with_array(holder, raw_array(found))

        for call, parents in zip(trace.calls, traces.parents):
            op = call.op if call.op._is_pure else _with_result(call, list(map(value, call.outputs)))
            result = dispatch(op, list(starmap(value, zip_longest(call.inputs, parents))))
            parts: list[Tree] = []
            map_parts(parts.append, result)
            values.update(zip(call.outputs, (x for x in parts if hasattr(x, "dtype"))))
        return tuple(value(trace.outputs[i], traces.result_nodes[i]) for i in self.stage.results)


def _with_result(call: Call, numbers: list[Array]) -> Any:
    """A copy of the call's op whose `forward` gives these numbers again, and does not run."""
    op, remaining = copy.copy(call.op), iter(numbers)
    result = map_parts(lambda part: next(remaining) if part is NUMBER else part, call.structure)
    vars(op)["forward"] = lambda *arrays: result
    return op


def freed_ancestor(node: Node, since: int) -> Node | None:
    """A node that leads to this one, and that a backward pass has freed, if there is any."""
    for x in _ancestors([node], since):
        if x.op is not None and x.output is None and x.saved is None:
            return x
    return None


def _ancestors(nodes: Iterable[Node | None], since: int) -> list[Any]:
    """These nodes and those that lead to them, the newest first, back to the time `since`."""
    return [x for x in topological_order(list(filter(None, nodes)), since=since) if x.time > since]


def _reached(roots: Iterable[Node | None], stops: Collection[Node | None]) -> set[Node]:
    """The nodes that a backward pass visits if it does not go past the `stops`."""
    reached, stack = set(), list(roots)
    while stack:
        if (node := stack.pop()) is not None and node not in reached:
            reached.add(node)
            stack += () if node in stops else node.parents
    return reached


def _in_stages(results: Sequence[Node | None], since: int) -> list[list[int]]:
    """Group the results' positions, so that each result depends only on those of earlier groups."""
    depth: dict[Node | None, int] = {}  # the most results on any path that ends at the node
    is_result = set(results).__contains__
    for node in reversed(_ancestors(results, since)):
        depth[node] = is_result(node) + max([depth.get(x, 0) for x in node.parents], default=0)
    stages: dict[int, list[int]] = {}
    for i, node in enumerate(results):
        if node:
            stages.setdefault(depth.get(node, 0), []).append(i)
    return [stages[number] for number in sorted(stages)]


def _check_graph(
    recording: Recording,
    inputs: Sequence[Node | None],
    results: Sequence[Node | None],
    stages: Sequence[list[int]],
) -> None:
    """Prevent replays if a replay's node could not do all that the function's graph does."""
    cannot_replay, nodes = recording.tracer.cannot_replay, list(filter(None, inputs))
    if len(set(nodes)) < len(nodes):
        cannot_replay("two of the function's tensors are one value of the graph")
    inner = _reached(results, set(nodes)).difference(nodes)
    if any(node.hooks or node.tensor for node in inner if node.parents):
        cannot_replay("the function uses a hook or retain_grad on a tensor that it makes")
    if any(x.real._leaf in inner for x in recording.stand_ins):
        cannot_replay("the function freezes a tensor after it has used it")
    if len(stages) > MOST_STAGES:
        cannot_replay("the function returns many results that depend on each other: stack() them")
        return
    visits: Counter[Node] = Counter()
    for stage in stages:
        roots = {results[i] for i in stage}
        stops = {*nodes, *results} - roots
        visits.update(_reached(roots, stops) - stops)
    if any(count > 1 and node.op and not node.op._is_pure for node, count in visits.items()):
        cannot_replay("a user's op leads to two results, of which one depends on the other")
