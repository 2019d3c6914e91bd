"""Threads and NumPy arrays reach a tensor's memory without passing the tracer."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_edu as tg

pytestmark = [
    pytest.mark.filterwarnings("ignore:compile. .* runs in eager mode"),
    pytest.mark.parametrize(
        "wrap",
        [tg.program, tg.compile(native=False)],
        ids=["program", "compile"],
    ),
]


def test_a_new_thread_sees_the_writes_and_keeps_its_own(wrap):
    total = tg.zeros(())

    @wrap
    def f(x):
        total.add_(x)
        thread = threading.Thread(target=lambda: total.mul_(2))
        thread.start()
        thread.join()
        return total + 0

    assert [f(tg.ones(())).item() for _ in range(4)] == [2, 6, 14, 30]


def test_a_pool_sees_the_writes(wrap):
    total = tg.zeros(())
    with ThreadPoolExecutor(1) as pool:
        f = wrap(lambda x: (total.add_(x), pool.submit(total.item).result())[1])
        assert [f(tg.ones(())) for _ in range(4)] == [1, 2, 3, 4]


def test_a_waiting_thread_sees_the_writes(wrap):
    total, questions, answers = tg.zeros(()), queue.Queue(), queue.Queue()

    def answer():
        for _ in range(4):
            questions.get()
            answers.put(total.item())

    @wrap
    def f(x):
        total.add_(x)
        questions.put(None)
        return answers.get()

    threading.Thread(target=answer, daemon=True).start()
    assert [f(tg.ones(())) for _ in range(4)] == [1, 2, 3, 4]


@pytest.mark.parametrize("size", [1, 10**6])  # the second is too large for a guard
def test_an_array_sees_a_write_to_its_tensor(wrap, size):
    array = np.zeros(size, np.float32)
    total = tg.from_numpy(array)

    def write_first(x):
        total.add_(x)
        return x * array[0]

    for f in write_first, lambda x: total.add_(x)[0] * 0 + array[0]:
        array[:], p = 0, wrap(f)
        assert [p(tg.ones(())).item() for _ in range(4)] == [1, 2, 3, 4]
        assert "`array`" in p.why()


@pytest.mark.parametrize("shares_at_first", [False, True])
@pytest.mark.parametrize("is_argument", [False, True])
def test_an_array_is_changed_and_restored(wrap, shares_at_first, is_argument):
    array, w = np.ones(2, np.float32), tg.ones(2, requires_grad=True)
    x = tg.from_numpy(array) if shares_at_first else tg.ones(2)

    @wrap
    def f(given):
        array[0] = 5
        loss = (w * (x if given is None else given)).sum()
        array[0] = 1
        return loss, *tg.autograd.grad(loss, w)

    for _ in range(2):
        f(x if is_argument else None)
    x.data = tg.from_numpy(array)
    for _ in range(3):
        assert [y.tolist() for y in f(x if is_argument else None)] == [6, [5, 1]]


def test_a_later_write_to_the_array_changes_no_gradient(wrap):
    array, w = np.ones(2, np.float32), tg.ones(2, requires_grad=True)
    x, f = tg.from_numpy(array), wrap(lambda x: (w * x).sum())
    for value in range(3):
        array[:] = value
        loss = f(x)
        array[:] = 7
        assert tg.autograd.grad(loss, w)[0].tolist() == [value, value]
    assert f.why() == "it was the first call"


def test_tracing_can_stop_in_a_hook_or_a_backward_function(wrap):
    w, steps = tg.ones(2, requires_grad=True), tg.zeros(())

    class Timed(tg.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: grad * (time.time() > 0))

    def f(x, hooked):
        steps.add_(1)
        y = (w * x).exp()
        if hooked:
            y.register_hook(lambda grad: grad * (time.time() > 0))
        Timed.apply(y * y).log().sum().backward()

    p = wrap(f)
    for hooked in [False, True] * 3:
        p(tg.ones(2), hooked)
    assert steps.item() == 6 and w.grad.tolist() == pytest.approx([12, 12])
