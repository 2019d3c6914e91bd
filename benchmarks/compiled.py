"""`python -m benchmarks.compiled [NAME ...]`: gradients of models written from primitives."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict

from .compare import measure, options_for, print_header, print_row
from .primitives import ROWS
from .workloads import COMPILED, JAX, PROGRAM, PYTORCH, TORCH_COMPILE

PEERS = [PYTORCH, TORCH_COMPILE, JAX]
_FIRST_CALL = """
import time
from benchmarks import gradients, primitives, workloads
gradient = gradients.build_gradient(workloads.COMPILED, primitives.ROWS["gpt"])
start = time.perf_counter()
gradient()
print(time.perf_counter() - start)
"""


def first_calls() -> list[float]:
    """The seconds of the GPT's first call: with an empty cache, and then in a new process."""
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", _FIRST_CALL], os.environ | {"XDG_CACHE_HOME": cache}
        return [float(subprocess.check_output(command, env=env)) for _ in range(2)]


def main() -> None:
    """Print the table, in Markdown."""
    options = options_for("python -m benchmarks.compiled", ROWS, PEERS)
    libraries = [COMPILED, PROGRAM, PYTORCH, *(x for x in options.peers if x != PYTORCH)]
    print_header("ms for a gradient", [*libraries, "compiled / best peer", "program / PyTorch"])
    ratios = defaultdict(list)
    for name in options.names or ROWS:
        found = measure(ROWS[name], libraries, options.rounds, options.seconds)
        ratio = found.ratio(COMPILED, *libraries[2:])
        cells = [f"**{ratio:.2f}**", f"{found.ratio(PROGRAM, PYTORCH):.2f}"]
        print_row(ROWS[name].title, [*map(found.milliseconds, libraries), *cells])
        ratios[ROWS[name].group].append(ratio)
    print()
    for group, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"- Geometric mean of {len(values)} {group} rows: {mean:.2f}")
    if not options.names:
        print(
            "- The GPT's first call: {:.1f} s, and {:.1f} s from the cache".format(*first_calls())
        )


if __name__ == "__main__":
    main()
