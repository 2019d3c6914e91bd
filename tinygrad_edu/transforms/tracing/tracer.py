"""The interpreter that writes down a trace.

It does all that the eager interpreter does: it computes each op and records the graph. It also
gives each tensor a variable, and notes each call. So the traced call of a function is a real call,
and if the function turns out to be untraceable, it can simply go on without the tracer.
"""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...core import arrays_and_nodes, clock, topological_order
from ...engine.arrays import Array
from ...engine.backward import nodes_between
from ...engine.dtypes import keep_python_float
from ...engine.errors import GraphError
from ...engine.families import Search, shape_depends_on_values
from ...engine.graph import EAGER, Node, ReverseInterpreter
from ...engine.higher_order import OpaqueBackward
from ...engine.indexing import Index, Put
from ...engine.interpreter import Tracer, raw_array
from ...engine.locations import users_frame
from ...engine.mode import mode, switch
from ...engine.op import compute, dispatch
from ...engine.sharing import is_shared
from ...engine.tensor import Tensor
from ...engine.traits import OpTraits
from ...ops.random import Generator, current_generator
from .guards import Watcher
from .stand_ins import SharedMemory, StandIn, base_of
from .trace import NUMBER, Call, Variable, is_number, map_parts


class Assumption(NamedTuple):
    """A guard on something that the watcher does not see. It holds while `read()` gives `value`."""

    read: Callable[[], object]
    value: object
    what: str


class TraceInterpreter(ReverseInterpreter):
    """Runs and records ops as eager mode does, and writes each call into `calls`."""

    name, is_reverse, allows_inspection = "program", False, False

    def __init__(
        self, watcher: Watcher, lowers: Callable[[OpTraits], bool], falls_back: bool
    ) -> None:
        current_generator()  # the shared generator is made on first use, and must be older than us
        super().__init__()
        self.watcher, self.lowers, self.falls_back = watcher, lowers, falls_back
        self.calls: list[Call] = []
        self.parents: list[Sequence[int | None]] = []  # for each call, see `node_ids`
        self.node_variables: dict[int, Variable] = {}  # the value for which each node was made
        self.stand_ins: dict[int, StandIn] = {}  # by the id of the real tensor
        self.numbers: list[tuple[Variable, Callable[[], float]]] = []
        self.assumptions: list[Assumption] = []
        self.random_states: dict[Generator, Any] = {}  # as they were before the first draw
        self.reached_leaves: set[Node] = set()  # by a backward pass inside the function
        self.problem: str | None = None  # why the trace cannot be replayed
        self.refusal: GraphError | None = None  # why it could not be finished
        self.has_transform_gradient = False
        self.skips_users_backward = False
        self._constants: dict[object, Variable] = {}
        self._memory = SharedMemory()
        self._nodes: list[weakref.ref[Node]] = []
        self._users_ops: dict[int, OpTraits] = {}
        self._in_users_op = self._users_op_saw_tensors = False

    def __enter__(self) -> Self:
        mode.tracer = self
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Values

    def capture(self, x: Any) -> Any:
        """x, or its stand-in if x is from outside and so may differ at the next call."""
        if not isinstance(x, Tracer) or x._created_at > self.time or not x._interpreter.is_eager:
            return x
        if self._in_users_op:  # a replay runs that op again, so it will read x itself
            self._users_op_saw_tensors = True
            return x
        if (stand_in := self.stand_ins.get(id(x))) is None:
            stand_in = self._new_stand_in(x)
        return stand_in if self.is_open else x

    def _new_stand_in(self, x: Any) -> StandIn | None:
        if "_value" not in vars(x):
            self.give_up("a lazy layer changes at its first call, so make that call first")
            return None
        with switch("tracer", None), switch("interpreters", ()):
            array = x._array
        stand_in: StandIn = self.traced(StandIn, array, Variable(array.shape, array.dtype), x._node)
        stand_in.stand_in_for(x)
        self.stand_ins[id(x)] = stand_in
        self._memory.add(stand_in)
        if any(isinstance(y, StandIn) and y.is_written for y in self._memory.others(stand_in)):
            self.give_up(_SHARED_MEMORY)
        return stand_in

    def capture_grad(self, grad: Tensor, owner: StandIn) -> None:
        """Note that `grad` was read as `owner.grad`, where the next call may find another."""
        if id(grad) in self.stand_ins:
            self.cannot_replay("the function reaches one gradient in two ways")
        elif isinstance(stand_in := self.capture(grad), StandIn):
            stand_in.grad_owner = owner

    def traced(self, cls: type[Tracer], array: Array, variable: Variable, node: Any = None) -> Any:
        """Make a tensor of this interpreter."""
        x = ReverseInterpreter.wrap(self, cls, array, node)
        x._variable = variable
        if node:
            self.node_variables.setdefault(node.time, variable)
        return x

    def variable_of(self, x: Any) -> Variable | None:
        """What the trace calls x. Whatever the trace has not computed is a constant."""
        if isinstance(x, Tracer) and x._interpreter is self:
            return x._variable
        if x is None:
            return None
        array = np.asarray(raw_array(x))
        is_uniform = array.size > 1 and not any(array.strides)  # one number, broadcast
        key = array.shape, array.dtype, (array.flat[0] if is_uniform else array).tobytes()
        if (variable := self._constants.get(key)) is None:
            values = np.broadcast_to(array.flat[0], array.shape) if is_uniform else array.copy()
            variable = self._constants[key] = Variable(array.shape, array.dtype, constant=values)
        return variable

    def number(self, read: Callable[[], float], name: str) -> Any:
        """Make an input of a Python float that changes between calls, such as a learning rate."""
        with switch("tracer", None):
            value = np.array(read(), float)
        self.numbers.append((variable := Variable((), value.dtype, name), read))
        return keep_python_float(self.traced(Tracer._numpy_class, value, variable))

    def assume(self, read: Callable[[], object], what: str) -> None:
        """Allow a replay only while `read()` gives the same as now."""
        self.assumptions.append(Assumption(read, read(), what))

    def as_outside(self, x: Tracer) -> None:
        """Treat a new tensor as one from outside, because it will outlive the call."""
        x._created_at = -1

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
        call = Call(op, variables, [], mode.in_backward)
        if type(op) is OpaqueBackward:
            call.op, call.in_backward = op.without_graph(), True
        self.calls.append(call)
        is_recorded = mode.recording and any(parents)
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
        values = [
            self.wrap(Tracer._numpy_class, x) if self.traces(x) else raw_array(x) for x in inputs
        ]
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

    def before_write(self, base: Tracer) -> None:
        """Called before a write to `base` or to one of its views."""
        if (base._interpreter is self or base._interpreter is EAGER) and self._memory.others(base):
            self.give_up(_SHARED_MEMORY)
        elif isinstance(base, StandIn):
            base.is_written = True
        elif base._interpreter is EAGER and is_shared(base):
            self.cannot_replay("the function writes to the memory of a NumPy array")
            self.close()

    def replace_data(self, x: Any, values: Any) -> bool:
        """Do `x.data = values`. Return False if tracing has stopped, and the engine must do it."""
        if base_of(values) is base_of(x) and raw_array(values) is raw_array(x):
            return True  # as it is after `x.data -= y`
        fits = (values.shape, values.dtype) == (x.shape, x.dtype) and not x._is_view
        is_outside = [
            isinstance(y, StandIn) for y in (base_of(values), *self._memory.others(values))
        ]
        if not fits or any(is_outside):
            self.give_up(
                "assigning this to .data changes the tensor's shape or dtype, or makes it share "
                "memory with a tensor from outside. Do it outside the function, or use copy_()."
            )
        elif x._rebound_at > x._replaced_at:
            self.give_up(
                "the function writes to a tensor and then assigns to its .data: use copy_()"
            )
        if not self.is_open:
            return False
        x._interpreter, x._value, x._variable = self, raw_array(values), self.variable_of(values)
        x._replaced_at = x._rebound_at = next(clock)
        self._memory.add(x, base_of(values))
        if isinstance(x, StandIn):
            x.is_replaced = True
        return True

    def before_unlink(self, view: Tracer) -> None:
        """Called when a view stops following its base, although it keeps that memory."""
        if isinstance(base := base_of(view), StandIn) and base.is_written:
            self.give_up(_SHARED_MEMORY)
            view._value = view._view.repeated_on(base._current())._value
        else:
            self._memory.add(view, base)

    def after_close(self, x: Tracer) -> None:
        x._interpreter, x._variable = EAGER, None  # it has a real value and a real node already

    # Ending

    def cannot_replay(self, why: str) -> None:
        """Note why the Python must run at every call. Tracing goes on."""
        frame = users_frame()
        self.problem = self.problem or f"{frame.f_code.co_filename}:{frame.f_lineno}: {why}"

    def give_up(self, why: str) -> None:
        """The function cannot be traced further. Raise, or let it go on in eager mode."""
        if not self.falls_back:
            error = GraphError(f"{self.name}: {why}")
            if not mode.in_backward:  # there the engine catches it, and runs the function as one op
                self.refusal = error
            raise error
        self.problem = None
        self.cannot_replay(why)
        self.close()
        self.commit()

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
        if not self.is_open:
            return
        super().__exit__()
        mode.tracer = None
        self.is_eager = self.is_reverse = self.allows_inspection = True
        for reference in self._nodes:
            if node := reference():
                node.inputs = tuple(map(raw_array, node.inputs))
                if node.output is not None:
                    node.output = map_parts(raw_array, node.output)
                    node.saved = node.saved and map_parts(raw_array, node.saved)

    def commit(self) -> None:
        """After `close`, carry the writes over from the stand-ins to the real tensors."""
        with switch("interpreters", ()):
            for stand_in in self.stand_ins.values():
                stand_in.commit()
        self.stand_ins.clear()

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


_SHARED_MEMORY = (
    "the function writes to a tensor that shares its memory with another that it uses. Use only "
    "one of them, and make the views inside the function, or clone() one."
)


def node_ids(nodes: Sequence[Any]) -> list[int | None]:
    """A number for each node. Unlike the node itself, it keeps no array in memory."""
    return [node and node.time for node in nodes]


def _as_placeholder(part: object) -> object:
    return NUMBER if is_number(part) else part


def _settings(op: OpTraits, kept: object) -> object:
    return list(map(id, vars(op).values()))


def _without_values(x: Any) -> Any:
    return np.broadcast_to(np.array(np.nan, x.dtype), x.shape)
