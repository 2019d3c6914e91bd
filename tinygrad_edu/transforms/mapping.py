"""`vmap`: wrap the arguments for a `Batch` level, call the function, and unwrap its results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.arguments import along
from ..engine.arrays import memory_owner, refuse_subclass
from ..engine.copies import not_a_view
from ..engine.decorators import keeps_modules
from ..engine.families import as_batch
from ..engine.graph import class_of, unshared, unwrapped, wrapped
from ..engine.interpreter import Tracer, as_class, raw_array
from ..engine.sharing import share
from ..engine.tensor import Tensor
from ..engine.trees import Tree, leaves, map_tree
from ..numpy_api.promotion import only_arrays
from ..ops.shape import cat, movedim
from .batch import BatchInterpreter, has_axes
from .outside_draws import DrawDetector

RANDOMNESS = "error", "different", "same"


@keeps_modules
def vmap(
    func: Callable[..., Any],
    in_dims: Tree = 0,
    out_dims: Tree = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The function for a batch: as if it were called on each example, and the results stacked.

    Args:
        in_dims: the axis that holds the examples, or None for an argument that they share. One for
            all, or a tuple with one for each positional argument, which may be a tree like it.
        out_dims: where that axis goes in the results, likewise.
        randomness: whether examples get "different" random numbers, the "same", or an "error".
        chunk_size: the most examples to do at once, which bounds the memory.

    It gives Tensors for Tensors, and arrays for arrays.
    """
    if randomness not in RANDOMNESS:
        raise ValueError(f"vmap: randomness must be one of {RANDOMNESS}, but got {randomness!r}")
    if chunk_size is not None and (chunk_size < 1 or randomness == "same"):
        raise ValueError("vmap: chunk_size must be 1 or more, and chunks cannot share their draws")

    def batched(*args: Any, **kwargs: Any) -> Tree:
        dims = _spread("in_dims", tuple(in_dims) if type(in_dims) is list else in_dims, args)
        mapped = [(x, dim) for x, dim in zip(leaves(args), leaves(dims)) if dim is not None]
        memory = {id(memory_owner(raw_array(x))) for x in leaves((args, kwargs)) if has_axes(x)}

        def wrap(x: Any, dim: int | None) -> Any:
            if dim is None:
                return x
            refuse_subclass(x)
            value = unwrapped(x._current() if isinstance(x, Tracer) else share(x))
            return level.wrap(class_of(x), not_a_view(movedim(value, dim, 0)) if dim else value)

        def unwrap(y: Any, dim: int | None) -> Any:
            if dim is None and not has_axes(y):
                return y
            if not has_axes(y := np.asarray(y) if np.isscalar(y) else y):
                raise TypeError(f"vmap: the function must return tensors or arrays, not {y!r}")
            is_batched = level.traces(y._current() if isinstance(y, Tracer) else y)
            if dim is None:
                if is_batched:
                    raise ValueError("vmap: out_dims is None for a result that differs by example")
                return y
            value = unshared(y._value if is_batched else as_batch(y, False, level.size), memory)
            value = unwrapped(movedim(value, 0, dim) if dim else value)
            if not (only_arrays([y]) and only_arrays(x for x, _ in mapped)):
                return wrapped(value, Tensor)
            return as_class(value, Tracer._numpy_class)

        size = _batch_size(mapped)
        if chunk_size and size > chunk_size:
            return _in_chunks(batched, args, kwargs, dims, out_dims, range(0, size, chunk_size))
        draws = None if randomness == "same" else DrawDetector(func, *args, *kwargs.values())
        with BatchInterpreter(size, randomness, draws) as level:
            result = func(*map_tree(wrap, args, dims), **kwargs)
            if draws:
                draws.check()
            return map_tree(unwrap, result, _spread("out_dims", out_dims, result))

    return batched


def _in_chunks(
    batched: Callable[..., Any], args: Any, kwargs: Any, dims: Tree, out_dims: Tree, starts: range
) -> Tree:
    def part(start: int) -> Tree:
        span = slice(start, start + starts.step)
        return map_tree(lambda x, d: x if d is None else x[along(d % x.ndim, span)], args, dims)

    def joined(first: Any, dim: int | None, *others: Any) -> Any:
        return first if dim is None else cat([first, *others], dim)

    first, *others = (batched(*part(start), **kwargs) for start in starts)
    return map_tree(joined, first, _spread("out_dims", out_dims, first), *others)


def _spread(name: str, dims: Tree, tree: Tree) -> Tree:
    """The dims, with one for each leaf of the tree."""
    if dims is None or isinstance(dims, int):
        return map_tree(lambda _: dims, tree)
    if isinstance(dims, dict) and isinstance(tree, dict) and dims.keys() == tree.keys():
        return {key: _spread(name, dims[key], tree[key]) for key in tree}
    if isinstance(dims, tuple | list) and isinstance(tree, tuple | list) and len(dims) == len(tree):
        return [_spread(name, *pair) for pair in zip(dims, tree)]
    raise ValueError(f"vmap: {name} has {dims} for values of the shapes {map_tree(np.shape, tree)}")


def _batch_size(mapped: list[tuple[Any, int]]) -> int:
    for x, dim in mapped:
        if not has_axes(x) or not -x.ndim <= dim < x.ndim:
            what = f"shape {x.shape}" if has_axes(x) else f"type {type(x).__name__}"
            raise ValueError(
                f"vmap: an argument of {what} has no axis {dim}: give None in in_dims for what "
                "all examples share"
            )
    if len(sizes := {x.shape[dim] for x, dim in mapped}) != 1:
        raise ValueError(
            f"vmap: the mapped axes must have one size, but have {sorted(sizes) or 'none'}"
        )
    return sizes.pop()
