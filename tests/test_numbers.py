"""Numbers that drift, overflow or vanish, and containers that lose their order or their speed."""

import copy
import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.engine.helpers import T, assert_close
from tests.engine.test_cost import lines_run
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

nan = math.nan
each = pytest.mark.parametrize
ROWS = 500_000


def test_batch_norm_of_many_rows():
    values = np.random.default_rng(0).normal(1000, 1, (ROWS, 2)).astype("f")
    norm = nn.BatchNorm1d(2, momentum=1.0)
    out = norm(tg.tensor(values)).detach().double()
    assert_close(norm.running_mean, values.mean(0, float), rtol=1e-6)
    assert_close(norm.running_var, values.var(0, float, ddof=1), rtol=1e-5)
    assert_close(out.mean(0), [0, 0], atol=1e-3)
    assert_close(out.std(0), [1, 1], rtol=1e-4)


@each(
    "function",
    [
        lambda x, w: (x * w).softmax(0) * 1e6,
        lambda x, w: (x * w).log_softmax(0),
        lambda x, w: (x * w).logsumexp(0),
        lambda x, w: (x * w).norm(dim=0),
        lambda x, w: F.linear(x, tg.eye(2, dtype=x.dtype), w) * 1.1,
        lambda x, w: F.layer_norm(x, 2, w, w) * 1.1,
        lambda x, w: F.rms_norm((x * w).T, ROWS),
    ],
)
def test_long_float32_sums_agree_with_float64(function):
    def run(dtype):
        x, w = tg.tensor([0.1, 1.2], dtype=dtype).repeat(ROWS, 1), T([1.0, 1.0], dtype)
        x[0] += 1
        out = function(x, w)
        return out[-1], tg.autograd.grad(out.mean(), w)[0]

    for narrow, wide in zip(run(tg.float32), run(tg.float64)):
        assert_close(narrow, wide, rtol=1e-4, atol=1e-4)


@each("size, dtype", [(1e25, "f"), (1e-25, "f"), (1e37, "f"), (1e200, "d"), (1e-200, "d")])
@each("create_graph", [False, True])
@each(
    "function",
    [
        lambda x: F.layer_norm(x, 3, eps=0),
        lambda x: F.group_norm(x[None], 1, eps=0)[0],
        lambda x: F.rms_norm(x, 3, eps=0),
        lambda x: F.normalize(x, dim=0, eps=0),
        lambda x: F.normalize(x, 3, dim=0, eps=0),
        lambda x: x / x.std(),
    ],
)
def test_what_ignores_scale_does_so_at_any_scale(function, size, dtype, create_graph):
    def run(scale):
        x = T([3 * scale, -4 * scale, scale], dtype)
        out = function(x)
        return out, tg.autograd.grad(out[0], x, create_graph=create_graph)[0] * scale

    for found, expected in zip(run(size), run(1.0)):
        assert_close(found, expected, rtol=1e-4, atol=1e-6)


def test_huge_squares():
    assert F.layer_norm(tg.tensor([1e25, -1e25]), (2,)).tolist() == [1, -1]
    w = T([0.0, 0.0])
    w.grad = tg.tensor([3e25, 4e25])
    assert_close(nn.utils.clip_grad_norm_(w, 1), 5e25)
    assert_close(w.grad, [0.6, 0.8])


def test_a_nan_does_not_vanish():
    x = tg.tensor([1.0, 5.0])
    assert x.clamp(max=nan).isnan().all() and x.clamp(min=nan).isnan().all()
    assert_close(x.clamp(tg.tensor([nan, 0]), 3), [nan, 3])
    pixels = T([[[1, nan]]])
    largest, index = F.max_pool1d(pixels, 2, return_indices=True)
    largest.backward()
    assert largest.isnan() and index.item() == 1 and pixels.grad.tolist() == [[[0, 1]]]


def test_a_sure_and_wrong_prediction_can_recover():
    p = T([0.0, 1.0, 0.0])
    loss = F.binary_cross_entropy(p, tg.tensor([1.0, 0.0, 0.0]), reduction="sum")
    loss.backward()
    assert loss.item() == 200
    assert_close(p.grad, [-1e12, 1e12, 0])


@each(
    "loss",
    [
        *(F.mse_loss, F.l1_loss, F.huber_loss, F.smooth_l1_loss, F.kl_div, nn.MSELoss()),
        lambda x, other: F.binary_cross_entropy(x, x, other),
        lambda x, other: F.binary_cross_entropy_with_logits(x, x, other),
        lambda x, other: F.binary_cross_entropy_with_logits(x, x, pos_weight=other),
    ],
)
def test_a_loss_refuses_to_pair_each_with_each(loss):
    x, other = tg.rand(3, 1), tg.rand(1)
    with pytest.raises(ValueError, match=r"\(3, 1\).*\(3,\).*squeeze"):
        loss(x, tg.rand(3))
    assert_close(loss(x, other), loss(x, other.expand(3, 1)))


@each(
    "script",
    [
        "m.head = None; m.body = part(); m.head = part()",
        "m.head = part(); m.body = part(); m.head = None; m.head = part()",
        "m.add_module('head', None); m.body = part(); m.head = part()",
        "m.a = 0; m.b = weight(); m.a = weight()",
        "m.register_parameter('a', None); m.b = weight(); m.a = weight()",
    ],
)
def test_parameters_come_in_pytorchs_order(torch, script):
    def names(lib):
        m, part = lib.nn.Module(), lambda: lib.nn.Linear(1, 1)
        exec(script, {"m": m, "part": part, "weight": lambda: lib.nn.Parameter(lib.ones(1))})
        return [name for name, _ in m.named_parameters()]

    assert names(tg) == names(torch)


@each("kind", [nn.ModuleList, nn.Sequential])
def test_filling_and_reading_a_container_is_linear(kind):
    def work(count):
        layers = kind()
        for _ in range(count):
            layers.append(nn.Tanh())
        assert [layers[i] for i in range(len(layers))] == list(layers)

    assert lines_run(lambda: work(200)) < 4.1 * lines_run(lambda: work(50))


def test_a_containers_length_follows_every_change():
    layers = nn.Sequential({"a": nn.Tanh(), "b": nn.ReLU(), "c": nn.GELU()})
    copy.copy(layers).append(nn.Tanh())
    layers.a = None
    del layers.c
    assert list(layers) == [layers.b] and len(layers) == 1


def test_a_generator_under_no_grad_records_nothing_when_closed_or_thrown_into():
    seen = []

    @tg.no_grad()
    def items():
        try:
            yield
        except KeyError:
            yield tg.is_grad_enabled()
        finally:
            seen.append(tg.is_grad_enabled())

    generator = items()
    next(generator)
    assert generator.throw(KeyError) is False
    generator.close()
    assert seen == [False] and tg.is_grad_enabled()


def test_a_seeded_block_repeats_and_leaves_the_callers_stream_alone():
    def draws():
        with tg.seeded(5):
            return tg.rand(2).tolist(), tg.multinomial(tg.ones(99), 3).tolist()

    expected = tg.rand(2).tolist()
    tg.manual_seed(0)
    assert draws() == draws()
    assert tg.rand(2).tolist() == expected
