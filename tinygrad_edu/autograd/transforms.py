"""Transforms take a function and give its derivative as another function, as in JAX.

Each calls the function once on fresh tensors, and then runs backward passes through that call.
Arguments and results may be floats, arrays, Tensors, or trees of them. Results are arrays, unless
an argument or a closed-over value requires a gradient: then they are Tensors in its graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops import clone, stack
from ..ops.dtypes import new_array
from ..ops.op import ShapeError
from . import functional
from .creation import ones_like, tensor, zeros, zeros_like
from .graph import clock
from .mode import enable_grad, mode, switch
from .tensor import Tensor
from .trees import Tree, leaves, map_tree

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of a scalar function by one argument, or by a tuple of them."""
    both = value_and_grad(f, argnums)
    return lambda *args, **kwargs: both(*args, **kwargs)[1]


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Like `grad`, but the new function returns f's value too, from the same call."""

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Tree]:
        x, y, recorded = _trace(*_of_one_argument(f, argnums, args, kwargs))
        if not isinstance(y, Tensor) or y.numel() != 1:
            raise ShapeError(
                f"grad needs a function that returns a scalar, but got shape {_shapes(y)}: "
                "reduce it with sum() or mean(), or use jacobian"
            )
        return _result((y, _pull_back(y, ones_like(y), x, recorded)), recorded)

    return both


def vjp(f: Function, *primals: Tree) -> tuple[Tree, Function]:
    """Reverse mode: f's value, and a function from v to vᵀJ, as a tuple with one part a primal."""
    x, y, recorded = _trace(lambda x: f(*x), primals)

    def pullback(cotangent: Tree) -> tuple[Tree, ...]:
        v = _vector(cotangent, y, "the function's result")
        record = mode.recording and (recorded or _any_recorded(v))
        return _result(_pull_back(y, v, x, record), record)

    return _result(y, recorded), pullback


def jvp(f: Function, primals: Sequence[Tree], tangents: Sequence[Tree]) -> tuple[Tree, Tree]:
    """Forward mode: f's value, and J v, which is how fast it changes along the tangents v.

    u ↦ Jᵀu is linear, so pulling v back through it gives J v, whatever u is. That takes two
    reverse passes, and no op needs a second rule.
    """
    primals, tangents = _as_tuples(primals, tangents)
    x, y, recorded = _trace(lambda x: f(*x), primals)
    v = _vector(tangents, x, "the primals")
    recorded = recorded or _any_recorded(v)
    u = map_tree(lambda out: zeros_like(out).requires_grad_(out.requires_grad), y)
    return _result((y, _pull_back(_pull_back(y, u, x, True), v, u, recorded)), recorded)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """Every ∂yᵢ/∂xⱼ, in the shape (*y.shape, *x.shape). It takes one backward pass for each yᵢ."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        x, y, recorded = _trace(*_of_one_argument(f, argnums, args, kwargs))

        def block(out: Tensor) -> Tree:
            def join(leaf: Tensor, *rows: Tensor) -> Tensor:
                whole = stack(rows) if rows else zeros(0, dtype=leaf.dtype)
                return whole.reshape((*out.shape, *leaf.shape))

            places = np.arange(out.numel()).reshape(out.shape)
            rows = [_pull_back(out, tensor(places == i), x, recorded) for i in range(places.size)]
            return map_tree(join, x, *rows)

        return _result(map_tree(block, y), recorded)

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


def _trace(f: Function, argument: Tree) -> tuple[Tree, Tree, bool]:
    """Record y = f(x). Return x, y, and whether some outer graph needs our work recorded too."""
    start = next(clock)
    with enable_grad(), switch("in_rule", True):
        x = map_tree(_variable, argument)
        # f gets aliases, because an in-place op would move a tensor to another node.
        y = map_tree(_tensor, f(map_tree(lambda t: Tensor._wrap(t._array, t._source), x)))
    return x, y, mode.recording and _reaches_before(start, leaves((x, y)))


def _variable(value: Any) -> Tensor:
    """A node of its own, which nothing outside this call uses. So nested calls cannot mix."""
    given = _tensor(value)
    return clone(given if given.requires_grad else given.detach().requires_grad_())


def _tensor(value: Any) -> Tensor:
    if not isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        raise TypeError(
            "a transformed function must take and return floats, arrays or Tensors, or lists, "
            f"tuples and dicts of them, but got {type(value).__name__}"
        )
    return value if isinstance(value, Tensor) else tensor(value)


def _reaches_before(start: int, tensors: list[Tensor]) -> bool:
    """Whether the tensors' graph has a node from before the time `start`."""
    waiting, seen = [t._source[0] for t in tensors if t._source], set()
    while waiting:
        node = waiting.pop()
        if node.time < start:
            return True
        if node not in seen:
            seen.add(node)
            waiting += [parent[0] for parent in node.parents if parent]
    return False


def _pull_back(y: Tree, v: Tree, x: Tree, record: bool) -> Tree:
    """vᵀ ∂y/∂x, from one backward pass that frees nothing. It is zero where y ignores x."""
    seeds = [(out, seed) for out, seed in zip(leaves(y), leaves(v)) if out.requires_grad]
    inputs, found = [t for t in leaves(x) if t.requires_grad], {}
    if seeds and inputs:
        outputs, vectors = zip(*seeds)
        grads = functional.grad(outputs, inputs, vectors, True, record, allow_unused=True)
        found = {id(t): grad for t, grad in zip(inputs, grads) if grad is not None}
    return map_tree(lambda t: found[id(t)] if id(t) in found else zeros_like(t), x)


def _result(tree: Tree, recorded: bool) -> Tree:
    # Copies, since the graph may still need the originals.
    return tree if recorded else map_tree(lambda t: t._array.copy(), tree)


def _any_recorded(tree: Tree) -> bool:
    return any(t._is_recorded for t in leaves(tree))


def _shapes(tree: Tree) -> Tree:
    return map_tree(np.shape, tree)


def _vector(given: Tree, like: Tree, name: str) -> Tree:
    """Tensors for a tangent or a cotangent, which must be laid out as `like` is."""
    if _shapes(given) != _shapes(like):
        raise ShapeError(
            f"a vector must have the shapes of {name}, {_shapes(like)}, but got {_shapes(given)}"
        )
    return map_tree(
        lambda t, v: v if isinstance(v, Tensor) else Tensor._wrap(new_array(v, t.dtype)),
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
