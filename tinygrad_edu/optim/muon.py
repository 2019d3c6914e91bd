"""Muon (Jordan et al., 2024): momentum for matrices, with every direction made equally strong."""

import math

import numpy as np

from ..engine.arrays import Array, Shape
from ..engine.tensor import Tensor
from .optimizer import Arrays, Group, Optimizer, Params, check_not_negative, options_among


class Muon(Optimizer):
    """For a model's hidden matrices. Give its embeddings and vectors to AdamW.

    A matrix's gradient is mostly a few strong directions, and the weak ones are learned slowly.
    If its singular value decomposition is U S Vᵀ, Muon drops S and steps along U Vᵀ.

        b = momentum · b + (1 - momentum) · grad
        U S Vᵀ = b                      (with `nesterov`, momentum · b + (1 - momentum) · grad)
        w = (1 - lr · weight_decay) · w - lr · scale · U Vᵀ

    The scale is √max(1, rows / columns). With `adjust_lr_fn="match_rms_adamw"` it is
    0.2 √max(rows, columns), so that AdamW's rates suit. The `ns_` options go to `orthogonalized`.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _update(self, weight: Array, grad: Array, state: Arrays, options: Group) -> None:
        lr, momentum, decay = options["lr"], options["momentum"], options["weight_decay"]
        buffer, fresh = state["momentum_buffer"], (1 - momentum) * grad
        buffer *= momentum
        buffer += fresh
        direction = momentum * buffer + fresh if options["nesterov"] else buffer

        rows, columns = weight.shape
        if options["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        coefficients, steps = options["ns_coefficients"], options["ns_steps"]
        step = orthogonalized(direction, coefficients, steps, options["eps"])
        weight *= 1 - lr * decay
        weight -= lr * scale * step

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        return {"momentum_buffer": shape}

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, "lr", "momentum", "weight_decay", "eps", "ns_steps")
        if group["adjust_lr_fn"] not in (None, "original", "match_rms_adamw"):
            raise ValueError(
                "adjust_lr_fn must be 'original' or 'match_rms_adamw', "
                f"but got {group['adjust_lr_fn']!r}"
            )
        for param in group["params"]:
            if isinstance(param, Tensor) and param.ndim != 2:  # a saved group holds positions
                raise ValueError(
                    f"Muon updates only matrices, but got shape {param.shape}: give it to AdamW"
                )


def orthogonalized(
    x: Array, coefficients: tuple[float, float, float], steps: int, eps: float
) -> Array:
    """Roughly U Vᵀ for x = U S Vᵀ, by matrix products alone, which is far quicker than an SVD.

    With G = x xᵀ, the Newton-Schulz step x = (a + b G + c G²) x keeps U and V, and turns each
    singular value s into a s + b s³ + c s⁵. Repeated, that takes s from (0, 1] to near 1.
    """
    if x.shape[0] > x.shape[1]:  # G is smaller the other way round
        return orthogonalized(x.T, coefficients, steps, eps).T
    a, b, c = map(float, coefficients)
    x = x / np.maximum(np.linalg.norm(x), eps)
    diagonal = a * np.eye(len(x), dtype=x.dtype)
    for _ in range(steps):
        gram = x @ x.T
        x = (b * gram + c * (gram @ gram) + diagonal) @ x
    return x
