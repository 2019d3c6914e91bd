"""The timer, the writer of logs, and the number of threads."""

import sys
import timeit

import pytest

import tinygrad_edu as tg
from tinygrad_edu.utils.benchmark import Timer
from tinygrad_edu.utils.tensorboard import SummaryWriter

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


def test_the_log_holds_the_values_of_tensors(tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    weight = tg.tensor([1.0, 2.0], requires_grad=True)
    with SummaryWriter(log_dir=tmp_path) as writer:
        writer.add_scalar("loss", weight.sum(), 5)
        writer.add_histogram("weight", values=weight)
    (log,) = tmp_path.iterdir()
    rest, values = log.read_bytes(), []
    while rest:  # a record is its length, a checksum, an event and another checksum
        end = 12 + int.from_bytes(rest[:8], "little")
        values += events.Event.FromString(rest[12:end]).summary.value
        rest = rest[end + 4 :]
    assert (values[0].tag, values[0].simple_value, values[1].histo.max) == ("loss", 3, 2)


def test_a_writer_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(ImportError, match=r"tensorboardX.*\[porting\]"):
        SummaryWriter()
