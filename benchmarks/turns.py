"""Time a few calls in one process, in turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

ROUNDS, TURN = 7, 0.15  # a turn lasts this many seconds


def in_turns(calls: Sequence[Callable[[], Any]]) -> list[list[float]]:
    """For each call, the median seconds in each round."""

    def turn(call: Callable[[], Any]) -> float:
        time.sleep(TURN)  # the previous library's threads busy-wait for a while
        times: list[float] = []
        while sum(times) < TURN or len(times) < 2:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    return [list(times) for times in zip(*(list(map(turn, calls)) for _ in range(ROUNDS)))]


def print_row(title: str, calls: Sequence[Callable[[], Any]], columns: int = 2) -> None:
    """The milliseconds of each call, and the first's ratio to the second."""
    first, *others = (np.asarray(call().tolist()) for call in calls)
    if not all(np.allclose(first, x, 1e-3, 1e-4 * abs(first).max()) for x in others):
        raise SystemExit(f"{title}: the results disagree")
    times = in_turns(calls)
    ratio = statistics.median(a / b for a, b in zip(*times[:2]))
    cells = [f"{float(f'{statistics.median(rounds) * 1e3:.3g}'):g}" for rounds in times]
    cells += [""] * (columns - len(cells))
    print(f"| {title} | {' | '.join(cells)} | **{ratio:.2f}** |", flush=True)
