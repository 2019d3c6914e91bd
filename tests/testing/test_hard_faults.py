"""Faults that drawn float64 inputs never show, right ops that look like them, and the messages."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.testing import assert_close, check_op, find_wrong_gradient, gradcheck


def op(forward, backward, base=tg.Op, **traits):
    return type("Mine", (base,), {"forward": forward, "backward": backward, **traits})()


def failure(*args, check=check_op, **options):
    with pytest.raises(AssertionError) as caught:
        check(*args, **options)
    return str(caught.value)


def square(draw):
    return [draw.floats((3, 3)), draw.floats((3, 3))]


def softplus(rule):
    return op(lambda _, x: np.logaddexp(0, x), lambda _, grad, out, x: grad * rule(x, out))


class Scale(tg.Op):
    def forward(self, x, w):
        return x * w

    def backward(self, grad, out, x, w):
        return grad * w, -grad * x


class Scaling(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.weight, self.scale = nn.Parameter(tg.tensor(0.7)), scale

    def forward(self, x):
        return self.scale(x, self.weight)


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


def test_weights_are_checked_and_left_as_they_were():
    module, x = Scaling(Scale()), tg.tensor([1.0, 2.0])
    array, node = module.weight._value, module.weight._node
    for message in failure(module), failure(module, [x], check=gradcheck):
        assert "wrong for the parameter weight" in message and "sign is flipped" in message
    assert "weight 0 of shape ()" in failure(lambda x: module(x), [x], check=gradcheck)
    assert "no gradient arrives" in failure(Scaling(lambda x, w: x * w.detach()))
    assert module.weight._value is array and module.weight._node is node
    assert module.weight.grad is None


def test_right_modules_pass():
    assert gradcheck(nn.Embedding(4, 2), [tg.tensor([1, 1, 3])])
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.LayerNorm(2))
    report = check_op(model, lambda draw: [draw.floats((2, 3))], examples=5)
    assert {"weights", "vmap", "forward mode", "nestings"} <= report.checked


def test_a_modules_running_statistics_are_left_as_they_were():
    norm = nn.BatchNorm1d(2)
    assert gradcheck(norm, [tg.randn(3, 2)], order=1)
    assert norm.running_mean.tolist() == [0, 0] and norm.num_batches_tracked.item() == 0


def test_a_formula_that_gives_only_nan_proves_nothing():
    assert "expected gave only NaN" in failure(tg.exp, expected=lambda x: x * np.nan, examples=8)


def test_a_wrong_forward_with_a_matching_backward():
    wrong = op(lambda _, x: np.sin(x), lambda _, grad, out, x: grad * np.cos(x))
    assert "Not checked: the values of forward" in str(check_op(wrong, examples=10))
    assert "forward is wrong at element" in failure(wrong, expected=np.tanh)
    assert "shapes" in failure(wrong, expected=lambda x: np.sin(x)[None])
    assert "Not checked" not in str(check_op(wrong, expected=np.sin, examples=20))


def test_expected_may_follow_the_settings():
    def examples(draw):
        n = draw.integer(2, 3)
        return (lambda x: x**n), [draw.floats()], lambda x: x**2

    assert "forward is wrong" in failure(tg.pow, examples)


def test_tolerances():
    rough = op(lambda _, x: np.sin(x), lambda _, grad, out, x: 1.001 * grad * np.cos(x))
    assert "1.001 times" in failure(rough)
    assert check_op(rough, rtol=0.01, atol=0.01, examples=10).order == 2
    assert gradcheck(rough, [0.5], rtol=0.01)
    assert find_wrong_gradient(rough, [0.5]) and not find_wrong_gradient(rough, [0.5], rtol=0.01)


@pytest.mark.parametrize("factor", [2, 3])
def test_a_function_subclass(factor):
    class Square(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return factor * grad * ctx.saved_tensors[0]

    if factor == 2:
        assert "Square passed" in str(report := check_op(Square, expected=np.square, examples=20))
        assert not report.unchecked and gradcheck(Square, [0.5])
    else:
        assert "1.5 times" in failure(Square)


def test_a_surrogate():
    methods = lambda _, x: np.round(x), lambda _, grad, out, x: grad
    assert "set surrogate = True" in failure(op(*methods))
    declared = op(*methods, surrogate=True)
    assert "Not checked: the gradient" in str(check_op(declared, examples=10))
    assert "forward is wrong" in failure(declared, expected=np.floor)
    assert "surrogate" in failure(declared, [0.3], check=gradcheck)
    assert not find_wrong_gradient(lambda x: declared(x).tanh(), [0.3])


def test_an_order_that_was_asked_for_and_cannot_be_checked_fails():
    opaque = op(lambda _, x: special.j0(x), lambda _, grad, out, x: -grad * special.j1(x))
    with pytest.warns(UserWarning, match=r"first-order only.*test_hard_faults.py:\d+"):
        assert "Not checked: order 2" in str(check_op(opaque, examples=10))
    assert "first-order only" in failure(opaque, order=2)
    assert not find_wrong_gradient(opaque, [0.5]) and find_wrong_gradient(opaque, [0.5], order=2)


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


def test_a_wrong_tangent_and_a_wrong_family():
    methods = lambda _, x: np.sin(x), lambda _, grad, out, x: grad * np.cos(x)
    assert "forward mode disagrees" in failure(op(*methods, tangent=lambda _, t, out, x: t * out))
    centring = lambda _, x: x - x.mean(), lambda _, grad, out, x: grad - grad.mean()
    assert "vmap disagrees with a loop" in failure(op(*centring, tg.Elementwise))


def test_an_op_called_like_a_function():
    class Shifted(Scale):
        def __init__(self, by):
            self.by = by

    for cls, x in (Scale, tg.ones(2)), (Shifted, tg.ones(2, requires_grad=True)):
        with pytest.raises(TypeError, match=rf"write {cls.__name__}\(\)\(x\)"):
            cls(x)
    assert Shifted(np.ones(2)).by.shape == (2,)


def test_inside_a_users_given():
    @settings(max_examples=5, deadline=None, database=None, derandomize=True)
    @given(st.floats(-3, 3), st.integers(2, 4))
    def right(x, n):
        assert check_op(lambda x: x**n, examples=8).measured
        assert check_op(tg.abs, [np.array(x)]).measured

    @settings(phases=[Phase.generate], deadline=None, database=None, derandomize=True)
    @given(st.floats(1, 3))
    def wrong(x):
        check_op(Scale(), [x, 2.0])

    right()
    assert "sign is flipped" in failure(check=wrong)


def test_pytorchs_gradcheck():
    x, w = tg.tensor([1.0, 2.0], dtype=tg.float64, requires_grad=True), tg.tensor(0.5).double()
    assert tg.autograd.gradcheck(Scale(), (x, w), eps=1e-6, atol=1e-4, check_forward_ad=True)
    assert tg.autograd.gradgradcheck(tg.tanh, x, fast_mode=True)
    assert not tg.autograd.gradcheck(Scale(), (w, x), raise_exception=False)
    with pytest.raises(RuntimeError, match="sign is flipped"):
        tg.autograd.gradcheck(Scale(), (w, x))
    with pytest.raises(ValueError, match="no input requires"):
        tg.autograd.gradcheck(tg.tanh, w)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (np.float32([1, 2]), np.float32([1, 2.000001]), {}),
        (np.float32([1, 2]), np.float32([1, 2.0001]), {}),
        (np.float64([1, 2]), np.float64([1, 2.000001]), {}),
        (np.float64([1, 2]), np.float64([1, 2.01]), {"rtol": 0.01, "atol": 0}),
        (np.float32([1]), np.float64([1]), {}),
        (np.float32([1]), np.float64([1 + 1e-6]), {"check_dtype": False}),
        (np.ones(2), np.ones((1, 2)), {}),
        (np.array([np.nan]), np.array([np.nan]), {}),
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), {"equal_nan": True}),
        (np.array([2**60]), np.array([2**60 + 1]), {}),
        ({"a": [1.0, None]}, {"a": (1.0, None)}, {}),
        ({"a": 1.0}, {"b": 1.0}, {}),
        ([1.0, 2.0], [1.0], {}),
    ],
)
def test_assert_close_judges_as_pytorchs_does(actual, expected, options):
    def passes(check):
        try:
            check(actual, expected, **options)
        except AssertionError:
            return False
        return True

    assert passes(assert_close) == passes(pytest.importorskip("torch").testing.assert_close)


def test_assert_close_names_the_place():
    actual = {"w": tg.tensor([1.0, 2.0, 9.0], requires_grad=True)}
    message = failure(actual, {"w": tg.tensor([1.0, 2.5, 3.0])}, check=assert_close)
    assert message.startswith("actual['w'] differs in 2 of 3 elements, most at (2,): 9.0 for 3.0")
