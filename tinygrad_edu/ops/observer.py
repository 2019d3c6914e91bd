"""Looking over the engine's shoulder, as `profile` does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from .levels import Followed, as_kind
from .mode import mode, switch
from .results import map_outputs

if TYPE_CHECKING:
    from .op import Op


class Observer:
    """While its `with` block is open, this thread's ops and rules go through these methods."""

    def forward(self, op: Op, inputs: Sequence[Any]) -> Any:
        """Run an op on tensors."""
        return op(*inputs)

    def backward(self, rule: Any, node: Any, grad: Any, needed: Sequence[Any]) -> Sequence[Any]:
        """Turn the gradient of a node's output into those of its inputs."""
        return rule(node, grad, needed)

    def read(self, x: Followed) -> None:
        """Hear that a tensor is about to be turned into plain numbers, or written somewhere."""

    def __enter__(self) -> Self:
        mode.observers = (*mode.observers, self)
        return self

    def __exit__(self, *exception: object) -> None:
        mode.observers = tuple(other for other in mode.observers if other is not self)


def observed(op: Op, inputs: Sequence[Any]) -> Any:
    """Show a call on tensors to the innermost observer, which makes it again without itself."""
    tensors = [x for x in inputs if isinstance(x, Followed)]
    if tensors and op.reference is not None and UNFUSED in mode.observers:
        return through_reference(op, inputs)
    *others, innermost = mode.observers
    with switch("observers", tuple(others) if tensors else ()):
        return innermost.forward(op, inputs) if tensors else op(*inputs)


def through_reference(op: Op, inputs: Sequence[Any]) -> Any:
    """Call the op's `reference`, to which tensors are arrays, as they are to a rule."""
    kinds = {x._kind for x in inputs if isinstance(x, Followed)}
    result = op.reference(*(as_kind(x, Followed._array_kind) for x in inputs))
    kind = next(iter(kinds - {Followed._array_kind}), Followed._array_kind)
    return map_outputs(lambda output: as_kind(output, kind), result)


UNFUSED = Observer()  # among the observers, it makes each fused op run as its `reference`
