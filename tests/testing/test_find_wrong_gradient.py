"""find_wrong_gradient blames the guilty ops of a whole model, and no others."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops.fused.layer_norm import FastLayerNorm
from tinygrad_edu.testing import Inconclusive, find_wrong_gradient


class Square(tg.Op):
    def forward(self, x):
        return x * x

    def backward(self, grad, out, x):
        return grad * x


class WrongWhenLarge(Square):
    def backward(self, grad, out, x):
        return grad * 2 * np.minimum(x, 50)


def language_model():
    """Dropout, masks, ties, kinks at exact zeros, ignored targets and a cast, in float32."""
    embedding, lstm = nn.Embedding(11, 8), nn.LSTM(8, 8, batch_first=True)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    ids = tg.randint(0, 11, (3, 6))

    def loss(middle=tg.relu):
        h = layer(lstm(embedding(ids))[0], src_key_padding_mask=ids > 7)
        scores = middle(h.relu()) @ embedding.weight.T
        scores = scores.masked_fill(tg.arange(11) == 10, -np.inf)
        extra = h.relu().amax(0).sum() + h.std() + h.relu().norm(dim=-1).sum()
        return F.cross_entropy(scores.flatten(0, 1), ids.flatten(), ignore_index=10) + extra

    return loss, embedding


def test_a_right_model_gives_an_empty_list_and_keeps_no_gradient():
    loss, embedding = language_model()
    with tg.no_grad():
        assert find_wrong_gradient(loss) == []
    assert embedding.weight.grad is None


def test_each_guilty_op_is_named_once_with_its_line(monkeypatch):
    def middle(h):
        for _ in range(3):
            h = Square()(h).tanh()
        return h

    right = FastLayerNorm.backward
    monkeypatch.setattr(FastLayerNorm, "backward", lambda op, g, *a, **k: right(op, -g, *a, **k))
    loss, _ = language_model()
    norm, square = find_wrong_gradient(lambda: loss(middle))
    assert norm.startswith(f"layer_norm at {__file__}:") and "sign is flipped" in norm
    assert square.startswith(f"Square at {__file__}:{middle.__code__.co_firstlineno + 2}: ")
    assert "the gradient is 0.5 times" in square


def test_it_checks_the_real_values():
    x = tg.randn(200, 100)
    assert find_wrong_gradient(WrongWhenLarge(), x) == []
    x[17, 3] = 60
    (entry,) = find_wrong_gradient(WrongWhenLarge(), x)
    assert "element (17, 3) = 60" in entry
    assert not x.requires_grad


def test_a_module_and_arrays():
    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 2))
    assert find_wrong_gradient(model, [np.array([1, 1, 4])]) == []
    assert len(find_wrong_gradient(lambda x, y: {"a": Square()(x * y)}, [np.ones(3), 2.0])) == 1


def test_a_nan_in_a_branch_not_taken_is_no_fault_of_a_rule():
    x = np.array([-1.0, 0.0, 2.0])
    assert find_wrong_gradient(lambda x: tg.where(x > 0, x.sqrt() + x.log(), 0.0), x) == []


def test_a_rule_that_raises_is_guilty():
    class Unfinished(tg.Op):
        def forward(self, x):
            return 2 * x

    (entry,) = find_wrong_gradient(Unfinished(), np.ones(2))
    assert "has no backward" in entry


def test_it_says_when_it_could_not_check():
    with pytest.raises(Inconclusive, match="recorded no op"):
        find_wrong_gradient(lambda x: x.detach() * 2, np.ones(2))
    with pytest.warns(UserWarning, match="Square at .* could not be checked"):
        assert find_wrong_gradient(Square(), np.full(2, np.nan)) == []
    with pytest.raises(RuntimeError, match="freed by an earlier backward pass"):
        find_wrong_gradient(lambda x: ((y := x.exp()), y.backward()), 1.0)
