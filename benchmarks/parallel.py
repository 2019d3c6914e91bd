"""Training with two workers, beside PyTorch eager and PyTorch's DDP on the same two cores.

It also prints the costs of computation and communication, and the estimates in docs/speed.md.
"""

import argparse
import dataclasses
import importlib
import inspect
import math
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

import tinygrad_edu as tg

from .compare import machine
from .workloads import WORKLOADS, Workload

US, PYTORCH = "tinygrad_edu", "torch"
ROWS = ["mlp", "rnn", "gru", "lstm", "gpt", "gpt-exact", "gpt-large", "translator", "cnn"]
GIGABIT = 1e9 / 8  # in bytes a second
Times = dict[str, list[float]]


def _models(library: str) -> Any:
    """A copy of models.py for this library."""
    os.environ["BENCHMARK_LIBRARY"] = library
    sys.modules.pop("benchmarks.models", None)
    return importlib.import_module("benchmarks.models")


class Contestant:
    """A workload's model in one library: alone, or as one of two workers with half the batch."""

    def __init__(self, models: Any, workload: Workload, is_worker: bool) -> None:
        if is_worker:
            usual = inspect.signature(getattr(models, workload.model)).parameters["batch"].default
            half = workload.sizes.get("batch", usual) // 2
            workload = dataclasses.replace(workload, sizes=workload.sizes | {"batch": half})
        self.model, _ = models.build(workload)
        if is_worker:
            self.model = models.nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = models.torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)

    def compute(self) -> float:
        self.optimizer.zero_grad()
        loss = self.model()
        loss.backward()
        return loss.item()

    def step(self) -> float:
        loss = self.compute()
        self.optimizer.step()
        return loss


def _seconds(function: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _measure(workload: Workload, torch: Any, rounds: int, seconds: float) -> tuple[Times, int]:
    """The seconds that each thing took in each round, and the gradient's bytes."""
    is_first = tg.distributed.get_rank() == 0
    ours = Contestant(_models(US), workload, is_worker=True)
    ddp, eager = (Contestant(_models(PYTORCH), workload, is_worker) for is_worker in (True, False))
    ours.model.eval(), ddp.model.eval()  # their dropout masks would differ
    losses = [[one.step() for _ in range(2)] for one in (ours, ddp)]
    if not np.allclose(*losses, rtol=1e-4):
        raise SystemExit(f"{workload.title}: the first losses disagree: {losses}")
    ours.model.train(), ddp.model.train()
    repeats = tg.tensor(math.ceil(seconds / _seconds(ours.step, 1)) or 1)
    tg.distributed.broadcast(repeats, 0)
    if is_first:
        eager.step()

    turns: dict[str, Callable[[], Any]] = {
        "eager": eager.step if is_first else lambda: None,
        "ours": ours.step,
        "ddp": ddp.step,
    }
    times: Times = {name: [] for name in turns}
    for turn in range(rounds):
        for name in list(turns)[:: -1 if turn % 2 else 1]:
            torch.set_num_threads(2 if name == "eager" else 1)
            time.sleep(0.1)  # the previous library's threads busy-wait for a while
            torch.distributed.barrier()  # gloo sleeps, so eager gets both cores
            times[name].append(_seconds(turns[name], repeats.item()))
            torch.distributed.barrier()
    parameters, few = list(ours.model.parameters()), max(repeats.item(), 3)
    with ours.model.no_sync():
        times["compute"] = [2 * _seconds(ours.compute, few)]
    times["update"] = [_seconds(ours.optimizer.step, few)]
    times["exchange"] = [_seconds(lambda: tg.distributed.average_gradients(parameters), few)]
    return times, sum(parameter.numpy().nbytes for parameter in parameters)


def _ratios(times: Times, name: str) -> list[float]:
    return [own / eager for own, eager in zip(times[name], times["eager"])]


def _speed_row(times: Times) -> list[str]:
    cells = [f"{statistics.median(times[name]) * 1e3:.1f}" for name in ("ours", "eager", "ddp")]
    for ratios in (_ratios(times, "ours"), _ratios(times, "ddp")):
        cells.append(f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})")
    return cells


def estimates(compute: float, update: float, exchange: float, size: int) -> list[float]:
    """Estimate the number of workers beyond which more do not help.

    The cases are one machine, 10 Gbit/s and 1 Gbit/s. The last value is the lowest bandwidth, in
    Gbit/s, at which two workers are faster than one.
    """
    speeds, saved = (math.inf, 10 * GIGABIT, GIGABIT), compute / 2 - exchange
    workers = [compute / (update + exchange + 2 * size / speed) for speed in speeds]
    return [*workers, size / saved / GIGABIT if saved > 0 else math.inf]


def _cost_row(times: Times, size: int) -> list[str]:
    (compute,), (update,), (exchange,) = times["compute"], times["update"], times["exchange"]
    *workers, speed = estimates(compute, update, exchange, size)
    costs = [f"{cost:.1f}" for cost in (compute * 1e3, update * 1e3, exchange * 1e3, size / 1e6)]
    return [*costs, *(f"{max(count, 1):.0f}" for count in workers), f"{speed:.2g}"]


def _table(header: list[str], rows: Iterable[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print()


def _report(found: dict[str, tuple[Times, int]]) -> None:
    print(machine(), end="\n\n")
    header = ["step", "our ms, 2 workers", "PyTorch eager ms", "PyTorch DDP ms"]
    header += ["ours / eager (range)", "DDP / eager (range)"]
    _table(header, ([WORKLOADS[row].title, *_speed_row(found[row][0])] for row in found))
    if training := [found[row][0] for row in found if WORKLOADS[row].trains]:
        ours, ddp = (
            statistics.geometric_mean(statistics.median(_ratios(times, name)) for times in training)
            for name in ("ours", "ddp")
        )
        print(f"Geometric mean of {len(training)} rows: {ours:.2f}; DDP {ddp:.2f}\n")
    print("Measured costs, and estimates of where more workers stop paying:\n")
    header = ["step", "C ms", "U ms", "X ms", "G MB", "workers, one machine", "at 10 Gbit/s"]
    header += ["at 1 Gbit/s", "least Gbit/s for two machines"]
    _table(header, ([WORKLOADS[row].title, *_cost_row(*found[row])] for row in found))


def _work(options: argparse.Namespace) -> None:
    tg.distributed.init_process_group()
    import torch  # imported late, so that we do not limit its threads

    warnings.filterwarnings("ignore", "enable_nested_tensor")
    rank, store = tg.distributed.get_rank(), options.store.as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    found = {
        row: _measure(WORKLOADS[row], torch, options.rounds, options.seconds)
        for row in options.names or ROWS
    }
    torch.distributed.destroy_process_group()
    if rank == 0:
        _report(found)


def main() -> None:
    """Start two workers, which print the tables in Markdown."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.parallel", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ROWS))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn")
    parser.add_argument("--store", type=Path, help=argparse.SUPPRESS)  # gloo's rendezvous file
    options = parser.parse_args()
    if unknown := set(options.names) - set(ROWS):
        parser.error(f"there is no training workload {unknown.pop()!r}")
    if options.store:
        return _work(options)
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
    local = {"GLOO_SOCKET_IFNAME": "lo", "UCX_TLS": "self,sm", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, "-m", "benchmarks.parallel", *sys.argv[1:]]
        command = [mpiexec, "-n", "2", *program, "--store", f"{folder}/store"]
        sys.exit(subprocess.run(command, env=os.environ | local).returncode)


if __name__ == "__main__":
    main()
