"""Every registered op, on drawn shapes, broadcasts, axes and settings."""

from functools import partial

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.copies import Cast
from tinygrad_edu.engine.families import Discrete
from tinygrad_edu.ops.fused import attention, cross_entropy, gelu, layer_norm, linear, recurrent
from tinygrad_edu.ops.fused.batch_norm import FastBatchNorm
from tinygrad_edu.ops.fused.convolution import FastConvolution
from tinygrad_edu.ops.fused.distances import FastDistances
from tinygrad_edu.ops.fused.dropout import FastDropout
from tinygrad_edu.ops.fused.kernels import BLOCK
from tinygrad_edu.ops.fused.silu import FastSilu
from tinygrad_edu.ops.reductions import Cumsum
from tinygrad_edu.ops.windows import Sliding
from tinygrad_edu.testing import check_op
from tinygrad_edu.testing.properties import check_reference
from tinygrad_edu.testing.trial import Trial

from .strategies import EXAMPLES, STRATEGIES, attending_in_tiles

DIFFERENTIABLE = list(STRATEGIES)
FUSED = [cls for cls in STRATEGIES if cls.reference]
WIDE_FUSED = {FastDistances: {"forward"}}  # it subtracts large sums, so it needs float64


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


@each(DIFFERENTIABLE)
def test_check_op(cls):
    report = check_op(cls, partial(STRATEGIES[cls], cls), examples=EXAMPLES)
    on_purpose = {Cast: {"forward", "backward"}, Cumsum: {"forward"}} | WIDE_FUSED
    assert (report.order, report.widens) == (2, on_purpose.get(cls, set()))
    assert set(report.unchecked) == {"the values of forward"}  # which PyTorch checks
    assert {"forward mode", "vmap", "program", "compile", "nestings"} <= report.checked
    assert all(
        "no derivative" in reason for reason in report.unusable
    )  # an empty axis, never a NaN


def test_a_discrete_op_has_no_gradient():
    x, y = np.array([[1.0], [2.0]]), np.array([2.0, 0.0])
    out = Discrete(np.less)(tg.tensor(x, requires_grad=True), tg.tensor(y, requires_grad=True))
    assert not out.requires_grad
    np.testing.assert_array_equal(out.numpy(), x < y, strict=True)


def large_examples(cls):
    """Several blocks and a ragged last one."""
    random, rows, width = np.random.default_rng(0), BLOCK // 25 + 3, 64

    def floats(*shape, scale=1.0):
        return (random.normal(size=shape) * scale).astype(np.float32)

    def sequence(gates, states=1):
        weights = [floats(gates * width, width, scale=0.1) for _ in range(2)]
        biases = [floats(gates * width) for _ in range(2)]
        return [floats(20, 33, width), *weights, *biases, *floats(states, 33, width)]

    x, vector = floats(rows, width, scale=3), floats(width)
    targets = random.integers(width, size=rows), random.random(rows) < 0.9
    return {
        FastConvolution: lambda: [
            (
                cls((Sliding(40, 21, 3, 2, 1, 2), Sliding(30, 28, 2, 1, 2, 0)), 2),
                [floats(4, 40, 30, 9), floats(6, 2, 3, 2), floats(6)],
            ),
            (  # stride 1 and no more outputs than inputs: x's gradient is a convolution too
                cls((Sliding(40, 40, 3, 1, 1, 1), Sliding(30, 29, 2, 1, 2, 1)), 2),
                [floats(6, 40, 30, 9), floats(4, 3, 3, 2), None],
            ),
        ],
        linear.FastLinear: lambda: [(cls(), [x, floats(width, width), vector])],
        FastSilu: lambda: [(cls(), [x.T])],
        FastDistances: lambda: [(cls(), [floats(2, 40, 9), floats(30, 9)])],
        FastDropout: lambda: [(cls(0.3), [x, x > -1])],
        gelu.FastGelu: lambda: [(cls(form), [x.T]) for form in ("none", "tanh")],
        layer_norm.FastLayerNorm: lambda: [(cls(1, 1e-5), [x, vector, vector])],
        FastBatchNorm: lambda: [(cls(1e-5), [floats(5, 9001, scale=3) + 1, *floats(2, 5, 1)])],
        cross_entropy.FastCrossEntropy: lambda: [(cls(s), [x, *targets]) for s in (0.0, 0.1)],
        attention.FastAttention: lambda: [
            (cls(), [*floats(3, 9, 70, 16), ~np.tri(70, dtype=bool), floats(70), floats(9, 70, 70)])
        ],
        recurrent.FastRNN: lambda: [(cls("tanh"), sequence(1))],
        recurrent.FastLSTM: lambda: [(cls(), sequence(4, 2))],
        recurrent.FastGRU: lambda: [(cls(), sequence(3))],
    }[cls]()


@each(FUSED)
def test_a_fused_op_equals_its_reference_on_large_float32_inputs(cls):
    for op, inputs in large_examples(cls):
        check_reference(Trial.of(op, inputs), tg.float32, 5e-6)
        assert check_op(op, inputs, order=1, shrink=False).widens == WIDE_FUSED.get(cls, set())


@pytest.mark.parametrize("many_scores", [attention.MANY_SCORES, 0])
def test_attention_in_tiles(monkeypatch, many_scores):
    monkeypatch.setattr(attention, "MANY_SCORES", many_scores)
    monkeypatch.setattr(attention, "LARGE_TILE", 50)
    assert not check_op(attention.FastAttention, attending_in_tiles, order=1, examples=15).widens


def test_cross_entropy_of_rows_that_are_each_longer_than_a_block():
    scores = np.random.default_rng(0).normal(size=(3, BLOCK + 1))
    inputs = [scores, np.array([BLOCK, 0, 5]), np.array([True, False, True])]
    assert check_op(cross_entropy.FastCrossEntropy(0.1), inputs, order=1, shrink=False).measured
