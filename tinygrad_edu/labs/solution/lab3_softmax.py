# # Lab 3: Matmul, softmax, and a test of your own
#
# These are the last ops that a Transformer needs. Where you can, compose a function of the ops that
# you already have, and you need no backward function for it. Whatever you compute from `.data` is a
# constant, and no gradient flows through it.

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes

from .lab2_arrays import Array, Tensor, backward, exp, log


# ## Step 3.1: The matrix product
#
# Both inputs have two axes or more. The last two axes are the matrix, and any before them are batch
# axes, which broadcast. For the backward function, start from C[i, k] = Σⱼ A[i, j] B[j, k]. Each
# contribution is itself a matrix product of `grad` and the other input, and only one arrangement
# fits the shapes.
def matmul(a: Tensor, b: Tensor) -> Tensor:
    def rule(grad: Array) -> tuple[Array, Array]:
        return grad @ b.data.swapaxes(-1, -2), a.data.swapaxes(-1, -2) @ grad

    return Tensor(a.data @ b.data, (a, b), rule)


# Given: as with + and *, an array on either side of @ is a constant.
Tensor.__matmul__ = lambda a, b: matmul(a, b if isinstance(b, Tensor) else Tensor(b))
Tensor.__rmatmul__ = lambda b, a: matmul(Tensor(a), b)


# ## Step 3.2: tanh and relu
#
# These are two *activation functions*. The derivative of tanh(x) is 1 − tanh²(x), and both must
# work for huge x too. relu(x) is max(x, 0). At x = 0, you may take the derivative of either side.
def tanh(x: Tensor) -> Tensor:
    out = np.tanh(x.data)
    return Tensor(out, (x,), lambda grad: (grad * (1 - out**2),))


def relu(x: Tensor) -> Tensor:
    return Tensor(np.maximum(x.data, 0), (x,), lambda grad: (grad * (x.data > 0),))


# ## Step 3.3: A stable softmax
#
# A classifier gives each class a number, its *logit*. The softmax turns logits into probabilities:
# softmax(x)ᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along the last axis. It must work for any mix of logits such
# as 1000 and −1000, although exp(1000) overflows. What can you do to all the logits of a row that
# does not change their softmax, and leaves none of them above 0?
def softmax(logits: Tensor) -> Tensor:
    weights = exp(logits - logits.data.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


# ## Step 3.4: Masking
#
# Return the softmax of the allowed logits alone, and 0 for the others, however large they are. The
# *mask* `allowed` is an array of booleans that broadcasts to the logits. True means that a logit
# takes part, and every row has at least one True.
def masked_softmax(logits: Tensor, allowed: Array) -> Tensor:
    return softmax(logits + np.where(allowed, 0, -np.inf))


# ## Step 3.5: Cross-entropy
#
# `logits` has the shape (rows, classes), and `targets` is an array with the right class of each
# row. The loss is the mean over the rows of −log softmax(row)[target]. It must be right for the
# huge logits of step 3.3, where that probability may round to 0. So simplify the log of the softmax
# on paper first.
def cross_entropy(logits: Tensor, targets: Array) -> Tensor:
    shifted = logits - logits.data.max(-1, keepdims=True)
    picked = shifted[np.arange(len(targets)), targets]
    return (log(exp(shifted).sum(-1)) - picked).mean()


# ## Step 3.6: Finite differences
#
# A *finite difference* estimates a derivative without autodiff. `f` takes an array and returns a
# float. Return an array like `x`, with the derivative of `f` with respect to each entry. Move that
# entry up by `step_size`, and then down by it, and divide the change in `f` by the distance between
# the two points. Leave `x` as it was. `np.ndindex(x.shape)` lists the indices of `x`.
def measured_gradient(f: Callable[[Array], float], x: Array, step_size: float = 1e-5) -> Array:
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        step = np.zeros(x.shape)
        step[index] = step_size
        gradient[index] = (f(x + step) - f(x - step)) / (2 * step_size)
    return gradient


# ## Step 3.7: Write the test
#
# Now you write a *gradient check*. `op(a, b)` is an elementwise op on two tensors that broadcast
# together, and it is smooth for entries from −3 to 3. Raise an AssertionError if `backward`
# disagrees with the finite differences. Your test must pass correct ops, and catch ops with planted
# faults. A fault may be as small as 1%, and may show only for some inputs. Think of signs, of
# shapes, and of the gradient that reaches the op's output.
#
# Let the library Hypothesis search for inputs. This test draws 50 pairs of shapes, and an array of
# the first shape:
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
