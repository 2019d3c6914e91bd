"""One library and one workload, in a process of their own."""

import contextlib
import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from tinygrad_edu.allocator import keep_large_blocks

from .gradients import build_gradient
from .primitives import Row
from .published import build_published
from .workloads import AUTOGRAD, COMPILED, JAX, PUBLISHED, PYTORCH, TORCH_COMPILE, US, Workload

# These include what a library imports on first use, which is not a step's memory.
_IMPORTS = {
    COMPILED: ["numba", "tinygrad_edu.compiler.native.program"],
    PYTORCH: ["torch._dynamo"],
    JAX: ["jax.scipy.special"],
    AUTOGRAD: ["autograd.scipy.special"],
}

_step: Callable[[], Any]
_after_import: float


@contextlib.contextmanager
def worker() -> Iterator[Callable[..., Any]]:
    """Start a process. Yield a function that runs one of the functions below in that process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()


def start(library: str, workload: Workload | Row) -> list[float]:
    """Build the model. Return its first results, without dropout, to compare with the others'."""
    global _step, _after_import
    is_torch = library in (PYTORCH, TORCH_COMPILE)
    os.environ["BENCHMARK_LIBRARY"] = "torch" if is_torch else "tinygrad_edu"
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    for name in _IMPORTS.get(library, []):
        importlib.import_module(name)
    from . import functional, models

    keep_large_blocks()  # the same allocator settings for all
    _after_import = _peak_megabytes()
    if isinstance(workload, Row):
        _step = build_gradient(library, workload)
        return _step().flatten().tolist()
    if workload.model in PUBLISHED:
        _step = build_published(library == US, workload)
        return [_step()]
    if library in (JAX, AUTOGRAD):
        model, _step = functional.build_functional(library.lower(), workload)
    else:
        model, _step = models.build(workload, compiled=library in (COMPILED, TORCH_COMPILE))
    model.eval()
    losses = [_step() for _ in range(3)]
    model.train()
    _step()  # with dropout, it is compiled again
    return losses


def time_steps(seconds: float, at_least: int = 1) -> float:
    """Take steps for about this long, and return the median step's time."""
    time.sleep(0.15)  # the previous library's threads busy-wait for a while
    times: list[float] = []
    while sum(times) < seconds or len(times) < at_least:
        start = time.perf_counter()
        _step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def megabytes() -> float:
    """The peak memory so far, above what the imports took."""
    return _peak_megabytes() - _after_import


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
