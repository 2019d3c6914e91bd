import inspect

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import normal


@pytest.mark.parametrize(
    "name, args",
    [
        ("Linear", (4, 5)),
        ("Linear", (4, 5, False)),
        ("LayerNorm", (4,)),
        ("LayerNorm", ((3, 4), 0.1)),
        ("LayerNorm", (4, 1e-5, False)),
        ("LayerNorm", ([4], 1e-5, True, False)),
        ("Dropout", (0.0,)),
        ("ReLU", ()),
        ("Tanh", ()),
        ("Sigmoid", ()),
        ("SiLU", ()),
        ("GELU", ()),
        ("GELU", ("tanh",)),
        ("Softplus", (2.0, 1.0)),
        ("Softmax", (1,)),
        ("LogSoftmax", (0,)),
    ],
)
def test_a_layer_equals_pytorchs(compare, name, args):
    compare(lambda nn: getattr(nn, name)(*args), normal(2, 3, 4))


def test_an_embedding_in_a_sequential_equals_pytorchs(compare):
    ids = np.array([[4, 0, 4], [1, 4, 2]])
    compare(lambda nn: nn.Sequential(nn.Embedding(5, 3), nn.Tanh(), nn.Linear(3, 2)), ids)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    "name, weights, options",
    [
        ("MSELoss", [], {}),
        ("BCEWithLogitsLoss", [], {}),
        ("BCEWithLogitsLoss", ["weight", "pos_weight"], {}),
        ("NLLLoss", ["weight"], {"ignore_index": 1}),
        ("CrossEntropyLoss", [], {}),
        ("CrossEntropyLoss", ["weight"], {"ignore_index": 1, "label_smoothing": 0.2}),
    ],
)
def test_a_loss_equals_pytorchs(torch, compare, name, weights, options, reduction):
    def build(layers):
        library = tg if layers is nn else torch
        buffers = {key: library.tensor([0.5, 2.0, 1.0 + i]) for i, key in enumerate(weights)}
        return getattr(layers, name)(reduction=reduction, **buffers, **options)

    takes_ids = name in ("NLLLoss", "CrossEntropyLoss")
    compare(build, normal(4, 3), np.array([2, 1, 0, 2]) if takes_ids else normal(4, 3) % 1)


@pytest.mark.parametrize("method", ["__init__", "forward"])
def test_positional_arguments_have_pytorchs_order_and_defaults(torch, method):
    def positional(cls):
        own = method == "__init__" and hasattr(cls, "__signature__")
        found = inspect.signature(cls if own else getattr(cls, method)).parameters.values()
        found = [p for p in found if p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "self"]
        return [(p.name, p.default) for p in found]

    hidden_by_pytorch = {"RNN", "LSTM", "GRU"} if method == "__init__" else set()
    others = {"KVCache", "Parameter", "Softmax", "LogSoftmax", *hidden_by_pytorch}
    others |= {"UninitializedParameter", *(name for name in nn.__all__ if name.startswith("Fast"))}
    for name in (name for name in nn.__all__ if name[0].isupper() and name not in others):
        ours, theirs = positional(getattr(nn, name)), positional(getattr(torch.nn, name))
        theirs = [(n, nn.functional.relu if n == "activation" else d) for n, d in theirs]
        assert ours == theirs[: len(ours)], name


def test_dropout_acts_only_in_training():
    layer, x = nn.Dropout(0.75), tg.ones(10_000)
    out = layer(x).numpy()
    assert set(out) == {0, 4} and np.mean(out == 0) == pytest.approx(0.75, abs=0.02)
    assert layer.eval()(x) is x


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: nn.Linear(-1, 2), ValueError, "negative"),
        (lambda: nn.Linear(2, 2, device="cuda"), ValueError, "CPU only"),
        (lambda: nn.Linear(2, 2, dtype=tg.int64), TypeError, "only floats"),
        (lambda: nn.Linear(2, 2)(tg.ones(3)), ValueError, r"\(3,\)"),
        (lambda: nn.Embedding(3, 2)(tg.tensor([3])), IndexError, "3 is out of range for size 3"),
        (lambda: nn.Embedding(3, 2)(tg.tensor([-1])), IndexError, "-1 is out of range"),
        (lambda: nn.Embedding(3, 2, max_norm=1), TypeError, "max_norm"),
        (lambda: nn.Dropout(1.5), ValueError, "between 0 and 1"),
    ],
)
def test_errors(act, error, message):
    with pytest.raises(error, match=message):
        act()
