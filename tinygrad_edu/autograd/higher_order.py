"""`create_graph=True`: the same rules, called with Tensors, so that their work is recorded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops.op import IndexedGrad, Saved
from ..ops.shape import reshape
from .backward import backpropagate
from .graph import Gradient, GraphError, Node, Source
from .mode import switch
from .rules import as_tuple, call_rule, with_zeros
from .writes import guarded_arrays


class RecordedRules:
    """Applies a node's rule to fresh Tensors that stand where its arrays stood in the graph."""

    def __init__(self, wrap: Callable[[Any, Source | None], Any]) -> None:
        self.wrap = wrap  # makes a Tensor; passed in, because Tensor is built on this file

    def __call__(self, node: Node, grads: list[Gradient], needed: Sequence[Any]) -> list[Gradient]:
        assert node.op is not None
        arrays, output, saved = guarded_arrays(node)
        inputs = [self._tensor(x, parent) for x, parent in zip(arrays, node.parents)]
        if node.op.reference is not None:
            return self._through_reference(node, inputs, grads, needed)

        outputs = tuple(self._tensor(out, (node, i)) for i, out in enumerate(as_tuple(output)))
        output = outputs if isinstance(output, tuple) else outputs[0]
        grads = [self._tensor(grad, None) for grad in with_zeros(node, grads)]
        try:
            with switch("in_rule", True):
                if any(map(_may_have_gradient, saved.values())):
                    # Intermediates depend on the inputs too, so record how: run forward again.
                    again: Saved = node.op.forward(*inputs)
                    saved = again.intermediates
                return list(map(_bare_index, call_rule(node, grads, needed, inputs, output, saved)))
        except GraphError:
            raise
        except Exception as error:
            raise GraphError(
                f"{node.name} at {node.line} has no second derivative, because its rule cannot "
                f"be recorded: {error}. Write it in supported NumPy calls, or give it a reference."
            ) from error

    def _tensor(self, value: Any, source: Source | None) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return value
        if value.dtype.kind != "f":  # a copy: in an IndexedGrad, a later write would go unseen
            return self.wrap(np.array(value), None)
        return self.wrap(np.asarray(value), source)

    def _through_reference(
        self, node: Node, inputs: Sequence[Any], grads: list[Gradient], needed: Sequence[Any]
    ) -> list[Gradient]:
        """A fused rule works in place and cannot be recorded, so differentiate the reference."""
        assert node.op is not None
        # A node of its own for each input ends the inner pass there, even if two are one tensor.
        inputs = [reshape(x, x.shape) if need else x for x, need in zip(inputs, needed)]
        outputs = as_tuple(node.op.reference(*inputs))
        seeds = [
            (out._source, grad)
            for out, grad in zip(outputs, grads, strict=True)
            if grad is not None and out.requires_grad
        ]
        wanted = {x._source for x, need in zip(inputs, needed) if need}
        found = backpropagate(seeds, wanted, True, self)
        return [found.get(x._source) if need else None for x, need in zip(inputs, needed)]


def _bare_index(grad: Gradient) -> Gradient:
    """Tensors in an index become arrays, since NumPy would read one of size 1 as a number."""
    if not isinstance(grad, IndexedGrad):
        return grad
    return IndexedGrad(tuple(getattr(x, "_array", x) for x in as_tuple(grad.at)), grad.values)


def _may_have_gradient(value: Any) -> bool:
    if isinstance(value, int) or not getattr(value, "requires_grad", True):
        return False
    return getattr(value, "dtype", np.dtype(float)).kind == "f"
