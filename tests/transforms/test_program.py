"""A replay gives what the eager call would, or the trace refuses."""

import time
import types
from unittest import mock

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn
from tinygrad_edu.cli import main
from tinygrad_edu.engine.trees import leaves
from tinygrad_edu.testing import assert_close
from tinygrad_edu.transforms.tracing.replay import Replay

X = tg.tensor([0.5, -1.0, 2.0])


def replays(p, *args):
    """Whether this call does without the function's Python."""
    with mock.patch.object(Replay, "__call__", autospec=True, side_effect=Replay.__call__) as call:
        p(*args)
    return call.called


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.gru = nn.Embedding(7, 8), nn.GRU(8, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3)
        self.conv = nn.Conv1d(2, 2, 3, padding=1)

    def forward(self, tokens):
        h = self.layer(self.conv(self.gru(self.embedding(tokens))[0]))
        return h @ self.embedding.weight.T


def test_training_follows_new_batches_weights_dropout_and_modes():
    model = Tagger()
    weights, optimizer = dict(model.named_parameters()), tg.optim.SGD(model.parameters(), 0.1)

    def loss(weights, tokens, targets):
        scores = tg.func.functional_call(model, weights, tokens)
        return F.cross_entropy(scores.flatten(0, 1), targets.flatten(), ignore_index=0)

    eager = tg.func.grad_and_value(loss)
    step, predict = tg.program(eager), tg.program(model)
    for turn in range(11):
        model.train(turn % 3 > 0)
        batch = tg.randint(7, (2, 3 + (turn == 8), 2))
        found = []
        for f, g in (eager, model), (step, predict):
            with tg.seeded(turn), tg.no_grad():
                found.append((f(weights, *batch), g(batch[0]), tg.rand(1)))
        assert_close(*found)
        for name, gradient in found[1][0][0].items():
            weights[name].grad = gradient
        optimizer.step()
    with tg.no_grad():
        assert replays(step, weights, *batch), step.why()
        assert replays(predict, batch[0]), predict.why()


@pytest.mark.parametrize(
    "use",
    [
        lambda w: w.T.norm(),
        lambda w: w.detach().sum(),
        lambda w: w.data[0, 0],
        lambda w: tg.func.grad(lambda v: (v**3).sum())(w).sum(),
        lambda w: tg.func.grad(lambda v: (v * w).sum())(tg.ones(2)).sum(),
        lambda w: tg.vmap(tg.exp)(w).sum(),
        lambda w: tg.func.jvp(tg.sin, (tg.ones(2, 2),), (w,))[1].sum(),
        lambda w: tg.zeros(2, 2).copy_(w).sum(),
        lambda w: X[w.argmax() % 3],
        lambda w: np.std(w),
        lambda w: w,
    ],
)
def test_a_weight_is_read_afresh_however_it_is_used(use):
    w = nn.Parameter(tg.tensor([[1.0, 2.0], [3.0, 0.5]]))
    p = tg.program(lambda: use(w))
    p(), p()
    for change in lambda: w.data.mul_(-2), lambda: setattr(w, "data", tg.eye(2)):
        change()
        assert replays(p)
        assert_close(p(), use(w))
    w.data = w.data.double()
    assert p().dtype == use(w).dtype


def test_what_the_function_reads_besides_tensors_traces_again():
    layer, settings, table, scale = nn.Linear(3, 3), {"power": 2}, np.ones(3, np.float32), 1.0

    def f(x, shift):
        return layer(x) ** settings["power"] * (table * 2) * scale + shift

    p = tg.program(f)
    changes = [
        lambda: settings.update(power=3),
        lambda: table.fill(5),
        lambda: setattr(layer, "bias", nn.Parameter(tg.ones(3))),
        lambda: layer.register_forward_hook(lambda module, args, out: -out),
    ]
    for change in changes:
        p(X, 1), p(X, 1)
        change()
        assert_close(p(X, 1), f(X, 1))
    p(X, 1)
    scale = 7.0
    assert_close([p(X, 1), p(X, 2.5)], [f(X, 1), f(X, 2.5)])


def test_buffers_inside_and_results_that_share_memory_as_in_eager_mode():
    def f(x):
        out, same = tg.zeros(2, 3), tg.ones(3)
        before = out[0] + x
        out[0] = x * 2
        out[1] += out[0]
        twice = x + 1
        return {"out": out, "before": before, "rest": (x, x[1:], same, twice, twice, "text")}

    p = tg.program(f)
    for _ in range(4):
        x = tg.randn(3)
        expected, found = f(same_x := x.clone()), p(x)
        for y, right in zip(leaves(found)[:-1], leaves(expected)):
            assert_close(y, right)
            y.add_(9), right.add_(9)
        assert_close(x, same_x)
        assert found["rest"][0] is x and found["rest"][-1] == "text"
    assert replays(p, x)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x, w: x if x.sum() > 0 else -x, "Choose with where"),
        (lambda x, w: x * w[0].item(), "Choose with where"),
        (lambda x, w: x * w.numpy(), "Choose with where"),
        (lambda x, w: x[x > 0], "depends on the values"),
        (lambda x, w: x[w > 0], "depends on the values"),
        (lambda x, w: x.nonzero(), "depends on the values"),
    ],
)
def test_what_a_replay_would_get_wrong_raises(f, message):
    x, w = X.clone(), X.clone()
    with pytest.raises((RuntimeError, TypeError), match=message):
        tg.program(lambda x: f(x, w))(x)
    assert tg.equal(x, X) and tg.equal(w, X) and tg.ones(1).item() == 1


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    "read", [lambda n: np.random.default_rng().random(n), lambda n: np.full(n, time.time())]
)
def test_a_function_whose_constants_change_is_never_replayed(read, size):
    p = tg.program(lambda x: x * read(size))
    results = set()
    for _ in range(4):
        results.add(p(np.ones(size))[0])
        time.sleep(0.02)  # some clocks tick only every few milliseconds
    assert len(results) == 4


def test_side_effects_happen_at_every_call():
    seen, stream, same = [], np.random.default_rng(0), np.random.default_rng(0)
    keep, draw = tg.program(lambda x: seen.append(x * 2)), tg.program(lambda x: x * stream.random())
    for i in range(6):
        keep(X + i)
        assert_close(draw(X), X * same.random())
    assert_close(seen, [(X + i) * 2 for i in range(6)])
    assert "seen" in keep.why()


def test_a_list_that_is_an_argument_may_be_changed():
    p = tg.program(lambda x, found: found.append(x * 2))
    for _ in range(4):
        p(X, found := [])
        assert_close(found, [X * 2])


def test_any_object_may_be_returned():
    p = tg.program(lambda x: types.SimpleNamespace(y=x * 2))
    assert_close([p(X + i).y for i in range(4)], [(X + i) * 2 for i in range(4)])
    assert "returns a SimpleNamespace" in p.why()


def test_the_keys_of_a_dict_count_with_their_types():
    p, ids = tg.program(lambda i, d: i * next(iter(d))), tg.tensor([1, 2])
    assert [p(ids, {key: 0}).dtype for key in (1, 1, 1.0)] == [tg.int64, tg.int64, tg.float32]


def test_a_seed_that_is_set_inside():
    def private(x):
        with tg.seeded(0):
            return x * tg.rand(1)

    def shared(x):
        tg.manual_seed(3)
        return x * tg.rand(1)

    for f in private, shared:
        p = tg.program(f)
        for _ in range(5):
            found = [p(X), tg.rand(1) * (f is shared)]
            assert_close(found, [f(X), tg.rand(1) * (f is shared)])
        assert replays(p, X) == (f is private)


@pytest.mark.parametrize("as_index", [True, False])
def test_an_integer_that_a_users_op_saves_is_part_of_the_trace(as_index):
    class Maximum(tg.Op):
        def forward(self, x):
            return tg.Saved(x.max(), i=int(x.argmax()), is_large=bool(x.max() > 3))

        def backward(self, grad, out, x, i, is_large):
            if as_index:
                return grad * (np.arange(len(x)) == i) * (1 + is_large)
            return grad * np.array([j == i for j in range(len(x))]) * (2 if is_large else 1)

    f = tg.grad(Maximum())
    p = tg.program(f)
    for x in X, X, -X, X * 9:
        assert_close(p(x), f(x))
    assert replays(p, X)


def test_an_op_that_writes_changes_only_what_it_would_in_eager_mode():
    class Tanh(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x.tanh_())
            return x

    x, bias = X.clone(), X.clone()
    p = tg.program(lambda x: Tanh.apply(x.clone()) + Tanh.apply(bias * 1.0))
    for _ in range(4):
        assert_close([p(x), x, bias], [2 * X.tanh(), X, X])
    assert replays(p, x)


def test_a_setting_of_a_users_op_is_guarded():
    class Scale(tg.Op):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, x):
            return x * self.factor

    op = Scale(2)
    p = tg.program(lambda x: op(x))
    for op.factor in 2, 2, 3, 3:
        assert_close(p(X), X * op.factor)


def test_an_argument_that_the_function_also_reaches_by_itself():
    w = X.clone()
    p, both = tg.program(lambda x: x - w), tg.program(tg.sub)
    assert_close([p(w), p(w), p(w * 3)], [w * 0, w * 0, w * 2])
    assert_close([both(w, w), both(w, w), both(w * 3, w)], [w * 0, w * 0, w * 2])


def test_the_shape_of_a_tensor_that_no_op_uses_is_guarded():
    data = tg.ones(4)
    p = tg.program(lambda x: x * len(data))
    p(X), p(X)
    data.data = tg.ones(7)
    assert_close(p(X), X * 7)


def test_why_names_the_cause_and_the_cure():
    args = types.SimpleNamespace(beta=1.0)
    p = tg.program(lambda x, shift: x * args.beta + shift)
    p(X, 1.0)
    assert "first call" in p.why()
    p(X, 2.0)
    assert "from 1.0 to 2.0" in p.why() and "as a tensor" in p.why()
    p(X[:2], 2.0)
    assert "shape (3,) to float32 of shape (2,)" in p.why()
    args.beta = 3.0
    p(X[:2], 2.0)
    assert "args.beta" in p.why()


def test_users_ops_run_at_each_replay():
    class Clip(tg.Op):
        def forward(self, x):
            return tg.Saved(np.minimum(x, 1) / x.max(), inside=x < 1, peak=float(x.max()))

        def backward(self, grad, out, x, inside, peak):
            return grad * inside / peak

    class Positive(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mask = x > 0
            return x * ctx.mask

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.mask

    class Chosen(tg.Op):
        def forward(self, x):
            return x[x > 0]

    f = tg.func.grad_and_value(lambda x: (Clip()(x) + Positive.apply(x)).sum())
    p, chosen = tg.program(f), tg.program(Chosen())
    p(X), p(X), chosen(X), chosen(X)
    assert_close(p(-3 * X), f(-3 * X))
    with pytest.raises(RuntimeError, match="other shapes"):
        chosen(-X)


def test_inside_another_transform_it_is_the_function():
    p = tg.program(np.sin)
    assert_close(tg.vmap(tg.grad(p))(np.array([0.0, 1.0])), np.cos([0.0, 1.0]))
    assert type(p(np.ones(2))) is np.ndarray


def test_the_source_is_numpy_without_dead_or_repeated_work():
    def loss(w, x):
        np.cos(x)
        return np.sum(np.exp(x @ w) * np.exp(x @ w))

    w, x = np.array([0.1, -0.2]), np.array([[1.0, 2.0], [3.0, 4.0]])
    source, names = tg.program(tg.grad(loss)).source(w, x), {}
    assert source.count("exp") == 1 and "cos" not in source and "#" not in source
    exec(source, names)
    assert_close(names["gradient"](w * 2, x)[0], tg.grad(loss)(w * 2, x))


def test_a_fused_op_is_one_call_and_any_name_stays_text():
    layer = nn.LayerNorm(3)
    p = tg.program(lambda given: layer(sum(given.values())))
    source = p.source(given := {"x):\n  boom(": X, "v1": X, "class": X, "名": X})
    assert source.count("= layer_norm(") == 1 and "layer_weight" in source
    exec(source, source.names)
    assert_close(source.names["w_lambda"](*source.inputs)[0], p(given).numpy())
    with tg.unfused():
        assert "layer_norm" not in p.source(given)


def test_the_command(capsys):
    main(["explain", "tanh(w*x + b)", "w=0.5", "x=2", "b=-1", "--source"])
    exec(capsys.readouterr().out, names := {})
    assert names["value_and_gradient"](*np.array([0.5, 2, -1])) == (0, 2, 0.5, 1)


def test_checks_of_values_run_at_each_replay():
    p = tg.program(lambda x: tg.distributions.Normal(x, x).mean * 2)
    p(X.abs()), p(X.abs())
    with pytest.raises(ValueError, match="scale"):
        p(X)


def test_it_sees_into_the_users_other_files():
    config = types.ModuleType("config")
    exec("__file__ = 'config.py'; rate = 2.0\ndef scaled(x): return x * rate", vars(config))
    names = {"config": config, "scaled": config.scaled}
    texts = "lambda x: x * config.rate", "lambda x: scaled(x)"
    programs = [tg.program(eval(text, names)) for text in texts]
    for rate in 2.0, 2.0, 3.0:
        config.rate = rate
        assert_close([p(X) for p in programs], [X * config.rate] * 2)
