import numpy as np

import tinygrad_edu as tg


def T(values, dtype=None):
    """A leaf that requires a gradient."""
    return tg.tensor(values, dtype=dtype, requires_grad=True)


def assert_close(tensor, expected, rtol=1e-5, atol=1e-7):
    """Equal in shape as well as in values, which NumPy's own check would broadcast."""
    actual, expected = (
        np.array(x.tolist() if hasattr(x, "tolist") else x) for x in (tensor, expected)
    )
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


def derivatives(library, function, values, orders):
    """The value, then each order's gradient along a fixed direction, in tg or in PyTorch."""
    x = library.tensor(values, dtype=library.float64, requires_grad=True)
    results = [function(x)]
    for order in range(orders):
        last = results[-1]
        direction = np.random.default_rng(order).normal(size=tuple(last.shape))
        seed = library.tensor(direction, dtype=last.dtype)
        results += library.autograd.grad(last, x, seed, create_graph=True)
    return results
