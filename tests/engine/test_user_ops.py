"""Every form that a user's `Op` can take, and what the engine says when one is wrong."""

import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.autograd import grad

from .helpers import T, assert_close, derivatives


def op(forward, backward, **more):
    methods = {"forward": forward, "backward": backward, **more}
    return type("Mine", (tg.Op,), {name: staticmethod(f) for name, f in methods.items()})()


softsign = op(lambda x: x / (1 + np.abs(x)), lambda g, out, x: g / (1 + np.abs(x)) ** 2)
masked_product = op(lambda x, y, m: x * y * m, lambda g, out, x, y, m: (g * y * m, g * x * m, None))
lazy_product = op(np.multiply, lambda g, out, x, y: (lambda: g * y, lambda: g * x))
ramp = op(lambda x: tg.Saved(x * (x > 0), up=x > 0), lambda g, out, x, up: g * up)
circle = op(
    lambda x: (np.sin(x), np.cos(x), x > 1), lambda g, out, x: g[0] * out[1] - g[1] * out[0]
)
pick = op(lambda x, ids: x[ids], lambda g, out, x, ids: (tg.IndexedGrad(ids, g), None))
fused_exp = op(np.exp, lambda g, out, x: np.asarray(g) * np.asarray(out), reference=tg.exp)

# name: (with a user's op, the same from built-in ops)
FORMS = {
    "one input": (softsign, lambda x: x / (1 + x.abs())),
    "several inputs": (
        lambda x: masked_product(x, x[:, None], x > 0),
        lambda x: x * x[:, None] * (x > 0),
    ),
    "lazy": (lambda x: lazy_product(x, x.sum()), lambda x: x * x.sum()),
    "a number as input": (lambda x: lazy_product(3, x), lambda x: 3 * x),
    "saved": (ramp, tg.relu),
    "several outputs": (lambda x: math.prod(circle(x)), lambda x: x.sin() * x.cos() * (x > 1)),
    "an unused output": (lambda x: circle(x)[1], tg.cos),
    "indexed": (lambda x: pick(x, tg.tensor([2, -1, 0])), lambda x: x[[2, 2, 0]]),
    "a reference": (fused_exp, tg.exp),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_at_three_orders(name):
    values, (mine, built_in) = [0.5, -1.0, 2.0], FORMS[name]
    ours, expected = (derivatives(tg, lambda x, f=f: f(x).exp(), values, 3) for f in FORMS[name])
    for a, b in zip(ours, expected, strict=True):
        assert_close(a, b, rtol=1e-9)
    x = T(values)
    assert mine(x).dtype == tg.float32
    assert_close(grad(mine(x).sum(), x)[0], grad(built_in(x).sum(), x)[0])


def test_on_arrays_an_op_just_computes():
    out = softsign([1.0, -3.0])
    assert (type(out), out.dtype, out.tolist()) == (np.ndarray, np.float32, [0.5, -0.75])


def test_a_lazy_gradient_that_is_not_needed_is_not_computed():
    x, y = T(2.0), T(3.0)
    product = op(np.multiply, lambda g, out, x, y: (g * y, lambda: pytest.fail("computed")))
    assert grad(product(x, y), x)[0].item() == grad(product(x, 3.0), x)[0].item() == 3


def test_unfused_runs_the_reference():
    with tg.unfused():
        assert fused_exp(T(1.0)).grad_fn.name == "exp"
    assert fused_exp(T(1.0)).grad_fn.name == "Mine"


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "rule, message",
    [
        (lambda g: (g, g), "2 gradients for 1 inputs"),
        (lambda g: None, "None for input 0"),
        (lambda g: g.T, r"shape \(3, 2\) for input 0, whose shape is \(2, 3\)"),
        (lambda g: g[0], r"shape \(3,\)"),
        (lambda g: 1.0, r"shape \(\)"),
        (lambda g: np.stack([g] * 4), r"shape \(4, 2, 3\)"),
        (lambda g: tg.IndexedGrad(0, g), r"values of shape \(2, 3\).*\(3,\)"),
        (lambda g: tg.IndexedGrad(0, 1.0), r"values of shape \(\).*\(3,\)"),
    ],
)
def test_a_wrong_return_names_the_op_and_its_line(rule, message, create_graph):
    y = op(np.copy, lambda g, out, x: rule(g))(tg.ones(2, 3, requires_grad=True))
    where = r"Mine at .*test_user_ops.py:\d+: backward returned "
    with pytest.raises(RuntimeError, match=where + message):
        y.sum().backward(create_graph=create_graph)


def test_a_missing_method_or_return_names_the_op():
    with pytest.raises(TypeError, match="Mine: forward must return an array"):
        op(lambda x: None, None)(T(1.0))
    with pytest.raises(NotImplementedError, match="Half has no backward"):
        type("Half", (tg.Op,), {"forward": lambda self, x: x / 2})()(T(1.0)).backward()


def test_a_rule_cannot_spoil_a_gradient_that_it_shares():
    def relu_rule(g, out, x):
        g[x < 0] = 0
        return g

    x = T([-1.0, 1.0])
    loss = ((x + op(lambda x: np.maximum(x, 0), relu_rule)(x)) * 2).sum()
    with pytest.raises(ValueError, match=r"Mine at .*test_user_ops.*read-only"):
        loss.backward()


def into_a_buffer(x):
    buffer = np.zeros(1)
    buffer[0] = x[0]
    return np.exp(buffer)


@pytest.mark.parametrize(
    "exp",
    [
        np.vectorize(math.exp),
        lambda x: np.cbrt(np.exp(3 * x)),
        lambda x: np.exp(np.asarray(x)),
        lambda x: math.exp(x[0]),
        lambda x: math.exp(x.item()),
        lambda x: np.exp(x.tolist()),
        into_a_buffer,
    ],
)
def test_a_rule_that_leaves_numpy_works_at_first_order_only(exp):
    mine = op(np.exp, lambda g, out, x: g * exp(x))
    x = T([1.0])
    assert_close(grad(mine(x), x)[0], [math.e])
    with pytest.raises(RuntimeError, match=r"Mine at .* has no second derivative"):
        grad(mine(x), x, create_graph=True)
    with pytest.warns(UserWarning, match="off the graph"):
        assert float(x) == 1


@pytest.mark.parametrize(
    "stash, fetch",
    [
        (lambda x: x, lambda kept: kept),
        (lambda x: [(x.T,)], lambda kept: kept[0][0]),
        (lambda x: {"x": x}, lambda kept: kept["x"]),
        (lambda x: np.lib.stride_tricks.sliding_window_view(x, 1), lambda kept: kept[:, 0]),
    ],
)
def test_a_write_is_seen_in_intermediates(stash, fetch):
    square = op(lambda x: tg.Saved(x * x, kept=stash(x)), lambda g, y, x, kept: 2 * g * fetch(kept))
    x = T([3.0])
    y = square(x)
    assert grad(y, x, retain_graph=True)[0].item() == 6
    x.data += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_an_index_changed_between_two_orders_does_not_leak_in():
    x, ids = T([1.0, 2.0]), tg.tensor([1])
    (first,) = grad(pick(x, ids) ** 2, x, create_graph=True)
    seed = T([1.0])
    (pulled,) = grad(pick(x, ids), x, seed, create_graph=True)
    ids.zero_()
    assert grad(pulled, seed, tg.tensor([10.0, 20.0]))[0].item() == 20
    with pytest.raises(RuntimeError, match="changed in place"):
        first.sum().backward()


def test_a_rule_can_run_a_backward_pass_of_its_own():
    @tg.enable_grad()
    def recompute(g, out, x):
        x = T(x)
        return grad(x.sin(), x, tg.tensor(g))[0]

    x = T([1.0, 2.0])
    (op(np.sin, recompute)(x) * x).sum().backward()
    assert_close(x.grad, x.cos() * x + x.sin())


def test_a_rule_indexes_with_one_id_as_it_does_with_many():
    table = np.array([[1.0, 2.0], [3.0, 4.0]])
    scale = op(lambda x, ids: x * table[ids][0], lambda g, y, x, ids: (g * table[ids][0], None))
    x = T([1.0, 1.0])
    (found,) = grad(scale(x, tg.tensor([1])).sum(), x, create_graph=True)
    assert found.tolist() == [3, 4]
