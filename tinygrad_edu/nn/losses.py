"""The losses as modules, and as functions those that are composed from the ops."""

import math

from .. import ops
from ..engine.tensor import Tensor
from ..ops.errors import ShapeError
from ..ops.losses import BinaryCrossEntropy, _reduce, check_paired
from ..ops.op import Operand
from .module import Module
from .wrapper import Wrapper


def _error(input: Operand, target: Operand) -> Operand:
    check_paired(input, target)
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


def binary_cross_entropy(
    input: Operand, target: Operand, weight: Operand = None, *, reduction: str = "mean"
) -> Operand:
    """-t ln p - (1 - t) ln(1 - p), for probabilities p. Each logarithm stops at -100."""
    if input.shape != target.shape:
        raise ShapeError(
            f"binary_cross_entropy: the input's shape {input.shape} and the target's "
            f"{target.shape} must be equal"
        )
    if weight is not None:
        check_paired(input, weight, "weight")
    losses = BinaryCrossEntropy()(input, target)
    return _reduce(losses if weight is None else losses * weight, reduction)


def kl_div(
    input: Operand, target: Operand, *, reduction: str = "mean", log_target: bool = False
) -> Operand:
    """t (ln t - input), for log-probabilities. `reduction="batchmean"` gives the KL divergence."""
    check_paired(input, target)
    log_t = target if log_target else ops.log(ops.where(target == 0, 1.0, target))  # 0 ln 0 = 0
    losses = (ops.exp(target) if log_target else target) * (log_t - input)
    if reduction == "batchmean":
        return ops.sum(losses) / math.prod(input.shape[:1])
    return _reduce(losses, reduction)


class MSELoss(Module):
    """The squared error."""

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.mse_loss(input, target, reduction=self.reduction)


class _WeightedLoss(Module):
    weight: Tensor | None

    def __init__(self, weight: Tensor | None, reduction: str) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.reduction = reduction


class BCEWithLogitsLoss(_WeightedLoss):
    """The cross-entropy of yes-or-no targets, from scores before the sigmoid."""

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class NLLLoss(_WeightedLoss):
    """-input[target], for log-probabilities."""

    def __init__(
        self, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(weight, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(_WeightedLoss):
    """-ln softmax(input)[target], for scores before the softmax."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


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
