"""The tracer's base class. It gives each tensor a variable, and a new one after each write."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import clock
from ...engine.arrays import Array
from ...engine.errors import GraphError
from ...engine.graph import EAGER, ReverseInterpreter
from ...engine.interpreter import Tracer, raw_array
from ...engine.locations import users_frame
from ...engine.mode import mode, switch
from ...engine.sharing import is_shared
from ...engine.tensor import Tensor
from .stand_ins import SharedMemory, StandIn, base_of
from .trace import Variable


class ValueTracker(ReverseInterpreter):
    """Knows the variable of each tensor, and holds back the writes to tensors from outside."""

    def __init__(self, falls_back: bool) -> None:
        super().__init__()
        self.falls_back = falls_back
        self.stand_ins: dict[int, StandIn] = {}  # by the id of the real tensor
        self.node_variables: dict[int, Variable] = {}  # what each node was made for, by its time
        self.problem: str | None = None  # why the trace cannot be replayed
        self.has_given_up = False  # whether the function did something that no trace can hold
        self.refusal: GraphError | None = None  # why it could not be finished
        self._constants: dict[object, Variable] = {}
        self._memory = SharedMemory()
        self._in_users_op = self._users_op_saw_tensors = False

    # Values

    def capture(self, x: Any) -> Any:
        """x, or its stand-in if x is from outside and so may differ at the next call."""
        if not isinstance(x, Tracer) or x._created_at > self.time or not x._interpreter.is_eager:
            return x
        if self._in_users_op:  # a replay runs that op again, so it will read x itself
            self._users_op_saw_tensors = True
            if "_value" in vars(x) and self._has_pending_write(x):
                self.give_up(
                    "a user's op uses a tensor that the function has written to, and that is none "
                    "of the op's inputs. Pass that tensor as an input."
                )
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
        if self._has_pending_write(stand_in):
            self.give_up(_SHARED_MEMORY)
        return stand_in

    def _has_pending_write(self, x: Tracer) -> bool:
        """Whether the memory of x lacks a write that has so far reached only a stand-in."""
        sharing = [y for y in self._memory.others(x) if isinstance(y, StandIn)]
        return any(y.is_written or (y.is_replaced and y.real is x) for y in sharing)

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

    def as_outside(self, x: Tracer) -> None:
        """Treat a new tensor as one from outside, because it will outlive the call."""
        x._created_at = -1

    # Writes

    def before_write(self, base: Tracer) -> None:
        """Called before a write to `base` or to one of its views."""
        if (base._interpreter is self or base._interpreter is EAGER) and self._memory.others(base):
            self.give_up(_SHARED_MEMORY)
        elif isinstance(base, StandIn):
            base.is_written = True
        elif self._in_users_op and base._created_at < self.time:
            self.cannot_replay("a user's op writes to a tensor that is none of its inputs")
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
        self.problem, self.has_given_up = None, True
        self.cannot_replay(why)
        self.close()
        self.commit()

    def fall_back(self, problem: str) -> None:
        """Go on in eager mode. Unwatched code, such as a thread, must see the writes so far."""
        if self.is_open:
            self.problem = self.problem or problem
            self.close()
            self.commit()

    def close(self) -> None:
        """Stop tracing."""
        raise NotImplementedError

    def commit(self) -> None:
        """After `close`, carry the writes over from the stand-ins to the real tensors."""
        with switch("interpreters", ()):
            for stand_in in self.stand_ins.values():
                stand_in.commit()
        self.stand_ins.clear()


_SHARED_MEMORY = (
    "the function writes to a tensor that shares its memory with another that it uses. Use only "
    "one of them, and make the views inside the function, or clone() one."
)
