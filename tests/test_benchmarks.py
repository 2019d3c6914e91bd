"""The benchmark's parts work. What it measures is never asserted."""

import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import tinygrad_edu as tg
from benchmarks import compare, op_cases, parallel
from benchmarks.primitives import ROWS
from benchmarks.workloads import PYTORCH, US, Workload


@pytest.mark.slow
@pytest.mark.parametrize(
    "row", [Workload("tiny", "GPT", {"layers": 1, "width": 8, "length": 4}), ROWS["physics"]]
)
def test_a_row_is_measured_in_both_libraries(torch, row):
    found = compare.measure(row, [US, PYTORCH], rounds=2, seconds=0)
    assert len(found.seconds[US]) == 2 and set(found.megabytes) == {US, PYTORCH}


def test_a_ratio_is_to_the_fastest_peer():
    found = compare.Measured({"ours": [1, 2, 9], "slow": [8, 8, 8], "fast": [2, 4, 2]}, {})
    assert found.ratio("ours", "slow", "fast", "absent") == 0.5


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_pytorch_learns_the_same_under_our_recipe(torch, text_file, model):
    from benchmarks import learning

    flags = {"model": model, "steps": 20, "width": 8, "context": 8, "layers": 1}
    ours, theirs, _ = learning.compare(text_file, **flags)
    assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.slow
def test_a_row_is_measured_with_two_workers(torch):
    command = [sys.executable, "-m", "benchmarks.parallel", "mlp", "--rounds=1", "--seconds=0"]
    out = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True, timeout=120)
    assert out.count("| MLP") == 2 and "| 2.7 |" in out  # the megabytes of its gradient


def test_every_public_op_and_layer_is_timed_or_has_a_reason(torch):
    from benchmarks import ops

    public, cases = op_cases.public_names(), list(ops.cases())
    assert {case.name for case in cases} == public.keys() - op_cases.NOT_TIMED.keys()
    listed = {*op_cases.NOT_TIMED, *op_cases.CALLS, *(f"nn.{name}" for name in op_cases.LAYERS)}
    assert listed <= public.keys()
    libraries = [ops.names_for(lib, op_cases.SIZES["tiny"]) for lib in (tg, torch)]
    with warnings.catch_warnings(action="ignore"):
        for case in cases:
            ours, theirs = (ops.step_of(case, names)() for names in libraries)
            assert [y.shape for y in ours] == [y.shape for y in theirs], case


def test_an_op_with_unknown_arguments_must_be_listed():
    with pytest.raises(LookupError, match="new_op: add its arguments to CALLS, or a reason"):
        op_cases.calls_of("new_op", lambda input, unheard_of: input)


def test_an_op_is_timed_along_both_axes_and_beside_numpy(torch, monkeypatch, capsys):
    from benchmarks import ops

    monkeypatch.setattr(ops, "SIZES", {"large": op_cases.SIZES["tiny"]})
    ratios = ops.print_table(list(ops.cases("^cumsum$")))["large"]
    assert list(map(str, ratios)) == ["Tensor.cumsum(x, 0)", "Tensor.cumsum(x, -1)"]
    first, last = capsys.readouterr().out.splitlines()[2:]
    assert first.endswith("|  |") and not last.endswith("|  |")


def test_the_estimates_follow_the_speed_page():
    size = parallel.GIGABIT  # so that it takes 1 second at 1 Gbit/s
    assert parallel.estimates(12, 1, 2, size) == pytest.approx([4, 12 / 3.2, 12 / 5, 1 / 4])
    assert parallel.estimates(2, 1, 2, size)[-1] == float("inf")
