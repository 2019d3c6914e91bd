"""What the text, the page and the picture show: steps, the values between them, and their uses."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.indexing import Index
from ..nn import Parameter


@dataclass(eq=False)
class Value:
    """A tensor in the graph, or a constant that an op read."""

    array: Any
    source: Node | None  # None for a constant
    name: str = ""  # stays empty for a bare number, as the 2 in 2 * x
    is_named: bool = True  # by the user, not by us
    grad: Any = None  # complete: every share added up, and the hooks run
    uses: list[Use] = field(default_factory=list)  # those shown, in backward order
    use_count: int = 0  # shown or not

    @property
    def is_leaf(self) -> bool:
        return self.source is not None and not self.source.parents


@dataclass(eq=False)
class Use:
    """One input of one step, and the share of the gradient that went back to it."""

    step: Step
    position: int
    value: Value
    array: Any
    returned: Any = None  # by the op's rule
    share: Any = None  # the same, once the engine has summed broadcasting away


@dataclass(eq=False)
class Step:
    """One op's turn in the pass, or that of the ops that ran in a row in one folded module."""

    nodes: list[Node]  # newest first
    depth: int | None = None  # of that module, if it is folded
    number: int = 0  # its first node's place in the whole pass, whatever is shown
    modules: tuple[str, ...] = ()  # that it ran in, outermost first
    outputs: list[Value] = field(default_factory=list)
    inputs: list[Use] = field(default_factory=list)
    hidden_inputs: int = 0

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def is_folded(self) -> bool:
        return self.depth is not None

    def reads(self) -> list[tuple[Node, int]]:
        """Each input from outside the step, as a node and a position among that node's inputs."""
        if not self.is_folded:  # an index's arrays are shown between its brackets
            inputs = self.node.inputs[: 1 if isinstance(self.node.op, Index) else None]
            return [(self.node, i) for i, x in enumerate(inputs) if x is not None]
        oldest = self.nodes[-1]
        first_uses: dict[Node | int, tuple[Node, int]] = {}
        for node in reversed(self.nodes):
            for position, (source, x) in enumerate(zip(node.parents, node.inputs)):
                if source and (source.time < oldest.time or not source.parents):
                    first_uses.setdefault(source, (node, position))
                elif node is oldest and np.ndim(x):  # a constant, such as the data
                    first_uses.setdefault(id(x), (node, position))
        # The weights come first, since it is the first inputs that a long list loses.
        return sorted(first_uses.values(), key=lambda at: not is_parameter(at[0].parents[at[1]]))

    def hides(self, source: Node | None) -> bool:
        """Whether a picture leaves this input out: a folded module's weights are inside it."""
        return self.is_folded and is_parameter(source)


def is_parameter(source: Node | None) -> bool:
    """Whether this is where a module's weight enters the graph."""
    keeper = source and source.tensor
    return bool(keeper and isinstance(keeper(), Parameter))
