"""Linear algebra under PyTorch's names, and where its derivatives exist and where they do not."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import linalg

from . import oracle

each = pytest.mark.parametrize
RANDOM = np.random.default_rng(0)
ARRAYS = {
    "a": RANDOM.normal(size=(2, 3, 3)) / 2 + np.diag([2, 4, 6]),
    "b": RANDOM.normal(size=(2, 3, 4)),
}
TURN = np.linalg.qr(RANDOM.normal(size=(3, 3)))[0]
TIED = TURN @ np.diag([1, 1 + 4e-15, 3]) @ TURN.T  # tied up to rounding, but on no machine exactly


@each(
    "call",
    [
        "L.solve(a, b)", "L.solve(a, b[..., 0])", "L.solve(a[0], b.mT, left=False)", "L.inv(a)",
        *(
            f"L.solve_triangular(a, b[..., :3], upper={u}, left={left}, unitriangular={unit})"
            for u, left, unit in itertools.product([False, True], repeat=3)
        ),
        "L.det(a)", "L.slogdet(-a)", "a.logdet()", "L.cholesky(a)", "L.cholesky(a, upper=True)",
        "L.eigvalsh(a, 'U')", "L.eigh(a).eigenvectors ** 2", "[x ** 2 for x in L.svd(b, False)]",
        "L.svdvals(b.mT)", "L.qr(b)", "L.qr(b.mT)", "L.pinv(b)", "L.pinv(b.mT, atol=1e-9)",
        "L.matrix_power(a, -2)", "L.matrix_norm(b, 'nuc')", "L.norm(b, 2, (0, 2), True)",
        "L.norm(b[0], -inf)", "tg.tensordot(a, b, ([0, 2], [0, 1]))", "tg.kron(a[0], b)",
        "tg.atan2(a, b[..., :3]).hypot(a)", "b.lgamma() + b.erfc() + b.sinc()",
    ],
)  # fmt: skip
def test_equals_pytorchs(torch, call):
    assert oracle.compare(torch, call.replace("L.", "tg.linalg."), ARRAYS)


def leibniz(a):
    """The determinant as a polynomial, whose derivatives need no care."""
    orders = map(list, itertools.permutations(range(3)))
    return sum(np.linalg.det(np.eye(3)[p]) * np.prod(a[[0, 1, 2], p]) for p in orders)


@each(
    "a",
    [np.arange(9.0).reshape(3, 3), np.ones((3, 3)), np.zeros((3, 3)), np.diag([1.0, 0, 2]), -TIED],
)
@each("derivative", [tg.grad, tg.hessian])
def test_the_determinant_of_a_singular_matrix_has_its_derivatives(a, derivative):
    assert_allclose(derivative(np.linalg.det)(a), derivative(leibniz)(a), atol=1e-12)


@each("a", [np.eye(3), TIED])
@each(
    "values",
    [linalg.eigvalsh, lambda a: linalg.eigh(a)[0], linalg.svdvals, lambda a: np.linalg.eig(a)[0]],
)
def test_repeated_values_have_a_gradient(a, values):
    def f(a):
        return np.sum(np.log(values(a)))

    assert_allclose(tg.grad(f)(a), np.linalg.inv(a), atol=1e-12)
    assert_allclose(tg.jvp(f, (a,), (a + 1,))[1], np.sum(np.linalg.inv(a) * (a + 1)))
    with pytest.raises(RuntimeError, match="repeated"):
        tg.hessian(f)(a)


@each("largest", [lambda a: np.linalg.eigh(a)[1][:, -1], lambda a: np.linalg.svd(a)[0][:, 0]])
def test_a_vector_has_a_derivative_though_other_values_are_repeated(largest):
    def f(a):
        return np.sum(largest(a) ** 4)

    step = RANDOM.normal(size=(3, 3)) * 1e-6
    expected = (f(TIED + step) - f(TIED - step)) / 2
    assert_allclose(
        [np.sum(tg.grad(f)(TIED) * step), tg.jvp(f, (TIED,), (step,))[1]], expected, 1e-6
    )


@each("a, rcond", [(np.eye(3), 1e-8), (np.diag([2.0, 2, 0.5]), 0.5)])
def test_a_cutoff_leaves_pinv_its_derivative_at_repeated_values(a, rcond):
    def f(a):
        return np.sum(np.linalg.pinv(a, rcond) * TURN)

    step = TIED * 1e-6
    expected = (f(a + step) - f(a - step)) / 2
    assert_allclose([np.sum(tg.grad(f)(a) * step), tg.jvp(f, (a,), (step,))[1]], expected, 1e-6)


def matrix_log(a):
    values, vectors = np.linalg.eigh(a)
    return vectors * np.log(values) @ vectors.T


def matrix_root(a):
    w, v = np.linalg.eigh(a)
    return v * np.sqrt(w) @ v.T


@each(
    "f, a, message",
    [
        (lambda a: np.linalg.eigh(a)[1], TIED, "eigenvalue is repeated"),
        (matrix_log, np.eye(3), "eigenvalue is repeated"),  # whose vectors get a gradient of 0
        (tg.grad(lambda a: np.sum(np.linalg.eigvalsh(a) ** 2)), np.zeros((2, 2)), "is repeated"),
        (matrix_root, np.eye(3), "eigenvalue is repeated"),  # where 0 / 0 is not 0
        (lambda a: np.linalg.svd(a)[2], TIED, "singular value is repeated"),
        (lambda a: np.linalg.svd(a, False)[0], np.ones((3, 2)), "repeated or 0"),
        (lambda a: np.linalg.svd(a)[0], TURN[:, :1], "full_matrices=False"),
        (lambda a: np.linalg.qr(a, "complete")[0], TURN[:, :1], "mode='reduced'"),
        (lambda a: np.linalg.qr(a)[0], np.ones((3, 2)), "linearly dependent"),
        (lambda a: np.linalg.slogdet(a)[1], np.ones((2, 2)), "Singular"),
    ],
)
def test_where_there_is_no_derivative_it_raises(f, a, message):
    with pytest.raises(RuntimeError, match=message):
        tg.grad(lambda a: np.sum(f(a)))(a)


def test_eig_follows_real_eigenvalues_and_leaves_complex_ones_to_numpy():
    a, quarter_turn = ARRAYS["a"], np.array([[0.0, -1.0], [1.0, 0.0]])
    for ours, expected in zip(tg.vmap(np.linalg.eig)(a), np.linalg.eig(a), strict=True):
        assert_allclose(ours, expected.real)
    assert_allclose(np.linalg.eig(tg.tensor(quarter_turn))[0], [1j, -1j])
    with pytest.raises(TypeError, match="complex"):
        tg.vjp(np.linalg.eig, quarter_turn)


@each("name", ["inv", "det", "slogdet", "cholesky", "eigh", "svd", "qr", "pinv"])
@each("shape", [(0, 0), (0, 2, 2)])
def test_empty_matrices_and_batches(name, shape):
    value, pullback = tg.vjp(getattr(np.linalg, name), np.zeros(shape))
    np.testing.assert_equal(value, getattr(np.linalg, name)(np.zeros(shape)))
    assert pullback(value)[0].shape == shape


@each(
    "call, error, message",
    [
        (lambda: linalg.inv(tg.ones(2, 2)), np.linalg.LinAlgError, "Singular.*pinv"),
        (lambda: linalg.cholesky(-tg.eye(2)), RuntimeError, "not positive definite.*diagonal"),
        (lambda: linalg.det(tg.ones(2, 3)), ValueError, r"det: expected a square.*\(2, 3\)"),
        (lambda: linalg.svd(tg.ones(2)), ValueError, "svd: expected a matrix"),
        (lambda: linalg.solve(tg.eye(2), tg.ones(3)), ValueError, "does not fit"),
        (lambda: linalg.qr(tg.eye(2), "thin"), ValueError, "'reduced'"),
        (lambda: linalg.eigh(tg.eye(2), "X"), ValueError, "'L' or 'U'"),
        (lambda: linalg.matrix_norm(tg.eye(2), 3), ValueError, "'nuc'"),
        (lambda: linalg.norm(tg.ones(2, 2, 2), 2), ValueError, "two axes"),
        (lambda: tg.tensordot(tg.eye(2), tg.eye(3), 1), ValueError, "differ"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
