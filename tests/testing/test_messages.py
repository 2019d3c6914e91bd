"""A failure gives derivatives that a student can check, and the likely cause."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import find_wrong_gradient, gradcheck

from .helpers import failure, op


def square(draw):
    return [draw.floats((3, 3)), draw.floats((3, 3))]


def test_messages_give_plain_derivatives():
    wrong = op(lambda _, x: x**3, lambda _, grad, out, x: grad * x**2)
    assert "backward gives 4, but a finite difference gives 12." in failure(
        wrong, [2.0], check=gradcheck
    )
    cut = op(
        lambda _, x: x**3,
        lambda _, g, out, x: 3 * g * x * (x.detach() if isinstance(x, tg.Tensor) else x),
    )
    (entry,) = find_wrong_gradient(cut, [2.0])
    for message in entry, failure(cut, [2.0], check=gradcheck):
        assert (
            "order 2" in message
            and "backward gives 6, but a finite difference gives 12," in message
        )


def overwriting(_, grad, out, x, ids):
    x_grad = np.zeros_like(x)
    x_grad[ids] = grad
    return x_grad, None


def softmax(_, x):
    return np.exp(x) / np.exp(x).sum()


def matrix(draw):
    return [draw.floats((2, 3))]


@pytest.mark.parametrize(
    ("forward", "backward", "inputs", "cause"),
    [
        (lambda _, x, w: x @ w, lambda _, g, y, x, w: (g @ w, x.T @ g), square, "a transpose of"),
        (
            lambda _, x, w: x @ w,
            lambda _, g, y, x, w: (g @ w.T, x @ g),
            lambda draw: draw.matrices(),
            "transpose",
        ),
        (lambda _, x: np.tanh(x), lambda _, g, y, x: g * (1 - x**2), None, "where it means out"),
        (lambda _, x: np.sin(x), lambda _, g, y, x: g * np.cos(y), None, "reads out where"),
        (lambda _, x: np.exp(x * x / 2), lambda _, g, y, x: g * y, matrix, "input 0 is missing"),
        (lambda _, x: x + np.sin(x), lambda _, g, y, x: g * np.cos(x), None, "add grad"),
        (lambda _, x: np.sin(x), lambda _, g, y, x: g + np.cos(x), None, "not linear in grad"),
        (lambda _, x: x.mean(), lambda _, g, y, x: g + 0 * x, matrix, "6 times"),
        (lambda _, x: x.sum(1), lambda _, g, y, x: g + 0 * x, matrix, "not put back"),
        (lambda _, x: x.T, lambda _, g, y, x: g.reshape(x.shape), matrix, "wrong places"),
        (softmax, lambda _, g, y, x: g * y * (1 - y), matrix, "pairs it with only one"),
        (
            lambda _, x: np.where(x > 0, x, np.expm1(x)),
            lambda _, g, y, x: g * (x > 0),
            matrix,
            "only where input 0 is negative",
        ),
        (
            lambda _, x, ids: x[ids],
            overwriting,
            lambda draw: [draw.floats((3,)), draw.ids(5, 3)],
            "np.add.at",
        ),
    ],
)
def test_likely_causes(forward, backward, inputs, cause):
    assert cause in failure(op(forward, backward), inputs).partition("Likely cause")[2]
