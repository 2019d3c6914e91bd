"""Weight normalisation: weight = g · v / ‖v‖, so that its norm and direction are separate."""

from typing import Any

from ...engine.arguments import axis
from ...engine.mode import no_grad
from ...engine.tensor import Tensor
from ...ops.masking import where
from ..module import Module
from .parametrize import (
    ComputedWeight,
    leaf_like,
    register_parametrization,
    set_computed,
    unwritable,
)

__all__ = ["weight_norm"]


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def _norms(self, v: Tensor) -> Tensor:
        if self.dim == -1:  # to PyTorch this is not the last axis, but the same as None
            return v.norm()
        others = [i for i in range(v.ndim) if i != axis(self.dim, v.ndim)]
        return v.norm(2, others, keepdim=True) if others else v.abs()

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        norms = self._norms(v)
        return v * (g / where(norms == 0, 1, norms))  # a v of zeros gives zeros, and not NaN

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        norms = self._norms(weight)
        # Zeros have no direction. With g = 0 any v gives them, and ones let the layer learn.
        return norms, where(norms == 0, 1, weight)


class _OlderWeightNorm(ComputedWeight):
    def __init__(self, name: str, formula: _WeightNorm) -> None:
        super().__init__(name)
        self.formula = formula

    def compute(self, module: Any) -> Tensor:
        g, v = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        return unwritable(self.formula(g, v))

    @no_grad()
    def __set__(self, module: Any, value: Tensor) -> None:
        for suffix, part in zip("gv", self.formula.right_inverse(value)):
            getattr(module, f"{self.name}_{suffix}").copy_(part)


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Learn a norm for each slice of the weight along `dim`, or one norm if `dim` is None."""
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def older_weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """`parametrizations.weight_norm`, with g and v in the module, as `weight_g` and `weight_v`."""
    if name not in module._parameters:
        raise ValueError(f"{type(module).__name__} has no parameter {name!r}")
    formula, weight, names = _WeightNorm(dim), getattr(module, name), (f"{name}_g", f"{name}_v")
    for key, part in zip(names, formula.right_inverse(weight.detach())):
        module.register_parameter(key, leaf_like(weight, part))
    delattr(module, name)
    set_computed(module, name, _OlderWeightNorm(name, formula))
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Undo `nn.utils.weight_norm`, and keep the weight at its current value."""
    if f"{name}_g" not in module._parameters:
        raise ValueError(f"{type(module).__name__}.{name} has no nn.utils.weight_norm")
    weight = leaf_like(getattr(module, f"{name}_v"), getattr(module, name))
    del module._parameters[f"{name}_g"], module._parameters[f"{name}_v"]
    set_computed(module, name, None)
    module.register_parameter(name, weight)
    return module
