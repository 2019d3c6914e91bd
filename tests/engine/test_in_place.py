"""Writes, recorded and not."""

import operator

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.nn import functional as F

from .helpers import T, assert_close

# Each runs with leaves x and w of shape (3, 3), h = 2x, and a plain tensor d.
AS_IN_PYTORCH = [
    "h += w",
    "h -= w[0]; h *= d; h /= 3",
    "h.add_(w, alpha=2).mul_(w).div_(w.exp())",
    "h.pow_(2).clamp_(max=1)",
    "h.masked_fill_(d > 0, 7)",
    "h.copy_(w[0])",
    "h.fill_(w[0, 0])",
    "h.zero_()",
    "h[0] = w[1]",
    "h[0] = w[None, None, 1]",
    "h[:, 1] += w[0]",
    "h[0, [2, 1]] = w[0, :2]",
    "h[d > 0] = 0",
    "h[d > 0] *= 3",
    "h[1:] = h[:-1].clone()",
    "h[0] = w[0].double()",
    "d[0] = w[0]; d[1] = d[0] * 2; h = h * d",
    "d += w; h = h * d",
    "h = x[None] @ w; h[0, 0] = 1",
    "h = x @ w[0]; h.mul_(3)",
    "h = lib.einsum('ij,jk->ki', x, w); h.masked_fill_(d > 0, 0)",
    "h = x.max(0).values; h[0] = w[0, 0]",
    "h = lib.zeros(9).view(3, 3); h[0] = w[0]",
    "d.add_(1); d.T[0].zero_(); d.view(-1)[4] = 5; h = h * d",
    "v = d[0]; d *= 2; h = h * v",
    "d[1:] = d[:-1].clone(); h = h * d",
    "h = h + d; d.zero_()",
    "h = h.sum(0).reshape(1, 3); x.data.zero_()",
    "h = h * d; x.data.zero_()",
    "v = w.detach()[0]; w.data -= 0.1 * d; h = h * w * v",
    "v = w.detach()[0]; w.data -= 0.1 * x; h = h * w * v",
    "w.data.copy_(x); h = h * w",
    "w.data.mul_(0.9).add_(x, alpha=0.1).add_(x); h = h * w",
    "w.data[0] = x[1]; w.data[1] += x[0]; h = h * w",
    "v = d.data; v += w; h = h * v + d",
    "w.data = d; h = h * w",
    "v = w.detach()[0]\nwith lib.no_grad(): w -= x; w[0] = 1\nh = h * w * v",
]


@pytest.mark.parametrize("script", AS_IN_PYTORCH)
def test_values_and_gradients_agree_with_pytorch(torch, script):
    def run(lib):
        arrays = np.random.default_rng(0).normal(size=(3, 3, 3)).astype("f")
        x, w, d = (lib.tensor(a, requires_grad=i < 2) for i, a in enumerate(arrays))
        names = {"lib": lib, "x": x, "w": w, "d": d, "h": 2 * x}
        exec(script, names)
        h = names["h"]
        (h.sin().sum() + (x + w).sum()).backward()
        return h, x, w, names["d"], x.grad, w.grad

    for ours, theirs in zip(run(tg), run(torch)):
        assert_close(ours, theirs, atol=1e-5)


VIEWS = [
    lambda h: h[0],
    lambda h: h.T,
    lambda h: h.view(-1)[1:][1:],
    lambda h: h.detach(),
    lambda h: h.chunk(2)[1],
    lambda h: next(iter(h)),
    lambda h: h.expand(h.shape),
]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("make", [lambda: tg.ones(2, 2), lambda: tg.ones(4).view(2, 2)])
def test_a_recorded_write_through_a_view_reaches_the_original(view, make):
    h, w = make(), T(3.0)
    written = view(h).mul_(w)
    assert h.sum().item() == 4 + 2 * written.numel()
    if view is not VIEWS[3]:  # for the original, a write through detach() records nothing
        assert tg.autograd.grad(h.sum(), w)[0].item() == written.numel()
    assert h.requires_grad == (view is not VIEWS[3])


@pytest.mark.parametrize("view", VIEWS)
def test_an_unrecorded_write_through_any_view_is_seen(view):
    h = T([[1.0, 2.0], [3.0, 4.0]]).exp()
    with tg.no_grad():
        view(h).zero_()
    assert 0 in h
    with pytest.raises(RuntimeError, match="exp at .*changed in place"):
        h.sum().backward()


@pytest.mark.parametrize(
    "use", [lambda w: w * w, lambda w: w.T @ w, lambda w: F.linear(w, w), tg.relu, tg.log, tg.amax]
)
@pytest.mark.parametrize(
    "step",
    [
        lambda w: w.data.sub_(5),
        lambda w: w.data.sub_(w * 5),
        tg.no_grad(lambda w: operator.isub(w, 5)),
    ],
)
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_step_before_backward_gives_the_old_gradient_or_an_error(use, step, create_graph):
    w = T([[1.0, 2.0], [3.0, 4.0]])
    loss = use(w).sum()
    (expected,) = tg.autograd.grad(loss, w, retain_graph=True)
    step(w)
    try:
        loss.backward(create_graph=create_graph)
    except RuntimeError as error:
        assert "changed in place" in str(error)
    else:
        assert_close(w.grad, expected)


def test_swapping_data_leaves_the_graph_with_the_old_values():
    w = T([3.0])
    y = w * w
    w.data = tg.tensor([10.0])
    y.backward()
    assert w.grad.item() == 6


@pytest.mark.parametrize(
    "script, message",
    [
        ("w += 1", "leaf.*no_grad"),
        ("w.zero_()", "leaf.*no_grad"),
        ("w[0] = 1", "leaf.*no_grad"),
        ("w[0].add_(1)", "leaf.*no_grad"),
        ("d += tg.ones(3, 2, 2)", r"\(2, 2\) into \(3, 2, 2\)"),
        ("d[0] = tg.ones(3)", r"\(3,\) to a place of shape \(2,\)"),
        ("d.fill_(d)", "one value"),
        ("d[0].expand(2, 2).add_(1)", "expand"),
        ("d.long().div_(2)", "int64.*float32"),
        ("d.long()[0] = w[0]", "int64.*float32"),
        ("d[0] = [w[0, 0], w[0, 1]]", "stack"),
        ("w.data = d.long()", "floats"),
        ("w.data = d.numpy()", "must be a Tensor"),
        ("np.asarray(d)[0] = 5", "read-only"),
        ("np.add(d, 1, out=d)", "read-only"),
        ("np.fill_diagonal(d, 5)", "read-only"),
        ("np.add.at(d, 0, 1)", "cannot write"),
    ],
)
def test_a_refused_write_changes_nothing(script, message):
    w, d = tg.ones(2, 2, requires_grad=True), tg.ones(2, 2)
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        exec(script, {"tg": tg, "np": np, "w": w, "d": d})
    assert w.tolist() == d.tolist() == [[1, 1], [1, 1]]
