"""The functions of `nn.functional` that are also at the top level, such as `tg.linear`.

Three of them take other arguments here, as they do in PyTorch.
"""

from ..engine.tensor import Tensor
from ..nn import functional as F
from ..nn.functional import cross_entropy, gelu, layer_norm, linear, mse_loss, nll_loss

__all__ = [
    "binary_cross_entropy_with_logits", "cross_entropy", "dropout", "embedding", "gelu",
    "layer_norm", "linear", "mse_loss", "nll_loss",
]  # fmt: skip


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """If `train`, zero each element with probability p and scale the rest by 1 / (1 - p)."""
    return F.dropout(input, p, train)


def embedding(weight: Tensor, indices: Tensor, padding_idx: int = -1) -> Tensor:
    """The row of `weight` (ids, width) for each id. The row `padding_idx` gets no gradient.

    `F.embedding` takes the first two arguments the other way round.
    """
    return F.embedding(indices, weight, padding_idx if padding_idx >= 0 else None)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = 0,
) -> Tensor:
    """-t ln σ(x) - (1 - t) ln(1 - σ(x)), for logits x.

    As in PyTorch, `reduction` is here 0 for none, 1 for the mean or 2 for the sum.
    """
    if reduction not in (0, 1, 2):
        raise TypeError(f"reduction must be 0, 1 or 2 here: for {reduction!r} use the form in F")
    name = ("none", "mean", "sum")[reduction]
    return F.binary_cross_entropy_with_logits(
        input, target, weight, reduction=name, pos_weight=pos_weight
    )
