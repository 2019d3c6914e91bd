"""GPT: a Transformer without an encoder, in which each token attends to those before it."""

import math
from dataclasses import dataclass

from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .fast_attention import Cache, StackedAttention
from .transformer import FeedForward, Mask, causal_mask


@dataclass(frozen=True)
class GPTConfig:
    """The sizes of a `GPT`. `context` is the most tokens that it can see at once."""

    vocabulary_size: int
    context: int = 64
    width: int = 128
    layers: int = 4
    heads: int = 4
    dropout: float = 0.0
    bias: bool = False
    gelu: str = "tanh"  # or "none", for the exact form


class Block(nn.Module):
    """A decoder layer without cross-attention. Each norm comes before its sublayer."""

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        width, bias = config.width, config.bias
        activation: nn.Module = nn.GELU(config.gelu)
        if config.dropout:
            activation = nn.Sequential(activation, nn.Dropout(config.dropout))
        self.attention = StackedAttention(width, config.heads, config.dropout, bias)
        self.feed_forward = FeedForward(width, 4 * width, activation, bias)
        self.norm1, self.norm2 = nn.LayerNorm(width, bias=bias), nn.LayerNorm(width, bias=bias)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Mask, cache: Cache) -> Tensor:
        x = x + self.dropout(self.attention(self.norm1(x), mask, cache=cache))
        return x + self.dropout(self.feed_forward(self.norm2(x)))


class GPT(nn.Module):
    """Learned positions, a stack of blocks, and an output layer that shares the embedding."""

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary_size, config.width)
        self.positions = nn.Embedding(config.context, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width, bias=config.bias)
        std = 0.55 / math.sqrt(config.width)  # this is GPT-2's 0.02 at its width of 768
        for name, parameter in self.named_parameters():
            if name.endswith(("output.weight", "down.weight")):
                # Each block adds two outputs to x. Smaller weights keep their sum from growing.
                nn.init.normal_(parameter, std=std / math.sqrt(2 * config.layers))
            elif parameter.ndim == 2:
                nn.init.normal_(parameter, std=std)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def features(self, tokens: Tensor, cache: Cache = None) -> Tensor:
        """Tokens (batch, time) to (batch, time, width). With a cache, give only the new tokens."""
        start = 0 if cache is None else cache.length
        stop, context = start + tokens.shape[1], self.config.context
        if stop > context:
            raise ValueError(f"{stop} tokens do not fit this GPT's context of {context}")
        return self.features_at(tokens, slice(start, stop), causal_mask(start, stop), cache)

    def features_at(
        self, tokens: Tensor, positions: slice | Tensor, mask: Mask, cache: Cache
    ) -> Tensor:
        """Embed the tokens and their positions, and run the blocks."""
        x = self.dropout(self.embedding(tokens) + self.positions.weight[positions])
        for block in self.blocks:
            x = block(x, mask, cache)
        return self.norm(x)

    def scores(self, features: Tensor) -> Tensor:
        """The logits: the dot product of the features with each token's embedding."""
        return F.linear(features, self.embedding.weight)

    def forward(self, tokens: Tensor, cache: Cache = None) -> Tensor:
        """Tokens (batch, time) to logits for the token after each (batch, time, vocabulary)."""
        return self.scores(self.features(tokens, cache))

    def predictor(self) -> Predictor:
        """A `Predictor` for `sample` and `beam_search`. It sees the last `context` tokens."""

        def last_logits(tokens: Tensor, cache: nn.KVCache) -> Tensor:
            return self.scores(self.features(tokens, cache)[:, -1:])

        return ModelPredictor(last_logits, context=self.config.context)
