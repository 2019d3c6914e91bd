"""Gradients as return values, where `backward` would add them to `.grad`."""

from collections.abc import Callable, Iterable
from typing import Any

from ..ops.arithmetic import Cast
from .graph import GraphError
from .mode import switch
from .tensor import Tensor, as_tensor, differentiate
from .trees import map_tree

__all__ = ["hessian", "jacobian"]


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs' sum with respect to each input. No `.grad` is touched.

    `grad_outputs`, `retain_graph` and `create_graph` are as in `Tensor.backward`. An input that
    the outputs do not depend on is an error; with `allow_unused`, its gradient is None.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported: call backward() to fill .grad")
    outputs, inputs = _tensors("outputs", outputs), _tensors("inputs", inputs)
    if grad_outputs is None:
        grad_outputs = [None] * len(outputs)
    elif not isinstance(grad_outputs, list | tuple):
        grad_outputs = [grad_outputs]
    if len(grad_outputs) != len(outputs):
        raise ValueError(f"grad: {len(grad_outputs)} grad_outputs for {len(outputs)} outputs")
    sources = [x._source_for(f"grad: input {position}") for position, x in enumerate(inputs)]
    found = differentiate(outputs, grad_outputs, sources, retain_graph, create_graph)
    for position, source in enumerate(sources):
        if source not in found and not allow_unused:
            raise GraphError(
                f"grad: the outputs do not depend on input {position}; "
                "pass allow_unused=True to get None for it"
            )
    with switch("recording", create_graph):  # each gets a copy, since rules may share memory
        return tuple(
            Cast(x.dtype)(found[source]) if source in found else None
            for x, source in zip(inputs, sources)
        )


def jacobian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """`tg.jacobian` in PyTorch's form, at one tensor or a tuple. `vectorize` has no effect."""
    from . import transforms  # here, because it is built on `grad`

    several = isinstance(inputs, tuple)
    with switch("recording", create_graph):
        matrix = transforms.jacobian(func, range(len(inputs)) if several else 0)
        return map_tree(as_tensor, matrix(*inputs) if several else matrix(inputs))


def hessian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The second derivatives of a function that returns one number, given as to `jacobian`."""
    from . import transforms

    gradient = transforms.grad(func, range(len(inputs)) if isinstance(inputs, tuple) else 0)
    return jacobian(gradient, inputs, create_graph)


def _tensors(name: str, given: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Tensor) else [given]
    )
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise TypeError(f"grad: {name} must be one or more Tensors")
    return tensors
