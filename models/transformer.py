"""The encoder-decoder Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import Predictor
from .tokens import PAD


@dataclass(frozen=True)
class TransformerConfig:
    """The sizes of a `Transformer`. The encoder and the decoder each have `layers` layers."""

    source_vocabulary_size: int
    target_vocabulary_size: int
    width: int = 256
    layers: int = 3
    heads: int = 4
    feedforward: int = 512
    dropout: float = 0.1
    norm_first: bool = True  # the paper normalises after each sublayer, which is harder to train


def sinusoids(start: int, stop: int, width: int) -> Tensor:
    """Positions as sines and cosines whose wavelengths run from 2π to 10000 · 2π: (time, width)."""
    angles = tg.arange(start, stop)[:, None] / 10000 ** (tg.arange(0, width, 2) / width)
    return tg.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class Transformer(nn.Module):
    """The encoder reads the source. The decoder attends to that and to its own past."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.source_embedding = nn.Embedding(config.source_vocabulary_size, config.width)
        self.target_embedding = nn.Embedding(config.target_vocabulary_size, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.stacks = nn.Transformer(
            config.width,
            config.heads,
            num_encoder_layers=config.layers,
            num_decoder_layers=config.layers,
            dim_feedforward=config.feedforward,
            dropout=config.dropout,
            batch_first=True,
            norm_first=config.norm_first,
        )
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=config.width**-0.5)

    def _embed(self, embedding: nn.Embedding, tokens: Tensor, start: int = 0) -> Tensor:
        width = self.config.width
        positions = sinusoids(start, start + tokens.shape[1], width)
        return self.dropout(embedding(tokens) * math.sqrt(width) + positions)

    def encode(self, source: Tensor) -> Tensor:
        """Source tokens (batch, source time) to the memory (batch, source time, width)."""
        x = self._embed(self.source_embedding, source)
        return self.stacks.encoder(x, src_key_padding_mask=source == PAD)

    def decode(
        self, target: Tensor, memory: Tensor, source: Tensor, cache: nn.KVCache | None = None
    ) -> Tensor:
        """Scores for the token after each target token. With a cache, give only the new ones."""
        x = self._embed(self.target_embedding, target, 0 if cache is None else cache.length)
        # The target needs no padding mask: its padding comes last, so the causal mask hides it.
        x = self.stacks.decoder(
            x, memory, memory_key_padding_mask=source == PAD, tgt_is_causal=True, cache=cache
        )
        return F.linear(x, self.target_embedding.weight)  # the output layer shares the embedding

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Scores (batch, target time, vocabulary), for all positions in one pass.

        The decoder is fed the true translation ("teacher forcing"), which starts with START.
        """
        return self.decode(target, self.encode(source), source)

    def predictor(self, source: Tensor) -> Predictor:
        """A start for `beam_search` or `sample` on these source sentences."""
        return _Predictor(self, source)


class _Predictor:
    def __init__(self, model: Transformer, source: Tensor) -> None:
        self.model, self.source, self.cache = model, source, nn.KVCache()
        with tg.no_grad():
            self.memory = model.encode(source)

    def feed(self, tokens: Tensor) -> Tensor:
        return self.model.decode(tokens, self.memory, self.source, self.cache)[:, -1]

    def select(self, rows: NDArray[np.int64]) -> None:
        self.source, self.memory = self.source[rows], self.memory[rows]
        self.cache.select(rows)
