# # Lab 8: A language model that writes
#
# A *language model* reads the tokens so far, and predicts the next one. This one is a *decoder-only
# Transformer*, like GPT. You train it on a text, which is one long array of token ids. You measure
# it on text that it has never seen, and then you let it write.

import numpy as np
from numpy.random import Generator

from .lab2_arrays import Array, Tensor
from .lab3_softmax import cross_entropy, softmax
from .lab4_training import MLP, Adam, Linear, Module, parameters, train
from .lab6_transformer import (
    Embedding,
    LayerNorm,
    MultiHeadAttention,
    attention,
    merge_heads,
    split_heads,
)


# ## Step 8.1: The validation split
#
# A model that learns its training text by heart does badly on new text. This is *overfitting*. To
# see it, keep a *validation set* that the model never trains on. That set is the last
# `int(len(ids) * fraction)` tokens, which may be none, and the *training set* is all the tokens
# before it. Return the training set and then the validation set, as arrays in the text's order.
def split(ids: Array, fraction: float) -> tuple[Array, Array]:
    cut = len(ids) - int(len(ids) * fraction)
    return ids[:cut], ids[cut:]


# ## Step 8.2: A random batch
#
# Return the inputs and the targets, as two arrays of shape (size, length). A row of the inputs is
# `length` consecutive tokens of `ids`, and the target of each token is the token that follows it.
# Draw the start of each row separately, with `rng.integers`. A row may start anywhere, as long as
# the row and its targets fit into `ids`.
def random_batch(ids: Array, size: int, length: int, rng: Generator) -> tuple[Array, Array]:
    indices = rng.integers(len(ids) - length, size=(size, 1)) + np.arange(length)
    return ids[indices], ids[indices + 1]


# ## Step 8.3: Dropout
#
# *Dropout* reduces overfitting, because the model cannot rely on any single entry. If `training` is
# true, set each entry of `x` to 0 with the probability `self.p`, which is less than 1. Draw for
# each entry separately, and anew in each call, with `self.rng.random`. Divide the other entries by
# 1 − p, so that the expected value of each entry stays the same. The gradient flows through the
# entries that are kept. If `training` is false, the model is in *evaluation*: return `x` as it is.
class Dropout(Module):
    def __init__(self, p: float, rng: Generator):
        self.p, self.rng = p, rng

    def __call__(self, x: Tensor, training: bool) -> Tensor:
        if not training:
            return x
        kept = self.rng.random(x.shape) >= self.p
        return x * kept / (1 - self.p)


# ## Step 8.4: The model
#
# A block has two sublayers: causal self-attention, and then the feed-forward network. Each has its
# own layer norm, as in lab 6, and computes x ← norm(x + dropout(sublayer(x))).
#
# The model embeds `ids`, of shape (batch, length), and runs the blocks in turn. Then `output` gives
# the logits, of shape (batch, length, vocabulary). Pass `training` on to every dropout.
class Block(Module):
    def __init__(self, width: int, heads: int, p: float, rng: Generator):
        self.attend, self.attend_norm = MultiHeadAttention(width, heads, rng), LayerNorm(width)
        self.mlp, self.mlp_norm = MLP([width, 2 * width, width], rng), LayerNorm(width)
        self.dropout = Dropout(p, rng)

    def __call__(self, x: Tensor, training: bool) -> Tensor:
        x = self.attend_norm(x + self.dropout(self.attend(x, x, causal=True), training))
        return self.mlp_norm(x + self.dropout(self.mlp(x), training))


class LanguageModel(Module):
    def __init__(self, vocabulary: int, width: int, heads: int, p: float, rng: Generator):
        self.width = width
        self.embedding = Embedding(vocabulary, width, rng, 32)  # for at most 32 positions
        self.blocks = [Block(width, heads, p, rng) for _ in range(2)]
        self.output = Linear(width, vocabulary, rng)

    def __call__(self, ids: Array, training: bool) -> Tensor:
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x, training)
        return self.output(x)


# ## Step 8.5: Training loss and validation loss
#
# `batch_loss` returns the mean cross-entropy of all the predictions for a batch like that of step
# 8.2. `validation_loss` returns that loss as a float, without dropout, for one fixed batch. Its
# rows of inputs are `ids[:length]`, `ids[length : 2 * length]`, and so on. Take every whole row
# whose last token still has a target. There is at least one.
def batch_loss(model: LanguageModel, inputs: Array, targets: Array, training: bool) -> Tensor:
    logits = model(inputs, training)
    return cross_entropy(logits.reshape(-1, logits.shape[-1]), targets.reshape(-1))


def validation_loss(model: LanguageModel, ids: Array, length: int) -> float:
    rows = (len(ids) - 1) // length
    indices = np.arange(rows * length).reshape(rows, length)
    return batch_loss(model, ids[indices], ids[indices + 1], training=False).data.item()


# ## Step 8.6: Sampling with a temperature
#
# `logits` is a flat array, and its entries may be huge. Draw a token's id with `rng.choice`, and
# give it the probabilities softmax(logits / temperature) as `p=`. Your `softmax` takes a Tensor.
# A lower *temperature* favours the likeliest tokens. At 0, return the id with the highest logit.
def sample(logits: Array, temperature: float, rng: Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    return int(rng.choice(len(logits), p=softmax(Tensor(logits / temperature)).data))


# ## Step 8.7: The KV cache
#
# In lab 6, each new token ran the whole prefix through the model again. But with a causal mask, a
# new token does not change the keys and values of earlier tokens. A *KV cache* keeps them, as NumPy
# arrays that are not yet split into heads. Nothing is trained here, so you need no gradients.
#
# In `cached_attention`, `x` is one new token, of shape (1, 1, width). Append its key and its value
# to the cache, with `np.concatenate`. Then return the Tensor that `layer` computes when this one
# query attends to the whole cache. It needs no causal mask, because the cache has no later token.
#
# `next_logits` runs one token through the model, without dropout, and returns its logits as a flat
# array. `caches` has one cache for each block. The token's position is the number of tokens already
# in a cache. You cannot use `model.embedding(ids)`, because it always starts at position 0.
class KVCache:
    def __init__(self, width: int):
        self.keys = np.zeros((1, 0, width))  # (1, positions so far, width)
        self.values = np.zeros((1, 0, width))


def cached_attention(layer: MultiHeadAttention, x: Tensor, cache: KVCache) -> Tensor:
    cache.keys = np.concatenate([cache.keys, layer.key(x).data], axis=1)
    cache.values = np.concatenate([cache.values, layer.value(x).data], axis=1)
    q = split_heads(layer.query(x), layer.heads)
    k = split_heads(Tensor(cache.keys), layer.heads)
    v = split_heads(Tensor(cache.values), layer.heads)
    return layer.output(merge_heads(attention(q, k, v)))


def next_logits(model: LanguageModel, token: int, caches: list[KVCache]) -> Array:
    position = caches[0].keys.shape[1]
    x = (model.embedding.tokens[token] + model.embedding.positions[position]).reshape(1, 1, -1)
    for block, cache in zip(model.blocks, caches):
        x = block.attend_norm(x + cached_attention(block.attend, x, cache))
        x = block.mlp_norm(x + block.mlp(x))
    return model.output(x).data[0, 0]


# ## Step 8.8: Write
#
# The *prompt* is a list of one token or more, which the model continues. Start with empty caches,
# and give each token of the prompt to `next_logits` exactly once, in order. Then `sample` a token,
# let the model read it in the same way, and repeat. Return a list of only the `count` new tokens,
# and leave `prompt` as it was. You may assume that all the tokens fit into the 32 positions.
def write(
    model: LanguageModel, prompt: list[int], count: int, temperature: float, rng: Generator
) -> list[int]:
    caches, written = [KVCache(model.width) for _ in model.blocks], []
    for token in prompt:
        logits = next_logits(model, token, caches)
    for _ in range(count):
        written.append(sample(logits, temperature, rng))
        logits = next_logits(model, written[-1], caches)
    return written


# ## Try it: very short stories
#
# The model learns from made-up stories. At first the training loss is above the validation loss,
# because it has dropout on, and is a mean over earlier steps. Then set `STORIES` to 30, with and
# without `DROPOUT`, and watch the validation loss rise while the training loss falls.

STORIES, VALIDATION_FRACTION, DROPOUT = 500, 0.1, 0.1
STORY = "Once a {0} {1} lived {2} . The {1} {3} a {4} and {5} . So the {1} {6} the {4} ."
CHOICES = [
    ["small", "clever", "lazy", "brave", "hungry"],
    ["fox", "cat", "crow", "bear", "frog"],
    ["by the sea", "in a forest", "on a hill", "under a bridge"],
    ["found", "stole", "won", "made"],
    ["hat", "key", "drum", "boat", "book"],
    ["was glad", "felt proud", "grew bored", "got scared"],
    ["kept", "sold", "hid", "shared"],
]

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    text = " ".join(STORY.format(*map(rng.choice, CHOICES)) for _ in range(STORIES)).split()
    words = sorted(set(text))  # a word's id is its index in this list
    training_ids, validation_ids = split(np.searchsorted(words, text), VALIDATION_FRACTION)
    model = LanguageModel(len(words), 32, 4, DROPOUT, rng)
    optimizer = Adam(parameters(model), 0.01)

    def next_loss() -> Tensor:
        return batch_loss(model, *random_batch(training_ids, 8, 24, rng), training=True)

    for _ in range(5):
        loss = np.mean(train(next_loss, optimizer, 100))
        optimizer.rate *= 0.7
        print(f"loss {loss:.2f}, validation loss {validation_loss(model, validation_ids, 24):.2f}")
    for temperature in (0, 0.7, 0.7, 0.7, 3):
        ids = write(model, [words.index("Once")], 23, temperature, rng)
        print(f"temperature {temperature}: Once", *[words[i] for i in ids])
