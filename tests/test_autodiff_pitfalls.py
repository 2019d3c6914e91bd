"""Kinds of fault that autodiff frameworks have had. Each test covers a kind, not one input."""

import gc
import math
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.engine.helpers import T, assert_close
from tinygrad_edu.nn import functional as F

inf, nan = math.inf, math.nan
each = pytest.mark.parametrize
both_modes = each("create_graph", [False, True])


def test_a_value_used_twice():
    x = T(2.0)
    h = x * x
    ((h + h) * h).backward()
    assert x.grad.item() == 64


def test_a_ladder_of_diamonds_has_exponentially_many_paths_but_one_visit_a_node():
    h = x = T(1.0)
    for _ in range(60):
        h = h + h
    h.backward()
    assert x.grad.item() == 2**60


@each("last", [lambda h: h, lambda h: h + 1, lambda h: h.reshape(1)])
def test_backward_twice(last):
    x = T(3.0)
    y = last(x * x * 2)
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert x.grad.item() == 24


def test_a_long_chain():
    total = x = T(1.0)
    for _ in range(200_000):
        total = total + x
    total.backward(retain_graph=True)  # so that the whole graph is still there to be dropped
    assert x.grad.item() == 200_001
    first = weakref.ref(x.detach().numpy())
    del x, total
    assert first() is None


@each(
    "finish",
    [
        lambda loss, h: None,
        lambda loss, h: loss.backward(),
        lambda loss, h: loss.backward(retain_graph=True),
        lambda loss, h: loss.backward(create_graph=True),
        lambda loss, h: (h.retain_grad(), h.register_hook(abs), loss.backward(create_graph=True)),
    ],
)
def test_memory_is_freed_without_the_cycle_collector(finish):
    gc.disable()
    try:
        x = T([1.0, 2.0])
        h = x.exp()
        loss = (h * h).sum()
        array = weakref.ref(h.detach().numpy())
        finish(loss, h)
        del x, h, loss
        assert array() is None
    finally:
        gc.enable()


@each(
    "write",
    [
        lambda d: operator.imul(d, 10),
        lambda d: d.T.mul_(10),
        lambda d: d[0].zero_(),
        lambda d: d.view(-1).fill_(3),
        lambda d: d.data.add_(1),
        lambda d: d.detach().normal_(),
        lambda d: operator.setitem(d, d > 2, 0),
    ],
)
def test_changed_after_forward(write):
    w, d = T([1.0, 1.0]), tg.tensor([[1.0, 2.0], [3.0, 4.0]])
    y = (d.T * w).sum()
    write(d)
    with pytest.raises(
        RuntimeError, match=r"mul at .*test_autodiff_pitfalls.py:\d+ .*changed in place"
    ):
        y.backward()
    assert w.grad is None


@each("function", [lambda w: w * w * w, lambda w: w**3, tg.sin, F.gelu])
@each("changed_before_order", [1, 2])
def test_changed_after_forward_at_second_order(function, changed_before_order):
    w = T(2.0)
    y = function(w)
    if changed_before_order == 2:
        (y,) = tg.autograd.grad(y, w, create_graph=True)
    (expected,) = tg.autograd.grad(y, w, retain_graph=True)
    with tg.no_grad():
        w += 1
    try:
        assert_close(tg.autograd.grad(y, w, create_graph=True)[0], expected)
    except RuntimeError as error:
        assert "changed in place" in str(error)


def test_a_fused_op_twice():
    z = T([[1.0, 0.0]])
    loss = F.cross_entropy(z, tg.tensor([0]))
    for _ in range(2):
        assert_close(tg.autograd.grad(loss, z, retain_graph=True)[0], [[-0.26894, 0.26894]])


@each(
    "fused",
    [
        F.gelu,
        lambda z: F.gelu(z, approximate="tanh"),
        lambda z: F.linear(z, z, z[0]),
        lambda z: F.layer_norm(z, (3,), z[0], z[1]),
        lambda z: F.cross_entropy(z, tg.tensor([0, 2, 1]), label_smoothing=0.1),
        lambda z: F.scaled_dot_product_attention(z[None], z[None], z[None], is_causal=True),
    ],
)
def test_every_fused_op_twice(fused):
    z = tg.randn(3, 3, requires_grad=True)
    out = fused(z)
    seed = tg.randn_like(out)
    first, second = (tg.autograd.grad(out, z, seed, retain_graph=True)[0] for _ in range(2))
    assert first.tolist() == second.tolist()


@each("use", [operator.mul, operator.matmul, np.dot, lambda w, n: n * w, lambda w, n: w / (1 / n)])
def test_changed_through_an_array(use):
    n, w = np.array([2.0, 3.0], "f"), T([1.0, 1.0])
    y = use(w, n).sum()
    n[:] = 9
    y.backward()
    assert_close(w.grad, [2, 3])


PICKS = [
    operator.getitem,
    lambda x, ids: x.gather(0, ids),
    lambda x, ids: F.embedding(ids, x[:, None])[:, 0],
    lambda x, ids: x[None][0, ids],
    np.take,
]


@each("pick", PICKS)
@each("make", [np.array, tg.tensor])
def test_a_repeated_index_that_is_then_changed(pick, make):
    x, ids = T([1.0, 2.0, 3.0]), make([2, 0, 2, 2])
    y = (pick(x, ids) * tg.tensor([1.0, 10.0, 100.0, 1000.0])).sum()
    ids[:] = 1
    y.backward()
    assert_close(x.grad, [10, 0, 1101])


@both_modes
@each("index", [[1, 1], [1, -2], tg.tensor([1, 1])])
def test_a_repeated_write(index, create_graph):
    v, z = T([5.0, 7.0]), tg.zeros(3)
    z[index] = v
    z.sum().backward(create_graph=create_graph)
    assert_close(z, [0, 7, 0])
    assert_close(v.grad, [0, 1])


@each("shape", [(), (1,), (1, 1), (3,), (1, 1, 1, 1), (2, 1, 1, 3)])
@each("other", [(1, 1, 3), (1,), (), (4, 1), (0, 1)])
def test_leading_axes_of_size_1(shape, other):
    a = tg.ones(shape, requires_grad=True)
    product = a * tg.ones(other)
    product.sum().backward()
    assert_close(a.grad, np.full(shape, product.numel() / a.numel()))


def test_a_loss_that_broadcasts_one_side():
    p, t = T([[1.0], [3.0]]), T([1.0])
    F.mse_loss(p, t).backward()
    assert_close(p.grad, [[0], [2]])
    assert_close(t.grad, [-2])


def bce(x):
    return F.binary_cross_entropy_with_logits(x, tg.tensor([1.0, 0.25]), reduction="sum")


# name: (input, function, the gradient of its sum)
HARD_POINTS = {
    "tie in max": ([4, 1, 4], tg.max, [0.5, 0, 0.5]),
    "tie in min": ([1, 4, 1], tg.min, [0.5, 0, 0.5]),
    "tie in amax": ([4, 1, 4], lambda x: x.amax(0), [0.5, 0, 0.5]),
    "tie in max(dim)": ([4, 1, 4], lambda x: x.max(0).values, [1, 0, 0]),
    "tie in min(dim)": ([1, 4, 1], lambda x: x.min(0).values, [1, 0, 0]),
    "tie in maximum": ([4, 1, 4], lambda x: tg.maximum(x, x.detach()), [0.5] * 3),
    "tie in minimum": ([4, 1, 4], lambda x: tg.minimum(x.detach(), x), [0.5] * 3),
    "zero base": ([[0, 0, 3], [2, 0, 2]], lambda x: x[0] ** x[1], [[0, 0, 6], [0, 0, 9.8875]]),
    "zero base, power 0": ([0], lambda x: x**0, [0]),
    "zero base, power 1": ([0], lambda x: x**1, [1]),
    "negative base": ([-3, -0.5], lambda x: x**5, [405, 0.3125]),
    "negative base and power": ([-2], lambda x: x**-2.0, [0.25]),
    "zero norm": ([[0, 0], [3, 4]], lambda x: x.norm(dim=1), [[0, 0], [0.6, 0.8]]),
    "zero 1-norm": ([0, 0], lambda x: x.norm(1), [0, 0]),
    "zero 3-norm": ([0, 0], lambda x: x.norm(3), [0, 0]),
    "zero std": ([2, 2], tg.std, [0, 0]),
    "smooth loss from kinked parts": ([0, 0], bce, [-0.5, 0.25]),
    "branch not taken": ([0, 2], lambda x: tg.where(x > 0, x.log(), 0.0), [nan, 0.5]),
    "its cure": ([0, 2], lambda x: tg.where(x > 0, tg.where(x > 0, x, 1).log(), 0), [0, 0.5]),
    "row of -inf": ([[-inf, -inf], [0, -inf]], lambda x: x.logsumexp(1)[1], [[0, 0], [1, 0]]),
    "row of -inf in softmax": (
        [[-inf, -inf], [0, 0]],
        lambda x: x.softmax(1)[1, 0],
        [[0, 0], [0.25, -0.25]],
    ),
    "row of -inf in log_softmax": (
        [[-inf, -inf], [0, 0]],
        lambda x: x.log_softmax(1)[1, 0],
        [[0, 0], [0.5, -0.5]],
    ),
    "overflow in sigmoid": ([-500, 0, 500], tg.sigmoid, [0, 0.25, 0]),
    "overflow in softplus": ([-500, 0, 500], F.softplus, [0, 0.5, 1]),
    "overflow in silu": ([-500, 0, 500], F.silu, [0, 0.5, 1]),
    "overflow in gelu": ([-500, 0, 500], F.gelu, [0, 0.5, 1]),
    "overflow in tanh": ([-500, 0, 500], tg.tanh, [0, 1, 0]),
    "overflow in logsumexp": ([-500, 0, 500], lambda x: x.logsumexp(0), [0, 0, 1]),
    "overflow in a loss": ([-500, 500], bce, [-1, 0.75]),
}


@both_modes
@each("name", HARD_POINTS)
def test_the_gradient_at_a_hard_point(name, create_graph):
    values, function, expected = HARD_POINTS[name]
    x = T(values, tg.float32)
    function(x).sum().backward(create_graph=create_graph)
    assert_close(x.grad, expected)


@each("watched", ["forward", "backward", "recorded backward"])
@each(("name", "infinite_at_0"), [("log", tg.log), ("div", lambda x: 1 / x)])
def test_the_branch_not_taken_is_named_with_its_cure(name, infinite_at_0, watched):
    def loss():
        x = T([0.0, 2.0])
        return tg.where(x > 0, infinite_at_0(x), 0.0).sum()

    unwatched = loss()
    with pytest.raises(FloatingPointError) as caught, tg.detect_anomaly():
        (loss() if watched == "forward" else unwatched).backward(create_graph="rec" in watched)
    headline, source, *rest = str(caught.value).split("\n")
    assert headline.startswith(f"{name} at {__file__}:")
    assert headline.endswith(f"{'inf' if watched == 'forward' else 'nan'} at [0] (1 of 2 values)")
    assert ("infinite_at_0(x), 0.0)" if name == "log" else "1 / x") in source
    assert ": 0 at that element" in "".join(rest) and "mask the input too" in "".join(rest)


def test_the_normaliser_is_biased_and_has_eps_under_the_root():
    x, expected = tg.tensor([[2.0, 6.0], [0.0, 0.002]]), [[-1, 1], [-0.30151, 0.30151]]
    assert_close(F.layer_norm(x, (2,)), expected)
    with tg.unfused():
        assert_close(F.layer_norm(x, (2,)), expected)


LOSSES = [F.cross_entropy, tg.unfused()(F.cross_entropy), F.nll_loss]


@both_modes
@each("loss_of", LOSSES)
@each("reduction", ["mean", "sum", "none"])
def test_every_target_ignored(loss_of, reduction, create_graph):
    z = T([[1.0, 0.0]])
    loss = loss_of(z, tg.tensor([7]), ignore_index=7, reduction=reduction)
    loss.backward(create_graph=create_graph)
    assert loss.item() == 0
    assert_close(z.grad, [[0, 0]])


@both_modes
@each("loss_of", LOSSES[:2])
@each("smoothing", [0, 0.2])
def test_an_ignored_row_of_minus_inf(loss_of, smoothing, create_graph):
    z = T([[0.0, 0.0], [-inf, -inf]])
    loss = loss_of(z, tg.tensor([0, -100]), label_smoothing=smoothing)
    loss.backward(create_graph=create_graph)
    assert_close(loss, 0.69315)
    assert_close(z.grad, [[-0.5 + smoothing / 2, 0.5 - smoothing / 2], [0, 0]])


@each("half", [0.5, np.float64(0.5), np.array(1), tg.tensor(2), tg.tensor(True)])
@each("combine", [operator.mul, operator.add, operator.truediv, operator.pow, np.maximum])
def test_no_silent_float64(half, combine):
    x = T([[1.0, 1.0], [2.0, 0.0]])
    y = combine(x.amax(1).mean(), half) + combine(half, x.mean())
    y.backward()
    assert y.dtype == x.grad.dtype == tg.float32


def test_integers_and_masks_give_float32():
    mask, ids = tg.tensor([True, True]), tg.arange(2)
    results = [T([1.0, 2.0]).sum() / mask.sum(), tg.where(mask, 1.0, 0.0), mask * 0.5, ids / ids]
    results += [f(ids) for f in (tg.exp, tg.log, tg.sqrt, tg.tanh, tg.sigmoid, np.sin, np.expm1)]
    assert [result.dtype for result in results] == [tg.float32] * len(results)


@each("name", ["add", "sub", "mul", "truediv", "pow", "matmul"])
def test_an_array_on_the_left(name):
    left, x, combine = np.array([3.0, 4.0], "f"), T([1.0, 2.0]), getattr(operator, name)
    from_array, from_tensor = combine(left, x), combine(tg.tensor(left), x)
    assert_close(from_array, combine(left, x.numpy()))
    assert_close(*(tg.autograd.grad(y.sum(), x)[0] for y in (from_array, from_tensor)))


@each(
    "make",
    [
        lambda: T([2, 5]),
        lambda: T([True]),
        lambda: tg.arange(3, requires_grad=True),
        lambda: tg.arange(3).requires_grad_(),
        lambda: tg.zeros(2, dtype=tg.int32, requires_grad=True),
    ],
)
def test_integers_cannot_require_a_gradient(make):
    with pytest.raises(TypeError, match="floats"):
        make()


def test_threads():
    with tg.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: T(1.0) * 2).result().requires_grad
        assert not (T(1.0) * 2).requires_grad


@each("bad", [3, -1])
@each(
    "look_up",
    [
        lambda ids: F.embedding(ids, tg.ones(3, 2)),
        lambda ids: F.cross_entropy(tg.ones(2, 3), ids),
        lambda ids: F.nll_loss(tg.ones(2, 3), ids),
        lambda ids: F.one_hot(ids, 3),
        lambda ids: tg.ones(3).gather(0, ids),
    ],
)
def test_an_index_out_of_range(look_up, bad):
    with pytest.raises(IndexError, match=f"{bad} is out of range for size 3"):
        look_up(tg.tensor([0, bad]))
