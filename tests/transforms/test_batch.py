"""`vmap` gives what a loop gives, alone and nested with `grad` either way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.engine.helpers import T, assert_close
from tests.ops.strategies import STRATEGIES, examples_of
from tinygrad_edu import grad, nn, vmap
from tinygrad_edu.engine.indexing import Index, Put, Scatter
from tinygrad_edu.engine.traits import as_tuple
from tinygrad_edu.func import functional_call
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops.solving import Lapack

each = pytest.mark.parametrize


@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # in a reference, of an unbatched input
@each("cls", STRATEGIES, ids=lambda cls: cls.__name__)
def test_every_op_batches_and_nests_with_grad(cls):
    random, has_keys = np.random.default_rng(0), cls in (Index, Put, Scatter)
    for op, inputs in examples_of(cls, 30 if has_keys else 6):
        can_vary = [x is not None and not (has_keys and x.dtype == bool) for x in inputs]
        dims = [0 if can and random.random() < 0.6 else None for can in can_vary]
        dims[can_vary.index(True)] = 0 if 0 not in dims else dims[can_vary.index(True)]
        shuffled = [
            x if x is None else random.permutation(x.ravel()).reshape(x.shape) for x in inputs
        ]
        if issubclass(cls, Lapack):  # a shuffled matrix would not be positive definite
            shuffled = [x if x.dtype == bool else x + y / 20 for x, y in zip(inputs, shuffled)]
        batch = [x if d is None else np.stack([x, y]) for x, y, d in zip(inputs, shuffled, dims)]
        examples = [[x if d is None else x[i, ...] for x, d in zip(batch, dims)] for i in (0, 1)]
        floats = tuple(i for i, x in enumerate(inputs) if x is not None and x.dtype.kind == "f")

        def loss(*given, op=op):
            return sum(np.sum(np.sin(y)) for y in as_tuple(op(*given)))

        for ours, *rows in zip(
            *map(as_tuple, [vmap(op, dims)(*batch), *(op(*x) for x in examples)])
        ):
            assert_allclose(ours, np.stack(rows), 1e-9, 1e-9, strict=True)
        expected = [np.stack(g) for g in zip(*(grad(loss, floats)(*x) for x in examples))]
        inside = vmap(grad(loss, floats), dims)(*batch)
        outside = grad(lambda *x, dims=dims, loss=loss: vmap(loss, dims)(*x).sum(), floats)(*batch)
        for i, rows, per_example, total in zip(floats, expected, inside, outside):
            assert_allclose(per_example, rows, 1e-8, 1e-8, strict=True)
            assert_allclose(total, rows.sum(0) if dims[i] is None else rows, 1e-8, 1e-8)


def writes(x, ids):
    out = tg.zeros(3, 4)
    row = out[0]
    out[ids] = x[:2]
    out[1] += x[2]
    out.T[0] *= 3
    out[out > 0.5] = 0.25
    return out + row


@each(
    "f",
    [
        lambda x, ids: x[ids[0]],
        lambda x, ids: x[ids[0], ids],
        lambda x, ids: x[None, :, ids].sort().values.topk(1).indices,
        lambda x, ids: x.gather(1, ids[None]).max(1).values + x.argmax() + x.median(),
        lambda x, ids: F.embedding(ids, x, padding_idx=1) + F.one_hot(ids, 4),
        lambda x, ids: F.cross_entropy(x[:2], ids, x[2].abs(), ignore_index=1),
        lambda x, ids: F.cross_entropy(x[:2], ids, label_smoothing=0.1),
        lambda x, ids: x.index_add(0, ids, x[:2]).scatter(1, ids[None], 2.0).diagonal().prod(),
        lambda x, ids: F.max_pool1d(F.conv1d(x, x[:2, :3, None]), 2).std(),
        lambda x, ids: tg.einsum("ij,kj->ik", x, x.detach()).tril().roll(1).norm(3),
        lambda x, ids: tg.distributions.Categorical(logits=x[:2]).log_prob(ids),
        writes,
    ],
)
def test_a_composed_function_equals_the_loop(f):
    x, ids = tg.randn(5, 3, 4, requires_grad=True), tg.randint(3, (5, 2))
    ours, expected = vmap(f)(x, ids), tg.stack([f(*one) for one in zip(x, ids)])
    assert_close(ours, expected, atol=1e-5)
    assert_close(vmap(vmap(f))(x[None], ids[None])[0], expected, atol=1e-5)
    if expected.requires_grad:
        found = (tg.autograd.grad(y.sin().sum(), x)[0] for y in (ours, expected))
        assert_close(*found, atol=1e-4)


def test_per_example_gradients_of_a_module():
    model = nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 5))
    tokens, weights = tg.randint(5, (3, 6)), model.state_dict()

    def loss(weights, row):
        return F.cross_entropy(functional_call(model, weights, row[:-1]), row[1:])

    found = vmap(grad(loss), (None, 0))(weights, tokens)
    for i, row in enumerate(tokens):
        for name, expected in grad(loss)(weights, row).items():
            assert_close(found[name][i], expected, atol=1e-6)


def test_dims_and_trees():
    x = np.arange(6.0).reshape(2, 3)
    f = vmap(lambda d, k: (d["x"] * d["w"] * k, [d["w"]]), ({"x": -1, "w": None}, None), (1, None))
    product, (w,) = f({"x": x, "w": np.array([1.0, 10.0])}, 2)
    assert type(product) is np.ndarray and product.tolist() == [[0, 2, 4], [60, 80, 100]]
    assert w.tolist() == [1, 10] and type(vmap(lambda x: x)(tg.tensor(x))) is tg.Tensor
    assert vmap(lambda x: x.std())(x).tolist() == x.std(1).tolist()


@each("f", [lambda x: x, lambda x: x.T, lambda x: tg.ones(2)])
def test_a_result_owns_its_memory(f):
    x = tg.ones(2, 2)
    vmap(f)(x)[0].zero_()
    assert x.sum() == 4


def test_a_users_op_is_batched_by_a_loop():
    class Largest(tg.Op):
        def forward(self, x):
            return tg.Saved(x.max(), place=x.argmax())

        def backward(self, grad, out, x, place):
            return grad * (np.arange(len(x)) == place)

    x = T([[1.0, 5.0], [4.0, 2.0]])
    vmap(Largest())(x).sum().backward()
    assert x.grad.tolist() == vmap(grad(Largest()))(x).tolist() == [[0, 1], [1, 0]]


@each("draw", [lambda x: F.dropout(x), tg.rand_like, lambda x: x.multinomial(9, True) * 1.0])
def test_randomness_is_a_choice(draw):
    x = tg.ones(2, 50)
    with pytest.raises(RuntimeError, match="randomness='different'"):
        vmap(draw)(x)
    assert tg.equal(*vmap(draw, randomness="same")(x))
    assert not tg.equal(*vmap(draw, randomness="different")(x))


OUTSIDE = tg.zeros(2)


@each(
    "f, message",
    [
        (lambda x: x if x.sum() > 0 else -x, r"where\(condition"),
        (lambda x: x * x[0].item(), "cannot be one number"),
        (lambda x: x[x > 0], "shape of x.mask. depends on the values"),
        (lambda x: x.nonzero(), "depends on the values"),
        (lambda x: OUTSIDE.add_(x), "from outside the function"),
        (lambda x: OUTSIDE.data.add_(x), "from outside the function"),
        (lambda x: nn.BatchNorm1d(1)(x[:, None]) + NORM(x[:, None]), "track_running_stats"),
        (lambda x: (x * T(1.0)).sum().backward(), "use the transform tg.grad"),
        (lambda x: x.requires_grad_(), "use tg.grad"),
        (lambda x: None, "must return tensors"),
    ],
)
def test_what_cannot_be_batched_says_what_to_use(f, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        vmap(f)(tg.ones(3, 2))
    assert OUTSIDE.tolist() == [0, 0] and NORM.running_mean.item() == 0


NORM = nn.BatchNorm1d(1)


def test_an_optimizer_cannot_step_inside():
    w = T(1.0)
    w.backward()
    with pytest.raises(RuntimeError, match="step.*inside vmap"):
        vmap(lambda x: tg.optim.SGD([w], 0.1).step())(tg.ones(2))
    assert w.item() == 1


def test_a_value_that_outlives_its_transform():
    kept, w = [], T(2.0)
    vmap(lambda x: (kept.append(x), x)[1])(tg.ones(2))
    grad(lambda x: (kept.append(x * w), x)[1])(tg.tensor(3.0))
    with pytest.raises(RuntimeError, match="made inside vmap"):
        kept[0] + 1
    (kept[1] * 2).backward()
    assert (kept[1].item(), w.grad.item()) == (6, 6)


@each(
    "call, message",
    [
        (lambda: vmap(tg.add)(tg.ones(2), tg.ones(3)), r"one size, but have \[2, 3\]"),
        (lambda: vmap(tg.add)(tg.ones(2), 1.0), "type float has no axis 0"),
        (lambda: vmap(tg.add, (0,))(tg.ones(2), tg.ones(2)), "in_dims has"),
        (lambda: vmap(tg.exp, out_dims=None)(tg.ones(2)), "differs by example"),
        (lambda: vmap(tg.exp, randomness="any"), "randomness must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_autograd_grad_inside_a_transform_reaches_an_outer_leaf():
    x = T(2.0)

    def slope(w):
        return tg.autograd.grad(w * x**3, x, create_graph=True)[0] ** 2  # (12 w)²

    assert grad(slope)(tg.tensor(0.5)).item() == 144
