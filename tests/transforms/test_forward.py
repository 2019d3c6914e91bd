"""Forward mode. `check_op` holds each built-in op's tangent to its rule; this is the rest."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu import nn

X, V = np.array([0.3, -1.2, 2.0]), np.array([1.0, 2.0, -0.5])


def op(forward, backward, **traits):
    return type("Mine", (tg.Op,), {"forward": forward, "backward": backward, **traits})()


def test_memory_is_flat_in_the_programs_length():
    def peak(length):
        def chain(x):
            for _ in range(length):
                x = np.sin(x) + 0.1
            return x

        tracemalloc.start()
        tg.jvp(chain, (np.ones(20_000),), (np.ones(20_000),))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(300) < 1.5 * peak(10)


def test_a_users_op_needs_only_its_rule():
    cumulative = op(
        lambda _, x: np.cumsum(x**2), lambda _, g, out, x: 2 * x * g[::-1].cumsum()[::-1]
    )
    assert_allclose(tg.jvp(cumulative, (X,), (V,))[1], np.cumsum(2 * X * V))
    assert_allclose(tg.jacfwd(cumulative)(X), np.tril(np.tile(2 * X, (3, 1))))


def test_a_rule_may_hand_its_inputs_to_scipy():
    bessel = op(lambda _, x: special.j0(x), lambda _, g, out, x: -g * special.j1(x))
    for matrix in tg.jacfwd, tg.jacobian:
        assert_allclose(matrix(bessel)(X), np.diag(-special.j1(X)))


@pytest.mark.parametrize(
    "rule",
    [
        lambda g: np.clip(g, -1, 1),
        lambda g: g / np.sqrt(np.sum(g * g)),
        lambda g: g + 1,
        lambda g: np.ones(3),
        lambda g: np.asarray(g),
        lambda g: g if g.any() else g * 0,
    ],
)
def test_a_rule_that_cannot_be_transposed_asks_for_a_tangent(rule):
    methods = lambda _, x: x * 1, lambda _, g, out, x: rule(g)
    with pytest.raises(RuntimeError, match=r"Mine at .*test_forward.py.*tangent\(self"):
        tg.jvp(op(*methods), (X,), (V,))
    assert_allclose(tg.jvp(op(*methods, tangent=lambda _, t, out, x: t), (X,), (V,))[1], V)


def test_jacobian_takes_a_rule_that_nothing_can_follow():
    opaque = op(lambda _, x: 2 * x, lambda _, g, out, x: 2 * np.array(g.tolist()))
    assert_allclose(tg.jacobian(lambda x: np.sin(opaque(x)))(X), np.diag(2 * np.cos(2 * X)))


def test_nested_calls_keep_their_tangents_apart():
    def slope(f, x):
        return tg.jvp(f, (x,), (1.0,))[1]

    assert slope(lambda x: x * slope(lambda y: x + y, x), 1.0) == 1
    assert slope(lambda x: slope(lambda y: y**3, x), 2.0) == 12


def test_writes_and_views_carry_tangents():
    def f(x):
        y = x * 2
        part = y[:2]
        part *= x[2]
        y[2] = 5
        return y

    assert_allclose(tg.jacfwd(f)(X), [[4, 0, 0.6], [0, 4, -2.4], [0, 0, 0]])


def test_leaving_the_level_raises_and_detach_stops_a_tangent():
    with pytest.raises(TypeError, match="cut it off"):
        tg.jvp(lambda x: x * float(x[0]), (X,), (V,))
    assert_allclose(tg.jvp(lambda x: x * x.detach(), (X,), (V,))[1], X * V)


def test_jvp_works_inside_no_grad_and_a_tangent_can_be_trained():
    layer, x, v = nn.Linear(3, 2), tg.tensor(X).float(), tg.tensor(V).float()
    with tg.no_grad():
        assert_allclose(tg.jvp(layer, (x,), (v,))[1], layer.weight.numpy() @ V, 1e-5)
    tg.jvp(layer, (x,), (v,))[1].sum().backward()
    assert_allclose(layer.weight.grad.numpy(), [V, V])


@pytest.mark.parametrize("has_jvp", [False, True])
def test_a_function_works_under_every_transform(has_jvp):
    class Cube(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return grad * 3 * ctx.saved_tensors[0] ** 2

        jvp = backward if has_jvp else None

    assert_allclose(tg.jacfwd(Cube.apply)(X), np.diag(3 * X**2))
    assert_allclose(tg.vmap(tg.grad(Cube.apply))(X), 3 * X**2)
    assert_allclose(tg.vmap(tg.jacfwd(tg.grad(Cube.apply)))(X), 6 * X)


def test_has_aux():
    def f(x):
        return np.sum(x**2), {"double": 2 * x, "note": "text"}

    results = [
        tg.grad(f, has_aux=True)(X),
        tg.jacobian(f, has_aux=True)(X),
        tg.jacfwd(f, has_aux=True)(X),
        tg.hessian(f, has_aux=True)(X),
        tg.value_and_grad(f, has_aux=True)(X)[0],
        tg.vjp(f, X, has_aux=True),
        tg.jvp(f, (X,), (V,), has_aux=True),
    ]
    for *_, aux in results:
        assert aux["note"] == "text" and type(aux["double"]) is np.ndarray
        assert_allclose(aux["double"], 2 * X)
    with pytest.raises(TypeError, match="must return a pair"):
        tg.grad(np.sum, has_aux=True)(X)


def test_what_no_grad_computes_is_a_constant_in_both_modes():
    def f(s):
        return s * tg.no_grad()(tg.square)(s)

    s = tg.tensor(2.0)
    for jacobian in tg.func.jacfwd, tg.func.jacrev, tg.jacfwd:
        assert jacobian(f)(s).item() == 4
    for jvp in tg.func.jvp, tg.jvp, tg.autograd.functional.jvp:
        assert jvp(f, (s,), (tg.tensor(1.0),))[1].item() == 4
