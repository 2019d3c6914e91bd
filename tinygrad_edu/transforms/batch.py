"""`vmap`: run a function that was written for one example on a whole batch, without a loop.

A batched value hides its first axis, which holds the examples. Each op is done for all of them at
once, in the way that its family knows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.history import owner
from ..engine.numpy_promotion import only_arrays
from ..engine.tensor import Tensor
from ..engine.wrappers import kind_of, lowered, raised, unshared
from ..ops.axes import along
from ..ops.copies import unlinked
from ..ops.errors import ShapeError
from ..ops.families import Broadcasting, Flags, changed, lifted, shape_depends_on_values
from ..ops.indexing import index
from ..ops.joining import cat, stack
from ..ops.levels import Followed, Level, as_kind, bare
from ..ops.mode import switch
from ..ops.observer import through_reference
from ..ops.op import Op, dispatch
from ..ops.results import Saved, map_outputs
from ..ops.shape import movedim
from ..ops.trees import Tree, leaves, map_plain, map_tree

RANDOMNESS = "error", "different", "same"


class Batch(Level):
    """The level that follows a value with the axis that holds the examples."""

    name, batch_axes = "vmap", 1

    def __init__(self, size: int, randomness: str = "error") -> None:
        super().__init__()
        self.size, self.randomness = size, randomness

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        if not self.is_open:
            raise self.escaped()
        batched = [self.follows(x) for x in inputs]
        values = [lowered(x._value if b else x) for x, b in zip(inputs, batched)]
        with switch("levels", self.outer):
            result = (
                op.batch(self.size, batched, *values) if hasattr(op, "batch") else NotImplemented
            )
            if result is not NotImplemented:
                return self._wrapped(op, result, kind)
            if not (op.built_in and op.reference):
                return self._loop(op, batched, values, kind)
        return through_reference(op, inputs)

    def _wrapped(self, op: Op, result: Any, kind: type[Followed]) -> Any:
        def wrap_saved(x: Any) -> Any:
            if not hasattr(x, "shape"):
                return x
            if x.shape != result.output.shape and not op.built_in:
                raise ShapeError(f"vmap: {op.name} saves a value that lacks its output's shape")
            return self.wrap(kind, x)

        if type(result) is Saved and op.built_in and not isinstance(op, Broadcasting):
            result = result.output  # its rule will be batched by its reference, which needs no more
        elif type(result) is Saved:
            result = Saved(result.output, **map_plain(wrap_saved, result.intermediates))
        return map_outputs(lambda y: self.wrap(kind, y), result)

    def _loop(self, op: Op, batched: Flags, values: Sequence[Any], kind: type[Followed]) -> Any:
        """The general way: an example at a time."""
        if not self.size:
            raise ShapeError(f"vmap: {op.name} is batched by a loop, which needs an example")
        results = [
            dispatch(op, [_example(x, i) if b else x for x, b in zip(values, batched)])
            for i in range(self.size)
        ]

        def joined(*examples: Any) -> Any:
            first = examples[0]
            if not hasattr(first, "dtype") and all(x is first or _same(x, first) for x in examples):
                return first
            if not (hasattr(first, "dtype") or isinstance(first, int | float)):
                return self.wrap(kind, np.fromiter(examples, object))  # only a loop can use these
            if len({np.shape(x) for x in examples}) > 1:
                raise shape_depends_on_values(f"{op.name}'s result")
            return self.wrap(kind, stack([x if _has_axes(x) else np.asarray(x) for x in examples]))

        if type(results[0]) is not Saved:
            return map_tree(joined, *results)
        output, saved = map_tree(joined, *((one.output, one.intermediates) for one in results))
        return Saved(output, **saved)

    def draw(self, op: Any) -> Any:
        if self.randomness == "error":
            raise RuntimeError(
                "vmap: the function draws random numbers. Pass randomness='different' for each "
                "example to get its own, or 'same' for all to share them; or call eval()."
            )
        if self.randomness == "same":
            return super().draw(op)
        return self.wrap(Tensor, super().draw(changed(op, shape=(self.size, *op.shape))))

    def no_bare_array(self) -> Exception:
        return RuntimeError(
            "vmap: this value differs between examples, so it cannot be one number or array, as "
            "`if`, .item() and NumPy's other functions need. Choose with where(condition, a, b), "
            "or return the value and look at it outside."
        )


def _example(batch: Any, i: int) -> Any:
    return batch[i] if batch.dtype == object else index(batch, (i, ...))


def _same(a: Any, b: Any) -> bool:
    return isinstance(a, int | float | str | slice) and a == b


def _has_axes(x: Any) -> bool:
    return isinstance(x, np.ndarray | Followed)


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
        memory = {id(owner(bare(x))) for x in leaves((args, kwargs)) if _has_axes(x)}

        def wrap(x: Any, dim: int | None) -> Any:
            if dim is None:
                return x
            value = lowered(x._current() if isinstance(x, Followed) else x)
            return level.wrap(kind_of(x), unlinked(movedim(value, dim, 0)) if dim else value)

        def unwrap(y: Any, dim: int | None) -> Any:
            if dim is None and not _has_axes(y):
                return y
            if not _has_axes(y := np.asarray(y) if np.isscalar(y) else y):
                raise TypeError(f"vmap: the function must return tensors or arrays, not {y!r}")
            is_batched = level.follows(y._current() if isinstance(y, Followed) else y)
            if dim is None:
                if is_batched:
                    raise ValueError("vmap: out_dims is None for a result that differs by example")
                return y
            value = unshared(y._value if is_batched else lifted(y, False, level.size), memory)
            value = lowered(movedim(value, 0, dim) if dim else value)
            if not (only_arrays([y]) and only_arrays(x for x, _ in mapped)):
                return raised(value, Tensor)
            return as_kind(value, Followed._array_kind)

        size = _batch_size(mapped)
        if chunk_size and size > chunk_size:
            return _in_chunks(batched, args, kwargs, dims, out_dims, range(0, size, chunk_size))
        with Batch(size, randomness) as level:
            result = func(*map_tree(wrap, args, dims), **kwargs)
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
        if not _has_axes(x) or not -x.ndim <= dim < x.ndim:
            what = f"shape {x.shape}" if _has_axes(x) else f"type {type(x).__name__}"
            raise ValueError(
                f"vmap: an argument of {what} has no axis {dim}: give None in in_dims for what "
                "all examples share"
            )
    if len(sizes := {x.shape[dim] for x, dim in mapped}) != 1:
        raise ValueError(
            f"vmap: the mapped axes must have one size, but have {sorted(sizes) or 'none'}"
        )
    return sizes.pop()
