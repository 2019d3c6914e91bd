"""The encoder-decoder Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .tokens import PAD, TokenEmbedding


@dataclass(frozen=True)
class TransformerConfig:
    """The sizes of a `Transformer`. The last two options are not in the paper."""

    source_vocabulary_size: int
    target_vocabulary_size: int
    width: int = 256
    layers: int = 3
    heads: int = 4
    feedforward: int = 512
    dropout: float = 0.1
    norm_first: bool = True  # the paper normalises after each sublayer, which is harder to train
    decoder_layers: int | None = None  # by default as many as the encoder's `layers`
    word_dropout: float = 0.0
    convolution: bool = False  # lets each source token see its two neighbours before the encoder


def sinusoids(start: int, stop: int, width: int) -> Tensor:
    """Positions as sines and cosines whose wavelengths run from 2π to 10000 · 2π: (time, width)."""
    angles = tg.arange(start, stop)[:, None] / 10000 ** (tg.arange(0, width, 2) / width)
    return tg.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class Transformer(nn.Module):
    """The encoder reads the source. The decoder attends to that and to its own past."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.source_embedding, self.target_embedding = (
            TokenEmbedding(size, config.width, config.word_dropout)
            for size in (config.source_vocabulary_size, config.target_vocabulary_size)
        )
        self.convolution = (
            nn.Conv1d(config.width, config.width, 3, padding=1) if config.convolution else None
        )
        self.dropout = nn.Dropout(config.dropout)
        self.stacks = nn.Transformer(
            config.width,
            config.heads,
            num_encoder_layers=config.layers,
            num_decoder_layers=config.decoder_layers or config.layers,
            dim_feedforward=config.feedforward,
            dropout=config.dropout,
            batch_first=True,
            norm_first=config.norm_first,
        )
        # The paper drops out only what a block adds to x. The stock layers do so inside it too.
        for module in self.stacks.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout.p = 0.0
            if isinstance(module, nn.TransformerEncoder):
                module.use_nested_tensor = False  # so `encode` treats padding alike in both modes

    def _with_positions(self, x: Tensor, start: int = 0) -> Tensor:
        return self.dropout(x + sinusoids(start, start + x.shape[1], self.config.width))

    def encode(self, source: Tensor) -> Tensor:
        """Source tokens (batch, source time) to the memory (batch, source time, width)."""
        x = self.source_embedding(source)
        if self.convolution is not None:  # Chinese comes in characters, and most words have two
            x = x * (source != PAD)[..., None]
            x = x + self.convolution(x.mT).relu().mT
        return self.stacks.encoder(self._with_positions(x), src_key_padding_mask=source == PAD)

    def decode(
        self, target: Tensor, memory: Tensor, source: Tensor, cache: nn.KVCache | None = None
    ) -> Tensor:
        """Scores for the token after each target token. With a cache, give only the new ones."""
        x = self._with_positions(
            self.target_embedding(target), 0 if cache is None else cache.length
        )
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
        with tg.no_grad():
            return ModelPredictor(self.decode, self.encode(source), source)
