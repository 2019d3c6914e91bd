"""Whisper (Radford et al., 2022): a Transformer whose encoder reads a spectrogram."""

from dataclasses import dataclass

from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .extended_transformer import fast_decoder, fast_encoder
from .fast_attention import Cache
from .transformer import PaperConfig, causal_mask


@dataclass(frozen=True)
class StackConfig:
    """The sizes of an encoder or a decoder. `context` is its number of positions."""

    context: int
    layers: int
    heads: int
    feedforward: int


@dataclass(frozen=True)
class WhisperConfig:
    """The sizes of a `Whisper`."""

    vocabulary_size: int
    mel_bands: int
    width: int
    encoder: StackConfig
    decoder: StackConfig


class Whisper(nn.Module):
    """Two convolutions, a pre-norm encoder and decoder, and an output that shares the embedding."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.config = config
        width, encoder, decoder = config.width, config.encoder, config.decoder

        def sizes(stack: StackConfig) -> PaperConfig:
            tokens, shape = config.vocabulary_size, (stack.layers, stack.heads, stack.feedforward)
            return PaperConfig(tokens, tokens, width, *shape, dropout=0.0, norm_first=True)

        self.conv1 = nn.Conv1d(config.mel_bands, width, kernel_size=3, padding=1)
        self.conv2 = nn.Conv1d(width, width, kernel_size=3, stride=2, padding=1)
        self.sound_positions = nn.Embedding(encoder.context, width)
        self.sound_positions.weight.requires_grad = False  # the published ones are fixed sinusoids
        self.encoder = fast_encoder(sizes(encoder), encoder.layers)

        self.embedding = nn.Embedding(config.vocabulary_size, width)
        self.positions = nn.Embedding(decoder.context, width)
        self.decoder = fast_decoder(sizes(decoder), decoder.layers)
        for layer in (*self.encoder.layers, *self.decoder.layers):
            layer.feed_forward.activation = F.gelu  # in place of the paper's ReLU

    def encode(self, mel: Tensor) -> Tensor:
        """A log-mel spectrogram (batch, bands, frames) to the memory (batch, frames / 2, width)."""
        if mel.shape[1:] != (expected := (self.config.mel_bands, 2 * self.config.encoder.context)):
            raise ValueError(f"expected a batch of spectrograms {expected}, but got {mel.shape}")
        x = F.gelu(self.conv2(F.gelu(self.conv1(mel))))
        return self.encoder(x.transpose(1, 2).contiguous() + self.sound_positions.weight, None)

    def decode(self, tokens: Tensor, memory: Tensor, cache: Cache = None) -> Tensor:
        """Tokens (batch, time) to features (batch, time, width). With a cache, only new tokens."""
        start = 0 if cache is None else cache.length
        stop, context = start + tokens.shape[1], self.config.decoder.context
        if stop > context:
            raise ValueError(f"{stop} tokens do not fit this Whisper's context of {context}")
        x = self.embedding(tokens) + self.positions.weight[start:stop]
        return self.decoder(x, causal_mask(start, stop), memory, None, cache)  # sound needs no mask

    def scores(self, features: Tensor) -> Tensor:
        """The logits: the dot product of the features with each token's embedding."""
        return F.linear(features, self.embedding.weight)

    def forward(self, mel: Tensor, tokens: Tensor) -> Tensor:
        """Logits for the token after each of the given ones: (batch, time, vocabulary)."""
        return self.scores(self.decode(tokens, self.encode(mel)))

    def predictor(self, memory: Tensor) -> Predictor:
        """What `sample` and `beam_search` need to generate, given what `encode` returned."""

        def last_logits(tokens: Tensor, memory: Tensor, cache: nn.KVCache) -> Tensor:
            return self.scores(self.decode(tokens, memory, cache)[:, -1:])

        return ModelPredictor(last_logits, memory)
