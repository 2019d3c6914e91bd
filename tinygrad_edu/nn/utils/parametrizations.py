"""Weight normalisation: weight = g · v / ‖v‖, so that its length is learned apart from the rest."""

from typing import Any

from ...engine.tensor import Tensor
from ...ops.axes import axis
from ..module import Module
from .parametrize import leaf_like, register_parametrization, set_computed

__all__ = ["weight_norm"]


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def _lengths(self, v: Tensor) -> Tensor:
        if self.dim == -1:  # to PyTorch this is not the last axis, but the same as None
            return v.norm()
        others = [i for i in range(v.ndim) if i != axis(self.dim, v.ndim)]
        return v.norm(2, others, keepdim=True) if others else v.abs()

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return v * (g / self._lengths(v))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return self._lengths(weight), weight


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Learn a length for each slice of the weight along `dim`, or with None one for all of it."""
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def older_weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """`parametrizations.weight_norm`, with g and v in the module, as `weight_g` and `weight_v`."""
    if name not in module._parameters:
        raise ValueError(f"{type(module).__name__} has no parameter {name!r}")
    formula, weight, names = _WeightNorm(dim), getattr(module, name), (f"{name}_g", f"{name}_v")
    for key, part in zip(names, formula.right_inverse(weight.detach())):
        module.register_parameter(key, leaf_like(weight, part))
    delattr(module, name)
    set_computed(module, name, property(lambda m: formula(*(getattr(m, key) for key in names))))
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Undo `nn.utils.weight_norm`, and keep the weight as it now is."""
    if f"{name}_g" not in module._parameters:
        raise ValueError(f"{type(module).__name__}.{name} has no nn.utils.weight_norm")
    weight = leaf_like(getattr(module, f"{name}_v"), getattr(module, name))
    del module._parameters[f"{name}_g"], module._parameters[f"{name}_v"]
    set_computed(module, name, None)
    module.register_parameter(name, weight)
    return module
