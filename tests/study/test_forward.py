"""`explain` and `stepper` on a module and its inputs, with no loss."""

import json
import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models import RecurrentConfig, RecurrentLM, Transformer, TransformerConfig
from tinygrad_edu.study import explain, stepper
from tinygrad_edu.study.forward import ForwardTrace
from tinygrad_edu.study.notation import number


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(9, 16)
        self.query, self.key = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, ids):
        x = self.embedding(ids)
        queries = self.query(x).view(1, 4, 4, 4).transpose(1, 2)
        keys = self.key(x).view(1, 4, 4, 4).transpose(1, 2)
        future = tg.ones(4, 4).triu(1) > 0
        scores = queries @ keys.transpose(-2, -1)
        scores = scores.masked_fill(future, -np.inf)
        weights = scores.softmax(-1)
        return weights


IDS = [[4, 5, 6, 7]]


def calls(text):
    return re.findall(r"^Steps? [^:]*: (.*)", text, re.MULTILINE)


def token_axes(trace):
    values = (value for step in trace.steps for value in step.outputs)
    return {
        value.name: {axis: "".join(t.text for t in row) for axis, row in value.token_axes.items()}
        for value in values
    }


@pytest.mark.parametrize("how", ["trainable", "frozen", "no_grad"])
def test_values_have_the_source_s_names_and_reshaping_is_folded_away(how):
    model = Attention().requires_grad_(how != "frozen")
    with tg.set_grad_enabled(how != "no_grad"):
        found = calls(explain(model, tg.tensor(IDS)))
    assert found[1:3] == [
        "queries = linear(x, query.weight, query.bias)",
        "keys = linear(x, key.weight, key.bias)",
    ]
    assert found[-3:] == [
        "scores = queries @ keysᵀ",
        "scores#2 = where(future, -inf, scores)",
        "weights = softmax(scores#2, dims=(3,))",
    ]
    assert not re.search(r"= (reshape|permute)", "\n".join(found))
    assert all(weight.grad is None for weight in model.parameters())


def test_rows_and_columns_have_the_tokens_and_the_model_s_numbers():
    model = Attention()
    text = explain(model, tg.tensor(IDS), tokens="我在看书")
    *_, title, header, a, b, c, d = text.splitlines()
    assert title.endswith("weights: shape (1, 4, 4, 4), of which this is [0, 0, :, :]")
    assert header.split() == list("我在看书")
    expected = model(tg.tensor(IDS))[0, 0].numpy()
    for token, line, row in zip("我在看书", (a, b, c, d), expected):
        assert line.split() == [token, *map(number, row)]


def test_tokens_follow_their_axes_even_where_all_sizes_are_equal():
    model = Transformer(TransformerConfig(9, 9, 16, 1, 4, 4)).eval()
    tokens = {"source": "我在看书", "target": "abcd"}
    axes = token_axes(ForwardTrace(model, [tg.tensor(IDS), tg.tensor(IDS)], tokens))
    assert [axes[f"softmax{n}"] for n in (1, 2, 3)] == [
        {2: "我在看书", 3: "我在看书"},
        {2: "abcd", 3: "abcd"},
        {2: "abcd", 3: "我在看书"},
    ]
    assert axes["output"] == {1: "abcd"}


def test_tokens_follow_slices_reductions_and_time_steps():
    def parts(x):
        backwards = x.flip(1) * 2
        middle = x[:, 1:3] + 1
        pooled = x.sum(1)
        lengths = x.sum(0)
        return backwards, middle, pooled, lengths

    axes = token_axes(ForwardTrace(parts, [tg.randn(4, 4, 4)], "abcd"))
    found = [axes[name] for name in ("backwards", "middle", "pooled", "lengths")]
    assert found == [{1: "dcba"}, {1: "bc"}, {}, {0: "abcd"}]
    mapped = ForwardTrace(tg.vmap(lambda row: row.flip(0)), [tg.randn(4, 4)], "abcd")
    assert token_axes(mapped) == {"output": {}}
    model = RecurrentLM(RecurrentConfig(9, "lstm", 4, 4))
    axes = token_axes(ForwardTrace(model, [tg.tensor(IDS)], "abcd"))
    assert [axes["c"], axes["c#3"], axes["output"]] == [{None: "a"}, {None: "c"}, {1: "abcd"}]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_write_in_place_changes_no_earlier_step(requires_grad):
    def double_and_add(x):
        y = x * 2
        y += 1
        return y * 10

    text = explain(double_and_add, tg.tensor([1.0, 2.0], requires_grad=requires_grad))
    results = re.findall(r"result +\S+ = (.*)", text)
    assert results[:2] == ["[2, 4]", "[3, 5]"] and results[-1] == "[30, 50]"
    assert re.fullmatch(r"output = y#\d \* 10", calls(text)[-1])


@pytest.mark.parametrize(
    "model, shape",
    [
        (nn.LSTM(3, 2), (4, 1, 3)),
        (nn.GRUCell(3, 2), (4, 3)),
        (nn.TransformerEncoderLayer(4, 2, 8).eval(), (4, 1, 4)),
        (nn.Sequential(nn.Conv2d(1, 2, 2), nn.MaxPool2d(2), nn.Flatten()), (4, 1, 5, 5)),
        (nn.Flatten(), (4, 2, 2)),
        (nn.Identity(), (4, 2)),
    ],
    ids=lambda x: type(x).__name__,
)
def test_stock_layers_end_in_what_they_return(model, shape):
    x = tg.randn(*shape)
    expected = model(x)
    expected = expected[0] if isinstance(expected, tuple) else expected
    assert ForwardTrace(model, [x], "abcd").ends[0].array == pytest.approx(
        expected.numpy(), abs=1e-5
    )
    assert "Result" in explain(model, x, tokens="abcd") and "Result" in stepper(model, x).html


def test_a_large_pass_is_folded_or_narrowed_to_a_module():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 3).eval()
    x = tg.randn(2, 1, 4)
    assert [call.split(" = ")[1][:8] for call in calls(explain(model, x, limit=4))] == [
        f"layers.{n}" for n in range(3)
    ]
    assert len(calls(explain(model, x, module="layers.1.linear1"))) == 1


def test_the_page_has_a_frame_for_each_step_and_tokens_stay_text(tmp_path, awkward):
    model, path, tokens = Attention(), tmp_path / "page.html", [awkward, "b", "c", "d"]
    stepper(model, tg.tensor(IDS), str(path), tokens=tokens)
    page = path.read_text("utf-8")
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    text = explain(model, tg.tensor(IDS), tokens=tokens)
    assert [frame["title"] for frame in data["frames"][1:-1]] == calls(text)
    labels = [row[0] for row in data["frames"][-1]["rows"][0][3]]
    assert awkward not in page and awkward.replace(" ", "␣") in labels
    assert "<script" not in text._repr_html_() and "<img" not in text._repr_html_()


def test_mistakes_are_explained():
    model, ids = Attention(), tg.tensor(IDS)
    with pytest.raises(ValueError, match=r"3 tokens for an input of shape \(1, 4\)"):
        explain(model, ids, tokens="abc")
    with pytest.raises(
        ValueError, match=r"'source', but the inputs that are tensors are \['ids'\]"
    ):
        explain(model, ids, tokens={"source": "abcd"})
    with pytest.raises(TypeError, match="return one or more tensors, but got int"):
        explain(len, ids)
    for view in (explain, stepper):
        with pytest.raises(TypeError, match="go with a"):
            view(model(ids).sum(), ids)
