"""The Gaussian error linear unit. The formula is `gelu` in `nn/activations.py`."""

import math

import numpy as np

from ...engine.arrays import Array
from ...engine.dtypes import float64
from ...engine.families import Elementwise
from ...engine.traits import Saved
from ..exponentials import LOG_ODDS, erf, odd_polynomial
from .kernels import blocks, sigmoid_of_negated

SCALE, CUBIC = math.sqrt(2 / math.pi), 0.044715

# Both forms of Φ are computed as sigmoid(x · P(x²)) for a polynomial P, because exp is faster
# than tanh and erf. For the tanh form this is exact, since (1 + tanh u) / 2 = sigmoid(2u).
_NEGATED_LOG_ODDS = {
    "none": tuple(-coefficient for coefficient in LOG_ODDS),
    "tanh": (-2 * SCALE * CUBIC, -2 * SCALE),
}


class FastGelu(Elementwise):
    """y = x Φ(x), so dy/dx = Φ(x) + x Φ'(x). Φ is the normal CDF, or its tanh approximation."""

    def __init__(self, approximate: str) -> None:
        self.approximate = approximate

    def forward(self, x: Array) -> Saved:
        flat = x.ravel()
        out, cdf = np.empty_like(flat), np.empty_like(flat)
        for x_part, out_part, cdf_part in blocks(flat, out, cdf):
            if self.approximate == "none" and x.dtype == float64:
                # The polynomial is only accurate enough for float32.
                cdf_part[:] = (1 + erf(x_part / math.sqrt(2))) / 2
            else:
                odd_polynomial(_NEGATED_LOG_ODDS[self.approximate], x_part, out=cdf_part)
                sigmoid_of_negated(cdf_part)
            np.multiply(x_part, cdf_part, out=out_part)
        return Saved(out.reshape(x.shape), cdf=cdf.reshape(x.shape))

    def backward(self, grad: Array, out: Array, x: Array, cdf: Array) -> Array:
        x_grad = np.empty(x.size, x.dtype)
        for x_part, cdf_part, grad_part, derivative in blocks(
            x.ravel(), cdf.ravel(), grad.ravel(), x_grad
        ):
            np.multiply(x_part, x_part, out=derivative)
            if self.approximate == "tanh":  # Φ' = Φ (1 - Φ) · 2 SCALE (1 + 3 CUBIC x²)
                derivative *= 6 * SCALE * CUBIC
                derivative += 2 * SCALE
                derivative *= cdf_part
                derivative *= 1 - cdf_part
            else:  # Φ' = exp(-x² / 2) / √(2π)
                derivative *= -0.5
                np.exp(derivative, out=derivative)
                derivative *= 1 / math.sqrt(2 * math.pi)
            derivative *= x_part
            derivative += cdf_part
            derivative *= grad_part
        return x_grad.reshape(x.shape)
