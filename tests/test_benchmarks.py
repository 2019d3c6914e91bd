"""The benchmark's parts work. What it measures is never asserted."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import compare, parallel
from benchmarks.products import seconds_in_products
from benchmarks.workloads import Workload


def test_a_row_is_measured_in_both_libraries(torch):
    workload = Workload("tiny", "GPT", {"layers": 1, "width": 8, "length": 4, "batch": 2})
    found = compare.measure(workload, peers=[], rounds=2, seconds=0)
    assert len(found.ratios) == 2 and set(found.megabytes) == {"tinygrad_edu", "torch"}


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_pytorch_learns_the_same_under_our_recipe(torch, text_file, model):
    from benchmarks import learning

    flags = {"model": model, "steps": 20, "width": 8, "context": 8, "layers": 1}
    ours, theirs, _ = learning.compare(text_file, **flags)
    assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.workers
def test_a_row_is_measured_with_two_workers(torch):
    command = [sys.executable, "-m", "benchmarks.parallel", "mlp", "--rounds=1", "--seconds=0"]
    out = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True, timeout=120)
    assert out.count("| MLP") == 2 and "| 2.7 |" in out  # the megabytes of its gradient


def test_the_estimates_follow_the_speed_page():
    size = parallel.GIGABIT  # so that it takes 1 second at 1 Gbit/s
    assert parallel.estimates(12, 1, 2, size) == pytest.approx([4, 12 / 3.2, 12 / 5, 1 / 4])
    assert parallel.estimates(2, 1, 2, size)[-1] == float("inf")


def test_only_products_count_as_products():
    x = np.ones((3, 3))
    assert seconds_in_products(lambda: x * x + x) == 0
    assert seconds_in_products(lambda: x @ x) > 0
    assert seconds_in_products(lambda: np.matmul(x, x)) > 0
