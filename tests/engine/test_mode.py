"""Grad mode, seeds, and leaving the process as it was."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import tinygrad_edu as tg

from .helpers import T


def records():
    assert (T(1.0) * 2).requires_grad == tg.is_grad_enabled()
    return tg.is_grad_enabled()


def test_blocks_nest_and_an_exception_restores_the_mode():
    off = tg.no_grad()
    with pytest.raises(KeyError), off:
        with tg.enable_grad():
            with off:
                assert not records()
            assert records()
        assert not records()
        raise KeyError
    assert records()


@pytest.mark.parametrize(
    "off, on", [(tg.no_grad, tg.enable_grad), (tg.no_grad(), tg.enable_grad())]
)
def test_decorators_with_and_without_brackets(off, on):
    assert off(lambda: [records(), on(records)(), records()])() == [False, True, False]
    assert records() and off(records).__name__ == "records"


def test_a_decorated_generator_keeps_its_mode_to_itself():
    @tg.no_grad()
    def echo():
        sent = yield records()
        yield sent, records()
        return "done"

    items = echo()
    assert (next(items), records(), items.send(5)) == (False, True, (5, False))
    with pytest.raises(StopIteration, match="done"):
        next(items)


def test_threads_in_different_modes_at_once():
    both_inside = Barrier(2, timeout=30)

    def work():
        both_inside.wait()
        answer = records()
        both_inside.wait()
        return answer

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(tg.no_grad(work)), pool.submit(work)]
    assert [future.result() for future in futures] == [False, True]


def test_under_no_grad_leaves_can_be_made_and_backward_can_record():
    x = T(3.0)
    y = x**3
    with tg.no_grad():
        assert T(1.0).requires_grad
        y.backward(create_graph=True)
        assert not records()
    assert tg.autograd.grad(x.grad, x)[0].item() == 18


def test_one_seed_gives_one_result():
    def draws(seed):
        tg.manual_seed(seed)
        x = tg.randn(9, requires_grad=True)
        tg.dropout(x * tg.rand(9), 0.5, True).sum().backward()
        others = tg.randint(99, (9,)), tg.zeros(9).normal_(), tg.zeros(9).uniform_()
        return [t.tolist() for t in (x, x.grad, *others)]

    assert draws(1) == draws(1)
    assert all(a != b for a, b in zip(draws(1), draws(2)))


def test_the_library_prints_nothing_and_changes_no_setting():
    script = """
import random, sys, warnings, numpy as np
def settings():
    seeds = np.random.get_state()[1].tolist(), random.getstate()
    return seeds, np.geterr(), np.get_printoptions(), sys.getrecursionlimit(), warnings.filters[:]
before = settings()
import tinygrad_edu as tg
tg.manual_seed(1)
x = tg.randn(9, requires_grad=True)
(x.log() / 0 * 1e300).sum().backward()
repr(x)
assert settings() == before
"""
    root = Path(tg.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
