"""What holds for the text, the page and the picture alike."""

import gc
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.engine.errors import GraphError
from tinygrad_edu.models.worked_example import WorkedRNN
from tinygrad_edu.study import draw, explain, stepper
from tinygrad_edu.study.drawing import draw_trace
from tinygrad_edu.study.explanation import explain_trace
from tinygrad_edu.study.page import page_from_trace
from tinygrad_edu.study.trace import Trace


def encoder(layers):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), layers)
    return model, (model(tg.randn(2, 5, 8)) * tg.randn(8)).sum()


def test_grads_and_graph_are_left_as_they_were(view):
    w, x = tg.tensor(3.0, requires_grad=True), tg.tensor(2.0, requires_grad=True)
    w.grad = tg.tensor(100.0)
    h = w * x
    h.retain_grad()
    loss = h * h
    op = loss.grad_fn.op
    view(loss)
    assert (w.grad.item(), x.grad, h.grad) == (100, None, None)
    assert loss.grad_fn.op is op and vars(op) == {}
    loss.backward()
    assert (w.grad.item(), x.grad.item(), h.grad.item()) == (124, 36, 12)


def test_the_numbers_are_the_engines_even_where_a_backward_function_is_wrong(view):
    class Wrong(tg.Op):
        """y = x, so dy/dx = 1."""

        def forward(self, x):
            return x.copy()

        def backward(self, grad, out, x):
            calls.append(x)
            return grad * 4321

    calls = []
    assert "4321" in view(Wrong()(tg.tensor(1.0, requires_grad=True)))
    assert len(calls) == 1


@pytest.mark.parametrize("limit", [1000, 40, 5, 1])
def test_whole_folded_or_cut_the_totals_are_backwards_and_the_contributions_add_up(limit):
    model, loss = encoder(3)
    trace = Trace(loss, limit=limit)
    loss.backward()
    assert len(trace.steps) <= limit
    totals = {leaf.name: leaf.grad for leaf in trace.leaves}
    for name, parameter in model.named_parameters():
        np.testing.assert_array_equal(totals[name], parameter.grad.numpy())
    for use in (use for step in trace.steps for use in step.inputs):
        contributions = [each.contribution for each in use.value.uses]
        if len(contributions) == use.value.use_count and isinstance(use.contribution, np.ndarray):
            np.testing.assert_allclose(sum(contributions), use.value.grad, atol=1e-5)


def test_the_worked_rnn_takes_a_step_for_each_op_as_written():
    rnn = WorkedRNN()
    text = explain(rnn())
    assert "v1 = U @ const1" in text and "v4 = tanh(v3)" in text
    assert "W was used 4 times" in text and "∂loss/∂W = [[ 0.2364,  0.3064,  0.2762]," in text


def test_unfused_opens_an_lstm_and_attention(view):
    cells, heads, x = nn.LSTM(2, 4), nn.MultiheadAttention(4, 2), tg.randn(2, 1, 2)

    def loss():
        h, _ = cells(x)
        return heads(h, h, h, need_weights=False)[0].sum()

    fused = view(loss())
    with tg.unfused():
        opened = view(loss()).replace("lstm_cell", "")  # a source line may name the cell
    for whole, part in ((" = lstm", " = sigmoid"), (" = attention", " @ ")):
        assert whole in fused and part not in fused
        assert part in opened and whole not in opened


def test_a_big_model_folds_by_module(view):
    _, loss = encoder(3)
    coarse, finer = view(loss, limit=6), view(loss, limit=45)
    assert "Folded" in coarse and "Cut:" not in coarse
    assert " = layers.2(" in coarse and "relu(" not in coarse
    assert " = layers.2.self_attn" in finer and "relu(" in finer
    assert "Folded" not in view(loss)


def test_a_folded_module_sends_the_sum_of_what_its_ops_send():
    class Square(nn.Module):
        def forward(self, x):
            return x[0] * x + x

    x, layers = tg.tensor([3.0], requires_grad=True), [Square(), Square()]
    text = explain(layers[1](layers[0](x)), limit=2)
    assert "loss = layers[1](v1)" in text and "folded    1 add, 1 mul, 1 index" in text
    assert "to x: [175]" in text and "∂loss/∂x = [175]  from step 4" in text


def test_one_module_that_holds_nearly_everything_is_cut_and_not_folded():
    lstm = nn.LSTM(2, 2)
    with tg.unfused():
        text = explain(lstm(tg.randn(30, 1, 2))[0].sum(), limit=100)
    assert "Cut:" in text and "Folded" not in text and "sigmoid" in text


@pytest.mark.slow
def test_a_graph_of_100_000_nodes_is_cut_and_its_total_is_whole():
    x = total = tg.tensor(1.0, dtype=tg.float64, requires_grad=True)
    for _ in range(100_000):
        total = total + x
    trace = Trace(total * 0.01)  # once for all three, as it is the slow part
    for text in explain_trace(trace), page_from_trace(trace).html, draw_trace(trace):
        assert "Cut: this shows the last 300 of 100,001 ops" in text
        assert "= 1000" in text or "grad 1000" in text
        assert len(text) < 500_000


def test_an_op_with_thousands_of_inputs_shows_the_last_few():
    leaves = [tg.ones(1, requires_grad=True) for _ in range(2000)]
    text = explain(tg.cat(leaves).sum())
    assert "1,968 inputs not shown" in text and "The totals list 300 of 2,000 leaves" in text
    assert len(text) < 50_000


def test_it_works_under_no_grad(view, neuron):
    with tg.no_grad():
        assert "1.269" in view(neuron[0])


def test_the_result_does_not_keep_the_graph_alive():
    h = tg.ones(3, requires_grad=True) * 2
    array = weakref.ref(h.numpy())
    results = [show(h.sum()) for show in (explain, stepper, draw)]
    del h
    locals()  # Python before 3.13 keeps a snapshot of a frame's variables until it takes the next
    gc.collect()
    assert array() is None and len(results) == 3


def test_bad_input_is_refused_with_its_cause(view, neuron):
    loss, _ = neuron
    with pytest.raises(TypeError, match="as a Tensor, but got float"):
        view(1.0)
    with pytest.raises(ValueError, match=r"shape \(2,\): reduce it with sum"):
        view(tg.ones(2, requires_grad=True))
    with pytest.raises(GraphError, match="does not require a gradient"):
        view(tg.ones(1))
    with pytest.raises(ValueError, match="limit must be"):
        view(loss, limit=0)
    with pytest.raises(TypeError, match="names maps each name to a Tensor"):
        view(loss, names={loss: "loss"})
    with pytest.raises(TypeError, match="names maps each name to a Tensor"):
        view(loss, names=["loss"])
    loss.backward()
    with pytest.raises(GraphError, match=r"Inspect it before calling backward\(\)"):
        view(loss)
