"""Backward passes in several threads give what they give one after another."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_edu as tg

from .helpers import assert_close

pytestmark = pytest.mark.skipif(sys.platform == "emscripten", reason="a browser has no threads")


def in_four_threads(function, times):
    start = threading.Barrier(4)

    def work():
        start.wait()
        for _ in range(times):
            function()

    with ThreadPoolExecutor(4) as pool:
        for task in [pool.submit(work) for _ in range(4)]:
            task.result()


@pytest.mark.parametrize("names_inputs", [False, True])
def test_no_gradient_is_lost(names_inputs):
    w = tg.zeros(10**6, requires_grad=True)
    in_four_threads(lambda: (w * 1).sum().backward(inputs=[w] if names_inputs else None), 25)
    assert w.grad.min().item() == w.grad.max().item() == 100


@pytest.mark.parametrize("wrap", [tg.checkpoint, lambda f: f])
def test_threads_can_share_a_retained_graph(wrap):
    def block(h):
        for _ in range(10):
            h = h.sin()
            h[0] *= 2
        return h.exp()

    w = tg.ones(100_000, requires_grad=True)
    (expected,) = tg.autograd.grad(block(w).sum(), w)
    loss = wrap(block)(w).sum()
    in_four_threads(lambda: loss.backward(retain_graph=True), 2)
    assert_close(w.grad, 8 * expected)
