"""NumPy's functions on tensors: NumPy's values, and gradients by central differences."""

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from numpy.testing import assert_allclose
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu.engine.registry import UFUNCS
from tinygrad_edu.numpy_api.protocols import NUMPY_FUNCTIONS
from tinygrad_edu.numpy_api.queries import VALUE_QUERIES
from tinygrad_edu.transforms.batching import BatchInterpreter

from .helpers import T, assert_close
from .numpy_calls import CALLS, QUESTIONS, results

# NumPy 2.6 warns about three of the calls. They still work there, so they are still compared.
pytestmark = pytest.mark.filterwarnings(
    "ignore:numpy.dot received arrays with:DeprecationWarning",
    "ignore:numpy.fix is deprecated:DeprecationWarning",
    "ignore:np.append converted Python numeric scalars:FutureWarning",
)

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
    facts = np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj
    others = np.nonzero, np.flatnonzero, np.argwhere, np.shares_memory, np.linalg.eig
    assert {*NUMPY_FUNCTIONS, *UFUNCS} - {*CALLS, *QUESTIONS} == {*WITH_LIKE, *facts, *others}


def each_call(table):
    found = [(f, a) for f, calls in table.items() for a in calls]
    ids = [f"{f.__name__}({a})" for f, a in found]
    return pytest.mark.parametrize("function, arguments", found, ids=ids)


@each_call(CALLS)
def test_value_and_gradient(function, arguments):
    def call(x):
        return results(function, arguments, x)

    rng = np.random.default_rng(0)
    array, nudge = rng.uniform(0.4, 1.5, (2, 3, 4)), rng.normal(size=(2, 3, 4)) * 1e-6
    x = T(array)
    found = zip(call(x), call(array), call(array + nudge), call(array - nudge), strict=True)
    for ours, expected, above, below in found:
        assert isinstance(ours, tg.Tensor)
        assert ours.shape == expected.shape
        if "ids" in arguments and ours.dtype == np.float32:  # PyTorch's float for integers
            assert_close(ours, expected, atol=1e-6)
            continue
        assert ours.dtype == expected.dtype
        if function is np.empty_like:
            continue
        assert_close(ours, expected, rtol=1e-7, atol=1e-14)
        seed, slope = rng.normal(size=ours.shape), 0
        if ours.requires_grad:
            slope = np.sum(tg.autograd.grad(ours, x, seed, retain_graph=True)[0].numpy() * nudge)
        assert_close(slope, np.sum(seed * (1.0 * above - below)) / 2, atol=1e-13)


@each_call(CALLS | QUESTIONS)
def test_on_arrays_under_vmap_it_is_numpy_and_no_loop(function, arguments, monkeypatch):
    monkeypatch.delattr(BatchInterpreter, "_loop")
    batch = np.random.default_rng(1).uniform(0.4, 1.5, (2, 2, 3, 4)).astype(np.float32)
    found = tg.vmap(lambda x: results(function, arguments, x))(batch)
    for ours, *rows in zip(found, *(results(function, arguments, x) for x in batch), strict=True):
        expected = np.stack(rows) if function is not np.empty_like else np.zeros_like(rows)
        assert_allclose(ours, expected, 2e-5, 2e-6, strict=True)


@each_call(CALLS)
def test_a_result_is_a_view_where_numpys_is(function, arguments):
    def shared(x):
        outputs = results(function, arguments, x)
        return [float(np.shares_memory(x, y)) for y in outputs if y.ndim]

    array = np.random.default_rng(0).uniform(0.4, 1.5, (2, 3, 4))
    if function is not np.diagonal and function is not np.diag:  # ours are views with no memory
        assert tg.vjp(shared, array)[0] == shared(array)


@pytest.mark.parametrize(
    "code",
    [
        "y = x.T.copy(); y.ravel()[1] = 5", "y = x * 1; y.flatten()[0] = 5", "y = x.astype('f4')",
        "y = x * 1; y.sort(0)", "y = x * 1; y.partition(1)", "y = x.compress([0, 1], 0)",
        "y = x.conj().real + x.imag", "y = x.cumprod(1)", "y = x.ravel('F') + x.flatten('F')",
        "y = x.take(x.argsort(None))", "y = x.trace(1)",
        "y = x * 1; np.fliplr(y)[0] *= x[1]", "y = x * 1; np.hsplit(y, 3)[1][:] = 0",
        "y = x * 1; np.diagonal(y).copy()[0] = 0", "y = x[0, np.int64(x[1] > 2)]",
        "y = x * np.sort(x[0]).searchsorted(2.5)", "y = x[np.where(x > 2)]",
        "y = x.take(np.flatnonzero(x > 2)) * len(np.argwhere(x))",
    ],
)  # fmt: skip
def test_an_arrays_methods_and_writes(code):
    def f(x):
        exec(code, names := {"np": np, "x": x})
        return names["y"]

    x, step = np.array([[3.0, 1.0, 2.2], [0.5, 4.0, 1.5]]), np.arange(6).reshape(2, 3) * 1e-2
    value, slope = tg.jvp(f, (x,), (step,))
    assert_allclose(value, f(x), strict=True)
    assert_allclose(slope, (f(x + step) - f(x - step)) / 2, 1e-3, 1e-6)


@pytest.mark.parametrize("n", range(4))
def test_the_gamma_function_is_accurate_at_every_order(n):
    x = np.array([-20.3, -3.999, -0.4, 1e-8, 0.3, 1.0, 7.0, 300.0, 1e9])
    f = special.gammaln
    for _ in range(n + 1):
        f = tg.grad(lambda x, f=f: np.sum(f(x)))
    assert_allclose(f(x), special.polygamma(n, x), 1e-11)


@pytest.mark.parametrize(
    "f", [special.gamma, special.gammaln, special.psi, special.log_expit, special.ndtr]
)
def test_special_values_are_scipys(f):
    x = np.array(
        [-np.inf if f is special.log_expit else -3, -800, -30, 0, 200, 1e308, np.inf, np.nan]
    )
    expected = f(x)
    if f is special.gamma:
        expected[x < 0] = np.nan  # at these poles, SciPy before 1.15 gives ∞
    assert_allclose(f(T(x)).numpy(), expected, 1e-12)


def test_sinc_is_smooth_at_0():
    assert tg.grad(np.sinc)(0.0) == 0
    assert_allclose([tg.hessian(np.sinc)(x) for x in (0.0, 1e-9)], -(np.pi**2) / 3)


@pytest.mark.parametrize("transform", [tg.grad, tg.vmap])
@pytest.mark.parametrize(
    "f, cure",
    [
        (scipy.stats.norm.logpdf, "scipy.stats.*tinygrad_edu.distributions"),
        (lambda x: scipy.stats.gamma.logpdf(1.0, x), "tinygrad_edu.distributions"),
        (lambda x: scipy.stats.multivariate_normal.logpdf([0, 0], x), "tinygrad_edu.distributions"),
        (lambda x: scipy.linalg.cholesky(np.diag(x)), "np.linalg"),
        (special.logsumexp, "logsumexp"),
    ],
)
def test_where_scipy_cannot_follow_the_error_says_what_can(transform, f, cure):
    with pytest.raises(TypeError, match=cure):
        transform(f)(np.ones(2) if transform is tg.grad else np.ones((3, 2)))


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
    (np.unwrap, "unwrap"),
    (np.cbrt, "cbrt"),
    (np.linalg.cond, "cond"),
    (np.add.reduce, "add.reduce"),
    (lambda x: np.block([x, x]), "block"),
    (lambda x: np.pad(x, 1, "mean"), "pad in this form"),
    (lambda x: np.exp(x, out=np.zeros((2, 2))), "exp with out="),
    (lambda x: np.take(x, [0], out=np.zeros(1)), "take with out="),
    (lambda x: np.reshape(x, 4, order="A"), "reshape with order="),
    (lambda x: np.cov(np.eye(2), y=x), "cov with y="),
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


@each_call(QUESTIONS)
def test_numpy_answers_questions_that_carry_no_gradient(function, arguments):
    array = np.random.default_rng(0).uniform(0.4, 1.5, (2, 3, 4))
    (ours,), (expected,) = (results(function, arguments, x) for x in (T(array), array))
    assert function in VALUE_QUERIES and type(ours) is type(expected)
    np.testing.assert_equal(ours, expected)


@pytest.mark.parametrize("function", [np.nonzero, np.flatnonzero, np.argwhere, np.where])
def test_vmap_refuses_an_answer_whose_shape_varies(function):
    with pytest.raises(RuntimeError, match="depends on the values"):
        tg.vmap(function)(np.eye(2))


@pytest.mark.parametrize("copy", [np.copy, np.array, lambda x: np.astype(x, x.dtype)])
def test_copies_are_copies(copy):
    x = tg.ones(2)
    copy(x)[0] = 5
    assert x.tolist() == [1, 1]
