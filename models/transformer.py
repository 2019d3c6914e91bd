"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017), from its parts upwards.

The headings give the sections of the paper. Its d_model is our `width`, h is `heads`, d_ff is
`feedforward` and N is `layers`. Most tensors have the shape (batch, time, width), where `time`
counts the tokens of a sentence. A `Module` holds weights, and calling it runs its `forward`.
Unlike NumPy's, `transpose(a, b)` swaps two axes. The simple layers are in `nn/layers.py`.
`extended_transformer.py` adds what the paper leaves out, such as fast generation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .tokens import PAD  # the token that fills up the short sentences of a batch

Mask = Tensor | None  # True where a query must not look at a key
Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class PaperConfig:
    """The paper's base model (Table 3). Our smaller `TransformerConfig` is given in comments."""

    source_vocabulary_size: int
    target_vocabulary_size: int
    width: int = 512  # ours is 256
    layers: int = 6  # ours is 3
    heads: int = 8  # ours is 4
    feedforward: int = 2048  # ours is 512
    dropout: float = 0.1
    norm_first: bool = False  # ours is True: see `AddAndNorm`


# 3.2 Attention


def attention_scores(q: Tensor, k: Tensor, mask: Mask) -> Tensor:
    """Q Kᵀ / √d_k, for queries (..., queries, d_k) and keys (..., keys, d_k)."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])  # (..., queries, keys)
    return scores if mask is None else scores.masked_fill(mask, -math.inf)  # softmax makes -∞ a 0


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
    """Equation 1, softmax(Q Kᵀ / √d_k) V: each query gets a weighted mean of the values."""
    return attention_scores(q, k, mask).softmax(-1) @ v  # (..., queries, d_v)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(batch, time, width) to (batch, heads, time, width / heads): a slice for each head."""
    batch, time, width = x.shape
    return x.reshape(batch, time, heads, width // heads).transpose(1, 2)


def concat_heads(x: Tensor) -> Tensor:
    """(batch, heads, time, width / heads) back to (batch, time, width)."""
    batch, heads, time, head_width = x.shape
    return x.transpose(1, 2).reshape(batch, time, heads * head_width)


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) W^O, where head_i = attention(Q W_i^Q, K W_i^K, V W_i^V)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)  # W^Q of all heads, side by side
        self.key = nn.Linear(width, width)  # W^K
        self.value = nn.Linear(width, width)  # W^V
        self.output = nn.Linear(width, width)  # W^O. Unlike in the paper, all four add a bias.

    def forward(self, x: Tensor, mask: Mask, memory: Tensor | None = None) -> Tensor:
        """x attends to `memory`, the encoder's output (cross-attention), or else to itself."""
        attended = x if memory is None else memory
        q = split_heads(self.query(x), self.heads)
        k = split_heads(self.key(attended), self.heads)
        v = split_heads(self.value(attended), self.heads)
        return self.output(concat_heads(attention(q, k, v, mask)))


def padding_mask(tokens: Tensor) -> Tensor:
    """Hide the PAD tokens from all heads and queries: (batch, time) to (batch, 1, 1, keys)."""
    return (tokens == PAD)[:, None, None, :]


def causal_mask(start: int, stop: int) -> Mask:
    """Hide the future from the queries at positions start, ..., stop - 1. Training starts at 0."""
    if stop - start == 1:  # generation adds one token at a time, which has no future to hide
        return None
    return tg.arange(stop) > tg.arange(start, stop)[:, None]  # (queries, keys): is the key later?


# 3.3 Position-wise feed-forward networks


class FeedForward(nn.Module):
    """Equation 2: activation(x W_1 + b_1) W_2 + b_2. The paper's activation is ReLU."""

    def __init__(self, width: int, hidden: int, activation: Function, bias: bool = True) -> None:
        super().__init__()
        self.up = nn.Linear(width, hidden, bias)
        self.activation = activation
        self.down = nn.Linear(hidden, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))


# 3.1 Encoder and decoder stacks


class AddAndNorm(nn.Module):
    """The residual connection around a sublayer, with dropout and layer normalization."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.norm_first = config.norm_first
        self.norm, self.dropout = nn.LayerNorm(config.width), nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Function) -> Tensor:
        if self.norm_first:  # the order of later models, which is easier to train
            return x + self.dropout(sublayer(self.norm(x)))
        return self.norm(x + self.dropout(sublayer(x)))  # the paper's order


class EncoderLayer(nn.Module):
    """The left half of Figure 1. `extended_transformer.py` passes a faster `attention_class`."""

    def __init__(self, config: PaperConfig, attention_class: type = MultiHeadAttention) -> None:
        super().__init__()
        self.self_attention = attention_class(config.width, config.heads)
        self.feed_forward = FeedForward(config.width, config.feedforward, F.relu)
        self.residual1, self.residual2 = (AddAndNorm(config) for _ in range(2))

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = self.residual1(x, lambda x: self.self_attention(x, mask))
        return self.residual2(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """The right half of Figure 1."""

    def __init__(self, config: PaperConfig, attention_class: type = MultiHeadAttention) -> None:
        super().__init__()
        self.self_attention = attention_class(config.width, config.heads)
        self.cross_attention = attention_class(config.width, config.heads)
        self.feed_forward = FeedForward(config.width, config.feedforward, F.relu)
        self.residual1, self.residual2, self.residual3 = (AddAndNorm(config) for _ in range(3))

    def forward(self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask) -> Tensor:
        x = self.residual1(x, lambda x: self.self_attention(x, mask))
        x = self.residual2(x, lambda x: self.cross_attention(x, memory_mask, memory))
        return self.residual3(x, self.feed_forward)


class Encoder(nn.Module):
    """N layers, and a last norm. The paper has none. `norm_first` needs it, so we always add it."""

    def __init__(self, layers: list[EncoderLayer], width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.ModuleList(layers), nn.LayerNorm(width)  # a list of modules

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask)
        return self.norm(x)


class Decoder(nn.Module):
    """N layers, which all attend to the same memory, and a last norm as in the encoder."""

    def __init__(self, layers: list[DecoderLayer], width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.ModuleList(layers), nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask, memory, memory_mask)
        return self.norm(x)


# 3.4 Embeddings, and 3.5 Positional encoding


class TokenEmbedding(nn.Embedding):
    """A learned vector for each token, multiplied by √d_model."""

    def __init__(self, vocabulary_size: int, width: int) -> None:
        super().__init__(vocabulary_size, width)
        # Not in the paper: random weights whose standard deviation is 1 after the multiplication.
        nn.init.normal_(self.weight, std=width**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(self.embedding_dim)


def sinusoids(start: int, stop: int, width: int) -> Tensor:
    """The encodings of the positions start, ..., stop - 1: (time, width).

    PE(pos, 2i) = sin(pos / 10000^(2i / width)), and PE(pos, 2i + 1) is the cosine of that angle.
    """
    angles = tg.arange(start, stop)[:, None] / 10000 ** (tg.arange(0, width, 2) / width)
    pairs = tg.stack([angles.sin(), angles.cos()], -1)  # (time, width / 2, 2)
    return pairs.reshape(len(pairs), 2 * angles.shape[1])[:, :width]  # an odd width ends on a sine


# The whole model (Figure 1)


class PaperTransformer(nn.Module):
    """The encoder reads the source sentence. The decoder attends to that and to its own past."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        # In the paper both languages share one vocabulary and one embedding. Here each has its own.
        self.source_embedding = TokenEmbedding(config.source_vocabulary_size, width)
        self.target_embedding = TokenEmbedding(config.target_vocabulary_size, width)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = Encoder([EncoderLayer(config) for _ in range(config.layers)], width)
        self.decoder = Decoder([DecoderLayer(config) for _ in range(config.layers)], width)

    def add_positions(self, x: Tensor, start: int = 0) -> Tensor:
        """Add the positional encoding to x, whose first token is at the position `start`."""
        return self.dropout(x + sinusoids(start, start + x.shape[1], self.config.width))

    def encode(self, source: Tensor) -> Tensor:
        """Source tokens (batch, source time) to the memory (batch, source time, width)."""
        return self.encoder(self.add_positions(self.source_embedding(source)), padding_mask(source))

    def decode(self, target: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        """Logits for the token after each target token: (batch, target time, vocabulary)."""
        x = self.add_positions(self.target_embedding(target))
        # The target needs no padding mask: its padding comes last, so the causal mask hides it.
        x = self.decoder(x, causal_mask(0, target.shape[1]), memory, padding_mask(source))
        return F.linear(x, self.target_embedding.weight)  # x Wᵀ, which shares the embedding's W

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Return logits: the numbers whose softmax is the paper's "output probabilities".

        `target` is a start token and then the true translation: the paper's "shifted right".
        """
        return self.decode(target, self.encode(source), source)
