# # Lab 7: Forward mode and second derivatives
#
# Backward gives one output's slope for every input. Forward mode gives every output's slope along
# one direction of the inputs, and needs no graph: each number carries its own slope with it.
#
# ## Given: a number with its tangent
#
# A `Dual` is a `value`, and the `tangent` at which that value changes as the inputs move. A
# constant's tangent is 0. Both parts may themselves be Duals, so compute with Python's operators.

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .lab1_scalars import Operators, Value, backward


class Dual(Operators):
    def __init__(self, value: Any, tangent: Any):
        self.value = value
        self.tangent = tangent

    def __repr__(self) -> str:
        return f"Dual({self.value}, {self.tangent})"

    def __add__(self, other: Dual | float) -> Dual:
        return add(self, as_dual(other))

    def __mul__(self, other: Dual | float) -> Dual:
        return multiply(self, as_dual(other))

    def __pow__(self, exponent: float) -> Dual:
        return power(self, exponent)


def as_dual(x: Dual | float) -> Dual:
    return x if isinstance(x, Dual) else Dual(x, 0.0)


# ## Step 7.1: Arithmetic with tangents
#
# Return the result and its tangent: the sum, over the inputs, of the slope for that input times
# that input's tangent.
def add(a: Dual, b: Dual) -> Dual:
    return Dual(a.value + b.value, a.tangent + b.tangent)


def multiply(a: Dual, b: Dual) -> Dual:
    return Dual(a.value * b.value, a.tangent * b.value + a.value * b.tangent)


def power(a: Dual, exponent: float) -> Dual:
    return Dual(a.value**exponent, exponent * a.value ** (exponent - 1) * a.tangent)


# ## Step 7.2: tanh
#
# Give a float for a float, and a Dual for a Dual, whose value may be a Dual in turn.
def tanh(x: Any) -> Any:
    if not isinstance(x, Dual):
        return math.tanh(x)
    out = tanh(x.value)
    return Dual(out, (1 - out * out) * x.tangent)


# ## Step 7.3: The slope along a direction
#
# Return the rate at which `f(*point)` changes as the point moves along `direction`, from one call
# of `f`. This is the Jacobian-vector product. `f` may ignore its inputs and return a plain number.
def jvp(f: Callable[..., Any], point: list[Any], direction: list[float]) -> Any:
    inputs = [Dual(x, tangent) for x, tangent in zip(point, direction)]
    return as_dual(f(*inputs)).tangent


# ## Step 7.4: The second derivative
#
# `f` takes one number. Its derivative is a function that you can now compute, so differentiate
# that. The result is exact: there is no nudge in it.
def second_derivative(f: Callable[[Any], Any], x: float) -> float:
    def slope(at: Any) -> Any:
        return jvp(f, [at], [1.0])

    return jvp(slope, [x], [1.0])


# ## Step 7.5: Forward over reverse
#
# The Hessian holds all the second derivatives of `f`. Its product with a direction is the rate at
# which the gradient changes along that direction. So run lab 1's backward pass on `Value`s whose
# `data` are Duals: the gradients come out with tangents. Return those, one for each input, from
# one call of `f`. A gradient that comes out as a plain number is a constant.
def hvp(f: Callable[..., Value], point: list[float], direction: list[float]) -> list[float]:
    inputs = [Value(Dual(x, tangent)) for x, tangent in zip(point, direction)]
    backward(f(*inputs))
    return [as_dual(x.grad).tangent for x in inputs]


# ## Try it: Newton's method, which divides the slope by the curvature

if __name__ == "__main__":

    def loss(x: Any) -> Any:
        return (x * x - 2) ** 2

    x = 2.0
    for _ in range(6):
        x -= jvp(loss, [x], [1.0]) / second_derivative(loss, x)
        print(f"x = {x:.12f}")
    print("The Hessian of x²y at (3, 4):")
    for direction in ([1.0, 0.0], [0.0, 1.0]):
        print(hvp(lambda x, y: x * x * y, [3.0, 4.0], direction))
