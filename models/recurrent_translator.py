"""A recurrent encoder-decoder with attention, after Luong, Pham and Manning (2015).

The LSTM comes from `recurrent.py`, and the attention formula from `transformer.py`.
"""

from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import Predictor, Rows
from .extended_transformer import WordDropoutEmbedding
from .fast_attention import Cache, attention_weights, fused_attention
from .recurrent import RecurrentLayer, State
from .recurrent_lm import RecurrentStack, select_rows
from .tokens import PAD
from .transformer import Mask, concat_heads, padding_mask, split_heads


class BidirectionalLSTM(nn.Module):
    """Each layer has one LSTM that reads from left to right, and one that reads backwards."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {way: RecurrentLayer("lstm", features, width) for way in ("ahead", "back")}
            )
            for features in [width] + [2 * width] * (layers - 1)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, list[State]]:
        """Read x (batch, time, width), where `lengths` counts each row's tokens before its padding.

        Return the h of both directions at each step (batch, time, 2 · width), and for each layer
        the sum of the two directions' last states.
        """
        batch, time, _ = x.shape
        rows, steps, last = tg.arange(batch), tg.arange(time)[:, None], lengths - 1
        # The padding stays at the end in both directions, so it never reaches a real token's state.
        mirrored = tg.where(steps <= last, last - steps, steps)  # (time, batch)

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1)[mirrored * batch + rows]  # x[mirrored, rows], but faster

        x = x.transpose(0, 1)  # (time, batch, features)
        last_states: list[State] = []
        for number, layer in enumerate(self.layers):
            if number > 0:
                x = self.dropout(x)
            h, c = layer.ahead(x)
            h_back, c_back = layer.back(reverse(x))
            last_h, last_c = h[last, rows] + h_back[last, rows], c[last, rows] + c_back[last, rows]
            last_states.append((last_h, last_c))
            x = tg.cat([h, reverse(h_back)], -1)
        return x.transpose(0, 1), last_states


class MemoryAttention(nn.Module):
    """Multi-head cross-attention to a memory that is twice as wide as the queries."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"the width {width} does not divide into {heads} equal heads")
        self.heads = heads
        self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
            nn.Parameter(nn.init.xavier_uniform_(tg.zeros(width, features)))
            for features in (width, 2 * width, 2 * width)
        )
        self.in_proj_bias = nn.Parameter(tg.zeros(3 * width))  # of the queries, keys and values
        self.out_proj = nn.Linear(width, width)
        self.out_proj.bias = nn.Parameter(tg.zeros(width))

    def forward(self, x: Tensor, memory: Tensor, mask: Mask, cache: Cache = None) -> Tensor:
        q_bias, k_bias, v_bias = self.in_proj_bias.chunk(3)

        def keys_and_values() -> tuple[Tensor, Tensor]:
            k = split_heads(F.linear(memory, self.k_proj_weight, k_bias), self.heads)
            v = split_heads(F.linear(memory, self.v_proj_weight, v_bias), self.heads)
            return k, v

        q = split_heads(F.linear(x, self.q_proj_weight, q_bias), self.heads)
        k, v = keys_and_values() if cache is None else cache.compute_once(self, keys_and_values)
        nn.report_attention(lambda: attention_weights(q, k, mask))  # only for plots
        return self.out_proj(concat_heads(fused_attention(q, k, v, mask, None, None)))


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
    """A bidirectional LSTM encodes the source. An LSTM decodes, and attends to it at each step."""

    def __init__(self, config: RecurrentTranslatorConfig) -> None:
        super().__init__()
        self.config, width, layers = config, config.width, config.layers
        self.source_embedding, self.target_embedding = (
            WordDropoutEmbedding(size, width, config.word_dropout)
            for size in (config.source_vocabulary_size, config.target_vocabulary_size)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = BidirectionalLSTM(width, layers, config.dropout)
        self.decoder = RecurrentStack("lstm", width, width, layers, config.dropout)
        self.attention = MemoryAttention(width, config.heads)
        self.norm = nn.LayerNorm(width)

    def encode(self, source: Tensor) -> tuple[Tensor, list[State]]:
        """The memory (batch, source time, 2 · width), and the decoder's first state."""
        x = self.dropout(self.source_embedding(source))  # (batch, source time, width)
        memory, state = self.encoder(x, lengths=(source != PAD).sum(1))
        return self.dropout(memory), state

    def decode(
        self,
        target: Tensor,
        state: list[State],
        memory: Tensor,
        source: Tensor,
        cache: Cache = None,
    ) -> tuple[Tensor, list[State]]:
        """Logits for the token after each target token, and the state after the last token."""
        hidden, state = self.decoder(self.dropout(self.target_embedding(target)), state)
        context = self.attention(hidden, memory, padding_mask(source), cache)
        features = self.dropout(self.norm(hidden + context))  # (batch, target time, width)
        return F.linear(features, self.target_embedding.weight), state  # shares the embedding

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits (batch, target time, vocabulary), given the true translation from START on."""
        memory, state = self.encode(source)
        return self.decode(target, state, memory, source)[0]

    def predictor(self, source: Tensor) -> Predictor:
        """What `beam_search` and `sample` need to translate these sentences a token at a time."""
        return _Predictor(self, source)


class _Predictor:
    """Carries the decoder's state from one generated token to the next."""

    def __init__(self, model: RecurrentTranslator, source: Tensor) -> None:
        self.model, self.source, self.cache = model, source, nn.KVCache()
        with tg.no_grad():
            self.memory, self.state = model.encode(source)

    def feed(self, tokens: Tensor) -> Tensor:
        logits, self.state = self.model.decode(
            tokens, self.state, self.memory, self.source, self.cache
        )
        return logits[:, -1]

    def select(self, rows: Rows) -> None:
        self.source, self.memory = self.source[rows], self.memory[rows]
        self.state = select_rows(self.state, rows)
        self.cache.select(rows)
