"""The timer, and the number of threads."""

import timeit

import pytest

import tinygrad_edu as tg
from tinygrad_edu.utils.benchmark import Timer

threadpoolctl = pytest.importorskip("threadpoolctl")


def test_the_timer_runs_the_statement_on_its_own_number_of_threads():
    seen, before = [], tg.get_num_threads()
    code = "seen.append(torch.get_num_threads() + x)"
    Timer(code, "x = 10", globals={"seen": seen}, num_threads=3).timeit(2)
    assert seen == [13] * 4 and tg.get_num_threads() == before  # two of them warm up


def test_a_measurement_is_of_one_run(monkeypatch):
    monkeypatch.setattr(timeit, "timeit", lambda *_, number, globals: number * 3e-5)
    once, blocks = Timer().timeit(7), Timer(label="dot").blocked_autorange(min_run_time=0.01)
    assert [once.mean, blocks.median] == pytest.approx([3e-5, 3e-5])
    assert str(blocks) == "dot\n  30.00 us, from 4 × 100 runs"


def test_the_number_of_threads_is_that_of_blas():
    with threadpoolctl.threadpool_limits(1):  # which puts it back
        tg.set_num_threads(2)
        blas = [x for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"]
        assert {x["num_threads"] for x in blas} == {tg.get_num_threads()} == {2}
    with pytest.raises(ValueError, match="above 0"):
        tg.set_num_threads(0)
