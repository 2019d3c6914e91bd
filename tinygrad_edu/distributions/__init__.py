"""Probability distributions, whose `log_prob` and `entropy` have gradients in their parameters."""

from .base import Distribution
from .bounded import Beta, Uniform
from .discrete import Bernoulli, Categorical, Multinomial
from .independent import Independent
from .kl import kl_divergence
from .normal import MultivariateNormal, Normal

__all__ = [
    "Bernoulli",
    "Beta",
    "Categorical",
    "Distribution",
    "Independent",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "Uniform",
    "kl_divergence",
]
