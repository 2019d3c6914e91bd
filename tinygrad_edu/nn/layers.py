"""The four simplest layers: `Linear`, `Embedding`, `LayerNorm` and `Dropout`.

Each class holds the parameters, and the function above it is its formula. `@fused(FastX)` says
that the op `FastX` computes the same values faster. You can ignore that line when you read.
`blank` makes a `Parameter` of zeros, and the functions in `checks` raise an error for a bad input.
"""

import math
from collections.abc import Sequence
from typing import Self

from numpy.typing import DTypeLike

from ..engine.arguments import integers, plain_number
from ..engine.tensor import Tensor
from ..engine.writes import maybe_in_place
from ..ops.fused.declare import fused
from ..ops.fused.dropout import FastDropout, check_probability, dropout_mask
from ..ops.fused.layer_norm import FastLayerNorm
from ..ops.fused.linear import FastLinear
from ..ops.masking import where
from ..ops.reductions import root_mean_square
from . import checks, init
from .module import Module
from .parameter import Parameter, blank


@fused(FastLinear)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """y = x Wᵀ + b."""
    y = x @ weight.T  # (..., in) @ (in, out) = (..., out)
    return y if bias is None else y + bias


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

    def forward(self, input: Tensor) -> Tensor:
        checks.linear_shapes(input, self.weight, self.bias)
        return linear(input, self.weight, self.bias)

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly within ±1 / √in_features."""
        bound = 1 / math.sqrt(self.in_features) if self.in_features else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)

    def extra_repr(self) -> str:
        return f"{self._show('in_features', 'out_features')}, bias={self.bias is not None}"


def embedding(ids: Tensor, weight: Tensor, padding_idx: int | None) -> Tensor:
    """Look up one row of `weight` for each id. The row `padding_idx` gets no gradient."""
    rows = weight[ids]  # (*ids.shape, width)
    if padding_idx is not None:
        rows = where(ids[..., None] == padding_idx, rows.detach(), rows)
    return rows if ids.ndim else rows.clone()  # a single id would give a view of the weight


class Embedding(Module):
    """A table with a learned row for each id. The row `padding_idx` is zero and is not learned."""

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
        self.padding_idx = checks.padding_row(padding_idx, num_embeddings)
        self.weight = blank(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        ids = checks.embedding_ids(input, self.weight)
        return embedding(ids, self.weight, self.padding_idx)

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal distribution."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight[self.padding_idx])

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A layer that shares the memory of a given table. With `freeze`, it does not learn."""
        checks.embedding_table(embeddings)
        layer = cls(len(embeddings), 0, padding_idx)  # it has no columns, so nothing is drawn
        layer.embedding_dim, layer.weight = embeddings.shape[1], Parameter(embeddings, not freeze)
        return layer

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


@fused(FastLayerNorm)
def layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, axis_count: int, eps: float
) -> Tensor:
    """y = (x - mean) / √(variance + eps) · weight + bias, over the last `axis_count` axes."""
    dims = tuple(range(-axis_count, 0))
    centred = x - x.mean(dims, keepdim=True)
    y = centred / root_mean_square(centred, dims, eps)  # √(mean(centred²) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


class LayerNorm(Module):
    """Gives the last axes mean 0 and variance 1, then applies a learned scale and shift."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        shape, eps = integers([normalized_shape]), plain_number(eps, "LayerNorm: eps")
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        has_bias = elementwise_affine and bias
        self.weight = blank(*shape, device=device, dtype=dtype) if elementwise_affine else None
        self.bias = blank(*shape, device=device, dtype=dtype) if has_bias else None
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        shape = checks.layer_norm_shape(input, self.normalized_shape, self.weight, self.bias)
        return layer_norm(input, self.weight, self.bias, axis_count=len(shape), eps=self.eps)

    def reset_parameters(self) -> None:
        """Start with a scale of 1 and a shift of 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def extra_repr(self) -> str:
        settings = self._show("eps", "elementwise_affine")
        return f"{self.normalized_shape}, {settings}, bias={self.bias is not None}"


@fused(FastDropout)
def dropout(x: Tensor, kept: Tensor, *, p: float) -> Tensor:
    """Zero x where `kept` is False. Scale up the rest, so that the expected value stays x."""
    return x * kept * (1 / (1 - p) if p < 1 else 0)


class Dropout(Module):
    """Zeroes each element with probability p while training, and does nothing after `eval()`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = check_probability(p), inplace

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        kept = dropout_mask(input.shape, self.p)  # random booleans, False with probability p
        return maybe_in_place(input, dropout(input, kept, p=self.p), self.inplace)

    def extra_repr(self) -> str:
        return self._show("p", "inplace")
