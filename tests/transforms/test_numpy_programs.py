"""To follow a value never changes what the code computes."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, note, seed, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.engine.helpers import T

# In a line, {a} and {b} stand for any earlier values. Every value is 3 × 3, so all lines combine.
NEW = """
    {a} + {b}[0]; {a} * {b}; {a} / (1 + {b} ** 2); {a} @ {b}; -{a}; np.tanh({a}); abs({a}) ** 1.5
    {a} * {b}.std(); {a} + {b}.var(1); {a} - {b}.mean(0, keepdims=True); {a} * {b}.max(1)[0]
    {a} + {b}.min(); {a}.repeat(2)[::2].reshape(3, 3); {a}.cumsum().reshape(3, -1); {a}.copy()
    {a} / {a}.size; {a}.clip(-0.5, 0.6); {a}.dot({b}); {a} + {b}.trace(); {a}.flatten().reshape(3,3)
    np.stack([{a}, {b}])[1, :, [2, 0, 1]]; {a}[{b}.argmax(0)]; {a}.astype(singles.dtype); {a} * ints
    {a} - [0.1, 1700000001.0 - 1.7e9, 0.3]; {a} * np.float64(0.1); {a} * singles; {a} * s
    {a} + (s * 3 - 1); {a} * np.sin(s); np.where({a} > 0, {b}, 0.1); np.where({a} > 0, 1, 0.1) * {b}
    {a} * ({b} > 0).mean(); {a} + ({b} > 0).sum() / 7; np.concatenate([{a}, singles])[1:4]
    np.zeros_like({a}); {a} + {b}[1, 2]; np.maximum({a}, singles); {a}.take([2, 2, 0], axis=1)
    {a}.T; {a}.transpose(1, 0); {a}[::-1]; np.flip({a}); {a}.ravel().reshape(3, 3); {a}
    {a}.T.reshape(9).reshape(3, 3); {a}.swapaxes(0, 1); {a}[None].squeeze()
"""
WRITE = """
    {a} += {b}; {a} *= 0.5; {a}[0] = {b}[1] * 2; {a}[:, 1:] -= {b}[:, :2].copy(); {a}[1, 2] = s
    {a}[{b} > 0.1] = 0.25; {a}[[2, 0]] = np.sin({b}[0]); {a}[0][1] = {b}.sum(); {a}.T[0] = 0.1
    t = {a}[0, 0]; t += 1; s *= 1.5; {a}[1] += {b}[2, 2]; {a}.fill(s)
"""


def lines(text):
    parts = (
        part for row in text.replace("; t +=", "\0t +=").split("\n") for part in row.split(";")
    )
    return st.sampled_from([part.strip().replace("\0", "; ") for part in parts if part.strip()])


@st.composite
def programs(draw):
    code, count = [], 2
    for _ in range(draw(st.integers(1, 7))):
        kind, earlier = draw(st.sampled_from([NEW, NEW, WRITE])), st.integers(0, count - 1)
        line = draw(lines(kind)).format(a=f"v{draw(earlier)}", b=f"v{draw(earlier)}")
        code.append(line if kind is WRITE else f"v{count} = {line}")
        count += kind is NEW
    return "\n".join(code), count


@seed(0)
@settings(max_examples=400, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(programs(), st.sampled_from([np.float32, np.float64]))
def test_a_random_program_keeps_its_values_and_dtypes(program, narrow):
    code, count = program
    note(code)
    random = np.random.default_rng(0)
    constants = {"np": np, "ints": np.arange(3), "singles": random.random((3, 3), narrow)}
    arguments = random.normal(size=(3, 3)), random.standard_normal((3, 3), narrow), 0.7

    def values(v0, v1, s):
        exec(code, names := constants | {"v0": v0, "v1": v1, "s": s})
        return [names[f"v{i}"] for i in range(count)]

    def total(*given):
        return sum(np.sum(np.sin(value)) for value in values(*given))

    def fresh():
        return arguments[0].copy(), arguments[1].copy(), arguments[2]

    for ours, expected in zip(tg.vjp(values, *arguments)[0], values(*fresh())):
        assert_allclose(ours, expected, 1e-5, 1e-6, strict=True)
    value, (gradient, _, _) = tg.value_and_grad(total, (0, 1, 2))(*arguments)
    assert value == pytest.approx(total(*fresh()), 1e-5, 1e-5)
    if narrow is np.float64:
        nudge = random.normal(size=(3, 3)) * 1e-7
        above, below = (total(arguments[0] + step, *fresh()[1:]) for step in (nudge, -nudge))
        assert np.sum(gradient * nudge) == pytest.approx((above - below) / 2, 1e-4, 1e-13)


X = np.array([1.0, 2.0, 4.0])


def test_a_spelling_with_two_meanings_follows_the_argument():
    assert tg.value_and_grad(lambda x: x.std())(X)[0] == X.std()
    assert tg.value_and_grad(lambda x: x.std())(tg.tensor(X))[0] == pytest.approx(X.std(ddof=1))


@pytest.mark.parametrize(
    "f, meaning",
    [
        (lambda x: x.detach().std(), X.std()),
        (lambda x: x.sum(dim=0), 7),
        (lambda x: x.relu().std(), X.std(ddof=1)),
        (lambda x: (x * tg.ones(3)).std(), X.std(ddof=1)),
    ],
)
def test_which_results_are_ordinary_tensors(f, meaning):
    assert tg.value_and_grad(f)(X)[0] == pytest.approx(meaning)


@pytest.mark.parametrize("name", ["view", "data", "flat", "put", "tobytes", "resize"])
def test_what_cannot_be_followed_raises(name):
    with pytest.raises(TypeError, match=f"{name} cannot be traced.*pass a Tensor"):
        tg.grad(lambda x: getattr(x, name))(X)


def test_a_python_float_is_double_and_weak():
    assert tg.grad(lambda x: (x - 1700000001.0) ** 2 + x)(1700000003.0) == 5
    for other in (np.ones(2, "f"), tg.ones(()), tg.ones(2).long()):
        assert tg.vjp(lambda x, other=other: (2 * x) * other, 0.1)[0].dtype == np.float32


def test_a_scalar_is_no_view():
    def f(x):
        s = x[0]
        s += x[1]
        return s * x[0]

    value, gradient = tg.value_and_grad(f)(X)
    assert (value, gradient.tolist()) == (3, [4, 1, 0])


def test_a_constant_in_a_loop_is_copied_once_while_it_stays_the_same():
    matrix, x = np.eye(300), T(np.ones(300))
    nodes = []
    for step in range(4):
        matrix[0, 0] = 1 + step // 2
        nodes.append((x := matrix.T @ x).grad_fn)
    copies = [node.inputs[0] for node in nodes]
    assert copies[0] is copies[1] is not copies[2] is copies[3]
    assert [kept[0, 0] for kept in copies] == [1, 1, 2, 2]


@pytest.mark.parametrize("make", [np.array, tg.tensor])
def test_a_list_never_passes_through_float32(make):
    at = make(np.array([1700000001.0, 2.0]))
    assert tg.grad(lambda p: np.sum((p - [1700000001.0, 2.0]) ** 2))(at).tolist() == [0, 0]
