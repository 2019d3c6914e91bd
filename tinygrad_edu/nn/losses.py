"""The loss functions. `reduction` is "mean", "sum", or "none" to keep one loss for each element.

`F.cross_entropy`, `nn.CrossEntropyLoss` and the others call these functions. They are defined in
`porting/losses.py`, because they also accept two outdated arguments of PyTorch's.
"""

import math

import numpy as np

from .. import ops
from ..engine.arguments import plain_number
from ..engine.arrays import Shape
from ..engine.copies import cast, keep
from ..engine.errors import ShapeError
from ..engine.indexing import index
from ..engine.tensor import Tensor
from ..ops.activations import BinaryCrossEntropy, Huber, LogisticLoss, Softplus
from ..ops.fused.cross_entropy import FastCrossEntropy
from ..ops.fused.declare import fused
from ..ops.gathering import CheckedIds
from ..ops.masking import can_clip


@fused(FastCrossEntropy)
def row_cross_entropy(logits: Tensor, ids: Tensor, counted: Tensor, *, smoothing: float) -> Tensor:
    """-ln softmax(logits)[id] for each row of the logits, or 0 for a row that is not `counted`."""
    logits = keep(logits, counted[:, None])  # an ignored row may hold NaN, so it becomes zeros
    costs = -logits.log_softmax(1)  # (rows, classes)
    losses = costs[np.arange(len(ids)), ids]  # (rows,)
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * costs.mean(1)
    return keep(losses, counted)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-ln softmax(input)[target], for logits of shape (classes,) or (batch, classes, ...)."""
    label_smoothing = plain_number(label_smoothing, "cross_entropy: label_smoothing")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    logits, shape = _as_rows("cross_entropy", input, weight)
    row_count, classes = logits.shape
    if target.shape == input.shape and target.dtype.kind == "f":
        probabilities, _ = _as_rows("cross_entropy", target, weight)
        row_weights = counted = ops.expand(np.array(True), row_count)
    else:
        ids, counted = _class_ids("cross_entropy", target, shape, classes, ignore_index)
        if weight is None:  # the usual case
            losses = row_cross_entropy(logits, ids, counted, smoothing=label_smoothing)
            return _reduce_rows(losses, shape, reduction, counted)
        probabilities = cast(ops.one_hot(ids, classes), logits.dtype)
        row_weights = keep(index(weight, ids), counted)
    # The general case is -Σ weight · probability · ln softmax(logits), summed over the classes.
    smoothed = probabilities * (1 - label_smoothing) + label_smoothing / classes
    smoothed = keep(smoothed, counted[:, None])
    costs = _weighted(
        smoothed if weight is None else smoothed * weight, -ops.log_softmax(logits, 1)
    )
    return _reduce_rows(ops.sum(costs, 1), shape, reduction, row_weights)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood -input[target], for an input of log-probabilities."""
    rows, shape = _as_rows("nll_loss", input, weight)
    ids, counted = _class_ids("nll_loss", target, shape, rows.shape[1], ignore_index)
    row_weights = counted if weight is None else keep(index(weight, ids), counted)
    losses = _weighted(row_weights, -index(rows, (np.arange(len(ids)), ids)))
    return _reduce_rows(losses, shape, reduction, row_weights)


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """(input - target)²."""
    _check_broadcast(input, target)
    error = input - target
    return _reduce(error * error, reduction)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """|input - target|."""
    _check_broadcast(input, target)
    return _reduce(abs(input - target), reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error up to an error of `delta`. Beyond that it grows only linearly."""
    if not delta > 0:
        raise ValueError(f"the error at which the loss turns linear must be above 0, not {delta}")
    _check_broadcast(input, target)
    error = input - target
    if can_clip(error, -delta, delta):
        return _reduce(Huber(delta)(error), reduction)
    clamped = ops.clamp(error, -delta, delta)
    return _reduce(clamped * (error - clamped / 2), reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """`l1_loss`, but quadratic for errors below `beta`."""
    if beta == 0:
        return l1_loss(input, target, reduction)
    return huber_loss(input, target, reduction, beta) / beta


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """-t ln p - (1 - t) ln(1 - p), for probabilities p. Each logarithm is at least -100."""
    _check_same_shape("binary_cross_entropy", input, target)
    if weight is not None:
        _check_broadcast(input, weight, "weight")
    losses = BinaryCrossEntropy()(input, target)
    return _reduce(losses if weight is None else losses * weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """-t ln σ(x) - (1 - t) ln(1 - σ(x)). It stays accurate for huge logits x."""
    _check_same_shape("binary_cross_entropy_with_logits", input, target)
    for name, factor in (("weight", weight), ("pos_weight", pos_weight)):
        if factor is not None:
            _check_broadcast(input, factor, name)
    target = target if target.dtype.kind == "f" else cast(target, input.dtype)
    if pos_weight is None:
        losses = LogisticLoss()(input, target)
    else:  # -ln σ(x) = softplus(-x)
        losses = _weighted(target * pos_weight, Softplus()(-input))
        losses = losses + _weighted(1 - target, Softplus()(input))
    return _reduce(losses if weight is None else losses * weight, reduction)


def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """t (ln t - input), for log-probabilities. `reduction="batchmean"` gives the KL divergence."""
    _check_broadcast(input, target)
    log_t = target if log_target else ops.log(ops.where(target == 0, 1.0, target))  # 0 ln 0 = 0
    losses = (ops.exp(target) if log_target else target) * (log_t - input)
    if reduction == "batchmean":
        return ops.sum(losses) / math.prod(input.shape[:1])
    return _reduce(losses, reduction)


def _reduce(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    if reduction == "none":
        return losses
    return ops.mean(losses) if reduction == "mean" else ops.sum(losses)


def _reduce_rows(losses: Tensor, shape: Shape, reduction: str, row_weights: Tensor) -> Tensor:
    """Like `_reduce`, but the mean divides by the sum of the rows' weights."""
    if reduction == "none":
        return ops.reshape(losses, shape)
    if reduction != "mean":
        return _reduce(losses, reduction)
    total_weight = cast(ops.sum(row_weights), losses.dtype)
    return ops.sum(losses) / (total_weight + (total_weight == 0))  # the mean of no rows is 0


def _weighted(weight: Tensor, cost: Tensor) -> Tensor:
    """weight · cost, where a weight of 0 cancels even an infinite cost."""
    return weight * keep(cost, (weight != 0) | np.isfinite(cost))


def _as_rows(name: str, input: Tensor, weight: Tensor | None) -> tuple[Tensor, Shape]:
    """Reshape (classes,) or (batch, classes, ...) to (rows, classes).

    The second result is the input's shape without the classes, which the target must have.
    """
    if input.ndim == 0:
        raise ShapeError(f"{name}: the input needs an axis of classes, but it is 0-d")
    if input.ndim > 2:
        input = ops.movedim(input, 1, -1)
    *shape, classes = input.shape
    if weight is not None and weight.shape != (classes,):
        raise ShapeError(f"{name}: {classes} classes, but a weight of shape {weight.shape}")
    return input if input.ndim == 2 else ops.reshape(input, math.prod(shape), classes), tuple(shape)


def _class_ids(
    name: str, target: Tensor, shape: Shape, classes: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Return each row's class, and whether the row counts. An ignored row gets the class 0."""
    if target.shape != shape:
        raise ShapeError(
            f"{name}: expected a target of shape {shape}, but got {target.shape}. The input's "
            "classes lie along dim 1, so flatten (batch, time, classes) to (batch * time, classes)"
        )
    counted = target != ignore_index
    ids = CheckedIds(f"{name}: target", classes)(keep(target, counted))
    return (ids, counted) if len(shape) == 1 else (ids.reshape(-1), counted.reshape(-1))


def _check_same_shape(name: str, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ShapeError(
            f"{name}: the input's shape {input.shape} and the target's {target.shape} must be equal"
        )


def _check_broadcast(input: Tensor, other: Tensor, name: str = "target") -> None:
    """One side may broadcast to the other. If both did, n pairs would become n² pairs."""
    if input.shape != np.shape(other):
        both = np.broadcast_shapes(input.shape, np.shape(other))
        if math.prod(both) > max(math.prod(input.shape), math.prod(np.shape(other))):
            raise ShapeError(
                f"a loss got an input of shape {input.shape} and a {name} of shape {other.shape}, "
                f"which would pair each with each, as {both}: give them one shape, with "
                "squeeze(-1) or unsqueeze(-1) for example"
            )
