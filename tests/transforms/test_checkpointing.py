"""A checkpoint changes the memory that a graph holds, and nothing else."""

import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.testing import assert_close
from tinygrad_edu.utils.checkpoint import checkpoint


def plain(f):
    return f


def blocks(wrap):
    tg.manual_seed(0)
    layer, norm = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3), nn.BatchNorm1d(4)
    lstm, x = nn.LSTM(8, 8), tg.randn(3, 4, 8)

    def inner(h):
        h = layer(h)
        h[0] *= 2
        h += h.tanh()
        return {"h": lstm(norm(h))[0], "steps": 2}

    def outer(h):
        return wrap(inner)(wrap(inner)(h)["h"].sin())["h"].exp()

    weights = [*layer.parameters(), *norm.parameters(), *lstm.parameters()]
    return wrap(outer)(x).square().sum(), weights, norm


@pytest.mark.parametrize("create_graph", [False, True])
def test_weights_dropout_writes_and_nesting(create_graph):
    def results(wrap):
        loss, weights, norm = blocks(wrap)
        first = tg.autograd.grad(loss, weights, retain_graph=True, create_graph=create_graph)
        (sum(g.square().sum() for g in first) if create_graph else loss).backward()
        return loss, first, [w.grad for w in weights], norm.state_dict(), tg.rand(2)

    assert_close(results(tg.checkpoint), results(plain))


@pytest.mark.parametrize(
    "transform", [tg.jacobian, tg.jacfwd, tg.hessian, lambda f: tg.jacobian(tg.vmap(f))]
)
def test_under_transforms(transform):
    def f(x):
        return np.sin(np.exp(x) * x).sum(-1)

    x = np.array([[0.1, 0.2], [0.3, 0.4]])
    assert_close(transform(tg.checkpoint(f))(x), transform(f)(x))


def test_it_cuts_the_peak():
    def block(h):
        for _ in range(10):
            h = h.tanh()
        return h

    def peak(call):
        h = tg.ones(50_000, requires_grad=True)
        tracemalloc.start()
        for _ in range(10):
            h = call(block, h)
        h.sum().backward()
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(lambda f, h: checkpoint(f, h, use_reentrant=False)) < peak(lambda f, h: f(h)) / 4


def test_a_weight_that_changed_since_raises():
    w = tg.ones(2, requires_grad=True)
    y = tg.checkpoint(lambda: (w + 1).exp().sum())()
    with tg.no_grad():
        w += 1
    with pytest.raises(RuntimeError, match="in place|written|changed"):
        y.backward()


def test_a_users_forward_runs_once():
    calls = []

    class Double(tg.Op):
        def forward(self, x):
            calls.append(1)
            return 2 * x

        def backward(self, grad, out, x):
            return 2 * grad

    slope = tg.grad(tg.checkpoint(lambda x: np.sin(Double()(np.exp(x)))))(0.0)
    assert slope == pytest.approx(2 * np.cos(2)) and len(calls) == 1


def test_the_random_state_can_be_put_back():
    tg.rand(3)
    state, first = tg.get_rng_state(), tg.randn(3)
    tg.set_rng_state(state)
    assert tg.equal(tg.randn(3), first)


def add_in_place(h):
    h += h.tanh()
    return h


def write_a_part(h):
    h[0] = h[1].sin() * h[0]
    return h


def write_through_a_view(h):
    h[1:].mul_(h[:1]).tanh_()
    return h


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("f", [add_in_place, write_a_part, write_through_a_view])
def test_a_function_that_writes_to_its_argument(f, create_graph):
    def gradient(block):
        x = tg.ones(2, requires_grad=True)
        return tg.autograd.grad(block(block(block(x * 1))).sum(), x, create_graph=create_graph)

    assert_close(gradient(tg.checkpoint(f)), gradient(f))
    assert_close(gradient(tg.checkpoint(tg.checkpoint(f))), gradient(f))
