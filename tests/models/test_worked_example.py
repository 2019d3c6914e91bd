"""The expected figures were computed with PyTorch 2.13 in float64."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.models import WorkedRNN
from tinygrad_edu.nn import functional as F


def assert_figures(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, atol=1e-6, rtol=0)


def test_one_step():
    model = WorkedRNN()
    step = model.step(tg.tensor([0.1, 0.2, 0.3], dtype=tg.float64), "a", "a")
    step.loss.backward()
    assert_figures(step.h, [0.551128, 0.646929, 0.725897])
    assert_figures(step.a, [0.394371, 0.938287])
    assert_figures(step.o, [0.367277, 0.632723])
    assert_figures(step.loss, 1.001639)
    assert_figures(model.U.grad, [[0.176215, 0], [0.183959, 0], [0, 0]])
    assert_figures(
        model.W.grad, [[0.017622, 0.035243, 0.052865], [0.018396, 0.036792, 0.055188], [0, 0, 0]]
    )
    assert_figures(model.V.grad, np.outer([-1, 1], [0.348711, 0.409327, 0.459292]))


def test_the_whole_word():
    model = WorkedRNN()
    steps = model.steps("abba", "bbaa")
    assert_figures(tg.stack([s.loss for s in steps]), [0.491938, 0.477562, 0.971086, 1.098222])
    assert_figures(steps[-1].h, [0.720663, 0.808594, 0.856683])
    loss = model()
    loss.backward()
    assert_figures(loss, 3.038808)
    assert_figures(
        model.U.grad, [[0.048311, 0.382674], [-0.003855, 0.195256], [0.017153, 0.087626]]
    )
    assert_figures(
        model.W.grad,
        [
            [0.236409, 0.306449, 0.276169],
            [0.143888, 0.193391, 0.160783],
            [0.040471, 0.049031, 0.050972],
        ],
    )
    assert_figures(model.V.grad, np.outer([-1, 1], [0.415682, 0.481003, 0.460155]))


def test_the_losses_of_the_scores_that_the_post_assumes():
    scores = tg.tensor([[0.21, 1.0], [1.21, 0.5], [0.71, 0.9], [0.53, 1.22]], dtype=tg.float64)
    losses = F.cross_entropy(scores, tg.tensor([1, 1, 0, 0]), reduction="none")
    assert_figures(losses, [0.374212, 1.109879, 0.792653, 1.096515])


def test_a_word_needs_a_target_for_each_letter():
    with pytest.raises(ValueError, match="shorter"):
        WorkedRNN()("abba", "bb")
