"""Scans, which carry a value along an axis: `scan`, `associative_scan`, and running extremes.

`scan` and `associative_scan` are plain Python that calls ordinary ops. So every transform works on
them without a rule of its own, and a traced program holds one copy of the ops for each step.
"""

from collections.abc import Callable
from operator import index

import numpy as np

from ..engine import arguments
from ..engine.arguments import along
from ..engine.arrays import Array
from ..engine.copies import cast, clone, detach, not_a_view
from ..engine.dtypes import get_default_dtype
from ..engine.errors import ShapeError
from ..engine.families import AlongAxes
from ..engine.op import Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from ..engine.trees import Tree, leaves, map_tree
from .activations import logaddexp
from .gathering import gather
from .shape import cat, flatten, flip, stack
from .sorting import Selected

# A loop with a state


def scan(
    f: Callable[[Tree, Tree], tuple[Tree, Tree]],
    init: Tree,
    xs: Tree = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Tree, Tree]:
    """Run `carry, y = f(carry, x)` for each x along the first axis of `xs`, as JAX's `scan` does.

    It returns the last carry, and the stacked ys. The carry, x and y may each be None, or a tuple,
    list or dict of tensors. Without `xs`, `length` gives the number of steps.
    Unlike in JAX, `f` is called at every step, so a traced program grows with the length.

    Example:

        >>> tg.scan(lambda total, x: (total + x, total), 0.0, tg.tensor([1.0, 2.0, 3.0]))
        (tensor(6.), tensor([0., 1., 3.]))
    """
    lengths = _lengths("scan", xs, 0) | (set() if length is None else {index(length)})
    if len(lengths) != 1 or min(lengths) < 0:
        raise ShapeError(
            f"scan: expected one number of steps, but got xs of shapes {_shapes(xs)} and "
            f"length={length}: give the first axes one size, or give only a length"
        )
    (steps,) = lengths
    if steps == 0:  # f still runs once, on zeros, because only f knows the shapes of its ys
        _, y = _step(f, init, _map(lambda x: x.sum(0), xs))
        return init, _map(lambda leaf: clone(detach(_stack(leaf))[:0]), y)

    carry, ys = init, [None] * steps
    for t in reversed(range(steps)) if reverse else range(steps):
        carry, ys[t] = _step(f, carry, _slice(xs, 0, t))
    return carry, _map(_stack, *ys)


def _step(f: Callable[[Tree, Tree], tuple[Tree, Tree]], carry: Tree, x: Tree) -> tuple[Tree, Tree]:
    result = f(carry, x)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(
            f"scan: f must return a pair (carry, y), but returned {_shapes(result)} (in shapes). "
            "If there is no y, return (carry, None)."
        )
    if _shapes(result[0]) != _shapes(carry):
        raise ShapeError(
            f"scan: f got a carry of shape {_shapes(carry)} and returned one of shape "
            f"{_shapes(result[0])}: give `init` the structure and the shapes that f returns"
        )
    return result[0], result[1]


def _stack(*values: Operand) -> Operand:
    """Stack the values. A Python number, such as a first carry, takes the dtype of a tensor."""
    dtype = next((x.dtype for x in values if hasattr(x, "dtype") and x.dtype.kind == "f"), None)
    return stack([x if isinstance(x, Tensor | Array) else np.asarray(x, dtype) for x in values])


# The parallel scan


def associative_scan(
    fn: Callable[[Tree, Tree], Tree], elems: Tree, reverse: bool = False, axis: int = 0
) -> Tree:
    """[a, fn(a, b), fn(fn(a, b), c), ...] along `axis`, as JAX's `associative_scan` gives it.

    `fn` must be associative, and must combine whole slices element by element. It is called about
    2 log₂ n times for n elements. `elems` may be a tuple, list or dict of tensors.

    Example:

        >>> tg.associative_scan(tg.add, tg.tensor([1, 2, 3, 4]))
        tensor([ 1,  3,  6, 10])
    """
    if len(_lengths("associative_scan", elems, axis)) != 1:
        raise ShapeError(
            f"associative_scan: expected tensors of one size along axis {axis}, but got shapes "
            f"{_shapes(elems)}"
        )
    first = next(x for x in leaves(elems) if x is not None)
    dim = arguments.axis(axis, first.ndim)
    if reverse:
        backwards = associative_scan(fn, _map(lambda x: flip(x, dim), elems), axis=dim)
        return _map(lambda x: flip(x, dim), backwards)
    return _prefixes(fn, elems, dim, first.shape[dim])


def _prefixes(fn: Callable[[Tree, Tree], Tree], elems: Tree, dim: int, n: int) -> Tree:
    if n < 2:
        return _map(clone, elems)
    # Combining neighbours halves the problem. Its solution gives the results at 1, 3, 5 and so on.
    left, right = _slice(elems, dim, slice(0, -1, 2)), _slice(elems, dim, slice(1, None, 2))
    pairs = fn(left, right)
    if _shapes(pairs) != _shapes(left):
        raise ShapeError(
            f"associative_scan: fn got two arguments of shape {_shapes(left)}, and must return "
            f"the same, but returned {_shapes(pairs)}"
        )
    odd = _prefixes(fn, pairs, dim, n // 2)
    # Each result at 2, 4, 6 and so on is one step from the result before it.
    even = _slice(elems, dim, slice(1))
    if n > 2:
        rest = fn(_slice(odd, dim, slice((n - 1) // 2)), _slice(elems, dim, slice(2, None, 2)))
        even = _map(lambda *parts: cat(parts, dim), even, rest)
    return _map(lambda a, b: _interleave(a, b, dim), even, odd)


def _interleave(even: Operand, odd: Operand, dim: int) -> Operand:
    """even[0], odd[0], even[1], odd[1] and so on. `even` may be longer by one."""
    count = odd.shape[dim]
    pairs = flatten(stack([even[along(dim, slice(count))], odd], dim + 1), dim, dim + 1)
    if even.shape[dim] == count:
        return not_a_view(pairs)
    return cat([pairs, even[along(dim, slice(count, None))]], dim)


# Helpers for trees, in which None is an empty branch


def _map(function: Callable[..., Operand], *trees: Tree) -> Tree:
    return map_tree(lambda x, *others: None if x is None else function(x, *others), *trees)


def _slice(tree: Tree, dim: int, key: int | slice) -> Tree:
    return _map(lambda x: x[along(dim, key)], tree)


def _shapes(tree: Tree) -> Tree:
    return _map(lambda x: tuple(getattr(x, "shape", ())), tree)


def _lengths(name: str, tree: Tree, dim: int) -> set[int]:
    tensors = [x for x in leaves(tree) if x is not None]
    if not all(getattr(x, "ndim", 0) for x in tensors):
        raise ShapeError(
            f"{name}: expected tensors or arrays with an axis to scan, but got shapes "
            f"{_shapes(tree)}. A list counts as several inputs: join it with tensor() or stack()."
        )
    return {x.shape[arguments.axis(dim, x.ndim)] for x in tensors}


# Running extremes and sums


@public()
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """ln cumsum(exp(input)) along `dim`, without overflow. An input of -∞ gets a gradient of 0."""
    dim = arguments.axis(dim, input.ndim)
    wide = cast(input, np.float64)  # in float32, large partial results would spoil the gradient
    result = associative_scan(logaddexp, wide, axis=dim) if input.ndim else clone(wide)
    return cast(result, input.dtype if input.dtype.kind == "f" else get_default_dtype())


class RunningArgExtreme(AlongAxes):
    """The index of the largest or smallest element so far. In a tie, it is the latest one."""

    def __init__(self, extreme: np.ufunc, dim: int) -> None:
        self.extreme, self.dims = extreme, (dim,)

    def forward(self, x: Array) -> Array:
        (dim,) = self.dims
        is_record = (x == self.extreme.accumulate(x, dim)) | np.isnan(x)
        # Each record's index is repeated until the next record. Every row starts with a record.
        rows = np.moveaxis(is_record, dim, -1)
        records = np.flatnonzero(rows)
        indices = np.repeat(records % x.shape[dim], np.diff(records, append=x.size))
        return np.ascontiguousarray(np.moveaxis(indices.reshape(rows.shape), -1, dim), np.int64)


def _running(extreme: np.ufunc, input: Tensor, dim: int) -> Selected:
    dim = arguments.axis(dim, input.ndim)
    if input.ndim == 0:
        return Selected(*(not_a_view(x[0]) for x in _running(extreme, input[None], 0)))
    indices = RunningArgExtreme(extreme, dim)(input)
    return Selected(gather(input, dim, indices), indices)


@public()
def cummax(input: Tensor, dim: int) -> Selected:
    """The running maximum along `dim`, and its indices. The latest of a tie gets the gradient."""
    return _running(np.maximum, input, dim)


@public()
def cummin(input: Tensor, dim: int) -> Selected:
    """The running minimum along `dim`, and its indices. The latest of a tie gets the gradient."""
    return _running(np.minimum, input, dim)
