"""What the caller of a compiled function can rely on. The kernels run as plain Python."""

import itertools
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

from .cases import X, Y
from .helpers import assert_same, check, with_gradients

compile = tg.compile(fullgraph=True, native=False)


class Branching(nn.Module):
    def forward(self, x):
        return x * 2 if x.sum() > 0 else -x


def counting(x, seen=[]):  # noqa: B006
    seen.append(0)
    return x * 2


def printing(x):
    print(end="")
    return x * 2


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (Branching(), f"test_calls.py:{Branching.forward.__code__.co_firstlineno + 1}: "),
        (printing, f"test_calls.py:{printing.__code__.co_firstlineno + 1}: `print`"),
        (counting, "counting.__defaults__"),
    ],
)
def test_falling_back_is_said_once_and_fullgraph_raises(f, cause):
    compiled, inputs = tg.compile(f, native=False), [tg.ones(2), -tg.ones(2), tg.ones(3)] * 3
    with warnings.catch_warnings(record=True, action="always") as caught:
        for x in inputs:
            assert_same(compiled(x), f(x))
    (warning,) = caught
    assert cause in str(warning.message) and warning.filename == __file__
    with pytest.raises(RuntimeError, match=r"^compile: "):
        list(map(compile(f), inputs))


def scanned(a, b):
    return tg.scan(lambda h, x: (h := (x[0] * h + x[1]).tanh(), h), tg.zeros(4, 5), (a, b))[1]


def scanned_in_parallel(a, b):
    return tg.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b))[1]


@pytest.mark.parametrize("f", [scanned, scanned_in_parallel])
def test_scans_compile(f):
    assert "not compiled" not in check(with_gradients(f), X, Y)


def test_a_result_outlives_later_calls_and_a_write_to_it_changes_nothing_else():
    def f(x):
        return x.exp(), x.exp(), x * 1, tg.ones(4, 5)

    compiled, inputs = compile(f), list(tg.tensor(X))
    results = [compiled(x) for x in inputs]
    for y in itertools.chain(*results):
        y += 1
    assert_same(results, [[y + 1 for y in f(x)] for x in tg.tensor(X)])
    assert_same([inputs, compiled(inputs[0])], [list(X), f(inputs[0])])


def test_one_seed_gives_one_result_with_dropout():
    def run(f):
        tg.manual_seed(3)
        return [f(tg.ones(40)).tolist() for _ in range(3)], tg.rand(1).item()

    def f(x):
        return F.dropout(x, 0.5)

    compiled, (masks, _) = compile(f), (expected := run(f))
    assert run(compiled) == run(compiled) == expected and masks[0] != masks[1] != masks[2]


def test_several_threads_trace_and_call_at_once():
    model = nn.Sequential(nn.Linear(5, 3), nn.Tanh())
    compiled, weights = compile(model), list(model.parameters())

    def gradients(f, i):
        return tg.autograd.grad(f(tg.tensor(X[0, : 1 + i % 3] * i)).sum(), weights)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            found = list(pool.map(gradients, [compiled] * 30, range(30)))
    finally:
        sys.setswitchinterval(interval)
    assert_same(found, [gradients(model, i) for i in range(30)], 1e-4)


def interrupted(f, after):
    """Call f with a Ctrl-C at the start of that many Python calls. Return whether it came."""
    calls, previous = itertools.count(), sys.getprofile()

    def interrupt(frame, event, argument):
        if event == "call" and next(calls) == after:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        f()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(previous)
    return False


def assert_ctrl_c_leaves_whole_steps(wrap):
    a, b = tg.zeros(2, requires_grad=True), tg.zeros(3, requires_grad=True)
    optimizer = tg.optim.SGD([a, b], 1.0)

    @wrap
    def step():
        optimizer.zero_grad()
        (a.sum() + b.sum()).backward()
        optimizer.step()

    step(), step()
    for after in itertools.count():
        before = a[0].item()
        was_interrupted = interrupted(step, after)
        assert {*a.tolist(), *b.tolist()} in ({before}, {before - 1})
        assert tg.is_grad_enabled() and np.geterr()["divide"] != "ignore"
        if not was_interrupted:
            break
    assert after > 5 and a[0].item() == before - 1


def test_ctrl_c_leaves_whole_steps():
    assert_ctrl_c_leaves_whole_steps(compile)


def test_ctrl_c_while_tracing_changes_nothing():
    total, is_pressed = tg.zeros(2), True

    @compile
    def f(x):
        total.add_(x)
        if is_pressed:
            raise KeyboardInterrupt

    hook = sys.gettrace()
    with pytest.raises(KeyboardInterrupt):
        f(tg.ones(2))
    assert total.tolist() == [0, 0] and sys.gettrace() is hook
    is_pressed = False
    f(tg.ones(2))
    assert total.tolist() == [1, 1]
