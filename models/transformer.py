"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017), from its parts upwards.

The headings give the sections of the paper. Its d_model is our `width`, h is `heads`, d_ff is
`feedforward` and N is `layers`. Most tensors have the shape (batch, time, width), where `time`
counts the tokens of a sentence.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import ModelPredictor, Predictor
from .tokens import PAD

Mask = Tensor | None  # True where a query must not look at a key
Cache = nn.KVCache | None  # while generating, it keeps the keys and values of the earlier tokens
Function = Callable[[Tensor], Tensor]


# 3.2.1 Scaled dot-product attention


def attention_weights(q: Tensor, k: Tensor, mask: Mask, bias: Tensor | None = None) -> Tensor:
    """softmax(Q Kᵀ / √d_k), for queries (..., queries, d_k) and keys (..., keys, d_k)."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])  # (..., queries, keys)
    if bias is not None:  # not in the paper: some later models add numbers to the scores
        scores = scores + bias
    if mask is not None:
        scores = scores.masked_fill(mask, -math.inf)  # softmax turns -∞ into a weight of 0
    return scores.softmax(-1)


@tg.fused(nn.FastAttention)  # an op that computes the same as this function, in less time
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, bias: Tensor | None, dropout: Tensor | None
) -> Tensor:
    """Equation 1: each query gets a weighted mean of the values (..., keys, d_v)."""
    weights = attention_weights(q, k, mask, bias)
    if dropout is not None:  # not in the paper: GPT multiplies each weight by a random factor
        weights = weights * dropout
    return weights @ v  # (..., queries, d_v)


# 3.2.2 Multi-head attention


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(batch, time, width) to (batch, heads, time, width / heads): a slice for each head."""
    batch, time, width = x.shape
    return x.reshape(batch, time, heads, width // heads).transpose(1, 2)


def concat_heads(x: Tensor) -> Tensor:
    """(batch, heads, time, width / heads) back to (batch, time, width)."""
    batch, heads, time, head_width = x.shape
    return x.transpose(1, 2).reshape(batch, time, heads * head_width)


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) W^O, where head_i = attention(Q W_i^Q, K W_i^K, V W_i^V).

    The two subclasses below have the `forward`. They differ in where Q, K and V come from.
    """

    def __init__(self, width: int, heads: int, dropout: float = 0.0, bias: bool = True) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"the width {width} does not divide into {heads} equal heads")
        self.width, self.heads, self.dropout = width, heads, dropout
        self.qkv = nn.Linear(width, 3 * width, bias)  # W^Q, W^K and W^V of all heads, stacked
        self.output = nn.Linear(width, width, bias)  # W^O

    def attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> Tensor:
        """All heads at once. q, k, v and the result are (batch, heads, time, width / heads)."""
        nn.report_attention(lambda: attention_weights(q, k, mask))  # only for plots of the weights
        dropout = None
        if self.training and self.dropout:  # each factor is 0 or 1 / (1 - probability)
            dropout = F.dropout(q.new_ones(*q.shape[:-1], k.shape[-2]), self.dropout)
        return attention(q, k, v, mask, None, dropout)


# 3.2.3 The uses of attention, and their masks


class SelfAttention(MultiHeadAttention):
    """The queries, keys and values all come from x."""

    def forward(self, x: Tensor, mask: Mask = None, cache: Cache = None) -> Tensor:
        qkv = split_heads(self.qkv(x), 3 * self.heads)  # (batch, 3 · heads, time, width / heads)
        q, k, v = qkv.chunk(3, dim=1)
        if cache is not None:
            k, v = cache.append(self, k, v)  # those of the earlier tokens, and then the new ones
        return self.output(concat_heads(self.attend(q, k, v, mask)))


class CrossAttention(MultiHeadAttention):
    """The queries come from x. The keys and values come from `memory`, the encoder's output."""

    def forward(self, x: Tensor, memory: Tensor, mask: Mask = None, cache: Cache = None) -> Tensor:
        def keys_and_values() -> tuple[Tensor, Tensor]:
            return self.project(memory, 1), self.project(memory, 2)

        q = self.project(x, 0)
        k, v = keys_and_values() if cache is None else cache.compute_once(self, keys_and_values)
        return self.output(concat_heads(self.attend(q, k, v, mask)))

    def project(self, x: Tensor, part: int) -> Tensor:
        """Apply one third of `qkv`: part 0 makes queries, 1 makes keys and 2 makes values."""
        rows = slice(part * self.width, (part + 1) * self.width)
        bias = None if self.qkv.bias is None else self.qkv.bias[rows]
        return split_heads(F.linear(x, self.qkv.weight[rows], bias), self.heads)


def padding_mask(tokens: Tensor) -> Tensor:
    """Hide the PAD tokens that fill up short sentences: (batch, time) to (batch, 1, 1, keys)."""
    return (tokens == PAD)[:, None, None, :]


def causal_mask(start: int, stop: int) -> Mask:
    """Hide the future from the queries at positions start, ..., stop - 1: (queries, keys)."""
    if stop - start == 1:  # the newest token has no future to hide
        return None
    return tg.arange(stop) > tg.arange(start, stop)[:, None]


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


@dataclass(frozen=True)
class LayerConfig:
    """The settings of one layer of the encoder or the decoder."""

    width: int
    heads: int
    feedforward: int
    dropout: float
    norm_first: bool
    activation: Function = F.relu


class AddAndNorm(nn.Module):
    """The residual connection around a sublayer, with dropout and layer normalization."""

    def __init__(self, config: LayerConfig) -> None:
        super().__init__()
        self.norm_first = config.norm_first
        self.norm, self.dropout = nn.LayerNorm(config.width), nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Function) -> Tensor:
        if self.norm_first:  # the order of later models, which is easier to train
            return x + self.dropout(sublayer(self.norm(x)))
        return self.norm(x + self.dropout(sublayer(x)))  # the paper's order


class EncoderLayer(nn.Module):
    """The left half of Figure 1."""

    def __init__(self, config: LayerConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config.width, config.heads)
        self.feed_forward = FeedForward(config.width, config.feedforward, config.activation)
        self.residual1, self.residual2 = (AddAndNorm(config) for _ in range(2))

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        x = self.residual1(x, lambda x: self.self_attention(x, mask))
        return self.residual2(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """The right half of Figure 1."""

    def __init__(self, config: LayerConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config.width, config.heads)
        self.cross_attention = CrossAttention(config.width, config.heads)
        self.feed_forward = FeedForward(config.width, config.feedforward, config.activation)
        self.residual1, self.residual2, self.residual3 = (AddAndNorm(config) for _ in range(3))

    def forward(
        self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask, cache: Cache
    ) -> Tensor:
        x = self.residual1(x, lambda x: self.self_attention(x, mask, cache))
        x = self.residual2(x, lambda x: self.cross_attention(x, memory, memory_mask, cache))
        return self.residual3(x, self.feed_forward)


class Stack(nn.Module):
    """The encoder or the decoder: N layers of one kind, and a norm that is not in the paper."""

    def __init__(self, kind: Callable[..., nn.Module], config: LayerConfig, n: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(kind(config) for _ in range(n))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x: Tensor, *arguments: Tensor | Cache) -> Tensor:
        for layer in self.layers:
            x = layer(x, *arguments)  # each layer gets the same masks and memory
        return self.norm(x)


# 3.4 Embeddings


class TokenEmbedding(nn.Embedding):
    """A learned vector for each token, times √width. The weights are the output layer's too."""

    def __init__(self, vocabulary_size: int, width: int, word_dropout: float) -> None:
        super().__init__(vocabulary_size, width)
        nn.init.normal_(self.weight, std=width**-0.5)
        self.dropout = nn.Dropout(word_dropout)

    def forward(self, input: Tensor) -> Tensor:
        scale = tg.full((*input.shape, 1), math.sqrt(self.embedding_dim))  # (batch, time, 1)
        return super().forward(input) * self.dropout(scale)  # a scale of 0 drops a whole token


# 3.5 Positional encoding


def sinusoids(start: int, stop: int, width: int) -> Tensor:
    """The encodings of the positions start, ..., stop - 1: (time, width).

    PE(pos, 2i) = sin(pos / 10000^(2i / width)), and PE(pos, 2i + 1) is the cosine of that angle.
    """
    angles = tg.arange(start, stop)[:, None] / 10000 ** (tg.arange(0, width, 2) / width)
    return tg.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]  # sin, cos, sin, ...


# The whole model (Figure 1)


@dataclass(frozen=True)
class TransformerConfig:
    """The sizes of a `Transformer`. The last four options are not in the paper."""

    source_vocabulary_size: int
    target_vocabulary_size: int
    width: int = 256
    layers: int = 3
    heads: int = 4
    feedforward: int = 512
    dropout: float = 0.1
    norm_first: bool = True  # see `AddAndNorm`
    decoder_layers: int | None = None  # by default as many as the encoder's `layers`
    word_dropout: float = 0.0  # drops whole tokens, so that sentences are not learned by heart
    convolution: bool = False  # lets each source token see its two neighbours before the encoder


class Transformer(nn.Module):
    """The encoder reads the source sentence. The decoder attends to that and to its own past."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config, width, word_dropout = config, config.width, config.word_dropout
        self.source_embedding = TokenEmbedding(config.source_vocabulary_size, width, word_dropout)
        self.target_embedding = TokenEmbedding(config.target_vocabulary_size, width, word_dropout)
        self.convolution = nn.Conv1d(width, width, 3, padding=1) if config.convolution else None
        self.dropout = nn.Dropout(config.dropout)
        layer = LayerConfig(
            width, config.heads, config.feedforward, config.dropout, config.norm_first
        )
        self.encoder = Stack(EncoderLayer, layer, config.layers)
        self.decoder = Stack(DecoderLayer, layer, config.decoder_layers or config.layers)
        for module in self.modules():
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def encode(self, source: Tensor) -> Tensor:
        """Source tokens (batch, source time) to the memory (batch, source time, width)."""
        x = self.source_embedding(source)
        if self.convolution is not None:  # a Chinese token is a character, and most words have two
            x = x * (source != PAD)[..., None]
            x = x + self.convolution(x.transpose(1, 2)).relu().transpose(1, 2)
        x = self.dropout(x + sinusoids(0, source.shape[1], self.config.width))
        return self.encoder(x, padding_mask(source))

    def decode(self, target: Tensor, memory: Tensor, source: Tensor, cache: Cache = None) -> Tensor:
        """Logits for the token after each target token. With a cache, give only the new tokens."""
        start = 0 if cache is None else cache.length
        stop = start + target.shape[1]
        x = self.dropout(self.target_embedding(target) + sinusoids(start, stop, self.config.width))
        # The target needs no padding mask: its padding comes last, so the causal mask hides it.
        x = self.decoder(x, causal_mask(start, stop), memory, padding_mask(source), cache)
        return F.linear(x, self.target_embedding.weight)  # the output layer shares the embedding

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits (batch, target time, vocabulary). Their softmax is the paper's output.

        `target` is a start token and then the true translation: the paper's "shifted right".
        """
        return self.decode(target, self.encode(source), source)

    def predictor(self, source: Tensor) -> Predictor:
        """What `beam_search` and `sample` need to translate these sentences a token at a time."""
        with tg.no_grad():
            return ModelPredictor(self.decode, self.encode(source), source)
