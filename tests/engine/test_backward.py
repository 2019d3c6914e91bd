"""`backward`, `autograd.grad`, `retain_grad` and hooks."""

import random

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.autograd import grad

from .helpers import T, assert_close

STEPS = [
    lambda lib, a, b: a * b,
    lambda lib, a, b: a - b.T,
    lambda lib, a, b: (a @ b).tanh(),
    lambda lib, a, b: a[0] + b.sum(1, keepdim=True),
    lambda lib, a, b: a[[2, 0, 2]] * b[1, 1],
    lambda lib, a, b: a.detach() * b,
    lambda lib, a, b: lib.where(a > 0.1, a, b.sin()),
    lambda lib, a, b: lib.cat([a, b])[1::2],
    lambda lib, a, b: a.clone().mul_(b.detach()),
    lambda lib, a, b: lib.nn.functional.linear(a, b, a[0]).sin(),
    lambda lib, a, b: lib.nn.functional.layer_norm(a, (3,), b[0], eps=0.1),
]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_agrees_with_pytorch_at_first_and_second_order(torch, seed):
    def run(lib):
        draw, arrays = random.Random(seed), np.random.default_rng(seed).normal(size=(3, 3, 3))
        leaves = [lib.tensor(array, requires_grad=True) for array in arrays]
        values = list(leaves)
        for _ in range(12):
            values.append(draw.choice(STEPS)(lib, *draw.choices(values, k=2)))
        loss = sum(value.sin().sum() for value in values)
        wanted = draw.sample(values, 3)
        first = lib.autograd.grad(loss, wanted, retain_graph=True)
        recorded = lib.autograd.grad(loss, wanted, create_graph=True)
        (loss + sum((g * g).sum() for g in recorded)).backward()
        return [*first, *recorded, *(leaf.grad for leaf in leaves)]

    for ours, theirs in zip(run(tg), run(torch), strict=True):
        assert_close(ours, theirs, rtol=1e-8)


def test_only_leaves_that_require_a_gradient_keep_one():
    x, constant, frozen = T(2.0), tg.tensor(3.0), T(4.0)
    h = x * constant * frozen
    frozen.requires_grad = False
    (h * h).backward()
    assert (x.grad.item(), constant.grad, frozen.grad, h.grad) == (576, None, None, None)


def test_a_gradient_owns_its_memory():
    a, b, seed = T([1.0, 2.0]), T([1.0, 2.0]), tg.ones(2)
    (a + b).backward(seed)
    for mine in (a.grad, *grad(a + b, [a, b, a], seed), *grad((a + b).sum(), [a, b])):
        assert mine.tolist() == [1, 1]
        mine.zero_()
    assert b.grad.tolist() == seed.tolist() == [1, 1]


def test_a_gradient_has_its_tensors_dtype():
    single, double = T([1.0]), T([2.0], tg.float64)
    (single * double).backward(tg.tensor([3]))
    assert (single.grad.dtype, double.grad.dtype) == (tg.float32, tg.float64)
    assert (single.grad.item(), double.grad.item()) == (6, 3)
    single.data = single.data.double()
    single.backward()
    assert (single.grad.dtype, single.grad.item()) == (tg.float64, 7)


@pytest.mark.parametrize("create_graph, seen", [(False, 2), (True, 1)])
def test_grad_grows_in_place_unless_the_pass_is_recorded(create_graph, seen):
    x = T(1.0)
    x.backward()
    first = x.grad
    x.backward(create_graph=create_graph)
    assert (x.grad.item(), first.item()) == (2, seen)


def test_adding_to_grad_is_a_write_like_any_other():
    x, w = T(1.0), T(1.0)
    x.backward()
    y = x.grad * w
    x.backward()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_gradients_overflow_without_a_warning():
    x = T(1.0)
    for _ in range(2):
        (x * 3e38).backward()
    assert x.grad.item() == np.inf


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: x.backward(), r"scalar, but got shape \(2,\).*sum\(\)"),
        (lambda x: x.backward(tg.ones(3)), r"\(3,\).*\(2,\)"),
        (lambda x: x.detach().sum().backward(), "does not require a gradient"),
        (lambda x: x.detach().retain_grad(), "does not require a gradient"),
        (lambda x: x.detach().register_hook(abs), "does not require a gradient"),
        (lambda x: grad(x.sum(), [x, x.detach()]), "input 1.*does not require"),
        (lambda x: grad(x.sum(), [x, T(1.0)]), "input 1.*allow_unused"),
        (lambda x: grad(x.sum(), []), "one or more Tensors"),
        (lambda x: grad(x.sum(), x.numpy()), "one or more Tensors"),
        (lambda x: grad([x, x], x, [x]), "1 grad_outputs for 2 outputs"),
        (lambda x: setattr(x, "grad", tg.ones(3)), r"\(3,\).*\(2,\)"),
        (lambda x: setattr(x, "grad", x.double()), "float64.*float32"),
        (lambda x: setattr(x, "grad", 0), "Tensor or None"),
        (lambda x: (x * 2).requires_grad_(False), "detach"),
        (lambda x: x + tg.ones(3), r"add: shapes \(2,\) and \(3,\)"),
        (lambda x: tg.ones(32, 10) @ tg.ones(20, 5), "inner sizes 10 and 20 differ"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        call(T([1.0, 2.0]))


def test_a_state_carried_over_is_an_error_that_leaves_grad_alone():
    w = T(2.0)
    state = w * w
    state.backward()
    with pytest.raises(RuntimeError, match=r"mul at .*test_backward.py:\d+ was freed.*detach"):
        (state * w).backward()
    assert w.grad.item() == 4


def test_grad_takes_several_outputs_and_inner_inputs_and_touches_no_grad():
    x, unused = T([1.0, 2.0]), T(0.0)
    h = x * x
    h.retain_grad()
    seeds = [None, tg.tensor([10.0, 100.0])]
    dx, dh, none = grad([(3 * h).sum(), h], iter([x, h, unused]), seeds, allow_unused=True)
    assert (dx.tolist(), dh.tolist(), none) == ([26, 412], [13, 103], None)
    assert x.grad is None and h.grad is None and not dx.requires_grad


def test_grad_runs_and_frees_only_what_lies_between_outputs_and_inputs():
    x, w = T(2.0), T(3.0)
    h, side = x * x, w * w
    assert grad(h * side, h)[0].item() == 9
    (h + side).backward()
    assert (x.grad.item(), w.grad.item()) == (4, 6)


def test_retain_grad_adds_up_and_follows_an_in_place_method():
    x = T([1.0, 2.0])
    h = x * 2
    h.retain_grad()
    h.mul_(3)
    for _ in range(2):
        (h * 5).sum().backward(retain_graph=True)
    assert (h.grad.tolist(), x.grad.tolist()) == ([10, 10], [60, 60])


def test_hooks_agree_with_pytorch(torch):
    def run(lib):
        x, seen = lib.tensor([1.0, 2.0], requires_grad=True), []
        h = x * x
        h.retain_grad()
        h.register_hook(lambda g: g * 2)
        h.register_hook(lambda g: seen.append(g.tolist()))
        h.register_hook(lambda g: g + 1)
        handle = x.register_hook(lambda g: g.clamp(max=20))
        loss = (h * h).sum() + h[0]
        loss.backward(retain_graph=True)
        handle.remove()
        handle.remove()
        loss.backward(retain_graph=True)
        seen += [x.grad.tolist(), h.grad.tolist()]
        (first,) = lib.autograd.grad(loss, x, create_graph=True)
        return [*seen, first.tolist(), lib.autograd.grad(first.sum(), x)[0].tolist()]

    assert run(tg) == run(torch)


def test_a_hook_that_writes_to_its_gradient_changes_no_other():
    a, b = T([1.0]), T([1.0])
    b.register_hook(lambda g: g.mul_(5))
    (a + b).backward()
    assert (a.grad.item(), b.grad.item()) == (1, 5)


@pytest.mark.parametrize("hook", [lambda g: g.sum(), lambda g: 1.0])
def test_a_hook_must_return_a_tensor_of_the_same_shape(hook):
    x = T([1.0, 2.0])
    x.register_hook(hook)
    with pytest.raises(RuntimeError, match=r"hook.*\(2,\)"):
        x.sum().backward()


@pytest.mark.parametrize("swap", [False, True])
def test_the_given_gradient_may_be_a_grad_that_the_pass_adds_to(swap):
    a, b = tg.ones(2, requires_grad=True), tg.ones(1, 2, requires_grad=True)
    a.grad, b.grad = tg.tensor([1.0, 2.0]), tg.tensor([[10.0, 20.0]])
    (b[0] + a if swap else a + b.reshape(2)).backward(a.grad)
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 4], [[11, 22]])
    (a + b if swap else b + a).backward(b.grad)
    assert (a.grad.tolist(), b.grad.tolist()) == ([13, 26], [[22, 44]])


@pytest.mark.parametrize("factor", [None, 1.0])
def test_gradients_that_come_through_views_share_no_memory(factor):
    a, b, given = tg.ones(4, requires_grad=True), tg.ones(4, requires_grad=True), tg.ones(2, 2)
    total = a.view(2, 2) + b.view(2, 2)
    (total if factor is None else total * factor).backward(given)
    a.grad.add_(1)
    given.add_(2)
    assert (a.grad.tolist(), b.grad.tolist()) == ([2] * 4, [1] * 4)
    assert given.tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("writer", ["hook", "op"])
def test_overwriting_the_given_gradient_during_the_pass_changes_no_result(writer):
    a, b, given = tg.ones(2, requires_grad=True), tg.ones(2, requires_grad=True), tg.ones(2)

    class Overwriting(tg.Op):
        def forward(self, x):
            return x * 1

        def backward(self, grad, out, x):
            given.zero_()
            return grad

    first, second = a * 2, b * 3
    if writer == "hook":
        second.register_hook(lambda grad: given.zero_() + grad)
    else:
        second = Overwriting()(second)
    (first + second).backward(given)
    assert (a.grad.tolist(), b.grad.tolist(), given.tolist()) == ([2, 2], [3, 3], [0, 0])
