# # Lab 7: Forward mode and second derivatives
#
# The backward pass gives the derivatives of one output with respect to every input. *Forward mode*
# gives the derivatives of every output along one direction of the inputs. It needs no graph,
# because each number carries its own derivative with it.
#
# ## Given: a dual number
#
# A `Dual` holds a `value` and a `tangent`. The tangent is the rate at which the value changes as
# the inputs move, so a constant's tangent is 0. Both parts may themselves be Duals, so compute with
# Python's operators.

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
# Return a Dual with the result and its tangent. For each input, multiply the derivative with
# respect to that input by the input's tangent. The result's tangent is the sum of these products.
def add(a: Dual, b: Dual) -> Dual:
    return Dual(a.value + b.value, a.tangent + b.tangent)


def multiply(a: Dual, b: Dual) -> Dual:
    return Dual(a.value * b.value, a.tangent * b.value + a.value * b.tangent)


def power(a: Dual, exponent: float) -> Dual:
    return Dual(a.value**exponent, exponent * a.value ** (exponent - 1) * a.tangent)


# ## Step 7.2: tanh
#
# Return a float for a float, and a Dual for a Dual. The value of that Dual may be a Dual too. As in
# lab 3, huge inputs must work.
def tanh(x: Any) -> Any:
    if not isinstance(x, Dual):
        return math.tanh(x)
    out = tanh(x.value)
    return Dual(out, (1 - out * out) * x.tangent)


# ## Step 7.3: The Jacobian-vector product
#
# Return the rate at which `f(*point)` changes as the point moves along `direction`, from one call
# of `f`. This directional derivative is the *Jacobian-vector product* (JVP). `f` may ignore its
# inputs and return a plain number.
def jvp(f: Callable[..., Any], point: list[Any], direction: list[float]) -> Any:
    inputs = [Dual(x, tangent) for x, tangent in zip(point, direction)]
    return as_dual(f(*inputs)).tangent


# ## Step 7.4: The second derivative
#
# `f` takes one number. Its derivative is a function that you can now compute, so differentiate that
# function in turn. The result must be exact, so use no finite difference.
def second_derivative(f: Callable[[Any], Any], x: float) -> float:
    def derivative(at: Any) -> Any:
        return jvp(f, [at], [1.0])

    return jvp(derivative, [x], [1.0])


# ## Step 7.5: Forward over reverse
#
# The *Hessian* is the matrix of all second derivatives of `f`. The *Hessian-vector product* (HVP)
# is the rate at which the gradient changes along `direction`. To get it, run lab 1's backward pass
# on `Value`s whose `data` are Duals, so that the gradients come out with tangents. Return those
# tangents, one for each input, from one call of `f`. A gradient that comes out as a plain number is
# a constant.
def hvp(f: Callable[..., Value], point: list[float], direction: list[float]) -> list[float]:
    inputs = [Value(Dual(x, tangent)) for x, tangent in zip(point, direction)]
    backward(f(*inputs))
    return [as_dual(x.grad).tangent for x in inputs]


# ## Try it: Newton's method, which divides the first derivative by the second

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
