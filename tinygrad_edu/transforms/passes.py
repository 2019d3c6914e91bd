"""Backward passes from several outputs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..engine.errors import GraphError
from ..engine.gradients import accumulate_gradients, differentiate, node_of
from ..engine.graph import own_copy, wrapped
from ..engine.mode import switch
from ..engine.tensor import Tensor
from .mapping import vmap


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs' sum with respect to each input. No `.grad` is touched.

    `grad_outputs`, `retain_graph` and `create_graph` are as in `Tensor.backward`. An input that
    the outputs do not depend on is an error; with `allow_unused`, its gradient is None, and with
    `materialize_grads` zeros. `is_grads_batched` takes a batch of `grad_outputs` at once.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported: call backward() to fill .grad")
    outputs, inputs = _tensors("outputs", outputs), _tensors("inputs", inputs)
    grad_outputs = _one_each(grad_outputs, outputs)
    if is_grads_batched:
        options = retain_graph, create_graph, True, allow_unused, False, materialize_grads
        return vmap(lambda v: grad(outputs, inputs, v, *options))(grad_outputs)
    sources = [node_of(x, f"grad: input {position}") for position, x in enumerate(inputs)]
    found = differentiate(outputs, grad_outputs, set(sources), retain_graph, create_graph)
    for position, source in enumerate(sources):
        if source not in found and materialize_grads:
            found[source] = np.zeros(inputs[position].shape)
        if source not in found and not allow_unused:
            raise GraphError(
                f"grad: the outputs do not depend on input {position}; "
                "pass allow_unused=True to get None for it"
            )
    with switch("recording", create_graph):
        return tuple(
            wrapped(own_copy(found[source], x.dtype), x._result_class) if source in found else None
            for x, source in zip(inputs, sources)
        )


def backward(
    tensors: Tensor | Iterable[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """`Tensor.backward`, for the sum of several tensors."""
    outputs = _tensors("tensors", tensors)
    gradients = _one_each(grad_tensors, outputs)
    accumulate_gradients(outputs, gradients, inputs, retain_graph, create_graph)


def _one_each(grads: Any, outputs: Sequence[Tensor]) -> Sequence[Any]:
    if grads is None:
        return [None] * len(outputs)
    if len(grads := grads if isinstance(grads, list | tuple) else [grads]) != len(outputs):
        raise ValueError(f"grad: {len(grads)} grad_outputs for {len(outputs)} outputs")
    return grads


def _tensors(name: str, given: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Tensor) else [given]
    )
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise TypeError(f"grad: {name} must be one or more Tensors")
    return tensors
