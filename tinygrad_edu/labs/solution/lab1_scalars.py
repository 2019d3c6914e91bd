# # Lab 1: A scalar engine
#
# In these labs you write an autodiff framework, and train a Transformer with it. In each step,
# replace every `raise NotImplementedError` with your code. Keep the names and the given code as
# they are, and add any helpers that you like. In this folder:
#
#     tinygrad-edu lab check .        # grades your work, up to the first step that fails
#     tinygrad-edu lab solution 1.1   # shows one step, if you are stuck
#     python lab1_scalars.py          # runs "Try it", once the lab's steps pass
#
# ## Given: a node of the computation graph
#
# The *computation graph* records which numbers were computed from which. A `Value` is one node of
# it. It holds a number in `data`, the nodes that it was computed from in `inputs`, and a *backward
# function* in `rule`.
#
# The backward function takes `grad`, the derivative of the final result with respect to this node.
# It returns a tuple with one *contribution* for each input. That contribution is `grad` times the
# derivative of this node with respect to the input, as the chain rule says. For example, this
# operation, or *op*, doubles a number:
#
#     def double(a):
#         return Value(2 * a.data, (a,), lambda grad: (grad * 2,))

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Rule = Callable[[Any], tuple[Any, ...]]


class Operators:
    """Adds the rest of Python's arithmetic to a class that has +, * and **."""

    __array_ufunc__ = None  # makes NumPy call our method for `array * self`

    def __radd__(self: Any, other: Any) -> Any:
        return self + other

    def __rmul__(self: Any, other: Any) -> Any:
        return self * other

    def __neg__(self: Any) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return subtract(self, other)

    def __rsub__(self, other: Any) -> Any:
        return subtract(other, self)

    def __truediv__(self, other: Any) -> Any:
        return divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return divide(other, self)


class Value(Operators):
    def __init__(self, data: Any, inputs: tuple[Value, ...] = (), rule: Rule = lambda grad: ()):
        self.data = data
        self.inputs = inputs
        self.rule = rule  # the backward function
        self.grad = 0.0

    def __repr__(self) -> str:
        return f"Value({self.data})"

    def __add__(self, other: Value | float) -> Value:
        return add(self, other if isinstance(other, Value) else Value(other))

    def __mul__(self, other: Value | float) -> Value:
        return multiply(self, other if isinstance(other, Value) else Value(other))

    def __pow__(self, exponent: float) -> Value:
        return power(self, exponent)


# ## Step 1.1: Add and multiply
#
# Return a new `Value` with its data, its inputs and its backward function. Compute with the numbers
# `a.data` and `b.data`, because `a + b` would call `add` again. A backward function only returns
# contributions, and changes no `.grad`. Throughout this lab, use Python's operators and not `math`,
# NumPy or `float()`, because lab 7 puts another kind of number into `data`.
def add(a: Value, b: Value) -> Value:
    return Value(a.data + b.data, (a, b), lambda grad: (grad, grad))


def multiply(a: Value, b: Value) -> Value:
    return Value(a.data * b.data, (a, b), lambda grad: (grad * b.data, grad * a.data))


# ## Step 1.2: Powers
#
# The exponent is a plain number, so the node has one input. A tuple of one is written `(x,)`. The
# derivative of a power such as a² must also be right where a is 0.
def power(a: Value, exponent: float) -> Value:
    def rule(grad: Any) -> tuple[Any]:
        return (grad * exponent * a.data ** (exponent - 1),)

    return Value(a.data**exponent, (a,), rule)


# ## Step 1.3: Subtract and divide
#
# These need no backward function, because you can compose them of `+`, `*` and `**`. Either
# argument may be a plain number. Use only those operators, and not `Value` or `.data`, so that the
# tensors of lab 2 can use the same two functions.
def subtract(a: Any, b: Any) -> Any:
    return a + b * -1.0


def divide(a: Any, b: Any) -> Any:
    return a * b**-1.0


# ## Step 1.4: Topological order
#
# List `root` and every node that it was computed from. Each node appears once, and after all of its
# inputs. Such a list is a *topological order* of the graph. Look only at `.inputs`, because lab 2
# uses this function too. Nodes can be put into a set.
#
# A graph may be thousands of nodes deep, which is too deep for recursion in Python. So keep a stack
# of your own. A node stays on the stack until all of its inputs are in the list.
def topological_order(root: Any) -> list[Any]:
    order, listed, stack = [], set(), [root]
    while stack:
        waiting = [node for node in stack[-1].inputs if node not in listed]
        if waiting:
            stack.append(waiting[0])
        else:
            order.append(stack.pop())
            listed.add(order[-1])
    return order


# ## Step 1.5: The backward pass
#
# Store in each node's `.grad` the derivative of `root` with respect to that node. The root's own
# gradient is 1. Call each node's backward function once, when its `.grad` is complete, and pass the
# contributions to its inputs. A node may be used more than once, which is called *fan-out*. Its
# gradient is then the sum of the contributions. Every `.grad` starts at 0, and a graph gets only
# one backward pass. This algorithm is *backpropagation*, or reverse-mode autodiff.
def backward(root: Value) -> None:
    root.grad = 1.0
    for node in reversed(topological_order(root)):
        for parent, contribution in zip(node.inputs, node.rule(node.grad)):
            parent.grad += contribution


# ## Try it: find √2 by gradient descent

if __name__ == "__main__":
    x = Value(1.0)
    for _ in range(8):
        loss = (x * x - 2) ** 2
        backward(loss)
        print(f"x = {x.data:.5f}   loss = {loss.data:.5f}   gradient = {x.grad:.5f}")
        x = Value(x.data - 0.05 * x.grad)
