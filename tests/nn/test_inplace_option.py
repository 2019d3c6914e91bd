"""The `inplace=True` option of the activations and of dropout."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

from .conftest import assert_close, normal


@pytest.mark.parametrize("name", ["ReLU", "SiLU", "LeakyReLU", "ELU", "SELU", "Mish", "ReLU6"])
def test_inplace_changes_the_input(torch, name):
    x, found = normal(7), []
    for library in (tg, torch):
        layer, leaf = getattr(library.nn, name)(inplace=True), library.tensor(x, requires_grad=True)
        plain, inner = library.tensor(x), leaf * 2
        assert layer(plain) is plain and layer(inner) is inner
        inner.sum().backward()
        found.append([plain, inner, leaf.grad])
        with pytest.raises(RuntimeError, match="leaf"):
            layer(leaf)
    for ours, theirs in zip(*found):
        assert_close(ours, theirs)


def test_inplace_on_a_plain_tensor_that_the_graph_holds_is_noticed():
    x, w = tg.tensor([-1.0, 2.0]), tg.ones(2, requires_grad=True)
    loss = (x * w).sum()
    F.relu(x, inplace=True)
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_inplace_refuses_to_round_its_result_to_integers():
    with pytest.raises(TypeError, match="cannot take a float32 result in place"):
        nn.LeakyReLU(0.5, inplace=True)(tg.tensor([-1, 2]))
