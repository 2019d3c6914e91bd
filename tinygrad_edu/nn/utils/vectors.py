"""All of a model's parameters as one vector."""

from collections.abc import Iterable

from ...engine.tensor import Tensor
from ...ops import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Their elements in a row. Gradients flow through it."""
    return cat([parameter.flatten() for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """The way back: each parameter becomes a view of its stretch of `vec`."""
    parameters = list(parameters)
    for parameter, part in zip(parameters, vec.detach().split([p.numel() for p in parameters])):
        parameter.data = part.reshape(parameter.shape)
