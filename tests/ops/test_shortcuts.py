"""Some ops take a faster way for large inputs or usual arguments. It must give the same result."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.indexing import add_at, index, put_at

from .oracle import compare

inf, nan = np.inf, np.nan
EDGES = np.array([-inf, -3e38, -30, -1, -0.5, -1e-30, 0, 1e-30, 0.5, 1, 6, 21, 3e38, inf], "f4")


def rows_with_ties(dtype):
    """Rows without ties, with ties everywhere, and for floats with NaNs and infinities."""
    random = np.random.default_rng(0)
    x = random.permuted(np.tile(np.arange(60.0), (30, 1)), axis=1)
    x[10:20] //= 7
    if np.dtype(dtype).kind == "f":
        x[20:] = np.where(x[20:] < np.arange(10)[:, None] * 6, [nan, inf, -inf] * 20, x[20:])
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8", "bool"])
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("k", [0, 1, 7, 25])
def test_topk_is_the_start_of_a_stable_sort(dtype, largest, k):
    rows = tg.tensor(rows_with_ties(dtype))
    for x, dim in (rows, 1), (rows.T, 0), (rows.flatten(), 0), (rows.reshape(3, 60, 10), 1):
        expected = x.argsort(dim, descending=largest).narrow(dim, 0, k)
        found = x.topk(k, dim, largest).indices
        np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)


def test_the_median_of_many_rows(torch):
    assert compare(torch, "x.median(1)", {"x": rows_with_ties("float32")})


IDS = np.random.default_rng(0).integers(4, size=(40, 30))
ALL = slice(None)


@pytest.mark.parametrize(
    "key",
    [
        (IDS,), (IDS, ...), (ALL, IDS, ...), (ALL, ALL, IDS), (ALL, IDS, IDS[0]), (IDS - 2, ...),
        (IDS, IDS[:, :1], IDS[::-1]), (IDS, IDS - 3, IDS), (IDS, ALL, IDS), (..., IDS),
        (np.array(2), ...), (IDS[:0],), (slice(1, None), IDS), (IDS.astype("i4"),), (None, IDS),
    ],
)  # fmt: skip
@pytest.mark.parametrize("order", ["C", "F"])
def test_reading_adding_and_writing_at_indices_agree_with_numpy(key, order):
    x = np.arange(120.0).reshape(4, 5, 6).copy(order)
    np.testing.assert_array_equal(index(x, key), x[key], strict=True)
    values = np.arange(float(x[key].size)).reshape(x[key].shape)
    ours, numpys = x.copy(order), x.copy()
    add_at(ours, key, values)
    np.add.at(numpys, key, values)
    np.testing.assert_array_equal(ours, numpys)
    numpys[key] = values
    np.testing.assert_array_equal(put_at(ours, key, values), numpys)


def test_an_index_beyond_a_row_does_not_read_the_next_row():
    with pytest.raises(IndexError):
        tg.zeros(9, 3)[tg.tensor(IDS), tg.tensor(IDS)]


@pytest.mark.parametrize(
    "expression",
    [
        *(f"x ** {n}" for n in (3, 4.0, 7, -1, -2, -5)),
        "x.clamp(-0.5, 1)", "x.clamp(min=0)", "x.clamp(max=0.5)", "x.clamp(1, -1)", "F.relu6(x)",
        "F.hardtanh(x)", "F.leaky_relu(x, 0.2)", "F.softplus(x)", "F.logsigmoid(x)",
        "F.silu(x)", "F.huber_loss(x, tg.zeros_like(x), 'none', 0.5)",
    ],
)  # fmt: skip
def test_elementwise_shortcuts_at_edge_values(torch, expression):
    assert compare(torch, expression, {"x": EDGES})


@pytest.mark.parametrize(("size", "step"), [(3, 1), (3, 3), (2, 5), (9, 1), (0, 2), (11, 11)])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_each_way_to_unfold(torch, size, step, dim):
    x = np.random.default_rng(0).normal(size=(11, 12, 13))
    assert compare(torch, f"x.unfold({dim}, {size}, {step})", {"x": x})


def test_a_batch_of_large_outer_products():
    a, b = tg.randn(3, 40, 1), tg.randn(3, 1, 50)
    a[0, 0], b[1, 0, 2] = inf, nan
    np.testing.assert_array_equal(tg.vmap(tg.matmul)(a, b).numpy(), (a * b).numpy())
    np.testing.assert_array_equal(tg.vmap(lambda b: a[0] @ b)(b).numpy(), (a[0] * b).numpy())


def test_repeated_long_rows_add_up():
    ids, rows = np.array([[2, -1], [0, 2]]), np.random.default_rng(0).normal(size=(2, 2, 3, 200))
    ours, numpys = np.zeros((2, 4, 3, 200))
    add_at(ours, (ids, ...), rows)
    np.add.at(numpys, ids, rows)
    np.testing.assert_array_equal(ours, numpys)


@pytest.mark.parametrize("name", ["erfc", "lgamma"])
def test_special_functions_in_float32_are_the_rounded_float64_values(name):
    sizes = np.concatenate([np.geomspace(1e-44, 3e38, 999), np.arange(0, 12, 1 / 64), [inf, nan]])
    near_zeros = np.nextafter(np.float32([1, 1, 2, 2]), np.float32([0, 3, 0, 3]))
    x = tg.tensor(np.concatenate([sizes, -sizes, near_zeros]), dtype=tg.float32)
    found, expected = getattr(x, name)(), getattr(x.double(), name)().float()
    np.testing.assert_allclose(found.numpy(), expected.numpy(), 3e-7, 3e-45, strict=True)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e5), (1e30, 0), (1e-30, 0)])
def test_cdist_is_accurate_for_equal_and_close_rows(scale, offset):
    random = np.random.default_rng(0)
    x = (random.normal(size=(2, 9, 5)) * scale + offset).astype("f4")
    y = x[0].copy()
    y[:4, 0] = np.nextafter(y[:4, 0], np.float32(inf))
    upstream, results = random.normal(size=(2, 9, 9)), []
    for dtype in tg.float32, tg.float64:
        a, b = (tg.tensor(rows, dtype=dtype, requires_grad=True) for rows in (x, y))
        distances = tg.cdist(a, b)
        distances.backward(upstream)
        results.append([z.detach().numpy() for z in (distances, a.grad, b.grad)])
    for found, expected, atol in zip(*results, (0, 1e-6, 1e-6)):
        np.testing.assert_allclose(found, expected, 1e-6, atol)


@pytest.mark.parametrize("edges", [np.linspace(-1, 1, 21), [-1, 0, 0, 0.1, 5], [-inf, 0, inf]])
def test_a_histogram_of_values_on_the_edges(edges):
    edges = np.float32(edges)
    values = np.concatenate([EDGES, edges, np.nextafter(edges, np.float32(0))])
    found = tg.histogram(tg.tensor(values), tg.tensor(edges)).hist
    assert found.tolist() == np.histogram(values, edges)[0].tolist()


@pytest.mark.parametrize("kind", ["avg", "max"])
@pytest.mark.parametrize("image", ["x", "x[0]", "x.mT", "x[:0]"])
def test_adaptive_pooling_with_ties_in_either_layout(torch, kind, image):
    x = np.random.default_rng(0).integers(3, size=(2, 3, 6, 6)).astype("f4")
    assert compare(torch, f"F.adaptive_{kind}_pool2d({image}, (2, 3))", {"x": x})
