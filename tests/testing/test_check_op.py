"""check_op passes right ops with no hints, and says what is wrong with the others."""

import re
import sys

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu.testing import Inconclusive, check_op
from tinygrad_edu.transforms.tracing.trace import Call


def op(forward, backward, **more):
    """An op made from two functions, whose first parameter is `self`."""
    return type("Mine", (tg.Op,), {"forward": forward, "backward": backward, **more})()


def unary(function, slope):
    return op(lambda _, x: function(x), lambda _, grad, out, x: grad * slope(x))


def cube(rule):
    return op(lambda _, x: x**3, lambda _, grad, out, x: rule(grad, x))


def product(rule):
    return op(lambda _, a, b: a @ b, lambda _, grad, out, a, b: rule(grad, a, b))


def log_that_refuses(x):
    if np.any(x <= 0):
        raise ValueError("not positive")
    return np.log(x)


RIGHT = {
    "softsign": unary(lambda x: x / (1 + abs(x)), lambda x: 1 / (1 + abs(x)) ** 2),
    "a kink": unary(lambda x: np.maximum(x, 0.1 * x), lambda x: np.where(x > 0, 1, 0.1)),
    "jumps": unary(lambda x: x - np.floor(x), lambda x: 1),
    "a square root": unary(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "only below 1": unary(np.arcsin, lambda x: (1 - x * x) ** -0.5),
    "only above 1": unary(np.arccosh, lambda x: (x * x - 1) ** -0.5),
    "only from 0 to 1": unary(special.logit, lambda x: 1 / (x * (1 - x))),
    "a domain that it guards": unary(log_that_refuses, lambda x: 1 / x),
    "poles": unary(np.tan, lambda x: 1 / np.cos(x) ** 2),
    "overflow": unary(lambda x: np.exp(x**3), lambda x: 3 * x * x * np.exp(x**3)),
    "cancellation": unary(lambda x: np.log(1 + x**4), lambda x: 4 * x**3 / (1 + x**4)),
    "fast waves": unary(lambda x: np.sin(300 * x), lambda x: 300 * np.cos(300 * x)),
    "two inputs": op(
        lambda _, x, y: x**y, lambda _, g, out, x, y: (g * y * out / x, g * out * np.log(x))
    ),
    "any number of inputs": op(lambda _, *xs: sum(xs), lambda _, g, out, *xs: [g] * len(xs)),
    "an axis": op(
        lambda _, x: np.sum(x * x, axis=1), lambda _, g, out, x: 2 * x * np.expand_dims(g, 1)
    ),
    "saved, and two outputs": op(
        lambda _, x: tg.Saved((np.sin(x), x > 0), count=2),
        lambda _, grads, outs, x, count: grads[0] * np.cos(x),
    ),
    "a class": type(unary(np.exp, np.exp)),
    "a function": lambda x, y: (x * y).relu().sum(),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_op_passes_with_no_hints(case):
    report = check_op(RIGHT[case])
    assert report.order == 2 and report.measured >= 5


def test_values_right_on_a_kink_are_passed_over():
    on_kinks = arrays(float, 4, elements=st.sampled_from([0.0, 1.0, -1.0, 2.0]))
    for f in (tg.relu, tg.amax, tg.sign, lambda x: x.clamp(-1, 1)):
        assert check_op(f, [on_kinks], examples=20).measured


def scale_in_place(_, x):
    x *= 2
    return x.copy()


def clobber(_, grad, out, x, factor):
    factor *= grad
    return factor


def remember(self, x):
    self.x = x
    return x * x


CALLS = iter(range(10**9))
WRONG = {
    "the sign is flipped": cube(lambda g, x: -3 * g * x * x),
    "a constant factor: the gradient is 0.3333 times": cube(lambda g, x: g * x * x),
    "a constant factor: the gradient is 1.001 times": cube(lambda g, x: 3.003 * g * x * x),
    "the upstream gradient is forgotten": cube(lambda g, x: 3 * x * x),
    "no gradient arrives": cube(lambda g, x: 0 * g),
    "leaves a function's domain": cube(lambda g, x: 3 * g * np.sqrt(x) ** 4),
    "only where input 0 is negative": cube(lambda g, x: 3 * g * x * abs(x)),
    r"element \(\d,\) = \d\d": cube(lambda g, x: 3 * g * x * np.minimum(x, 10)),
    r"element \(\d,\) = -?0\.0": cube(lambda g, x: 3 * g * x * x * (abs(x) > 0.02)),
    "swapped with the gradient of input 1": op(
        lambda _, x, y: x * y, lambda _, g, out, x, y: (g * x, g * y)
    ),
    "backward returned 1 gradients for 2": op(lambda _, x, y: x + y, lambda _, g, out, x, y: g),
    "None for input 1(.|\n)*an index or a mask": op(
        lambda _, x, y: x * y, lambda _, g, out, x, y: (g * y, None)
    ),
    "it raised NameError": cube(lambda g, x: eval("typo")),
    "forward writes to an array": op(scale_in_place, lambda _, g, out, x: 2 * g),
    "backward changed grad": cube(lambda g, x: np.multiply(g, 3 * x * x, out=g)),
    "backward changed input 0": cube(lambda g, x: 3 * g * np.square(x, out=x)),
    "backward changed the saved value 'factor'": op(
        lambda _, x: tg.Saved(x * x, factor=2 * x), clobber
    ),
    "a second time": cube(lambda g, x: 3 * g * x * x + next(CALLS) * 1e-9),
    "keeps a value in self.x": op(remember, lambda self, g, out, x: 2 * g * self.x),
    "output 0 is float64": op(
        lambda _, x: x * np.sqrt(4), lambda _, g, out, x: 2 * g, promotes="to_float"
    ),
    "with create_graph=True(.|\n)*another for a Tensor": cube(
        lambda g, x: (3 + isinstance(x, tg.Tensor)) * g * x * x
    ),
    "order 2 is wrong(.|\n)*leaves the graph": cube(
        lambda g, x: 3 * g * x * (x.detach() if isinstance(x, tg.Tensor) else x)
    ),
    "output 0 differs from the reference": op(
        lambda _, x: 2 * x, lambda _, g, out, x: 2 * g, reference=lambda _, x: 2 * x + 1
    ),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_fault_is_named(message):
    with pytest.raises(AssertionError, match=f"^Mine: (.|\n)*{message}") as failure:
        check_op(WRONG[message])
    assert not isinstance(failure.value, Inconclusive)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda g, a, b: (g @ b, a.T @ g), "a transpose of input 1 is missing"),
        (lambda g, a, b: (g @ b.T, g.T @ a), "the gradient is transposed"),
        (lambda g, a, b: (g.T @ b.T, a.T @ g), "a transpose of grad"),
    ],
)
def test_a_transpose_is_named(rule, cause):
    with pytest.raises(AssertionError, match=cause):
        check_op(product(rule), lambda draw: draw.matrices())


def test_a_rule_that_reads_what_the_last_forward_left_behind_is_caught():
    last = {}
    stale = op(lambda _, x: last.update(x=x) or x * x, lambda _, g, out, x: 2 * g * last["x"])
    with pytest.raises(AssertionError, match="after another forward"):
        check_op(stale, order=1)


def test_a_failure_shows_a_small_round_input_and_both_values():
    with pytest.raises(AssertionError) as failure:
        check_op(cube(lambda g, x: g * x * x))
    values = (
        r"element \(\d,\) = \S+: backward gives (\S+), but a finite difference gives (\S+), for"
    )
    ours, numerical = map(float, re.search(values, str(failure.value)).groups())
    assert 3 * ours == pytest.approx(numerical, rel=1e-4)
    assert re.search(r"input 0 = \[ ?-?\d\.\d? ?, +-?\d\.\d? ?\]$", str(failure.value))


def test_a_failure_shows_the_drawn_settings():
    class Scale(tg.Op):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, x):
            return x * self.factor

        def backward(self, grad, out, x):
            return grad * min(self.factor, 6)

    with pytest.raises(AssertionError, match="factor = 7\n"):
        check_op(Scale, lambda draw: (Scale(draw.integer(1, 99)), [draw.floats()]))


def test_one_wrong_element_among_many_is_found():
    x = np.linspace(-1, 1, 20_000)
    wrong = cube(lambda g, v: 3 * g * v * v * np.where(v == x[1234], 1.5, 1))
    with pytest.raises(AssertionError, match=r"element \(1234,\)"):
        check_op(wrong, [x], shrink=False)


def test_a_first_order_rule_is_reported_as_that():
    bessel = unary(special.i0, special.i1)
    with pytest.warns(UserWarning, match="Mine: the gradient is right but first-order only"):
        assert str(check_op(bessel)).startswith("Mine passed: the gradient,")
    assert check_op(bessel, order=1).order == 1
    with pytest.raises(AssertionError, match="the sign is flipped"):
        check_op(unary(special.i0, lambda x: -special.i1(x)))


def test_a_rule_that_widens_float32_passes_with_a_remark():
    report = check_op(unary(lambda x: 2 * x, lambda x: np.float64(2)))
    assert str(report).endswith("Slow: backward works in float64")


@pytest.mark.parametrize(
    ("f", "inputs", "why"),
    [
        (unary(lambda x: np.sqrt(x - 100), lambda x: 7), None, "NaN"),
        (op(lambda _, x: x.reshape(5, 7), None), None, "forward raised ValueError"),
        (unary(lambda x: x + np.random.rand(), lambda x: 1), None, "two results"),
        (unary(lambda x: x + 1e30, lambda x: 7), None, "no derivative"),
        (tg.argmax, None, "no derivative"),
        (tg.exp, lambda draw: [draw.floats((0, draw.size()))], "no derivative"),
        (tg.relu, [np.zeros(3)], "only kinks"),
    ],
)
def test_it_does_not_pass_vacuously(f, inputs, why):
    with pytest.raises(Inconclusive, match=f"too few examples were usable(.|\n)*{why}"):
        check_op(f, inputs)


@pytest.mark.parametrize(
    "inputs",
    [
        lambda draw: [x := draw.floats(draw.shape(1, 1, least=1)), draw.ids(4, len(x))],
        st.tuples(arrays(float, 3, elements=st.floats(-9, 9)), st.just(np.array([0, 0]))),
        [arrays(np.float32, 3, elements=st.floats(-9, 9, width=32)), [2, 2]],
        [tg.tensor([1.0, 2.0]), tg.tensor([1, 1])],
    ],
)
def test_each_way_to_give_inputs(inputs):
    def take(extra):
        return op(
            lambda _, x, ids: x[ids],
            lambda _, g, out, x, ids: (tg.IndexedGrad(ids, g + extra), None),
        )

    assert check_op(take(0), inputs, examples=10).measured
    with pytest.raises(AssertionError, match="the gradient is wrong"):
        check_op(take(0.01), inputs, shrink=False)


def test_an_error_on_given_inputs_is_a_failure():
    with pytest.raises(AssertionError, match="it raised ValueError..not positive"):
        check_op(RIGHT["a domain that it guards"], lambda draw: [draw.floats()])


def test_bad_arguments_and_a_missing_extra(monkeypatch):
    with pytest.raises(TypeError, match="expected an Op"):
        check_op(3)
    with pytest.raises(ValueError, match="must be 1 or more"):
        check_op(tg.exp, examples=0)
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(ImportError, match="the extra 'testing'"):
        check_op(tg.exp)


class Largest(tg.Op):
    def forward(self, x):
        return tg.Saved(x.max(), where=x.argmax())

    def backward(self, grad, out, x, where):
        return grad * (np.arange(x.size) == where)


class Positive(tg.Op):
    def forward(self, x):
        return tg.Saved(np.maximum(x, 0), mask=x > 0)

    def backward(self, grad, out, x, mask):
        return grad * mask


@pytest.mark.parametrize("op", [Largest, Positive])
def test_a_replay_that_froze_saved_integers_or_booleans_would_be_caught(op, monkeypatch):
    inputs = [np.array([1.0, 3.0, 2.0])]
    assert {"program", "compile"} <= check_op(op, inputs).checked
    first, arrays_in = {}, Call.arrays_in

    def frozen(call, result):
        pairs = zip(call.outputs, arrays_in(call, result))
        return [y if y.dtype.kind == "f" else first.setdefault(name, y) for name, y in pairs]

    monkeypatch.setattr(Call, "arrays_in", frozen)
    with pytest.raises(AssertionError, match="program disagrees with the eager call"):
        check_op(op, inputs)
