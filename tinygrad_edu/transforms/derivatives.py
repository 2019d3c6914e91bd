"""The derivatives of a function, as other functions, in the manner of JAX.

Arguments and results may be floats, arrays, Tensors, or trees of them. Results are arrays, unless
something outside the call follows them: an outer transform, or a weight that requires a gradient.

With `has_aux`, f returns a pair. Its first part is differentiated, and the second is handed on.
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
from ..engine.trees import Tree, leaves, map_tree
from ..ops.shape import cat
from .calls import Carried, Recorded, numeric, shapes, vector
from .mapping import vmap

__all__ = ["grad", "hessian", "hvp", "jacfwd", "jacobian", "jvp", "value_and_grad", "vjp"]

Function = Callable[..., Any]
Argnums = int | Sequence[int]

_MOST_AT_ONCE = 2**24  # elements in one value of a Jacobian's pass; more rows go in a later pass


@keeps_modules
def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a scalar function by one argument, or by a tuple of them."""
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, assigned=(), updated=())  # for its signature
    def gradient(*args: Any, **kwargs: Any) -> Tree:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


@keeps_modules
def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the new function returns f's value too, from the same call."""

    @functools.wraps(f, assigned=(), updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Tree]:
        call = Recorded(*of_one_argument(f, argnums, args, kwargs), has_aux)
        if isinstance(call.value, dict | list | tuple) or np.size(call.value) != 1:
            raise ShapeError(
                "grad needs a function that returns a scalar, but got shape "
                f"{shapes(call.value)}: reduce it with sum() or mean(), or use jacobian"
            )
        found = call.pull_back(np.ones(call.value.shape, call.value.dtype), retain_graph=False)
        value = call.handed_over(call.value)
        return (value, *call.aux) if has_aux else value, call.handed_over(found)

    return value_and_gradient


def vjp(f: Function, *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode: f's value, and a function from v to vᵀJ, as a tuple with one part a primal."""
    call = Recorded(lambda x: f(*x), primals, has_aux)

    def pullback(cotangent: Tree) -> tuple[Tree, ...]:
        v = vector(cotangent, call.value, "the function's result")
        return call.handed_over(call.pull_back(v), v)

    return call.handed_over(call.value), pullback, *call.aux


def jvp(
    f: Function, primals: Sequence[Tree], tangents: Sequence[Tree], has_aux: bool = False
) -> tuple[Any, ...]:
    """Forward mode: f's value, and J v, which is how fast it changes along the tangents v."""
    return Carried(lambda x: f(*x), *as_tuples(primals, tangents), has_aux).results()


@keeps_modules
def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every ∂yᵢ/∂xⱼ, in the shape (*y.shape, *x.shape): a backward pass for all yᵢ at once."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        call = Recorded(*of_one_argument(f, argnums, args, kwargs), has_aux)
        at_once, positions = max(_MOST_AT_ONCE // call.largest_value(), 1), itertools.count()

        def block(out: Any) -> Tree:
            position, size = next(positions), math.prod(out.shape)

            def row(seed: Any) -> Tree:
                return call.pull_back([None] * position + [seed.reshape(out.shape)])

            def rows(start: int) -> Tree:  # from that one on
                basis = np.eye(min(at_once, size - start), size, start, out.dtype)
                return vmap(row, randomness="same")(basis)

            def joined(x: Any, *parts: Any) -> Any:
                whole = (
                    cat(parts) if len(parts) > 1 else parts[0] if parts else np.zeros(0, x.dtype)
                )
                return whole.reshape((*out.shape, *x.shape))

            if size == 1:  # which needs no batch
                return map_tree(joined, call.argument, row(np.ones(1, out.dtype)))
            return map_tree(joined, call.argument, *map(rows, range(0, size, at_once)))

        found = call.handed_over(map_tree(block, call.value))
        return (found, *call.aux) if has_aux else found

    return matrix


@keeps_modules
def jacfwd(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "same"
) -> Function:
    """The same matrix from forward mode, for all xⱼ at once. It suits a small x and a large y."""
    return lambda *args, **kwargs: forward_jacobian(
        *of_one_argument(f, argnums, args, kwargs), has_aux, randomness
    )


def forward_jacobian(f: Function, argument: Tree, has_aux: bool, randomness: str) -> Tree:
    """`jacfwd` at one argument."""
    like = map_tree(numeric, argument)
    edges = list(accumulate((math.prod(x.shape) for x in leaves(like)), initial=0))

    def cut(axis: Any, shape: Callable[[Any], Any]) -> Tree:
        """The last axis has a place for each element of the argument: give each leaf its own."""
        spans = pairwise(edges)
        return map_tree(lambda x: axis[..., slice(*next(spans))].reshape(shape(x)), like)

    def column(unit: Any) -> Tree:
        call = Carried(f, argument, cut(unit, np.shape), has_aux)
        return call.results()[1:]

    basis = np.eye(edges[-1], dtype=np.result_type(float32, *(x.dtype for x in leaves(like))))
    columns, *aux = vmap(column, 0, (-1, *[None] * has_aux), randomness)(basis)
    found = map_tree(lambda y: cut(y, lambda x: (*y.shape[:-1], *x.shape)), columns)
    return (found, *aux) if has_aux else found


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


def as_tuples(primals: Any, tangents: Any) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
    """Both, once they are known to have one item for each argument."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError(
            "primals and tangents must be tuples with one item for each argument, as in (x,), "
            f"(v,), but got {type(primals).__name__} and {type(tangents).__name__}"
        )
    return tuple(primals), tuple(tangents)


def of_one_argument(
    f: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Function, Tree]:
    """f as a function of only what `argnums` picks, and the value to call it with."""
    several = isinstance(argnums, Sequence)
    numbers = argnums if isinstance(argnums, Sequence) else [argnums]
    places = [n % len(args) for n in numbers if -len(args) <= n < len(args)]
    if len(set(places)) != len(numbers):
        raise TypeError(
            f"argnums={argnums} must pick different positional arguments, "
            f"and the call has {len(args)}"
        )

    def call(x: Tree) -> Tree:
        picked = dict(zip(places, x if several else [x]))
        return f(*(picked.get(place, arg) for place, arg in enumerate(args)), **kwargs)

    return call, tuple(args[place] for place in places) if several else args[places[0]]
