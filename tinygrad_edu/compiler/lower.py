"""Pass 1: turn each op of a trace into primitives.

Most ops are lowered by running their own `forward` on symbolic arrays. The few whose `forward`
writes into arrays or looks at their numbers have a rule here. Any other op stays a call.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import singledispatch
from itertools import accumulate, pairwise

import numpy as np

from ..engine.arrays import Array
from ..engine.copies import Keep
from ..engine.dtypes import float32, float64
from ..engine.higher_order import OpaqueBackward
from ..engine.indexing import Index, Put, Scatter
from ..engine.keys import filled
from ..engine.traits import OpTraits
from ..engine.user_ops import CheckedOp
from ..ops.arithmetic import Add
from ..ops.gathering import CheckedIds
from ..ops.masking import Require
from ..ops.reductions import Norm
from ..ops.shape import Cat, Permute
from ..ops.windows import ArgmaxMask, Fold, Unfold
from ..transforms.tracing.trace import Call, Trace, Variable, is_number, map_parts
from . import indexing, windows
from .graph import EXTERNAL, Kind, Node, Unsupported, View, without_dead_code
from .primitives import Builder
from .symbolic import Symbolic
from .user_ops import pure_method, users_backward

SMALL_CONSTANT = 1 << 12  # elements. A larger constant is computed at each call, and not stored.


def lower(trace: Trace, threads: int) -> list[Node]:
    """The trace as primitives. The inputs come first, and the OUTPUT node comes last."""
    builder, layouts = Builder(threads), _wanted_layouts(trace)
    views = {x: builder.add(Kind.INPUT, x.shape, x.dtype).view for x in trace.inputs}

    def view_of(x: Variable) -> View:
        if x not in views:
            assert x.constant is not None
            views[x] = builder.constant(x.constant)
        return views[x]

    for call in trace.calls:
        inputs = [view_of(x) if x else None for x in call.inputs]
        builder.origin = call.op.name
        builder.layout = layouts.get(call.outputs[0]) if call.outputs else None
        count = len(builder.nodes)
        try:
            outputs = _lower_call(builder, call, inputs)
        except Exception:  # any NumPy code can fail on a symbolic array, in any way
            builder.undo(count)
            outputs = _keep_call(builder, call, inputs)
        views.update(zip(call.outputs, outputs))

    builder.origin = "copy"
    results: dict[Node, View] = {}
    for y in map(view_of, trace.outputs):  # each result needs memory of its own
        if y.size == 0:
            y = builder.add(Kind.EMPTY, y.shape, y.dtype).view
        elif not y.is_whole or y.node.kind in EXTERNAL or y.node in results:
            y = builder.copy(y)
        results[y.node] = y
    builder.add(Kind.OUTPUT, (), float32, list(results.values()))
    return without_dead_code(builder.nodes)


def _lower_call(builder: Builder, call: Call, inputs: Sequence[View | None]) -> list[View]:
    if any(0 in x.shape for x in (*call.inputs, *call.outputs) if x):
        raise Unsupported("an array without elements")
    is_small = all(math.prod(y.shape) <= SMALL_CONSTANT for y in call.outputs)
    if is_small and call.op._is_pure and all(x.node.kind is Kind.CONSTANT for x in inputs if x):
        # Constant folding: all the inputs are known, so we run the op now and keep its result.
        with np.errstate(all="ignore"):
            return [
                builder.constant(y) for y in call.run(*(x.constant if x else None for x in inputs))
            ]

    parts: list[Symbolic | Array] = []
    map_parts(parts.append, rule(call.op, *(Symbolic(builder, x) if x else None for x in inputs)))
    outputs = [
        y.view if isinstance(y, Symbolic) else builder.constant(np.asarray(y))
        for y in parts
        if isinstance(y, Symbolic) or is_number(y)
    ]
    if [y.shape for y in outputs] != [y.shape for y in call.outputs]:
        raise Unsupported("other shapes than in the trace")
    return [builder.cast(y, traced.dtype) for y, traced in zip(outputs, call.outputs)]


def _keep_call(builder: Builder, call: Call, inputs: Sequence[View | None]) -> list[View]:
    """Leave the op uncompiled: a CALL node, and a RESULT node for each output."""
    node = builder.add(Kind.CALL, (), float32, [x for x in inputs if x])
    node.call = call
    results = [builder.add(Kind.RESULT, y.shape, y.dtype) for y in call.outputs]
    for position, result in enumerate(results):
        result.after, result.position = [node], position
    return [result.view for result in results]


def _wanted_layouts(trace: Trace) -> dict[Variable, Sequence[int]]:
    """For each value, the order of axes that its only reader wants.

    If a matrix product is transposed next, it can write its result in that order at once.
    """
    uses = Counter([*(x for call in trace.calls for x in call.inputs), *trace.outputs])
    layouts: dict[Variable, Sequence[int]] = {}
    for call in reversed(trace.calls):
        if type(call.op) in (Permute, Add):
            y = call.outputs[0]
            order = layouts.get(y, range(len(y.shape)))
            if isinstance(call.op, Permute):
                order = [call.op.order[axis] for axis in order]
            layouts |= {x: order for x in call.inputs if x and uses[x] == 1}
    return layouts


@singledispatch
def rule(op: OpTraits, *inputs: Symbolic | None) -> object:
    """What the op's `forward` returns, with symbolic arrays in it."""
    if not op._is_pure:
        raise Unsupported("a random draw")
    return op.forward(*inputs)


@rule.register
def _users_op(op: CheckedOp, *inputs: Symbolic | None) -> object:
    return pure_method(op._original, "forward")(*inputs)


@rule.register
def _users_backward(op: OpaqueBackward, *inputs: Symbolic | None) -> object:
    return users_backward(op, inputs)


@rule.register
def _keep(op: Keep, x: Symbolic, mask: Symbolic) -> object:
    return x._where(mask, x, x.dtype.type(0))


@rule.register
def _norm(op: Norm, x: Symbolic) -> object:
    """`Norm.forward` computes again after an overflow. A kernel must avoid it from the start."""
    if x.dtype == float32:
        wide = x.astype(float64)
        return np.sqrt((wide * wide).sum(op.dims, keepdims=op.keepdim) / op.n + op.eps)
    unit = abs(x).max(op.dims, keepdims=True).clip(1e-300, 1e300)
    root = unit * np.sqrt(((x / unit) ** 2).sum(op.dims, keepdims=True) / op.n)
    root = np.hypot(root, math.sqrt(op.eps))
    return root if op.keepdim else root.squeeze(op.dims)


@rule.register
def _require(op: Require, holds: Symbolic) -> object:
    holds.builder.check(holds.astype(bool).view, 1, 2, op.forward)  # True is 1, and 1 <= 1 < 2
    return holds


@rule.register
def _checked_ids(op: CheckedIds, ids: Symbolic) -> object:
    return Symbolic(ids.builder, ids.builder.check(ids.view, 0, op.size, op.forward))


@rule.register
def _index(op: Index, x: Symbolic, *arrays: Symbolic) -> object:
    return x[filled(op.key, arrays)]


@rule.register
def _put(op: Put, x: Symbolic, values: Symbolic, *arrays: Symbolic) -> object:
    key = filled(op.key, [array.view for array in arrays])
    return Symbolic(x.builder, indexing.write(x.builder, x.view, key, values.view))


@rule.register
def _scatter(op: Scatter, *inputs: Symbolic) -> object:
    builder, views = inputs[0].builder, [x.view for x in inputs]
    parts = list(zip(op._filled(views), views))
    return Symbolic(builder, indexing.scatter(builder, tuple(op.shape), parts))


@rule.register
def _cat(op: Cat, *parts: Symbolic) -> object:
    builder, shape = parts[0].builder, list(parts[0].shape)
    edges = list(accumulate((part.shape[op.dim] for part in parts), initial=0))
    shape[op.dim] = edges[-1]
    empty = builder.add(Kind.EMPTY, tuple(shape), parts[0].dtype)
    targets = [empty.view.slice(op.dim, slice(*ends)) for ends in pairwise(edges)]
    return Symbolic(builder, builder.join(empty, [(t, x.view) for t, x in zip(targets, parts)]))


@rule.register
def _unfold(op: Unfold, x: Symbolic) -> object:
    return Symbolic(x.builder, windows.unfold(x.builder, x.view, op.axes, op.padding_value))


@rule.register
def _fold(op: Fold, x: Symbolic) -> object:
    return Symbolic(x.builder, windows.fold(x.builder, x.view, op.axes))


@rule.register
def _argmax_mask(op: ArgmaxMask, x: Symbolic, largest: Symbolic) -> object:
    return x.first_position(largest[:, None], 1) == x.positions(1)
