# # Lab 2: Arrays
#
# One node for each number is slow. From now on, a node holds a whole NumPy array.
#
# ## Given: the Tensor
#
# A `Tensor` is lab 1's `Value` with arrays for `data` and `grad`, which always have the same shape.
# Its backward function, `rule`, takes an array of the node's shape, and returns a tuple of arrays.
# Each contribution has its input's shape, or the larger shape that the input was broadcast to. No
# op changes its inputs, and no backward function writes into `grad`.
#
# The *Jacobian* of an op is the matrix of the derivatives of each output entry with respect to each
# input entry. A backward function multiplies `grad` by that matrix without ever building it, so it
# is also called a *vector-Jacobian product* (VJP).

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .lab1_scalars import Operators, Rule, topological_order

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]


class Tensor(Operators):
    __matmul__: ClassVar[Callable[[Tensor, Tensor | Array], Tensor]]  # lab 3 supplies `@`
    __rmatmul__: ClassVar[Callable[[Tensor, Array], Tensor]]

    def __init__(self, data: Any, inputs: tuple[Tensor, ...] = (), rule: Rule = lambda grad: ()):
        self.data = np.asarray(data, dtype=float)
        self.shape = self.data.shape
        self.inputs = inputs
        self.rule = rule  # the backward function
        self.grad = np.zeros(self.shape)

    def __repr__(self) -> str:
        return f"Tensor({self.data})"

    def __add__(self, other: Tensor | Array | float) -> Tensor:
        return add(self, other if isinstance(other, Tensor) else Tensor(other))

    def __mul__(self, other: Tensor | Array | float) -> Tensor:
        return multiply(self, other if isinstance(other, Tensor) else Tensor(other))

    def __pow__(self, exponent: float) -> Tensor:
        return power(self, exponent)

    def __getitem__(self, key: Any) -> Tensor:
        return index(self, key)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return sum_over(self, axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return mean_over(self, axis, keepdims)

    def reshape(self, *shape: int) -> Tensor:
        return reshape(self, shape)

    def swapaxes(self, first: int, second: int) -> Tensor:
        return swapaxes(self, first, second)


# ## Step 2.1: Undo broadcasting
#
# To add arrays of the shapes (3, 1) and (2, 3, 4), NumPy *broadcasts* the first. It puts new axes
# in front, and stretches the axes of length 1. Each entry is then used many times, which is fan-out
# again. Given the gradient of the broadcast array, return the gradient of the original array, which
# had the shape `shape`.
def unbroadcast(grad: Array, shape: Shape) -> Array:
    added = tuple(range(np.ndim(grad) - len(shape)))
    stretched = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return np.sum(grad, added).sum(stretched, keepdims=True)


# ## Step 2.2: The backward pass
#
# Write the backward pass as in lab 1, for a `root` that holds one number. Undo broadcasting here,
# for every contribution, so that no backward function has to. Add to what an input's `.grad`
# already holds. In lab 4, the optimizer will clear it.
def backward(root: Tensor) -> None:
    root.grad = np.ones(root.shape)
    for node in reversed(topological_order(root)):
        for parent, contribution in zip(node.inputs, node.rule(node.grad)):
            parent.grad += unbroadcast(contribution, parent.shape)


# ## Step 2.3: Elementwise ops
#
# These ops work on each entry separately. The first three are as in lab 1, and once you have them,
# `-` and `/` work too. `log` is the natural logarithm.
def add(a: Tensor, b: Tensor) -> Tensor:
    return Tensor(a.data + b.data, (a, b), lambda grad: (grad, grad))


def multiply(a: Tensor, b: Tensor) -> Tensor:
    return Tensor(a.data * b.data, (a, b), lambda grad: (grad * b.data, grad * a.data))


def power(x: Tensor, exponent: float) -> Tensor:
    def rule(grad: Array) -> tuple[Array]:
        return (grad * exponent * x.data ** (exponent - 1),)

    return Tensor(x.data**exponent, (x,), rule)


def exp(x: Tensor) -> Tensor:
    out = np.exp(x.data)
    return Tensor(out, (x,), lambda grad: (grad * out,))


def log(x: Tensor) -> Tensor:
    return Tensor(np.log(x.data), (x,), lambda grad: (grad / x.data,))


# ## Step 2.4: Sum and mean
#
# As in NumPy, `axis` may be negative, or None for all axes, and `keepdims` keeps a summed axis with
# the length 1. Every entry that went into a sum gets the gradient of that sum, so the contribution
# has the shape of `x`. See `np.expand_dims` and `np.broadcast_to`. The mean needs no backward
# function of its own.
def sum_over(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    def rule(grad: Array) -> tuple[Array]:
        if axis is not None and not keepdims:
            grad = np.expand_dims(grad, axis)
        return (np.broadcast_to(grad, x.shape),)

    return Tensor(x.data.sum(axis, keepdims=keepdims), (x,), rule)


def mean_over(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    count = x.data.size if axis is None else x.shape[axis]
    return x.sum(axis, keepdims) / count


# ## Step 2.5: Reshape and swap axes
#
# These ops only move entries, as NumPy's functions of the same names do. Their backward functions
# move each entry of the gradient back to where the entry came from.
def reshape(x: Tensor, shape: Shape) -> Tensor:
    return Tensor(x.data.reshape(shape), (x,), lambda grad: (grad.reshape(x.shape),))


def swapaxes(x: Tensor, first: int, second: int) -> Tensor:
    out = x.data.swapaxes(first, second)
    return Tensor(out, (x,), lambda grad: (grad.swapaxes(first, second),))


# ## Step 2.6: Indexing
#
# `key` is whatever NumPy accepts between brackets: numbers, slices, or lists and arrays of indices.
# An entry that was not picked has the gradient 0. An entry may also be picked twice, and then it
# gets both contributions. See `np.add.at`.
def index(x: Tensor, key: Any) -> Tensor:
    def rule(grad: Array) -> tuple[Array]:
        contribution = np.zeros(x.shape)
        np.add.at(contribution, key, grad)
        return (contribution,)

    return Tensor(x.data[key], (x,), rule)


# ## Try it: fit the line y = 3x − 1

if __name__ == "__main__":
    xs, line = np.linspace(-1, 1, 50), Tensor([0.0, 0.0])
    for _ in range(100):
        backward(((line[0] * xs + line[1] - (3 * xs - 1)) ** 2).mean())
        line = Tensor(line.data - 0.3 * line.grad)
    print("slope and intercept:", line.data.round(3))
