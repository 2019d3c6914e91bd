"""Activations, norms and resizing give PyTorch's results, and name a user's mistakes."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from ..ops import oracle
from .conftest import normal


@pytest.mark.parametrize(
    "layer",
    """
    LeakyReLU(); LeakyReLU(0.2); ELU(); ELU(0.5); SELU(); Mish(); LogSigmoid(); ReLU6()
    Hardtanh(); Hardtanh(0, 2); PReLU(); PReLU(4); Dropout2d(0); Dropout2d(1); Identity(3, a=4)
    Flatten(); Flatten(0, 2); Unflatten(1, (2, 2)); Unflatten(-1, (-1, 2))
    RMSNorm(6); RMSNorm((5, 6), 0.1); RMSNorm(6, elementwise_affine=False)
    GroupNorm(2, 4); GroupNorm(1, 4, 0.1, False); GroupNorm(4, 4)
    InstanceNorm2d(4); InstanceNorm2d(4, 0.1, affine=True)
    Upsample(scale_factor=2); Upsample(scale_factor=(1.7, 0.5)); Upsample((7, 4)); Upsample(11)
    Upsample(None, 2, 'bilinear'); Upsample(None, (1.7, 0.5), 'bilinear', False)
    Upsample((7, 1), mode='bilinear', align_corners=True); Upsample(3, mode='bilinear')
    Upsample(None, 1.1, 'bilinear'); Upsample(None, 1.1)
    """.strip()
    .replace("\n    ", "; ")
    .split("; "),
)
def test_a_layer_equals_pytorchs(compare, layer):
    x = normal(3, 4, 5, 6) * 3
    x[0, 0, 0] = 0, 1, -1, 2, 6, 30  # the kinks
    compare(lambda nn: eval(layer, vars(nn).copy()), x)


@pytest.mark.parametrize("args", [(), (-1, 0.1)])
def test_cosine_similarity_equals_pytorchs(compare, args):
    compare(lambda nn: nn.CosineSimilarity(*args), normal(3, 4, 5), normal(3, 4, 5))


@pytest.mark.parametrize(
    "call",
    [
        *(f"F.{name}(x * 100)" for name in ("elu", "selu", "mish", "logsigmoid", "leaky_relu")),
        "F.normalize(x)",
        "F.normalize(x, 1, -1)",
        "F.normalize(x * 0, eps=0.1)",
        "F.normalize(x, inf, (0, 2))",
        "F.cosine_similarity(x, y)",
        "F.cosine_similarity(x[:, None], y, dim=-1)",
        "F.cosine_similarity(x[..., :1], y, 2)",
        "F.rms_norm(x, (4,), y[0, 0])",
        "F.group_norm(x[..., 0], 1, y[0, :, 0])",
        "F.instance_norm(x, bias=y[0, :, 0])",
        "F.batch_norm(x, None, None, training=True)",
        "F.prelu(x[0, 0], y[0, 0, :1])",
        "F.interpolate(x, 7, mode='linear')",
        "F.interpolate(x, scale_factor=2.5)",
        "F.embedding(tg.tensor([[2, 0], [2, 1]]), x[0], -1)",
        "F.l1_loss(x, y)",
        "F.huber_loss(x, y)",
        "F.binary_cross_entropy(x.sigmoid(), y.sigmoid(), y[0].detach().abs())",
        "F.kl_div(x.log_softmax(-1), y.softmax(-1), reduction='batchmean')",
        "F.kl_div(x, y.detach().relu(), reduction='sum')",
    ],
)
def test_a_function_equals_pytorchs_in_float32(torch, call):
    assert oracle.compare(torch, call, {name: tg.randn(2, 3, 4).numpy() for name in "xy"})


def test_dropout2d_drops_whole_channels_and_only_in_training():
    layer, x = nn.Dropout2d(0.75), tg.ones(50, 40, 2, 2)
    out = layer(x).numpy()
    assert set(out.sum((2, 3)).flat) == {0, 16}
    assert np.mean(out == 0) == pytest.approx(0.75, abs=0.04)
    assert layer.eval()(x) is x


def test_a_setting_is_an_attribute():
    layer = nn.LeakyReLU(0.5)
    layer.negative_slope = 0.25
    assert layer(tg.tensor([-4.0])).tolist() == [-1]
    assert repr(layer) == "LeakyReLU(negative_slope=0.25)"


def test_trunc_normal_stays_within_its_bounds():
    values = nn.init.trunc_normal_(tg.zeros(100, 100), 1, 2, 1, 20).numpy()
    assert values.min() >= 1
    assert values.mean() == pytest.approx(1 + 2 * np.sqrt(2 / np.pi), abs=0.04)  # a half normal


X = tg.ones(2, 3, 4)


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: nn.BatchNorm1d(4)(X), ValueError, r"shape \(4,\) got an input of shape \(2, 3"),
        (lambda: nn.BatchNorm1d(1, affine=False)(X), ValueError, "as many channels"),
        (lambda: nn.BatchNorm2d(3)(X), ValueError, "with 4 axes"),
        (lambda: nn.BatchNorm1d(3)(X[:1, :, 0]), ValueError, "more than one value"),
        (lambda: nn.GroupNorm(2, 3)(X), ValueError, "does not make 2 groups"),
        (lambda: nn.RMSNorm(3)(X), ValueError, r"end with \(3,\)"),
        (lambda: nn.PReLU(4)(X), ValueError, "each channel"),
        (lambda: nn.BCELoss()(X * 2, X), ValueError, "with_logits"),
        (lambda: nn.BCELoss()(X, X[0]), ValueError, "must be equal"),
        (lambda: nn.AvgPool2d(2, divisor_override=3), TypeError, "AvgPool2d.*divisor_override"),
        (lambda: nn.Upsample(8, mode="bicubic")(X), ValueError, "mode='bicubic'"),
        (lambda: nn.Upsample(8, 2)(X), ValueError, "either size or scale_factor"),
        (lambda: nn.Embedding(3, 2, 3), IndexError, "padding_idx 3"),
        (lambda: nn.init.trunc_normal_(X, a=9, b=10), ValueError, "under 0.1%"),
    ],
)
def test_mistakes_are_named(act, error, message):
    with pytest.raises(error, match=message):
        act()


def test_unflatten_finds_the_free_size_of_an_empty_batch_too():
    assert nn.Unflatten(1, (2, -1))(tg.zeros(0, 4)).shape == (0, 2, 2)
