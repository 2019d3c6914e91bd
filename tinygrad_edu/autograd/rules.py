"""Calling an op's `backward`, and the chores that the engine does so that no rule has to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.arithmetic import cast
from ..ops.axes import Shape
from ..ops.dtypes import DType
from ..ops.op import IndexedGrad
from ..ops.reductions import Sum
from .graph import Gradient, GraphError, Node
from .writes import guarded_arrays, read_only


def apply_to_arrays(node: Node, grads: list[Gradient], needed: Sequence[Any]) -> list[Gradient]:
    """The ordinary case: the rule sees ndarrays, and runs at NumPy's speed."""
    # Read-only, because one gradient may be on its way to several nodes.
    if len(grads) == 1 and grads[0] is not None:
        grads = [read_only(np.asarray(grads[0]))]
    else:
        grads = [read_only(np.asarray(grad)) for grad in with_zeros(node, grads)]
    inputs, output, saved = guarded_arrays(node)
    try:
        return call_rule(node, grads, needed, inputs, output, saved)
    except Exception as error:
        error.add_note(f"(in the backward rule of {node.name}, which ran at {node.line})")
        raise


def with_zeros(node: Node, grads: list[Gradient]) -> list[Gradient]:
    """An output that nothing used has a gradient of zero."""
    return [
        np.zeros(out.shape, out.dtype) if grad is None else grad
        for grad, out in zip(grads, as_tuple(node.output))
    ]


def as_tuple(value: Any) -> tuple[Any, ...]:
    """An op's one output or several, always as a tuple."""
    return value if isinstance(value, tuple) else (value,)


def call_rule(
    node: Node,
    grads: list[Gradient],
    needed: Sequence[Any],
    inputs: Sequence[Any],
    output: Any,
    saved: dict[str, Any],
) -> list[Gradient]:
    """For each input that needs one, a gradient of that input's shape and dtype; else None."""
    assert node.op is not None
    grad = tuple(grads) if isinstance(output, tuple) else grads[0]
    returned = node.op.backward(grad, output, *inputs, **saved)
    if not isinstance(returned, (tuple, list)) or isinstance(returned, IndexedGrad):
        returned = (returned,)
    if len(returned) != len(inputs):
        raise _wrong(node, f"{len(returned)} gradients for {len(inputs)} inputs: expected one each")
    results = []
    for position, x in enumerate(node.inputs):
        grad = None
        if needed[position]:
            grad = returned[position]
            grad = grad() if callable(grad) else grad
            if type(grad) is not np.ndarray or grad.shape != x.shape or grad.dtype is not x.dtype:
                grad = _conform(node, position, grad)
        results.append(grad)
    return results


def _conform(node: Node, position: int, grad: Gradient) -> Gradient:
    x = node.inputs[position]
    if grad is None:
        raise _wrong(
            node,
            f"None for input {position}, which requires a gradient: "
            "return zeros if it has none, or detach() that input",
        )
    if isinstance(grad, IndexedGrad):
        given, place = np.shape(grad.values), x[grad.at].shape
        if given != place:
            raise _wrong(node, f"values of shape {given} for an index that picks shape {place}")
        return IndexedGrad(grad.at, _in_dtype(grad.values, x.dtype))
    grad = _in_dtype(grad, x.dtype)
    return grad if grad.shape == x.shape else _unbroadcast(node, position, grad, x.shape)


def _in_dtype(grad: Gradient, dtype: DType) -> Gradient:
    return cast(grad, dtype) if hasattr(grad, "dtype") else np.asarray(grad, dtype)


def _unbroadcast(node: Node, position: int, grad: Gradient, shape: Shape) -> Gradient:
    """Broadcasting used an element many times, so its gradient is the sum over those uses."""
    padded = (1,) * (grad.ndim - len(shape)) + shape
    dims = tuple(dim for dim in range(grad.ndim) if grad.shape[dim] != padded[dim])
    others = [x.shape for x in (*node.inputs, *as_tuple(node.output)) if x is not None]

    def was_broadcast(dim: int) -> bool:  # against an array that has this size in this place
        back = grad.ndim - dim
        return padded[dim] == 1 and any(
            len(other) >= back and other[-back] == grad.shape[dim] for other in others
        )

    if grad.ndim < len(shape) or not all(map(was_broadcast, dims)):
        raise _wrong(node, f"shape {grad.shape} for input {position}, whose shape is {shape}")
    return Sum(dims, keepdim=True)(grad).reshape(shape)


def _wrong(node: Node, what: str) -> GraphError:
    return GraphError(f"{node.name} at {node.line}: backward returned {what}")
