"""`program`: trace a function, and from then on run the NumPy that the trace wrote."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, Self, cast

import numpy as np

from ..engine.arrays import Array, refuse_subclass
from ..engine.decorators import wrapper_for
from ..engine.dtypes import get_default_dtype
from ..engine.errors import GraphError
from ..engine.graph import EAGER, Node, class_of
from ..engine.interpreter import Tracer, open_transforms, raw_array
from ..engine.mode import QUIET, mode, numpy_errors, switch
from ..engine.tensor import Tensor, as_tensor
from ..engine.trees import Tree, leaves, map_plain
from ..ops.random import get_rng_state, set_rng_state
from .source import Source
from .surroundings import Surroundings
from .trace import Trace

MOST_TRACES = 32  # that a program keeps; the oldest goes first


class Traced:
    """One trace: its source as a function, and what must stay the same for it to hold."""

    def __init__(
        self, f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        names = _argument_names(f, args, kwargs)
        others = [pair for pair in names if not isinstance(pair[1], _ARRAYS)]
        self.surroundings = around = Surroundings([("", f), *others])
        before, paths = around.random_states(), (path for path, _ in names)
        self.gives_tensors = any(
            isinstance(x, Tensor) and x._result_class is Tensor for _, x in names
        )
        with switch("recording", False), Trace() as trace:

            def follow(x: Any) -> Any:
                path = next(paths)
                if not isinstance(x, _ARRAYS):
                    return x
                return trace.parameter(class_of(x), np.asarray(raw_array(x)), path)

            args, kwargs = map_plain(follow, (args, kwargs))
            outputs: list[Any] = []
            self.result = map_plain(lambda y: _output(y, trace, outputs), f(*args, **kwargs))
        if not around.are_unchanged():
            raise GraphError(
                "program: the function changed a variable, a list or an attribute from outside, "
                "which a replay would not do. Return the value instead."
            )
        if around.random_states() != before and not trace.has_users_op:
            raise GraphError(
                "program: the function drew from NumPy's or Python's random numbers, which a "
                "replay would repeat. Use tg.rand and its kin, or pass the draws as an argument."
            )
        for weight, stand_in in trace.weights.items():
            stand_in._variable.name = around.names.get(weight, "").removeprefix("self.")
        self.weights = list(trace.weights)
        self.layout = [(x._value.shape, x.dtype) for x in trace.weights.values()]
        self.first = [np.array(array) for _, array in outputs]
        self.source = trace.listing.source(getattr(f, "__name__", "f"), [x for x, _ in outputs])
        scope = dict(self.source.names)
        exec(self.source, scope)
        *values, self.function = scope.values()
        self.constants = set(map(id, values))
        tables = [x.tobytes() for x in values if isinstance(x, np.ndarray)]
        self.fingerprint = hash((self.source, repr(self.result), *tables))
        self.is_confirmed = False  # by the trace before it, which was just the same

    def arrays(self) -> list[Array] | None:
        """The weights as they are now, or None if this trace no longer holds."""
        arrays = [w._value if w._view is None else w._array for w in self.weights]
        if [(x.shape, x.dtype) for x in arrays] != self.layout:
            return None
        return arrays if self.surroundings.are_unchanged() else None

    def replay(self, arrays: list[Array]) -> list[Array]:
        """Run the source. Each result has memory of its own."""
        warnings = numpy_errors.set(QUIET)
        try:
            found = self.function(*arrays)
        finally:
            numpy_errors.reset(warnings)
        taken, results = set(map(id, arrays)), []
        for y in found:
            is_shared = id(y) in taken or id(y) in self.constants
            results.append(np.array(y) if is_shared or y.base is not None else np.asarray(y))
            taken.add(id(y))
        return results

    def filled(self, arrays: list[Array], sources: list[Node]) -> Tree:
        """The function's result, with these arrays in it."""
        remaining = iter(arrays)
        sources = sources + [w._node for w in self.weights if w._node] if mode.recording else []

        def fill(place: Any) -> Any:
            if place is Tensor or (place is np.ndarray and self.gives_tensors):
                y = next(remaining)
                node = _dead_end(sources) if sources and y.dtype.kind == "f" else None
                return EAGER.wrap(Tensor, y, node)
            return next(remaining) if place is np.ndarray else place

        return map_plain(fill, self.result)


_ARRAYS = Tensor, np.ndarray, np.generic


def _dead_end(sources: list[Node]) -> Node:
    """Stands where the graph would be, so that a backward pass raises and does not skip it."""
    node = Node(EAGER, None, tuple(sources), (), None)
    node.hooks = [_refuse]
    return node


def _refuse(grad: Any) -> NoReturn:
    raise GraphError(
        "program: a replay records no graph, so no gradient can get back through its result. "
        "Put tg.grad inside the program, or detach() the result."
    )


def _output(y: Any, trace: Trace, outputs: list[Any]) -> Any:
    """Note one leaf of the result. Its class keeps its place."""
    if isinstance(y, int | float | str | None) and not isinstance(y, np.generic):
        return y
    if not isinstance(y, _ARRAYS):
        raise TypeError(
            "program: the function must return tensors, arrays and plain values, or lists, tuples "
            f"and dicts of them, but got {type(y).__name__}"
        )
    y = trace.as_input(y._current() if isinstance(y, Tracer) else y)
    outputs.append((trace.variable(y), raw_array(y)))
    return Tensor if class_of(y) is Tensor else np.ndarray


def _argument_names(f: Any, args: Any, kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each leaf of the arguments, with its path from the name of its parameter."""
    names = []
    with contextlib.suppress(TypeError, ValueError):  # as for a ufunc, which has no signature
        parameters = inspect.signature(getattr(f, "forward", f)).parameters.values()
        names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]

    def paths(path: str, x: Any) -> list[tuple[str, Any]]:
        if type(x) not in (dict, list, tuple) and not hasattr(x, "_make"):
            return [(path, x)]
        items = x.items() if isinstance(x, dict) else enumerate(x)
        return [pair for key, item in items for pair in paths(f"{path}.{key}", item)]

    named = [*zip(names + ["x"] * len(args), args), *kwargs.items()]
    return [pair for name, x in named for pair in paths(name, x)]


def _signature(x: Any, arrays: list[Array], sources: list[Node]) -> Any:
    """All that a trace depends on in an argument. Its arrays and nodes go into the lists."""
    kind = type(x)
    if isinstance(x, Tensor):
        if x._current()._node is not None and x._node.parents and mode.recording:
            raise GraphError(
                "program: a replay records no graph, so no gradient would get back through this "
                "argument. Put tg.grad inside the program, or detach() the argument."
            )
        arrays.append(array := x._value)
        sources += [x._node] if x._node else []
        return x._result_class, array.shape, array.dtype
    if kind is tuple or kind is list or hasattr(kind, "_make"):
        return kind, *[_signature(item, arrays, sources) for item in x]
    if kind is dict:
        return tuple(x), *[_signature(item, arrays, sources) for item in x.values()]
    if isinstance(x, np.ndarray | np.generic):
        refuse_subclass(x)
        arrays.append(np.asarray(x))
        return None, x.shape, x.dtype
    if kind in (int, float, str, bool, slice):
        return kind, repr(x)  # which tells -0.0 from 0.0
    return id(x), x  # equal only for the same object, which stays alive and so keeps its id


class program:
    """`f` as a straight line of NumPy, which runs with no graph and no dispatch.

    Calls trace `f` until two in a row agree. Later ones replay that on their own arrays, with the
    weights as they are then and with fresh random draws. New shapes, dtypes or plain arguments
    trace again, and so does a change to a variable or a module that `f` reads, as by `train()`.
    """

    f: Callable[..., Any]
    _traces: list[tuple[Any, Traced]]

    def __new__(cls, f: Callable[..., Any]) -> Self:
        self = super().__new__(cls)
        functools.update_wrapper(self, f, updated=())
        self.f, self._traces = f, []
        return cast(Self, wrapper_for(f, self, functools.partial(cls, f)))  # a module stays one

    def __reduce__(self) -> tuple[type, tuple[Callable[..., Any]]]:
        """A copy starts without traces, since they refer to the original's weights."""
        return type(self), (self.f,)

    def __call__(self, *args: Any, **kwargs: Any) -> Tree:
        if mode.interpreters:  # they need to see the ops
            return self._eagerly(args, kwargs)
        arrays: list[Array] = []
        sources: list[Node] = []
        key = _signature((args, kwargs), arrays, sources), get_default_dtype()
        before = None
        for known, traced in self._traces:
            if known == key and (weights := traced.arrays()) is not None:
                if traced.is_confirmed:
                    return traced.filled(traced.replay(arrays + weights), sources)
                before = traced
                break
        traced = Traced(self.f, args, kwargs)
        # Two traces differ if f reads what we cannot watch, such as the clock or a new generator.
        traced.is_confirmed = before is not None and before.fingerprint == traced.fingerprint
        others = [pair for pair in self._traces if pair[1] is not before]
        self._traces = [(key, traced), *others[: MOST_TRACES - 1]]
        return traced.filled(vars(traced).pop("first"), sources)

    def _eagerly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        with switch("recording", mode.recording and bool(open_transforms())):
            result = self.f(*args, **kwargs)
        if not any(
            isinstance(x, Tensor) and x._result_class is Tensor for x in leaves((args, kwargs))
        ):
            return result
        return map_plain(lambda y: as_tensor(y) if isinstance(y, _ARRAYS) else y, result)

    def source(self, *args: Any, **kwargs: Any) -> Source:
        """The program as text, for arguments such as the function takes."""
        if transforms := open_transforms():
            raise GraphError(f"program: source cannot be called inside {transforms[-1].name}")
        arrays: list[Array] = []
        _signature((args, kwargs), arrays, [])
        state = get_rng_state()
        traced = Traced(self.f, args, kwargs)
        set_rng_state(state)
        traced.source.inputs = arrays + [w._array for w in traced.weights]
        return traced.source
