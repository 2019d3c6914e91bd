"""Reverse-mode automatic differentiation, in one file.

It imports only NumPy and the standard library, and `python core.py` trains a small RNN with it.
It is also the real engine of tinygrad-edu: the rest of the library extends these classes.

    x = Tensor(0.5)
    w = Tensor(2.0, requires_grad=True)
    y = (x * w).tanh()  # the forward pass computes y, and records each op in a computation graph
    y.backward()        # the backward pass applies the chain rule to that graph, from y back to w
    w.grad              # dy/dw = (1 - tanh²(x w)) x = 0.21

The file has five parts: `Op`, `Tensor`, the graph, the backward pass, and the ops themselves.
To follow the example, read these functions in order:

    x * w         Tensor.__mul__, Op.__call__, Tensor._apply, Mul.forward (and likewise for tanh)
    y.backward()  Tensor.backward, topological_order, BackwardPass.run, BackwardPass.visit,
                  Node.vjp, Tanh.backward, Node.input_gradients (and likewise for Mul.backward)

In the comments, L is the number on which `backward` is called, usually a loss. "The gradient of
x" is dL/dx, and it has the same shape as x.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Array: TypeAlias = np.ndarray
Operand: TypeAlias = "Tensor | Array | float"
# What `Op.backward` returns for one input: its gradient, a function that computes it, or None.
Gradient: TypeAlias = Array | Callable[[], Array] | None


# 1. Op: a function and its derivative


class Op:
    """A differentiable function. A subclass defines two methods, both on NumPy arrays.

    `forward(*inputs)` computes the output.

    `backward(grad, out, *inputs)` is one step of the chain rule. For y = f(x) it gets grad = dL/dy
    and returns dL/dx = grad · dy/dx. For arrays, dy/dx is a matrix of derivatives, the Jacobian.
    So this step is called a vector-Jacobian product (VJP), although the matrix is never built.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    def __call__(self, *inputs: Operand) -> Any:
        """Return a Tensor if any input is a Tensor, and a plain array if none is."""
        for x in inputs:
            if isinstance(x, Tensor):
                return x._apply(self, inputs)
        return self.forward(*inputs)


# 2. Tensor: an array that remembers how it was computed


class Tensor:
    """An array of numbers, and its node in the computation graph.

    A constant has no node. A weight, made with `requires_grad=True`, has a leaf node.
    """

    # With this, NumPy does not compute `array * tensor` itself, and Python calls our `__rmul__`.
    __array_ufunc__: Any = None

    def __init__(self, data: ArrayLike, requires_grad: bool = False) -> None:
        self._value = np.asarray(data, float)
        self._node: Node | None = None
        self.grad: Array | None = None
        if requires_grad:
            self._node = Node(op=None, parents=(), inputs=(), output=None)
            # Calling a weak reference gives the tensor, or None once the tensor has been deleted.
            # With a normal reference, the tensor and its node would keep each other in memory.
            self._node.tensor = weakref.ref(self)

    def _apply(self, op: Op, inputs: Sequence[Operand]) -> Tensor:
        """Run the op, and add a node to the graph if some input needs a gradient."""
        arrays, parents = arrays_and_nodes(inputs)
        result = Tensor(op.forward(*arrays))
        if any(parents):  # some parent is not None
            result._node = Node(op, parents, arrays, result._value)
        return result

    def backward(self) -> None:
        """Add the gradient of every weight that this tensor depends on to that weight's `grad`."""
        if self._node is None or self._value.size != 1:
            raise ValueError("backward needs a single number that was computed from a weight")
        backward_pass = BackwardPass()
        backward_pass.accumulate(self._node, np.ones_like(self._value))  # dL/dL = 1
        backward_pass.run(topological_order([self._node]))
        for leaf, grad in backward_pass.results.items():
            weight = leaf.tensor() if leaf.tensor else None  # None if the weight has been deleted
            if weight is not None:
                weight.grad = np.array(grad) if weight.grad is None else weight.grad + grad

    @property
    def data(self) -> Array:
        """The numbers. Nothing that is done with them is recorded, so update a weight here."""
        return self._value

    @data.setter
    def data(self, values: Array) -> None:
        self._value = values

    # Each operator and method only calls an op. `Mul()` makes the op, and `(self, other)` calls it.
    # Python calls `__rmul__` for `2 * x`, where the tensor is on the right.

    def __add__(self, other: Operand) -> Tensor:
        return Add()(self, other)

    def __radd__(self, other: Operand) -> Tensor:
        return Add()(other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return Sub()(self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return Sub()(other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return Mul()(self, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return Mul()(other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return Div()(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return Div()(other, self)

    def __neg__(self) -> Tensor:
        return Neg()(self)

    def __matmul__(self, other: Tensor | Array) -> Tensor:
        return Matmul()(self, other)

    def tanh(self) -> Tensor:
        return Tanh()(self)

    def log(self) -> Tensor:
        return Log()(self)

    def sum(self) -> Tensor:
        return Sum(dims=tuple(range(self._value.ndim)), keepdim=False)(self)

    def softmax(self, dim: int) -> Tensor:
        return Softmax(dims=(dim,))(self)

    def masked_fill(self, mask: Array, value: float) -> Tensor:
        """Return a copy that has `value` wherever `mask` is True."""
        return Where()(mask, value, self)

    def reshape(self, *shape: int) -> Tensor:
        return Reshape(shape)(self)

    def permute(self, *order: int) -> Tensor:
        """Reorder the axes. For a matrix, `permute(1, 0)` is the transpose."""
        return Permute(order)(self)


def arrays_and_nodes(inputs: Iterable[Operand]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Split an op's inputs into their arrays and their nodes. A constant's node is None."""
    arrays: list[Array | float] = []
    nodes: list[Node | None] = []
    for x in inputs:
        if isinstance(x, Tensor):
            arrays.append(x._value)
            nodes.append(x._node)
        else:
            arrays.append(x)
            nodes.append(None)
    return tuple(arrays), tuple(nodes)


# 3. The computation graph

clock = itertools.count()  # `next(clock)` gives 0, 1, 2, and so on


class Node:
    """The record of one call of an op. A leaf is a weight's node: it has no op and no parents."""

    tensor: weakref.ref[Tensor] | None = None  # the tensor that keeps this node's gradient

    def __init__(
        self,
        op: Op | None,
        parents: Sequence[Node | None],
        inputs: Sequence[Array],
        output: Array | None,
    ) -> None:
        self.op = op
        self.parents = parents  # the node of each input, or None for a constant
        self.inputs = inputs  # the arrays are kept because the op's `backward` needs them
        self.output = output
        self.time = next(clock)  # a node is always made after its parents

    def vjp(self, grad: Array, needed: Sequence[bool]) -> Sequence[Array | None]:
        """Turn the gradient of the output into the gradient of each input that is `needed`."""
        assert self.op is not None
        returned = self.op.backward(grad, self.output, *self.inputs)
        return self.input_gradients(returned, self.inputs, needed)

    def input_gradients(
        self, returned: Any, inputs: Sequence[Array], needed: Sequence[bool]
    ) -> Sequence[Array | None]:
        """From what `backward` returned, compute the needed gradients and correct their shapes."""
        if not isinstance(returned, (tuple, list)):
            returned = (returned,)  # an op with one input returns just one gradient
        assert len(returned) == len(inputs), "backward must return one gradient for each input"
        grads: list[Array | None] = []
        for grad, x, is_needed in zip(returned, inputs, needed):
            if is_needed and callable(grad):  # with a lambda, an op avoids unneeded work
                grad = grad()
            grads.append(self.unbroadcast(grad, x) if is_needed else None)
        return grads

    def unbroadcast(self, grad: Array, x: Array) -> Array:
        """Give a gradient the shape of its input x.

        If x has shape (3,) and y has shape (4, 3), NumPy computes x + y by using x four times.
        That is broadcasting. The gradient comes back with shape (4, 3), and we add up the uses.
        """
        if grad.shape == x.shape:
            return grad
        padded_shape = (1,) * (grad.ndim - x.ndim) + x.shape  # (3,) counts as (1, 3)
        dims = tuple(dim for dim in range(grad.ndim) if grad.shape[dim] != padded_shape[dim])
        return Sum(dims, keepdim=True)(grad).reshape(x.shape)


# 4. The backward pass


def topological_order(roots: Iterable[Node], since: int = 0) -> list[Node]:
    """List the roots and their ancestors, so that every node comes before its parents.

    A node is made after its parents, so "newest first" is such an order. You can ignore
    `since` in this file. Other files use it to leave out the nodes that are older than that.
    """
    stack = list(roots)
    seen = set(stack)
    while stack:  # recursion would hit Python's limit on a long chain of ops
        for parent in stack.pop().parents:
            if parent is not None and parent not in seen and parent.time >= since:
                seen.add(parent)
                stack.append(parent)
    return sorted(seen, key=lambda node: node.time, reverse=True)


class BackwardPass:
    """Backpropagation: the chain rule, applied node by node from the loss back to the leaves."""

    def __init__(self) -> None:
        self.grads: dict[Node, Array] = {}  # each node's gradient, as summed so far
        self.results: dict[Node, Array] = {}  # the final gradient of each leaf

    def run(self, order: Iterable[Node]) -> None:
        for node in order:
            # Every node that used this one's output has been visited, so the sum is complete.
            grad = self.grads.pop(node, None)
            if grad is not None:
                for parent, contribution in zip(node.parents, self.visit(node, grad)):
                    if parent is not None and contribution is not None:
                        self.accumulate(parent, contribution)

    def visit(self, node: Node, grad: Array) -> Sequence[Array | None]:
        """Return what the node contributes to the gradient of each of its parents."""
        if node.op is None:
            self.results[node] = grad
            return []
        return node.vjp(grad, needed=[parent is not None for parent in node.parents])

    def accumulate(self, node: Node, contribution: Array) -> None:
        """If a value was used several times, its gradient is the sum over those uses."""
        if node in self.grads:
            contribution = self.grads[node] + contribution
        self.grads[node] = contribution


# 5. The ops. Each `backward` multiplies `grad` by the derivative that the docstring gives.
# A gradient that is written as a `lambda` is computed only if its input needs one.


class Add(Op):
    """z = x + y, so dz/dx = dz/dy = 1."""

    def forward(self, x: Array, y: Array) -> Array:
        return x + y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return grad, grad


class Sub(Op):
    """z = x - y, so dz/dx = 1 and dz/dy = -1."""

    def forward(self, x: Array, y: Array) -> Array:
        return x - y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return grad, lambda: -grad


class Mul(Op):
    """z = x y, so dz/dx = y and dz/dy = x."""

    def forward(self, x: Array, y: Array) -> Array:
        return x * y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return lambda: grad * y, lambda: grad * x


class Div(Op):
    """z = x / y, so dz/dx = 1 / y and dz/dy = -x / y²."""

    def forward(self, x: Array, y: Array) -> Array:
        return x / y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return lambda: grad / y, lambda: -grad * (x / y / y)  # y * y could overflow


class Neg(Op):
    """y = -x, so dy/dx = -1."""

    def forward(self, x: Array) -> Array:
        return -x

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad


class Tanh(Op):
    """y = tanh x, so dy/dx = 1 - y²."""

    def forward(self, x: Array) -> Array:
        return np.tanh(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 - out * out)


class Log(Op):
    """y = ln x, so dy/dx = 1 / x."""

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / x


class Matmul(Op):
    """C = A B, so A's gradient is grad Bᵀ and B's is Aᵀ grad. Leading axes are a batch."""

    def forward(self, a: Array, b: Array) -> Array:
        return a @ b

    def backward(self, grad: Array, out: Array, a: Array, b: Array) -> Sequence[Gradient]:
        # Cᵢⱼ = Σₖ Aᵢₖ Bₖⱼ, so dL/dAᵢₖ = Σⱼ gradᵢⱼ Bₖⱼ. `.mT` transposes a matrix (not a vector).
        return lambda: grad @ b.mT, lambda: a.mT @ grad


LONG_SUM = 4096  # terms


class Sum(Op):
    """y = Σ xᵢ, so every dy/dxᵢ = 1."""

    def __init__(self, dims: tuple[int, ...], keepdim: bool) -> None:
        self.dims = dims  # the axes to sum over, counted from 0
        self.keepdim = keepdim  # whether those axes stay in the output, with size 1

    def forward(self, x: Array) -> Array:
        return accurate_sum(x, self.dims, self.keepdim)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        shape = [1 if dim in self.dims else size for dim, size in enumerate(x.shape)]
        return np.broadcast_to(grad.reshape(shape), x.shape)


def accurate_sum(x: Array, dims: tuple[int, ...], keepdims: bool = True) -> Array:
    """NumPy's sum. The library also has float32, in which a long sum needs more care."""
    if x.size > LONG_SUM and x.dtype == np.float32:
        # NumPy is accurate along a row in memory. Along other axes it loses digits, term by term.
        is_row = dims == (x.ndim - 1,) and x.flags.c_contiguous
        if not is_row and math.prod(x.shape[dim] for dim in dims) > LONG_SUM:
            return x.sum(dims, np.float64, keepdims=keepdims).astype(np.float32)
    return x.sum(dims, keepdims=keepdims)


class Softmax(Op):
    """yᵢ = exp xᵢ / Σ exp xⱼ, so xᵢ's gradient is yᵢ (gradᵢ - Σ gradⱼ yⱼ)."""

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def forward(self, x: Array) -> Array:
        # Subtracting the largest x does not change y, and keeps exp from overflowing.
        # The sum is then at least exp(0) = 1, unless a mask has made the whole row -∞.
        # For such a row, `initial` and `maximum` give zeros in place of NaN.
        largest = x.max(self.dims, keepdims=True, initial=np.finfo(x.dtype).min)
        exps = np.exp(x - largest)
        return exps / np.maximum(accurate_sum(exps, self.dims), 1)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        # dyⱼ/dxᵢ is yᵢ (1 - yᵢ) for j = i and -yᵢ yⱼ otherwise. Multiply by gradⱼ, and sum over j.
        return out * (grad - Sum(self.dims, keepdim=True)(grad * out))


class Where(Op):
    """z = x where the condition holds, else y. The branch not taken gets a gradient of 0."""

    def forward(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition, x, y)

    def backward(
        self, grad: Array, out: Array, condition: Array, x: Array, y: Array
    ) -> Sequence[Gradient]:
        return None, lambda: np.where(condition, grad, 0), lambda: np.where(condition, 0, grad)


class Reshape(Op):
    """y holds x's elements in a new shape, so the gradient takes x's shape again."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def forward(self, x: Array) -> Array:
        return x.reshape(self.shape)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return grad.reshape(x.shape)


class Permute(Op):
    """y is x with its axes reordered, so the gradient gets the inverse order."""

    def __init__(self, order: tuple[int, ...]) -> None:
        self.order = order  # axis i of y is axis order[i] of x

    def forward(self, x: Array) -> Array:
        return x.transpose(self.order)

    def backward(self, grad: Array, out: Array, x: Array) -> Array:
        return np.transpose(grad, [self.order.index(dim) for dim in range(x.ndim)])


def train_rnn() -> None:
    """Train a recurrent network of three units to answer "bbaa" as it reads "abba"."""
    one_hot = {"a": Tensor([[1], [0]]), "b": Tensor([[0], [1]])}
    U = Tensor([[0.5, 0.1], [0.6, 0.2], [0.7, 0.0]], requires_grad=True)
    W = Tensor([[0.5, 0.2, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.4]], requires_grad=True)
    V = Tensor([[0.1, 0.3, 0.2], [0.5, 0.8, 0.2]], requires_grad=True)
    for step in range(201):
        h, loss = Tensor(np.zeros((3, 1))), Tensor(0)
        for letter, target in zip("abba", "bbaa"):
            h = (U @ one_hot[letter] + W @ h).tanh()  # the hidden state
            probabilities = (V @ h).softmax(0)
            loss = loss - (probabilities * one_hot[target]).sum().log()  # the cross-entropy
        loss.backward()
        for weight in (U, W, V):
            assert weight.grad is not None
            weight.data -= 0.5 * weight.grad  # gradient descent, with a learning rate of 0.5
            weight.grad = None
        if step % 50 == 0:
            print(f"step {step:3}: loss {loss.data:.3f}")


if __name__ == "__main__":
    train_rnn()
