"""The transforms, in the form that they have in `torch.autograd.functional`."""

from collections.abc import Callable
from typing import Any

from ..engine.tensor import as_tensor
from ..ops.mode import switch
from ..ops.trees import map_tree
from ..transforms import derivatives

__all__ = ["hessian", "jacobian"]


def jacobian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """`tg.jacobian` in PyTorch's form, at one tensor or a tuple. `vectorize` has no effect."""
    several = isinstance(inputs, tuple)
    with switch("recording", create_graph):
        matrix = derivatives.jacobian(func, range(len(inputs)) if several else 0)
        return map_tree(as_tensor, matrix(*inputs) if several else matrix(inputs))


def hessian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The second derivatives of a function that returns one number, given as to `jacobian`."""
    gradient = derivatives.grad(func, range(len(inputs)) if isinstance(inputs, tuple) else 0)
    return jacobian(gradient, inputs, create_graph)
