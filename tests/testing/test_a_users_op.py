"""An op from a user's own file works with the whole library, which knows nothing of it."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn, optim
from tinygrad_edu.engine.op import REGISTRY
from tinygrad_edu.study import explain
from tinygrad_edu.testing import check_op, find_wrong_gradient


class SignedRoot(tg.Op):
    """y = sign(x) √|x|, so dy/dx = 1 / (2 √|x|)."""

    def forward(self, x):
        return np.sign(x) * np.sqrt(np.abs(x))

    def backward(self, grad, out, x):
        return grad / (2 * np.abs(out))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(2, 8), nn.Linear(8, 1)

    def forward(self, x):
        return self.last(SignedRoot()(self.first(x)))


def test_it_passes_the_checks():
    assert check_op(SignedRoot).order == 2 and SignedRoot not in REGISTRY
    assert find_wrong_gradient(Network(), tg.randn(4, 2)) == []


def test_layers_around_it_learn():
    model, x = Network(), tg.randn(32, 2)
    optimizer, losses = optim.Adam(model.first.parameters(), lr=0.03), []
    for _ in range(60):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x[:, :1] / 2)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 3


def test_higher_derivatives():
    third = tg.grad(tg.grad(tg.grad(SignedRoot())))
    assert third(4.0) == pytest.approx(3 / 8 * 4**-2.5)


def test_explain_shows_its_formula():
    text = str(explain(SignedRoot()(tg.tensor([4.0], requires_grad=True)).sum()))
    assert "SignedRoot" in text and "∂y/∂x = 1 / (2 √|x|)" in text and "0.25" in text


def test_profile_counts_it():
    with tg.profile() as profile:
        Network()(tg.randn(4, 2)).sum().backward()
    cost = profile.ops["SignedRoot"]
    assert cost.calls == 1 and cost.backward_seconds > 0


def test_detect_anomaly_names_it_and_its_line():
    with (
        pytest.raises(FloatingPointError, match=r"(?s)SignedRoot.*test_a_users_op.py:\d+"),
        tg.detect_anomaly(),
    ):
        SignedRoot()(tg.zeros(2, requires_grad=True)).sum().backward()
