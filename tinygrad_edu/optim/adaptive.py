"""Adam's forerunners, which divide each weight's step by the size of its earlier gradients.

In all three, g = grad + weight_decay · w, and `maximize` negates grad.
"""

import numpy as np

from ..engine.arguments import is_plain
from ..engine.arrays import Array, Shape
from ..engine.tensor import Tensor
from ..ops.creation import full, tensor
from .optimizer import (
    KERNEL_OPTIONS,
    Arrays,
    Group,
    Optimizer,
    Params,
    check_not_negative,
    options_among,
)
from .traced import as_float


class _Adaptive(Optimizer):
    def _sums(self, group: Group) -> list[str]:
        """The names of the running sums that each weight has."""
        raise NotImplementedError

    def _direction(self, g: Array, state: Arrays, group: Group) -> Array:
        """The step, before it is multiplied by `lr`."""
        raise NotImplementedError

    def _update(self, weight: Array, grad: Array, state: Arrays, options: Group) -> None:
        g = -grad if options["maximize"] else grad
        g = g + options["weight_decay"] * weight if options["weight_decay"] else g
        weight -= options["lr"] * self._direction(g, state, options)
        state["step"] += 1

    def _initial_state(self, param: Tensor, group: Group) -> dict[str, Tensor]:
        start = float(group.get("initial_accumulator_value", 0.0))
        sums = {name: full(param.shape, start, dtype=param.dtype) for name in self._sums(group)}
        return {"step": tensor(0.0), **sums}

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        return {"step": ()} | dict.fromkeys(self._sums(group), shape)

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, *(name for name in self.defaults if name not in KERNEL_OPTIONS))


def _running(state: Arrays, name: str, kept: float, added: Array) -> Array:
    total = state[name]
    total *= kept
    total += added
    return total


class Adagrad(_Adaptive):
    """w = w - lr · g / (√Σg² + eps), where lr is divided by 1 + lr_decay · earlier steps."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _sums(self, group: Group) -> list[str]:
        return ["sum"]

    def _direction(self, g: Array, state: Arrays, group: Group) -> Array:
        size = np.sqrt(_running(state, "sum", 1, g * g)) + group["eps"]
        return g / size / (1 + group["lr_decay"] * as_float(state["step"]))


class RMSprop(_Adaptive):
    """w = w - lr · g / (√v + eps), where v = alpha · v + (1 - alpha) · g² forgets old gradients.

    `centered` takes the square of g's running mean off v. `momentum` is as in SGD.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _sums(self, group: Group) -> list[str]:
        optional = {"momentum_buffer": group["momentum"], "grad_avg": group["centered"]}
        return ["square_avg", *(name for name, used in optional.items() if used)]

    def _direction(self, g: Array, state: Arrays, group: Group) -> Array:
        alpha, momentum = group["alpha"], group["momentum"]
        v = _running(state, "square_avg", alpha, (1 - alpha) * g * g)
        if group["centered"]:
            v = v - _running(state, "grad_avg", alpha, (1 - alpha) * g) ** 2
        step = g / (np.sqrt(v) + group["eps"])
        return step if is_plain(momentum, 0) else _running(state, "momentum_buffer", momentum, step)


class Adadelta(_Adaptive):
    """RMSprop, with `rho` for alpha, whose step is also multiplied by the size of recent steps."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _sums(self, group: Group) -> list[str]:
        return ["square_avg", "acc_delta"]

    def _direction(self, g: Array, state: Arrays, group: Group) -> Array:
        rho, eps = group["rho"], group["eps"]
        v = _running(state, "square_avg", rho, (1 - rho) * g * g)
        step = g * np.sqrt((state["acc_delta"] + eps) / (v + eps))
        _running(state, "acc_delta", rho, (1 - rho) * step * step)
        return step
