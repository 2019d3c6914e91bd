"""Check how cost scales: with ten times the size, and over 1,000 steps. Also time the import."""

import dataclasses
import statistics
import subprocess
import sys

from . import worker
from .workloads import US, WORKLOADS

TENFOLD = [  # a workload, one of its sizes, and the smaller of the two values
    ("mlp", "batch", 128),
    ("gpt", "batch", 12),
    ("lstm", "batch", 32),
    ("rnn", "length", 64),
    ("lstm", "length", 64),
    ("chain", "length", 10_000),
]
_TIME_THE_IMPORT = (
    "import time, numpy; start = time.perf_counter(); import tinygrad_edu; "
    "print(time.perf_counter() - start)"
)


def cost(name: str, **sizes: int) -> tuple[float, float]:
    """A step's seconds and peak megabytes, with some sizes changed."""
    workload = dataclasses.replace(WORKLOADS[name], sizes=WORKLOADS[name].sizes | sizes)
    with worker.worker() as run:
        run(worker.start, US, workload)
        return run(worker.time_steps, 1.0, 3), run(worker.megabytes)


def memory_over_time(name: str) -> tuple[float, float]:
    """The peak megabytes after 50 steps, and after 1,000 more."""
    with worker.worker() as run:
        run(worker.start, US, WORKLOADS[name])
        run(worker.time_steps, 0, 50)
        early = run(worker.megabytes)
        run(worker.time_steps, 0, 1000)
        return early, run(worker.megabytes)


def main() -> None:
    """Print the figures, in Markdown."""
    print("| step | size | time | peak memory |\n| --- | --- | --- | --- |")
    for name, size, value in TENFOLD:
        small, large = cost(name, **{size: value}), cost(name, **{size: 10 * value})
        time, memory = (after / before for before, after in zip(small, large))
        print(f"| {name} | {size} {value:,} → {10 * value:,} | × {time:.1f} | × {memory:.1f} |")
    print()
    for name in ("rnn", "gpt"):
        early, late = memory_over_time(name)
        print(f"- {name}: a peak of {early:.1f} MB, and {late:.1f} MB 1,000 steps later")
    command = [sys.executable, "-c", _TIME_THE_IMPORT]
    seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(9))
    print(f"- `import tinygrad_edu`: {seconds * 1e3:.0f} ms after NumPy's import")


if __name__ == "__main__":
    main()
