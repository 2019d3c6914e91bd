"""Convolution and pooling, held to PyTorch's."""

from itertools import product

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

from ..ops import oracle
from .conftest import assert_close, normal

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")


def shapes(count):
    return [(3, 4, 7, 6)[: count + 2], (4, 7, 6)[: count + 1], (0, 4, 7, 6)[: count + 2]]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 1},
        {"kernel_size": 3, "bias": False},
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": 2, "stride": 3, "padding": 3},
        {"kernel_size": 3, "dilation": 2, "groups": 2, "padding": "valid"},
        {"kernel_size": 3, "padding": "same", "dilation": 2, "groups": 4},
        {"kernel_size": 4, "padding": "same"},
        {"kernel_size": 9, "padding": 2},
        {"kernel_size": 3, "padding": 2, "padding_mode": "reflect", "stride": 2},
        {"kernel_size": 4, "padding": "same", "padding_mode": "circular"},
        {"kernel_size": 3, "padding": 1, "padding_mode": "replicate"},
    ],
    ids=str,
)
def test_a_convolution_equals_pytorchs(compare, count, options):
    for shape in shapes(count):
        compare(lambda nn: getattr(nn, f"Conv{count}d")(4, 8, **options), normal(*shape))


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 1, "bias": False},
        {"kernel_size": 4, "stride": 2, "padding": 1},
        {"kernel_size": 3, "stride": 2, "padding": 1, "output_padding": 1, "groups": 2},
        {"kernel_size": 2, "stride": 3, "output_padding": 2},
        {"kernel_size": 3, "dilation": 3, "output_padding": 2, "padding": 4, "groups": 4},
    ],
    ids=str,
)
def test_a_transposed_convolution_equals_pytorchs(compare, count, options):
    for shape in shapes(count):
        compare(lambda nn: getattr(nn, f"ConvTranspose{count}d")(4, 8, **options), normal(*shape))


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Conv2d(4, 2, (3, 2), (1, 2), (2, 0), (2, 1)),
        lambda nn: nn.Conv2d(4, 2, (2, 3), padding="same", padding_mode="reflect"),
        lambda nn: nn.Conv2d(4, 2, 3, padding=(0, 2), padding_mode="circular", bias=False),
        lambda nn: nn.ConvTranspose2d(4, 2, (3, 2), (1, 2), (2, 0), (0, 1), 2, True, (2, 1)),
    ],
)
def test_height_and_width_may_differ(compare, build):
    compare(build, normal(2, 4, 7, 6))


def test_an_image_of_several_strips(compare):
    compare(lambda nn: nn.Conv2d(2, 4, 3, (2, 1), 1, groups=2), normal(30, 2, 21, 25))
    compare(lambda nn: nn.Conv1d(2, 3, 5), normal(3, 2, 1500))


def test_repr_shows_what_is_unusual(torch):
    for name in ("Conv1d", "Conv2d", "ConvTranspose2d"):
        ours, theirs = (getattr(x, name)(4, 2, 3, 2, 1, bias=False) for x in (nn, torch.nn))
        assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("name", ["Conv2d", "ConvTranspose2d"])
def test_first_weights_have_pytorchs_range(torch, name):
    ours, theirs = (getattr(layers, name)(40, 100, 3, groups=2) for layers in (nn, torch.nn))
    for our, their in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert our.abs().max().item() == pytest.approx(their.abs().max().item(), rel=0.1)


@pytest.mark.parametrize("count", [1, 2])
def test_pooling_equals_pytorchs_or_both_refuse(torch, count):
    x = tg.randint(3, (2, 2, 5, 4)[: count + 2]).float().numpy()  # with many ties
    compared = 0
    for *sizes, ceil, flag in product((1, 2, 3, 5), (1, 2, 3), (0, 1, 2), *[(False, True)] * 2):
        given = ", ".join(map(str, sizes))
        for call in (
            f"F.max_pool{count}d(x, {given}, {1 + flag}, ceil_mode={ceil})",
            f"F.avg_pool{count}d(x, {given}, {ceil}, {flag})",
        ):
            compared += oracle.compare(torch, call, {"x": x})
    assert compared > 150


@pytest.mark.parametrize(
    "name, args",
    [
        *product(["MaxPool1d", "MaxPool2d", "AvgPool1d", "AvgPool2d"], [(2,), (3, 2, 1)]),
        *product(["MaxPool2d", "AvgPool2d"], [((3, 2), (1, 2), (0, 1))]),
        *product(["AdaptiveAvgPool1d", "AdaptiveMaxPool1d"], [(1,), (3,), (9,)]),
        *product(["AdaptiveAvgPool2d", "AdaptiveMaxPool2d"], [(1,), (3,), ((None, 4),), ((9, 2),)]),
    ],
    ids=str,
)
def test_a_pooling_layer_equals_pytorchs(compare, name, args):
    for shape in shapes(int(name[-2]))[:2]:
        compare(lambda nn: getattr(nn, name)(*args), normal(*shape).round())


@pytest.mark.parametrize(
    "call",
    [
        "F.conv2d(x, w, w[:, 0, 0, 0], padding=1)",
        "F.conv1d(x[0], w[..., 0])",
        "F.conv_transpose2d(x, w, stride=2)",
        "F.conv2d(x, w).view(2, -1)",
        "F.max_pool2d(x.long(), 3, 1, 1)",
        "F.max_pool2d(x.log(), 2).isnan()",
        "F.avg_pool2d(x, 2)",
        "F.adaptive_avg_pool2d(x, 3)",
    ],
)
def test_functions_keep_pytorchs_dtypes(torch, call):
    arrays = {"x": tg.randn(2, 4, 4, 5).numpy(), "w": tg.randn(4, 4, 2, 3).numpy()}
    assert oracle.compare(torch, call, arrays)


def test_a_gradient_penalty_has_pytorchs_gradients(torch, twins):
    def critic(nn):
        return nn.Sequential(
            nn.Conv2d(2, 4, 4, 2, 1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.ConvTranspose2d(4, 4, 3, 2, groups=2),
            nn.InstanceNorm2d(4, affine=True),
            nn.MaxPool2d(3, 2, 1),
            nn.Conv2d(4, 4, 3, padding="same", dilation=2),
            nn.BatchNorm2d(4),
            nn.Tanh(),
            nn.AvgPool2d(2, 1),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.GroupNorm(2, 4),
            nn.AdaptiveMaxPool2d(2),
        )

    images, found = normal(3, 2, 8, 8), []
    for library, model in zip((tg, torch), twins(critic)):
        x = library.tensor(images, requires_grad=True)
        (slope,) = library.autograd.grad((model(x) ** 2).sum(), x, create_graph=True)
        ((slope.flatten(1).norm(2, dim=1) - 1) ** 2).mean().backward()
        found.append([slope, x.grad, *(p.grad for p in model.parameters())])
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs)


def test_a_small_convolution_by_hand():
    x = tg.tensor([[1.0, 2.0, 4.0, 8.0]], requires_grad=True)
    w = tg.tensor([[[1.0, 10.0]]], requires_grad=True)
    out = F.conv1d(x, w, stride=2, padding=1)
    out.sum().backward()
    assert out.tolist() == [[10, 42, 8]]
    assert (x.grad.tolist(), w.grad.tolist()) == ([[10, 1, 10, 1]], [[[10, 5]]])
    assert F.conv_transpose1d(x[:, :2], w, stride=3).tolist() == [[1, 10, 0, 2, 20]]


def test_an_infinite_pixel_reaches_only_its_own_windows():
    x = tg.tensor([[np.inf, 1, 2, -np.inf]])
    assert F.max_pool1d(x, 2, 2, 1).tolist() == [[np.inf, 2, -np.inf]]
    assert F.adaptive_avg_pool1d(x, 3).tolist() == [[np.inf, 1.5, -np.inf]]


def test_max_poolings_padding_is_no_anomaly():
    x = tg.tensor([[-3.0, -1.0]], requires_grad=True)
    with tg.detect_anomaly():
        F.max_pool1d(x, 2, 1, 1).sum().backward()
    assert x.grad.tolist() == [[1, 2]]


IMAGE = tg.ones(2, 3, 4, 4)


@pytest.mark.parametrize(
    "act, message",
    [
        (lambda: nn.Conv2d(1, 2, 3)(IMAGE), "from 1 channels .* which has 3"),
        (lambda: nn.ConvTranspose2d(1, 2, 3)(IMAGE), "from 1 channels .* which has 3"),
        (lambda: nn.Conv1d(3, 2, 3)(IMAGE), r"\(batch, channels, length\)"),
        (lambda: nn.Conv2d(3, 2, 5)(IMAGE), r"size \(4, 4\) with padding \(0, 0\) is too small"),
        (lambda: nn.Conv2d(3, 2, 3, groups=2), "make no 2 groups"),
        (lambda: nn.Conv2d(3, 2, 3, 2, "same"), "needs a stride of 1"),
        (lambda: nn.Conv2d(3, 2, 3, 0), "stride must be 1 or more"),
        (lambda: nn.Conv2d(3, 2, (3, 3, 3)), "one for each of 2 axes"),
        (lambda: nn.Conv2d(3, 2, 3, padding="full"), "'same' or 'valid'"),
        (lambda: nn.Conv2d(3, 2, 3, padding_mode="mirror"), "'mirror'"),
        (lambda: nn.ConvTranspose2d(3, 2, 3, output_padding=1)(IMAGE), "below the stride"),
        (lambda: nn.ConvTranspose2d(3, 2, 3, padding=3)(IMAGE), "leaves nothing"),
        (lambda: F.conv2d(IMAGE, tg.ones(2, 3, 1, 1), tg.ones(1)), r"bias of shape \(1,\)"),
        (lambda: F.conv2d(IMAGE, tg.ones(2, 3, 1)), "weight needs 4 axes"),
        (lambda: F.conv2d(IMAGE, tg.ones(2, 1, 1, 1), groups=3), "makes 3 groups"),
        (lambda: F.max_pool2d(IMAGE, 2, padding=2), "half the kernel"),
        (lambda: F.max_pool2d(IMAGE, 2, padding="same"), "padding"),
        (lambda: F.adaptive_avg_pool2d(IMAGE, 0), "to size 0"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(ValueError, match=message):
        act()
