"""Probability distributions, whose `log_prob` and `entropy` have gradients in their parameters."""

from .base import Distribution
from .bounded import Beta, Uniform
from .discrete import Bernoulli, Categorical, Multinomial
from .divergence import kl_divergence
from .gaussian import MultivariateNormal, Normal
from .joint import Independent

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
