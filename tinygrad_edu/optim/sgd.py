"""Stochastic gradient descent."""

from ..engine.arguments import is_plain
from ..engine.arrays import Array, Shape
from ..engine.tensor import Tensor
from .optimizer import Arrays, Group, Optimizer, Params, check_not_negative, options_among
from .traced import only_this_once


class SGD(Optimizer):
    """A step down the gradient, or with `momentum` down a running sum b of the gradients.

        g = grad + weight_decay · w
        b = momentum · b + (1 - dampening) · g      (at the first step, b = g)
        w = w - lr · b                              (with `nesterov`, g + momentum · b for b)

    `maximize` negates grad. `foreach` and `fused` choose among PyTorch's kernels; we have one.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _update(self, weight: Array, grad: Array, state: Arrays, options: Group) -> None:
        momentum, dampening = options["momentum"], options["dampening"]
        if options["maximize"]:
            grad = -grad
        if options["weight_decay"]:
            grad = grad + options["weight_decay"] * weight
        if not is_plain(momentum, 0):
            if dampening and options["is_first_step"]:
                dampening = 0
                only_this_once()
            buffer = state["momentum_buffer"]
            buffer *= momentum
            buffer += (1 - dampening) * grad if dampening else grad
            grad = grad + momentum * buffer if options["nesterov"] else buffer
        weight -= options["lr"] * grad

    def _initial_state(self, param: Tensor, group: Group) -> dict[str, Tensor]:
        return super()._initial_state(param, group) if group["momentum"] else {}

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        return {"momentum_buffer": shape}

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError(
                "nesterov needs a momentum above 0 and no dampening, but got "
                f"momentum={group['momentum']} and dampening={group['dampening']}"
            )
