"""The recurrent models compute what PyTorch's stock layers do, from the same state dict."""

from unittest.mock import Mock

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models import recurrent
from tinygrad_edu.models.recurrent_lm import RecurrentStack
from tinygrad_edu.models.recurrent_translator import BidirectionalLSTM, MemoryAttention


def assert_close(ours, expected):
    np.testing.assert_allclose(ours.detach().numpy(), expected.detach().numpy(), atol=1e-6)


def same_seed(*makers):
    """The modules, made from one seed. Ours must start as the stock one does, and load its keys."""
    modules = []
    for make in makers:
        tg.manual_seed(1)
        modules.append(make())
    ours, stock = modules
    assert [p.tolist() for p in ours.parameters()] == [p.tolist() for p in stock.parameters()]
    for parameter in stock.parameters():
        parameter.data += tg.randn(*parameter.shape) / 10
    ours.load_state_dict(stock.state_dict())
    return modules


@pytest.mark.parametrize("cell", recurrent.CELLS)
def test_the_layers_equal_the_stock_ones(cell):
    ours, stock = same_seed(
        lambda: RecurrentStack(cell, 3, 4, layers=2, dropout=0.5),
        lambda: getattr(nn, cell.upper())(3, 4, 2, batch_first=True, dropout=0.5),
    )
    x = tg.randn(2, 5, 3)
    with tg.seeded(2):
        out, state = ours(x)
    with tg.seeded(2):
        expected, expected_state = stock(x)
    assert_close(out, expected)
    by_part = tg.stack([layer for part in zip(*state) for layer in part])
    assert_close(by_part, tg.cat(expected_state) if cell == "lstm" else expected_state)


def test_the_bidirectional_encoder_skips_the_padding():
    ours, stock = same_seed(
        lambda: BidirectionalLSTM(4, layers=2, dropout=0.0),
        lambda: nn.LSTM(4, 4, 2, batch_first=True, bidirectional=True),
    )
    x, lengths = tg.randn(3, 5, 4), tg.tensor([5, 1, 3])
    memory, state = ours(x, lengths)
    for row, length in enumerate(lengths.tolist()):
        expected, finals = stock(x[row, :length])
        assert_close(memory[row, :length], expected)
        for part, final in zip(zip(*state), finals, strict=True):
            assert_close(tg.stack(part)[:, row], final[0::2] + final[1::2])


def test_the_translators_attention_equals_the_stock_one():
    ours, stock = same_seed(
        lambda: MemoryAttention(4, 2),
        lambda: nn.MultiheadAttention(4, 2, kdim=8, vdim=8, batch_first=True),
    )
    nn.init.normal_(stock.in_proj_bias)
    ours.load_state_dict(stock.state_dict())
    x, memory, padding = tg.randn(2, 3, 4), tg.randn(2, 5, 8), tg.arange(5) > tg.tensor([[4], [1]])
    expected, _ = stock(x, memory, memory, key_padding_mask=padding)
    assert_close(ours(x, memory, padding[:, None, None]), expected)


@pytest.mark.parametrize("cell", recurrent.CELLS)
def test_the_stock_layers_run_the_models_cell_formulas(cell, monkeypatch):
    formula = Mock(wraps=getattr(recurrent, f"{cell}_cell"))
    monkeypatch.setattr(recurrent, f"{cell}_cell", formula)
    layer, x = getattr(nn, cell.upper())(2, 3), tg.randn(4, 1, 2)
    fast = layer(x)[0]
    assert formula.call_count == 0
    with tg.unfused():
        assert_close(layer(x)[0], fast)
    assert formula.call_count == 4


def test_a_stock_cells_ops_are_at_the_users_line():
    assert nn.GRUCell(2, 3)(tg.randn(2)).grad_fn.line.startswith(__file__)


@pytest.mark.parametrize(
    "act, message",
    [
        (lambda: RecurrentStack("lstn", 2, 2, 1, 0.0), "one of .* but got 'lstn'"),
        (lambda: RecurrentStack("gru", 2, 2, 0, 0.0), "at least 1"),
        (lambda: RecurrentStack("gru", 2, 2, 1, 0.0)(tg.ones(2, 2)), "batch axis"),
    ],
)
def test_bad_input_is_explained(act, message):
    with pytest.raises(ValueError, match=message):
        act()
