"""The interpreter that writes down a trace.

It does all that the eager interpreter does: it computes each op and records the graph. It also
gives each tensor a variable, and notes each call. So the traced call of a function is a real call,
and if the function turns out to be untraceable, it can simply go on without the tracer.

This file is about ops. The base class, in values.py, is about tensors and the writes to them.
"""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ... import core
from ...core import arrays_and_nodes, topological_order
from ...engine.backward import nodes_between
from ...engine.dtypes import keep_python_float
from ...engine.errors import GraphError
from ...engine.families import Search, shape_depends_on_values
from ...engine.graph import EAGER, Node
from ...engine.higher_order import OpaqueBackward
from ...engine.indexing import Index, Put
from ...engine.interpreter import Tracer, raw_array
from ...engine.mode import mode, switch
from ...engine.op import compute, dispatch
from ...engine.sharing import SHARED, is_shared, snapshot
from ...engine.tensor import Tensor
from ...engine.traits import OpTraits
from ...ops.random import Generator, current_generator
from .guards import Watcher
from .stand_ins import StandIn
from .trace import NUMBER, Call, Variable, is_number, map_parts
from .values import ValueTracker


class Assumption(NamedTuple):
    """A guard on something that the watcher does not see. It holds while `read()` gives `value`."""

    read: Callable[[], object]
    value: object
    what: str


class TraceInterpreter(ValueTracker):
    """Runs and records ops as eager mode does, and writes each call into `calls`."""

    name, is_reverse, allows_inspection = "program", False, False

    def __init__(
        self, watcher: Watcher, lowers: Callable[[OpTraits], bool], falls_back: bool
    ) -> None:
        current_generator()  # the shared generator is made on first use, and must be older than us
        super().__init__(falls_back)
        self.watcher, self.lowers = watcher, lowers
        self.calls: list[Call] = []
        self.parents: list[Sequence[int | None]] = []  # the `node_ids` of each call's inputs
        self.numbers: list[tuple[Variable, Callable[[], float]]] = []
        self.assumptions: list[Assumption] = []
        self.random_states: dict[Generator, Any] = {}  # as they were before the first draw
        self.reached_leaves: set[core.Node] = set()  # by a backward pass inside the function
        self.has_transform_gradient = False
        self.skips_users_backward = False
        self.new_objects: list[object] = []  # optimizers that the function has made
        self._number_values: list[float] = []
        self._nodes: list[weakref.ref[Node]] = []
        self._users_ops: dict[int, OpTraits] = {}

    def __enter__(self) -> Self:
        mode.tracer = self
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _new_stand_in(self, x: Any) -> StandIn | None:
        if "_value" in vars(x):
            self.watcher.uses_tensor(raw_array(x))
        return super()._new_stand_in(x) if self.is_open else None

    # Python's values

    def number(self, read: Callable[[], float], name: str) -> Any:
        """Make an input of a Python float that changes between calls, such as a learning rate."""
        with switch("tracer", None):
            value = np.array(read(), float)
        self.numbers.append((variable := Variable((), value.dtype, name), read))
        self._number_values.append(float(value))
        return keep_python_float(self.traced(Tracer._numpy_class, value, variable))

    def assume(self, read: Callable[[], object], what: str) -> None:
        """Allow a replay only while `read()` gives the same as now."""
        self.assumptions.append(Assumption(read, read(), what))

    # Ops

    def apply(self, op: OpTraits, inputs: Sequence[Any], result_class: type[Tracer]) -> Any:
        if self.is_open and (type(op) in (Index, Search) or self._in_users_op):
            self._check_traceable(op, inputs)
        if not self.is_open:
            return dispatch(op, [x._current() if isinstance(x, Tracer) else x for x in inputs])
        arrays, parents = arrays_and_nodes(inputs)
        variables = list(map(self.variable_of, inputs))
        try:
            op, result = (op, compute(op, arrays)) if op._is_pure else self._run_impure(op, arrays)
        except Exception:  # if the function catches this, it takes a branch that depends on values
            self.cannot_replay(f"{op.name} raised an error, and the function went on")
            raise
        is_recorded = mode.recording and any(parents)
        if not self.is_open:  # tracing has stopped inside a user's op
            node = Node(EAGER, op, parents, arrays, result) if is_recorded else None
            return EAGER.wrap_outputs(result_class, result, node)
        call = Call(op, variables, [], mode.in_backward)
        if type(op) is OpaqueBackward:
            call.op, call.in_backward = op.without_graph(), True
        self.calls.append(call)
        self.parents.append(node_ids(parents) if is_recorded else ())
        if type(result) is np.ndarray and not is_recorded:  # the usual case in a backward pass
            call.outputs = [variable := Variable(result.shape, result.dtype)]
            return self.traced(result_class, result, variable)

        values = self._traced_result(call, result)
        node = self._node(op, parents, inputs, values) if is_recorded else None
        tensors = self.wrap_outputs(result_class, values, node)
        if node and type(op) is Put:
            # Its backward reads no values, and a loop must not keep every version of a buffer.
            node.inputs = (_without_values(node.inputs[0]), *node.inputs[1:])
            node.output = _without_values(node.output)
        return tensors

    def _traced_result(self, call: Call, result: Any) -> Any:
        """What `forward` returned, with a new variable for each output and each saved number."""
        call.outputs = outputs = []

        def trace(y: Any) -> Any:
            if not is_number(y):
                return y
            y = np.asarray(y)
            outputs.append(Variable(y.shape, y.dtype))
            return self.traced(Tracer._numpy_class, y, outputs[-1])

        if type(result) is np.ndarray:
            return trace(result)
        call.structure = map_parts(_as_placeholder, result)
        return map_parts(trace, result)

    def wrap(self, cls: type[Tracer], value: Any, node: Any = None) -> Any:
        if isinstance(value, Tracer):  # a tensor of this interpreter is never wrapped twice
            return self.traced(cls, value._value, value._variable, node)
        return super().wrap(cls, value, node)

    def _node(self, op: OpTraits, parents: Any, inputs: Sequence[Any], output: Any) -> Node:
        """A node of the real graph. It holds tracers, so that its backward pass is traced too."""
        values: list[Any] = [
            self.wrap(Tracer._numpy_class, x) if self.traces(x) else raw_array(x) for x in inputs
        ]
        for i, x in enumerate(values) if SHARED else ():
            if is_shared(x) and (op._reads_floats or x.dtype.kind != "f"):  # see engine/sharing.py
                kept = snapshot(raw_array(x))
                values[i] = self.traced(type(x), kept, x._variable) if self.traces(x) else kept
        node = Node(EAGER, op, parents, tuple(values), output)
        self._nodes.append(weakref.ref(node))
        return node

    def _check_traceable(self, op: OpTraits, inputs: Sequence[Any]) -> None:
        if self._in_users_op:
            self.give_up("a user's op uses a traced tensor that is none of its inputs")
        elif isinstance(op, Search) or any(self.traces(x) and x.dtype == bool for x in inputs[1:]):
            self.give_up(str(shape_depends_on_values(op.name)).partition(": ")[2])

    def _run_impure(self, op: OpTraits, arrays: Sequence[Any]) -> tuple[OpTraits, Any]:
        """Run a user's op. A replay runs it again, so what it reads needs no guard."""
        if isinstance(op, OpaqueBackward) and self.skips_users_backward:
            return op, op.zero_gradients(arrays)
        self._users_ops[id(op._original)] = op._original
        self._in_users_op = True
        try:
            with self.watcher.paused(), switch("interpreters", ()):
                result = compute(op, arrays)
        finally:
            self._in_users_op = False
            if not self.is_open:
                self.close()
        return copy.copy(op), result  # the function may change the op's settings afterwards

    def draw(self, op: Any) -> Any:
        generator = op.own or current_generator()
        if generator._created_at > self.time:  # seeded inside the function, so always the same
            return compute(op, [])
        self.random_states.setdefault(generator, generator.stream.bit_generator.state)
        with switch("tracer", None):
            array = compute(op, [])
        self.calls.append(Call(op, [], [variable := Variable(array.shape, array.dtype)]))
        self.parents.append(())
        return self.traced(Tensor, array, variable)

    # What the engine reports

    def make_concrete(self) -> None:
        error = self.concretization_error()
        if mode.in_backward and not mode.recording:
            raise error  # that backward function then runs as one op, on raw arrays
        self.give_up(str(error).partition(": ")[2])

    def concretization_error(self) -> Exception:
        return GraphError(
            "program: this value may be another in the next call, so it cannot be one number or "
            "array now, as `if`, .item() and NumPy's other functions need. Choose with "
            "where(condition, a, b), or return the value and look at it outside."
        )

    def before_backward(self, outputs: Sequence[Tracer], wanted: Collection[Node] | None) -> None:
        roots = [y._current()._node for y in outputs]
        nodes = nodes_between(roots, wanted)
        if any(node.parents and node.time < self.time for node in nodes):
            self.give_up(
                "a backward pass inside the function goes into a graph that was made outside. "
                "Compute that part inside too, or detach() it."
            )
        if wanted is None or any(node.time < self.time for node in wanted):
            # In another call, an input that is not a leaf may be computed from a wanted tensor.
            nodes = topological_order(roots, since=self.time)
            outside = {
                x for node in nodes for x in (node, *node.parents) if x and x.time < self.time
            }
            if any(node.parents for node in outside):
                self.cannot_replay(
                    "a backward pass meets a graph that was made outside: detach() it"
                )
            self.reached_leaves |= outside
        self.reached_leaves.update(node for node in nodes if not node.parents)

    def after_close(self, x: Tracer) -> None:
        x._interpreter, x._variable = EAGER, None  # it has a real value and a real node already

    # Ending

    def check_numbers(self) -> None:
        """A replay reads each number before it starts, so the function must not change any."""
        with switch("tracer", None):
            for (variable, read), value in zip(self.numbers, self._number_values):
                if read() != value:
                    self.cannot_replay(f"the function changes {variable.name}: do that outside")

    def check_users_ops(self) -> None:
        """Guard the settings of users' ops, which only their unwatched methods may have read."""
        for op in self._users_ops.values():
            kept = list(vars(op).values())  # they stay alive, so that their ids stay taken
            self.assume(functools.partial(_settings, op, kept), f"a setting of {op.name}")
        if self._users_op_saw_tensors and any(x.is_written for x in self.stand_ins.values()):
            self.cannot_replay(
                "a user's op uses a tensor that is none of its inputs, in a function that also "
                "writes to tensors. Pass that tensor as an input."
            )

    def close(self) -> None:
        """Stop tracing. From now on this interpreter's tensors and nodes are ordinary ones."""
        was_open = self.is_open
        super().__exit__()  # even a second time: the end of a block may put us back on the stack
        if not was_open:
            return
        mode.tracer = None
        self.is_eager = self.is_reverse = self.allows_inspection = True
        for reference in self._nodes:
            if node := reference():
                node.inputs = tuple(map(raw_array, node.inputs))
                if node.output is not None:
                    node.output = map_parts(raw_array, node.output)
                    node.saved = node.saved and map_parts(raw_array, node.saved)

    @property
    def has_users_op(self) -> bool:
        return bool(self._users_ops)

    def rewind_generators(self) -> None:
        """Undo the draws that the traced call made."""
        for generator, state in self.random_states.items():
            generator.stream.bit_generator.state = state

    def release(self) -> None:
        """Forget everything, since a tensor that the function kept still refers to this object."""
        for kept in vars(self).values():
            if isinstance(kept, list | dict | set):
                kept.clear()
        del self.watcher, self._memory


def node_ids(nodes: Sequence[Any]) -> list[int | None]:
    """A number for each node. Unlike the node itself, it keeps no array in memory."""
    return [node and node.time for node in nodes]


def _as_placeholder(part: object) -> object:
    return NUMBER if is_number(part) else part


def _settings(op: OpTraits, kept: object) -> object:
    return list(map(id, vars(op).values()))


def _without_values(x: Any) -> Any:
    return np.broadcast_to(np.array(np.nan, x.dtype), x.shape)
