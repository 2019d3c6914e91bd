"""`python -m benchmarks.ops [PATTERN]`: every public op and layer, timed beside PyTorch.

Each time is the CPU time of a forward and a backward pass in float32, on one thread. The two
libraries take turns, and each one's best turn counts. `op_cases.py` has the calls.
"""

import argparse
import math
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import tinygrad_edu as tg

from .op_cases import FLOORS, NOT_TIMED, SIZES, Size, calls_of, inputs, public_names

ROUNDS, TURN = 5, 0.001  # a turn repeats a call for about this many seconds
LIMIT = 3  # the ratio to PyTorch above which a large case counts as slow

Names = dict[str, Any]


class Case(NamedTuple):
    """A row of the table: the source of a function or a layer, and of its arguments."""

    name: str
    function: str
    arguments: str

    def __str__(self) -> str:
        return f"{self.function}({self.arguments})"


def cases(pattern: str = "") -> Iterator[Case]:
    """The calls of the ops and layers whose name matches a regular expression."""
    for name, function in sorted(public_names().items()):
        if name not in NOT_TIMED and re.search(pattern, name):
            for call in calls_of(name, function):
                # A call that does not mention `dim` is the same for both axes, and is timed once.
                along = [
                    [re.sub(r"\bdim\b(?!=)", dim, part) for part in call] for dim in ("0", "-1")
                ]
                yield from dict.fromkeys(Case(name, *parts) for parts in along)


def names_for(lib: Any, size: Size) -> Names:
    """The names that a call may use. `tg` is the library, which may be PyTorch."""
    tensors = {
        name: lib.tensor(x, requires_grad=x.dtype.kind == "f" and name != "target")
        for name, x in inputs(size).items()
    }
    modules = {"tg": lib, "nn": lib.nn, "F": lib.nn.functional, "linalg": lib.linalg}
    return tensors | modules | size._asdict() | {"Tensor": lib.Tensor}


def _tensors_in(lib: Any, result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [x for part in result for x in _tensors_in(lib, part)]
    return [result] if isinstance(result, lib.Tensor) else []


def step_of(case: Case, names: Names) -> Callable[[], list[Any]]:
    """A function that runs the case forward and backward, and returns its outputs."""
    lib, function = names["tg"], eval(case.function, names)
    call = eval(f"lambda function: function({case.arguments})", names)
    leaves = _tensors_in(lib, [names.get(name) for name in call.__code__.co_names])
    leaves += function.parameters() if isinstance(function, lib.nn.Module) else []
    gradients = [
        lib.rand(y.shape, dtype=y.dtype)
        for y in _tensors_in(lib, call(function))
        if y.requires_grad
    ]

    def step() -> list[Any]:
        outputs = _tensors_in(lib, call(function))
        if gradients:
            lib.autograd.backward([y for y in outputs if y.requires_grad], gradients)
        for leaf in leaves:
            leaf.grad = None
        return outputs

    return step


def floors_of(case: Case, arrays: Names) -> list[Callable[[], Any]]:
    """A function that runs only the NumPy kernels which the case needs, if `FLOORS` has one."""
    sources = [source for pattern, source in FLOORS.items() if re.search(pattern, str(case))]
    return [eval(f"lambda: ({source})", arrays | {"np": np}) for source in sources[:1]]


def best_seconds(calls: Sequence[Callable[[], Any]]) -> list[float]:
    """The CPU time of each call, in its best turn."""

    def turn(call: Callable[[], Any], repeats: int) -> float:
        start = time.process_time()
        for _ in range(repeats):
            call()
        return (time.process_time() - start) / repeats

    repeats = [math.ceil(TURN / max(turn(call, 1), 1e-6)) for call in calls]
    rounds = [list(map(turn, calls, repeats)) for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds)]


def print_table(chosen: Sequence[Case]) -> dict[str, dict[Case, float]]:
    """Print a row for each case. Return the ratios to PyTorch, by size."""
    names = {label: [names_for(lib, size) for lib in (tg, torch)] for label, size in SIZES.items()}
    arrays = inputs(SIZES["large"]) | SIZES["large"]._asdict()
    ratios: dict[str, dict[Case, float]] = {label: {} for label in SIZES}
    print("| call | tiny | medium | large | our ms | PyTorch ms | NumPy alone ms |")
    print("| --- " * 7 + "|")
    for case in chosen:
        for label in SIZES:
            calls = [step_of(case, of_library) for of_library in names[label]]
            calls += floors_of(case, arrays) if label == "large" else []
            seconds = best_seconds(calls)
            ratios[label][case] = seconds[0] / seconds[1]
        cells = [f"{ratios[label][case]:.1f}" for label in SIZES]
        cells += [f"{1e3 * s:.2f}" for s in seconds] + [""] * (3 - len(seconds))
        print(f"| `{case}` | {' | '.join(cells)} |", flush=True)
    return ratios


def main() -> None:
    """Print the table and its summary, in Markdown."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ops", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    pattern = parser.parse_args().pattern
    if not (chosen := list(cases(pattern))):
        parser.error(f"no timed op or layer matches {pattern!r}: try 'topk', 'F.conv' or 'nn.LSTM'")
    warnings.simplefilter("ignore")  # PyTorch warns of some defaults
    torch.set_num_threads(1)
    print("The first three figures are our time divided by PyTorch's. The ms are for large.\n")
    with threadpool_limits(1):
        ratios = print_table(chosen)
    print(f"\n| input | calls | median ratio | over {LIMIT} |\n| --- | --- | --- | --- |")
    for label, found in ratios.items():
        median, slow = statistics.median(found.values()), sum(r > LIMIT for r in found.values())
        print(f"| {label} | {len(found)} | {median:.1f} | {slow} |")
    print(f"\nThe large cases over {LIMIT}, worst first:\n")
    for case, ratio in sorted(ratios["large"].items(), key=lambda item: -item[1]):
        if ratio > LIMIT:
            print(f"- `{case}`: {ratio:.1f}")


if __name__ == "__main__":
    main()
