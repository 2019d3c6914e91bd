"""Samples of a Beta distribution, with gradients by implicit reparameterization.

We work with the logit z = ln(x / (1 - x)) of a sample x, because x itself may round to 0 or 1.
"""

from collections.abc import Sequence

import numpy as np

from ..core import Gradient
from ..engine.arrays import Array, Shape
from ..engine.dtypes import float64
from ..engine.families import Elementwise
from ..engine.tensor import Tensor
from ..ops.exponentials import Polygamma
from ..ops.random import rand, randn

# Each proposal is accepted with a probability above 0.95. So all fail less than once in 10¹⁵ draws.
_PROPOSALS = 12


def sample_beta_logit(a: Tensor, b: Tensor, shape: Shape) -> Tensor:
    """If g and h are gamma distributed with the shapes a and b, g / (g + h) is Beta(a, b)."""
    z = _sample_log_gamma(a.detach(), shape) - _sample_log_gamma(b.detach(), shape)
    return BetaLogit()(a, b, z)


def _sample_log_gamma(concentration: Tensor, shape: Shape) -> Tensor:
    """The logarithm of a gamma sample, by the rejection method of Marsaglia and Tsang.

    The number of proposals is fixed, so that no Python branch depends on a value, as `vmap` needs.
    """
    size = *shape, _PROPOSALS
    normal, threshold = randn(size, dtype=float64), rand(size, dtype=float64)
    d = concentration[..., None] + 2 / 3  # the method samples for the shape concentration + 1
    v = (1 + normal / (9 * d).sqrt()) ** 3
    is_accepted = (v > 0) & (threshold.log() < normal**2 / 2 + d * (1 - v + v.log()))
    sample = (d * v).gather(-1, is_accepted.argmax(-1, keepdim=True))[..., 0]
    # Multiplying by a uniform draw to the power 1 / concentration lowers the shape by 1.
    return sample.log() + (-rand(shape, dtype=float64)).log1p() / concentration


class BetaLogit(Elementwise):
    """y = z, the logit of a sample, which moves with a and b so that it stays the same quantile.

    The distribution function F(y, a, b) is then constant, so dy/da = -(∂F/∂a) / (∂F/∂y).
    """

    def forward(self, a: Array, b: Array, z: Array) -> Array:
        return z.copy()

    def backward(self, grad: Array, out: Array, a: Array, b: Array, z: Array) -> Sequence[Gradient]:
        # Swapping a and b mirrors the distribution.
        return lambda: grad * _derivative(out, a, b), lambda: grad * -_derivative(-out, b, a), None


# Points and weights for an integral from 0 to ∞: the trapezoid rule in v, with t = exp(v - exp -v).
_STEP = 1 / 8
_V = np.arange(-3.5, 16, _STEP)
_POINTS = np.exp(_V - np.exp(-_V))
_WEIGHTS = _STEP * _POINTS * (1 + np.exp(-_V))


def _derivative(z: Array, a: Array, b: Array) -> Array:
    """dz/da = -∫ (∂ ln p(s) / ∂a) p(s) / p(z) ds, from -∞ to z, where p is the logit's density.

    The same integral over all s is 0. So we may integrate over either side of z, and we take the
    side on which p falls.
    """
    z, a, b = z[..., None], a[..., None], b[..., None]

    def log_sigmoid(s: Array) -> Array:
        return -np.logaddexp(0, -s)

    def log_density(s: Array) -> Array:  # without its constant term
        return a * log_sigmoid(s) + b * log_sigmoid(-s)

    # The unit of the integral is near the width of p's peak.
    step = np.where(z < np.log(a / b), -1, 1) / np.sqrt(1 + a * b / (a + b))
    s = z + step * _POINTS
    score = log_sigmoid(s) - Polygamma(0)(a) + Polygamma(0)(a + b)
    return np.sum(step * _WEIGHTS * score * np.exp(log_density(s) - log_density(z)), -1)
