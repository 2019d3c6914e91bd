"""Padding, packing, and parameters as one vector."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn.utils import rnn

from ..ops import oracle
from .conftest import normal

PACK = "tg.nn.utils.rnn.pack_padded_sequence"
UNPACK = "tg.nn.utils.rnn.pad_packed_sequence"


@pytest.mark.parametrize(
    "call",
    [
        "tg.nn.utils.rnn.pad_sequence([x[0, :1], x[1], x[2, :0]])",
        "tg.nn.utils.rnn.pad_sequence([x[0, :1], x[1]], True, 7, 'left')",
        "tg.nn.utils.rnn.pad_sequence([x[0, :1, 0].long(), x[1, :, 0].long()], padding_value=-1)",
        "tg.nn.utils.rnn.pack_sequence([x[0, :1], x[1], x[2, :2]], False)",
        f"{PACK}(x, [3, 3, 1])[:2]",
        f"{PACK}(x, tg.tensor([1, 3, 2, 3]), True, False)",
        f"{UNPACK}({PACK}(x, [2, 3, 1], enforce_sorted=False))",
        f"{UNPACK}({PACK}(x, [2, 2, 1, 1], True), True, 9.0, 5)",
        "tg.nn.utils.parameters_to_vector([x[0], x.sum()])",
    ],
)
def test_equals_pytorchs(torch, call):
    assert oracle.compare(torch, call, {"x": tg.randn(4, 3, 2).numpy()})


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_a_recurrent_layer_takes_a_packed_batch(torch, compare, name, batch_first):
    def call(layer, x, h):
        tools = rnn if isinstance(x, tg.Tensor) else torch.nn.utils.rnn
        packed = tools.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False)
        out, state = layer(packed, (h, h * 2) if name == "LSTM" else h)
        return out.data, tools.pad_packed_sequence(out)[0], state

    def build(nn):
        return getattr(nn, name)(2, 3, 2, bidirectional=True, batch_first=batch_first)

    compare(build, normal(5, 3, 2), normal(4, 3, 3), call=call)


def test_a_vector_goes_back_into_the_parameters():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(tg.arange(6.0), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])


def test_clip_grad_value():
    w = tg.zeros(3, requires_grad=True)
    w.grad = tg.tensor([-3.0, 0.5, 2.0])
    nn.utils.clip_grad_value_([w, tg.zeros(1)], 1)
    assert w.grad.tolist() == [-1, 0.5, 1]


def test_mistakes_are_named():
    x = tg.ones(3, 2, 1)
    with pytest.raises(RuntimeError, match="enforce_sorted=False"):
        rnn.pack_padded_sequence(x, [1, 2])
    with pytest.raises(ValueError, match="from 1 to the 3 steps"):
        rnn.pack_padded_sequence(x, [4, 2])
    packed = rnn.pack_padded_sequence(x, [3, 2])
    with pytest.raises(ValueError, match="total_length is 2"):
        rnn.pad_packed_sequence(packed, total_length=2)
    with pytest.raises(ValueError, match="its own lengths"):
        nn.RNN(1, 1)(packed, lengths=[3, 2])
