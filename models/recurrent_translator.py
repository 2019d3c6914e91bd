"""A recurrent encoder-decoder with attention, after Luong, Pham and Manning (2015)."""

from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import Predictor, Rows
from .tokens import PAD, TokenEmbedding

State = tuple[Tensor, ...]  # an LSTM's h and c, each (layers, batch, width)


@dataclass(frozen=True)
class RecurrentTranslatorConfig:
    """The sizes of a `RecurrentTranslator`."""

    source_vocabulary_size: int
    target_vocabulary_size: int
    width: int = 256
    layers: int = 1
    heads: int = 4
    dropout: float = 0.1
    word_dropout: float = 0.0


class RecurrentTranslator(nn.Module):
    """One LSTM reads the source both ways. Another writes, and looks back at it at each word."""

    def __init__(self, config: RecurrentTranslatorConfig) -> None:
        super().__init__()
        self.config, width, layers = config, config.width, config.layers
        between = config.dropout if layers > 1 else 0.0
        self.source_embedding, self.target_embedding = (
            TokenEmbedding(size, width, config.word_dropout)
            for size in (config.source_vocabulary_size, config.target_vocabulary_size)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = nn.LSTM(
            width, width, layers, batch_first=True, dropout=between, bidirectional=True
        )
        self.decoder = nn.LSTM(width, width, layers, batch_first=True, dropout=between)
        self.attention = nn.MultiheadAttention(
            width, config.heads, kdim=2 * width, vdim=2 * width, batch_first=True
        )
        self.norm = nn.LayerNorm(width)

    def encode(self, source: Tensor) -> tuple[Tensor, State]:
        """The memory (batch, source time, 2 · width), and the decoder's first state."""
        x = self.dropout(self.source_embedding(source))
        memory, finals = self.encoder(x, lengths=(source != PAD).sum(1))
        return self.dropout(memory), tuple(final[0::2] + final[1::2] for final in finals)

    def decode(
        self,
        target: Tensor,
        state: State,
        memory: Tensor,
        source: Tensor,
        cache: nn.KVCache | None = None,
    ) -> tuple[Tensor, State]:
        """Scores for the token after each target token, and the state after the last."""
        hidden, state = self.decoder(self.dropout(self.target_embedding(target)), state)
        found, _ = self.attention(
            hidden, memory, memory, key_padding_mask=source == PAD, need_weights=False, cache=cache
        )
        features = self.dropout(self.norm(hidden + found))  # (batch, target time, width)
        return F.linear(features, self.target_embedding.weight), state

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Scores (batch, target time, vocabulary), given the true translation from START on."""
        memory, state = self.encode(source)
        return self.decode(target, state, memory, source)[0]

    def predictor(self, source: Tensor) -> Predictor:
        """A start for `beam_search` or `sample` on these source sentences."""
        return _Predictor(self, source)


class _Predictor:
    def __init__(self, model: RecurrentTranslator, source: Tensor) -> None:
        self.model, self.source, self.cache = model, source, nn.KVCache()
        with tg.no_grad():
            self.memory, self.state = model.encode(source)

    def feed(self, tokens: Tensor) -> Tensor:
        scores, self.state = self.model.decode(
            tokens, self.state, self.memory, self.source, self.cache
        )
        return scores[:, -1]

    def select(self, rows: Rows) -> None:
        self.source, self.memory = self.source[rows], self.memory[rows]
        self.state = tuple(part[:, rows] for part in self.state)
        self.cache.select(rows)
