"""Transforms take a function and give its derivative as another function, as in JAX.

Arguments and results may be floats, arrays, Tensors, or trees of them. Results are arrays, unless
something outside the call follows them: an outer transform, or a weight that requires a gradient.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.graph import EAGER, Node
from ..engine.nested import Nested, pull_back
from ..engine.numpy_promotion import is_python_number
from ..engine.tensor import Tensor
from ..engine.wrappers import kind_of, lowered, owned, raised
from ..ops import stack
from ..ops.copies import cast
from ..ops.dtypes import Array, float32, new_array
from ..ops.errors import ShapeError
from ..ops.levels import Followed, as_kind
from ..ops.mode import mode
from ..ops.trees import Tree, leaves, map_tree

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of a scalar function by one argument, or by a tuple of them."""
    both = value_and_grad(f, argnums)
    return lambda *args, **kwargs: both(*args, **kwargs)[1]


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Like `grad`, but the new function returns f's value too, from the same call."""

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Tree]:
        call = Recorded(*_of_one_argument(f, argnums, args, kwargs))
        if isinstance(call.value, dict | list | tuple) or np.size(call.value) != 1:
            raise ShapeError(
                "grad needs a function that returns a scalar, but got shape "
                f"{_shapes(call.value)}: reduce it with sum() or mean(), or use jacobian"
            )
        seed = np.ones(call.value.shape, call.value.dtype)
        return _result((call.value, call.pull_back(seed)), call)

    return both


def vjp(f: Function, *primals: Tree) -> tuple[Tree, Function]:
    """Reverse mode: f's value, and a function from v to vᵀJ, as a tuple with one part a primal."""
    call = Recorded(lambda x: f(*x), primals)

    def pullback(cotangent: Tree) -> tuple[Tree, ...]:
        v = _vector(cotangent, call.value, "the function's result")
        return _result(call.pull_back(v), call, v)

    return _result(call.value, call), pullback


def jvp(f: Function, primals: Sequence[Tree], tangents: Sequence[Tree]) -> tuple[Tree, Tree]:
    """Forward mode: f's value, and J v, which is how fast it changes along the tangents v.

    u ↦ Jᵀu is linear, so pulling v back through it gives J v, whatever u is. That takes two
    reverse passes, and no op needs a second rule.
    """
    primals, tangents = _as_tuples(primals, tangents)
    call = Recorded(lambda x: f(*x), primals)
    v = _vector(tangents, call.argument, "the primals")
    linear = Recorded(call.pull_back, map_tree(_float_zeros, call.value))
    return _result((call.value, linear.pull_back(v)), call, v)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """Every ∂yᵢ/∂xⱼ, in the shape (*y.shape, *x.shape). It takes one backward pass for each yᵢ."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        call = Recorded(*_of_one_argument(f, argnums, args, kwargs))

        def block(out: Any, position: int) -> Tree:
            def join(leaf: Any, *rows: Any) -> Any:
                whole = stack(rows) if rows else np.zeros(0, leaf.dtype)
                return whole.reshape((*out.shape, *leaf.shape))

            def row(i: int) -> Tree:
                seeds: list[Any] = [None] * len(call.outputs)
                seeds[position] = (places == i).astype(out.dtype)
                return call.pull_back(seeds)

            places = np.arange(math.prod(out.shape)).reshape(out.shape)
            return map_tree(join, call.argument, *map(row, range(places.size)))

        positions = itertools.count()
        return _result(map_tree(lambda out: block(out, next(positions)), call.value), call)

    return matrix


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Every second derivative, in the shape (*y.shape, *x.shape, *x.shape)."""
    return jacobian(jacobian(f, argnums), argnums)


def hvp(f: Function, primals: Sequence[Tree], tangents: Sequence[Tree]) -> Tree:
    """H v for a scalar function, without building its Hessian H. Several primals give a tuple."""
    primals, tangents = _as_tuples(primals, tangents)
    _, pullback = vjp(grad(f, range(len(primals))), *primals)
    products = pullback(tangents)  # vᵀH, which is H v since H is symmetric
    return products[0] if len(primals) == 1 else products


class Recorded:
    """One call y = f(x) on a level of its own, so that nested calls cannot mix their variables."""

    def __init__(self, f: Function, argument: Tree) -> None:
        with Nested() as level:
            x = map_tree(lambda leaf: _variable(level, leaf), argument)
            self.inputs = [leaf._node for leaf in leaves(x)]
            self.argument = map_tree(lambda leaf: leaf._value, x)
            self.outputs: list[Node | None] = []

            def taken_apart(y: Any) -> Any:
                value, node = level.taken_apart(_numeric(y))
                self.outputs.append(node)
                return value

            self.value = map_tree(taken_apart, f(x))

    def pull_back(self, v: Tree) -> Tree:
        """vᵀ ∂y/∂x, from one backward pass that frees nothing. It is zero where y ignores x."""
        found = iter(pull_back(self.outputs, leaves(v), self.inputs))
        return map_tree(
            lambda x: _float_zeros(x) if (g := next(found)) is None else g, self.argument
        )


def _variable(level: Nested, given: Any) -> Tensor:
    value = _numeric(given)
    if value.dtype.kind != "f":
        raise TypeError(
            f"only floats can be differentiated by, but an argument is {value.dtype}: "
            "write 2.0 for 2, or leave it out of argnums"
        )
    x = level.variable(value._current() if isinstance(value, Tensor) else value, kind_of(value))
    if is_python_number(given):
        x._is_python_float = True
    return x


def _numeric(value: Any) -> Any:
    if not isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        raise TypeError(
            "a transformed function must take and return floats, arrays or Tensors, or lists, "
            f"tuples and dicts of them, but got {type(value).__name__}"
        )
    return value if isinstance(value, Tensor) else np.asarray(value)


def _float_zeros(like: Any) -> Array:
    return np.zeros(like.shape, like.dtype if like.dtype.kind == "f" else float32)


def _result(tree: Tree, call: Recorded, vector: Tree = ()) -> Tree:
    """Copies, since the graph may still need the originals: Tensors if they are in the user's."""
    given = leaves((call.argument, call.value, vector))
    layers = [layer for x in given if isinstance(x, Tensor) for layer in x._current()._layers()]
    if mode.recording and any(layer._level is EAGER and layer._node for layer in layers):
        return map_tree(lambda x: raised(owned(x, x.dtype), Tensor), tree)
    kind = Followed._array_kind
    return map_tree(lambda x: as_kind(lowered(owned(x, x.dtype)), kind), tree)


def _shapes(tree: Tree) -> Tree:
    return map_tree(np.shape, tree)


def _vector(given: Tree, like: Tree, name: str) -> Tree:
    """A tangent or a cotangent, which must be laid out as `like` is."""
    if _shapes(given) != _shapes(like):
        raise ShapeError(
            f"a vector must have the shapes of {name}, {_shapes(like)}, but got {_shapes(given)}"
        )
    return map_tree(
        lambda t, v: cast(v, t.dtype) if isinstance(v, Tensor) else new_array(v, t.dtype),
        like,
        given,
    )


def _as_tuples(primals: Any, tangents: Any) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError(
            "primals and tangents must be tuples with one item for each argument, as in (x,), "
            f"(v,), but got {type(primals).__name__} and {type(tangents).__name__}"
        )
    return tuple(primals), tuple(tangents)


def _of_one_argument(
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
