"""Drawing a class in a way that gradients can pass through."""

from .. import ops
from ..engine.creation import zeros
from ..ops.dtypes import float64
from ..ops.op import Operand


def gumbel_softmax(
    logits: Operand, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Operand:
    """softmax((logits + noise) / tau), whose largest element is a draw from softmax(logits).

    With `hard` it is one-hot, but keeps that gradient. As in PyTorch, `eps` has no effect.
    """
    noise = -zeros(logits.shape, dtype=float64).exponential_().log()
    soft = ops.softmax((logits + noise.to(logits.dtype)) / tau, dim)
    if not hard:
        return soft
    one_hot = ops.scatter(zeros(soft.shape, dtype=soft.dtype), dim, soft.argmax(dim, True), 1)
    return one_hot + (soft - soft.detach())
