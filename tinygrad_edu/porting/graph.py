"""PyTorch's view of the computation graph: `next_functions`, `AccumulateGrad` and `Variable`."""

import weakref
from collections.abc import Callable

from ..engine.graph import Node
from ..engine.op import Operand
from ..engine.tensor import Tensor


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """Return a new leaf that shares the memory of `data`. Older programs wrap tensors in this."""
    return data.detach().requires_grad_(requires_grad)


class AccumulateGrad:
    """PyTorch's name for the node of a leaf, as `next_functions` gives it."""

    next_functions = ()

    def __init__(self, leaf: Node) -> None:
        self.variable = leaf.tensor and leaf.tensor()  # None if nothing else holds the tensor

    def __repr__(self) -> str:
        return "<AccumulateGrad>"


_accumulators: weakref.WeakValueDictionary[Node, AccumulateGrad] = weakref.WeakValueDictionary()


def _next_functions(node: Node) -> tuple[tuple[Node | AccumulateGrad | None, int], ...]:
    """For each input, the node that made it and which output it is. A constant has (None, 0)."""
    pairs = []
    for parent in node.parents[:: -1 if hasattr(node, "is_reflected") else 1]:
        producer, index = parent.origin if parent else (None, 0)
        if producer is not None and producer.op is None:
            producer = _accumulators.setdefault(producer, AccumulateGrad(producer))
        pairs.append((producer, index))
    return tuple(pairs)


def _marking_its_node(operator: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For `2 * x` PyTorch lists x first, so the node must remember that the operator was `__r`."""

    def reflected(x: Tensor, other: Operand) -> Tensor:
        result = operator(x, other)
        if result is not NotImplemented and result._node:
            result._node.is_reflected = True
        return result

    return reflected


Node.next_functions = property(_next_functions)  # type: ignore[attr-defined]
for _name in "__radd__", "__rsub__", "__rmul__", "__rtruediv__", "__rpow__":
    setattr(Tensor, _name, _marking_its_node(getattr(Tensor, _name)))
