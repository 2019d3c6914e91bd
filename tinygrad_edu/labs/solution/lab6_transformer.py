# # Lab 6: A Transformer
#
# An *encoder* reads a Chinese sentence. A *decoder* writes the English, one word at a time, and
# attends to the encoder's output. Each character or word is a *token*. Most tensors here have the
# shape (batch, length, width). The sentences of a batch are equally long, so nothing is padded.

import itertools

import numpy as np
from numpy.random import Generator

from .lab2_arrays import Array, Tensor
from .lab3_softmax import cross_entropy, masked_softmax, softmax
from .lab4_training import MLP, Adam, Linear, Module, parameters, train

START, END = 0, 1  # the tokens before and after an English sentence


# ## Step 6.1: Attention
#
# In *scaled dot-product attention*, each query takes a weighted mean of the values:
# softmax(Q Kᵀ / √d) V. The shapes are (..., queries, d) for Q, (..., keys, d) for K, and
# (..., keys, any width) for V. The numbers of queries and keys may differ. If `causal` is true,
# query i may attend only to the keys 0 to i, so that no word sees the words after it. For this
# *causal mask*, see `np.tri` and your `masked_softmax`.
def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    logits = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    if causal:
        return masked_softmax(logits, np.tri(q.shape[-2], k.shape[-2], dtype=bool)) @ v
    return softmax(logits) @ v


# ## Step 6.2: Heads
#
# Each *head* attends with its own slice of the width. Head 0 has the first width / heads entries,
# head 1 has the next ones, and so on. `split_heads` turns (batch, length, width) into
# (batch, heads, length, width / heads), and `merge_heads` turns it back.
def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, length, width = x.shape
    return x.reshape(batch, length, heads, width // heads).swapaxes(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, head_width = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * head_width)


# ## Step 6.3: Multi-head attention
#
# Compute the queries from `x`, and the keys and values from `context`. Split all three into heads,
# apply attention, merge the heads, and pass the result through `output`. If `context` is `x`
# itself, this is *self-attention*. If it is another sequence, this is *cross-attention*.
class MultiHeadAttention(Module):
    def __init__(self, width: int, heads: int, rng: Generator):
        self.heads = heads
        self.query = Linear(width, width, rng)
        self.key = Linear(width, width, rng)
        self.value = Linear(width, width, rng)
        self.output = Linear(width, width, rng)

    def __call__(self, x: Tensor, context: Tensor, causal: bool = False) -> Tensor:
        q = split_heads(self.query(x), self.heads)
        k = split_heads(self.key(context), self.heads)
        v = split_heads(self.value(context), self.heads)
        return self.output(merge_heads(attention(q, k, v, causal)))


# ## Step 6.4: Layer norm
#
# *Layer normalization* computes (x − mean) / √(variance + 1e-5) · gain + bias, with the mean and
# the variance taken along the last axis. The variance is the mean of (x − mean)².
class LayerNorm(Module):
    def __init__(self, width: int):
        self.gain = Tensor(np.ones(width))
        self.bias = Tensor(np.zeros(width))

    def __call__(self, x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdims=True)
        variance = (centred**2).mean(-1, keepdims=True)
        return centred / (variance + 1e-5) ** 0.5 * self.gain + self.bias


# ## Step 6.5: Tokens and their positions
#
# Attention ignores the order of its inputs, so a token's vector must also say where the token
# stands. That part is the *positional encoding*, and here it is learned. `ids` is an array of shape
# (batch, length). Give each token its row of `tokens`, plus the row of `positions` for its position
# in the sentence: 0, 1, 2, ...
class Embedding(Module):
    def __init__(self, vocabulary: int, width: int, rng: Generator, max_length: int = 16):
        self.tokens = Tensor(rng.normal(size=(vocabulary, width)))
        self.positions = Tensor(rng.normal(size=(max_length, width)))

    def __call__(self, ids: Array) -> Tensor:
        return self.tokens[ids] + self.positions[: ids.shape[1]]


# ## Step 6.6: The two blocks
#
# A block consists of *sublayers*. The output of each is added to its input, which is a *residual
# connection*. The sum then goes through that sublayer's own layer norm: x ← norm(x + sublayer(x)).
#
# - The encoder block has self-attention, and then the *feed-forward* network, which is an MLP.
# - The decoder block has causal self-attention, then cross-attention to all of `memory`, and then
#   the feed-forward network. `memory` is the encoder's output.
class EncoderBlock(Module):
    def __init__(self, width: int, heads: int, rng: Generator):
        # `attend` is the self-attention, and `mlp` is the feed-forward network.
        self.attend, self.attend_norm = MultiHeadAttention(width, heads, rng), LayerNorm(width)
        self.mlp, self.mlp_norm = MLP([width, 2 * width, width], rng), LayerNorm(width)

    def __call__(self, x: Tensor) -> Tensor:
        x = self.attend_norm(x + self.attend(x, x))
        return self.mlp_norm(x + self.mlp(x))


class DecoderBlock(Module):
    def __init__(self, width: int, heads: int, rng: Generator):
        # The new sublayer, `recall`, is the cross-attention.
        self.attend, self.attend_norm = MultiHeadAttention(width, heads, rng), LayerNorm(width)
        self.recall, self.recall_norm = MultiHeadAttention(width, heads, rng), LayerNorm(width)
        self.mlp, self.mlp_norm = MLP([width, 2 * width, width], rng), LayerNorm(width)

    def __call__(self, x: Tensor, memory: Tensor) -> Tensor:
        x = self.attend_norm(x + self.attend(x, x, causal=True))
        x = self.recall_norm(x + self.recall(x, memory))
        return self.mlp_norm(x + self.mlp(x))


# ## Step 6.7: The Transformer
#
# Embed `source`, and run it through the encoder's blocks in turn. The result is the memory. Embed
# `prefix`, which is the English so far, and run it through the decoder's blocks. At every position,
# `output` then gives the logits of the next token. Return them, in the shape
# (batch, length of prefix, target vocabulary).
class Transformer(Module):
    def __init__(self, sources: int, targets: int, width: int, heads: int, rng: Generator):
        self.source_embedding = Embedding(sources, width, rng)
        self.target_embedding = Embedding(targets, width, rng)
        self.encoder = [EncoderBlock(width, heads, rng) for _ in range(2)]
        self.decoder = [DecoderBlock(width, heads, rng) for _ in range(2)]
        self.output = Linear(width, targets, rng)

    def __call__(self, source: Array, prefix: Array) -> Tensor:
        memory = self.source_embedding(source)
        for encode in self.encoder:
            memory = encode(memory)
        x = self.target_embedding(prefix)
        for decode in self.decoder:
            x = decode(x, memory)
        return self.output(x)


# ## Step 6.8: The loss of a translation
#
# Each row of `target` is a whole sentence, from START to END. Use *teacher forcing*: the decoder
# reads all of the true sentence but its last token, and at each position should predict the next
# token. Return the mean cross-entropy of all those predictions. Because of the causal mask, one
# call of the model can make them all.
def translation_loss(model: Transformer, source: Array, target: Array) -> Tensor:
    logits = model(source, target[:, :-1])
    return cross_entropy(logits.reshape(-1, logits.shape[-1]), target[:, 1:].reshape(-1))


# ## Step 6.9: Translate
#
# `source` is one sentence, as a list of ids. The decoder is *autoregressive*, which means that it
# reads its own output. Begin with START, and keep appending the token with the highest logit. This
# is *greedy decoding*. Stop when that token is END, or when you have appended `limit` tokens.
# Return the list of the appended tokens, without END.
def translate(model: Transformer, source: list[int], limit: int = 12) -> list[int]:
    prefix = [START]
    for _ in range(limit):
        logits = model(np.array([source]), np.array([prefix]))
        best = int(logits.data[0, -1].argmax())
        if best == END:
            break
        prefix.append(best)
    return prefix[1:]


# ## Try it: 我在看书
#
# The model learns from made-up sentences, and then translates three that it has never seen. A
# dictionary could not do that, because 看 means "read" or "watch", and a question changes the order
# of the English words.

WHO = {"我": "I am", "你": "you are", "他": "he is", "她": "she is", "我们": "we are"}
WHERE = {"在": "", "在家": "at home", "在学校": "at school"}
WHAT = {"看书": "reading a book", "看电视": "watching TV", "看电影": "watching a film"}
WHAT |= {"写书": "writing a book", "写信": "writing a letter", "看信": "reading a letter"}
WHAT |= {"喝茶": "drinking tea", "喝水": "drinking water", "学中文": "learning Chinese"}
UNSEEN = ["我在看书", "她在家看电视吗", "我们在学校写信"]

if __name__ == "__main__":
    english = {}
    for who, where, what in itertools.product(WHO, WHERE, WHAT):
        subject, verb, *rest = f"{WHO[who]} {WHAT[what]} {WHERE[where]}".split()
        english[who + where + what] = [subject, verb, *rest]
        english[who + where + what + "吗"] = [verb, subject, *rest, "?"]
    characters = sorted(set("".join(english)))
    words = ["START", "END", *sorted(set(itertools.chain(*english.values())))]

    by_length: dict[tuple[int, int], list[tuple[list[int], list[int]]]] = {}
    for chinese in sorted(english.keys() - UNSEEN):
        source = [characters.index(character) for character in chinese]
        target = [START, *map(words.index, english[chinese]), END]
        by_length.setdefault((len(source), len(target)), []).append((source, target))
    batches = [[np.array(side) for side in zip(*pairs)] for pairs in by_length.values()]

    rng = np.random.default_rng(0)
    model = Transformer(len(characters), len(words), 32, 4, rng)
    optimizer, batch = Adam(parameters(model), 0.003), itertools.cycle(batches)
    for _ in range(6):
        losses = train(lambda: translation_loss(model, *next(batch)), optimizer, 100)
        optimizer.rate *= 0.7
        print(f"loss {np.mean(losses):.3f}")
        for chinese in UNSEEN:
            ids = translate(model, [characters.index(character) for character in chinese])
            print("   ", chinese, "->", *[words[i] for i in ids])
