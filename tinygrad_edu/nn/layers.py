"""The basic layers. Each holds the parameters and settings of one op."""

import math
from typing import Self

from numpy.typing import DTypeLike

from .. import ops
from ..engine.tensor import Tensor
from ..ops.errors import ShapeError
from ..ops.op import Operand
from . import init
from .module import Module
from .parameter import Parameter, blank


class Linear(Module):
    """y = x Wᵀ + b, with W of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = blank(out_features, in_features, device=device, dtype=dtype)
        self.bias = blank(out_features, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly within ±1 / √in_features."""
        bound = 1 / math.sqrt(self.in_features) if self.in_features else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        return ops.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


def padding_row(padding_idx: int | None, count: int) -> int | None:
    """`padding_idx` counted from the front of a table of `count` rows."""
    if padding_idx is not None and not -count <= padding_idx < count:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {count} rows")
    return None if padding_idx is None else padding_idx % count


def embedding(input: Operand, weight: Operand, padding_idx: int | None = None) -> Operand:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    padding = padding_row(padding_idx, len(weight))
    return ops.embedding(weight, input, -1 if padding is None else padding)


class Embedding(Module):
    """A table with a learned row for each id. The row `padding_idx` starts at 0, and stays."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        self.weight = blank(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A layer on the memory of a given table, which with `freeze` it does not learn."""
        if embeddings.ndim != 2:
            raise ShapeError(f"expected a table of shape (ids, width), not {embeddings.shape}")
        layer = cls(len(embeddings), 0, padding_idx)  # no columns, so nothing is drawn
        layer.embedding_dim, layer.weight = embeddings.shape[1], Parameter(embeddings, not freeze)
        return layer

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal distribution."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight[self.padding_idx])

    def forward(self, input: Tensor) -> Tensor:
        return embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
