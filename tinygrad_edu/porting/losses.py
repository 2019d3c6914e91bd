"""The losses with PyTorch's arguments, as functions and as layers. See `nn/losses.py` for the math.

PyTorch has replaced `size_average` and `reduce` with `reduction`, but it still accepts them, and
they come in the middle of its argument lists.
"""

from typing import Any

from ..engine.tensor import Tensor
from ..nn import losses
from ..nn.module import Module
from ..nn.wrapper import Wrapper


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Return `reduction`, unless one of the older arguments is given. Then None counts as True."""
    if size_average is None and reduce is None:
        return reduction
    if isinstance(size_average, str) or isinstance(reduce, str):
        raise TypeError("size_average and reduce take True or False: pass reduction= by name")
    return "none" if reduce == 0 else "sum" if size_average == 0 else "mean"


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-ln softmax(input)[target], for logits of shape (classes,) or (batch, classes, ...).

    `target` holds class ids, or probabilities in the input's shape. `weight` holds one number for
    each class. Rows whose id is `ignore_index` do not count; if no row counts, the mean is 0.
    `label_smoothing` spreads that fraction of the target evenly over all classes.
    """
    reduction = _reduction(size_average, reduce, reduction)
    return losses.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-input[target], for log-probabilities. The arguments are those of `cross_entropy`."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.nll_loss(input, target, weight, ignore_index, reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """(input - target)²."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.mse_loss(input, target, reduction)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """|input - target|."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.l1_loss(input, target, reduction)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """`l1_loss`, but quadratic for errors below `beta`."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.smooth_l1_loss(input, target, reduction, beta)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-t ln p - (1 - t) ln(1 - p), for probabilities p. Each logarithm is at least -100."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input). It stays accurate for huge logits."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.binary_cross_entropy_with_logits(input, target, weight, reduction, pos_weight)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """t (ln t - input), for log-probabilities. `reduction="batchmean"` gives the KL divergence."""
    reduction = _reduction(size_average, reduce, reduction)
    return losses.kl_div(input, target, reduction, log_target)


class _Loss(Wrapper):
    """A loss as a layer. As in PyTorch, it prints without its settings."""

    extra_repr = Module.extra_repr
    size_average: bool | None = None
    reduce: bool | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.reduction: str = _reduction(self.size_average, self.reduce, self.reduction)
        self.size_average = self.reduce = None

    def forward(self, input: Tensor, target: Tensor) -> Tensor:  # type: ignore[override]
        return self._with_settings(input, target)


class MSELoss(_Loss, of=mse_loss):
    """The squared error."""


class BCEWithLogitsLoss(_Loss, of=binary_cross_entropy_with_logits):
    """The cross-entropy of yes-or-no targets, from logits before the sigmoid."""


class NLLLoss(_Loss, of=nll_loss):
    """-input[target], for log-probabilities."""


class CrossEntropyLoss(_Loss, of=cross_entropy):
    """-ln softmax(input)[target], for logits before the softmax."""


class L1Loss(_Loss, of=l1_loss):
    """`F.l1_loss` as a layer."""


class HuberLoss(_Loss, of=losses.huber_loss):
    """`F.huber_loss` as a layer."""


class SmoothL1Loss(_Loss, of=smooth_l1_loss):
    """`F.smooth_l1_loss` as a layer."""


class BCELoss(_Loss, of=binary_cross_entropy):
    """`F.binary_cross_entropy` as a layer."""


class KLDivLoss(_Loss, of=kl_div):
    """`F.kl_div` as a layer."""
