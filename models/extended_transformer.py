"""`Transformer`, which the translator trains: the model of `transformer.py`, and additions to it.

They are faster attention, a cache for generating, and options that help when there is little data.
"""

from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .fast_attention import Cache, StackedAttention
from .tokens import PAD
from .transformer import (
    Decoder,
    DecoderLayer,
    Encoder,
    EncoderLayer,
    Mask,
    PaperConfig,
    PaperTransformer,
    TokenEmbedding,
    causal_mask,
    padding_mask,
)


class CachedDecoderLayer(DecoderLayer):
    """A decoder layer that passes a cache on to its two attentions."""

    def forward(
        self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask, cache: Cache = None
    ) -> Tensor:
        if cache is None:
            return super().forward(x, mask, memory, memory_mask)
        x = self.residual1(x, lambda x: self.self_attention(x, mask, None, cache))
        x = self.residual2(x, lambda x: self.cross_attention(x, memory_mask, memory, cache))
        return self.residual3(x, self.feed_forward)


class CachedDecoder(Decoder):
    """A decoder that passes a cache on to its layers."""

    def forward(
        self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask, cache: Cache = None
    ) -> Tensor:
        if cache is None:
            return super().forward(x, mask, memory, memory_mask)
        for layer in self.layers:
            x = layer(x, mask, memory, memory_mask, cache)
        return self.norm(x)


def fast_encoder(config: PaperConfig, layers: int) -> Encoder:
    """An encoder whose layers have `StackedAttention`."""
    return Encoder([EncoderLayer(config, StackedAttention) for _ in range(layers)], config.width)


def fast_decoder(config: PaperConfig, layers: int) -> CachedDecoder:
    """A decoder whose layers have `StackedAttention`, and can use a cache."""
    return CachedDecoder(
        [CachedDecoderLayer(config, StackedAttention) for _ in range(layers)], config.width
    )


class WordDropoutEmbedding(TokenEmbedding):
    """In training it blanks whole tokens at random, so that sentences are not learned by heart."""

    def __init__(self, vocabulary_size: int, width: int, probability: float) -> None:
        super().__init__(vocabulary_size, width)
        self.dropout = nn.Dropout(probability)

    def forward(self, input: Tensor) -> Tensor:
        x = super().forward(input)
        if not self.training:
            return x
        return x * self.dropout(tg.ones(*input.shape, 1))  # one factor for each token


@dataclass(frozen=True)
class TransformerConfig(PaperConfig):
    """The sizes of a `Transformer`. The last four options are not in the paper."""

    width: int = 256
    layers: int = 3
    heads: int = 4
    feedforward: int = 512
    norm_first: bool = True  # see `AddAndNorm`
    decoder_layers: int | None = None  # by default as many as the encoder's `layers`
    word_dropout: float = 0.0  # see `WordDropoutEmbedding`
    convolution: bool = False  # see `Transformer.encode`


class Transformer(PaperTransformer):
    """The encoder reads the source sentence. The decoder attends to that and to its own past."""

    def __init__(self, config: TransformerConfig) -> None:
        super(PaperTransformer, self).__init__()  # not the paper's parts, but extended ones
        self.config, width = config, config.width
        self.source_embedding, self.target_embedding = (
            WordDropoutEmbedding(size, width, config.word_dropout)
            for size in (config.source_vocabulary_size, config.target_vocabulary_size)
        )
        self.convolution = nn.Conv1d(width, width, 3, padding=1) if config.convolution else None
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = fast_encoder(config, config.layers)
        self.decoder = fast_decoder(config, config.decoder_layers or config.layers)
        # The paper does not say how the weights start. We use Xavier's rule, as PyTorch does.
        for module in self.modules():
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def encode(self, source: Tensor) -> Tensor:
        """Source tokens (batch, source time) to the memory (batch, source time, width).

        The optional convolution first mixes each token with its two neighbours. That helps to
        translate from Chinese, where a token is one character and most words have two.
        """
        if self.convolution is None:
            return super().encode(source)
        x = self.source_embedding(source) * (source != PAD)[..., None]
        x = x + self.convolution(x.transpose(1, 2)).relu().transpose(1, 2)
        return self.encoder(self.add_positions(x), padding_mask(source))

    def decode(self, target: Tensor, memory: Tensor, source: Tensor, cache: Cache = None) -> Tensor:
        """Logits for the token after each target token. With a cache, give only the new tokens."""
        if cache is None:
            return super().decode(target, memory, source)
        start = cache.length  # how many tokens the earlier calls have appended
        x = self.add_positions(self.target_embedding(target), start)
        mask = causal_mask(start, start + target.shape[1])
        x = self.decoder(x, mask, memory, padding_mask(source), cache)
        return F.linear(x, self.target_embedding.weight)

    def predictor(self, source: Tensor) -> Predictor:
        """What `beam_search` and `sample` need to translate these sentences a token at a time."""
        with tg.no_grad():
            return ModelPredictor(self.decode, self.encode(source), source)
