"""The finished labs, by which learners are marked, agree with our engine."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.labs.handout import LABS
from tinygrad_edu.labs.solution import lab1_scalars as lab1
from tinygrad_edu.labs.solution import lab2_arrays as lab2
from tinygrad_edu.labs.solution import lab3_softmax as lab3
from tinygrad_edu.labs.solution import lab4_training as lab4
from tinygrad_edu.labs.solution import lab5_rnn as lab5
from tinygrad_edu.labs.solution import lab6_transformer as lab6
from tinygrad_edu.labs.solution import lab7_forward_mode as lab7
from tinygrad_edu.labs.solution import lab8_language_model as lab8
from tinygrad_edu.labs.solution import lab9_compiler as lab9
from tinygrad_edu.models import WorkedRNN
from tinygrad_edu.nn import functional as F

THEIRS = SimpleNamespace(**vars(lab2) | vars(lab3) | vars(lab6))
OURS = SimpleNamespace(
    **{name: getattr(tg, name) for name in ("exp", "log", "tanh", "relu")},
    softmax=lambda x: x.softmax(-1),
    masked_softmax=lambda x, allowed: x.masked_fill(tg.tensor(~allowed), -tg.inf).softmax(-1),
    cross_entropy=lambda x, targets: F.cross_entropy(x, tg.tensor(targets)),
    attention=lambda q, k, v, causal: F.scaled_dot_product_attention(q, k, v, is_causal=causal),
)


def close(theirs, ours):
    np.testing.assert_allclose(theirs, ours.detach().numpy(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "f",
    [
        lambda m, x, y: (x - y) * x / (y**2 + 1),
        lambda m, x, y: m.log(m.exp(x) + 2) * m.tanh(y) + m.relu(x),
        lambda m, x, y: x.sum(0) * y.mean(-1, keepdims=True) + x.mean(),
        lambda m, x, y: x.swapaxes(0, 2).reshape(4, 6)[[0, 0, 3], 2:] * y,
        lambda m, x, y: m.softmax(x @ y.swapaxes(0, 1)),
        lambda m, x, y: m.masked_softmax(x + y, np.tri(3, 4, dtype=bool)),
        lambda m, x, y: m.cross_entropy(x[0] * y * 1000, np.array([0, 3, 3])),
        lambda m, x, y: m.attention(x, x * y, x + y, False) + m.attention(x * y, x, x - y, True),
    ],
)
def test_values_and_gradients(f):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(2, 3, 4)), rng.normal(size=(3, 4))
    theirs = [lab2.Tensor(x) for x in arrays]
    ours = [tg.tensor(x, requires_grad=True) for x in arrays]
    their_out, our_out = f(THEIRS, *theirs), f(OURS, *ours)
    close(their_out.data, our_out)
    seed = rng.normal(size=their_out.shape)
    lab2.backward((their_out * seed).sum())
    our_out.backward(tg.tensor(seed))
    for their, our in zip(theirs, ours):
        close(their.grad, our.grad)


@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_optimizers(name):
    theirs, ours = lab2.Tensor([1, -2]), tg.tensor(np.array([1.0, -2]), requires_grad=True)
    lab4.train(lambda: (theirs**4).sum(), getattr(lab4, name)([theirs], 0.01), 5)
    optimizer = getattr(tg.optim, name)([ours], lr=0.01)
    for _ in range(5):
        optimizer.zero_grad()
        (ours**4).sum().backward()
        optimizer.step()
    close(theirs.data, ours)


def test_abba():
    theirs, ours = lab5.TinyRNN(), WorkedRNN()
    their_loss, our_loss = lab5.word_loss(theirs, "abba", "bbaa"), ours()
    lab2.backward(their_loss)
    our_loss.backward()
    close(their_loss.data, our_loss)
    for name in "UWV":
        close(getattr(theirs, name).grad, getattr(ours, name).grad)


def test_a_decoder_block():
    rng = np.random.default_rng(0)
    theirs = lab6.DecoderBlock(4, 2, rng)
    ours = tg.nn.TransformerDecoderLayer(4, 2, 8, dropout=0.0, batch_first=True).double()
    state = {}
    layers = {"linear1": theirs.mlp.layers[0], "linear2": theirs.mlp.layers[1]}
    for name, part in {"self_attn": theirs.attend, "multihead_attn": theirs.recall}.items():
        three = part.query, part.key, part.value
        state[f"{name}.in_proj_weight"] = np.concatenate([f.weight.data.T for f in three])
        state[f"{name}.in_proj_bias"] = np.concatenate([f.bias.data for f in three])
        layers[f"{name}.out_proj"] = part.output
    for name, layer in layers.items():
        state |= {f"{name}.weight": layer.weight.data.T, f"{name}.bias": layer.bias.data}
    ours.load_state_dict(ours.state_dict() | {name: tg.tensor(x) for name, x in state.items()})
    x, memory = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 5, 4))
    later = tg.tensor(~np.tri(3, dtype=bool))
    expected = ours(tg.tensor(x), tg.tensor(memory), tgt_mask=later)
    close(theirs(lab2.Tensor(x), lab2.Tensor(memory)).data, expected)


def test_scalars_forward_mode_and_second_derivatives():
    def f(x, y):
        return x**3 / y - (2 - x * y) * x

    point, direction = np.array([1.5, -2.0]), np.array([0.5, 3.0])
    gradient, hessian = (d(lambda p: f(p[0], p[1]))(point) for d in (tg.grad, tg.hessian))
    inputs = [lab1.Value(x) for x in point]
    lab1.backward(f(*inputs))
    assert [x.grad for x in inputs] == pytest.approx(gradient)
    assert lab7.jvp(f, point, direction) == pytest.approx(gradient @ direction)
    assert lab7.hvp(f, point, direction) == pytest.approx(hessian @ direction)
    expected = tg.grad(tg.grad(tg.tanh))(0.5)
    assert lab7.second_derivative(lab7.tanh, 0.5) == pytest.approx(float(expected))


def test_the_kv_cache_gives_the_logits_of_the_whole_sequence_at_every_position():
    rng = np.random.default_rng(0)
    model, ids = lab8.LanguageModel(7, 4, 2, 0.5, rng), rng.integers(7, size=32)
    caches = [lab8.KVCache(4) for _ in model.blocks]
    cached = [lab8.next_logits(model, token, caches) for token in ids]
    np.testing.assert_allclose(cached, model(ids[None], training=False).data[0], atol=1e-12)


def test_the_validation_loss_is_our_cross_entropy_of_each_next_token():
    model, ids = lab8.LanguageModel(9, 4, 2, 0.5, np.random.default_rng(0)), np.arange(9)
    logits = model(np.array([[0, 1, 2], [3, 4, 5]]), training=False).data.reshape(6, 9)
    close(lab8.validation_loss(model, ids, 3), F.cross_entropy(tg.tensor(logits), tg.arange(1, 7)))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 99)] * 3), max_size=8), st.integers(0, 99))
def test_a_compiled_function_gives_what_numpy_gives(steps, output):
    def f(w, *vectors):
        values = list(vectors)
        for op, first, second in steps:
            a, b = values[first % len(values)], values[second % len(values)]
            choices = [lambda a, b: a - b, lambda a, b: a * b, lambda a, b: 2 / (a**2 + 1)]
            choices += [lambda a, b: lab9.tanh(-a), lambda a, b: w @ a]
            values.append(choices[op % len(choices)](a, b))
        return values[output % len(values)]

    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(3, 3)), *rng.normal(size=(2, 3))
    compiled = lab9.load(lab9.compile_to_source(f, ["w", "x", "y"]))
    np.testing.assert_allclose(compiled(*arrays), f(*arrays), atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize(
    "lab, shown",
    [
        (1, "x = 1.414"),
        (2, "[ 3. -1.]"),
        (3, "finds no fault"),
        (4, "100% right"),
        (5, "loss = 3.0388"),
        (6, "我在看书 ->"),
        (7, "x = 1.414213562373"),
        (8, "temperature 0: Once a "),
        (9, "    for i in range(len(v0)):\n        v2_i = v0[i] + v1[i]\n"),
    ],
)
def test_try_it(lab, shown, capsys, monkeypatch):
    train = lab4.train
    share = {5: 0.02, 6: 0.02, 8: 0.05}.get(lab, 1)  # of the training, to save time
    monkeypatch.setattr(lab4, "train", lambda f, by, steps: train(f, by, int(steps * share)))
    runpy.run_module(f"tinygrad_edu.labs.solution.{LABS[lab]}", run_name="__main__")
    assert shown in capsys.readouterr().out
