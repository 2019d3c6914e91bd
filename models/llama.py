"""Llama (Touvron et al., 2023): a GPT with RMSNorm, RoPE, grouped queries and SwiGLU."""

import math
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .fast_attention import AttentionHeads, Cache
from .transformer import Mask, causal_mask, concat_heads


@dataclass(frozen=True)
class LlamaConfig:
    """The sizes of a `Llama`. `context` is the most tokens that it is meant to see at once."""

    vocabulary_size: int
    context: int = 64
    width: int = 128
    layers: int = 4
    heads: int = 4
    key_heads: int = 2  # each serves a group of query heads, which keeps the cache small
    feedforward: int = 344
    rotary_base: float = 10000.0
    norm_epsilon: float = 1e-5
    tied: bool = True  # whether the output layer shares the embedding
    dropout: float = 0.0  # of attention's weights


def rope_matrices(start: int, stop: int, width: int, base: float) -> Tensor:
    """The rotary embedding (RoPE) of the positions start, ..., stop - 1: (time, width, width).

    Features i and i + width / 2 are a point in a plane. Each matrix rotates that point by the angle
    position · frequency_i. The dot product of a rotated query and a rotated key then depends on
    the distance between their positions, and not on the positions themselves.
    """
    frequencies = 1 / base ** (tg.arange(0, width, 2) / width)
    angles = tg.arange(start, stop)[:, None, None] * frequencies
    identity = tg.eye(width // 2)
    cos, sin = identity * angles.cos(), identity * angles.sin()
    return tg.cat([tg.cat([cos, sin], 2), tg.cat([-sin, cos], 2)], 1)


class GroupedQueryAttention(AttentionHeads):
    """Self-attention with RoPE, in which a group of query heads shares its keys and values."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config.width, config.heads, config.dropout, bias=False)
        self.groups, self.head_width = config.key_heads, config.width // config.heads
        all_heads = self.heads + 2 * self.groups  # fewer keys and values need a smaller matrix
        self.qkv = nn.Linear(config.width, all_heads * self.head_width, bias=False)

    def forward(self, x: Tensor, rope: Tensor, mask: Mask, cache: Cache) -> Tensor:
        batch, time, _ = x.shape
        qkv = self.qkv(x).reshape(batch, time, -1, self.head_width)
        q, k, v = qkv.split([self.heads, self.groups, self.groups], dim=2)
        q, k = q @ rope, k @ rope  # (batch, time, heads, head width)
        q, k, v = self.in_groups(q), self.in_groups(k), self.in_groups(v)
        if cache is not None:
            k, v = cache.append(self, k, v)
        # k and v have one head in each group, which broadcasts to the group's query heads.
        heads = self.attend(q, k, v, mask)
        if time == 1:  # a single token needs no transpose
            return self.output(heads.reshape(batch, 1, self.width))
        return self.output(concat_heads(heads.flatten(1, 2)))

    def in_groups(self, x: Tensor) -> Tensor:
        """(batch, time, heads, head width) to (batch, groups, heads / groups, time, head width)."""
        batch, time, _, head_width = x.shape
        if time > 1:  # a single token needs no transpose
            x = x.transpose(1, 2)
        return x.reshape(batch, self.groups, -1, time, head_width)


class Block(nn.Module):
    """Attention, and then a gated feed-forward network. Each norm comes before its sublayer."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.norm1 = nn.RMSNorm(config.width, config.norm_epsilon)
        self.attention = GroupedQueryAttention(config)
        self.norm2 = nn.RMSNorm(config.width, config.norm_epsilon)
        self.gate = nn.Linear(config.width, config.feedforward, bias=False)
        self.up = nn.Linear(config.width, config.feedforward, bias=False)
        self.down = nn.Linear(config.feedforward, config.width, bias=False)

    def feed_forward(self, x: Tensor) -> Tensor:
        """SwiGLU: the gate decides how much of each hidden feature passes."""
        return self.down(F.silu(self.gate(x)) * self.up(x))

    def forward(self, x: Tensor, rope: Tensor, mask: Mask, cache: Cache) -> Tensor:
        x = x + self.attention(self.norm1(x), rope, mask, cache)
        return x + self.feed_forward(self.norm2(x))


class Llama(nn.Module):
    """It has no embedding for positions. They enter in each block, through RoPE."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        if config.width % (2 * config.heads) or config.heads % config.key_heads:
            raise ValueError(
                f"the width {config.width} must divide into {config.heads} heads of an even width, "
                f"and those into {config.key_heads} equal groups, one for each key head"
            )
        self.config, tokens = config, config.vocabulary_size
        self.embedding = nn.Embedding(tokens, config.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.RMSNorm(config.width, config.norm_epsilon)
        self.output = None if config.tied else nn.Linear(config.width, tokens, bias=False)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.55 / math.sqrt(config.width))  # as in our GPT

    def features(self, tokens: Tensor, cache: Cache = None) -> Tensor:
        """Tokens (batch, time) to (batch, time, width). With a cache, give only the new tokens."""
        head_width = self.config.width // self.config.heads
        start = 0 if cache is None else cache.length
        stop = start + tokens.shape[1]
        x = self.embedding(tokens)
        rope = rope_matrices(start, stop, head_width, self.config.rotary_base).type_as(x)
        mask = causal_mask(start, stop)
        for block in self.blocks:
            x = block(x, rope, mask, cache)
        return self.norm(x)

    def scores(self, features: Tensor) -> Tensor:
        """Features (..., width) to a logit for each token (..., vocabulary)."""
        if self.output is None:
            return F.linear(features, self.embedding.weight)
        return self.output(features)

    def forward(self, tokens: Tensor, cache: Cache = None) -> Tensor:
        """Tokens (batch, time) to logits for the token after each (batch, time, vocabulary)."""
        return self.scores(self.features(tokens, cache))

    def predictor(self) -> Predictor:
        """What `sample` and `beam_search` need to generate. It sees the last `context` tokens."""

        def last_logits(tokens: Tensor, cache: nn.KVCache) -> Tensor:
            for piece in tokens.split(256, 1):  # a long prompt at once would need gigabytes
                features = self.features(piece, cache)
            return self.scores(features[:, -1:])

        return ModelPredictor(last_logits, context=self.config.context)
