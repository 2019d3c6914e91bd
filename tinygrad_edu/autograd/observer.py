"""Looking over the engine's shoulder, as `profile` does."""

from collections.abc import Sequence
from typing import Any, Self

from ..ops.op import Op
from .backward import Rule
from .graph import Gradient, Node
from .mode import mode


class Observer:
    """While its `with` block is open, this thread's ops and rules go through these two methods."""

    def forward(self, op: Op, inputs: Sequence[Any]) -> Any:
        """Run an op on tensors."""
        return op(*inputs)

    def backward(
        self, rule: Rule, node: Node, grads: list[Gradient], needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        """Turn the gradients of a node's outputs into those of its inputs."""
        return rule(node, grads, needed)

    def __enter__(self) -> Self:
        mode.observers = (*mode.observers, self)
        return self

    def __exit__(self, *exception: object) -> None:
        mode.observers = mode.observers[:-1]
