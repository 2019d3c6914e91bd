import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.engine.trees import leaves


def floats(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def assert_same(found, expected, tolerance=None):
    for ours, eager in zip(leaves(found), leaves(expected), strict=True):
        ours, eager = (np.asarray(x.detach() if hasattr(x, "detach") else x) for x in (ours, eager))
        if eager.dtype.kind != "f":
            np.testing.assert_array_equal(ours, eager, strict=True)
            continue
        limit = tolerance or 200 * np.finfo(eager.dtype).eps
        scale = np.abs(eager[np.isfinite(eager)]).max(initial=0)
        np.testing.assert_allclose(ours, eager, limit, limit * min(scale, 1), strict=True)


def check(f, *arrays, native=False, tolerance=None):
    """Compare the compiled function with eager mode, and return its source."""
    tensors = [tg.tensor(x) for x in arrays]
    compiled = tg.compile(f, fullgraph=True, native=native)
    tg.manual_seed(0)
    expected = [f(*tensors) for _ in range(2)]
    tg.manual_seed(0)
    assert_same([compiled(*tensors) for _ in range(2)], expected, tolerance)
    assert compiled.why() == "it was the first call"
    for x, array in zip(tensors, arrays):
        np.testing.assert_array_equal(x.numpy(), array)
    return compiled.source(*tensors)


def with_gradients(f):
    """A function that returns f's value, and a gradient for each of its float arguments."""

    def both(*xs):
        def loss(*xs):
            y = f(*xs)
            weights = np.cos(np.arange(y.numel(), dtype=y.dtype)).reshape(y.shape)
            return (y * tg.tensor(weights)).sum()

        positions = tuple(i for i, x in enumerate(xs) if x.dtype.kind == "f")
        return f(*xs), tg.grad(loss, positions)(*xs)

    return both
