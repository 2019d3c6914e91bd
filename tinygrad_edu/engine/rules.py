"""The chores around an op's `backward`, which the engine does so that no rule has to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ops.copies import cast
from ..ops.dtypes import DType
from ..ops.errors import GraphError, ReadOnlyError
from ..ops.indexing import index
from ..ops.keys import numpy_key
from ..ops.levels import Followed, bare, read_only, with_array
from ..ops.reductions import Sum
from ..ops.results import IndexedGrad, as_gradients, as_tuple
from ..ops.shape import placeholder
from ..ops.subclasses import refuse_masked
from ..ops.trees import map_plain
from .history import as_they_were
from .sums import ByOutput, Pieces, whole

if TYPE_CHECKING:
    from .graph import Gradient, Node


def careful_shares(node: Node, grad: Gradient, needed: Sequence[Any]) -> Sequence[Gradient]:
    """`Node.shares` for a user's op, for several outputs, or after some array was written to."""
    return guarded_rule(node, incoming(node, grad), *as_they_were(node), needed)


def incoming(node: Node, grad: Gradient) -> Gradient:
    """The gradient as a rule takes it. Of several outputs, one that nothing used gets zeros."""
    if type(grad) is not ByOutput:
        return whole(grad)
    fills = node.op._fills_unused
    return tuple(
        whole(grad[i]) if i in grad else np.zeros(y.shape, y.dtype) if fills else None
        for i, y in enumerate(node.output)
    )


def guarded_rule(
    node: Node, grad: Gradient, out: Any, inputs: Sequence[Any], saved: Any, needed: Sequence[Any]
) -> Sequence[Gradient]:
    """Call the rule. A user's gets read-only arrays, since other nodes need them too."""
    if not node.op.built_in:
        grad, out, inputs, saved = map_plain(locked, (grad, out, inputs, saved))
    try:
        return node.call_rule(grad, out, inputs, saved, needed)
    except Exception as error:
        if "read-only" in str(error) and not isinstance(error, ReadOnlyError):
            raise ReadOnlyError(f"{node.name} at {node.line}: backward") from error
        error.add_note(f"(in the backward rule of {node.name}, which ran at {node.line})")
        raise


def locked(x: Any) -> Any:
    """A read-only twin of an array or a tensor."""
    return with_array(x, read_only(bare(x)))


def one_for_each_input(node: Node, returned: Any, inputs: Sequence[Any]) -> Sequence[Any]:
    """What a rule returned, as a sequence of the right length."""
    if len(returned := as_gradients(returned)) != len(inputs):
        raise _wrong(node, f"{len(returned)} gradients for {len(inputs)} inputs: expected one each")
    return returned


def conform(
    node: Node, position: int, share: Gradient, inputs: Sequence[Any], out: Any
) -> Gradient:
    """The share in its input's shape and dtype, or an error that says why it cannot be."""
    x = inputs[position]
    if share is None:
        if node.op.built_in:  # then it means that no gradient flows here
            return None
        raise _wrong(
            node,
            f"None for input {position}, which requires a gradient: "
            "return zeros if it has none, or detach() that input",
        )
    if type(share) is IndexedGrad:
        at, values = share.at, in_dtype(share.values, x.dtype)
        if not node.op.built_in:
            at = numpy_key(at)
            if values.shape != (place := index(placeholder(x.shape), at).shape):
                what = f"values of shape {values.shape} for an index that picks shape {place}"
                raise _wrong(node, what)
        return Pieces(x.shape, [IndexedGrad(at, values)])
    share = in_dtype(share, x.dtype)
    if share.shape == x.shape:
        return share

    # Broadcasting used an element many times, so its gradient is the sum over those uses.
    padded = (1,) * (share.ndim - x.ndim) + x.shape
    dims = tuple(dim for dim, size in enumerate(share.shape) if size != padded[dim])
    others = [y.shape for y in (*inputs, *as_tuple(out)) if y is not None]

    def was_broadcast(dim: int) -> bool:  # against an array that has this size in this place
        back = share.ndim - dim
        fits = (len(other) >= back and other[-back] == share.shape[dim] for other in others)
        return padded[dim] == 1 and (node.op.built_in or any(fits))

    if share.ndim < x.ndim or not all(map(was_broadcast, dims)):
        raise _wrong(node, f"shape {share.shape} for input {position}, whose shape is {x.shape}")
    return Sum(dims, keepdim=True)(share).reshape(x.shape)


def in_dtype(grad: Gradient, dtype: DType) -> Gradient:
    """An array or a tensor in that dtype."""
    refuse_masked(grad)
    return cast(grad, dtype) if isinstance(grad, Followed) else np.asarray(grad, dtype)


def _wrong(node: Node, what: str) -> GraphError:
    return GraphError(f"{node.name} at {node.line}: backward returned {what}")


def freed(node: Node) -> GraphError:
    """The error for a second pass through a node."""
    return GraphError(
        f"{node.name} at {node.line} was freed by an earlier backward pass. To go through a graph "
        "again, pass retain_graph=True the first time. If this value is carried over from an "
        "earlier step, as an RNN's state is, detach() it."
    )
