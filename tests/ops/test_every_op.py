"""Every registered op, on drawn shapes, broadcasts, axes and settings."""

from functools import partial

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.ops.arithmetic import Cast, Staircase
from tinygrad_edu.ops.fused import attention, cross_entropy, gelu, layer_norm, linear, recurrent
from tinygrad_edu.ops.fused.kernels import BLOCK
from tinygrad_edu.ops.op import REGISTRY, Discrete
from tinygrad_edu.ops.reductions import Cumsum

from . import properties
from .draws import for_examples
from .strategies import STRATEGIES

DIFFERENTIABLE = [cls for cls in REGISTRY if cls is not Discrete]
FUSED = [cls for cls in REGISTRY if cls.reference]


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def for_draws(cls, check, count, **options):
    for_examples(partial(STRATEGIES[cls], cls), check, count, **options)


def test_every_op_has_a_strategy():
    assert set(STRATEGIES) == set(REGISTRY), "give each op a line in tests/ops/strategies.py"


@each(DIFFERENTIABLE)
def test_first_and_second_derivatives(cls):
    measured = []

    def check(op, inputs):
        assert type(op) is cls
        measured.append(properties.matches_finite_differences(op, inputs))

    for_draws(cls, check, 10 if cls in FUSED else 20)
    assert sum(measured) >= 3, "nearly every draw was empty"


@each([cls for cls in DIFFERENTIABLE if cls is not Staircase])  # its gradient is 0
def test_a_rule_one_percent_off_is_caught(cls, monkeypatch):
    right = cls.backward

    def wrong(self, grad, *args, **saved):
        grad = tuple(g * 1.01 for g in grad) if isinstance(grad, tuple) else grad * 1.01
        return right(self, grad, *args, **saved)

    monkeypatch.setattr(cls, "backward", wrong)
    with pytest.raises(AssertionError, match="the gradient is wrong"):
        for_draws(cls, properties.matches_finite_differences, 20, shrink=False)


@each(DIFFERENTIABLE)
def test_float32_stays_and_backward_can_run_twice(cls):
    on_purpose = {Cast: {"forward", "backward"}, Cumsum: {"forward"}}.get(cls, set())

    def check(op, inputs):
        assert properties.widening_stages(op, inputs) == on_purpose

    for_draws(cls, check, 15)


def test_a_discrete_op_has_no_gradient():
    def check(op, inputs):
        out = op(*(tg.tensor(x, requires_grad=True) for x in inputs))
        assert not out.requires_grad
        np.testing.assert_array_equal(out.numpy(), op.function(*inputs), strict=True)

    for_draws(Discrete, check, 15)


@each(FUSED)
def test_a_fused_op_equals_its_reference(cls):
    def check(op, inputs):
        properties.equals_reference(op, inputs)
        properties.equals_reference(op, properties.in_dtype(inputs, np.float32), 1e-3)

    for_draws(cls, check, 40)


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
        linear.Linear: lambda: [(cls(), [x, floats(width, width), vector])],
        gelu.Gelu: lambda: [(cls(form), [x.T]) for form in ("none", "tanh")],
        layer_norm.LayerNorm: lambda: [(cls(1, 1e-5), [x, vector, vector])],
        cross_entropy.CrossEntropy: lambda: [(cls(s), [x, *targets]) for s in (0.0, 0.1)],
        attention.Attention: lambda: [
            (cls(0.2, 0, 0.1), [*floats(3, 9, 70, 16), floats(70), floats(9, 70, 70) > -1])
        ],
        recurrent.RNN: lambda: [(cls("tanh"), sequence(1))],
        recurrent.LSTM: lambda: [(cls(), sequence(4, 2))],
        recurrent.GRU: lambda: [(cls(), sequence(3))],
    }[cls]()


@each(FUSED)
def test_a_fused_op_equals_its_reference_on_large_float32_inputs(cls):
    for op, inputs in large_examples(cls):
        properties.equals_reference(op, inputs, 5e-6)
        assert not properties.widening_stages(op, inputs)
