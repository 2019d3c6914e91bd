"""The data that `explain`, `stepper` and `draw` show: steps, values, and the uses of values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.indexing import Index
from ..nn import Parameter
from .token_axes import Axes


@dataclass(eq=False)
class Value:
    """A tensor in the graph, or a constant that an op read."""

    array: Any
    node: Node | None  # None for a constant
    name: str = ""  # this stays empty for a plain number, such as the 2 in 2 * x
    is_named: bool = True  # whether the name comes from the user's code
    grad: Any = None  # the sum of all contributions, after any hooks have run
    uses: list[Use] = field(default_factory=list)  # the uses that are shown, in backward order
    use_count: int = 0  # the number of all uses, including those that are not shown
    token_axes: Axes = field(default_factory=dict)

    @property
    def is_leaf(self) -> bool:
        return self.node is not None and not self.node.parents


@dataclass(eq=False)
class Use:
    """One input of one step, and what the step contributes to that input's gradient."""

    step: Step
    position: int
    value: Value
    array: Any
    returned: Any = None  # what the op's backward function returned
    contribution: Any = None  # the same after unbroadcasting, so it has the input's shape
    written: str = "{}"  # how a call writes the input's name, if a reshaping is folded into the use
    token_axes: Axes = field(default_factory=dict)


@dataclass(eq=False)
class Step:
    """One op in the pass, or all the consecutive ops of one folded module."""

    nodes: list[Node]  # newest first
    depth: int | None = None  # how deeply the folded module is nested, or None for one op
    number: int = 0  # the position of its first node in the whole pass
    modules: tuple[str, ...] = ()  # the modules that it ran in, outermost first
    outputs: list[Value] = field(default_factory=list)
    inputs: list[Use] = field(default_factory=list)
    hidden_inputs: int = 0
    shape_before: tuple[int, ...] | None = None  # of its result, if a reshaping is folded into it

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def is_folded(self) -> bool:
        return self.depth is not None

    def reads(self) -> list[tuple[Node, int]]:
        """List the inputs that come from outside the step, each as a node and an input position."""
        if not self.is_folded:  # index arrays are shown inside the brackets, not as inputs
            inputs = self.node.inputs[: 1 if isinstance(self.node.op, Index) else None]
            return [(self.node, i) for i, x in enumerate(inputs) if x is not None]
        oldest = self.nodes[-1]
        first_uses: dict[Node | int, tuple[Node, int]] = {}
        for node in reversed(self.nodes):
            for position, (parent, x) in enumerate(zip(node.parents, node.inputs)):
                if parent and (parent.time < oldest.time or not parent.parents):
                    first_uses.setdefault(parent, (node, position))
                elif node is oldest and np.ndim(x):  # a constant, such as the data
                    first_uses.setdefault(id(x), (node, position))
        # A list that is too long loses its first inputs, so we put the weights there.
        return sorted(first_uses.values(), key=lambda at: not is_parameter(at[0].parents[at[1]]))

    def hides(self, parent: Node | None) -> bool:
        """Whether a picture omits this input, because it is a weight inside a folded module."""
        return self.is_folded and is_parameter(parent)


def is_parameter(node: Node | None) -> bool:
    """Whether the node is the leaf of a module's parameter."""
    tensor_ref = node and node.tensor
    return bool(tensor_ref and isinstance(tensor_ref(), Parameter))
