"""The pages of `translate --explain` and `generate --explain`."""

import html
import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models import GPT, GPTConfig, RecurrentConfig, RecurrentLM
from tinygrad_edu.models.tasks import LanguageModel, Translator, align, train_translator
from tinygrad_edu.models.tasks import train_language_model as train
from tinygrad_edu.study.notation import token_label
from tinygrad_edu.study.walkthrough import generation_page


def steps_of(page):
    return re.findall(r'<section id="step-\d+">(.*?)</section>', page, re.DOTALL)


def chosen(step):
    return html.unescape(re.search("chooses “(.*?)”</h2>", step)[1])


def table(part, caption):
    """The rows of numbers under a caption, by their labels. A masked cell is NaN."""
    (text,) = re.findall(f"<figcaption>{caption}.*?</thead>(.*?)</table>", part, re.DOTALL)
    rows = re.findall("<tr><th>(.*?)</th>(.*?)</tr>", text.replace("×", "nan"))
    return {name: [*map(float, re.findall(">([^<>]+)</td>", cells))] for name, cells in rows}


def percent_of_chosen(step):
    return float(re.search(r"([\d.]+)%</td><td>← chosen", step)[1])


@pytest.mark.filterwarnings("ignore:the model (found no end|never saw)")
@pytest.mark.parametrize("model", ["transformer", "lstm"])
def test_a_translation_s_page_has_each_step(command, refused, pairs_file, tmp_path, model):
    run, path = tmp_path / "run", tmp_path / "page.html"
    sizes = {"width": 32, "layers": 1, "epochs": 3, "batch_tokens": 300, "warmup": 20}
    train_translator(pairs_file, run, model=model, rate=1e-2, **sizes)
    assert "one sentence, but got 2" in refused("translate", run, "--explain", path, "我", "你")
    assert "blank" in refused("translate", run, "--explain", path, " ")
    too_long = command("translate", run, "--explain", path, "书我" * 51, "--beam", 1)
    assert too_long.status == 1 and "at most 100" in too_long.err
    assert not path.exists()
    result = command("translate", run, "我在看书", "--explain", path)
    assert result.out == command("translate", run, "我在看书").out

    page, found = path.read_text("utf-8"), align(Translator.load(run), "我在看书")
    assert [*map(chosen, steps_of(page))] == [*map(token_label, found.target)]
    for i, step in enumerate(steps_of(page)):
        expected = 100 * found.maps["layer 0"][3, i].numpy()
        assert table(step, "Cross-attention")["layer 0, head 3"] == pytest.approx(expected, abs=0.6)
        if model == "transformer":
            row = table(step, "Self-attention")["layer 1, head 0"]
            assert np.isnan(row).tolist() == [j > i for j in range(len(found.target))]
        else:
            assert "forget gate f" in table(step, "Layer 0")
    assert ("encoder&#x27;s self-attention" in page) == (model == "transformer")

    command("translate", run, "<b>我</b><script>", "--explain", path)
    assert not re.search("<b>|<script", page := path.read_text("utf-8")) and "&lt;b&gt;我" in page


@pytest.mark.parametrize("model", ["transformer", "rnn"])
def test_a_text_s_page_follows_the_printed_text(command, text_file, tmp_path, model):
    run, path = tmp_path / "run", tmp_path / "page.html"
    train(text_file, run, model=model, steps=20, width=16, context=8, layers=2)
    flags = ["generate", run, "--prompt", "the q", "--tokens", 25]
    seeded = command(*flags, "--seed", 1, "--explain", path)
    assert seeded == command(*flags, "--seed", 1)
    text = command(*flags, "--explain", path).out
    steps = steps_of(path.read_text("utf-8"))
    assert [*map(chosen, steps)] == [*map(token_label, text[5:25])]
    learner = LanguageModel.load(run)
    ids, predictor = learner.tokenizer.encode(text[:25]).tolist(), learner.model.predictor()
    for i, step in enumerate(steps):  # the Transformer's window moves from the fifth step on
        logits = predictor.feed(tg.tensor([ids[4 + i : 5 + i] if i else ids[:5]]))
        expected = 100 * logits.softmax(-1)[0, ids[5 + i]].item()
        assert percent_of_chosen(step) == pytest.approx(expected, abs=0.11)
    assert command(*flags[:2], "--tokens", 0, "--explain", path).status == 0


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_gates_are_those_of_the_cell_s_formula(cell):
    model = RecurrentLM(RecurrentConfig(5, cell, 3, 4, layers=2)).eval()
    step = steps_of(generation_page(model, [1, 2], [3, 4], str, None))[1]
    layer, sigmoid = model.recurrent.layers[0], tg.sigmoid
    x = model.embedding(tg.tensor([[1], [2], [3]]))
    states = layer(x)
    from_x = nn.functional.linear(x[2, 0], layer.weight_ih, layer.bias_ih)
    from_h = nn.functional.linear(states[0][1, 0], layer.weight_hh, layer.bias_hh)
    sums = (from_x + from_h).split(4)
    if cell == "lstm":
        gates = {"input gate i": 0, "forget gate f": 1, "output gate o": 3}
        expected = {"candidate g": sums[2].tanh(), "cell state c": states[1][2, 0]}
    else:
        gates = {"reset gate r": 0, "update gate z": 1}
        expected = {"candidate n": (from_x[8:] + sigmoid(sums[0]) * from_h[8:]).tanh()}
    expected |= {name: sigmoid(sums[block]) for name, block in gates.items()}
    expected["hidden state h"] = states[0][2, 0]
    found = table(step, "Layer 0")
    assert found == {name: pytest.approx(x.tolist(), abs=0.006) for name, x in expected.items()}
    top = model.recurrent(x.transpose(0, 1))[0][0, 2]
    assert table(step, "Layer 1")["hidden state h"] == pytest.approx(top.tolist(), abs=0.006)


def test_tokens_stay_text_and_a_long_input_is_summed():
    model, token = GPT(GPTConfig(4, 40, 8, 1, 2)).eval(), '<img src=x>"&lt;'
    page = generation_page(model, [1] * 30, [2], lambda _: token, 40)
    assert "<img" not in page and chosen(steps_of(page)[0]) == token_label(token)
    row = table(steps_of(page)[0], "Self-attention")["layer 0, head 1"]
    assert len(row) == 25 and sum(row) == pytest.approx(100, abs=12.5)
