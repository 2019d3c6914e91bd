"""Hypothesis draws arrays, and a finite difference checks the gradients that `backward` gives.

To test a function of your own, copy this file and change one of the tests at its end.
`tests/ops/test_every_op.py` makes the same check, and more, for every op in the library.
"""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, mutually_broadcastable_shapes

import tinygrad_edu as tg

STEP = 1e-6  # A larger step size is less exact, and a smaller one suffers more from rounding.

# The examples are the same in every run, and a slow computer does not fail a test.
repeatable = settings(derandomize=True, deadline=None, max_examples=50)
sizes = st.integers(1, 4)
shapes = array_shapes(max_dims=3, max_side=4)


def floats(shape):
    """A strategy for arrays of this shape. A finite difference needs the precision of float64."""
    return arrays(np.float64, shape, elements=st.floats(-3, 3), fill=st.nothing())


def central_difference(loss, x):
    """Estimate the gradient of `loss` at x, one element at a time: (L(x + h) - L(x - h)) / 2h."""
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        h = np.zeros(x.shape)
        h[index] = STEP
        gradient[index] = (loss(x + h) - loss(x - h)) / (2 * STEP)
    return gradient


def check_gradient(f, x):
    """Check the gradient of `f` at the array x against the central difference."""
    leaf = tg.tensor(x, requires_grad=True)
    y = f(leaf)
    # The loss is a weighted sum of the outputs. A plain sum would hide mistakes: the outputs of
    # softmax always add up to 1, so the gradient of their sum is 0.
    weights = tg.tensor(np.random.default_rng(0).normal(size=y.shape))
    (y * weights).sum().backward()

    def loss(moved):
        return (f(tg.tensor(moved)) * weights).sum().item()

    expected = central_difference(loss, x)
    np.testing.assert_allclose(leaf.grad.numpy(), expected, rtol=1e-5, atol=1e-6, strict=True)


@repeatable
@given(floats(shapes))
def test_tanh(x):
    check_gradient(tg.tanh, x)


@repeatable
@given(sizes, sizes, sizes, st.data())
def test_matmul(rows, inner, columns, data):
    # `data.draw` is for a value that depends on another, as these shapes depend on the sizes.
    a = data.draw(floats((rows, inner)))
    b = data.draw(floats((inner, columns)))
    check_gradient(lambda a: a @ tg.tensor(b), a)
    check_gradient(lambda b: tg.tensor(a) @ b, b)


@repeatable
@given(floats(shapes), st.data())
def test_softmax(x, data):
    dim = data.draw(st.integers(0, x.ndim - 1))
    check_gradient(lambda x: x.softmax(dim), x)


@repeatable
@given(floats(shapes), st.data())
def test_masking(x, data):
    mask = tg.tensor(data.draw(arrays(bool, x.shape)))
    check_gradient(lambda x: x.masked_fill(mask, 0.5), x)


@repeatable
@given(sizes.flatmap(lambda length: floats((length, length))))
def test_softmax_under_a_causal_mask(logits):
    # As in attention, each position can see only itself and the positions before it.
    is_future = tg.tensor(~np.tri(len(logits), dtype=bool))
    check_gradient(lambda logits: logits.masked_fill(is_future, -np.inf).softmax(-1), logits)


@repeatable
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=4), st.data())
def test_broadcasting(shapes, data):
    # Broadcasting uses an element many times, so its gradient is the sum over all of those uses.
    a = data.draw(floats(shapes.input_shapes[0]))
    b = data.draw(floats(shapes.input_shapes[1]))
    check_gradient(lambda a: a * tg.tensor(b), a)
    check_gradient(lambda b: tg.tensor(a) + b, b)
