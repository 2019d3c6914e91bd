"""Kinks, ties, huge and infinite inputs, against known values. A NumPy warning fails a test."""

import math
import operator

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.sparse import OutputGradients, to_dense
from tinygrad_edu.nn import functional as F
from tinygrad_edu.testing.trial import float_outputs, is_float

from .strategies import STRATEGIES, examples_of

inf, nan, ln2 = math.inf, math.nan, math.log(2)
T = tg.tensor


def logistic_loss(*targets):
    return lambda x: F.binary_cross_entropy_with_logits(x, T(targets), reduction="none")


# A function, its input, its output, and the gradient of the output's sum.
CASES = {
    "max shares a tie": (tg.max, [4, 1, 4], 4, [0.5, 0, 0.5]),
    "max along a dim takes the first": (lambda x: x.max(0).values, [4, 1, 4], 4, [1, 0, 0]),
    "topk takes the first": (lambda x: x.topk(2).values, [4, 5, 4], [5, 4], [1, 1, 0]),
    "maximum halves a tie": (lambda x: tg.maximum(x, x.detach()), [4], [4], [0.5]),
    "relu's kink": (tg.relu, [-inf, 0, 2], [0, 0, 2], [0, 0, 1]),
    "abs's kink": (tg.abs, [-2, 0], [2, 0], [-1, 0]),
    "clamp's bounds": (lambda x: x.clamp(0, 1), [-1, 0, 1, inf], [0, 0, 1, 1], [0, 1, 1, 0]),
    "a zero base": (lambda x: x ** T([2.0, 0, 2]), [0, 0, 3], [0, 1, 9], [0, 0, 6]),
    "its exponent": (lambda x: T([0.0, 0, 3]) ** x, [2, 0, 2], [0, 1, 9], [0, 0, 9.88751]),
    "a zero exponent": (lambda x: x**0, [1e-40, inf, nan], [1, 1, 1], [0, 0, 0]),
    "a negative base": (lambda x: x**5, [-3, -0.5], [-243, -0.03125], [405, 0.3125]),
    "a zero norm": (lambda x: x.norm(dim=1), [[0, 0], [3, 4]], [0, 5], [[0, 0], [0.6, 0.8]]),
    "a zero std": (tg.std, [2, 2], 0, [0, 0]),
    "a zero factor": (tg.prod, [2, 0, 3], 0, [0, 6, 0]),
    "the branch not taken": (lambda x: tg.where(x > 0, x.log(), 0.0), [0, 2], [0, ln2], [nan, 0.5]),
    "sigmoid": (tg.sigmoid, [-inf, -500, 0, 500, inf], [0, 0, 0.5, 1, 1], [0, 0, 0.25, 0, 0]),
    "softplus": (F.softplus, [-inf, -500, 0, 500], [0, 0, ln2, 500], [0, 0, 0.5, 1]),
    "softplus's tail": (lambda x: F.softplus(x) * 1e20, [-50], [0.0192875], [0.0192875]),
    "gelu": (F.gelu, [-3e38, -1e20, 1e20, 3e38], [0, 0, 1e20, 3e38], [0, 0, 1, 1]),
    "gelu's tanh": (lambda x: F.gelu(x, "tanh"), [-1e15, 1e15], [0, 1e15], [0, 1]),
    "erf": (tg.erf, [-inf, -1e20, 9, inf], [-1, -1, 1, 1], [0, 0, 0, 0]),
    "softmax": (lambda x: x.softmax(0)[:2], [3e38, 3e38, -3e38], [0.5, 0.5], [0, 0, 0]),
    "softmax of -inf": (lambda x: x.softmax(0), [-inf, -inf], [0, 0], [0, 0]),
    "log_softmax": (lambda x: x.log_softmax(0)[1], [1e30, 0, -inf], -1e30, [-1, 1, 0]),
    "logsumexp": (lambda x: x.logsumexp(0), [1e30, 1e30, -inf], 1e30, [0.5, 0.5, 0]),
    "logsumexp beside a row of -inf": (
        lambda x: x.logsumexp(1)[1], [[-inf, -inf], [0, -inf]], 0, [[0, 0], [1, 0]],
    ),
    "var at a huge offset": (tg.var, [1e7, 1e7 + 1, 1e7 + 1], 1 / 3, [-2 / 3, 1 / 3, 1 / 3]),
    "var of huge equals": (tg.var, [3e38, 3e38], 0, [0, 0]),
    "std of huge values": (tg.std, [1e30, 0, -1e30], 1e30, [0.5, 0, -0.5]),
    "the logistic loss at 0": (logistic_loss(1, 0.25), [0, 0], [ln2, ln2], [-0.5, 0.25]),
    "the logistic loss": (logistic_loss(0.0, 1, 0), [-inf, inf, 1e30], [0, 0, 1e30], [0, 0, 1]),
    "cross_entropy": (lambda x: F.cross_entropy(x, T(1)), [1e30, 0, -inf], 1e30, [1, -1, 0]),
    "a class of probability 0": (
        lambda x: F.cross_entropy(x, T([0.5, 0.5, 0])), [0, 0, -inf], ln2, [0, 0, 0],
    ),
    "every target ignored": (
        lambda x: F.cross_entropy(x, T([7]), ignore_index=7), [[1, 0]], 0, [[0, 0]],
    ),
    "every target ignored, by nll_loss": (
        lambda x: F.nll_loss(x, T([-100]), tg.ones(2)), [[-inf, 0]], 0, [[0, 0]],
    ),
    "an ignored row of -inf": (
        lambda x: F.cross_entropy(x, T([0, -100])), [[0, 0], [-inf, -inf]], ln2,
        [[-0.5, 0.5], [0, 0]],
    ),
    "the same, weighted and smoothed": (
        lambda x: F.cross_entropy(x, T([0, -100]), tg.ones(2), label_smoothing=0.5),
        [[0, 0], [-inf, -inf]], ln2, [[-0.25, 0.25], [0, 0]],
    ),
    "every key masked": (
        lambda x: F.scaled_dot_product_attention(x, x, x, T([[True, False], [False, False]])),
        [[1], [2]], [[1], [0]], [[1], [0]],
    ),
    "huge attention scores": (
        lambda x: F.scaled_dot_product_attention(x * 1e10, x, x), [[1], [-2]], [[1], [-2]],
        [[1], [1]],
    ),
    "layer_norm's epsilon": (
        lambda x: F.layer_norm(x, (2,)), [[2, 6], [0, 0.002]], [[-1, 1], [-0.301511, 0.301511]],
        [[0, 0], [0, 0]],
    ),
    "a negative step": (lambda x: x[::-2], [1, 2, 3], [3, 1], [1, 0, 1]),
}  # fmt: skip


@pytest.mark.parametrize("create_graph", [False, True], ids=["plain", "recorded"])
@pytest.mark.parametrize("case", CASES)
def test_value_and_gradient(case, create_graph):
    f, values, output, gradient = CASES[case]
    x = T(values, dtype=tg.float32, requires_grad=True)
    y = f(x)
    (grad,) = tg.autograd.grad(y.sum(), x, create_graph=create_graph)
    for ours, expected in [(y, output), (grad, gradient)]:
        np.testing.assert_allclose(ours.numpy(), np.float32(expected), 1e-5, 1e-7, strict=True)


def test_a_long_float32_sum_does_not_drift():
    x = tg.full((200_000, 2), 0.1)
    for total in (x.sum(0), x.cumsum(0)[-1], x.mean(0) * len(x)):
        np.testing.assert_allclose(total.numpy(), np.float32([20_000] * 2), 1e-6, strict=True)


def test_erf_in_float32_is_as_good_as_float32_can_hold():
    x = np.linspace(-8, 8, 4001, dtype=np.float32)
    np.testing.assert_allclose(tg.erf(T(x)).numpy(), list(map(math.erf, x)), rtol=0, atol=3e-7)


def test_the_last_of_a_repeated_write_gets_the_gradient():
    values, x = T([5.0, 7.0], requires_grad=True), tg.zeros(3)
    x[[1, 1]] = values
    x.sum().backward()
    assert (x.tolist(), values.grad.tolist()) == ([0, 7, 0], [0, 1])


def test_a_batch_times_a_matrix_can_be_written_to():
    weight = tg.ones(2, 2, requires_grad=True)
    logits = tg.ones(3, 1, 2) @ weight
    logits[..., 0] = 0
    logits.sum().backward()
    assert weight.grad.tolist() == [[0, 3], [0, 3]]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64, bool])
@pytest.mark.parametrize("number", [-1, 256, -100, 2**32, 2**70])
def test_integers_compare_exactly_with_a_number_that_they_cannot_hold(dtype, number):
    x = T(np.array([0, 1, 156, 255]).astype(dtype))
    for compare in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge):
        expected = [compare(value, number) for value in x.tolist()]
        assert compare(x, number).tolist() == expected
        assert number == 2**70 or compare(x, T(number)).tolist() == expected
    assert x.logical_and(T(256)).tolist() == [False, True, True, True]


@pytest.mark.parametrize("f", [tg.add, tg.mul, tg.pow, tg.maximum, lambda x, n: x.clamp(min=n)])
def test_a_number_that_would_wrap_around_is_refused(f):
    with pytest.raises(OverflowError, match="-1 does not fit uint8: convert the tensor"):
        f(T(np.array([0, 255], np.uint8)), -1)


def with_gaps(x):
    """The same values, backwards in memory and with a gap after each."""
    if not isinstance(x, np.ndarray) or x.ndim == 0:
        return x
    return np.stack([x[::-1], x[::-1]], -1)[::-1, ..., 0]


@pytest.mark.parametrize("cls", STRATEGIES, ids=lambda cls: cls.__name__)
def test_every_op_reads_inputs_and_gradients_in_any_memory_layout(cls):
    @np.errstate(all="ignore")  # as in a backward pass
    def results(op, inputs, layout):
        tensors = [x if x is None else tg.from_numpy(layout(x)) for x in inputs]
        leaves = [x.requires_grad_() for x in tensors if is_float(x)]
        outputs = float_outputs(op(*tensors))
        arrays = [y.numpy() for y in outputs]
        upstream = [layout(np.asarray(np.cos(np.arange(y.size)).reshape(y.shape))) for y in arrays]
        # The rule itself, since the engine would hand it a contiguous copy of the first gradient.
        grad = OutputGradients(enumerate(upstream)) if len(outputs) > 1 else upstream[0]
        grads = (node := outputs[0].grad_fn).vjp(grad, node.parents)
        grads = [to_dense(g) for g in grads if g is not None]
        assert len(grads) == len(leaves)
        return arrays + grads

    for op, inputs in examples_of(cls, 6):
        for ours, expected in zip(*(results(op, inputs, f) for f in (with_gaps, np.copy))):
            np.testing.assert_allclose(ours, expected, 1e-9, 1e-9, strict=True)
