"""Gradients as return values, where `backward` would add them to `.grad`."""

from collections.abc import Iterable
from typing import Any

from ..engine.tensor import Tensor, differentiate, node_of
from ..engine.wrappers import owned, raised
from ..ops.errors import GraphError
from ..ops.mode import switch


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
    sources = [node_of(x, f"grad: input {position}") for position, x in enumerate(inputs)]
    found = differentiate(outputs, grad_outputs, set(sources), retain_graph, create_graph)
    for position, source in enumerate(sources):
        if source not in found and not allow_unused:
            raise GraphError(
                f"grad: the outputs do not depend on input {position}; "
                "pass allow_unused=True to get None for it"
            )
    with switch("recording", create_graph):
        return tuple(
            raised(owned(found[source], x.dtype), x._kind) if source in found else None
            for x, source in zip(inputs, sources)
        )


def _tensors(name: str, given: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Tensor) else [given]
    )
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise TypeError(f"grad: {name} must be one or more Tensors")
    return tensors
