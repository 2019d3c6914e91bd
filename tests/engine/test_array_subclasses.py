"""A mask, or a matrix's own `*`, is never dropped silently."""

import numpy as np
import pytest

import tinygrad_edu as tg

from .helpers import T

MASKED = np.ma.array([[1.0, 50.0], [3.0, 4.0]], mask=[[0, 1], [0, 0]])
MATRIX = MASKED.data.view(np.matrix)


def ones():
    return T(np.ones((2, 2)))


class Masks(tg.Op):
    def forward(self, x):
        return x * MASKED


OPERANDS = [
    lambda a: ones() * a,
    lambda a: a * ones(),
    lambda a: a @ ones(),
    lambda a: ones().detach().add_(a),
    lambda a: tg.exp(a),
    lambda a: tg.cat([ones(), a]),
    lambda a: tg.where(ones() > 0, ones(), a),
    lambda a: tg.nn.Linear(2, 2)(a),
    lambda a: tg.nn.functional.mse_loss(ones(), a),
    lambda a: np.multiply(ones(), a),
    lambda a: np.dot(ones(), a),
    lambda a: np.stack([ones(), a]),
    lambda a: tg.grad(lambda w: np.sum(w * a))(2.0),
    lambda a: tg.grad(lambda w: np.sum(a * w))(2.0),
    lambda a: tg.grad(lambda w: np.sum(w * a))(np.ones((2, 2), "f")),
    lambda a: tg.grad(np.sum)(a),
    lambda a: tg.jvp(np.sum, (a,), (np.ones((2, 2)),)),
    lambda a: tg.jacobian(lambda w: a)(2.0),
    lambda a: tg.func.grad(tg.sum)(a),
    lambda a: tg.vmap(np.sum)(a),
    lambda a: tg.program(np.sum)(a),
]
CONVERSIONS = [
    tg.tensor,
    tg.Tensor,
    tg.FloatTensor,
    tg.from_numpy,
    tg.as_tensor,
    lambda a: tg.tensor([a, a])[0],
    lambda a: tg.zeros(2, 2).copy_(a),
    lambda a: tg.utils.data.default_collate([a, a])[0],
    lambda a: tg.autograd.grad(x := ones(), x, [a])[0],
    lambda a: tg.vjp(lambda x: x, np.ones((2, 2)))[1](a)[0],
]


@pytest.mark.parametrize("array", [MASKED, MATRIX], ids=["masked", "matrix"])
@pytest.mark.parametrize("call", OPERANDS)
def test_an_operand_is_refused(call, array):
    with pytest.raises(TypeError, match="plain array"):
        call(array)


@pytest.mark.parametrize("convert", CONVERSIONS)
def test_a_conversion_refuses_only_masked_elements(convert):
    with pytest.raises(TypeError, match="filled"):
        convert(MASKED)
    for array in MATRIX, np.ma.array(MASKED.data):
        x = convert(array)
        assert (x * x).tolist() == [[1, 2500], [9, 16]]


@pytest.mark.parametrize("call", [lambda x: x[MASKED > 2], Masks()])
def test_a_masked_index_or_result_is_refused(call):
    with pytest.raises(TypeError, match="filled"):
        call(ones())


def test_a_subclass_with_plain_arithmetic_is_an_array():
    x = ones()
    (x * MASKED.data.view(np.memmap)).sum().backward()
    assert x.grad.tolist() == MASKED.data.tolist()
