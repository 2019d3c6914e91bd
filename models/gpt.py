"""GPT: a Transformer without an encoder, in which each token attends to those before it."""

import math
from dataclasses import dataclass

from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor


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


class GPT(nn.Module):
    """Learned positions, pre-norm blocks, and an output layer that shares the embedding."""

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary_size, config.width)
        self.positions = nn.Embedding(config.context, config.width)
        self.dropout = nn.Dropout(config.dropout)
        # With no encoder to attend to, a decoder block is an encoder block under a causal mask.
        block = nn.TransformerEncoderLayer(
            config.width,
            config.heads,
            dim_feedforward=4 * config.width,
            dropout=config.dropout,
            activation=nn.GELU(config.gelu),
            batch_first=True,
            norm_first=True,
            bias=config.bias,
        )
        norm = nn.LayerNorm(config.width, bias=config.bias)
        self.blocks = nn.TransformerEncoder(block, config.layers, norm)
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                # Every block adds twice to the same stream, so those weights start smaller.
                adds = name.endswith(("out_proj.weight", "linear2.weight"))
                std = 0.55 / math.sqrt(config.width)  # GPT-2's 0.02, at its width of 768
                nn.init.normal_(parameter, std=std / math.sqrt(2 * config.layers) if adds else std)

    def features(self, tokens: Tensor, cache: nn.KVCache | None = None) -> Tensor:
        """Tokens (batch, time) to (batch, time, width). With a cache, give only the new tokens."""
        start = 0 if cache is None else cache.length
        stop = start + tokens.shape[1]
        if stop > self.config.context:
            raise ValueError(
                f"{stop} tokens do not fit this GPT's context of {self.config.context}"
            )
        x = self.dropout(self.embedding(tokens) + self.positions.weight[start:stop])
        return self.blocks(x, is_causal=True, cache=cache)

    def scores(self, features: Tensor) -> Tensor:
        """A token scores high if its embedding points the same way as the features."""
        return F.linear(features, self.embedding.weight)

    def forward(self, tokens: Tensor, cache: nn.KVCache | None = None) -> Tensor:
        """Tokens (batch, time) to scores for the token after each (batch, time, vocabulary)."""
        return self.scores(self.features(tokens, cache))

    def predictor(self) -> Predictor:
        """A fresh start for `sample` or `beam_search`. It sees the last `context` tokens."""

        def last_scores(tokens: Tensor, cache: nn.KVCache) -> Tensor:
            return self.scores(self.features(tokens, cache)[:, -1:])

        return ModelPredictor(last_scores, context=self.config.context)
