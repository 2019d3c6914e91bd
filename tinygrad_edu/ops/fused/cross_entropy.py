"""Softmax and negative log-likelihood in one op. The formula is in `nn/losses.py`."""

from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.copies import keep
from ...engine.op import Op
from ...engine.traits import Saved
from ..activations import finite_max, softmax_denominator
from .kernels import blocks

INFINITE_LOSS = (
    "The loss needs an infinite value. Is a target's class masked, or does label smoothing "
    "reach a masked class? Then mask with a large finite number, or ignore that target."
)


class FastCrossEntropy(Op):
    """A row's loss is -Σ tᵢ ln softmax(x)ᵢ, so x's gradient is softmax(x) - t.

    t is 1 - smoothing at the row's class, plus smoothing / classes everywhere. The inputs are
    logits (rows, classes), the class ids (rows,), and which rows count (rows,).
    """

    promotes, passes_infinities = "to_float", False
    unpromoted = (1, 2)
    hint = INFINITE_LOSS

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def forward(self, x: Array, ids: Array, counted: Array) -> Saved:
        losses, exps = np.empty(len(x), x.dtype), np.empty(x.shape, x.dtype)
        totals = np.empty((len(x), 1), x.dtype)
        for logits, classes, loss, shifted, total in blocks(x, ids, losses, exps, totals):
            np.subtract(logits, finite_max(logits, 1), out=shifted)
            target = shifted[np.arange(len(classes)), classes]
            if self.smoothing:
                target = (1 - self.smoothing) * target + self.smoothing * shifted.mean(1)
            total[:] = softmax_denominator(np.exp(shifted, out=shifted), (1,))
            loss[:] = np.log(total[:, 0]) - target
        ignored = ~counted
        losses[ignored], exps[ignored], totals[ignored] = 0, 0, 1  # whatever their logits were
        return Saved(losses, exps=exps, totals=totals)

    def backward(
        self,
        grad: Array,
        out: Array,
        x: Array,
        ids: Array,
        counted: Array,
        exps: Array,
        totals: Array,
    ) -> Any:
        row_grad = keep(grad, counted)
        x_grad = exps * (row_grad[:, None] / totals)
        x_grad[np.arange(len(ids)), ids] -= (1 - self.smoothing) * row_grad
        if self.smoothing:
            x_grad -= row_grad[:, None] * (self.smoothing / x.shape[1])
        return x_grad, None, None
