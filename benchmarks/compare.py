"""Time each workload in each library, in alternating rounds, and print the table."""

import argparse
import contextlib
import importlib.metadata
import os
import platform
import re
import statistics
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import worker
from .primitives import Row
from .workloads import (
    AUTOGRAD,
    COMPILED,
    JAX,
    PUBLISHED,
    PYTORCH,
    SPEECH,
    TORCH_COMPILE,
    US,
    WORKLOADS,
    Workload,
)


class Measured(NamedTuple):
    """By library: the median step time of each round, and the peak memory."""

    seconds: dict[str, list[float]]
    megabytes: dict[str, float]

    def milliseconds(self, library: str) -> str:
        if library not in self.seconds:
            return ""
        return f"{float(f'{statistics.median(self.seconds[library]) * 1e3:.3g}'):g}"

    def ratio(self, ours: str, *peers: str) -> float:
        """Our time divided by the fastest peer's. A ratio in each round cancels the drift."""
        return max(
            statistics.median(a / b for a, b in zip(self.seconds[ours], self.seconds[peer]))
            for peer in peers
            if peer in self.seconds
        )


def measure(row: Workload | Row, libraries: list[str], rounds: int, seconds: float) -> Measured:
    """Check that all libraries compute the same numbers, and then time them in turn."""
    with contextlib.ExitStack() as stack:
        run = {library: stack.enter_context(worker.worker()) for library in libraries}
        found = {library: run[library](worker.start, library, row) for library in libraries}
        expected = found[PYTORCH]
        for library, numbers in found.items():
            if not np.allclose(numbers, expected, rtol=0, atol=1e-4 * np.abs(expected).max()):
                raise SystemExit(f"{row.title}: {library} gives {numbers}, and not {expected}")
        times: dict[str, list[float]] = {library: [] for library in libraries}
        for turn in range(rounds):
            for library in libraries[:: -1 if turn % 2 else 1]:
                times[library].append(run[library](worker.time_steps, seconds))
        return Measured(times, {library: run[library](worker.megabytes) for library in libraries})


def machine() -> str:
    """Describe the processor, the BLAS and the versions."""
    info = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    names = re.findall(r"model name\s*: (.*)", info) or [platform.processor()]
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    settings = [f"{k}={v}" for k, v in os.environ.items() if re.match("OPENBLAS|OMP|MKL|MALLOC", k)]
    return (
        f"{names[0]}{' with AVX-512' * ('avx512f' in info)}, {os.cpu_count()} cores; "
        f"Python {platform.python_version()}; NumPy {np.__version__} on {blas['name']} "
        f"{blas['version']}; PyTorch {importlib.metadata.version('torch')}. {' '.join(settings)}"
    )


def options_for(command: str, rows: Collection[str], peers: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=command)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(rows))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--seconds", type=float, default=0.2, help="of each turn")
    options = parser.parse_args()
    if unknown := set(options.names) - set(rows):
        parser.error(f"there is no workload {unknown.pop()!r}")
    return options


def print_row(title: str, cells: list[str]) -> None:
    print("|", " | ".join([title, *cells]), "|", flush=True)


def print_header(title: str, columns: list[str]) -> None:
    print(machine(), end="\n\n")
    print_row(title, columns)
    print_row("---", ["---"] * len(columns))


def _libraries_for(workload: Workload, peers: list[str]) -> list[str]:
    if workload.model in PUBLISHED:
        return [US, PYTORCH]
    has_autograd = workload.model in ("MLP", "Recurrent", "GPT")
    return [COMPILED, US, PYTORCH, *(x for x in peers if x != AUTOGRAD or has_autograd)]


def main() -> None:
    """Print the table, in Markdown."""
    options = options_for("python -m benchmarks", WORKLOADS, [TORCH_COMPILE, JAX, AUTOGRAD])
    columns = [COMPILED, US, PYTORCH, *options.peers]
    figures = ["compiled / PyTorch", "compiled / best peer", "eager / PyTorch"]
    print_header("ms for a step", [*columns, *figures, "peak MB: compiled, eager, PyTorch"])
    training = []
    for name in options.names or WORKLOADS:
        workload = WORKLOADS[name]
        if workload.model == "Whisper" and not SPEECH.is_dir():
            print_row(f"{workload.title}: skipped, without the clips in {SPEECH}", [])
            continue
        libraries = _libraries_for(workload, options.peers)
        found = measure(workload, libraries, options.rounds, options.seconds)
        ratios = [found.ratio(US, PYTORCH)]
        if COMPILED in libraries:
            ratios[:0] = found.ratio(COMPILED, PYTORCH), found.ratio(COMPILED, *columns[2:])
        cells = [""] * (3 - len(ratios)) + [f"{ratio:.2f}" for ratio in ratios]
        memory = ", ".join(f"{found.megabytes[x]:.0f}" for x in columns[:3] if x in libraries)
        print_row(workload.title, [*map(found.milliseconds, columns), *cells, memory])
        training += [ratios] if workload.trains else []
    print()
    for figure, values in zip(figures, zip(*training)):
        mean = statistics.geometric_mean(values)
        print(f"- Geometric mean of {len(values)} training rows, {figure}: {mean:.2f}")
