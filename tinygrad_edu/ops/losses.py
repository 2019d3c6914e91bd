"""The one loss that is an op of its own. The loss functions are in `nn/losses.py`."""

from typing import Any

import numpy as np

from .dtypes import Array
from .families import Elementwise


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
