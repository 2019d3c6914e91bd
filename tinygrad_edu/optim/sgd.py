"""Stochastic gradient descent."""

import numpy as np

from ..engine.arrays import Array, Shape
from ..ops.creation import tensor
from .optimizer import Group, Optimizer, Params, State, check_not_negative, options_among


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

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        # float(), because a NumPy float64 among the options would widen the arithmetic.
        lr, momentum, decay = (float(group[name]) for name in ("lr", "momentum", "weight_decay"))
        if group["maximize"]:
            grad = -grad
        if decay:
            grad = grad + decay * weight
        if momentum:
            if state:
                buffer = state["momentum_buffer"]._array
                buffer *= momentum
                buffer += float(1 - group["dampening"]) * grad if group["dampening"] else grad
            else:
                state["momentum_buffer"] = tensor(np.asarray(grad))
                buffer = grad
            grad = grad + momentum * buffer if group["nesterov"] else buffer
        weight -= lr * grad

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        return {"momentum_buffer": shape}

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError(
                "nesterov needs a momentum above 0 and no dampening, but got "
                f"momentum={group['momentum']} and dampening={group['dampening']}"
            )
