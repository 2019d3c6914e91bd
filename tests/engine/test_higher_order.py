"""Derivatives of any order, from the one rule."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu.autograd import grad
from tinygrad_edu.nn import functional as F

from .helpers import T, assert_close, derivatives


def overwrite(lib, x):
    y = x.exp().clone()
    y[0, [2, 0]] = x[1, :2].sin()
    return y * y


FUNCTIONS = {
    "power": lambda lib, x: x**x,
    "quotient": lambda lib, x: x.sin() / x.sum(0).sqrt(),
    "matmul": lambda lib, x: (x @ x.T).tanh(),
    "rows": lambda lib, x: sum(row.log() * x[[0, 0]] for row in x),
    "write": overwrite,
    "softmax": lambda lib, x: x.softmax(1) * x.logsumexp(0),
    "fused, one tensor twice": lambda lib, x: lib.nn.functional.linear(x, x, x[:, 0]).sigmoid(),
    "gelu": lambda lib, x: lib.nn.functional.gelu(x),
    "loss": lambda lib, x: lib.nn.functional.cross_entropy(x, lib.tensor([2, 0])),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_four_orders_agree_with_pytorch(torch, name):
    values = [[0.5, 1.2, 0.8], [1.5, 0.3, 0.9]]
    ours, theirs = (
        derivatives(lib, lambda x, lib=lib: FUNCTIONS[name](lib, x), values, 4)
        for lib in (tg, torch)
    )
    for mine, expected in zip(ours, theirs, strict=True):
        assert_close(mine, expected, rtol=1e-8)


def test_a_polynomial_through_a_change_of_dtype():
    x, found = T(2.0), []
    y = x**4 * (x * tg.tensor(1.0, dtype=tg.float64))
    for _ in range(4):
        (y,) = grad(y, x, create_graph=True)
        found.append((y.item(), y.dtype))
    assert found == [(value, tg.float32) for value in (80, 160, 240, 240)]


def test_the_seed_can_be_differentiated_which_gives_forward_mode():
    x, seed = T([1.0, 2.0]), T([0.0, 0.0])
    (pulled,) = grad(x.cumsum(0) ** 2, x, seed, create_graph=True)
    assert_close(grad(pulled, seed, tg.tensor([1.0, 10.0]))[0], [2, 66])


def test_recorded_passes_add_up_in_grad():
    x = T(2.0)
    (x**3).backward(create_graph=True)
    (x**2).backward(create_graph=True)
    assert (x.grad.item(), grad(x.grad, x)[0].item()) == (16, 14)


def test_a_hook_before_a_fused_op_runs_once():
    x, calls = T([1.0]), []
    h = x * 2
    h.register_hook(calls.append)
    grad(F.gelu(h), x, create_graph=True)
    assert len(calls) == 1
