"""Adam and AdamW."""

from typing import Any

import numpy as np

from ..engine.arrays import Array, Shape
from ..engine.interpreter import is_tracing
from ..ops.fused.kernels import blocks
from .optimizer import Arrays, Group, Optimizer, Params, check_not_negative, options_among
from .traced import as_float

FLUSH_EVERY = 32  # steps between two calls of _flush_denormals


class Adam(Optimizer):
    """Each weight steps by its gradient's running mean m, over the root of its mean square v.

        g = grad + weight_decay · w
        m = β₁ · m + (1 - β₁) · g
        v = β₂ · v + (1 - β₂) · g²
        w = w - lr · (m / c₁) / (√(v / c₂) + eps)

    m and v start at 0, which cᵢ = 1 - βᵢᵗ makes up for at step t. `amsgrad` divides by the largest
    v so far, `maximize` negates grad, and `decoupled_weight_decay` gives `AdamW`. `foreach` and
    `fused` choose among PyTorch's kernels; we have one.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _update(self, weight: Array, grad: Array, state: Arrays, options: Group) -> None:
        state["step"] += 1
        t, lr, decay = as_float(state["step"]), options["lr"], options["weight_decay"]
        beta1, beta2 = options["betas"]
        # The corrections go into two numbers, where they cost no pass over the arrays:
        # lr · (m / c₁) / (√(v / c₂) + eps) = (lr · √c₂ / c₁) · m / (√v + eps · √c₂)
        root_c2 = (1 - beta2**t) ** 0.5
        step_size, eps = lr * root_c2 / (1 - beta1**t), options["eps"] * root_c2

        mean, square = state["exp_avg"], state["exp_avg_sq"]
        largest = state["max_exp_avg_sq"] if options["amsgrad"] else square
        # A block is fetched from memory once, and stays in the cache for all of its passes.
        for w, g, m, v, v_max in blocks(weight, grad, mean, square, largest):
            if options["maximize"]:
                g = -g
            if decay and options["decoupled_weight_decay"]:
                w *= 1 - lr * decay
            elif decay:
                g = g + decay * w
            m *= beta1
            m += (1 - beta1) * g
            v *= beta2
            v += (1 - beta2) * (g * g)
            if options["amsgrad"]:
                v_max[...] = np.maximum(v_max, v)
            w -= step_size * (m / (np.sqrt(v_max) + eps))

            if is_tracing() or t % FLUSH_EVERY == 0:  # a trace cannot branch on t
                _flush_denormals(m)
                _flush_denormals(v)

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        largest = {"max_exp_avg_sq": shape} if group["amsgrad"] else {}
        return {"step": (), "exp_avg": shape, "exp_avg_sq": shape, **largest}

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, "lr", "eps", "weight_decay")
        if np.shape(group["betas"]) != (2,) or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must be two numbers in [0, 1), but got {group['betas']}")


class AdamW(Adam):
    """`Adam`, with a decay that shrinks the weights directly and stays out of m and v.

    w = (1 - lr · weight_decay) · w, and then Adam's step with g = grad.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, decoupled_weight_decay=True, **options
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load Adam's state or AdamW's. Either way the decay stays decoupled."""
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


def _flush_denormals(moment: Array) -> None:
    """Set to 0 what is below the smallest normal float, 1e-38 in float32.

    Where the gradient stays 0, a moment decays into that range and rounding keeps it there for
    good. Many processors take a slow path for such numbers.
    """
    moment *= np.abs(moment) >= np.finfo(moment.dtype).smallest_normal
