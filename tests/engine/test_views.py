"""A write reaches every name and every view, and leaves the older graph right."""

import copy
import operator
import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

from .helpers import T, assert_close

each = pytest.mark.parametrize
both_modes = each("create_graph", [False, True])


@both_modes
def test_augmented_assignment_through_a_view(create_graph):
    x = T([1.0, 2.0, 3.0])
    y = x * 1
    part = y[:2]
    part *= 10
    y.sum().backward(create_graph=create_graph)
    assert (y.tolist(), x.grad.tolist()) == ([10, 20, 3], [10, 10, 1])


@both_modes
def test_a_masked_write_through_a_reshape(create_graph):
    x = T([[1.0, 2.0], [3.0, 4.0]])
    scores = x * 1
    flat = scores.reshape(-1)
    flat[flat > 2] = -9.0
    scores.sum().backward(create_graph=create_graph)
    assert x.grad.tolist() == [[1, 1], [0, 0]]


@each("recorded", [False, True])
@each("after", [lambda y: y, F.relu, lambda y: F.max_pool2d(y, 1), nn.BatchNorm2d(2).eval()])
def test_our_memory_layout_does_not_show(after, recorded):
    weight = tg.ones(2, 1, 1, 1, requires_grad=recorded)
    with tg.set_grad_enabled(recorded):
        y = after(F.conv2d(tg.ones(2, 1, 2, 2), weight))
        flat = y.flatten()
        flat[0] = 0
        assert_close(y.sum(), 15, rtol=1e-4)
        y[1] = 0
        assert_close(flat.sum(), 7, rtol=1e-4)
    if recorded:
        assert_close(tg.autograd.grad(flat.sum(), weight)[0].flatten(), [3, 4], rtol=1e-4)


@each("view", [tg.diagonal, lambda x: x.unfold(0, 1, 1), lambda x: x.T.view(-1)])
@each("write", [lambda x: operator.iadd(x, 1), lambda x: x.data.add_(1), lambda x: x.copy_(T(1.0))])
def test_a_view_that_numpy_cannot_share_still_follows_and_leads(view, write):
    x = tg.zeros(2, 2)
    seen = view(x)
    write(x)
    assert seen.tolist() == view(tg.ones(2, 2)).tolist()
    write(view(x := tg.zeros(2, 2)))
    assert x[0, 0] == x[1, 1] == 1


def test_the_array_of_a_tensor_in_the_graph_is_read_only():
    y = T([1.0, 2.0]).exp()
    array = y.numpy()
    with pytest.raises(ValueError, match="read-only"):
        array /= array.max()
    assert y.detach().numpy().flags.writeable


def test_a_write_through_a_state_dict():
    a, b = nn.Linear(2, 1), nn.Linear(2, 1)
    a.state_dict()["weight"].copy_(b.weight)
    assert a.weight.equal(b.weight) and a.weight.is_leaf


def test_every_name_and_every_earlier_view_sees_a_write():
    totals, w = [tg.zeros(2)], T(3.0)
    view = totals[0][:1]
    for total in totals:
        total += w
    totals[0][0] = w * w
    view.sum().backward()
    assert (totals[0].tolist(), view.item(), w.grad.item()) == ([9, 3], 9, 6)


@both_modes
def test_the_older_graph_stays_right_though_pytorch_refuses(create_graph):
    x = T([0.5, 1.0], tg.float64)
    h = x.tanh()
    square = h * h
    h += x
    h[0] = h[1] * h[0]
    (found,) = tg.autograd.grad(square.sum() + h.sum(), x, create_graph=create_graph)
    t = x.tanh()
    (expected,) = tg.autograd.grad((t * t).sum() + (t + x).prod() + (t + x)[1], x)
    assert_close(found, expected)


def test_a_view_taken_before_its_base_changed_shape():
    x = T([[1.0, 2.0]])
    h = x * 1
    first = h[:, 0]
    h.t_()
    h *= 5
    first.sum().backward()
    assert (first.item(), x.grad.tolist()) == (5, [[5, 0]])


def test_a_view_of_replaced_data_is_on_its_own():
    x = tg.zeros(2, 2)
    view = x.diagonal()
    x.data = tg.ones(3, 3)
    x += 1
    view[0] = T(7.0)
    assert (view.tolist(), x.sum().item()) == ([7, 0], 18)


def test_retain_grad_follows_the_tensor():
    h = T([1.0]) * 1
    h.retain_grad()
    h *= 3
    (2 * h).sum().backward()
    assert h.grad.item() == 2


@each(
    "script",
    [
        "model(x).sum().backward(); found = [p.grad for p in copy.deepcopy(model).parameters()]",
        "(w * 2).sum().backward(); found = [copy.deepcopy(w).grad, copy.copy(w).grad]",
        "found = whole, part = copy.deepcopy((x, x[:1])); part += 1; found = [*found, x]",
        "twin = copy.copy(x); twin += 1; found = [x]",
        "x.label = 5; found = [lib.tensor(copy.deepcopy(x).label)]",
    ],
)
def test_what_a_copy_keeps(torch, script):
    def run(lib):
        names = {"lib": lib, "copy": copy, "model": lib.nn.Linear(2, 1), "x": lib.ones(2)}
        exec(script, names := names | {"w": lib.ones(2, requires_grad=True)})
        return [x if x is None else x.tolist() for x in names["found"]]

    assert run(tg) == run(torch)


def fill(x, write):
    out = tg.zeros_like(x) if isinstance(x, tg.Tensor) else np.zeros_like(x)
    for t in range(len(x)):
        write(out, t, x[t])
    return out.sum()


@each("differentiate", [lambda f, x: f(x.requires_grad_()).backward(), lambda f, x: tg.grad(f)(x)])
@each(
    "write",
    [
        lambda out, t, row: operator.setitem(out, t, row * 2),
        lambda out, t, row: operator.setitem(out, t, (out[t - 1] * row).tanh()),
        lambda out, t, row: operator.setitem(out[t], slice(None), row),
        lambda out, t, row: operator.setitem(out, [t], operator.iadd(out[t], row)),
    ],
)
def test_filling_a_buffer_allocates_in_proportion_to_what_is_written(write, differentiate, meter):
    x = tg.ones(200, 1000)
    with meter() as allocated:
        differentiate(lambda x: fill(x, write), x)
    assert 1 <= allocated.bytes / x.detach().numpy().nbytes < 60  # a copy for each row makes 200


def test_a_buffer_that_serves_every_step_keeps_no_history():
    state, w = tg.zeros(10_000), T(1.0)
    tracemalloc.start()
    for _ in range(50):
        state += w
        state.sum().backward()
        state.detach_()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5 * state.numpy().nbytes and w.grad.item() == 500_000


@each(
    "script, message",
    [
        ("a = np.zeros(2); a += x", "a = a \\+ x"),
        ("a = np.zeros(2); a[:] = x", "np.zeros_like"),
    ],
)
def test_a_write_into_a_plain_array_is_refused_with_the_cure(script, message):
    with pytest.raises(TypeError, match=message):
        tg.grad(lambda x: exec(script, {"np": np, "x": x}))(np.ones(2))


@each("transform", [tg.grad, tg.vmap, lambda f: tg.grad(lambda x: tg.grad(f)(x).sum())])
@each("make", [np.array, tg.tensor])
def test_a_transform_never_writes_into_its_argument(transform, make):
    def f(x):
        x[...] = x * x
        x *= 2
        return x.sum()

    transform(f)(given := make([[1.0, 2.0]]))
    assert given.tolist() == [[1, 2]]


def test_a_write_through_slices_of_slices_lands_where_numpy_puts_it():
    rng = np.random.default_rng(0)
    items = [0, -1, slice(1, None), slice(None, None, -1), slice(None, -1, 2), slice(3, 0, -2)]
    for _ in range(200):
        expected = np.ones((5, 6, 7))
        x = tg.tensor(expected, requires_grad=True)
        view, part = (base := x * 1), expected
        while part.ndim and part.size and rng.random() < 0.8:
            key = [items[i] for i in rng.integers(len(items), size=rng.integers(part.ndim) + 1)]
            key.insert(rng.integers(len(key) + 1), ...)
            view, part = view[tuple(key)], part[tuple(key)]
            view *= 2
            part *= 2
        assert view.tolist() == part.tolist() and base.tolist() == expected.tolist()
        base.sum().backward()
        assert x.grad.tolist() == expected.tolist()
