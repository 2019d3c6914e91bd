"""Dropout of whole channels, for images."""

from ..engine.tensor import Tensor
from ..engine.writes import maybe_in_place
from ..ops.fused.dropout import check_probability, dropout_mask
from .layers import dropout
from .wrapper import Wrapper


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (batch, channels, ...), as neighbouring pixels are alike."""
    if check_probability(p) == 0 or not training:
        return input
    kept = dropout_mask(input.shape[:2] + (1,) * (input.ndim - 2), p)
    return maybe_in_place(input, dropout(input, kept, p=p), inplace)


class Dropout2d(Wrapper, of=dropout2d):
    """`F.dropout2d` while training, and nothing after `eval()`."""

    def forward(self, input: Tensor) -> Tensor:
        return self._with_settings(input, training=self.training)
