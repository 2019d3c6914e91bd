"""`program`: trace a function, and replay the trace for as long as its guards hold."""

import contextlib
import functools
import gc
import operator
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from types import MethodType
from typing import Any, Self, cast

import numpy as np

from ...engine.decorators import wrapper_for
from ...engine.dtypes import get_default_dtype
from ...engine.errors import GraphError
from ...engine.interpreter import behaves_as_array, open_transforms
from ...engine.mode import mode
from ...engine.tensor import Tensor, as_tensor
from ...engine.traits import OpTraits
from ...engine.trees import Tree, leaves, map_plain
from .recording import Recording
from .replay import Replay
from .signature import (
    ARRAYS,
    containers,
    first_difference,
    named_leaves,
    other_leaves,
    signature_of,
)
from .source import Source, numpy_backend, numpy_source
from .trace import Executable, Trace

MOST_SIGNATURES = 32  # a program keeps the traces of this many kinds of arguments
MOST_TRACES = 4  # for each kind, such as one for train() and one for eval()


@dataclass
class _Traces:
    """The traces for one kind of arguments, the newest first."""

    replays: list[Replay] = field(default_factory=list)
    misses: int = 0  # calls since the last replay
    kept_alive: object = None  # the arguments whose ids are part of the key


class program:
    """`f`, traced once and then replayed as plain NumPy, without its Python and its graph.

    `f` is a function, a module or a whole training step. A call gives what `f` itself would give.
    A trace is replayed only while all that the Python of `f` read is known to be unchanged.
    Otherwise that Python runs again, and `why()` gives the reason.
    """

    f: Callable[..., Any]
    _traces: OrderedDict[Hashable, _Traces]
    _reason: str
    _remake: Callable[[], object]

    # A subclass, such as `compile`, may change these.
    falls_back = False  # whether an untraceable `f` runs in eager mode, instead of raising
    replays_first_call = False  # whether even the traced call's values come from the back end

    def backend(self, trace: Trace) -> Executable:
        """Turn a trace into a function on arrays."""
        return numpy_backend(trace)

    def lowers(self, op: OpTraits) -> bool:
        """Whether to trace the formula of this fused op, in place of the op."""
        return False

    def _report(self, problem: str) -> None:
        """Called when `f` cannot be replayed, and that was not only so at its first call."""

    def __new__(cls, f: Callable[..., Any], **options: object) -> Self:
        if not callable(f):
            raise TypeError(f"{cls.__name__}: expected a function or a module, not {f!r}")
        self = super().__new__(cls)
        functools.update_wrapper(self, f, updated=())
        self.f, self._traces, self._reason = f, OrderedDict(), "it has not been called yet"
        vars(self).update(options)
        self._remake = functools.partial(cls, f, **options)
        return cast(Self, wrapper_for(f, self, self._remake))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        """A decorated method gets its `self`, as a plain function does."""
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy starts without traces, because they refer to the original's weights."""
        return operator.call, (self._remake,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if mode.interpreters:  # another transform or an observer needs to see the ops
            return self._call_plainly(args, kwargs)
        tensors: list[Tensor] = []
        signature = signature_of((args, kwargs) if kwargs else [args], tensors)
        key = signature, mode.recording, get_default_dtype()
        traces, reason = self._traces.get(key), ""
        for replay in traces.replays if traces else ():
            found = replay.tensors_for(tensors)
            if type(found) is list:
                traces.misses = 0  # type: ignore[union-attr]
                return replay(found)
            reason = reason or str(found) or replay.guards.change()

        if traces is None:
            reason = self._new_signature(key)
            traces = self._traces[key] = _Traces(kept_alive=other_leaves((args, kwargs)))
            if len(self._traces) > MOST_SIGNATURES:
                self._traces.popitem(last=False)
        self._reason = reason or self._reason
        count = traces.misses + 1
        # Tracing is slow. If it keeps being useless, try only at the 1st, 2nd, 4th, 8th … miss.
        if count.bit_count() > 1:
            result = self._call_plainly(args, kwargs)
        else:
            result = self._trace(traces, args, kwargs)
        traces.misses = count
        return result

    def _trace(self, traces: _Traces, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        tensors: list[Tensor] = []
        before = signature_of((args, kwargs), tensors)
        recording, replay = self._record(args, kwargs, for_replay=True)
        tracer = recording.tracer
        problem = tracer.problem if replay is None else replay.problem
        if not problem and containers(before) != containers(signature_of((args, kwargs), [])):
            problem = "the function changes a list or a dict that it was given"
        if replay and not problem:
            traces.replays = [replay, *traces.replays[: MOST_TRACES - 1]]
            may_run_again = self.replays_first_call and not tracer.has_users_op
            if may_run_again and type(found := replay.tensors_for(tensors)) is list:
                tracer.rewind_generators()
                tracer.release()
                del recording  # its values would double the memory
                return replay(found)
        tracer.commit()
        for y in (*recording.results, *recording.new_grads):
            y._current()  # a view of a stand-in moves to the real tensor's memory
        tracer.release()
        if problem:
            self._reason = problem
            if tracer.has_given_up or traces.misses:
                self._report(problem)
        return _as_returned(recording.result, recording.gives_tensors)

    def _record(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], for_replay: bool
    ) -> tuple[Recording, Replay | None]:
        falls_back = self.falls_back and for_replay
        recording = Recording(self.f, named_leaves(self.f, args, kwargs), self.lowers, falls_back)
        recording.tracer.name = type(self).__name__
        with _without_garbage_collection(), recording.tracer as tracer:
            recording.run(args, kwargs, for_replay)
            return recording, Replay(recording, self.backend) if tracer.is_open else None

    def _call_plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        result = self.f(*args, **kwargs)
        if all(map(behaves_as_array, leaves((args, kwargs)))):
            return result
        return _as_returned(result, gives_tensors=True)

    def _new_signature(self, key: Any) -> str:
        if not self._traces:
            return "it was the first call"
        previous: Any = next(reversed(self._traces))
        if previous[1:] != key[1:]:
            return "grad mode or the default dtype has changed"
        return (
            f"an argument has changed from {first_difference(previous[0], key[0])}. Keep the "
            "shapes and dtypes the same, and pass a number that changes as a tensor."
        )

    def why(self) -> str:
        """Why the Python of `f` last ran, with the variable or the line, and the cure."""
        return self._reason

    def _traced(self, *args: Any, **kwargs: Any) -> tuple[Trace, list[np.ndarray]]:
        """The trace of a call and the arrays for its inputs. No tensor or generator changes."""
        if transforms := open_transforms():
            raise GraphError(f"source cannot be called inside {transforms[-1].name}")
        recording, replay = self._record(args, kwargs, for_replay=False)
        assert replay is not None
        tracer = recording.tracer
        tracer.rewind_generators()
        arrays = {x.input: x.real._array for x in tracer.stand_ins.values()}
        arrays |= {variable: np.array(read(), float) for variable, read in tracer.numbers}
        trace = replay.trace
        unused = np.zeros(())
        return trace, [arrays.get(x, unused) for x in trace.inputs]

    def source(self, *args: Any, **kwargs: Any) -> Source:
        """The program as text, for arguments such as the function takes."""
        trace, arrays = self._traced(*args, **kwargs)
        source = numpy_source(trace)
        source.inputs = arrays
        return source


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would scan the growing trace again and again, and run other code's cleanup."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _as_returned(result: Tree, gives_tensors: bool) -> Tree:
    """Arrays come back as Tensors if an argument was a Tensor, and otherwise as plain arrays."""

    def convert(y: Any) -> object:
        if not isinstance(y, ARRAYS) or not behaves_as_array(y):
            return y
        if gives_tensors or getattr(y, "requires_grad", False):
            return as_tensor(y)
        return y._array if isinstance(y, Tensor) else y

    needs_converting = any(isinstance(y, ARRAYS) and behaves_as_array(y) for y in leaves(result))
    return map_plain(convert, result) if needs_converting else result
