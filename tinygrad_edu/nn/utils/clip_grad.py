"""Gradient clipping, which stops one very large gradient from ruining the weights."""

import math
from collections.abc import Iterable

import numpy as np

from ...engine.copies import cast
from ...engine.dtypes import float64
from ...engine.interpreter import is_tracing
from ...engine.op import Operand
from ...engine.tensor import Tensor, as_tensor
from ...engine.writes import array_to_read, array_to_write
from ...ops.creation import tensor
from ...ops.reductions import norm
from ...ops.shape import stack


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
    grads = [p.grad for p in distinct if p.grad is not None and p.grad.numel()]
    if not grads:
        return tensor(0.0)
    total = _total_norm(list(map(array_to_read, grads)), order)
    if error_if_nonfinite and not np.isfinite(total):
        raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total}, so none was clipped")
    scale = np.minimum(max_norm / (total + 1e-6), 1)  # as in PyTorch, a NaN spreads to all
    if is_tracing() or scale != 1:  # a trace cannot branch on a value
        for grad in map(array_to_write, grads):
            grad *= scale.astype(grad.dtype)
    return as_tensor(total.astype(np.result_type(*{grad.dtype for grad in grads})))


def _total_norm(grads: list[Operand], order: float) -> Operand:
    """The norm of all the gradients as one vector, in float64."""
    if order == 2 and not is_tracing():
        # A dot product reads the gradient once, and makes no array of squares. But it may overflow.
        total = np.sqrt(sum(np.float64(np.vdot(g, g)) for g in grads))
        if 1e-12 < total < math.inf:
            return total
    norms: list[Operand] = [cast(norm(grad, order), float64) for grad in grads]
    return norm(stack(norms), order)


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Limit each element of each gradient to ±`clip_value`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_: expected clip_value ≥ 0, not {clip_value}")
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        if parameter.grad is not None:
            parameter.grad.detach().clamp_(-clip_value, clip_value)
