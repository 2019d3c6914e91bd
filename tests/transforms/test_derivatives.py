import collections
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.engine.helpers import T
from tinygrad_edu import grad, hessian, hvp, jacobian, jvp, nn, value_and_grad, vjp
from tinygrad_edu.nn import functional as F

X, V = np.array([0.5, -1.2, 2.0]), np.array([1.0, 0.1, -3.0])
A = np.arange(6.0).reshape(2, 3) / 5


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def layer(x):
    return np.tanh(A @ x)


def layer_jacobian(x):
    return (1 - layer(x) ** 2)[:, None] * A


def forward_slope(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


def reverse_slope(f):
    return lambda x: vjp(f, x)[1](1.0)[0]


SLOPES = [grad, jacobian, forward_slope, reverse_slope]


# SciPy 1.18 itself calls this function, which NumPy 2.6 deprecates.
@pytest.mark.filterwarnings("ignore:numpy.isfortran is deprecated:DeprecationWarning:scipy")
def test_rosenbrock_has_scipys_derivatives_and_scipy_solves_it():
    optimize = pytest.importorskip("scipy.optimize")
    assert_allclose(grad(rosenbrock)(X), optimize.rosen_der(X))
    assert_allclose(hessian(rosenbrock)(X), optimize.rosen_hess(X))
    assert_allclose(hvp(rosenbrock, (X,), (V,)), optimize.rosen_hess_prod(X, V))
    for options in (
        {"method": "trust-exact", "hess": hessian(rosenbrock)},
        {"method": "trust-ncg", "hessp": lambda x, v: hvp(rosenbrock, (x,), (v,))},
    ):
        found = optimize.minimize(value_and_grad(rosenbrock), X, jac=True, tol=1e-9, **options)
        assert_allclose(found.x, 1, rtol=1e-7)


def test_jacobian_and_its_two_products():
    J = layer_jacobian(X)
    assert_allclose(jacobian(layer)(X), J)
    assert_allclose(jvp(layer, (X,), (V,)), (layer(X), J @ V))
    out, pullback = vjp(layer, X)
    assert_allclose(out, layer(X))
    out[:] = 0  # the caller's own copy: tanh's rule still needs the original
    for u in np.eye(2):
        assert_allclose(pullback(u), [u @ J])


def test_shapes_are_the_outputs_and_then_the_inputs():
    expected = np.einsum("jk,il->jilk", np.eye(3), np.eye(2))
    assert_allclose(jacobian(np.transpose)(A), expected, strict=True)
    assert hessian(layer)(X).shape == (2, 3, 3)
    assert jacobian(lambda x: x[:0])(X).shape == (0, 3)


@pytest.mark.parametrize("inner", SLOPES)
@pytest.mark.parametrize("outer", SLOPES)
def test_nesting_confuses_no_variables(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(x))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6
    assert outer(lambda x: inner(lambda y: x * y * y)(x))(3.0) == 12
    assert outer(lambda x: x * inner(lambda y: x)(x))(3.0) == 0
    assert outer(inner(lambda x: 3 * x))(1.0) == 0
    with tg.no_grad():
        third = outer(inner(outer(np.sin)))(1.0)
    assert type(third) is np.ndarray and third == pytest.approx(-math.cos(1))


def test_a_tensor_that_is_an_argument_twice_and_closed_over():
    w = T(3.0)
    by_x, by_y = grad(lambda x, y: x * y**2 * w, (0, 1))(w, w)
    assert (by_x.item(), by_y.item()) == (27, 54)
    by_x.backward()  # it is w³
    assert w.grad.item() == 27


@pytest.mark.parametrize("slope", SLOPES)
def test_results_are_arrays_unless_something_requires_a_gradient(slope):
    w = T(2.0)
    for x in (3.0, np.array(3.0), tg.tensor(3.0)):
        assert type(slope(lambda x: x * x)(x)) is np.ndarray
    for result, expected in ((slope(lambda x: x**3)(w), 12), (slope(lambda x: w * w * x)(3.0), 4)):
        assert tg.autograd.grad(result, w)[0].item() == expected
    with tg.no_grad():
        result = slope(lambda x: w * x * x)(w)
    assert type(result) is np.ndarray and result == 8


def test_a_vector_that_requires_a_gradient_gets_one():
    v, u = T(V), T(V[:2])
    jvp(layer, (X,), (v,))[1].sum().backward()
    vjp(layer, X)[1](u)[0].sum().backward()
    assert_allclose(v.grad.numpy(), layer_jacobian(X).sum(0))
    assert_allclose(u.grad.numpy(), layer_jacobian(X).sum(1))


@pytest.mark.parametrize("slope", [*SLOPES, hessian])
def test_no_grad_no_hook_and_no_graph_is_touched(slope):
    w, seen, plain = T(2.0), [], tg.tensor(1.0)
    h = w * w
    h.retain_grad(), h.register_hook(seen.append)
    slope(lambda x: x * x * h)(h), slope(lambda x: x * h)(plain), slope(lambda x: h)(h)
    assert w.grad is None and h.grad is None and not seen and not plain.requires_grad
    h.backward()
    assert w.grad.item() == 4


def test_a_function_may_write_to_its_argument():
    def f(x):
        x[0] = 0
        x *= 2
        return np.sum(x * x)

    given = X.copy()
    assert_allclose(grad(f)(given), 8 * X * [0, 1, 1])
    assert_allclose(given, X)


@pytest.mark.parametrize("f", [lambda x: 0, lambda x: 2.5, lambda x: x.detach().sum(), np.argmax])
def test_what_ignores_its_input_has_a_derivative_of_zero(f):
    for found in (grad(f)(X), jacobian(f)(X), hvp(f, (X,), (V,))):
        assert_allclose(found, np.zeros(3), strict=True)
    assert jvp(f, (X,), (V,))[1] == 0
    assert_allclose(hessian(f)(X), np.zeros((3, 3)), strict=True)


def test_python_floats_are_double_and_arrays_keep_their_dtype():
    for slope in SLOPES:
        assert slope(np.exp)(1.0).dtype == np.float64
        assert slope(np.exp)(np.float64(1)) == np.exp(1.0)
    assert grad(lambda x: np.sum(x * X))(V.astype("f")).dtype == np.float32
    assert jvp(lambda x: x, (np.float64(1),), (0.1,))[1] == np.float64(0.1)


def test_trees_argnums_and_keywords():
    Pair = collections.namedtuple("Pair", "w b")

    def f(label, tree, y, *, scale):
        return scale * tree["pair"].w * y + tree["pair"].b ** 2

    tree = {"pair": Pair(2.0, 3.0), "unused": [1.0]}
    by_y, by_tree = grad(f, (-1, 1))("text", tree, 5.0, scale=10)
    assert by_y == 20 and by_tree == {"pair": (50, 6), "unused": [0]} and by_tree["pair"].b == 6
    assert jacobian(lambda x, y: {"z": x * y}, (0, 1))(2.0, 3.0) == {"z": (3, 2)}
    assert hessian(lambda x, y: x * x * y, (0, 1))(2.0, 3.0) == ((6, 4), (4, 0))
    assert hvp(lambda x, y: x * x * y, (2.0, 3.0), (1.0, 10.0)) == (46, 4)
    both = jvp(lambda d: [d["a"] * d["b"], d["a"]], [{"a": 2.0, "b": 3.0}], [{"b": 1.0, "a": 0.0}])
    assert both == ([6, 2], [2, 0])


def test_forward_mode_through_fused_ops_matches_finite_differences():
    lstm, block = nn.LSTM(4, 4).double(), nn.TransformerEncoderLayer(4, 2, 8, 0.0).double()

    def f(x):
        return F.cross_entropy(block(lstm(x)[0]), tg.tensor([0, 3, 1]), reduction="none")

    x, v = tg.randn(2, 3, 4, dtype=tg.float64)
    expected = (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6
    assert_allclose(jvp(f, (x,), (v,))[1].numpy(), expected.numpy(), rtol=1e-6)


@pytest.mark.parametrize("leak", [float, math.sin, np.asarray, tg.tensor, lambda x: x.item()])
@pytest.mark.parametrize("slope", SLOPES)
def test_a_value_cannot_slip_out_of_the_graph(slope, leak):
    with pytest.raises(TypeError, match="cut it off the graph"):
        slope(lambda x: x * leak(x))(1.0)
    with pytest.warns(UserWarning, match="off the graph"):
        assert float(T(1.0)) == 1  # outside, it is allowed again
    assert slope(lambda x: x * float(x.detach()) if x > 0 else x)(2.0) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grad(np.sin)(1), "write 2.0 for 2"),
        (lambda: grad(np.sin)(X), r"scalar, but got shape \(3,\).*jacobian"),
        (lambda: grad(lambda x: None)(1.0), "but got NoneType"),
        (lambda: grad(np.sin, 1)(1.0), "argnums=1 .* the call has 1"),
        (lambda: grad(np.add, (0, -2))(1.0, 2.0), "different positional"),
        (lambda: jvp(np.sin, X, V), r"tuples .* \(x,\)"),
        (lambda: jvp(np.sin, (X,), (1.0,)), r"primals, \(\(3,\),\), but got \(\(\),\)"),
        (lambda: vjp(layer, X)[1](V), r"result, \(2,\), but got \(3,\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
