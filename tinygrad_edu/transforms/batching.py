"""`vmap`: run a function that was written for one example on a whole batch, without a loop.

A batched tracer hides its first axis, which holds the examples. An op's `batch` method computes it
for all examples at once. Most ops inherit that: see `Broadcasting.batch` in `engine/families.py`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.arguments import along
from ..engine.arrays import memory_owner, refuse_subclass
from ..engine.copies import not_a_view
from ..engine.decorators import keeps_modules
from ..engine.errors import ShapeError
from ..engine.families import Broadcasting, Flags, as_batch, shape_depends_on_values, with_settings
from ..engine.graph import class_of, unshared, unwrapped, wrapped
from ..engine.indexing import index
from ..engine.interpreter import Interpreter, Tracer, as_array_tensor, behaves_as_array, raw_array
from ..engine.op import Operand, call_reference, dispatch
from ..engine.sharing import share
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits, Saved, map_outputs
from ..engine.trees import Tree, leaves, map_plain, map_tree
from ..ops.shape import cat, movedim, stack
from .outside_draws import DrawDetector

RANDOMNESS = "error", "different", "same"
_ARRAYS = np.ndarray, Tracer


@keeps_modules
def vmap(
    func: Callable[..., Any],
    in_dims: Tree = 0,
    out_dims: Tree = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Batch a function. The result is as if it were called on each example, and then stacked.

    Args:
        in_dims: the axis that holds the examples, or None for an argument that they all share.
            Give one value for all arguments, or a tuple with one for each positional argument.
            If an argument is a list, tuple or dict, its entry may have the same structure.
        out_dims: where the axis of examples goes in the results, given in the same way.
        randomness: whether examples get "different" random numbers, the "same", or an "error".
        chunk_size: the most examples to compute at once, which limits the memory.

    The new function returns Tensors if it is given Tensors, and arrays if it is given arrays.

    A draw from NumPy or from `random` is made once for all examples, so it raises unless
    `randomness` is "same". `vmap` notices such a draw because the generator's state has changed.
    So it also raises if another thread uses that generator meanwhile. It watches the global
    generators, and those among the first 10,000 objects that `f` refers to. It cannot see a
    generator that `f` makes itself.
    """
    if randomness not in RANDOMNESS:
        raise ValueError(f"vmap: randomness must be one of {RANDOMNESS}, but got {randomness!r}")
    if chunk_size is not None and (chunk_size < 1 or randomness == "same"):
        raise ValueError("vmap: chunk_size must be 1 or more, and chunks cannot share their draws")

    def batched(*args: Any, **kwargs: Any) -> Tree:
        dims = _dim_per_leaf("in_dims", tuple(in_dims) if type(in_dims) is list else in_dims, args)
        inputs = leaves(args)
        leaf_dims = [in_dims] * len(inputs) if type(in_dims) is int else leaves(dims)
        mapped = [(x, dim) for x, dim in zip(inputs, leaf_dims) if dim is not None]
        size = _batch_size(mapped)
        if chunk_size and size > chunk_size:
            return _in_chunks(batched, args, kwargs, dims, out_dims, range(0, size, chunk_size))
        inputs += leaves(kwargs) if kwargs else []
        used_memory = {id(memory_owner(raw_array(x))) for x in inputs if isinstance(x, _ARRAYS)}

        def wrap(x: Operand, dim: int | None) -> Operand:
            if dim is None:
                return x
            refuse_subclass(x)
            value = unwrapped(x._current() if isinstance(x, Tracer) else share(x))
            value = not_a_view(movedim(value, dim, 0)) if dim else value
            return interpreter.wrap(class_of(x), value)

        def unwrap(y: Operand, dim: int | None) -> Operand:
            if not isinstance(y, _ARRAYS):
                if dim is None:
                    return y
                if not np.isscalar(y):
                    raise TypeError(f"vmap: the function must return tensors or arrays, not {y!r}")
                y = np.asarray(y)
            is_batched = isinstance(y, Tracer) and interpreter.traces(y._current())
            if dim is None:
                if is_batched:
                    raise ValueError("vmap: out_dims is None for a result that differs by example")
                return y
            value = unshared(y._value if is_batched else as_batch(y, False, size), used_memory)
            value = unwrapped(movedim(value, 0, dim) if dim else value)
            if behaves_as_array(y) and all(behaves_as_array(x) for x, _ in mapped):
                return as_array_tensor(value)
            return wrapped(value, Tensor)

        detector = None if randomness == "same" else DrawDetector(func, *inputs)
        with BatchInterpreter(size, randomness, detector) as interpreter:
            result = func(*map_tree(wrap, args, dims), **kwargs)
            if detector:
                detector.check()
            return map_tree(unwrap, result, _dim_per_leaf("out_dims", out_dims, result))

    return batched


class BatchInterpreter(Interpreter):
    """The interpreter of `vmap`. The value inside each of its tracers has an axis of examples."""

    name, batch_axes, allows_inspection = "vmap", 1, False

    def __init__(self, size: int, randomness: str, detector: DrawDetector | None) -> None:
        super().__init__()
        self.size, self.randomness, self.detector = size, randomness, detector

    def apply(self, op: OpTraits, inputs: Sequence[Operand], result_class: type[Tracer]) -> Any:
        if not self.is_open:
            raise self.escape_error()
        if op._is_pure or self.detector is None:
            return self._apply(op, inputs, result_class)
        # A user's op is given all the examples, so it can draw random numbers for each of them.
        with self.detector.draws_allowed():
            return self._apply(op, inputs, result_class)

    def _apply(self, op: OpTraits, inputs: Sequence[Operand], result_class: type[Tracer]) -> Any:
        """Use the op's `batch` method. Failing that, batch its formula, or loop over examples."""
        batched = list(map(self.traces, inputs))
        values = [unwrapped(x._value if b else x) for x, b in zip(inputs, batched)]
        with self.suspended():
            if hasattr(op, "batch"):
                result = op.batch(self.size, batched, *values)
                if result is not NotImplemented:
                    return self._wrap_result(op, result, result_class)
            if not op._formula:
                return self._loop(op, batched, values, result_class)
        return call_reference(op, inputs)

    def _wrap_result(self, op: OpTraits, result: Any, result_class: type[Tracer]) -> Any:
        def wrap(x: object) -> object:
            return self.wrap(result_class, x) if hasattr(x, "shape") else x

        if type(result) is Saved and op._formula and not isinstance(op, Broadcasting):
            # The backward pass will batch this op's formula, which needs no saved values.
            result = result.output
        elif type(result) is Saved:
            result = Saved(result.output, **map_plain(wrap, result.intermediates))
        return map_outputs(wrap, result)

    def _loop(
        self, op: OpTraits, batched: Flags, values: Sequence[Operand], result_class: type[Tracer]
    ) -> Any:
        """Run the op on one example at a time, and stack the results. This works for any op."""
        if not self.size:
            raise ShapeError(f"vmap: {op.name} is batched by a loop, which needs an example")
        results = [
            dispatch(op, [_example(x, i) if b else x for x, b in zip(values, batched)])
            for i in range(self.size)
        ]

        def stacked(*examples: Any) -> object:
            first = examples[0]
            if not hasattr(first, "dtype") and all(_same_constant(x, first) for x in examples):
                return first
            if not (hasattr(first, "dtype") or isinstance(first, int | float)):
                # The op saved Python objects. Only another loop can read such a batch.
                return self.wrap(result_class, np.fromiter(examples, object))
            if len({np.shape(x) for x in examples}) > 1:
                raise shape_depends_on_values(f"{op.name}'s result")
            arrays: list[Operand] = [
                x if isinstance(x, _ARRAYS) else np.asarray(x) for x in examples
            ]
            return self.wrap(result_class, stack(arrays))

        if type(results[0]) is not Saved:
            return map_tree(stacked, *results)
        output, saved = map_tree(stacked, *((one.output, one.intermediates) for one in results))
        return Saved(output, **saved)

    def draw(self, op: Any) -> Any:
        if self.randomness == "error":
            raise RuntimeError(
                "vmap: the function draws random numbers. Pass randomness='different' for each "
                "example to get its own, or 'same' for all to share them; or call eval()."
            )
        if self.randomness == "same":
            return super().draw(op)
        return self.wrap(Tensor, super().draw(with_settings(op, shape=(self.size, *op.shape))))

    def concretization_error(self) -> Exception:
        return RuntimeError(
            "vmap: this value differs between examples, so it cannot be one number or array, as "
            "`if`, .item() and NumPy's other functions need. Choose with where(condition, a, b), "
            "or return the value and look at it outside."
        )


def _example(batch: Operand, i: int) -> Operand:
    return batch[i] if batch.dtype == object else index(batch, (i, ...))


def _same_constant(a: object, b: object) -> bool:
    return a is b or (isinstance(a, int | float | str | slice) and a == b)


def _in_chunks(
    batched: Callable[..., Any],
    args: tuple[Tree, ...],
    kwargs: dict[str, Tree],
    dims: Tree,
    out_dims: Tree,
    starts: range,
) -> Tree:
    """Call the batched function on one chunk of the examples at a time, and join the results."""

    def chunk(start: int) -> Tree:
        span = slice(start, start + starts.step)
        return map_tree(lambda x, d: x if d is None else x[along(d % x.ndim, span)], args, dims)

    def joined(first: Operand, dim: int | None, *others: Operand) -> Operand:
        return first if dim is None else cat([first, *others], dim)

    first, *others = (batched(*chunk(start), **kwargs) for start in starts)
    return map_tree(joined, first, _dim_per_leaf("out_dims", out_dims, first), *others)


def _dim_per_leaf(name: str, dims: Tree, tree: Tree) -> Tree:
    """Expand `in_dims` or `out_dims`, so that it has an entry for each leaf of the tree."""
    if dims is None or isinstance(dims, int):
        if isinstance(tree, _ARRAYS):
            return dims
        if type(tree) is tuple:  # such as the arguments, for which this is faster than `map_tree`
            return [_dim_per_leaf(name, dims, branch) for branch in tree]
        return map_tree(lambda _: dims, tree)
    if isinstance(dims, dict) and isinstance(tree, dict) and dims.keys() == tree.keys():
        return {key: _dim_per_leaf(name, dims[key], tree[key]) for key in tree}
    if isinstance(dims, tuple | list) and isinstance(tree, tuple | list) and len(dims) == len(tree):
        return [_dim_per_leaf(name, *pair) for pair in zip(dims, tree)]
    raise ValueError(f"vmap: {name} has {dims} for values of the shapes {map_tree(np.shape, tree)}")


def _batch_size(mapped: list[tuple[object, int]]) -> int:
    """The number of examples, from each mapped argument and the axis that holds them."""
    sizes = set()
    for x, dim in mapped:
        shape = x.shape if isinstance(x, _ARRAYS) else ()
        if not -len(shape) <= dim < len(shape):
            what = f"shape {shape}" if isinstance(x, _ARRAYS) else f"type {type(x).__name__}"
            raise ValueError(
                f"vmap: an argument of {what} has no axis {dim}: give None in in_dims for what "
                "all examples share"
            )
        sizes.add(shape[dim])
    if len(sizes) != 1:
        raise ValueError(
            f"vmap: the mapped axes must have one size, but have {sorted(sizes) or 'none'}"
        )
    return sizes.pop()
