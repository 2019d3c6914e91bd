"""Gradient clipping, which stops one very large gradient from ruining the weights."""

import math
from collections.abc import Iterable

import numpy as np

from ...engine.history import note_write
from ...engine.tensor import Tensor
from ...ops.creation import tensor
from ...ops.reductions import norm


@np.errstate(all="ignore")
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink all gradients by one factor, so that as one vector their norm is at most `max_norm`.

    Returns the norm that they had before.
    """
    max_norm, order = float(max_norm), float(norm_type)
    if not (max_norm >= 0 and order > 0):
        raise ValueError(
            f"clip_grad_norm_: expected max_norm ≥ 0 and norm_type > 0, not {max_norm} and {order}"
        )
    distinct = [parameters] if isinstance(parameters, Tensor) else dict.fromkeys(parameters)
    grads = [p.grad._array for p in distinct if p.grad is not None and p.grad.numel()]
    if not grads:
        return tensor(0.0)
    # A dot product reads the gradient once, and makes no array of squares. But it may overflow.
    total = math.sqrt(sum(float(np.vdot(g, g)) for g in grads)) if order == 2 else math.inf
    if not 1e-12 < total < math.inf:
        total = float(norm(np.array([norm(grad, order) for grad in grads], float), order))
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total}, so none was clipped")
    scale = max_norm / (total + 1e-6)
    if not scale >= 1:  # as in PyTorch, a NaN spreads to every gradient
        for grad in grads:
            note_write(grad)
            grad *= scale
    return tensor(total, dtype=np.result_type(*{grad.dtype for grad in grads}))


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Limit each element of each gradient to ±`clip_value`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_: expected clip_value ≥ 0, not {clip_value}")
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        if parameter.grad is not None:
            parameter.grad.detach().clamp_(-clip_value, clip_value)
