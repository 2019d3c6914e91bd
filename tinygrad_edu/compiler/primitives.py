"""`Builder` adds primitives to a graph. It takes views and returns views."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..core import LONG_SUM
from ..engine.arrays import Array, Shape
from ..engine.dtypes import DType, bool_, float32, float64, int8, int16, int32, int64, uint8
from .graph import Kind, Node, Unsupported, View

DTYPES = {float32, float64, int8, uint8, int16, int32, int64, bool_}
COPY, ADD = "{0}", "{0} + {1}"
FEW_ROWS = 64  # a product with at most this many rows may be one step of a loop over time
MANY_ELEMENTS = 1 << 14  # from this size on, the threads share a reduction over all the rows


class Builder:
    def __init__(self, threads: int) -> None:
        self.nodes: list[Node] = []
        self.threads = threads
        self.transposed_uses: Counter[View] = Counter()
        self.transposed_copies: dict[View, View] = {}
        self.origin = ""  # the name of the op that is being lowered
        self.layout: Sequence[int] | None = None  # the order of axes that the op's reader wants

    def add(
        self, kind: Kind, shape: Shape, dtype: DType, args: Sequence[View] = (), formula: str = ""
    ) -> Node:
        self.nodes.append(Node(kind, shape, dtype, list(args), formula, self.origin))
        return self.nodes[-1]

    def constant(self, value: Array) -> View:
        """An array that repeats itself is stored only once, and broadcast."""
        stored = value[*(slice(None if stride else 1) for stride in value.strides), ...]
        if stored.size > 1 and stored.tobytes() == stored.flat[0].tobytes() * stored.size:
            stored = np.asarray(stored.flat[0])
        node = self.add(Kind.CONSTANT, stored.shape, stored.dtype)
        node.value = stored.copy()
        return node.view.broadcast_to(value.shape)

    def number(self, value: float, dtype: DType) -> View:
        return self.constant(np.array(value, dtype))

    def map(self, formula: str, dtype: DType, *args: View) -> View:
        """Apply a formula to each element. The arguments broadcast."""
        if not DTYPES.issuperset([dtype, *(x.dtype for x in args)]):
            raise Unsupported(f"{dtype} is not a dtype of tensors")
        shape = np.broadcast_shapes(*(x.shape for x in args))
        views = [x.broadcast_to(shape) for x in args]
        for axis, size in enumerate(shape):
            if size > 1 and not any(x.strides[axis] for x in views):  # compute equal values once
                views = [x.slice(axis, slice(1)) for x in views]

        order = _loop_order(views)
        views = [self._with_dense_rows(x.permute(order)) for x in views]
        own_shape = views[0].shape

        # If an argument is a column, such as the sums of rows, the result is a column too. Both
        # then have the same number of rows, so they can be fused.
        reads_column = any(x.node.shape[-1:] == (1,) and x.size > 1 and x.is_whole for x in views)
        if not shape or reads_column:
            views = [self.reshape(x, (*own_shape, 1)) for x in views]
        node = self.add(Kind.MAP, views[0].shape, dtype, views, formula)
        return self.reshape(node.view, own_shape).unpermute(order).broadcast_to(shape)

    def _with_dense_rows(self, x: View) -> View:
        """A row with gaps is slow to read. If it is broadcast to many rows, copy it first."""
        small = replace(x, shape=tuple(n if stride else 1 for n, stride in zip(x.shape, x.strides)))
        has_gaps = bool(x.shape) and x.strides[-1] not in (0, 1)
        if not has_gaps or x.size < 4 * small.size:
            return x
        return self.copy(small).broadcast_to(x.shape)

    def cast(self, x: View, dtype: DType) -> View:
        if x.dtype == dtype:
            return x
        if dtype == bool_:
            return self.map("{0} != 0", dtype, x)
        if x.dtype.kind == "f" and dtype.kind != "f":
            # LLVM leaves the result undefined for a NaN or a huge float, so we choose one.
            wide = int64 if dtype == int64 else int32
            limit = self.number(np.iinfo(wide).min, x.dtype)
            x = self.map(f"{wide}(where(absolute({{0}}) < -{{1}}, {{0}}, {{1}}))", wide, x, limit)
            return self.cast(x, dtype)
        return self.map(f"{dtype}({{0}})", dtype, x)

    def copy(self, x: View) -> View:
        """A new node with x's elements in C order."""
        rows = x if x.shape else x.broadcast_to((1,))
        return self.reshape(self.add(Kind.MAP, rows.shape, x.dtype, [rows], COPY).view, x.shape)

    def contiguous(self, x: View) -> View:
        return x if x.is_contiguous else self.copy(x)

    def reshape(self, x: View, shape: Shape) -> View:
        return x.reshape(shape) or self.reshape(self.copy(x), shape)

    def reduce(self, formula: str, x: View, axes: Sequence[int]) -> View:
        """Combine the elements along the axes by a formula of two operands, such as a sum.

        The axes stay, with size 1. A kernel can only reduce along rows or down columns. So we
        permute x until its rows lie along memory, reduce it, and permute the result back.
        """
        axes = [axis for axis in axes if x.shape[axis] > 1]
        if not axes:
            return x
        for axis, size in enumerate(x.shape):
            is_broadcast = size > 1 and not x.strides[axis]
            if is_broadcast and axis not in axes:  # all its slices are equal, so reduce only one
                once = self.reduce(formula, x.slice(axis, slice(1)), axes)
                return once.broadcast_to((*once.shape[:axis], size, *once.shape[axis + 1 :]))
        is_long_sum = formula == ADD and math.prod(x.shape[axis] for axis in axes) > LONG_SUM
        if is_long_sum and x.dtype == float32:  # as in `accurate_sum`
            return self.cast(self.reduce(ADD, self.cast(x, float64), axes), float32)

        single = [axis for axis, size in enumerate(x.shape) if size == 1]
        *outer, last = [axis for axis in x.memory_order if x.shape[axis] > 1]
        kept = [axis for axis in outer if axis not in axes]
        reduced = [axis for axis in outer if axis in axes]
        order = [*single, *outer, last]
        if last in axes:  # reduce each row first, and then the other axes of the result
            row_totals = self._reduce_rows(formula, x.permute(order)).unpermute(order)
            return self.reduce(formula, row_totals, reduced)

        if x.shape[last] < 16 and outer[-1] in kept:  # short rows are slow, so join two axes
            *rows, a, b = x.permute(order).shape
            if joined := x.permute(order).reshape((*rows, a * b)):
                total = self.reduce(formula, joined, [order.index(axis) for axis in axes])
                return self.reshape(total, (*total.shape[:-1], a, b)).unpermute(order)

        order = [*single, *kept, *reduced, last]  # the rows to combine are then neighbours
        shape = tuple(1 if axis in reduced else x.shape[axis] for axis in order)
        span = math.prod(x.shape[axis] for axis in reduced)  # how many rows give one result row
        x = x.permute(order)
        if not kept and x.size >= MANY_ELEMENTS and 1 < self.threads < span:
            # All rows give one result row. So that the threads can share the work, each reduces
            # its own rows, and a second node combines their results.
            x = self._reduce_columns(formula, x, math.ceil(span / self.threads))
            span = x.shape[0]
        return self.reshape(self._reduce_columns(formula, x, span), shape).unpermute(order)

    def _reduce_rows(self, formula: str, x: View) -> View:
        *rows, width = x.shape
        if width <= 16 * LONG_SUM:
            return self.add(Kind.REDUCE_ROW, (*rows, 1), x.dtype, [x], formula).view
        # A very long row is done in blocks. That is more accurate, and the threads can share them.
        count, rest = divmod(width, LONG_SUM)
        blocks = self.reshape(x.slice(-1, slice(width - rest)), (*rows, count, LONG_SUM))
        partial = self.reshape(self._reduce_rows(formula, blocks), (*rows, count))
        result = self._reduce_rows(formula, partial)
        if rest:
            last_block = self.reduce(formula, x.slice(-1, slice(-rest, None)), [len(rows)])
            result = self.map(formula, x.dtype, result, last_block)
        return result

    def _reduce_columns(self, formula: str, x: View, span: int) -> View:
        shape = math.ceil(math.prod(x.shape[:-1]) / span), x.shape[-1]
        node = self.add(Kind.REDUCE_COLUMN, shape, x.dtype, [x], formula)
        node.span = span
        return node.view

    def matmul(self, a: View, b: View) -> View:
        """a @ b for float matrices, whose leading axes broadcast."""
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        (m, k), n = a.shape[-2:], b.shape[-1]
        shape = (*batch, m, n)
        if k == 1:  # an outer product
            return self.map("{0} * {1}", a.dtype, a, b)
        # For a vector, BLAS gains nothing, and our own loops can be fused.
        if n == 1:
            terms = self.map("{0} * {1}", a.dtype, a, self.reshape(b, (*b.shape[:-2], 1, k)))
            return self.reduce(ADD, terms, [len(batch) + 1])
        if m == 1:
            terms = self.map("{0} * {1}", a.dtype, self.reshape(a, (*a.shape[:-2], k, 1)), b)
            return self.reduce(ADD, terms, [len(batch)])

        if m <= FEW_ROWS and b.strides[-1] != 1:
            b = self._transposed_once(b)
        a, b = (self._for_blas(x, batch) for x in (a, b))
        # BLAS can write the order that the reader wants if there are at most two batch axes, and
        # the last axis of that order is not one of them.
        order = list(self.layout or ())
        if len(order) != len(shape) or len(batch) > 2 or order[-1] < len(batch):
            order = list(range(len(shape)))
        node = self.add(Kind.MATMUL, tuple(shape[axis] for axis in order), a.dtype, [a, b])
        result = node.view.unpermute(order)
        node.target = self.reshape(result, (*a.shape[:2], m, n))
        return result

    def _transposed_once(self, weight: View) -> View:
        """A loop over time multiplies by one Wᵀ again and again. A copy in C order is faster."""
        self.transposed_uses[weight] += 1
        if self.transposed_uses[weight] == 3:
            self.transposed_copies[weight] = self.copy(weight)
        return self.transposed_copies.get(weight, weight)

    def undo(self, count: int) -> None:
        """Keep only the first `count` nodes."""
        removed = set(self.nodes[count:])
        del self.nodes[count:]
        copies = self.transposed_copies.items()
        self.transposed_copies = {x: copy for x, copy in copies if copy.node not in removed}

    def _for_blas(self, x: View, batch: Shape) -> View:
        """x with two batch axes. BLAS needs contiguous rows or columns, which do not overlap."""
        (rows, columns), (down, right) = x.shape[-2:], x.strides[-2:]
        if not ((right == 1 and down >= columns) or (down == 1 and right >= rows)):
            x = self.copy(x)
        two_axes = math.prod(batch[:-1]), math.prod(batch[-1:])
        return self.reshape(x.broadcast_to((*batch, rows, columns)), (*two_axes, rows, columns))

    def store(
        self, target: View, values: View, formula: str = "{1}", offsets: View | None = None
    ) -> Node:
        """The target's node, with formula(old value, new value) at each place of the target."""
        shape = target.shape or (1,)
        args = [x.broadcast_to(shape) for x in (values, offsets) if x is not None]
        node = self.add(Kind.STORE, target.node.shape, target.dtype, args, formula)
        node.base, node.target = target.node, target.broadcast_to(shape)
        return node

    def join(self, empty: Node, parts: Sequence[tuple[View, View]]) -> View:
        """Fill empty memory from (target, values) pairs, whose targets do not overlap."""
        stores = [self.store(target, values) for target, values in parts]
        node = self.add(Kind.JOIN, empty.shape, empty.dtype)
        node.base, node.after = empty, stores
        return node.view

    def check(self, x: View, low: int, high: int, raise_error: Callable[[Array], object]) -> View:
        """x as int64, once low <= x < high is checked. A negative x counts back from `high`."""
        if x.node.kind is Kind.CHECK and low <= 0 <= x.node.bounds[0] and x.node.bounds[1] <= high:
            return x  # it has already passed a check that is at least as strict
        node = self.add(Kind.CHECK, x.shape, int64, [self.contiguous(self.cast(x, int64))])
        node.bounds, node.raise_error = (low, high), raise_error
        return node.view


def _loop_order(views: Sequence[View]) -> Sequence[int]:
    """The order in which a MAP node loops over its axes, and lays them out in memory."""
    shape, in_order = views[0].shape, list(range(len(views[0].shape)))
    moving = [len(shape) - x.strides.count(0) for x in views]  # how many are not broadcast
    # In x[:, None] - x for points in space, the result has more axes than either argument.
    is_all_pairs = 2 <= max(moving) < len(shape) - shape.count(1)
    if is_all_pairs and 1 < shape[-1] < 8 and max(shape) >= 16:
        # A row of three numbers cannot fill a vector instruction, so the longest axis goes last.
        longest = max(reversed(in_order), key=shape.__getitem__)
        return sorted(in_order, key=lambda axis: axis == longest)
    # If the large arguments are all transposed in one way, the result has their order too.
    orders = [x.memory_order for x, count in zip(views, moving) if count == max(moving)]
    return orders[0] if orders.count(orders[0]) == len(orders) else in_order
