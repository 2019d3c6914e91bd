"""The kernels, run as plain Python, against eager mode."""

import re
import sys

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.compiler import library, loops, primitives, python_backend
from tinygrad_edu.compiler.plan import make_plan
from tinygrad_edu.models import GPT, GPTConfig
from tinygrad_edu.nn import functional as F

from .cases import CASES, X
from .helpers import assert_same, check, floats, with_gradients


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    f, *arrays = CASES[name]
    assert "not compiled" not in check(with_gradients(f), *arrays)


@pytest.mark.parametrize("name", CASES)
def test_parts_for_three_threads(name, monkeypatch):
    monkeypatch.setattr(loops, "SHARED_LOOP", 0)
    monkeypatch.setattr(library, "SHARED_PRODUCT", 0)
    monkeypatch.setattr(library, "TILE", (2, 3, 2))
    monkeypatch.setattr(primitives, "MANY_ELEMENTS", 0)
    monkeypatch.setattr(tg.compile, "backend", lambda _, trace: python_backend(trace, threads=3))
    f, *arrays = CASES[name]
    check(with_gradients(f), *arrays)


def test_other_ops_and_draws_run_between_kernels():
    def f(x):
        return F.dropout(x.exp().sort(1).values * 2, 0.5).cumsum(0) + tg.rand(5) + x[:0].sum()

    assert "not compiled" in check(with_gradients(f), X)


@pytest.mark.parametrize(
    "f", [lambda x, i: x[i], lambda x, i: F.embedding(i, x), lambda x, i: x.index_fill(0, i, 1)]
)
@pytest.mark.parametrize("bad", [4, -5, 2**40])
def test_an_index_out_of_range_raises(f, bad):
    compiled, x = tg.compile(f, native=False), tg.tensor(X[0])
    compiled(x, tg.tensor([0, 1]))
    with pytest.raises(IndexError, match="out of"):
        compiled(x, tg.tensor([0, bad]))


def test_results_own_their_memory_and_inputs_may_have_any_strides():
    trace, _ = tg.compile(lambda x: (x, x.T, y := x * 2, y, y[0]))._traced(X[0])
    x = floats(5, 8)[::-1, ::2].T
    found = python_backend(trace)(x)
    assert_same(list(found), [x, x.T, 2 * x, 2 * x, 2 * x[0]][: len(found)])
    for i, y in enumerate(found):
        assert y.flags.writeable
        assert not any(np.may_share_memory(y, other) for other in [x, *found[:i]])


def trained(wrap):
    tg.manual_seed(0)
    model = GPT(GPTConfig(7, context=3, width=4, layers=1, heads=2, dropout=0.1))
    optimizer = tg.optim.AdamW(model.parameters(), 0.01)

    @wrap
    def step(ids):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.detach()

    return [step(tg.randint(0, 7, (2, 4))) for _ in range(4)], list(model.parameters())


def test_a_whole_training_step():
    found = trained(lambda step: tg.compile(step, fullgraph=True, native=False))
    assert_same(found, trained(lambda step: step), 1e-3)


def test_a_compiled_module_has_gradients():
    model, x = nn.Sequential(nn.Linear(5, 3), nn.GELU(), nn.LayerNorm(3)), tg.tensor(X)
    weights, compiled = list(model.parameters()), tg.compile(model, native=False)
    for _ in range(2):
        found, expected = (tg.autograd.grad(f(x).exp().sum(), weights) for f in (compiled, model))
        assert_same(found, expected, 1e-3)


def plan_of(f, *arrays):
    return make_plan(tg.compile(f)._traced(*map(tg.tensor, arrays))[0])


def test_a_softmax_is_one_kernel():
    source = check(lambda x: (x * 3).softmax(-1), X)
    assert "2 before fusion, and 1 after" in source and "# mul, softmax (1 call)" in source


def test_a_new_batch_size_or_length_reuses_the_kernels():
    f, _, w = CASES["lstm"][:3]
    kernels = [
        {step.kernel for step in plan_of(with_gradients(f), x, w, floats(8, 2)).steps}
        for x in (floats(30, 4, 5), floats(37, 4, 5))
    ]
    assert kernels[0] == kernels[1]


def test_a_buffer_is_filled_in_linear_time():
    def fill(x):
        out = tg.zeros(len(x) + 1, 8)
        for t in range(len(x)):
            out[t + 1] = (out[t] * x[t] + 1).tanh()
        return out

    short, long = (
        sum(step.work for step in plan_of(with_gradients(fill), floats(n, 8)).steps)
        for n in (50, 200)
    )
    assert long < 4.4 * short


def test_an_untraceable_function_warns_once_or_raises():
    def f(x):
        return x * x.sum().item()

    x, compiled = tg.tensor(X), tg.compile(f, native=False)
    with pytest.warns(UserWarning, match=r"eager mode.*test_kernels.py") as caught:
        for _ in range(5):
            assert_same(compiled(x), f(x))
    assert len(caught) == 1
    with pytest.raises(RuntimeError):
        tg.compile(f, fullgraph=True, native=False)(x)


def test_without_numba_the_source_shows_and_a_call_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    compiled = tg.compile(lambda x: x.exp())
    assert "exp(x0[i])" in compiled.source(tg.ones(3))
    with pytest.raises(ImportError, match="needs numba, which comes with the extra 'compile'"):
        compiled(tg.ones(3))


def swap(a, b, ids):
    old = a.clone()
    a.copy_(b * 2)
    b.copy_(old * 3)


def transpose_in_place(a, b, ids):
    a.copy_(a.T + b)


def read_after_the_new_value_is_known(a, b, ids):
    new = a + 1
    total = (a.softmax(1) @ a).sum()
    a.copy_(new)
    return total


def subtract_the_row_means(a, b, ids):
    new = a * 2
    b.copy_(a - new.mean(1, keepdim=True))
    a.copy_(new)


def shift_rows(a, b, ids):
    a[1:] = a[:-1] + 1
    b.add_(b[0].clone())
    return a, b[ids]


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        swap,
        transpose_in_place,
        read_after_the_new_value_is_known,
        subtract_the_row_means,
        shift_rows,
    ],
)
def test_an_input_is_overwritten_only_after_its_last_read(step, native):
    def three_steps(step):
        a, b = (tg.tensor(floats(20, 20, seed=seed)) for seed in range(2))
        return [x for _ in range(3) if (x := step(a, b, tg.tensor([1, 2]))) is not None], a, b

    compiled = tg.compile(step, fullgraph=True, native=native)
    assert_same(three_steps(compiled), three_steps(step), 1e-4)


def test_a_step_that_raises_after_its_writes_changes_nothing():
    compiled = tg.compile(shift_rows, fullgraph=True)
    a, b = (tg.tensor(floats(20, 20, seed=seed)) for seed in range(2))
    compiled(a, b, tg.tensor([1, 2]))
    before = a.clone(), b.clone()
    with pytest.raises(IndexError):
        compiled(a, b, tg.tensor([1, 20]))
    assert a.equal(before[0]) and b.equal(before[1])


def test_a_weights_update_is_one_pass_with_no_copy():
    weight = tg.nn.Parameter(tg.ones(5, 7))
    weight.grad = tg.ones(5, 7)
    step = tg.compile(tg.optim.SGD([weight], lr=0.1).step, native=False)
    assert re.search(r"(x\d)\[i\].*\n(.*\n)* +\1\[i\] = v", step.source())
