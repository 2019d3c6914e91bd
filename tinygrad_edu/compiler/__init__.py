"""The compiler: it turns a trace into fused loops. Read its passes in this order.

    graph.py      nodes, and views that describe reshapes and slices by strides
    lower.py      1. each op becomes primitives, by running its `forward` on symbolic arrays
    recompute.py  2. cheap values are computed again, in place of being stored
    in_place.py   3. sums and writes update memory in place
    fuse.py       4. elementwise ops and reductions are grouped by row
    loops.py      5. each group is written as a Python function, a kernel
    memory.py     6. each array gets its place in one block of memory
    run.py        the kernels run as plain Python; in native/, they run as machine code

`plan.py` calls the passes, `source.py` shows the result, and `backends.py` gives it to the tracer.
Passes 1 and 5 have helpers, which you can read when you meet them:

    symbolic.py    the symbolic array, on which pass 1 runs a `forward`
    primitives.py  `Builder`, which adds the nodes to the graph
    indexing.py    primitives for x[key]
    windows.py     primitives for convolution and pooling
    user_ops.py    which ops of users are safe to compile
    library.py     the kernels that pass 5 does not generate, such as the matrix product
"""

import functools
from collections.abc import Callable
from typing import Any, Self, cast

from ..engine.errors import GraphError
from ..engine.locations import warn
from ..engine.traits import OpTraits
from ..transforms.tracing.program import program
from ..transforms.tracing.source import Source
from ..transforms.tracing.trace import Executable, Trace
from .backends import compiled_backend, lowers, python_backend
from .source import kernel_source

__all__ = ["compile", "compiled_backend", "kernel_source", "lowers", "python_backend"]


class compile(program):
    """`model`, traced and compiled into fused loops. It needs the extra `compile`.

    `model` is a function, a module or a whole training step. A call gives what eager mode gives,
    apart from rounding. If it cannot be traced, for example because it calls `.item()`, it runs
    in eager mode and warns once. With `fullgraph=True` it raises an error instead.

    With `native=False` the kernels run as plain Python. That is very slow, but needs no extra.
    `disable=True` returns `model` itself. PyTorch's `dynamic`, `backend`, `mode` and `options`
    only choose how to optimise, so they have no effect here.
    """

    fullgraph, native = False, True
    replays_first_call = True  # so that resuming a training run does not change its rounding
    _has_warned = False

    def __new__(
        cls,
        model: Callable[..., Any] | None = None,
        *,
        fullgraph: bool = False,
        native: bool = True,
        disable: bool = False,
        dynamic: bool | None = None,
        backend: str | None = None,
        mode: str | None = None,
        options: dict[str, object] | None = None,
    ) -> Self:
        if not isinstance(backend, str | None):
            raise TypeError(f"compile: a backend of your own cannot run here: leave out {backend=}")
        if model is None:  # as in `@compile(fullgraph=True)`
            decorator = functools.partial(cls, fullgraph=fullgraph, native=native, disable=disable)
            return cast(Self, decorator)
        if disable:
            return cast(Self, model)
        return super().__new__(cls, model, fullgraph=fullgraph, native=native)

    @property
    def falls_back(self) -> bool:  # type: ignore[override]
        return not self.fullgraph

    def backend(self, trace: Trace) -> Executable:
        return compiled_backend(trace) if self.native else python_backend(trace)

    def lowers(self, op: OpTraits) -> bool:
        return lowers(op)

    def _report(self, problem: str) -> None:
        name = getattr(self.f, "__name__", type(self.f).__name__)
        if self.fullgraph:
            raise GraphError(f"compile: {name} cannot be compiled: {problem}")
        if not self._has_warned:
            self._has_warned = True
            warn(f"compile: {name} runs in eager mode: {problem}")

    def source(self, *args: Any, **kwargs: Any) -> Source:
        """The kernels as Python, for arguments such as the function takes. It needs no extra."""
        trace, arrays = self._traced(*args, **kwargs)
        source = Source(kernel_source(trace))
        source.inputs = arrays
        return source
