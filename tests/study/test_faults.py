"""`diagnose` names the place of each fault, and is quiet about healthy models."""

import contextlib
import math
import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn, study
from tinygrad_edu.models.extended_transformer import Transformer, TransformerConfig
from tinygrad_edu.models.gpt import GPT, GPTConfig
from tinygrad_edu.models.recurrent_translator import RecurrentTranslator, RecurrentTranslatorConfig
from tinygrad_edu.models.tasks.seq2seq import teacher_forced_loss
from tinygrad_edu.nn import functional as F


class MLP(nn.Module):
    """`between(i, x)` stands after layer i's activation."""

    def __init__(self, act=tg.relu, depth=4, std=None, between=lambda i, x: x, skip=None):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(depth))
        self.head = nn.Linear(32, 5)
        self.act, self.between, self.skip = act, between, skip
        for layer in self.layers if std is not None else ():
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)

    def forward(self, x):
        for i, layer in enumerate(self.layers):
            x = x if i == self.skip else self.between(i, self.act(layer(x)))
        return self.head(x)


class Deep(nn.Module):
    def __init__(self, cell=nn.RNNCell, gain=1, carry=lambda h: h, last_only=False, **options):
        super().__init__()
        self.cells = nn.ModuleList(cell(32, 32, **options) for _ in range(4))
        self.head = nn.Linear(32, 5)
        self.carry, self.last_only = carry, last_only
        self.cells[2].weight_hh.data *= gain

    def forward(self, x):
        states, tops = [None] * 4, []
        for _ in range(40):
            h = x + tg.randn(32, 32)
            for i, cell in enumerate(self.cells):
                state = cell(h, states[i])
                states[i], h = self.carry(state), state[0] if isinstance(state, tuple) else state
            tops.append(h)
        return self.head(h if self.last_only else tg.stack(tops).mean(0))


class Fused(nn.Module):
    def __init__(self, kind, gain=1, pick=lambda hs: hs.mean(0)):
        super().__init__()
        self.rnn, self.head, self.pick = kind(32, 32, 2), nn.Linear(32, 5), pick
        self.rnn.weight_ih_l1.data *= gain

    def forward(self, x):
        return self.head(self.pick(self.rnn(x + tg.randn(50, 32, 32))[0]))


class Attending(nn.Module):
    def __init__(self, diagonal, **options):
        super().__init__()
        self.attention, self.head = nn.MultiheadAttention(32, 2), nn.Linear(32, 5)
        self.options = options | {"attn_mask": tg.ones(32, 32).triu(diagonal).bool()}

    def forward(self, x):
        return self.head(x + self.attention(x, x, x, **self.options)[0])


def changed(model, name, value):
    model.state_dict()[name].fill_(value)
    return model


def in_a_list():
    model = MLP()
    vars(model)["layers"] = list(model.layers)
    return model


def after(layer, change):
    return MLP(between=lambda i, x: change(x) if i == layer else x)


def constant():
    model = MLP(depth=1)
    for name in model.state_dict():
        changed(model, name, 0.1)
    model.head.weight.data[0] = 0.2
    return model


def convolutional():
    block = [nn.Conv2d(2, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(nn.Unflatten(1, (2, 4, 4)), *block, nn.Flatten(), nn.Linear(64, 5))


def loss_of(model):
    return F.cross_entropy(model(tg.randn(32, 32)), tg.randint(0, 5, (32,)))


BROKEN = {  # the model, the kind of its first fault, and the place
    "large start, tanh": (lambda: MLP(tg.tanh, std=1), "saturated", "linear with layers.0"),
    "large start, relu": (lambda: MLP(std=1), "too large", "linear with layers."),
    "large head": (lambda: MLP(depth=2, std=1), "too sure", "cross_entropy at step"),
    "small start": (lambda: MLP(tg.tanh, 6, std=0.01), "too small", "with layers."),
    "zero start": (lambda: MLP(tg.tanh, std=0), "stopped", "layers.0.weight"),
    "equal start": (constant, "twins", "layers.0.weight"),
    "sigmoids": (lambda: MLP(tg.sigmoid, 8), "vanishes", "linear with layers.0"),
    "dead": (lambda: changed(MLP(), "layers.2.bias", -3), "dead", "relu after layers.2"),
    "dead channels": (lambda: changed(convolutional(), "2.bias", -9), "dead", "(model.3, "),
    "detach": (lambda: after(1, tg.Tensor.detach), "unused", "begins only at step"),
    "detach in time": (lambda: Deep(carry=tg.Tensor.detach), "detached", "cells.0, call 2 of 40"),
    "left out": (lambda: MLP(skip=2), "unused", "graph: all of layers.2."),
    "in a list": (in_a_list, "unlisted", "model.layers is not in model.parameters()"),
    "round": (lambda: after(1, lambda x: (x * 9).round()), "stopped", "stops in round at"),
    "log(0)": (lambda: after(2, tg.log), "-inf", "begins in log at step"),
    "sqrt(0)": (lambda: after(2, tg.sqrt), "inf", "backward pass: sqrt at step"),
    "NaN weight": (lambda: changed(Deep(), "cells.3.bias_hh", math.nan), "nan", "cells.3.bias_hh"),
    "masked row": (lambda: Attending(0, need_weights=False), "masked", "(attention, "),
    "masked row, unfused": (lambda: Attending(0), "masked", "softmax at step"),
    "two softmaxes": (lambda: nn.Sequential(MLP(), nn.Softmax(1)), "twice", "(model.1, "),
    "forgets": (lambda: Deep(last_only=True), "vanishes", "at time step 0."),
    "forgets, fused": (lambda: Fused(nn.RNN, pick=lambda hs: hs[-1]), "vanishes", "rnn.weight_ih"),
    "chaos": (lambda: Deep(gain=5), "explodes", "cells."),
    "blows up": (
        lambda: Deep(gain=60, nonlinearity="relu"),
        "-inf or inf or nan",
        "cells.2, call ",
    ),
    "shut gates": (lambda: Fused(nn.LSTM, 400), "saturated", "product with rnn.weight_ih_l1"),
}
HEALTHY = {
    "relu": MLP,
    "deep relu": lambda: MLP(depth=20, std=0.25),
    "deep tanh": lambda: MLP(tg.tanh, 20, std=0.18),
    "sigmoid": lambda: MLP(tg.sigmoid, 2),
    "gelu and dropout": lambda: MLP(F.gelu, between=lambda i, x: F.dropout(x)),
    "frozen": lambda: nn.Sequential(MLP().requires_grad_(False), nn.Linear(5, 5)),
    "straight through": lambda: after(1, lambda x: x + (x.round() - x).detach()),
    "convolutional": convolutional,
    "causal": lambda: Attending(1),
    "cells": Deep,
    "lstm cells": lambda: Deep(nn.LSTMCell),
    "lstm": lambda: Fused(nn.LSTM),
    "gru": lambda: Fused(nn.GRU),
}


@pytest.mark.parametrize("name", BROKEN)
def test_one_call_names_the_place_within_ten_lines(name):
    make, kind, place = BROKEN[name]
    model = make()
    report = study.diagnose(loss_of(model))
    assert report.faults[0].kind in kind.split(" or ") and place in report.faults[0].text, report
    assert place in " ".join(" ".join(report.splitlines()[:10]).split())


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_model_raises_no_alarm(name):
    model = HEALTHY[name]()
    report = study.diagnose(loss_of(model))
    assert report.faults == [] and report.startswith("Summary: no fault found"), report


@pytest.mark.parametrize("mode", [contextlib.nullcontext, tg.unfused])
@pytest.mark.parametrize("kind", ["transformer", "lstm", "gpt"])
def test_our_own_models_raise_no_alarm_before_or_after_training(kind, mode):
    model = {
        "transformer": lambda: Transformer(TransformerConfig(9, 9, 16, 2, 2, 32)),
        "lstm": lambda: RecurrentTranslator(RecurrentTranslatorConfig(9, 9, 16, 1, 2)),
        "gpt": lambda: GPT(GPTConfig(9, 8, 16, 2, 2)),
    }[kind]()
    batch, ids = [([4, 5, 6, 7], [8, 4, 5, 6]), ([5], [4, 6, 7])], tg.randint(0, 9, (4, 8))

    def loss():
        if kind == "gpt":
            return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        return teacher_forced_loss(model, batch, 0.1)

    optimizer = tg.optim.Adam(model.parameters(), 0.01)
    for step in range(21):
        if step % 20 == 0:
            with mode():
                assert study.diagnose(loss()).faults == []
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


@pytest.mark.parametrize("weight", ["weight_ih", "weight_hh"])
@pytest.mark.parametrize("is_fused", [False, True])
def test_saturation_is_laid_to_the_largest_term(weight, is_fused):
    rnn, x, h = (nn.RNN if is_fused else nn.RNNCell)(16, 16), tg.randn(6, 8, 16), None
    nn.init.normal_(getattr(rnn, weight + "_l0" * is_fused), std=4)
    for step in [x] if is_fused else x:
        h = rnn(step, h)
    fault = study.diagnose(h[0].sum()).faults[0]
    assert fault.kind == "saturated" and re.findall("weight_..", fault.text) == [weight]


def test_vanishing_names_each_steep_drop_and_what_to_do():
    model = MLP(tg.tanh)
    for i in 1, 3:
        model.layers[i].weight.data *= 1e-3
    ((kind, text),) = study.diagnose(loss_of(model)).faults
    assert kind == "vanishes" and "a weight is too small" in text
    assert sorted(re.findall(r"from linear with (\S+) to tanh", text)) == ["layers.1", "layers.3"]


def test_a_lone_unused_weight_keeps_its_name():
    model = MLP()
    model.head.extra = nn.Parameter(tg.ones(2))
    assert "graph: head.extra. " in study.diagnose(loss_of(model)).faults[0].text


def test_an_infinity_is_called_harmless_only_if_no_weight_gets_it():
    w = tg.tensor([-1.0, 0.0, 4.0], requires_grad=True)
    assert "does not reach the weights" in study.diagnose(w.relu().sqrt().sum()).faults[0].text
    assert "does not reach" not in study.diagnose((w * w).sqrt().sum()).faults[0].text


def test_a_masked_row_is_named():
    scores, mask = tg.randn(2, 4, 3, requires_grad=True), tg.zeros(2, 4, 3)
    mask[1, 2] = -1e9
    assert "row 2 of [1]" in study.diagnose((scores + mask).softmax(-1).sum()).faults[0].text


@pytest.mark.parametrize("has_own_cause", [False, True])
def test_saturation_counts_only_if_the_large_input_does_not_explain_it(has_own_cause):
    norm = nn.LayerNorm(16) if has_own_cause else nn.Identity()
    model = nn.Sequential(nn.Linear(16, 16), norm, nn.Linear(16, 16), nn.Tanh())
    model[2].weight.data *= 30 if has_own_cause else 1
    x = tg.randn(8, 16) * 1000
    report = study.diagnose(model(x).sum())
    assert [kind for kind, _ in report.faults] == ["too large"] + ["saturated"] * has_own_cause
    assert f"input's std is {x.numpy().std():.2g}" in report.faults[0].text
    assert ("\n  effect " in report) != has_own_cause


def test_a_gradient_that_dead_units_stop_is_no_second_fault():
    report = study.diagnose(loss_of(changed(MLP(), "layers.2.bias", -3)))
    assert [kind for kind, _ in report.faults] == ["dead"] and "1 likely fault " in report
    assert "effect    The gradient of" in report and "a higher step ran earlier" in report


def test_explain_leads_with_the_summary_and_its_step_can_be_chosen():
    model = after(2, tg.log)
    loss = loss_of(model)
    (fault,) = study.diagnose(loss).faults
    assert fault.text in " ".join(study.explain(loss).partition("\n\n")[0].split())
    step = int(fault.text.partition("step ")[2].split()[0])
    part = study.explain(loss, steps=range(step, step + 1))
    assert f"Step {step}: v2 = log(v1)" in part and part.count("\nStep ") == 1


def test_a_module_can_be_chosen_and_its_totals_are_whole():
    model = Deep()
    loss = loss_of(model)
    assert study.explain(loss).startswith("Summary: no fault")
    text, folded = (study.explain(loss, module="cells.1", limit=n) for n in (300, 40))
    loss.backward()
    size = model.cells[1].weight_hh.grad.norm()
    total = f"∂loss/∂cells.1.weight_hh = (shape (32, 32), norm {size:.4g})"
    assert total in text and total in folded and "cells.2" not in text
    assert text.count("\nStep ") == 160 and folded.count("\nSteps ") == 40
    assert text.partition("Totals")[2].count("from step") == 4 * 40


def test_a_choice_of_nothing_is_refused(view):
    model = MLP()
    loss = loss_of(model)
    with pytest.raises(ValueError, match="no module 'layer.1' ran.*MLP, layers.0, layers.1"):
        view(loss, module="layer.1")
    with pytest.raises(ValueError, match=r"from 1 to \d+, but got range\(90, 99\)"):
        view(loss, steps=range(90, 99))
    with pytest.raises(TypeError, match="a path and a range"):
        view(loss, module=model)


def test_a_module_given_by_name_is_missed_even_if_none_of_it_is_in_the_graph():
    encoder, head = nn.Linear(2, 2), nn.Linear(2, 1)
    loss = head(encoder(tg.ones(2)).detach())
    assert "all of encoder" in study.diagnose(loss, names={"encoder": encoder}).faults[0].text


def test_bare_tensors_have_layers_and_the_table_holds_their_statistics():
    x, W = tg.randn(20, 8), (tg.randn(8, 8) * 9).requires_grad_()
    h = tg.tanh(x @ W.T)
    report = study.diagnose(h.sum() * 2)
    values = h.numpy()
    cells = [f"{values.mean():.2g}", f"{values.std():.2g}", f"{np.mean(abs(values) > 0.99):.0%}"]
    assert report.splitlines()[-1].split() == [*cells, "25", "tanh", "after", "W"]


def test_the_data_holds_every_value_and_gradient_even_across_writes():
    cell, hs = nn.RNNCell(2, 2), [tg.zeros(2)]
    buffer = tg.zeros(3, 2)
    for t in range(3):
        hs.append(cell(tg.randn(2), hs[-1]))
        hs[-1].retain_grad()
        buffer[t] = hs[-1]
    loss = (buffer**2).sum()
    rows = study.measure(loss)
    loss.backward()
    states = [row for row in rows if row["op"] == "tanh"]
    assert [(row["module"], row["call"]) for row in states] == [("cell", n) for n in (1, 2, 3)]
    for row, tensor in zip([*states, rows[0]], [*hs[1:], cell.weight_ih]):
        np.testing.assert_array_equal(row["value"], tensor.numpy())
        np.testing.assert_allclose(row["grad"], tensor.grad.numpy())
        assert row["grad_norm"] == pytest.approx(tensor.grad.norm().item())
        assert row["spread"] == pytest.approx(tensor.numpy().std(), rel=1e-4)
    assert rows[0]["name"] == "weight_ih" and rows[-1]["step"] == 1
    writes = [row for row in rows if row["value"].shape == (3, 2)][:3]
    assert [np.count_nonzero(row["value"]) for row in writes] == [2, 4, 6]
    np.testing.assert_allclose(writes[-1]["grad"], 2 * buffer.numpy())
