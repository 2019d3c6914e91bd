"""The Kullback-Leibler divergence between two distributions."""

import math

from .. import ops
from ..engine.copies import keep
from ..engine.tensor import Tensor
from .base import Distribution, as_floats
from .bounded import Beta, Uniform
from .discrete import Categorical
from .gaussian import MultivariateNormal, Normal
from .joint import Independent


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p ‖ q) = Eₚ[log p - log q], for two distributions of the same class.

    `Bernoulli` and `Multinomial` are not supported.
    """
    if isinstance(p, Normal) and isinstance(q, Normal):
        p_loc, p_scale, q_loc, q_scale = as_floats(p._loc, p._scale, q._loc, q._scale)
        ratio = p_scale / q_scale
        return (ratio**2 + ((p_loc - q_loc) / q_scale) ** 2 - 1) / 2 - ratio.log()
    if isinstance(p, MultivariateNormal) and isinstance(q, MultivariateNormal):
        return q._squared_mahalanobis(p.scale_tril) / 2 - q.log_prob(p.loc) - p.entropy()
    if isinstance(p, Categorical) and isinstance(q, Categorical):
        # A probability can round to 0 while its logarithm is finite, so the logarithms decide.
        log_p, log_q = p._log_probs(), q._log_probs()
        in_p, in_q = log_p > -math.inf, log_q > -math.inf
        total = (p.probs * keep(log_p - log_q, in_p & in_q)).sum(-1)
        return ops.where((in_p & ~in_q).any(-1), math.inf, total)
    if isinstance(p, Uniform) and isinstance(q, Uniform):
        is_inside = (q.low <= p.low) & (p.high <= q.high)
        return ops.where(is_inside, q.entropy() - p.entropy(), math.inf)
    if isinstance(p, Beta) and isinstance(q, Beta):
        return (p._cross_entropy(q) - p._cross_entropy(p)).to((p.mean + q.mean).dtype)
    if isinstance(p, Independent) and isinstance(q, Independent) and p.event_shape == q.event_shape:
        return p._sum_event_axes(kl_divergence(p.base_dist, q.base_dist))
    raise NotImplementedError(f"no kl_divergence of {type(p).__name__} from {type(q).__name__}")
