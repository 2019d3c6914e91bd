"""The library's backward pass: the core's loop, with hooks, and with the graph freed on the way."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from numpy import ndarray

from .. import core
from .graph import Gradient, Node, Vjp, own_copy
from .recompute import recompute
from .sparse import to_dense


class BackwardPass(core.BackwardPass):
    """A pass that finds the gradients of the `wanted` nodes.

    If `wanted` is None, it finds those of all nodes whose tensor keeps a `.grad`. If `vjp` is
    given, it is called in place of `Node.vjp`.
    """

    # Whether the first gradients are the caller's own arrays, which a hook could overwrite.
    borrows_gradients = False

    def __init__(self, wanted: Collection[Node] | None, retain_graph: bool, vjp: Vjp | None):
        core.BackwardPass.__init__(self)
        self.wanted, self.retain_graph, self.vjp = wanted, retain_graph, vjp

    def from_outputs(self, outputs: Iterable[tuple[Node, Gradient]]) -> dict[Any, Gradient]:
        """Run the pass from these nodes, each with its own gradient, and return the results."""
        for node, grad in outputs:
            self.accumulate(node, grad)
        order = nodes_between(self.grads, self.wanted)
        if self.wanted is not None:
            self.is_on_path = set(order).__contains__  # whether a node leads to a wanted one
        if self.borrows_gradients and any(map(_runs_users_code, order)):
            self.grads = {node: own_copy(grad, grad.dtype) for node, grad in self.grads.items()}
        self.run(order)
        return self.results

    def visit(self, node: Any, grad: Gradient) -> Sequence[Gradient]:
        if node.hooks:
            for hook in node.hooks.copy():  # a hook may remove itself
                grad = hook(to_dense(grad))
        if self.wanted is None:
            is_wanted, needed = node.tensor, node.parents  # a constant's parent is None, so false
        else:
            is_wanted, needed = node in self.wanted, list(map(self.is_on_path, node.parents))
        if is_wanted:
            self.results[node] = grad = grad if type(grad) is ndarray else to_dense(grad)
        if not any(needed):
            return ()

        if node.output is None:
            recompute(node)  # after `checkpoint`. If an earlier pass freed the node, this raises
        grads = node.vjp(grad, needed) if self.vjp is None else self.vjp(node, grad, needed)
        if not self.retain_graph and node.op is not None:
            node.inputs, node.output, node.saved = (), None, None
        return grads


def _runs_users_code(node: Node) -> bool:
    return bool(node.hooks) or (node.op is not None and not node.op._is_pure)


def nodes_between(roots: Iterable[Any], wanted: Collection[Node] | None = None) -> list[Any]:
    """The nodes on the paths from the roots to the wanted nodes, in topological order."""
    if wanted is None:
        return core.topological_order(roots)
    order = core.topological_order(roots, since=min((node.time for node in wanted), default=0))
    on_path: set[core.Node] = set(wanted)
    for node in reversed(order):
        if not on_path.isdisjoint(node.parents):
            on_path.add(node)
    return [node for node in order if node in on_path]
