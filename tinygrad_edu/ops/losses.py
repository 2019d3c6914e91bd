"""Loss functions. `reduction` is "mean", "sum", or "none" for one loss an element."""

import math
from typing import Any

import numpy as np

from . import reductions
from .activations import Softplus
from .copies import cast
from .dtypes import Array
from .errors import ShapeError
from .families import Elementwise
from .fused.cross_entropy import CrossEntropy
from .gathering import CheckedIds, one_hot
from .indexing import index
from .masking import keep
from .op import Operand
from .probabilities import log_softmax
from .registry import public
from .scalars import plain_number
from .shape import movedim, reshape


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`reduction`, unless one of PyTorch's two older arguments is given. None counts as True."""
    if size_average is None and reduce is None:
        return reduction
    if isinstance(size_average, str) or isinstance(reduce, str):
        raise TypeError("size_average and reduce take True or False: pass reduction= by name")
    return "none" if reduce == 0 else "sum" if size_average == 0 else "mean"


def _reduce(losses: Operand, reduction: str, count: Operand = None) -> Operand:
    """`count` is what a mean divides by, if not the number of losses. A count of 0 gives 0."""
    if reduction == "none":
        return losses
    if reduction == "sum":
        return reductions.sum(losses)
    if reduction != "mean":
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    if count is None:
        return reductions.mean(losses)
    return reductions.sum(losses) / (count + (count == 0))


def _weighted(weight: Operand, cost: Operand) -> Operand:
    """weight · cost, where a weight of 0 cancels even an infinite cost."""
    return weight * keep(cost, (weight != 0) | np.isfinite(cost))


def check_paired(input: Operand, other: Operand, name: str = "target") -> None:
    """One side may broadcast to the other. If both did, n pairs would become n²."""
    if input.shape != np.shape(other):
        both = np.broadcast_shapes(input.shape, np.shape(other))
        if math.prod(both) > max(math.prod(input.shape), math.prod(np.shape(other))):
            raise ShapeError(
                f"a loss got an input of shape {input.shape} and a {name} of shape {other.shape}, "
                f"which would pair each with each, as {both}: give them one shape, with "
                "squeeze(-1) or unsqueeze(-1) for example"
            )


class BinaryCrossEntropy(Elementwise):
    """z = -t ln p - (1 - t) ln(1 - p), so dz/dp = (p - t) / (p (1 - p)) and dz/dt = -logit p.

    As in PyTorch, each logarithm stops at -100 and the divisor at 10⁻¹². So a prediction that is
    sure and wrong has a finite loss, and a gradient that leads away from it.
    """

    domain = (0.05, 0.95)

    def forward(self, p: Array, t: Array) -> Array:
        if not np.all((p >= 0) & (p <= 1) & (t >= 0) & (t <= 1)):
            raise ValueError(
                "binary_cross_entropy: the input and the target must be between 0 and 1: for "
                "scores before the sigmoid, use binary_cross_entropy_with_logits"
            )
        return (t - 1) * np.maximum(np.log1p(-p), -100) - t * np.maximum(np.log(p), -100)

    def backward(self, grad: Array, out: Array, p: Array, t: Array) -> Any:
        return (
            lambda: grad * (p - t) / np.maximum(p * (1 - p), 1e-12),
            lambda: grad * (np.maximum(np.log1p(-p), -100) - np.maximum(np.log(p), -100)),
        )


@public(method=False)
def mse_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Operand:
    """(input - target)²."""
    check_paired(input, target)
    error = input - target
    return _reduce(error * error, chosen_reduction(size_average, reduce, reduction))


@public(method=False)
def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    pos_weight: Operand = None,
    reduction: int = 0,
) -> Operand:
    """-t ln σ(x) - (1 - t) ln(1 - σ(x)), by way of -ln σ(x) = softplus(-x).

    As in PyTorch, `reduction` is here 0 for none, 1 for the mean or 2 for the sum.
    """
    if reduction not in (0, 1, 2):
        raise TypeError(f"reduction must be 0, 1 or 2 here: for {reduction!r} use the form in F")
    if input.shape != target.shape:
        raise ShapeError(
            f"binary_cross_entropy_with_logits: the input's shape {input.shape} and the "
            f"target's {target.shape} must be equal"
        )
    for name, factor in (("weight", weight), ("pos_weight", pos_weight)):
        if factor is not None:
            check_paired(input, factor, name)
    target = target if target.dtype.kind == "f" else cast(target, input.dtype)
    positive = target if pos_weight is None else target * pos_weight
    losses = _weighted(positive, Softplus()(-input)) + _weighted(1 - target, Softplus()(input))
    return _reduce(
        losses if weight is None else losses * weight, ("none", "mean", "sum")[reduction]
    )


def _as_rows(name: str, scores: Operand, weight: Operand) -> tuple[Operand, tuple[int, ...]]:
    """(classes,) or (batch, classes, ...) as (rows, classes), and the shape that the rows had."""
    if scores.ndim == 0:
        raise ShapeError(f"{name}: the input needs an axis of classes, but it is 0-d")
    if scores.ndim > 2:
        scores = movedim(scores, 1, -1)
    *shape, classes = scores.shape
    if weight is not None and weight.shape != (classes,):
        raise ShapeError(f"{name}: {classes} classes, but a weight of shape {weight.shape}")
    return scores if scores.ndim == 2 else reshape(scores, math.prod(shape), classes), tuple(shape)


def _class_ids(
    name: str, target: Operand, shape: tuple[int, ...], classes: int, ignore_index: int
) -> tuple[Operand, Operand]:
    """Each row's class, and whether the row counts. An ignored row's class is 0."""
    if target.shape != shape:
        raise ShapeError(
            f"{name}: expected a target of shape {shape}, but got {target.shape}. The input's "
            "classes lie along dim 1, so flatten (batch, time, classes) to (batch * time, classes)"
        )
    counted = target != ignore_index
    ids = CheckedIds(f"{name}: target", classes)(keep(target, counted))
    return (ids, counted) if len(shape) == 1 else (ids.reshape(-1), counted.reshape(-1))


def _finish(
    losses: Operand, shape: tuple[int, ...], reduction: str, row_weights: Operand
) -> Operand:
    if reduction == "none":
        return reshape(losses, shape)
    return _reduce(losses, reduction, cast(reductions.sum(row_weights), losses.dtype))


@public(method=False)
def nll_loss(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Operand:
    """-input[target], for log-probabilities. The arguments are those of `cross_entropy`."""
    rows, shape = _as_rows("nll_loss", input, weight)
    ids, counted = _class_ids("nll_loss", target, shape, rows.shape[1], ignore_index)
    row_weights = counted if weight is None else keep(index(weight, ids), counted)
    losses = _weighted(row_weights, -index(rows, (np.arange(len(ids)), ids)))
    return _finish(losses, shape, chosen_reduction(size_average, reduce, reduction), row_weights)


@public(method=False)
def cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Operand:
    """-ln softmax(input)[target], for scores of shape (classes,) or (batch, classes, ...).

    `target` holds class ids, or probabilities in the input's shape, and `weight` one number a
    class. Rows whose id is `ignore_index` do not count; if none counts, the mean is 0.
    `label_smoothing` moves that share of the target evenly onto all classes.
    """
    label_smoothing = plain_number(label_smoothing, "cross_entropy: label_smoothing")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    reduction = chosen_reduction(size_average, reduce, reduction)
    rows, shape = _as_rows("cross_entropy", input, weight)
    count, classes = rows.shape
    if target.shape == input.shape and target.dtype.kind == "f":
        wanted, _ = _as_rows("cross_entropy", target, weight)
        row_weights = counted = np.ones(count, bool)
    else:
        ids, counted = _class_ids("cross_entropy", target, shape, classes, ignore_index)
        if weight is None:  # the usual case, which the fused op serves
            losses = CrossEntropy(label_smoothing)(rows, ids, counted)
            return _finish(losses, shape, reduction, counted)
        wanted, row_weights = (
            cast(one_hot(ids, classes), rows.dtype),
            keep(index(weight, ids), counted),
        )
    wanted = keep(wanted * (1 - label_smoothing) + label_smoothing / classes, counted[:, None])
    costs = _weighted(wanted if weight is None else wanted * weight, -log_softmax(rows, 1))
    return _finish(reductions.sum(costs, 1), shape, reduction, row_weights)
