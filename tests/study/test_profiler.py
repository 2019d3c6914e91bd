import itertools
import threading

import pytest

import tinygrad_edu as tg
from tinygrad_edu.nn import functional as F
from tinygrad_edu.study import profiler
from tinygrad_edu.study.costs import Cost


class Double(tg.Op):
    def forward(self, x):
        return tg.Saved(2 * x, spare=x[:10].copy())

    def backward(self, grad, out, x, spare):
        return 2 * grad


def test_each_op_gets_its_calls_times_and_bytes(monkeypatch):
    monkeypatch.setattr(profiler, "perf_counter", itertools.count().__next__)  # a tick a reading
    x = tg.ones(1000, requires_grad=True)
    with tg.profile() as p:
        Double()(Double()(x)).reshape(10, 100).sum().backward()
    assert p.ops["Double"] == Cost(2, 2, 2, bytes_kept=2 * (4000 + 40))
    assert p.ops["reshape"] == Cost(1, 1, 1, bytes_kept=0)  # a view
    assert x.grad.tolist() == [4] * 1000
    header, first, *_, total, _, _, _ = str(p).splitlines()
    assert header.split()[:2] == ["op", "calls"]
    assert first.split() == ["Double", "2", "2000.00", "2000.00", "0", "0", "8.1"]
    assert total.split()[:3] == ["all", "ops", "4"]


def test_a_mask_counts_and_nothing_is_kept_without_a_graph():
    x = tg.ones(1000, requires_grad=True)
    with tg.profile() as p:
        F.dropout(x)
        with tg.no_grad():
            x.exp()
    assert (p.ops["dropout"].bytes_kept, p.ops["exp"].bytes_kept) == (4000 + 1000, 0)


def test_it_sees_only_its_own_block_and_thread():
    x = tg.ones(1)
    with tg.profile() as outer:
        with pytest.raises(ValueError, match="broadcast"), tg.profile() as inner:
            x.exp()
            tg.ones(2) + tg.ones(3)
        x.sin()
        worker = threading.Thread(target=x.cos)
        worker.start()
        worker.join()
    x.log()
    assert (set(inner.ops), set(outer.ops)) == ({"exp"}, {"exp", "sin"})


def test_unfused_shows_the_primitives():
    with tg.profile() as p, tg.unfused():
        F.linear(tg.ones(2, 3), tg.ones(4, 3))
    assert set(p.ops) == {"permute", "matmul"}
