"""Softmax and negative log-likelihood in one op, whose gradient is strikingly simple."""

from typing import Any

import numpy as np

from ..dtypes import Array
from ..errors import INFINITE_LOSS
from ..indexing import index
from ..masking import keep
from ..op import Op, Operand
from ..probabilities import log_softmax, normaliser, peak
from ..results import Saved
from .kernels import blocks


class CrossEntropy(Op):
    """A row's loss is -Σ tᵢ ln softmax(x)ᵢ, so x's gradient is softmax(x) - t.

    t is 1 - smoothing at the row's class, plus smoothing / classes everywhere. The inputs are
    scores (rows, classes), the class ids (rows,), and which rows count (rows,).
    """

    promotes, passes_infinities = "to_float", False
    unpromoted = (1, 2)
    hint = INFINITE_LOSS

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def reference(self, x: Operand, ids: Operand, counted: Operand) -> Operand:
        costs = -log_softmax(keep(x, counted[:, None]), 1)
        losses = index(costs, (np.arange(len(ids)), ids))
        if self.smoothing:
            losses = (1 - self.smoothing) * losses + self.smoothing * np.mean(costs, 1)
        return keep(losses, counted)

    def forward(self, x: Array, ids: Array, counted: Array) -> Saved:
        losses, exps = np.empty(len(x), x.dtype), np.empty(x.shape, x.dtype)
        totals = np.empty((len(x), 1), x.dtype)
        for scores, classes, loss, shifted, total in blocks(x, ids, losses, exps, totals):
            np.subtract(scores, peak(scores, 1), out=shifted)
            wanted = shifted[np.arange(len(classes)), classes]
            if self.smoothing:
                wanted = (1 - self.smoothing) * wanted + self.smoothing * shifted.mean(1)
            total[:] = normaliser(np.exp(shifted, out=shifted), (1,))
            loss[:] = np.log(total[:, 0]) - wanted
        ignored = ~counted
        losses[ignored], exps[ignored], totals[ignored] = 0, 0, 1  # whatever their scores were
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
