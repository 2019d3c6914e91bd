"""Uniform, Beta and Independent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import tinygrad_edu as tg
from tinygrad_edu.distributions import Beta, Independent, Normal, Uniform

MAKERS = {
    "uniform": lambda d, a, b: d.Uniform(-a, b + 1),
    "beta": lambda d, a, b: d.Beta(a, b),
    "independent": lambda d, a, b: d.Independent(d.Beta(a, b), 1),
    "no axes": lambda d, a, b: d.Independent(d.Normal(a, b), 0),
}


@pytest.mark.oracle
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_values_and_two_derivatives_are_pytorchs(torch, make):
    def results(lib):
        x = lib.tensor(np.array([[0.3, 1, 40], [2, 0.7, 5], [0.1, 0.5, 0.9]]), requires_grad=True)
        p, q = (make(lib.distributions, x[:2] * k, x[1] * k) for k in (1, 2))
        found = [p.mean, p.variance, p.stddev, p.entropy(), p.log_prob(x[2])]
        found.append(lib.distributions.kl_divergence(p, q))
        (first,) = lib.autograd.grad(sum(y.sum() for y in found), x, create_graph=True)
        found += [first, lib.autograd.grad(first.sum(), x)[0]]
        shapes = p.batch_shape, p.event_shape, p.sample((4,)).shape, p.rsample().shape
        return [y.detach().numpy() for y in found], list(map(tuple, shapes))

    (ours, our_shapes), (theirs, their_shapes) = results(tg), results(torch)
    assert our_shapes == their_shapes
    for y, expected in zip(ours, theirs):
        assert_allclose(y, expected, 1e-6, 1e-7, strict=True)  # PyTorch's trigamma has 9 digits


CONCENTRATIONS = [(0.1, 0.4), (0.5, 30), (1, 1), (2, 5), (3000, 1e4)]


@pytest.mark.parametrize(("a", "b"), CONCENTRATIONS)
def test_beta_samples_have_the_distribution(a, b):
    samples = Beta(np.array(a, float), b).sample((20_000,)).numpy()
    assert stats.kstest(samples, stats.beta(a, b).cdf).pvalue > 0.001


@pytest.mark.parametrize(("a", "b"), CONCENTRATIONS)
def test_a_beta_sample_has_the_derivatives_of_its_quantile(a, b):
    first, second = (tg.tensor(np.full(50, x, float), requires_grad=True) for x in (a, b))
    x = Beta(first, second).rsample()
    da, db = tg.autograd.grad(x.log().sum(), (first, second), create_graph=True)
    (dada,) = tg.autograd.grad(da.sum(), first)
    level, h = special.betainc(a, b, x.detach().numpy()), 1e-3

    def moved(by_a, by_b):
        return np.log(special.betaincinv(a * (1 + by_a), b * (1 + by_b), level))

    assert_allclose(da.detach() * a, (moved(h, 0) - moved(-h, 0)) / (2 * h), 1e-4, 1e-8)
    assert_allclose(db.detach() * b, (moved(0, h) - moved(0, -h)) / (2 * h), 1e-4, 1e-8)
    assert_allclose(dada * a**2, (moved(h, 0) - 2 * moved(0, 0) + moved(-h, 0)) / h**2, 1e-3, 1e-5)


def test_samples_under_transforms_give_the_gradient_of_the_mean():
    def draw(a):
        return Beta(a, 3).rsample() + Uniform(0, a).rsample()

    a, expected = tg.full((4000,), 2.0), 3 / 25 + 1 / 2
    for derivative in tg.grad(draw), tg.jacfwd(draw):
        found = tg.vmap(derivative, randomness="different")(a)
        assert found.dtype == tg.float32 and abs(found.mean() - expected) < 0.02


def test_extreme_concentrations_and_the_ends_of_the_interval():
    a = tg.tensor([1e-3, 1e-3, 1e7], requires_grad=True)
    beta = Beta(a, tg.tensor([1e-3, 1e3, 1e7]))
    samples = beta.rsample((200,))
    samples.sum().backward()
    assert beta.log_prob(samples).isfinite().all() and a.grad.isfinite().all()
    assert_allclose(beta.log_prob(0.5)[2].item(), stats.beta(1e7, 1e7).logpdf(0.5), 1e-6)
    assert_allclose(Beta([1, 2], 1).log_prob([[0], [1]]), [[0, -np.inf], [0, np.log(2)]], 1e-6)
    assert Uniform(0, 1).log_prob([0, 1]).tolist() == [0, -np.inf]
    assert tg.distributions.kl_divergence(Uniform(0, 2), Uniform(0, 1)) == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Uniform(1, 1), "below its high"),
        (lambda: Uniform(0, 1).log_prob(2), "from low to high"),
        (lambda: Beta(0, 1), "above 0"),
        (lambda: Beta(1, 1).log_prob(-1), "between 0 and 1"),
        (lambda: Independent(Normal(0, 1), 1), "expected 0 to 0 axes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
