"""Running extremes, scatter_reduce, matrix_exp and others, to second order and at the extremes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import tinygrad_edu as tg
from tinygrad_edu.testing import gradcheck

IDS = [[0, 2, 0, 1], [0, 2, 2, 1]]
SMOOTH = [
    "x.logcumsumexp(1)", "x.cummax(1).values", "x.cummin(0).values",
    "x.take_along_dim(lib.tensor([[3, 0]]), 1)", "x.take_along_dim(ids)",
    "x.diag_embed(-1, 0, 2)", "x.cross(x.flip(1), 0)", "lib.linalg.cross(x[:, :3], x[:1, 1:])",
    "(x[:, :3] * 2).matrix_exp()", "lib.linalg.matrix_exp(x.reshape(3, 2, 2))", "F.glu(x)",
    "F.unfold(x[None, None], 2, padding=1, stride=(1, 2))", "F.unfold(x[None], (1, 2), 2)",
    "x.multiply(x).subtract(x, alpha=2).divide(3).true_divide(2).negative().absolute().positive()",
    "(x * 1).subtract_(x.sin()).divide_(3).true_divide_(x)",
    "(x * 1).scatter_reduce_(0, ids, x[1:], 'sum')",
    *(
        f"x.scatter_reduce(0, ids, x[1:].sin(), {reduce!r}, include_self={include})"
        for reduce in ("sum", "prod", "mean", "amax", "amin")
        for include in (True, False)
    ),
]  # fmt: skip


def function(lib, code):
    return lambda x: eval(
        code, {"lib": lib, "F": lib.nn.functional, "ids": lib.tensor(IDS)}, {"x": x}
    )


@pytest.mark.oracle
@pytest.mark.parametrize("code", SMOOTH)
def test_values_and_two_derivatives_are_pytorchs(torch, code):
    def results(lib):
        x = lib.tensor(np.random.default_rng(0).normal(size=(3, 4)), requires_grad=True)
        y = function(lib, code)(x)
        (first,) = lib.autograd.grad(y.sin().sum(), x, create_graph=True)
        return y, first, lib.autograd.grad(first.sin().sum(), x)[0]

    for ours, theirs in zip(results(tg), results(torch)):
        assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-8, 1e-10, strict=True)


@pytest.mark.parametrize("code", SMOOTH)
def test_the_transforms_agree_with_the_backward_pass(code):
    f = function(tg, code)
    xs, v = tg.randn(3, 3, 4, dtype=tg.float64), tg.randn(3, 4, dtype=tg.float64)
    gradient = tg.grad(lambda x: f(x).sin().sum())
    expected, replayed = tg.stack([gradient(x) for x in xs]), tg.program(gradient)
    assert_allclose(tg.vmap(gradient)(xs), expected, 1e-9, 1e-12)
    assert_allclose(tg.stack([replayed(x) for x in xs]), expected, 1e-9, 1e-12)
    assert_allclose(tg.jvp(lambda x: f(x).sin().sum(), (xs[0],), (v,))[1], (expected[0] * v).sum())
    assert_allclose(
        tg.jvp(gradient, (xs[0],), (v,))[1], tg.vjp(gradient, xs[0])[1](v)[0], 1e-8, 1e-10
    )


@pytest.mark.oracle
@pytest.mark.parametrize(
    "code",
    [
        *(f"x.{name}(ids[1, 0])" for name in ("less", "less_equal", "greater", "greater_equal")),
        "x.not_equal(2)", "x.bitwise_and(6)", "x.bitwise_or(ids[0])", "lib.bitwise_xor(x, ids[0])",
        "x.bitwise_not()", "(x > 0).bitwise_not()", "(x * 1).bitwise_xor_(5)",
        "x.cummax(1).indices",
        "x.cummin(0).indices", "(x / x).cummax(1).indices", "(x / x).cummin(1).values",
        "(x / 0).cummax(1).indices", "x.scatter_reduce(0, ids, x, 'mean')",
        "x.scatter_reduce(0, ids, x, 'prod', include_self=False)", "(x / 0).diag_embed()",
        "(x / 0).scatter_reduce(0, ids, x * 1e30, 'amin', include_self=False)",
        "(x / 0).scatter_reduce(0, ids, x * 1.0, 'prod', include_self=False)",
        "F.glu(x * 1e30)",
    ],
)  # fmt: skip
def test_integers_ties_and_infinities_are_as_in_pytorch(torch, code):
    values = [[-1, 2, 2, 0], [-1, 0, 5, 0], [3, -4, -4, 7]]
    ours, theirs = (function(lib, code)(lib.tensor(values)).numpy() for lib in (tg, torch))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("reduce", "values", "expected"),
    [
        ("prod", [0.0, 2, 3, 0, 0], [6, 0, 0, 0, 0]),
        ("amax", [1.0, 1, -np.inf, -np.inf, -np.inf], [0.5, 0.5, 0, 0.5, 0.5]),
    ],
)
def test_scatter_reduce_at_zeros_and_ties(reduce, values, expected):
    old, src = tg.ones(2, requires_grad=True), tg.tensor(values, requires_grad=True)
    ids = tg.tensor([0, 0, 0, 1, 1])
    old.scatter_reduce(0, ids, src, reduce, include_self=False).sum().backward()
    assert (old.grad.tolist(), src.grad.tolist()) == ([0, 0], expected)


def test_matrix_exp_of_tiny_and_huge_matrices_in_one_batch():
    a, direction = np.random.default_rng(0).normal(size=(2, 4, 4))
    batch = np.stack([a * 0, a * 1e-20, a * 30, (a - a.T) * 1e3, a - 200 * np.eye(4)])
    assert_allclose(tg.tensor(batch).matrix_exp(), linalg.expm(batch), 1e-8)
    _, tangent = tg.jvp(tg.matrix_exp, (tg.tensor(a),), (tg.tensor(direction * 1e100),))
    assert_allclose(tangent, linalg.expm_frechet(a, direction)[1] * 1e100, 1e-11)
    assert tg.tensor([[-1e30]]).matrix_exp().item() == 0
    assert tg.tensor([[np.nan]]).matrix_exp().isnan()


def test_interp_and_convolve_at_knots_and_infinities():
    x = np.array([-np.inf, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 1e300, np.inf, np.nan])
    xp, fp = np.array([0.0, 1, 1, 2, 3, 4, 4]), np.array([1, 0.1, 7, -np.inf, 2, 0.3, 9])
    assert_allclose(np.interp(tg.tensor(x), xp, fp), np.interp(x, xp, fp), 1e-15)
    assert_allclose(np.convolve(tg.tensor(xp), fp[2:5]), np.convolve(xp, fp[2:5]))
    for gradient in tg.grad(lambda *args: np.interp(*args).sum(), (0, 1, 2))(x[:-1], xp, fp):
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: np.interp(a, b[:3] / 9 + [-1, 0, 1], b[3:]),
        lambda a, b: np.convolve(a, b, "same"),
    ],
)
def test_interp_and_convolve_to_second_order(f):
    rng = np.random.default_rng(0)
    assert gradcheck(f, [rng.normal(size=4), rng.normal(size=6)], order=2)


def test_set_printoptions():
    x, before = tg.tensor([1 / 3, 1e-5]), np.get_printoptions()
    try:
        tg.set_printoptions(precision=2)
        assert repr(x) == "tensor([3.33e-01, 1.00e-05])"
        tg.set_printoptions(sci_mode=False)
        assert repr(x) == "tensor([ 0.33,  0.00])"
        tg.set_printoptions(threshold=3, edgeitems=1)
        assert repr(tg.arange(5)) == "tensor([0, ..., 4])"
        tg.set_printoptions(profile="full", linewidth=10**5)
        assert not {".", "\n"} & set(repr(tg.arange(2000)))
        with pytest.raises(ValueError, match="precision must be an integer"):
            tg.set_printoptions(precision=-1)
        assert np.get_printoptions() == before
    finally:
        tg.set_printoptions(profile="default")
    assert repr(x[0]) == "tensor(0.3333)"


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2.0**-100, 2.0**-100], [2.0**-100, 2.0**-100]),  # the product underflows
        ([2.0**100, 2.0**100], [2.0**100, 2.0**100]),  # the product overflows
        ([np.inf, 2], [2, np.inf]),
        ([np.nan, 2], [2, np.nan]),
        ([0.0, 2], [2, 0]),
    ],
)
def test_scatter_reduce_product_where_division_would_be_wrong(values, expected, create_graph):
    src = tg.tensor([values[0], 3, values[1], 5], requires_grad=True)
    out = tg.ones(2).scatter_reduce(0, tg.tensor([0, 1, 0, 1]), src, "prod")
    (grad,) = tg.autograd.grad(out.sum(), src, create_graph=create_graph)
    np.testing.assert_array_equal(grad.tolist(), [expected[0], 5, expected[1], 3])


@pytest.mark.parametrize("dim", [0, 1])
def test_cumprod_of_many_rows_with_zeros(torch, dim):
    values = np.random.default_rng(0).integers(-2, 3, (300, 5) if dim else (5, 300)).astype(float)
    ours, theirs = (lib.tensor(values, requires_grad=True) for lib in (tg, torch))
    for x in ours, theirs:
        x.cumprod(dim).backward(x.detach() + 3)
    np.testing.assert_allclose(ours.grad.numpy(), theirs.grad.numpy(), atol=1e-12)
