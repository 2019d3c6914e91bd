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

from .products import seconds_in_products
from .published import build_published
from .workloads import PUBLISHED, Workload

US, PYTORCH = "tinygrad_edu", "torch"
# These include what PyTorch's optimizers import on first use, which is not a step's memory.
_IMPORTS = {
    PYTORCH: ["torch._dynamo"],
    "jax": ["jax.scipy.special"],
    "autograd": ["autograd.scipy.special"],
}

_step: Callable[[], float]
_after_import: float


@contextlib.contextmanager
def worker() -> Iterator[Callable[..., Any]]:
    """Start a process. Yield a function that runs one of the functions below in that process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()


def start(library: str, workload: Workload) -> list[float]:
    """Build the model. Return its first losses, without dropout, to compare with the others'."""
    global _step, _after_import
    os.environ["BENCHMARK_LIBRARY"] = PYTORCH if library == PYTORCH else US
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    for name in _IMPORTS.get(library, []):
        importlib.import_module(name)
    from . import functional, models

    keep_large_blocks()  # the same allocator settings for all
    _after_import = _peak_megabytes()
    if workload.model in PUBLISHED:
        _step = build_published(library == US, workload)
        return [_step()]
    if library not in (US, PYTORCH):
        _step = functional.build_functional(library, workload)
        return [_step() for _ in range(3)]
    model, _step = models.build(workload)
    model.eval()
    losses = [_step() for _ in range(3)]
    model.train()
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


def fraction_in_products() -> float:
    """Return the fraction of our step that matrix products take."""
    return statistics.median(seconds_in_products(_step) / time_steps(0.1) for _ in range(3))


def megabytes() -> float:
    """The peak memory so far, above what the imports took."""
    return _peak_megabytes() - _after_import


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
