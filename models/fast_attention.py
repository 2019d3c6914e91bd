"""The attention of `transformer.py` as our models run it: fused, stacked and with a cache.

The results are the same. This file also has two options that later models added to the paper's
formula: a bias added to the scores, and dropout of the weights.
"""

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .transformer import Mask, attention, attention_scores, concat_heads, split_heads

# While a model generates, a cache keeps the keys and values of the earlier tokens, so that each
# step needs only the new ones. Self-attention's `cache.append` is what advances `cache.length`.
Cache = nn.KVCache | None


def attention_weights(q: Tensor, k: Tensor, mask: Mask, bias: Tensor | None = None) -> Tensor:
    """The weights (..., queries, keys). `bias` is added to the scores, as a float mask is."""
    scores = attention_scores(q, k, mask)
    return (scores if bias is None else scores + bias).softmax(-1)


@tg.fused(nn.FastAttention)  # an op that computes the same as this function, in less time
def fused_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, bias: Tensor | None, dropout: Tensor | None
) -> Tensor:
    """`attention`, with a `bias` added to each score, and a `dropout` factor for each weight."""
    if bias is None and dropout is None:
        return attention(q, k, v, mask)
    weights = attention_weights(q, k, mask, bias)
    return (weights if dropout is None else weights * dropout) @ v


class AttentionHeads(nn.Module):
    """The weights of `MultiHeadAttention`, with W^Q, W^K and W^V stacked in one matrix."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0, bias: bool = True) -> None:
        """`dropout` acts on the attention weights. `bias` says if the Linear layers have one."""
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"the width {width} does not divide into {heads} equal heads")
        self.width, self.heads, self.dropout = width, heads, dropout
        self.qkv = nn.Linear(width, 3 * width, bias)
        self.output = nn.Linear(width, width, bias)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        """All heads at once. q, k, v and the result are (batch, heads, time, width / heads)."""
        # This line is only for plots. It does nothing outside `with nn.record_attention()`.
        nn.report_attention(lambda: attention_weights(q, k, mask))
        dropout = None
        if self.training and self.dropout:  # each factor is 0 or 1 / (1 - probability)
            dropout = F.dropout(q.new_ones(*q.shape[:-1], k.shape[-2]), self.dropout)
        return fused_attention(q, k, v, mask, None, dropout)


# Generation runs one token at a time. When time is 1, the transpose moves no element, so these two
# functions leave it out.


def fast_split_heads(x: Tensor, heads: int) -> Tensor:
    """`split_heads`, with a shortcut for a single token."""
    batch, time, width = x.shape
    return x.reshape(batch, heads, 1, width // heads) if time == 1 else split_heads(x, heads)


def fast_concat_heads(x: Tensor) -> Tensor:
    """`concat_heads`, with a shortcut for a single token."""
    batch, heads, time, head_width = x.shape
    return x.reshape(batch, 1, heads * head_width) if time == 1 else concat_heads(x)


class StackedAttention(AttentionHeads):
    """`MultiHeadAttention`, but faster: one product gives self-attention its Q, K and V."""

    def forward(
        self, x: Tensor, mask: Mask = None, memory: Tensor | None = None, cache: Cache = None
    ) -> Tensor:
        """x attends to `memory`, or else to itself and to the earlier tokens in the cache."""
        if memory is None:
            qkv = fast_split_heads(self.qkv(x), 3 * self.heads)
            q, k, v = qkv.chunk(3, dim=1)  # each is (batch, heads, time, width / heads)
            if cache is not None:
                k, v = cache.append(self, k, v)  # those of the earlier tokens, then the new ones
        else:

            def project_memory() -> tuple[Tensor, Tensor]:  # the same at every step
                return self.project(memory, 1), self.project(memory, 2)

            q = self.project(x, 0)
            k, v = project_memory() if cache is None else cache.compute_once(self, project_memory)
        return self.output(fast_concat_heads(self.attend(q, k, v, mask)))

    def project(self, x: Tensor, part: int) -> Tensor:
        """Apply one third of `qkv`: part 0 makes queries, 1 makes keys and 2 makes values."""
        rows = slice(part * self.width, (part + 1) * self.width)
        bias = None if self.qkv.bias is None else self.qkv.bias[rows]
        return fast_split_heads(F.linear(x, self.qkv.weight[rows], bias), self.heads)
