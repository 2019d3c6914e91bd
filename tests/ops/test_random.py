"""The ops that draw: their distributions, and one result for one seed."""

import numpy as np
import pytest

import tinygrad_edu as tg


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_zeroes_a_share_and_scales_the_rest(p):
    x = tg.ones(201, 199, requires_grad=True)
    y = tg.dropout(x, p, True)
    y.sum().backward()
    np.testing.assert_allclose(np.unique(y.numpy()), np.float32([0, 1 / (1 - p)]), strict=True)
    assert (y == 0).float().mean().item() == pytest.approx(p, abs=0.01)
    assert x.grad.tolist() == y.tolist()


def test_attention_drops_weights_and_not_outputs():
    queries, keys = tg.zeros(4000, 1), tg.zeros(2, 1)
    out = tg.scaled_dot_product_attention(queries, keys, tg.ones(2, 1), dropout_p=0.5)
    shares = np.bincount(out.long().numpy().ravel()) / 4000
    np.testing.assert_allclose(shares, [0.25, 0.5, 0.25], atol=0.03)


def test_multinomial_follows_the_weights():
    draws = tg.tensor([[1.0, 0, 3], [0, 5, 0]]).multinomial(4000, replacement=True)
    assert (draws.shape, draws.dtype) == ((2, 4000), tg.int64)
    shares = tg.one_hot(draws, 3).float().mean(1).numpy()
    np.testing.assert_allclose(shares, [[0.25, 0, 0.75], [0, 1, 0]], rtol=0.1)


def test_multinomial_without_replacement_draws_in_turn():
    draws = tg.multinomial(tg.tensor([1.0, 0, 3]).expand(1000, 3), 2).tolist()
    assert draws.count([2, 0]) + draws.count([0, 2]) == 1000
    assert draws.count([2, 0]) == pytest.approx(750, abs=50)


@pytest.mark.parametrize("draw", [tg.nn.functional.dropout, lambda x: tg.multinomial(x, 20)])
def test_one_seed_gives_one_result(draw):
    def seeded(seed):
        tg.manual_seed(seed)
        return draw(tg.ones(50)).tolist()

    assert seeded(1) == seeded(1) != seeded(2)
