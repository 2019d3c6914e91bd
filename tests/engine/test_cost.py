"""Work and memory are linear in the size of the graph."""

import gc
import sys
import weakref

import pytest

import tinygrad_edu as tg


def lines_run(function):
    count = 0

    def trace(frame, event, arg):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    gc.disable()  # a collection would run other libraries' callbacks in between
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
        gc.enable()
    return count


def chain(x):
    for _ in range(len(x)):
        x = x.tanh().T + 1
    return x


def views(x):
    for _ in range(len(x)):
        x = x.T
    return x


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("build", [chain, views, sum, lambda x: tg.stack(x.unbind())])
def test_four_times_the_steps_run_four_times_the_lines(build, create_graph):
    def work(steps):
        x = tg.ones(steps, requires_grad=True)
        return lines_run(lambda: build(x).sum().backward(create_graph=create_graph))

    assert work(120) < 4.1 * work(30)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("pick", [lambda x, t: x[t], lambda x, t: x[[t]], lambda x, t: x[t, [0]]])
def test_a_loop_over_rows_fills_one_buffer(pick, create_graph, meter):
    x = tg.ones(50, 10_000, requires_grad=True)
    rows = [pick(x, t) for t in range(len(x))]
    loss = sum(row.sum() for row in rows)
    with meter() as allocated:
        loss.backward(create_graph=create_graph)
    assert 1 <= allocated.bytes / x.numpy().nbytes < 10  # a buffer for each row would make it 50
    assert x.grad.sum().item() == sum(row.numel() for row in rows)


@pytest.mark.parametrize("retain_graph", [False, True])
def test_the_graph_is_freed_as_backward_goes(retain_graph):
    early = tg.ones(3, requires_grad=True).exp()
    late = early.exp()
    array, alive, loss = weakref.ref(late.detach().numpy()), [], late.sum()
    early.register_hook(lambda grad: alive.append(array() is not None))
    del late
    loss.backward(retain_graph=retain_graph)
    assert alive == [retain_graph]


def test_grad_does_not_walk_the_graph_behind_its_input():
    def work(steps):
        h = chain(tg.ones(steps, requires_grad=True))
        return lines_run(lambda: tg.autograd.grad(h.sum(), h))

    work(2)  # fills the caches
    assert work(100) == work(2)


def test_writes_through_a_shrinking_slice_take_linear_work():
    def work(steps):
        x = tg.ones(steps + 1, requires_grad=True)

        def run():
            h = whole = x * 2
            for _ in range(steps):
                h = h[1:]
                h[0] = 1
            (whole.sum() + h.sum()).backward()

        lines = lines_run(run)
        assert x.grad.tolist() == [2] + [0] * steps
        return lines

    assert work(120) < 4.1 * work(30)


@pytest.mark.parametrize(
    "transform", [lambda f, x: tg.jvp(f, (x,), (x,)), lambda f, x: tg.vmap(f)(x[None])]
)
def test_a_transform_of_an_op_with_many_inputs_takes_linear_work(transform):
    def work(size):
        return lines_run(lambda: transform(lambda x: tg.stack(x.unbind()), tg.ones(size)))

    assert work(120) < 4.1 * work(30)
