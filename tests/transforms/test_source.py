"""The NumPy back end, on traces that are built by hand."""

import itertools
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.engine.copies import Cast, Detach, Keep
from tinygrad_edu.engine.indexing import Index, Put, Scatter
from tinygrad_edu.engine.keys import ARRAY
from tinygrad_edu.engine.op import Op, compute
from tinygrad_edu.engine.traits import Saved
from tinygrad_edu.ops.activations import Sigmoid, Tanh
from tinygrad_edu.ops.arithmetic import Add, Div, Mul, Neg, Pow, Sub
from tinygrad_edu.ops.masking import Where
from tinygrad_edu.ops.random import Draw
from tinygrad_edu.ops.reductions import Sum
from tinygrad_edu.ops.shape import Expand, Permute, Reshape
from tinygrad_edu.transforms.tracing import source as backend
from tinygrad_edu.transforms.tracing.source import numpy_backend, numpy_source
from tinygrad_edu.transforms.tracing.trace import Call, Trace, Variable, numbers_in, simplify


class Builder:
    """Builds a trace, and runs each call as it is added."""

    def __init__(self):
        self.trace, self.values = Trace(), {}

    def variable(self, array, **fields):
        x = Variable(array.shape, array.dtype, **fields)
        self.values[x] = array
        return x

    def input(self, array, name="x"):
        self.trace.inputs.append(self.variable(np.asarray(array), name=name))
        return self.trace.inputs[-1]

    def constant(self, array):
        return self.variable(np.asarray(array), constant=np.array(array))

    def __call__(self, op, *inputs):
        arrays = [self.values[x] for x in inputs]
        with np.errstate(all="ignore"):
            numbers, _ = numbers_in(compute(op, arrays))
            call = Call(op, inputs, [Variable(np.shape(y), np.asarray(y).dtype) for y in numbers])
            self.values.update(zip(call.outputs, call.run(*arrays)))
        self.trace.calls.append(call)
        return call.outputs[0] if len(numbers) == 1 else call.outputs

    def returning(self, *outputs):
        self.trace.outputs = list(outputs)
        return simplify(self.trace)

    def check(self, *outputs):
        """Check the results and the contract of a back end, and return the source."""
        trace = self.returning(*outputs)
        run, source = numpy_backend(trace), numpy_source(trace)
        inputs = [self.values[x].copy() for x in trace.inputs]
        for _ in range(2):  # the second run shows whether a constant has changed
            with np.errstate(all="ignore"):
                results = run(*inputs)
            for found, y in zip(results, outputs, strict=True):
                assert type(found) is np.ndarray
                np.testing.assert_allclose(
                    found, self.values[y], 1e-6, 0, True, source, strict=True
                )
            for a, b in itertools.combinations([*results, *inputs], 2):
                assert not np.shares_memory(a, b), source
            for found in results:
                found[...] = 77
            for found, x in zip(inputs, trace.inputs):
                np.testing.assert_array_equal(found, self.values[x], source)
        return source


class SavesViews(Op, registered=False):
    """Like a fused op, it returns a view of its input, and saves one new array twice."""

    _is_pure = True

    def forward(self, x):
        double = np.asarray(2 * x)
        return Saved(x[...], first=double, second=double)


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def add_random_call(b, values, pick):
    x = pick(values[-3:] if pick([True, True, False]) else values)

    def like(shape):
        fitting = [y for y in values if y.shape in (shape, shape[1:], ())]
        return pick([*fitting, b.constant(-2.0)][::-1])

    keys = [((...,), [])]
    if x.shape:
        ids = b.constant([0, x.shape[0] - 1, 0])
        items = 0, -1, slice(1), slice(None, None, -1), slice(None, None, 2)
        keys = [((item, ...), []) for item in items] + [((..., 0), []), *keys]
        keys += [((ARRAY, ...), [ids]), ((ARRAY, ...), [b(Neg(), b.constant(1))])]
    key, arrays = pick(keys)
    part = b(Index(key), x, *arrays)
    match pick(["put", "put", "put", "index", "index", "scatter", "new", "view", "fused"]):
        case "put":
            return [b(Put(key), x, like(part.shape), *arrays)]
        case "index":
            return [part]
        case "scatter":
            return [b(Scatter(x.shape, [key, (...,)]), like(part.shape), x, *arrays)]
        case "new":
            return [b(pick([Add(), Sub(), Mul()]), x, like(x.shape))]
        case "view":
            order = tuple(reversed(range(len(x.shape))))
            views = [Permute(order), Reshape((-1,)), Expand((2, *x.shape)), Sum(order, False)]
            return [b(pick(views), x)]
    return b(SavesViews(), x)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.integers(1, 25), st.sampled_from([1, 300, 2**14]))
def test_random_traces_with_views_and_writes_equal_their_calls(random, length, small):
    b, square = Builder(), np.arange(16.0).reshape(4, 4)
    values = [b.input(square), b.constant(square % 5), b.constant(np.zeros((4, 4)))]
    values.append(b(Neg(), values[0]))
    for _ in range(length):
        values += add_random_call(b, values, random.choice)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "SMALL", small)  # so that small arrays are deleted too
        b.check(values[-1], *random.choices(values, k=random.randrange(4)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nested_operators_keep_their_order(dtype):
    for outer, inner in itertools.product([Add, Sub, Mul, Div, Pow], repeat=2):
        b = Builder()
        x, y = b.input(np.array([2, 3], dtype)), b.input(np.array([4, 2], dtype))
        c = b.constant(dtype(-3))
        b.check(
            b(outer(), b(inner(), x, y), y),
            b(outer(), c, b(inner(), y, x)),
            b(outer(), b(Neg(), x), b(Sigmoid(), b(inner(), x, c))),
            b(Neg(), b(inner(), c, y)),
            b(outer(), c, c),
        )


def test_constants_and_expressions_keep_their_dtypes():
    b = Builder()
    mask = b.input([True, False])
    odd = np.array([np.inf, -np.inf, np.nan, 0.1, -0.0], np.float32)
    b.check(
        b(Where(), mask, b.constant(np.float32(0.1)), b.constant(np.float32(-np.inf))),
        b(Keep(), mask, mask),
        b(Sum((0,), False), b(Cast(np.uint8), mask)),
        b(Div(), b.constant(np.float32(1)), b.constant(odd)),
        b(Detach(), mask),
        b(Put((0, ...)), mask, b.constant([False])),
        b.constant(np.zeros((0, 3))),
    )


def test_draws_keep_their_order_even_if_unused():
    b, drawn = Builder(), []

    def draw(number):
        return b(Draw(lambda stream, shape: drawn.append(number) or np.ones(shape), (2,), None))

    first, _, third = draw(1), draw(2), draw(3)
    run = numpy_backend(b.returning(b(Sub(), third, first)))
    drawn.clear()
    run()
    assert drawn == [1, 2, 3]


def test_any_text_can_name_an_input():
    b = Builder()
    names = ["", "", "np", "v1", "class", "名", "x):\n boom(", "f", "x", "x", "x_2", "SavesViews"]
    total = b.constant(np.arange(20.0))
    for i, name in enumerate(names):
        total = b(Sub(), b.input(np.full(20, 2.0**i), name), total)
    b.check(*b(SavesViews(), total))


def test_a_small_program_has_no_del():
    b = Builder()
    y = b(Tanh(), b(Mul(), b.input([1.0, 2.0]), b.constant(3.0)))
    assert b.check(b(Mul(), y, y)).splitlines()[2:] == [
        "def f(x):",
        "    v1 = np.tanh(x * 3.0)",
        "    v2 = v1 * v1",
        "    return (v2,)",
    ]


def test_a_sum_that_is_used_late_does_not_keep_its_input():
    b, x = Builder(), np.ones((128, 128))
    u, sums = b.input(x), []
    for _ in range(30):
        u = b(Tanh(), u)
        sums.append(b(Sum((0, 1), False), u))
    total = sums.pop()
    for term in sums:
        total = b(Add(), total, term)
    assert peak_bytes(numpy_backend(b.returning(total)), x) < 2.2 * x.nbytes


def test_a_buffer_is_filled_in_place_while_its_rows_are_live():
    b = Builder()
    h, rows = b.input(np.ones((20, 3)), "h"), []
    for t in range(1, 20):
        rows.append(b(Index((t - 1, ...)), h))
        h = b(Put((t, ...)), h, b(Tanh(), rows[-1]))
    source = b.check(h, *rows)
    assert source.count("np.array(") == 1 and "v2[19] = " in source


# Through `program`, compared with eager mode.


def replay_peak(f, *arguments):
    program = tg.program(f)
    for _ in range(3):
        found = program(*arguments)
    np.testing.assert_allclose(found, f(*arguments), 1e-5, 1e-6)
    return peak_bytes(program, *arguments)


@pytest.mark.parametrize(("size", "steps"), [(256, 100), (64, 1000)])
def test_a_long_loop_needs_no_more_memory_than_in_eager_mode(size, steps):
    def f(u):
        for _ in range(steps):
            u = u + 0.1 * u.sin()
        return u

    u = tg.randn(size, size)
    assert replay_peak(f, u) < 1.2 * peak_bytes(f, u)


def fill(w, x):
    b = tg.zeros(x.shape)
    for i in range(len(x)):
        b[i] = x[i] * w
    return b


def recur(w, x):
    h = tg.zeros(x.shape)
    for t in range(1, len(x)):
        h[t] = (h[t - 1] * w + x[t]).tanh()
    return h


def recur_through_a_fused_op(w, x):
    h = x * w
    for t in range(1, len(x)):
        h[t] = tg.nn.functional.layer_norm(h[t - 1] + x[t], w.shape, w)
    return h


@pytest.mark.parametrize("f", [fill, recur, recur_through_a_fused_op])
@pytest.mark.parametrize("differentiates", [False, True])
def test_filling_a_buffer_is_linear(f, differentiates):
    g = tg.grad(lambda w, x: f(w, x).square().mean()) if differentiates else f
    w, x = tg.rand(512), tg.randn(100, 512)
    assert replay_peak(g, w, x) < 1.2 * peak_bytes(g, w, x)

    def lines_that_allocate_a_buffer(rows):
        source, count = tg.program(g).source(w, x[:rows]), 0

        def at_each_line(frame, event, argument):
            nonlocal count, before
            count += tracemalloc.get_traced_memory()[1] - before >= rows * 512 * 4
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            return at_each_line

        exec(source, source.names)
        function, before, outer = list(source.names.values())[-1], 0, sys.gettrace()
        tracemalloc.start()
        sys.settrace(at_each_line)
        try:
            function(*source.inputs)
        finally:
            sys.settrace(outer)
            tracemalloc.stop()
        return count

    assert 1 <= lines_that_allocate_a_buffer(100) <= lines_that_allocate_a_buffer(50)


def test_checkpointing_saves_memory_in_a_replay_too():
    def block(u):
        for _ in range(8):
            u = u.sin()
        return u

    def loss(u):
        for _ in range(8):
            u = tg.checkpoint(block)(u)
        return u.sum()

    u = tg.randn(128, 128)
    assert replay_peak(tg.grad(loss), u) < 1.2 * peak_bytes(tg.grad(loss), u)
