"""The transforms in the form that they have in `torch.autograd.functional`.

Each takes one tensor or a tuple of them, and returns Tensors. With `create_graph`, those are
recorded in the graph.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.mode import switch
from ..engine.tensor import as_tensor
from ..engine.traits import as_tuple
from ..engine.trees import Tree, leaves, map_tree
from ..transforms import derivatives

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Function = Callable[..., Any]


def _run(compute: Callable[[], Any], create_graph: bool, strict: bool) -> Any:
    if strict:
        raise NotImplementedError("strict=True is not supported: an unused input gets zeros")
    with switch("recording", create_graph):
        return map_tree(as_tensor, compute())


def _argnums(inputs: Tree) -> derivatives.Argnums:
    return range(len(inputs)) if isinstance(inputs, tuple) else 0


def _taking_a_tuple(func: Function) -> Function:
    return lambda inputs: func(*as_tuple(inputs))


def _or_ones(v: Tree, like: Tree) -> Tree:
    if v is None and any(np.size(x) != 1 for x in leaves(like)):
        raise ValueError("v can be left out only where it would have one element")
    return map_tree(lambda x: np.ones(x.shape, x.dtype), like) if v is None else v


def vjp(
    func: Function, inputs: Tree, v: Tree = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """The function's value, and vᵀJ."""

    def compute() -> Any:
        value, pullback = derivatives.vjp(_taking_a_tuple(func), inputs)
        return value, *pullback(_or_ones(v, value))

    return _run(compute, create_graph, strict)


def jvp(
    func: Function, inputs: Tree, v: Tree = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """The function's value, and J v."""
    given = (inputs,), (_or_ones(v, inputs),)
    return _run(lambda: derivatives.jvp(_taking_a_tuple(func), *given), create_graph, strict)


def vhp(
    func: Function, inputs: Tree, v: Tree = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """A scalar function's value, and vᵀH, which is also H v."""

    def compute() -> Any:
        both = derivatives.value_and_grad(_taking_a_tuple(func))
        _, pullback, value = derivatives.vjp(lambda x: both(x)[::-1], inputs, has_aux=True)
        return value, *pullback(_or_ones(v, inputs))

    return _run(compute, create_graph, strict)


hvp = vhp


def jacobian(
    func: Function,
    inputs: Tree,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Every first derivative, by "reverse-mode" or "forward-mode". It is always vectorized."""
    transforms: dict[str, Function] = {
        "reverse-mode": derivatives.jacobian,
        "forward-mode": derivatives.jacfwd,
    }
    if strategy not in transforms:
        raise ValueError(f"the strategy must be one of {list(transforms)}, but got {strategy!r}")
    matrix = transforms[strategy](func, _argnums(inputs))
    return _run(lambda: matrix(*as_tuple(inputs)), create_graph, strict)


def hessian(
    func: Function,
    inputs: Tree,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Every second derivative of a function that returns one number."""
    gradient = derivatives.grad(func, _argnums(inputs))
    return jacobian(gradient, inputs, create_graph, strict, strategy=outer_jacobian_strategy)
