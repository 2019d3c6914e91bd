"""Ways to control the backward pass of the tensors' own graph.

`grad` and `backward` start it from several outputs. `checkpoint` makes it recompute values.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..core import clock
from ..engine.decorators import keeps_modules
from ..engine.errors import GraphError
from ..engine.gradients import accumulate_gradients, differentiate, node_of
from ..engine.graph import own_copy, wrapped
from ..engine.interpreter import Tracer
from ..engine.mode import switch
from ..engine.recompute import free_arrays, made_since
from ..engine.tensor import Tensor
from ..engine.trees import leaves
from .batching import vmap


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
    the outputs do not depend on is an error. With `allow_unused` its gradient is None, and with
    `materialize_grads` it is zeros. With `is_grads_batched`, `grad_outputs` has a batch axis.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported: call backward() to fill .grad")
    outputs, inputs = _tensor_list("outputs", outputs), _tensor_list("inputs", inputs)
    grad_outputs = _one_per_output(grad_outputs, outputs)
    if is_grads_batched:
        options = retain_graph, create_graph, True, allow_unused, False, materialize_grads
        return vmap(lambda v: grad(outputs, inputs, v, *options))(grad_outputs)
    nodes = [node_of(x, f"grad: input {position}") for position, x in enumerate(inputs)]
    grads = differentiate(outputs, grad_outputs, set(nodes), retain_graph, create_graph)
    for position, node in enumerate(nodes):
        if node not in grads and materialize_grads:
            grads[node] = np.zeros(inputs[position].shape)
        if node not in grads and not allow_unused:
            raise GraphError(
                f"grad: the outputs do not depend on input {position}; "
                "pass allow_unused=True to get None for it"
            )
    with switch("recording", create_graph):
        return tuple(
            wrapped(own_copy(grads[node], x.dtype), x._result_class) if node in grads else None
            for x, node in zip(inputs, nodes)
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
    outputs = _tensor_list("tensors", tensors)
    gradients = _one_per_output(grad_tensors, outputs)
    accumulate_gradients(outputs, gradients, inputs, retain_graph, create_graph)


@keeps_modules
def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, but its intermediate values are freed. This trades time for memory.

    The backward pass recomputes them by running the recorded ops again. It does not call `f`. So
    dropout keeps its masks, a batch norm counts the batch once, and weights that `f` uses without
    taking them as arguments still get their gradients.
    """

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        start = next(clock)
        result = f(*args, **kwargs)
        tensors = [y._current() for y in leaves(result) if isinstance(y, Tracer)]
        roots = [x._node for y in tensors for x in y._wrappers() if x._node]
        free_arrays(made_since(start, roots), start)
        return result

    return call


def _one_per_output(grads: Any, outputs: Sequence[Tensor]) -> Sequence[Any]:
    if grads is None:
        return [None] * len(outputs)
    if len(grads := grads if isinstance(grads, list | tuple) else [grads]) != len(outputs):
        raise ValueError(f"grad: {len(grads)} grad_outputs for {len(outputs)} outputs")
    return grads


def _tensor_list(name: str, given: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, Tensor) else [given]
    )
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise TypeError(f"grad: {name} must be one or more Tensors")
    return tensors
