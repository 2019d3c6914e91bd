"""More losses. `reduction` is "mean", "sum", or "none" for one loss an element."""

import math
import warnings

import numpy as np

from ... import ops
from ...ops.losses import _reduce
from ...ops.op import Operand, ShapeError
from .wrapper import Wrapper


def _error(input: Operand, target: Operand) -> Operand:
    if input.shape != target.shape:
        warnings.warn(
            f"the input's shape {input.shape} and the target's {target.shape} differ, so they "
            "broadcast against each other; reshape one if that is not what you mean",
            stacklevel=3,
        )
    return input - target


def l1_loss(input: Operand, target: Operand, *, reduction: str = "mean") -> Operand:
    """|input - target|."""
    return _reduce(abs(_error(input, target)), reduction)


def huber_loss(
    input: Operand, target: Operand, reduction: str = "mean", delta: float = 1.0
) -> Operand:
    """Half the squared error up to an error of `delta`, and then straight on, to spare outliers."""
    if not delta > 0:
        raise ValueError(f"the error at which the loss turns straight must be above 0, not {delta}")
    error = _error(input, target)
    slope = ops.clamp(error, -delta, delta)
    return _reduce(slope * (error - slope / 2), reduction)


def smooth_l1_loss(
    input: Operand, target: Operand, *, reduction: str = "mean", beta: float = 1.0
) -> Operand:
    """`l1_loss` with its kink rounded off within `beta`."""
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return huber_loss(input, target, reduction, beta) / beta


def _floored_log(p: Operand) -> Operand:
    """ln p, but at least -100. A p so small that 1 / p would overflow counts as 0."""
    vanishes = p < max(math.exp(-100), np.finfo(p.dtype).tiny)
    return ops.where(vanishes, -100.0, ops.log(ops.where(vanishes, 1.0, p)))


def binary_cross_entropy(
    input: Operand, target: Operand, weight: Operand = None, *, reduction: str = "mean"
) -> Operand:
    """-t ln p - (1 - t) ln(1 - p), for probabilities p. Each logarithm stops at -100."""
    if input.shape != target.shape:
        raise ShapeError(
            f"binary_cross_entropy: the input's shape {input.shape} and the target's "
            f"{target.shape} must be equal"
        )
    if not ops.all((input >= 0) & (input <= 1) & (target >= 0) & (target <= 1)):
        raise ValueError(
            "binary_cross_entropy: the input and the target must be between 0 and 1: for scores "
            "before the sigmoid, use binary_cross_entropy_with_logits"
        )
    losses = (target - 1) * _floored_log(1 - input) - target * _floored_log(input)
    return _reduce(losses if weight is None else losses * weight, reduction)


def kl_div(
    input: Operand, target: Operand, *, reduction: str = "mean", log_target: bool = False
) -> Operand:
    """t (ln t - input), for log-probabilities. `reduction="batchmean"` gives the KL divergence."""
    log_t = target if log_target else ops.log(ops.where(target == 0, 1.0, target))  # 0 ln 0 = 0
    losses = (ops.exp(target) if log_target else target) * (log_t - input)
    if reduction == "batchmean":
        return ops.sum(losses) / math.prod(input.shape[:1])
    return _reduce(losses, reduction)


class L1Loss(Wrapper, of=l1_loss):
    """`F.l1_loss` as a layer."""


class HuberLoss(Wrapper, of=huber_loss):
    """`F.huber_loss` as a layer."""


class SmoothL1Loss(Wrapper, of=smooth_l1_loss):
    """`F.smooth_l1_loss` as a layer."""


class BCELoss(Wrapper, of=binary_cross_entropy):
    """`F.binary_cross_entropy` as a layer."""


class KLDivLoss(Wrapper, of=kl_div):
    """`F.kl_div` as a layer."""
