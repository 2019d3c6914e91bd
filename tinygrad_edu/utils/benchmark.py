"""Timing a statement, with a warm-up and a fixed number of threads."""

import statistics
import sys
import timeit
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..extras import import_extra

__all__ = ["Measurement", "Timer"]


class Measurement:
    """The seconds that one run took: `times` has a value for each block of `number_per_run`."""

    def __init__(self, title: str, number_per_run: int, raw_times: list[float]) -> None:
        self.title, self.number_per_run, self.raw_times = title, number_per_run, raw_times
        self.times = [seconds / number_per_run for seconds in raw_times]
        self.mean, self.median = statistics.mean(self.times), statistics.median(self.times)

    def __repr__(self) -> str:
        runs = f"{len(self.times)} × {self.number_per_run} runs"
        return f"{self.title}\n  {self.median * 1e6:,.2f} us, from {runs}"


@dataclass
class Timer:
    """Times `stmt`, which sees `globals`, `torch` and what `setup` makes."""

    stmt: str = "pass"
    setup: str = "pass"
    _: KW_ONLY
    globals: dict[str, Any] | None = None
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    num_threads: int = 1

    def timeit(self, number: int = 1000000) -> Measurement:
        """Time one block of `number` runs."""
        self._seconds(max(number // 100, 2))  # to warm up
        return self._measurement(number, [self._seconds(number)])

    def blocked_autorange(self, *, min_run_time: float = 0.2) -> Measurement:
        """Time blocks of a millisecond or more, until they add up to `min_run_time` seconds."""
        number = 1
        while self._seconds(number) < 1e-3:
            number *= 10
        times = [self._seconds(number)]
        while sum(times) < min_run_time:
            times.append(self._seconds(number))
        return self._measurement(number, times)

    def _seconds(self, number: int) -> float:
        names = {"torch": sys.modules["tinygrad_edu"]} | (self.globals or {})
        with import_extra("threadpoolctl", "porting").threadpool_limits(self.num_threads):
            return timeit.timeit(self.stmt, self.setup, number=number, globals=names)

    def _measurement(self, number: int, times: list[float]) -> Measurement:
        title = ": ".join(filter(None, [self.label or self.stmt, self.sub_label, self.description]))
        return Measurement(title, number, times)
