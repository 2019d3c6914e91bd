"""The benchmark's parts work. What it measures is never asserted."""

import numpy as np

from benchmarks import compare
from benchmarks.products import seconds_in_products
from benchmarks.workloads import Workload


def test_a_row_is_measured_in_both_libraries(torch):
    workload = Workload("tiny", "GPT", {"layers": 1, "width": 8, "length": 4, "batch": 2})
    found = compare.measure(workload, peers=[], rounds=2, seconds=0)
    assert len(found.ratios) == 2 and set(found.megabytes) == {"tinygrad_edu", "torch"}


def test_only_products_count_as_products():
    x = np.ones((3, 3))
    assert seconds_in_products(lambda: x * x + x) == 0
    assert seconds_in_products(lambda: x @ x) > 0
    assert seconds_in_products(lambda: np.matmul(x, x)) > 0
