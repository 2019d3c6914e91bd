"""The Gaussian error linear unit."""

import math

import numpy as np

from .. import gaussian
from ..dtypes import Array, float64
from ..exponentials import Erf
from ..families import Elementwise
from ..op import Operand
from ..registry import public
from ..results import Saved
from .kernels import blocks, sigmoid_of_negated

SCALE, CUBIC = math.sqrt(2 / math.pi), 0.044715

# Both forms of Φ are sigmoid(x · P(x²)), since (1 + tanh u) / 2 = sigmoid(2u): exp beats tanh.
_NEGATED_LOG_ODDS = {
    "none": tuple(-coefficient for coefficient in gaussian.LOG_ODDS),
    "tanh": (-2 * SCALE * CUBIC, -2 * SCALE),
}


class Gelu(Elementwise):
    """y = x Φ(x), so dy/dx = Φ(x) + x Φ'(x). Φ is the normal distribution, or a tanh like it."""

    def __init__(self, approximate: str) -> None:
        self.approximate = approximate

    def reference(self, x: Operand) -> Operand:
        if self.approximate == "tanh":
            return x * (1 + np.tanh(SCALE * (x + CUBIC * x * x * x))) / 2
        return x * (1 + Erf()(x / math.sqrt(2))) / 2

    def forward(self, x: Array) -> Saved:
        flat = x.ravel()
        out, cdf = np.empty_like(flat), np.empty_like(flat)
        for x_part, out_part, cdf_part in blocks(flat, out, cdf):
            if self.approximate == "none" and x.dtype == float64:  # beyond the polynomial's reach
                cdf_part[:] = (1 + gaussian.erf(x_part / math.sqrt(2))) / 2
            else:
                gaussian.odd_polynomial(_NEGATED_LOG_ODDS[self.approximate], x_part, out=cdf_part)
                sigmoid_of_negated(cdf_part)
            np.multiply(x_part, cdf_part, out=out_part)
        return Saved(out.reshape(x.shape), cdf=cdf.reshape(x.shape))

    def backward(self, grad: Array, out: Array, x: Array, cdf: Array) -> Array:
        x_grad = np.empty(x.size, x.dtype)
        for x_part, cdf_part, grad_part, slope in blocks(
            x.ravel(), cdf.ravel(), grad.ravel(), x_grad
        ):
            np.multiply(x_part, x_part, out=slope)
            if self.approximate == "tanh":  # Φ' = Φ (1 - Φ) · 2 SCALE (1 + 3 CUBIC x²)
                slope *= 6 * SCALE * CUBIC
                slope += 2 * SCALE
                slope *= cdf_part
                slope *= 1 - cdf_part
            else:  # Φ' = exp(-x² / 2) / √(2π)
                slope *= -0.5
                np.exp(slope, out=slope)
                slope *= 1 / math.sqrt(2 * math.pi)
            slope *= x_part
            slope += cdf_part
            slope *= grad_part
        return x_grad.reshape(x.shape)


@public()
def gelu(input: Operand, approximate: str = "none") -> Operand:
    """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""
    if approximate not in _NEGATED_LOG_ODDS:
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', but got {approximate!r}")
    return Gelu(approximate)(input)
