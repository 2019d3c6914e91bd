"""The options of the checks, and the kinds of op and caller that they accept."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu.testing import check_op, find_wrong_gradient, gradcheck

from .helpers import failure, op


class Scale(tg.Op):
    def forward(self, x, w):
        return x * w

    def backward(self, grad, out, x, w):
        return grad * w, -grad * x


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
    with pytest.warns(UserWarning, match=r"first-order only.*test_options.py:\d+"):
        assert "Not checked: order 2" in str(check_op(opaque, examples=10))
    assert "first-order only" in failure(opaque, order=2)
    assert not find_wrong_gradient(opaque, [0.5]) and find_wrong_gradient(opaque, [0.5], order=2)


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
