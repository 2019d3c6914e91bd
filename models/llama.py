"""Llama (Touvron et al., 2023): a GPT with RMSNorm, rotary positions, grouped queries, SwiGLU."""

import math
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor

Mask = Tensor | None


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


def rotations(start: int, stop: int, width: int, base: float) -> Tensor:
    """A rotation matrix for each position: (time, width, width).

    Features i and i + width / 2 are a point in a plane, which turns by position · speed i. If a
    query and a key both turn, their product depends only on how far apart they stand.
    """
    speeds = 1 / base ** (tg.arange(0, width, 2) / width)
    angles = tg.arange(start, stop)[:, None, None] * speeds
    cos, sin = tg.eye(width // 2) * angles.cos(), tg.eye(width // 2) * angles.sin()
    return tg.cat([tg.cat([cos, sin], 2), tg.cat([-sin, cos], 2)], 1)


class Attention(nn.Module):
    """Causal self-attention, with rotary positions and grouped queries."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.head_width, self.dropout = config.width // config.heads, config.dropout
        self.head_counts = config.heads, config.key_heads, config.key_heads
        # Queries, keys and values in one product, which is faster than three.
        self.qkv = nn.Linear(config.width, sum(self.head_counts) * self.head_width, bias=False)
        self.output = nn.Linear(config.width, config.width, bias=False)

    def forward(self, x: Tensor, turns: Tensor, mask: Mask, cache: nn.KVCache | None) -> Tensor:
        batch, time, _ = x.shape
        q, k, v = self.qkv(x).reshape(batch, time, -1, self.head_width).split(self.head_counts, 2)
        q, k = q @ turns, k @ turns  # (batch, time, heads, head width)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        if cache is not None:
            k, v = cache.append(self, k, v)
        dropout = self.dropout if self.training else 0.0
        found = F.scaled_dot_product_attention(q, k, v, mask, dropout, enable_gqa=True)
        return self.output(found.transpose(1, 2).reshape(x.shape))


class Block(nn.Module):
    """Attention, and then SwiGLU: a feed-forward network in which one projection gates another."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.norm1 = nn.RMSNorm(config.width, config.norm_epsilon)
        self.attention = Attention(config)
        self.norm2 = nn.RMSNorm(config.width, config.norm_epsilon)
        self.gate = nn.Linear(config.width, config.feedforward, bias=False)
        self.up = nn.Linear(config.width, config.feedforward, bias=False)
        self.down = nn.Linear(config.feedforward, config.width, bias=False)

    def forward(self, x: Tensor, turns: Tensor, mask: Mask, cache: nn.KVCache | None) -> Tensor:
        x = x + self.attention(self.norm1(x), turns, mask, cache)
        normed = self.norm2(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


class Llama(nn.Module):
    """It has no table of positions: they enter in each block, as turns of the queries and keys."""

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

    def features(self, tokens: Tensor, cache: nn.KVCache | None = None) -> Tensor:
        """Tokens (batch, time) to (batch, time, width). With a cache, give only the new tokens."""
        config, time = self.config, tokens.shape[1]
        start = 0 if cache is None else cache.length
        stop = start + time
        x = self.embedding(tokens)
        turns = rotations(start, stop, config.width // config.heads, config.rotary_base).type_as(x)
        # The function's is_causal knows of no cache: it would show a new token only the first key.
        mask = tg.full((time, stop), -math.inf).triu(start + 1) if time > 1 else None
        for block in self.blocks:
            x = block(x, turns, mask, cache)
        return self.norm(x)

    def scores(self, features: Tensor) -> Tensor:
        """Features (..., width) to a score for each token (..., vocabulary)."""
        if self.output is None:
            return F.linear(features, self.embedding.weight)
        return self.output(features)

    def forward(self, tokens: Tensor, cache: nn.KVCache | None = None) -> Tensor:
        """Tokens (batch, time) to scores for the token after each (batch, time, vocabulary)."""
        return self.scores(self.features(tokens, cache))

    def predictor(self) -> Predictor:
        """A start for `sample` or `beam_search`. It sees the last `context` tokens."""

        def last_scores(tokens: Tensor, cache: nn.KVCache) -> Tensor:
            for piece in tokens.split(256, 1):  # a long prompt at once would need gigabytes
                features = self.features(piece, cache)
            return self.scores(features[:, -1:])

        return ModelPredictor(last_scores, context=self.config.context)
