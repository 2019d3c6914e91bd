"""NumPy's functions on tensors: NumPy's values, and gradients by central differences."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.numpy_functions import INSPECTORS, NUMPY_FUNCTIONS
from tinygrad_edu.ops.registry import UFUNCS

from .helpers import T, assert_close

REDUCE = ["x", "x, 1", "x, axis=-1, keepdims=True", "x, keepdims=True", "x[0, 0, 0]"]
REDUCE_MANY = [*REDUCE, "x, (0, 2)", "x, ()"]
# For each function, arguments to call it with. x is (2, 3, 4), m is x[0] and v is m[0].
CALLS = {
    **dict.fromkeys([np.sum, np.mean, np.prod, np.max, np.amax, np.min, np.amin], REDUCE_MANY),
    **dict.fromkeys([np.argmax, np.argmin], REDUCE),
    **dict.fromkeys([np.any, np.all], ["x", "x > 1, 1", "x > 1, (0, 2), keepdims=True"]),
    **dict.fromkeys([np.var, np.std], [*REDUCE_MANY, "x, 1, ddof=1"]),
    **dict.fromkeys([np.tril, np.triu], ["m", "x, 1", "m, k=-1"]),
    **dict.fromkeys([np.zeros_like, np.ones_like, np.empty_like], ["x", "x, dtype=int"]),
    np.full_like: ["x, 2.5", "x, 2.5, int"],
    np.linalg.norm: ["x", "v, 1", "v, np.inf", "m, 'fro'", "x, 3, 1, True", "x, axis=(0, 2)"],
    np.cumsum: ["x", "x, 1", "x, axis=-1", "v[0]"],
    np.trace: ["m", "x, 1"],
    np.dot: ["v, v", "m, v", "v, m.T", "x, m.T", "m.T, x", "2, x", "v[0], v", "[1, 2, 3], m"],
    np.outer: ["v, m", "v, [1, 2]"],
    np.einsum: ["'ijk,jk->ki', x, m", "'...k,k', x, v", "'ii', m[:, :3]", "'i,i', v, np.ones(4)"],
    np.where: ["x > 1, x, v", "x > 1, 0, x", "[1, 0, 0, 2], m, -1.0", "v, v, 0"],
    np.clip: ["x, 0.8, 1.2", "x, None, 1", "x, v + 0.001, 1.4", "np.ones(4), v, None"],
    np.round: ["x", "x, 1", "x * 100, -1", "(x > 1) * 15, -1"],
    np.diag: ["v", "v, -1", "m", "m, k=1"],
    np.copy: ["x"],
    np.astype: ["x, np.float64", "x, int"],
    np.reshape: ["x, (4, -1)", "x.T, -1"],
    np.ravel: ["x.T", "v[0]"],
    np.squeeze: ["x[:1, :1]", "x[:1, :1], 1"],
    np.expand_dims: ["x, -1", "x, (0, 2)"],
    np.transpose: ["x", "x, (1, -1, 0)"],
    np.swapaxes: ["x, 0, -1"],
    np.moveaxis: ["x, 0, -1", "x, [0, 1], [2, 0]"],
    np.broadcast_to: ["v, (2, 4)", "v[0], 3"],
    np.flip: ["x", "x, 1", "x, (0, -1)", "x, ()"],
    np.concatenate: ["[x, x]", "(m, np.ones((3, 1))), -1", "[x, v], None", "[v, [1]]", "x"],
    np.stack: ["[m, x[1]]", "[v, np.ones(4)], axis=-1"],
    np.split: ["x, 2", "x, [1, 3, 9], -1", "v, [3, 1]"],
    np.take: ["x, [5, 5, 0]", "x, [[2], [0]], axis=1", "v, 1", "v, [9], mode='wrap'"],
    np.take_along_axis: ["x, np.argsort(x), -1", "m, indices=(m > 1) * 1, axis=0"],
    np.repeat: ["x, 2", "x, [2, 0, 1], axis=1"],
    np.tile: ["v, 2", "m, (2, 1, 2)"],
    np.roll: ["x, 1", "x, (1, -1), (1, 2)"],
    np.diagonal: ["m", "x, 1, axis1=1, axis2=2"],
}
BITWISE = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert
for ufunc in UFUNCS:
    if ufunc in BITWISE:
        CALLS[ufunc] = [", ".join(["x > 1", "v < 1"][: ufunc.nin])]
    elif ufunc in (np.arcsin, np.arccos, np.arctanh):
        CALLS[ufunc] = ["x - 1", "v[0] - 1"]
    elif ufunc is np.matmul:
        CALLS[ufunc] = ["x, m.T", "np.ones(3), x"]
    else:
        CALLS[ufunc] = ["x", "v[0]"] if ufunc.nin == 1 else ["x, v", "1.1, m", "v[0], np.ones(2)"]


WITH_LIKE = {
    np.zeros: [2],
    np.ones: [2],
    np.empty: [0],
    np.full: [2, 5.0],
    np.eye: [2],
    np.arange: [2],
}


@pytest.mark.parametrize("make", WITH_LIKE)
def test_like_makes_a_tensor(make):
    made = make(*WITH_LIKE[make], like=tg.ones(1))
    assert isinstance(made, tg.Tensor) and made.tolist() == make(*WITH_LIKE[make]).tolist()


def test_every_entry_of_the_tables_has_calls():
    assert set(CALLS) == {*NUMPY_FUNCTIONS, *UFUNCS} - {*WITH_LIKE, np.shape, np.ndim, np.size}


@pytest.mark.parametrize(
    "function, arguments",
    [pytest.param(f, a, id=f"{f.__name__}({a})") for f, calls in CALLS.items() for a in calls],
)
def test_value_and_gradient(function, arguments):
    def call(x):
        names = {"np": np, "f": function, "x": x, "m": x[0], "v": x[0, 0]}
        result = eval(f"f({arguments})", names)
        return result if isinstance(result, list) else [result]

    rng = np.random.default_rng(0)
    array, nudge = rng.uniform(0.4, 1.5, (2, 3, 4)), rng.normal(size=(2, 3, 4)) * 1e-6
    x = T(array)
    results = zip(call(x), call(array), call(array + nudge), call(array - nudge), strict=True)
    for ours, expected, above, below in results:
        assert isinstance(ours, tg.Tensor)
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        if function is np.empty_like:
            continue
        assert_close(ours, expected, rtol=1e-7)
        seed, slope = rng.normal(size=ours.shape), 0
        if ours.requires_grad:
            slope = np.sum(tg.autograd.grad(ours, x, seed, retain_graph=True)[0].numpy() * nudge)
        assert_close(slope, np.sum(seed * (1.0 * above - below)) / 2, atol=1e-13)


@pytest.mark.parametrize("name", ["expm1", "sinh", "cosh", "tan", "arctan", "log2", "exp2"])
def test_float32_is_accurate_far_from_1(torch, name):
    values = [-100.0, -20.0, -1e-6, 0.0, 1e-6, 20.0, 89.0]
    x, theirs = T(values), torch.tensor(values, dtype=torch.float64, requires_grad=True)
    y, expected = getattr(np, name)(x), getattr(torch, name)(theirs)
    y.backward(tg.ones(7))
    expected.sum().backward()
    assert_close(y, expected.float(), atol=1e-37)
    assert_close(x.grad, theirs.grad.float(), atol=1e-37)


UNSUPPORTED = [
    (np.sort, "sort"),
    (np.cbrt, "cbrt"),
    (np.linalg.inv, "inv"),
    (np.add.reduce, "add.reduce"),
    (lambda x: np.vstack([x, x]), "vstack"),
    (lambda x: np.sum(x, where=np.eye(2) > 0), "sum with where="),
    (lambda x: np.exp(x, out=np.zeros((2, 2))), "exp with out="),
    (lambda x: np.take(x, [0], out=np.zeros(1)), "take with out="),
    (lambda x: np.reshape(x, 4, order="F"), "reshape with order="),
    (lambda x: np.average(np.eye(2), weights=x), "average with weights="),
    (np.asarray, "array"),
    (lambda x: np.array([x[0, 0], x[1, 1]]), "array"),
]


@pytest.mark.parametrize("call, name", UNSUPPORTED)
def test_an_unsupported_call_raises_unless_no_gradient_is_lost(call, name):
    x = T([[2.0, 1.0], [3.0, 5.0]], tg.float64)
    with pytest.raises(TypeError, match=f"NumPy.* {name}"):
        call(x)
    for result in call(x.detach()), tg.no_grad(call)(x):
        assert not isinstance(result, tg.Tensor)
        assert_close(result, call(x.numpy()))


def test_a_matrix_norm_is_not_mistaken_for_a_vector_norm():
    with pytest.raises(NotImplementedError, match="norm"):
        np.linalg.norm(tg.eye(2, requires_grad=True), 2)


@pytest.mark.parametrize("function", sorted(INSPECTORS, key=lambda f: f.__name__))
def test_numpy_answers_questions_that_carry_no_gradient(function):
    x = T([2.0, 0.0, 1.0])
    count = 2 if function in (np.allclose, np.isclose, np.array_equal, np.shares_memory) else 1
    np.testing.assert_equal(function(*[x] * count), function(*[x.numpy()] * count))


@pytest.mark.parametrize("copy", [np.copy, np.array, lambda x: np.astype(x, x.dtype)])
def test_copies_are_copies(copy):
    x = tg.ones(2)
    copy(x)[0] = 5
    assert x.tolist() == [1, 1]
