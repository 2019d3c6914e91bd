import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.distributions import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    Normal,
    kl_divergence,
)

from .ops import oracle


@pytest.mark.parametrize(
    "call",
    [
        "D.Normal(x, y[0].exp()).log_prob(y)",
        "D.Normal(0, 2).log_prob(y)",
        "D.Normal(x, 2).entropy()",
        "D.Normal(x, y.exp()).variance",
        "D.kl_divergence(D.Normal(x, y.exp()), D.Normal(1.0, x[0].exp()))",
        "D.Categorical(x.exp()).log_prob(tg.tensor([2, 0]))",
        "D.Categorical(logits=x).log_prob(tg.tensor([[2.0], [0.0], [1.0]]))",
        "D.Categorical(logits=x[0]).log_prob(tg.tensor(1))",
        "D.Categorical(x.relu() + tg.tensor([1, 0, 0])).entropy()",
        "D.Categorical(logits=x.detach() + tg.tensor([0, -inf, 0])).entropy()",
        "D.Categorical(logits=x).probs",
        "D.kl_divergence(D.Categorical(logits=x), D.Categorical(y[0].exp()))",
        "D.kl_divergence(D.Categorical(tg.tensor([0.0, 1, 1])), D.Categorical(logits=x))",
        "D.kl_divergence(D.Categorical(logits=x.detach()), D.Categorical(tg.tensor([0.0, 1, 1])))",
        "D.Bernoulli(x.sigmoid()).log_prob((y > 0).float())",
        "D.Bernoulli(logits=x[0]).log_prob((y > 0).float())",
        "D.Bernoulli(logits=x).entropy()",
        "D.Bernoulli(0.3).entropy()",
        "D.MultivariateNormal(x[0], y.T @ y + tg.eye(3)).log_prob(y)",
        "D.MultivariateNormal(x, precision_matrix=y.T @ y + tg.eye(3)).log_prob(y[:, None])",
        "D.MultivariateNormal(x[0], scale_tril=(y[:, None] * y[..., None]).exp().tril()).entropy()",
        "D.MultivariateNormal(x, y.T @ y + tg.eye(3)).precision_matrix",
        "D.MultivariateNormal(x, y.T @ y + tg.eye(3)).covariance_matrix",
        "D.MultivariateNormal(x, y.T @ y + tg.eye(3)).stddev",
        "D.kl_divergence(D.MultivariateNormal(x, y.T @ y + tg.eye(3)),"
        " D.MultivariateNormal(y[0], x.T @ x + tg.eye(3)))",
    ],
)
def test_equals_pytorchs(torch, call):
    arrays = {name: tg.randn(2, 3).numpy() for name in "xy"}
    assert oracle.compare(torch, call.replace("D.", "tg.distributions."), arrays)


def test_a_masked_class_leaves_the_entropys_gradient_finite():
    masked, plain = (tg.tensor(x, requires_grad=True) for x in ([1, 2, -np.inf], [1.0, 2.0]))
    for logits in (masked, plain):
        (Categorical(logits=logits).entropy() * 5).backward()
    assert masked.grad.tolist() == pytest.approx([*plain.grad.tolist(), 0])


def test_an_integer_mean_does_not_round_the_scale():
    normal = Normal(tg.tensor(0), 1.5)
    assert (normal.scale.item(), normal.sample().dtype) == (1.5, tg.float32)


def test_normal_samples_and_their_gradients():
    loc, scale = tg.tensor([0.0, 5.0], requires_grad=True), tg.tensor(2.0, requires_grad=True)
    assert not Normal(loc, scale).sample().requires_grad
    draws = Normal(loc, scale).rsample((10_000,))
    assert draws.mean(0).tolist() == pytest.approx([0, 5], abs=0.06)
    assert draws.std(0).tolist() == pytest.approx([2, 2], abs=0.06)
    (draws**2).mean(0).sum().backward()  # of loc² + scale², twice
    assert [*loc.grad.tolist(), scale.grad.item()] == pytest.approx([0, 10, 8], abs=0.3)


def test_multivariate_samples_and_their_gradients():
    covariance = tg.tensor([[2.0, -1.0], [-1.0, 1.0]], requires_grad=True)
    draws = MultivariateNormal(tg.tensor([0.0, 5.0]), covariance).rsample((20_000,))
    np.testing.assert_allclose(draws.mean(0).numpy(), [0, 5], atol=0.05)
    np.testing.assert_allclose(np.cov(draws.numpy().T), covariance.numpy(), atol=0.06)
    draws.sum(1).var().backward()  # which is the sum of the covariance's elements
    np.testing.assert_allclose(covariance.grad.numpy(), np.ones((2, 2)), atol=0.06)


def test_discrete_samples_have_the_right_frequencies():
    probs = tg.tensor([[0.2, 0.0, 0.8], [0.5, 0.4, 0.1]])
    ids, flips = Categorical(probs).sample((10_000,)), Bernoulli(probs).sample((10_000,))
    assert (ids.dtype, flips.dtype) == (tg.int64, tg.float32)
    for found in (tg.one_hot(ids, 3).float().mean(0), flips.mean(0)):
        np.testing.assert_allclose(found.numpy(), probs.numpy(), rtol=0.1)
    assert Categorical(probs[0]).sample().shape == ()


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: Normal(0, 0), ValueError, "scale above 0"),
        (lambda: MultivariateNormal(tg.ones(2)), ValueError, "give one of"),
        (lambda: MultivariateNormal(tg.ones(2), tg.eye(3)), ValueError, r"\(2,\) and \(3, 3\)"),
        (lambda: MultivariateNormal(tg.ones(2), tg.ones(2, 2).tril()), ValueError, "symmetric"),
        (lambda: MultivariateNormal(tg.ones(2), -tg.eye(2)), ValueError, "positive definite"),
        (lambda: MultivariateNormal(tg.ones(2), scale_tril=tg.ones(2, 2)), ValueError, "lower"),
        (lambda: Categorical(), ValueError, "either probs or logits"),
        (lambda: Categorical(tg.tensor([2.0, -1.0])), ValueError, "negative"),
        (lambda: Categorical(logits=tg.tensor([np.nan, 0.0])), ValueError, "NaN"),
        (lambda: Categorical(tg.ones(2)).log_prob(tg.tensor(-1)), IndexError, "-1 is out of range"),
        (lambda: Categorical(tg.ones(2)).rsample(), NotImplementedError, "no rsample"),
        (lambda: Bernoulli(1.5), ValueError, "between 0 and 1"),
        (lambda: kl_divergence(Normal(0, 1), Bernoulli(1)), NotImplementedError, "Bernoulli"),
    ],
)
def test_mistakes_are_named(act, error, message):
    with pytest.raises(error, match=message):
        act()


def test_multinomial_has_pytorchs_density_entropy_and_gradients(torch):
    found = []
    for library in (tg, torch):
        weights = library.tensor([[1.0, 2, 3], [4, 1, 1]], dtype=library.float64).requires_grad_()
        dice = library.distributions.Multinomial(5, weights)
        counts = library.tensor([[[2.0, 0, 3]], [[1, 1, 1]]], dtype=library.float64)
        values = dice.log_prob(counts), dice.entropy(), dice.mean, dice.variance
        sum(value.square().sum() for value in values).backward()
        found.append([value.detach().numpy() for value in (*values, weights.grad)])
    for ours, theirs in zip(*found):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_multinomial_counts_its_draws():
    dice = tg.distributions.Multinomial(10, tg.tensor([[1.0, 3, 0], [1, 1, 2]]))
    counts = dice.sample((2000,))
    assert (counts.shape, counts.dtype) == ((2000, 2, 3), tg.float32)
    assert counts.sum(-1).eq(10).all() and dice.log_prob(counts).isfinite().all()
    assert tg.allclose(counts.mean(0), dice.mean, atol=0.15)
    assert tg.allclose(counts.var(0), dice.variance, atol=0.3)


def test_gumbel_softmax_is_distributed_as_pytorchs_and_hard_keeps_the_gradient(torch):
    def draw(library, hard):
        library.manual_seed(0)
        logits = library.tensor([[0.0], [1.0], [-1.0]], requires_grad=True)
        out = library.nn.functional.gumbel_softmax(logits.expand(3, 20000), 0.5, hard, dim=0)
        out[0].mean().backward()
        return out.detach().numpy(), logits.grad.numpy()

    for hard in (False, True):
        (ours, our_grad), (theirs, their_grad) = draw(tg, hard), draw(torch, hard)
        assert ours.dtype == theirs.dtype and (set(ours.flat) == {0, 1}) == hard
        np.testing.assert_allclose((ours**2).mean(1), (theirs**2).mean(1), atol=0.02)
        np.testing.assert_allclose(our_grad, their_grad, atol=0.01)


def test_multinomial_stays_accurate_for_many_draws():
    coins = tg.distributions.Multinomial(10000, tg.ones(2))
    variance = 2500  # of a count, which is nearly normal
    assert coins.entropy().item() == pytest.approx(np.log(2 * np.pi * np.e * variance) / 2, 1e-4)
    peak = coins.log_prob(tg.tensor([5000, 5000])).item()
    assert peak == pytest.approx(-np.log(2 * np.pi * variance) / 2, 1e-4)


BIG = 1.7e9 + 5  # float32 cannot hold it


@pytest.mark.parametrize(
    "log_prob",
    [
        lambda a: Normal(a, 1.0).log_prob(a),
        lambda a: Normal(a[0], 1).log_prob(BIG),
        lambda a: Normal(BIG, 1.0).log_prob(a),
        lambda a: Normal([BIG], tg.ones(1)).log_prob(tg.tensor(a)),
        lambda a: Normal(a, tg.ones(1)).log_prob([BIG]),
        lambda a: MultivariateNormal(a, [[1.0]]).log_prob(a),
    ],
)
def test_float64_does_not_pass_through_float32(log_prob):
    assert log_prob(np.array([BIG])).item() == pytest.approx(-np.log(2 * np.pi) / 2, rel=1e-14)


def test_arrays_keep_their_dtype_and_numbers_take_the_default():
    p = np.array([1e-10, 1 - 1e-10])
    assert Bernoulli(p).log_prob(tg.ones(2)).tolist() == pytest.approx(np.log(p), rel=1e-5)
    assert Categorical(p).probs.tolist() == pytest.approx(p, rel=1e-14)
    assert Normal(p, 1).sample().dtype == tg.float64
    assert Normal(0, 1).sample().dtype == Bernoulli(0.5).sample().dtype == tg.float32
    assert Normal(tg.zeros(2), np.sqrt(2.0)).sample().dtype == tg.float32
    assert kl_divergence(Normal(BIG, 1), Normal(np.array(BIG), 1)).item() == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda w: Normal(w, 1.0),
        lambda w: Normal(tg.zeros(3, 1), w),
        lambda w: Normal(w, np.ones((3, 1))),
        lambda w: MultivariateNormal(w, tg.eye(1).expand(3, 1, 1)),
        lambda w: Bernoulli(logits=w),
    ],
)
def test_a_distribution_made_once_serves_every_training_step(make):
    w, y = tg.nn.Parameter(tg.full([1], 0.5)), tg.ones(1)
    once = make(w)
    for _ in range(3):
        (expected,) = tg.autograd.grad(make(w).log_prob(y).sum(), w)
        w.grad = None
        once.log_prob(y).sum().backward()
        assert tg.equal(w.grad, expected)
        w.data.add_(0.25)


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [
        ({"logits": [0.0, 0]}, {"logits": [0.0, -120]}, 60 - np.log(2)),
        ({"logits": [0.0, -120]}, {"logits": [0.0, 0]}, np.log(2)),
        ({"logits": [0.0, -120]}, {"logits": [0.0, -np.inf]}, np.inf),
        ({"logits": [0.0, -np.inf]}, {"logits": [0.0, -np.inf]}, 0),
        ({"probs": [0.5, 0.5]}, {"probs": [1, 1e-20]}, 10 * np.log(10) - np.log(2)),
        ({"probs": [0.5, 0.5]}, {"probs": [1.0, 0]}, np.inf),
        ({"probs": [1.0, 0]}, {"probs": [0.5, 0.5]}, np.log(2)),
    ],
)
def test_kl_is_infinite_only_if_q_rules_out_a_class_of_p(p, q, expected):
    p, q = ({key: tg.tensor(x, requires_grad=True) for key, x in d.items()} for d in (p, q))
    found = kl_divergence(Categorical(**p), Categorical(**q))
    assert found.item() == pytest.approx(expected, rel=1e-6)
    found.backward()
    assert all(x.grad.isfinite().all() for x in (*p.values(), *q.values()))
