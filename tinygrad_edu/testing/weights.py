"""The weights that a function closes over, so that the checks can treat them as inputs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ..core import clock
from ..engine.backward import nodes_between
from ..engine.tensor import Tensor

# These attributes hold a tensor's values and its place in the graph.
_STATE = "_value", "_node", "_interpreter", "_tangent", "_variable", "_view"


def weights_of(f: object, call: Callable[[], list[Tensor]]) -> dict[str, Tensor]:
    """Find a module's parameters, and all older leaves that the call uses. Give each a name."""
    named = f.named_parameters() if hasattr(f, "named_parameters") else ()
    names = {weight: f"the parameter {name}" for name, weight in named if weight.requires_grad}
    start = next(clock)
    for node in reversed(nodes_between(y._node for y in call() if y.requires_grad)):
        weight = node.tensor() if node.op is None and node.tensor and node.time < start else None
        if weight is not None and weight.requires_grad:
            names.setdefault(weight, f"weight {len(names)} of shape {weight.shape}")
    return {name: weight for weight, name in names.items()}


@contextlib.contextmanager
def substitute(tensors: Iterable[Tensor], weights: Iterable[Tensor]) -> Iterator[None]:
    """Inside this block, each weight behaves as the matching tensor, also in the graph."""
    with contextlib.ExitStack() as undo:
        for tensor, weight in zip(tensors, weights, strict=True):
            for name in _STATE:
                undo.callback(setattr, weight, name, getattr(weight, name))
                setattr(weight, name, getattr(tensor, name))
        yield
