"""Time each workload in each library, in alternating rounds, and print the table."""

import argparse
import contextlib
import importlib.metadata
import os
import platform
import re
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import worker
from .worker import PYTORCH, US
from .workloads import SPEECH, WORKLOADS, Workload

PEERS = {"jax": "JAX", "autograd": "HIPS autograd"}


class Measured(NamedTuple):
    """By library: the median step time of each round, and the peak memory."""

    seconds: dict[str, list[float]]
    megabytes: dict[str, float]
    fraction_in_products: float

    @property
    def ratios(self) -> list[float]:
        """Return our time divided by PyTorch's in each round, which cancels the machine's drift."""
        return [ours / theirs for ours, theirs in zip(self.seconds[US], self.seconds[PYTORCH])]


def measure(workload: Workload, peers: list[str], rounds: int, seconds: float) -> Measured:
    """Check that all libraries compute the same losses, and then time them in turn."""
    functional = workload.in_mean and workload.model in ("MLP", "Recurrent", "GPT")
    libraries = [US, PYTORCH, *(peers if functional else [])]
    with contextlib.ExitStack() as stack:
        run = {library: stack.enter_context(worker.worker()) for library in libraries}
        losses = {library: run[library](worker.start, library, workload) for library in libraries}
        if not all(np.allclose(found, losses[PYTORCH], rtol=1e-4) for found in losses.values()):
            raise SystemExit(f"{workload.title}: the first losses disagree: {losses}")
        times: dict[str, list[float]] = {library: [] for library in libraries}
        for turn in range(rounds):
            for library in libraries[:: -1 if turn % 2 else 1]:
                if library not in PEERS or turn < 3:
                    times[library].append(run[library](worker.time_steps, seconds))
        megabytes = {library: run[library](worker.megabytes) for library in libraries}
        return Measured(times, megabytes, run[US](worker.fraction_in_products))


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


def _row(workload: Workload, found: Measured, peers: list[str]) -> list[str]:
    milliseconds = {name: f"{statistics.median(t) * 1e3:.1f}" for name, t in found.seconds.items()}
    low, ratio, high = statistics.quantiles(found.ratios, method="inclusive")
    return [
        workload.title,
        milliseconds[US],
        milliseconds[PYTORCH],
        f"**{ratio:.2f}** ({low:.2f}–{high:.2f})",
        f"{found.fraction_in_products:.0%}",
        f"{found.megabytes[US]:.0f} / {found.megabytes[PYTORCH]:.0f}",
        *(milliseconds.get(peer, "") for peer in peers),
    ]


def main() -> None:
    """Print the table, in Markdown."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=7, metavar="N")
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()!r}")

    header = ["step", "our ms", "PyTorch ms", "ratio (quartiles)", "in products"]
    header += ["peak MB, ours / PyTorch's", *(f"{PEERS[peer]} ms" for peer in options.peers)]
    print(machine(), end="\n\n")
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    ratios = []
    for name in options.names or WORKLOADS:
        if WORKLOADS[name].model == "Whisper" and not SPEECH.is_dir():
            print(f"| {WORKLOADS[name].title}: skipped, without the clips in {SPEECH} |")
            continue
        found = measure(WORKLOADS[name], options.peers, options.rounds, options.seconds)
        print("|", " | ".join(_row(WORKLOADS[name], found, options.peers)), "|", flush=True)
        ratios += [statistics.median(found.ratios)] if WORKLOADS[name].in_mean else []
    if ratios:
        print(f"\nGeometric mean of {len(ratios)} rows: {statistics.geometric_mean(ratios):.2f}")
