import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import assert_close, flattened, normal

each_kind = pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])


def state(kind, *shape):
    return (normal(*shape), normal(*shape)) if kind == "LSTM" else normal(*shape)


@each_kind
@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("bias, given_state", [(True, True), (False, False)])
def test_a_cell_equals_pytorchs(compare, kind, batch, bias, given_state):
    hx = state(kind, *batch, 4) if given_state else None
    compare(lambda nn: getattr(nn, f"{kind}Cell")(3, 4, bias), normal(*batch, 3), hx)


@each_kind
@pytest.mark.parametrize("given_state", [False, True])
@pytest.mark.parametrize(
    "options, shape, state_shape",
    [
        ({}, (5, 2, 3), (1, 2, 4)),
        ({"bias": False, "batch_first": True}, (2, 5, 3), (1, 2, 4)),
        ({"num_layers": 3}, (1, 2, 3), (3, 2, 4)),
        ({"num_layers": 2, "dropout": 1.0}, (5, 2, 3), (2, 2, 4)),
        ({"num_layers": 2, "bidirectional": True}, (5, 2, 3), (4, 2, 4)),
        ({"num_layers": 2, "bidirectional": True, "batch_first": True}, (5, 3), (4, 4)),
    ],
)
def test_a_layer_equals_pytorchs(compare, kind, options, shape, state_shape, given_state):
    hx = state(kind, *state_shape) if given_state else None
    compare(lambda nn: getattr(nn, kind)(3, 4, **options), normal(*shape), hx)


def test_relu_and_positional_arguments(compare):
    compare(lambda nn: nn.RNNCell(3, 4, True, "relu"), normal(2, 3), normal(2, 4))
    compare(lambda nn: nn.RNN(3, 4, 2, "relu", False, True, 0.0, True), normal(2, 5, 3))
    compare(lambda nn: nn.GRU(3, 4, 2, False, True, 0.0, True), normal(2, 5, 3))


@each_kind
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_lengths_equal_pytorchs_packed_sequences(torch, compare, kind, batch_first, bidirectional):
    lengths, packing = [2, 4, 1], torch.nn.utils.rnn

    def call(layer, x, hx):
        if isinstance(layer, nn.Module):
            return layer(x, hx, lengths=tg.tensor(lengths))
        out, final = layer(packing.pack_padded_sequence(x, lengths, batch_first, False), hx)
        return packing.pad_packed_sequence(out, batch_first, total_length=5)[0], final

    options = {"batch_first": batch_first, "bidirectional": bidirectional}
    x, hx = (
        normal(*((3, 5) if batch_first else (5, 3)), 2),
        state(kind, 2 + 2 * bidirectional, 3, 4),
    )
    compare(lambda nn: getattr(nn, kind)(2, 4, 2, **options), x, hx, call=call)


@each_kind
@pytest.mark.parametrize("filler", [0, 1e30, np.nan])
def test_a_short_row_gets_what_it_gets_alone_whatever_the_padding_holds(kind, filler):
    layer, x = getattr(nn, kind)(3, 4, 2, bidirectional=True).double(), normal(4, 2, 3)
    x[2:, 1] = filler

    def with_gradients(results):
        return *results, *tg.autograd.grad(sum(r.sum() for r in results), list(layer.parameters()))

    out, *finals = flattened(layer(tg.tensor(x), lengths=[4, 2]))
    assert not out[2:, 1].any()
    padded = with_gradients([out[:2, 1], *(final[:, 1] for final in finals)])
    alone = with_gradients(flattened(layer(tg.tensor(x[:2, 1]))))
    for a, b in zip(padded, alone, strict=True):
        assert_close(a, b)


@each_kind
def test_float32_stays_float32(kind):
    layer = getattr(nn, kind)(3, 4, bidirectional=True)
    results = flattened(layer(tg.randn(4, 2, 3), lengths=np.array([4, 2], np.uint8)))
    assert {result.dtype for result in results} == {tg.float32}


def test_dropout_acts_between_layers_and_only_in_training():
    layer, x = nn.GRU(3, 4, 2, dropout=0.5), tg.randn(5, 2, 3)
    (first, first_state), (second, second_state) = layer(x), layer(x)
    assert first.tolist() != second.tolist() and first.all()
    assert first_state[0].tolist() == second_state[0].tolist()
    assert layer.eval()(x)[0].tolist() == layer(x)[0].tolist()
    with pytest.warns(UserWarning, match="between layers"):
        nn.GRU(3, 4, dropout=0.5)


X = tg.ones(5, 2, 3)


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: nn.RNN(3, 0), ValueError, "hidden_size"),
        (lambda: nn.RNN(3, 4, 0), ValueError, "num_layers"),
        (lambda: nn.RNN(3, 4, nonlinearity="gelu"), ValueError, "'tanh' or 'relu'"),
        (lambda: nn.LSTM(3, 4, proj_size=2), TypeError, "proj_size"),
        (lambda: nn.GRU(2, 4)(X), ValueError, r"the last of size 2, but got shape \(5, 2, 3\)"),
        (lambda: nn.GRUCell(3, 4)(X), ValueError, "1 or 2 axes"),
        (lambda: nn.GRU(3, 4)(X[:0]), ValueError, "no steps"),
        (lambda: nn.GRU(3, 4)(X, tg.ones(1, 1, 4)), ValueError, r"\(1, 2, 4\), but got \(1, 1, 4"),
        (lambda: nn.LSTM(3, 4)(X, tg.ones(1, 2, 4)), ValueError, "state h and c"),
        (lambda: nn.RNNCell(3, 4)(X[0], tg.ones(1, 4)), ValueError, r"shape \(2, 4\)"),
        (lambda: nn.GRU(3, 4)(X, lengths=[5]), ValueError, r"shape \(2,\)"),
        (lambda: nn.GRU(3, 4)(X, lengths=[5, 0]), ValueError, "1 to the 5 steps given, not 0"),
        (lambda: nn.GRU(3, 4)(X, lengths=[6, 1]), ValueError, "not 6"),
        (lambda: nn.GRU(3, 4)(X, lengths=[5.0, 1.0]), TypeError, "integers"),
    ],
)
def test_errors(act, error, message):
    with pytest.raises(error, match=message):
        act()
