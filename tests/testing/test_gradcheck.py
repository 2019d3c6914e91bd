"""gradcheck passes what is right, catches what is wrong, and never passes for lack of evidence."""

import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import Inconclusive, gradcheck

X = np.array([[0.5, -1.5], [2.0, 0.75]])


def cube(rule):
    """x³, with the given rule for its gradient."""

    class Cube(tg.Op):
        def forward(self, x):
            return x**3

        def backward(self, grad, out, x):
            return rule(grad, x)

    return Cube()


def constant(x):
    return x.detach() if isinstance(x, tg.Tensor) else x


RIGHT = {
    "a custom op": (cube(lambda grad, x: grad * 3 * x * x), [X]),
    "one bare input": (tg.tanh, tg.tensor(X)),
    "float32": (tg.exp, [tg.tensor(X).float()]),
    "float16": (tg.exp, [X.astype(np.float16)]),
    "numbers": (lambda x, y: x**y, (1.5, np.float32(2.5))),
    "a nested list": (tg.sin, [X.tolist()]),
    "an index and a dim": (tg.gather, [X, 1, tg.tensor([[1, 1], [0, 1]])]),
    "a mask": (tg.where, [X > 0, X, 2.0]),
    "None": (tg.linear, [X, X, None]),
    "several outputs": (lambda x: (x.exp(), [x.max(0), None], x > 0), [X]),
    "an unused input": (lambda x, y: x * x, [X, X]),
    "float32 weights outside": (lambda x: (x @ tg.ones(2, 3)).tanh(), [X]),
    "a masked output": (lambda x: x.masked_fill(X < 0, -np.inf).log_softmax(1), [X]),
    "a masked input": (lambda x: x.softmax(0), [np.array([1.0, -np.inf, 2.0])]),
    "a gradient that cancels": (lambda x: (x - x.mean()).sum() + x.softmax(1).sum() - 2, [X]),
    "a flat function": (tg.sign, [X]),
    "tiny inputs": (tg.log, [abs(X) * 1e-9]),
    "huge inputs": (lambda x: x * x, [X * 1e12]),
    "a large offset": (lambda x: x.sin() + 1e6, [X]),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_gradient_passes(case):
    assert gradcheck(*RIGHT[case]) is True


WRONG = {
    "sign": lambda grad, x: -grad * 3 * x * x,
    "0.01% off": lambda grad, x: grad * 3.0003 * x * x,
    "upstream ignored": lambda grad, x: 3 * x * x,
    "upstream's sign ignored": lambda grad, x: abs(grad) * 3 * x * x,
    "transposed": lambda grad, x: (grad * 3 * x * x).T,
    "for negative values only": lambda grad, x: grad * 3 * x * abs(x),
    "zero": lambda grad, x: grad * 0,
    "NaN": lambda grad, x: grad * np.nan,
    "infinite": lambda grad, x: grad * np.inf,
}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_rule_is_caught(fault, scale):
    with pytest.raises(AssertionError, match="the gradient is wrong for input 0"):
        gradcheck(lambda x: cube(WRONG[fault])(x) * scale, [X])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda grad, x: grad * 3 * x * constant(x), "order 2 is wrong for input 0"),
        (lambda grad, x: constant(grad * 3 * x * x), "order 2 is wrong for input 0"),
        (lambda grad, x: constant(grad) * 3 * x * x, "order 2 is wrong for order 1's upstream 0"),
        (lambda grad, x: grad * 3 * x * x + isinstance(x, tg.Tensor), "with create_graph=True"),
        (lambda grad, x: grad * 3 * np.asarray(x) ** 2, "right but first-order only.*Cube"),
    ],
)
def test_a_rule_that_fails_only_at_second_order_is_caught(rule, message):
    assert gradcheck(cube(rule), [X], order=1)
    with pytest.raises(AssertionError, match=message):
        gradcheck(cube(rule), [X])


def test_higher_orders_can_be_checked():
    slope = cube(lambda grad, x: grad * 3 * x * constant(x))

    class Quartic(tg.Op):
        def forward(self, x):
            return x**4 / 4

        def backward(self, grad, out, x):
            return grad * slope(x)

    assert gradcheck(tg.sin, [X], order=3) and gradcheck(Quartic(), [X])
    with pytest.raises(AssertionError, match="order 3 is wrong"):
        gradcheck(Quartic(), [X], order=3)
    with pytest.raises(ValueError, match="order must be 1 or more"):
        gradcheck(tg.sin, [X], order=0)


def test_a_failure_names_the_input_the_element_and_both_values():
    wrong = cube(WRONG["for negative values only"])
    with pytest.raises(AssertionError) as failure:
        gradcheck(lambda n, x, y: (x * n, wrong(y)), [2, X, X])
    pattern = r"input 2, element \(0, 1\) = -1.5: "
    pattern += r"backward gives (\S+), but a finite difference gives (\S+), for"
    ours, numerical = map(float, re.search(pattern, str(failure.value), re.M).groups())
    assert ours == pytest.approx(-numerical)


def test_a_part_that_leaves_the_graph_is_caught():
    with pytest.raises(AssertionError, match="wrong for input 0"):
        gradcheck(lambda x: (x * 2, x.numpy() * 3), [X])


@pytest.mark.parametrize(
    ("f", "inputs", "message"),
    [
        (tg.exp, [tg.arange(3)], "no input holds a finite float"),
        (tg.exp, [np.zeros((0, 2))], "no input holds a finite float"),
        (tg.argmax, [X], "no output holds a finite float"),
        (lambda x: None, [X], "no output holds a finite float"),
        (lambda x: x[:0], [X], "no output holds a finite float"),
        (tg.log, [X], "NaN"),
        (lambda x: x.float(), [X], "float32, which is too coarse"),
        (lambda x: x.detach() * 2, [X], "no gradient reaches"),
        (lambda x: tg.tensor(X, requires_grad=True) * 2, [X], "no gradient reaches"),
        (lambda x: x * tg.rand(2), [X], "two results"),
        (lambda x: cube(WRONG["sign"])(x) + 1e15, [X], "cannot be measured"),
        (tg.sqrt, [0.0], "cannot be measured"),
        (tg.relu, [0.0], "has a kink"),
        (tg.sign, [0.0], "has a kink"),
    ],
)
def test_it_does_not_pass_without_evidence(f, inputs, message):
    with pytest.raises(Inconclusive, match=message):
        gradcheck(f, inputs)


def test_it_leaves_inputs_gradients_and_random_streams_alone():
    x, outside = tg.tensor(X, requires_grad=True), tg.ones(2, requires_grad=True)
    x.grad = before = tg.ones_like(x)
    array, numpy_state = X.copy(), np.random.get_state()[1].copy()
    expected = tg.rand(3).tolist()
    tg.manual_seed(0)
    with tg.no_grad():
        assert gradcheck(lambda a, b: a * b * outside, [x, array])
        assert not tg.is_grad_enabled()
    assert x.tolist() == array.tolist() == X.tolist()
    assert x.grad is before and (before == 1).all() and outside.grad is None
    assert tg.rand(3).tolist() == expected
    assert (np.random.get_state()[1] == numpy_state).all()
