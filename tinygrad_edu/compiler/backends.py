"""What the tracer needs from the compiler."""

import importlib.util

from ..engine.traits import OpTraits
from ..extras import import_extra
from ..ops.fused.distances import FastDistances
from ..transforms.tracing.trace import Executable, Trace
from .plan import make_plan
from .run import Program


def compiled_backend(trace: Trace) -> Executable:
    """The trace as machine code."""
    for module in "numba", "scipy", "threadpoolctl":
        if importlib.util.find_spec(module) is None:  # Numba is slow to import, and seldom needed
            import_extra(module, "compile")
    from .native.program import NativeProgram
    from .native.threads import blas_gains_from_tiles, pool

    return NativeProgram(make_plan(trace, pool.thread_count(), blas_gains_from_tiles()))


def python_backend(trace: Trace, threads: int = 1) -> Executable:
    """The same kernels as plain Python. Their parts, one for each thread, run one after another."""
    return Program(make_plan(trace, threads))


def lowers(op: OpTraits) -> bool:
    """Whether to compile a fused op's formula. If not, the hand-written op is called."""
    return not isinstance(op, FastDistances)  # its formula needs every difference in memory
