import inspect

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def assert_same_distribution(ours, theirs):
    """Quantiles tell a wrong scale or centre, and a uniform draw from a normal one."""
    ours, theirs, levels = ours.numpy(), theirs.detach().numpy(), [0.02, 0.25, 0.5, 0.75, 0.98]
    noise = 12 * theirs.std() / np.sqrt(theirs.size)
    np.testing.assert_allclose(np.quantile(ours, levels), np.quantile(theirs, levels), atol=noise)


@pytest.mark.parametrize(
    "name, args",
    [
        ("uniform_", ()),
        ("uniform_", (-3, 2)),
        ("normal_", ()),
        ("normal_", (1, 0.1)),
        ("constant_", (2.5,)),
        ("zeros_", ()),
        ("ones_", ()),
        ("xavier_uniform_", ()),
        ("xavier_normal_", (2,)),
        ("kaiming_uniform_", ()),
        ("kaiming_uniform_", (5**0.5,)),
        ("kaiming_normal_", (0, "fan_out", "tanh")),
        ("orthogonal_", (3,)),
    ],
)
def test_an_initialiser_draws_as_pytorchs_does(torch, name, args):
    torch.manual_seed(0)
    weight = nn.Parameter(tg.full((300, 50, 3), 9.0))
    assert getattr(nn.init, name)(weight, *args) is weight
    assert weight.is_leaf and weight.requires_grad and weight.dtype == tg.float32
    assert_same_distribution(weight, getattr(torch.nn.init, name)(torch.empty(300, 50, 3), *args))


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Linear(50, 2000),
        lambda nn: nn.Embedding(200, 100),
        lambda nn: nn.LayerNorm(8),
        lambda nn: nn.GRUCell(20, 200),
        lambda nn: nn.LSTM(20, 100, 2, bidirectional=True),
        lambda nn: nn.MultiheadAttention(128, 2),
        lambda nn: nn.MultiheadAttention(128, 2, kdim=30, vdim=400),
        lambda nn: nn.TransformerDecoderLayer(128, 2, 256),
        lambda nn: nn.Transformer(128, 2, 1, 1, 256, batch_first=True),
    ],
)
def test_a_layer_starts_as_pytorchs_does(torch, build):
    torch.manual_seed(0)
    for ours, theirs in zip(build(nn).parameters(), build(torch.nn).parameters(), strict=True):
        assert ours.dtype == tg.float32
        assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (4, 2, 2)])
def test_orthogonal(shape):
    matrix = nn.init.orthogonal_(tg.zeros(shape), gain=2).flatten(1).numpy()
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_orthogonal_favours_no_sign():
    corners = [nn.init.orthogonal_(tg.zeros(2, 2))[0, 0].item() for _ in range(200)]
    assert abs(np.mean(corners)) < 0.2


def test_gains(torch):
    names = ["linear", "conv2d", "conv_transpose1d", "sigmoid", "tanh", "relu", "selu"]
    for args in [*zip(names), ("leaky_relu",), ("leaky_relu", 0.2)]:
        assert nn.init.calculate_gain(*args) == pytest.approx(torch.nn.init.calculate_gain(*args))


def test_one_seed_gives_one_model():
    def weights(seed):
        tg.manual_seed(seed)
        return nn.Linear(2, 2).weight.tolist()

    assert weights(1) == weights(1) != weights(2)


def test_errors():
    with pytest.raises(ValueError, match=r"2 or more axes, but got shape \(3,\)"):
        nn.init.xavier_uniform_(tg.zeros(3))
    with pytest.raises(ValueError, match="'fan_in' or 'fan_out'"):
        nn.init.kaiming_normal_(tg.zeros(3, 3), mode="fan")
    with pytest.raises(ValueError, match="no gain is known for 'swish'"):
        nn.init.calculate_gain("swish")


@pytest.mark.parametrize("name", [n for n in nn.init.__all__ if n.endswith(("rm_", "al_"))])
def test_a_generator_replaces_the_shared_stream(torch, name):
    function, before = getattr(nn.init, name), tg.get_rng_state()
    a, b, c = (function(tg.empty(3, 4), generator=tg.Generator().manual_seed(s)) for s in (1, 1, 2))
    assert tg.equal(a, b) and not tg.equal(a, c) and tg.equal(before, tg.get_rng_state())
    theirs = inspect.signature(getattr(torch.nn.init, name))
    assert list(inspect.signature(function).parameters) == list(theirs.parameters)
