"""The Gumbel-softmax trick: a random draw of a class that is differentiable."""

from .. import ops
from ..engine.dtypes import float64
from ..engine.tensor import Tensor
from ..ops.creation import zeros


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """softmax((logits + noise) / tau), whose largest element is a draw from softmax(logits).

    With `hard` it is one-hot, but keeps that gradient. As in PyTorch, `eps` has no effect.
    """
    noise = -zeros(logits.shape, dtype=float64).exponential_().log()
    soft = ops.softmax((logits + noise.to(logits.dtype)) / tau, dim)
    if not hard:
        return soft
    one_hot = ops.scatter(zeros(soft.shape, dtype=soft.dtype), dim, soft.argmax(dim, True), 1)
    return one_hot + (soft - soft.detach())
