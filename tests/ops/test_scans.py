"""`scan` and `associative_scan` agree with JAX's, under every transform."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu.engine.errors import ShapeError
from tinygrad_edu.engine.trees import leaves


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


def rnn(scans, numpy, x, reverse):
    def step(carry, inputs):
        h = numpy.tanh(carry["h"] * inputs[0] + inputs[1])
        return {"h": h, "total": carry["total"] + h.sum()}, (h, None, carry["total"])

    init = {"h": x[0], "total": 0.0}
    carry, (hs, _, totals) = scans.scan(step, init, (x, x**2), reverse=reverse)
    return hs * carry["total"] + totals[:, None]


def linear_recurrence(scans, numpy, x, reverse):
    def combine(early, late):
        return early[0] * late[0], early[1] * late[0] + late[1]

    gates, hs = scans.associative_scan(combine, (numpy.sin(x.T), x.T), reverse, axis=1)
    return (gates + hs).T


def matrix_products(scans, numpy, x, reverse):
    matrices = numpy.sin(x[:, :, None] * x[:, None, :] + x[:, None, :])
    return scans.associative_scan(numpy.matmul, matrices, reverse)[:, 0]


PROGRAMS = rnn, linear_recurrence, matrix_products


@pytest.mark.oracle
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("length", "reverse"), [(1, False), (6, True), (7, False)])
def test_values_and_transforms_are_those_of_jax(jax, program, length, reverse):
    def results(library, scans, numpy, x, v):
        def f(x):
            return program(scans, numpy, x, reverse)

        gradient = library.grad(lambda x: (library.checkpoint(f)(x) ** 2).sum())
        return library.jvp(f, (x,), (v,)), library.jvp(gradient, (x,), (v,))

    xs, vs = np.random.default_rng(0).normal(size=(2, 3, length, 2))
    expected = jax.jit(jax.vmap(lambda x, v: results(jax, jax.lax, jax.numpy, x, v)))(xs, vs)
    found = tg.vmap(lambda x, v: results(tg, tg, np, x, v))(xs, vs)
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        assert_allclose(ours, theirs, 1e-9, 1e-12)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_replays_it_and_float32_stays(program):
    def f(x):
        return program(tg, np, x, False)

    gradient = tg.grad(lambda x: f(x).sum())
    replayed = tg.program(gradient)
    for _ in range(4):
        x = tg.randn(5, 2, requires_grad=True)
        (y := f(x)).sum().backward()
        assert isinstance(y, tg.Tensor) and y.dtype == tg.float32
        assert_allclose(replayed(x.detach()), x.grad, 1e-4, 1e-5)


@pytest.mark.parametrize("length", [*range(12), 1000])
def test_the_parallel_scan_does_linear_work_in_few_calls(length):
    sizes = []

    def add(a, b):
        sizes.append(len(a))
        return a + b

    x = tg.arange(length)
    assert tg.equal(tg.associative_scan(add, x), x.cumsum(0))
    assert sum(sizes) <= 2 * length and len(sizes) <= 2 * length.bit_length()


def test_a_scan_without_inputs_or_without_steps():
    carry, ys = tg.scan(lambda c, _: (2 * c, c), tg.ones(()), length=3)
    assert (carry.item(), ys.tolist()) == (8, [1, 2, 4])
    carry, ys = tg.scan(lambda c, x: (c + 1, x * c), tg.ones(()), tg.ones(0, 4))
    assert (carry.item(), ys.shape) == (1, (0, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.scan(lambda c, x: (c, x), 0), "one number of steps"),
        (lambda: tg.scan(lambda c, x: (c, x), 0, tg.ones(2), 3), "one number of steps"),
        (lambda: tg.scan(lambda c, x: (c, x), 0, [1, 2]), "join it with tensor"),
        (lambda: tg.scan(lambda c, x: c + x, tg.ones(2), tg.ones(3, 2)), "must return a pair"),
        (lambda: tg.scan(lambda c, x: (c + x, x), 0, tg.ones(3, 2)), "carry of shape"),
        (lambda: tg.associative_scan(tg.add, (tg.ones(2), tg.ones(3))), "of one size"),
        (lambda: tg.associative_scan(tg.dot, tg.ones(4)), "must return the same"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((ShapeError, TypeError), match=message):
        call()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logcumsumexp_of_huge_and_masked_values(dtype):
    x = tg.tensor(np.array([-np.inf, -np.inf, -1e30, 0, 0, -np.inf, 1e30], dtype))
    y = x.requires_grad_().logcumsumexp(0)
    assert_allclose(y.detach(), np.logaddexp.accumulate(x.detach().numpy()), 1e-6)
    (gradient,) = tg.autograd.grad(y[2:].sum(), x, create_graph=True)
    assert_allclose(gradient.detach(), [0, 0, 1, 2, 1, 0, 1], 1e-6)
    assert_allclose(tg.autograd.grad(gradient[3], x)[0], [0, 0, 0, 0.5, -0.5, 0, 0], 1e-6)
