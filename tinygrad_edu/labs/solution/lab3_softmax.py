# # Lab 3: Matmul, softmax, and a test of your own
#
# These are the last ops that a Transformer needs. Where you can, compose a function of the ops
# that you have, and its gradient comes for free. Whatever you compute from `.data` is a constant,
# through which no gradient flows.

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes

from .lab2_arrays import Array, Tensor, backward, exp, log


# ## Step 3.1: The matrix product
#
# Both inputs have two axes or more. The last two are the matrix, and any before them are a batch,
# which broadcasts. For the rule, start from C[i, k] = Σⱼ A[i, j] B[j, k]. Each share is itself a
# matrix product, of `grad` and the other input, and only one arrangement fits the shapes.
def matmul(a: Tensor, b: Tensor) -> Tensor:
    def rule(grad: Array) -> tuple[Array, Array]:
        return grad @ b.data.swapaxes(-1, -2), a.data.swapaxes(-1, -2) @ grad

    return Tensor(a.data @ b.data, (a, b), rule)


# Given: as with + and *, an array on either side of @ is a constant.
Tensor.__matmul__ = lambda a, b: matmul(a, b if isinstance(b, Tensor) else Tensor(b))
Tensor.__rmatmul__ = lambda b, a: matmul(Tensor(a), b)


# ## Step 3.2: tanh and relu
#
# The slope of tanh(x) is 1 − tanh²(x), and it must work for huge x too. relu(x) is max(x, 0).
# At its corner, x = 0, you may take the slope of either side.
def tanh(x: Tensor) -> Tensor:
    out = np.tanh(x.data)
    return Tensor(out, (x,), lambda grad: (grad * (1 - out**2),))


def relu(x: Tensor) -> Tensor:
    return Tensor(np.maximum(x.data, 0), (x,), lambda grad: (grad * (x.data > 0),))


# ## Step 3.3: A stable softmax
#
# softmax(x)ᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along the last axis. It must work for scores of ±1000, though
# exp(1000) overflows. What can you do to all the scores of a row that leaves their softmax alone?
def softmax(scores: Tensor) -> Tensor:
    weights = exp(scores - scores.data.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


# ## Step 3.4: Masking
#
# Give the softmax of the allowed scores alone, and 0 for the others, however large they are.
# `allowed` is an array of booleans that broadcasts to the scores, with a True in every row.
def masked_softmax(scores: Tensor, allowed: Array) -> Tensor:
    return softmax(scores + np.where(allowed, 0, -np.inf))


# ## Step 3.5: Cross-entropy
#
# `scores` has the shape (rows, classes), and `targets` is an array with each row's right class.
# The loss is the mean over the rows of −log softmax(row)[target]. It must be right even where that
# probability rounds to 0, so simplify the log of the softmax on paper first.
def cross_entropy(scores: Tensor, targets: Array) -> Tensor:
    shifted = scores - scores.data.max(-1, keepdims=True)
    picked = shifted[np.arange(len(targets)), targets]
    return (log(exp(shifted).sum(-1)) - picked).mean()


# ## Step 3.6: Measure a gradient
#
# `f` takes an array and returns a float. Return an array like `x`, with the slope of `f` for each
# entry: nudge that entry up by `nudge`, and down by it, and divide the change in `f` by the
# distance between the two points. Leave `x` as it was. `np.ndindex(x.shape)` lists its places.
def measured_gradient(f: Callable[[Array], float], x: Array, nudge: float = 1e-5) -> Array:
    slopes = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        step = np.zeros(x.shape)
        step[place] = nudge
        slopes[place] = (f(x + step) - f(x - step)) / (2 * nudge)
    return slopes


# ## Step 3.7: Write the test
#
# Now you are the marker. `op(a, b)` works entry by entry on two tensors that broadcast together,
# and is smooth for entries from −3 to 3. Raise an AssertionError if `backward` disagrees with the
# measured gradient. Your test will get right ops, which it must pass, and ops with planted faults,
# which it must catch. A fault may be as small as 1%, and may show for some inputs only: think of
# signs, of shapes, and of the gradient that reaches the op from above.
#
# Let Hypothesis search. This test draws 50 pairs of shapes, and an array of the first:
#
#     @settings(max_examples=50, deadline=None)
#     @given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), st.data())
#     def test(shapes, data):  # shapes has .input_shapes and .result_shape
#         x = data.draw(arrays(float, shapes.input_shapes[0], elements=st.floats(-3, 3)))
#         np.testing.assert_allclose(x + x, 2 * x, rtol=1e-4, atol=1e-4)
#
#     test()
def check_gradient(op: Callable[[Tensor, Tensor], Tensor]) -> None:
    @settings(max_examples=50, deadline=None)
    @given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), st.data())
    def test(shapes: Any, data: st.DataObject) -> None:
        a, b, weights = (
            Tensor(data.draw(arrays(float, shape, elements=st.floats(-3, 3))))
            for shape in (*shapes.input_shapes, shapes.result_shape)
        )

        def loss(a: Tensor, b: Tensor) -> Tensor:
            return (op(a, b) * weights).sum()  # a plain sum would send the op only ones

        backward(loss(a, b))
        for_a = measured_gradient(lambda x: loss(Tensor(x), b).data.item(), a.data)
        for_b = measured_gradient(lambda x: loss(a, Tensor(x)).data.item(), b.data)
        np.testing.assert_allclose(a.grad, for_a, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(b.grad, for_b, rtol=1e-4, atol=1e-4)

    test()


# ## Try it: test your own ops

if __name__ == "__main__":
    check_gradient(lambda a, b: tanh(a * b) + log(exp(a) + exp(b)))
    print("Your test finds no fault in your ops.")
    print("softmax of 1000 and 1001:", softmax(Tensor([1000, 1001])).data.round(3))
