"""Mistakes that show only at a kink or in float32, and correct ops that look like them."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import check_op, find_wrong_gradient

from .helpers import failure, op


def softplus(rule):
    return op(lambda _, x: np.logaddexp(0, x), lambda _, grad, out, x: grad * rule(x, out))


def test_nan_at_a_kink():
    message = failure(op(lambda _, x: abs(x), lambda _, grad, out, x: grad * x / out))
    assert "the gradient is nan for input 0" in message and "= 0, although" in message


def test_ties_that_each_get_everything():
    wrong = op(lambda _, x: x.max(), lambda _, grad, out, x: grad * (x == out))
    assert "2 times the derivative" in failure(wrong)
    both = op(
        lambda _, x, y: np.maximum(x, y), lambda _, g, out, x, y: (g * (x == out), g * (y == out))
    )
    assert "must share it" in failure(both)


def median_rule(_, grad, out, x):
    return grad * (x == out) / (x == out).sum()


@pytest.mark.parametrize(
    "right",
    [
        op(lambda _, x: np.sort(x, None)[(x.size - 1) // 2], median_rule),
        op(lambda _, x: x.max(), median_rule),
        op(lambda _, x: abs(x), lambda _, grad, out, x: grad * np.sign(x)),
        op(lambda _, x: np.cbrt(x), lambda _, grad, out, x: grad / (3 * out**2)),
        op(lambda _, x: np.log(x), lambda _, grad, out, x: grad / x),
        op(lambda _, x: np.exp(x), lambda _, grad, out, x: grad * out),
        op(lambda _, x: np.maximum(x, 0) ** 2, lambda _, g, out, x: 2 * g * np.maximum(x, 0)),
        softplus(lambda x, out: np.exp(x - out)),
        lambda x, y: (x + y).median(),
        lambda x: x.abs().median(),
        lambda x: x - x.floor(),
    ],
)
def test_no_false_alarm(right):
    assert "float32" in check_op(right, examples=25).checked


@pytest.mark.parametrize("inputs", [None, lambda draw: [draw.between(90, 200)]])
def test_nan_in_float32_alone(inputs):
    message = failure(softplus(lambda x, out: np.exp(x) / (1 + np.exp(x))), inputs)
    assert "in float32, the gradient of input 0 is nan" in message


def test_find_wrong_gradient_sees_nan_in_float32():
    naive = softplus(lambda x, out: np.exp(x) / (1 + np.exp(x)))
    (entry,) = find_wrong_gradient(naive, [tg.tensor([1.0, 100.0])])
    assert "in float32" in entry
