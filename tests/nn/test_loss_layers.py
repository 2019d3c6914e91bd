"""The loss layers give PyTorch's values and gradients."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

from .conftest import normal


@pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    "name, options",
    [
        ("L1Loss", {}),
        ("HuberLoss", {"delta": 0.3}),
        ("SmoothL1Loss", {"beta": 0.3}),
        ("SmoothL1Loss", {"beta": 0.0}),
        ("BCELoss", {}),
        ("KLDivLoss", {}),
        ("KLDivLoss", {"log_target": True}),
    ],
    ids=str,
)
def test_a_loss_equals_pytorchs(compare, name, options, reduction):
    x, y = normal(2, 4, 3) % 1
    compare(lambda nn: getattr(nn, name)(reduction=reduction, **options), x, y)


def test_a_losss_weight_is_a_buffer():
    loss = nn.BCELoss(tg.tensor([2.0])).double()
    assert loss.state_dict()["weight"].dtype == tg.float64
    assert loss(tg.tensor([0.5]), tg.ones(1)).item() == pytest.approx(2 * np.log(2))


def test_binary_cross_entropy_is_finite_at_0_and_1(torch):
    p, target = [0.0, 1.0, 0.0, 1.0, 1e-30], [0.0, 1.0, 1.0, 0.0, 1.0]
    expected = torch.nn.BCELoss(reduction="none")(torch.tensor(p), torch.tensor(target))
    p = tg.tensor(p, requires_grad=True)
    losses = F.binary_cross_entropy(p, tg.tensor(target), reduction="none")
    losses.sum().backward()
    assert losses.tolist() == pytest.approx(expected.tolist())
    assert p.grad.isfinite().all()
