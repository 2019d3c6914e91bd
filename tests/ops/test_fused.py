"""`@fused` runs the fast op in eager mode, and the plain function wherever that is needed."""

import inspect

import numpy as np
import pytest

import tinygrad_edu as tg


class FastScaledSquare(tg.Op):
    def __init__(self, scale):
        self.scale = scale

    def forward(self, x, shift):
        return tg.Saved(self.scale * x * x + (0 if shift is None else shift), twice=2 * x)

    def backward(self, grad, out, x, shift, twice):
        return grad * self.scale * twice, grad


SEEN = []


@tg.fused(FastScaledSquare)
def scaled_square(x, shift=None, *, scale=3.0):
    SEEN.append((type(x), type(shift)))
    return scale * x.pow(2) if shift is None else scale * x.pow(2) + shift


@pytest.fixture(autouse=True)
def forget_calls():
    SEEN.clear()


def test_a_call_runs_the_fast_op_however_the_arguments_are_given():
    x = tg.tensor([1.0, 2.0], requires_grad=True)
    assert scaled_square(x).tolist() == [3, 12]
    assert scaled_square(x, x, scale=2.0).tolist() == [3, 10]
    assert scaled_square(shift=x, x=x).grad_fn.name == "FastScaledSquare"
    assert not SEEN
    with pytest.raises(TypeError, match="scal"):
        scaled_square(x, x, scal=2.0)


def test_unfused_runs_the_function_on_ordinary_tensors():
    with tg.unfused():
        y = scaled_square(tg.tensor([1.0, 2.0]), np.ones(2, np.float32), scale=2.0)
    assert y.tolist() == [3, 9] and type(y) is tg.Tensor
    assert [(tg.Tensor, tg.Tensor)] == SEEN


def test_second_derivatives_come_from_the_function():
    assert tg.grad(tg.grad(lambda x: scaled_square(x, scale=5.0)))(tg.tensor(2.0)).item() == 10
    assert SEEN


def test_the_function_stays_reachable():
    assert inspect.unwrap(scaled_square)(tg.tensor(2.0)).item() == 12
    assert SEEN
    assert list(inspect.signature(scaled_square).parameters) == ["x", "shift", "scale"]


def test_a_wrong_declaration_is_explained():
    with pytest.raises(TypeError, match="expected a subclass of Op"):
        tg.fused(lambda x: x)
    with pytest.raises(TypeError, match="already has the formula scaled_square"):
        tg.fused(FastScaledSquare)(lambda x: x)

    class Renaming(tg.Op):
        def __init__(self, scale):
            self.factor = scale

    times = tg.fused(Renaming)(lambda x, *, scale: x * scale)
    with tg.unfused(), pytest.raises(TypeError, match=r"write self\.scale = scale"):
        times(tg.ones(2), scale=2)


@pytest.mark.parametrize("make", [tg.nn.LayerNorm, tg.nn.RMSNorm, tg.nn.BatchNorm1d])
def test_a_norms_formula_is_accurate_where_the_squares_overflow(make):
    x, layer = tg.randn(4, 4), make(4, eps=1e-12)
    with tg.unfused():
        huge = layer(x * 1e30)
    np.testing.assert_allclose(huge.detach().numpy(), layer(x).detach().numpy(), atol=1e-5)


@pytest.mark.parametrize("ids", [1, [1], [[1, 0]]])
def test_an_embedding_never_shares_its_tables_memory(ids):
    table = tg.ones(2, 3)
    tg.nn.functional.embedding(tg.tensor(ids), table).zero_()
    assert table.sum().item() == 6
