"""The derivatives of a function, as other functions, in the manner of JAX.

Arguments and results may be floats, arrays, Tensors, or trees of them. Results are arrays, unless
an outer transform traces them, or they depend on a tensor that requires a gradient.

With `has_aux`, f returns a pair. The first item is differentiated, and the second is returned.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..engine.decorators import keeps_modules
from ..engine.dtypes import float32
from ..engine.errors import ShapeError
from ..engine.op import Operand
from ..engine.trees import Tree, leaves, map_tree
from ..ops.shape import cat
from .batching import vmap
from .calls import ForwardCall, ReverseCall, as_numeric, checked_vector, shapes

__all__ = ["grad", "hessian", "hvp", "jacfwd", "jacobian", "jvp", "value_and_grad", "vjp"]

Function = Callable[..., Any]
Argnums = int | Sequence[int]

# `jacobian` computes as many rows in one backward pass as keep each array below this size.
_MAX_ELEMENTS = 2**24


@keeps_modules
def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a scalar function by one argument, or by a tuple of them."""
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, assigned=(), updated=())  # so that it shows the signature of f
    def gradient(*args: Any, **kwargs: Any) -> Tree:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return gradient


@keeps_modules
def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the new function returns f's value too, from the same call."""

    @functools.wraps(f, assigned=(), updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Tree]:
        call = ReverseCall(*of_one_argument(f, argnums, args, kwargs), has_aux)
        if isinstance(call.value, dict | list | tuple) or np.size(call.value) != 1:
            raise ShapeError(
                "grad needs a function that returns a scalar, but got shape "
                f"{shapes(call.value)}: reduce it with sum() or mean(), or use jacobian"
            )
        grads = call.pull_back(np.ones(call.value.shape, call.value.dtype), retain_graph=False)
        value = call.for_user(call.value)
        return (value, *call.aux) if has_aux else value, call.for_user(grads)

    return value_and_gradient


def vjp(f: Function, *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode: f's value, and a function from v to the vector-Jacobian product vᵀJ.

    That function returns a tuple, with one item for each of the `primals`.
    """
    call = ReverseCall(lambda x: f(*x), primals, has_aux)

    def pullback(cotangent: Tree) -> tuple[Tree, ...]:
        v = checked_vector(cotangent, call.value, "the function's result")
        return call.for_user(call.pull_back(v), v)

    return call.for_user(call.value), pullback, *call.aux


def jvp(
    f: Function, primals: Sequence[Tree], tangents: Sequence[Tree], has_aux: bool = False
) -> tuple[Any, ...]:
    """Forward mode: f's value, and the Jacobian-vector product J v for the tangents v."""
    return ForwardCall(lambda x: f(*x), *as_tuples(primals, tangents), has_aux).results()


@keeps_modules
def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every ∂yᵢ/∂xⱼ, in the shape (*y.shape, *x.shape), from a batched backward pass."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        call = ReverseCall(*of_one_argument(f, argnums, args, kwargs), has_aux)
        max_rows = max(_MAX_ELEMENTS // call.largest_array_size(), 1)
        positions = itertools.count()

        def block(out: Operand) -> Tree:
            """The rows of the Jacobian that belong to one leaf of the result."""
            position, size = next(positions), math.prod(out.shape)

            def row(one_hot: Operand) -> Tree:
                return call.pull_back([None] * position + [one_hot.reshape(out.shape)])

            def rows_from(start: int) -> Tree:
                basis = np.eye(min(max_rows, size - start), size, start, out.dtype)
                return vmap(row, randomness="same")(basis)

            def joined(x: Operand, *parts: Operand) -> Operand:
                if not parts:
                    return np.zeros((*out.shape, *x.shape), x.dtype)
                rows = cat(parts) if len(parts) > 1 else parts[0]
                return rows.reshape((*out.shape, *x.shape))

            if size == 1:  # a single row needs no vmap
                return map_tree(joined, call.argument, row(np.ones(1, out.dtype)))
            return map_tree(joined, call.argument, *map(rows_from, range(0, size, max_rows)))

        blocks = call.for_user(map_tree(block, call.value))
        return (blocks, *call.aux) if has_aux else blocks

    return matrix


@keeps_modules
def jacfwd(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "same"
) -> Function:
    """The Jacobian, from batched forward mode. It is faster when x is small and y is large."""
    return lambda *args, **kwargs: forward_jacobian(
        *of_one_argument(f, argnums, args, kwargs), has_aux, randomness
    )


def forward_jacobian(f: Function, argument: Tree, has_aux: bool, randomness: str) -> Tree:
    """The Jacobian of f at one argument. Column j is the JVP with the j-th unit vector."""
    like = map_tree(as_numeric, argument)
    edges = list(accumulate((math.prod(x.shape) for x in leaves(like)), initial=0))

    def split(matrix: Operand) -> Tree:
        """Divide the last axis, which has an entry for each input element, among the leaves."""
        parts = (matrix[..., start:stop] for start, stop in pairwise(edges))
        return map_tree(lambda x: next(parts).reshape((*matrix.shape[:-1], *x.shape)), like)

    def column(tangent: Tree, _: Operand) -> Tree:
        return ForwardCall(f, argument, tangent, has_aux).results()[1:]

    basis = np.eye(edges[-1], dtype=np.result_type(float32, *(x.dtype for x in leaves(like))))
    # The basis itself gives vmap the batch size, even if the argument has no leaves.
    columns, *aux = vmap(column, 0, (-1, *[None] * has_aux), randomness)(split(basis), basis)
    blocks = map_tree(split, columns)
    return (blocks, *aux) if has_aux else blocks


@keeps_modules
def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every second derivative, in the shape (*y.shape, *x.shape, *x.shape)."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def hvp(f: Function, primals: Sequence[Tree], tangents: Sequence[Tree]) -> Tree:
    """H v for a scalar function, without building its Hessian H. Several primals give a tuple."""
    primals, tangents = as_tuples(primals, tangents)
    _, pullback = vjp(grad(f, range(len(primals))), *primals)
    products = pullback(tangents)  # vᵀH, which is H v since H is symmetric
    return products[0] if len(primals) == 1 else products


def as_tuples(primals: object, tangents: object) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
    """Check that the primals and the tangents are sequences, and return them as tuples."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError(
            "primals and tangents must be tuples with one item for each argument, as in (x,), "
            f"(v,), but got {type(primals).__name__} and {type(tangents).__name__}"
        )
    return tuple(primals), tuple(tangents)


def of_one_argument(
    f: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Function, Tree]:
    """Return f as a function of only the arguments that `argnums` picks, and their values."""
    several = isinstance(argnums, Sequence)
    numbers = argnums if isinstance(argnums, Sequence) else [argnums]
    positions = [n % len(args) for n in numbers if -len(args) <= n < len(args)]
    if len(set(positions)) != len(numbers):
        raise TypeError(
            f"argnums={argnums} must pick different positional arguments, "
            f"and the call has {len(args)}"
        )

    def call(x: Tree) -> Tree:
        picked = dict(zip(positions, x if several else [x]))
        return f(*(picked.get(position, arg) for position, arg in enumerate(args)), **kwargs)

    return call, tuple(args[position] for position in positions) if several else args[positions[0]]
