"""The profiler's FLOPs and bytes, checked against hand counts, PyTorch and tracemalloc."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.engine.registry import differentiable
from tinygrad_edu.models.fast_attention import fused_attention
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops.solving import Lapack
from tinygrad_edu.study import flops, plot_memory


def profiled(f, *inputs):
    with tg.profile() as p:
        y = f(*inputs)
        (y[0] if isinstance(y, tuple) else y).sum().backward()
    return p


def counts(cost):
    return cost.forward_flops, cost.backward_flops, cost.recomputed_flops, cost.matmul_flops


def deep(wrap=lambda block: block, width=64):
    def block():
        return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    return nn.Sequential(*(wrap(block()) for _ in range(6)))


def test_a_small_model_by_hand():
    model = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2, bias=False))
    p = profiled(model, tg.ones(7, 3))
    first, second = 2 * 7 * 3 * 5, 2 * 7 * 5 * 2
    assert counts(p.modules["Sequential.0"]) == (first + 35, first + 35, 0, 2 * first)
    assert counts(p.modules["Sequential.1"]) == (35, 70, 0, 0)
    assert counts(p.modules["Sequential.2"]) == (second, 2 * second, 0, 3 * second)
    assert p.flops == p.modules["Sequential"].flops + 14 == 2 * first + 3 * second + 175 + 14
    assert p.modules["Sequential"].bytes_kept == 4 * (35 + 35 + 14)
    assert not p.uncounted and "Sequential.2" in str(p)


def attention_block(lib):
    layer = lib.nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
    return layer, lib.randn(3, 5, 16, requires_grad=True)


MODELS = {
    "transformer": attention_block,
    "cnn": lambda lib: (
        lib.nn.Sequential(
            lib.nn.Conv2d(3, 4, 3, padding=1), lib.nn.BatchNorm2d(4), lib.nn.MaxPool2d(2),
            lib.nn.Conv2d(4, 6, 2, stride=2), lib.nn.ConvTranspose2d(6, 2, 3), lib.nn.Flatten(),
            lib.nn.Linear(32, 3),
        ),
        lib.randn(2, 3, 8, 8),
    ),
    "gru": lambda lib: (lib.nn.GRU(4, 6, 2), lib.randn(5, 3, 4)),
    "einsum": lambda lib: (
        lambda x: lib.einsum("bij,bkj->bik", x, x), lib.randn(2, 3, 4, requires_grad=True),
    ),
}  # fmt: skip


@pytest.mark.oracle
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_matrix_products_are_counted_as_pytorch_counts_them(torch, make):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    model, x = make(torch)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        y = model(x)
        (y[0] if isinstance(y, tuple) else y).sum().backward()
    assert profiled(*make(tg)).total.matmul_flops == counter.get_total_flops() > 0


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_fusing_changes_no_count(make):
    model, x = make(tg)
    fused = profiled(model, x)
    with tg.unfused():
        plain = profiled(model, x)
    assert counts(fused.total) == counts(plain.total) and not fused.uncounted


@pytest.mark.parametrize("extras", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_the_rule_of_attention_is_its_formula(extras):
    shapes = (2, 3, 4, 5), (2, 1, 6, 5), (1, 3, 6, 7), (4, 6), (2, 3, 4, 6)
    for needed in itertools.product([False, True], repeat=4):
        if any(needed[:3]):
            q, k, v, bias, dropout = (
                tg.ones(shape, requires_grad=n) for shape, n in zip(shapes, (*needed, False))
            )
            inputs = q, k, v, None, bias if extras[0] else None, dropout if extras[1] else None
            with tg.unfused():
                expected = counts(profiled(fused_attention, *inputs).total)
            assert counts(profiled(fused_attention, *inputs).total) == expected


def test_only_lapack_has_neither_a_rule_nor_a_formula():
    lacking = [op for op in differentiable() if not (flops.rule_for(op) or op.reference)]
    assert lacking and all(issubclass(op, Lapack) for op in lacking), lacking


def test_what_cannot_be_counted_is_named():
    class Cube(tg.Elementwise):
        def forward(self, x):
            return x**3

        def backward(self, grad, out, x):
            return 3 * x**2 * grad

    class CubeWithFormula(Cube):
        def reference(self, x):
            return x * x * x

    x = tg.eye(3, requires_grad=True)
    p = profiled(lambda: Cube()(x).det() + CubeWithFormula()(x))
    assert p.uncounted == ["Cube", "det"] and "not counted: Cube, det" in str(p)
    assert counts(p.ops["CubeWithFormula"]) == (18, 36, 0, 0)
    with tg.profile() as p:
        tg.jvp(tg.sin, (x,), (x,))
    assert p.uncounted == ["forward mode's tangents"]


def test_vmap_counts_each_example_and_a_recorded_pass_counts_once():
    w, xs = tg.randn(4, 3, requires_grad=True), tg.randn(5, 2, 3)

    def loss(w, x):
        return F.gelu(F.linear(x, w)).tanh().sum()

    with tg.profile() as one:
        loss(w, xs[0]).backward()
    with tg.profile() as batch:
        tg.vmap(tg.grad(loss), (None, 0))(w.detach(), xs)
    with tg.profile() as recorded:
        (gradient,) = tg.autograd.grad(loss(w, xs[0]), w, create_graph=True)
    assert batch.flops == 5 * one.flops == 5 * recorded.flops
    second = profiled(lambda: gradient)
    assert second.total.backward_flops > one.total.backward_flops and not second.uncounted


def test_checkpoint_keeps_less_and_repeats_the_forward_pass():
    x = tg.randn(100, 64)
    plain, saving = profiled(deep(), x), profiled(deep(tg.checkpoint), x)
    before, after = plain.modules["Sequential"], saving.modules["Sequential"]
    assert counts(after)[:3] == (before.forward_flops, before.backward_flops, before.forward_flops)
    assert saving.total.bytes_kept == 6 * 100 * 64 * 4 + 4  # each block's output, and the loss
    assert saving.peak_bytes < plain.peak_bytes and "recomputed FLOPs" in str(saving)
    assert list(saving.modules) == list(plain.modules)


def recurrent():
    cell = nn.Linear(512, 512)
    return lambda x: tg.scan(lambda h, _: (cell(h).tanh() + h, None), x.repeat(1, 8), length=8)[0]


@pytest.mark.parametrize(
    "make",
    [
        deep,
        lambda: deep(tg.checkpoint),
        lambda: tg.checkpoint(deep(tg.checkpoint)),
        lambda: nn.Sequential(*(nn.TransformerEncoderLayer(64, 2, 256) for _ in range(4))),
        recurrent,
    ],
    ids=["plain", "checkpoint", "nested", "transformer", "shared weights"],
)
def test_the_bytes_are_those_that_tracemalloc_sees(make):
    model, x = make(), tg.randn(16, 64, 64)
    x = x[0].repeat(16, 1) if make is recurrent else x
    arrays = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]

    def array_bytes():
        return sum(t.size for t in tracemalloc.take_snapshot().filter_traces(arrays).traces)

    with tg.no_grad():
        model(x)  # this fills the caches of constants
    gc.collect()
    tracemalloc.start()
    try:
        with tg.profile() as p:
            loss = model(x).sum()
            after_forward = array_bytes()
            loss.backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert p.total.bytes_kept == pytest.approx(after_forward, rel=0.001)
    # tracemalloc also sees Python's objects, and the temporaries inside an op.
    assert 0.9 * peak < p.peak_bytes <= peak


def test_the_profile_holds_no_array_and_counts_gradients_once():
    table = nn.Embedding(1000, 100)
    ids = tg.arange(10)
    with tg.profile() as p:
        for _ in range(2):
            table(ids).sum().backward()
        ids + 1
    assert p.timeline[-1].bytes == 400_000 + 80  # only the table's `.grad`, and the last result
    assert 800_000 <= p.peak_bytes < 810_000  # the second gradient, before it is added to `.grad`


def test_the_plot_shows_every_sample(tmp_path):
    pytest.importorskip("matplotlib")
    p = profiled(deep(tg.checkpoint), tg.randn(1000, 64))
    (axes,) = plot_memory(p, tmp_path / "memory.png").axes
    heights = sum(patch.get_data().values for patch in axes.patches)
    assert len(axes.patches) == 3 and list(heights) == [s.bytes / 1e6 for s in p.timeline]
    with pytest.raises(ValueError, match="at least one op"):
        plot_memory(tg.profile())
