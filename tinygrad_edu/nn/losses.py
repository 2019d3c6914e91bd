"""The losses as modules, and as functions those that are composed from the ops."""

import math
from typing import Any

from .. import ops
from ..engine.tensor import Tensor
from ..ops.errors import ShapeError
from ..ops.losses import BinaryCrossEntropy, _reduce, check_paired, chosen_reduction
from ..ops.op import Operand
from .module import Module
from .wrapper import Wrapper


def _error(input: Operand, target: Operand) -> Operand:
    check_paired(input, target)
    return input - target


def l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Operand:
    """|input - target|."""
    return _reduce(abs(_error(input, target)), chosen_reduction(size_average, reduce, reduction))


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
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Operand:
    """`l1_loss` with its kink rounded off within `beta`."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return huber_loss(input, target, reduction, beta) / beta


def binary_cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Operand:
    """-t ln p - (1 - t) ln(1 - p), for probabilities p. Each logarithm stops at -100."""
    if input.shape != target.shape:
        raise ShapeError(
            f"binary_cross_entropy: the input's shape {input.shape} and the target's "
            f"{target.shape} must be equal"
        )
    if weight is not None:
        check_paired(input, weight, "weight")
    reduction = chosen_reduction(size_average, reduce, reduction)
    losses = BinaryCrossEntropy()(input, target)
    return _reduce(losses if weight is None else losses * weight, reduction)


def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Operand = None,
) -> Operand:
    """`binary_cross_entropy` of sigmoid(input), which stays accurate for huge scores."""
    losses = ops.binary_cross_entropy_with_logits(input, target, weight, pos_weight)
    return _reduce(losses, chosen_reduction(size_average, reduce, reduction))


def kl_div(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Operand:
    """t (ln t - input), for log-probabilities. `reduction="batchmean"` gives the KL divergence."""
    check_paired(input, target)
    log_t = target if log_target else ops.log(ops.where(target == 0, 1.0, target))  # 0 ln 0 = 0
    losses = (ops.exp(target) if log_target else target) * (log_t - input)
    if (reduction := chosen_reduction(size_average, reduce, reduction)) == "batchmean":
        return ops.sum(losses) / math.prod(input.shape[:1])
    return _reduce(losses, reduction)


class _Loss(Wrapper):
    """A loss as a layer. As in PyTorch, it prints without its settings."""

    extra_repr = Module.extra_repr
    size_average: bool | None = None
    reduce: bool | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.reduction: str = chosen_reduction(self.size_average, self.reduce, self.reduction)
        self.size_average = self.reduce = None

    def forward(self, input: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        return self._with_settings(input, target)


class MSELoss(_Loss, of=ops.mse_loss):
    """The squared error."""


class BCEWithLogitsLoss(_Loss, of=binary_cross_entropy_with_logits):
    """The cross-entropy of yes-or-no targets, from scores before the sigmoid."""


class NLLLoss(_Loss, of=ops.nll_loss):
    """-input[target], for log-probabilities."""


class CrossEntropyLoss(_Loss, of=ops.cross_entropy):
    """-ln softmax(input)[target], for scores before the softmax."""


class L1Loss(_Loss, of=l1_loss):
    """`F.l1_loss` as a layer."""


class HuberLoss(_Loss, of=huber_loss):
    """`F.huber_loss` as a layer."""


class SmoothL1Loss(_Loss, of=smooth_l1_loss):
    """`F.smooth_l1_loss` as a layer."""


class BCELoss(_Loss, of=binary_cross_entropy):
    """`F.binary_cross_entropy` as a layer."""


class KLDivLoss(_Loss, of=kl_div):
    """`F.kl_div` as a layer."""
