"""Convert parameters to and from one vector, and build a model without initialising it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ...engine.mode import switch
from ...engine.tensor import Tensor
from ...ops import cat

SomeModule = TypeVar("SomeModule")


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Flatten and concatenate the parameters. Gradients flow through the result."""
    return cat([parameter.flatten() for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Undo `parameters_to_vector`. Each parameter becomes a view of its slice of `vec`."""
    parameters = list(parameters)
    for parameter, part in zip(parameters, vec.detach().split([p.numel() for p in parameters])):
        parameter.data = part.reshape(parameter.shape)


def skip_init(module_cls: Callable[..., SomeModule], *args: Any, **kwargs: Any) -> SomeModule:
    """`module_cls(*args, **kwargs)` without random initialisation, which can take seconds.

    As in PyTorch, the parameters' values mean nothing until you load or initialise them.
    """
    with switch("initialising", False):
        return module_cls(*args, **kwargs)
