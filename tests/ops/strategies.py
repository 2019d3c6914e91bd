"""For each built-in op, a strategy: a function from a `Draw` to the op and its inputs.

Most ops get theirs from their family. Here are those whose settings and shapes need more care.
"""

import numpy as np

from tinygrad_edu import models  # noqa: F401 - it declares the formula of FastAttention
from tinygrad_edu.engine import indexing
from tinygrad_edu.engine.keys import split_key
from tinygrad_edu.engine.registry import differentiable
from tinygrad_edu.ops import decompositions, products, shape, windows
from tinygrad_edu.ops.fused import (
    attention,
    batch_norm,
    convolution,
    cross_entropy,
    distances,
    gelu,
    layer_norm,
    linear,
    recurrent,
)
from tinygrad_edu.testing.seeded import Recipe, SeededDraw

EXAMPLES = 30  # for each op: enough to catch every fault that `make faults` plants


def examples_of(cls, count):
    """A list of `(op, inputs)` from an op's strategy, with other seeds than `check_op`'s."""
    return [STRATEGIES[cls](cls, SeededDraw(Recipe(1000 + i))) for i in range(count)]


def reshape(cls, d):
    x = d.floats()
    return cls(d.pick(x.shape[::-1], (-1,), (1, x.size), (*x.shape, 1))), [x]


def permute(cls, d):
    x = d.floats(d.shape(d.pick(3, 0)))  # only from rank 3 on can an order differ from its inverse
    return cls(d.order(x.ndim)), [x]


def expand(cls, d):
    wide = d.shape()
    return cls(wide), [d.floats(d.narrowed(wide))]


def cat(cls, d):
    before, after = d.shape(0, 1), d.shape(0, 1)
    return cls(len(before)), [d.floats((*before, d.size(), *after)) for _ in range(d.size(1))]


def index(cls, d):
    x = d.floats()
    key, arrays = split_key(d.key(x.shape))
    return cls(key), [x, *arrays]


def scatter(cls, d):
    total = d.floats()
    keys = [d.key(total.shape) for _ in range(d.integer(1, 2))]
    if d.flag():  # parts of one shape, at a key whose axes NumPy and PyTorch order differently
        total, keys = d.floats((2, 2, 3)), [(i, slice(None), d.ids(2, 3)) for i in (0, 1)]
    settings, arrays = zip(*map(split_key, keys))
    return cls(total.shape, settings), [d.floats(total[key].shape) for key in keys] + sum(
        arrays, []
    )


def put(cls, d):
    x = d.floats()
    key = d.key(x.shape)
    settings, arrays = split_key(key)
    return cls(settings), [x, d.floats(d.narrowed(x[key].shape)), *arrays]


def eigenproblem(cls, d):
    """The matrices stay small. In a large one, a tiny step can change the order of the results."""
    size = d.integer(1, 3)
    return cls(), [
        d.floats((*d.shape(0, 1), size, size)) / 4 + np.diag(3.0 * np.arange(1, size + 1))
    ]


def affine(cls, d):
    x, width = d.floats(d.shape(1)), d.size()
    if d.flag():  # only inputs of one shape can be swapped without an error
        x = d.floats((width, d.size(1)))
    return cls(), [x, d.floats((width, x.shape[-1])), d.pick(d.floats((width,)), None)]


def normalisation(cls, d):
    last = d.shape(1, 2)
    weight, bias = (d.pick(d.floats(last), None) for _ in range(2))
    return cls(len(last), d.pick(1e-5, 0.5)), [d.floats(d.shape(0, 1) + last), weight, bias]


def batch_normalisation(cls, d):
    x = d.floats((d.size(), d.size(1)))
    return cls(d.pick(1e-5, 0.5)), [x, *(d.pick(d.floats((len(x), 1)), None) for _ in range(2))]


def classification(cls, d):
    rows, classes = d.size(), d.size() + 1
    inputs = [d.floats((rows, classes)), d.ids(rows, classes), d.mask(rows)]
    return cls(d.pick(0.0, 0.2, 1.0)), inputs


def attending(cls, d):
    batch, queries, keys, width = d.shape(0, 1), d.size(), d.size(), d.size(1)
    q, k, v = (
        d.floats((*d.narrowed(batch), *last))
        for last in [(queries, width), (keys, width), (keys, d.pick(width, d.size(1)))]
    )
    scores = (q @ k.swapaxes(-1, -2)).shape
    bias = d.floats(d.narrowed(scores)) + d.pick(0, 0, 100, -800)  # exp's limits
    bias = d.pick(bias, np.where(d.mask(bias.shape), bias, -np.inf), None)
    future = ~np.tri(queries, keys, d.pick(0, 1, -1), dtype=bool)
    mask = d.pick(future, d.mask(d.narrowed(scores)), None)
    return cls(), [q, k, v, mask, bias, d.pick(d.floats(scores), None)]


def attending_in_tiles(d):
    """Long, and with no bias. Large queries make some tiles look for their peaks."""
    queries = 2 * attention.TILE + d.pick(1, 0, attention.TILE + 5)
    keys = queries + d.pick(0, 7, -attention.TILE)
    batch = d.pick((2,), (), (2, 3), (3, 1))
    q, k, v = (d.floats((*d.narrowed(batch), length, 2)) for length in (queries, keys, keys))
    offset = d.pick(max(keys - queries, 0), 0, -1, -attention.TILE)
    future = ~np.tri(queries, keys, offset, dtype=bool)
    mask = d.pick(future, future[::-1], None)
    dropout = d.pick(None, d.mask((q @ k.mT).shape) * 1.25)
    return attention.FastAttention(), [q * d.pick(1, 28), k, v, mask, None, dropout]


def sequence(op, d, gates, states=1):
    time, batch, features, hidden = d.size(1), d.size(), d.size(1), d.size(1)
    if d.pick(False, False, False, True):  # the state gets a weight's shape, to show a swap
        batch, hidden = gates, 1
    # Large weights would make a long sequence chaotic.
    weights = [d.floats((gates * hidden, width)) / width for width in (features, hidden)]
    x = d.floats((time, batch, features))
    biases = [d.pick(d.floats((gates * hidden,)), None) for _ in range(2)]
    return op, [x, *weights, *biases, *map(d.floats, [(batch, hidden)] * states)]


def sliding(d):
    """Any windows at all: they may overlap, skip pixels, or lie wholly in the padding."""

    def axis(length):
        count = d.pick(length // 2 + 1, 1)
        return windows.Sliding(length, count, *(d.pick(2, 1) for _ in range(3)), d.integer(0, 2))

    return tuple(axis(d.size(1) + 1) for _ in range(d.pick(2, 1)))


def unfold(cls, d):
    axes = sliding(d)
    x = d.floats((d.size(), *(axis.length for axis in axes), d.pick(1, 2)))
    return cls(axes, d.pick(0, 1.5)), [x]


def fold(cls, d):
    op, inputs = unfold(windows.Unfold, d)
    return cls(op.axes), [d.floats(op(*inputs).shape)]


def convolving(cls, d):
    axes, groups, outputs, inputs = sliding(d), d.pick(1, 2), d.pick(2, 1), d.pick(1, 2)
    x = d.floats((groups * inputs, *(axis.length for axis in axes), d.pick(2, 1, 0)))
    weight = d.floats((groups * outputs, inputs, *(axis.taps for axis in axes)))
    return cls(axes, groups), [x, weight, d.pick(d.floats((len(weight),)), None)]


def two_sets_of_rows(cls, d):
    batch, width = d.shape(0, 1), d.size(1)
    return cls(), [d.floats((*d.narrowed(batch), d.size(), width)) for _ in range(2)]


STRATEGIES = dict.fromkeys(differentiable(), lambda cls, d: cls.example(d)) | {
    shape.Reshape: reshape,
    shape.Permute: permute,
    shape.Expand: expand,
    shape.Cat: cat,
    indexing.Index: index,
    indexing.Scatter: scatter,
    indexing.Put: put,
    products.Dot: lambda cls, d: (cls(), [x := d.floats(d.shape(1, 1)), d.floats(x.shape)]),
    products.Matvec: lambda cls, d: (cls(), [a := d.floats(d.shape(2, 2)), d.floats(a.shape[1:])]),
    decompositions.Eig: eigenproblem,
    windows.Unfold: unfold,
    windows.Fold: fold,
    windows.MaxTap: lambda cls, d: (cls(), [d.floats((d.size(), d.size(1), *d.shape(0, 1)))]),
    convolution.FastConvolution: convolving,
    distances.FastDistances: two_sets_of_rows,
    linear.FastLinear: affine,
    gelu.FastGelu: lambda cls, d: (cls(d.pick("none", "tanh")), [d.floats()]),
    layer_norm.FastLayerNorm: normalisation,
    batch_norm.FastBatchNorm: batch_normalisation,
    cross_entropy.FastCrossEntropy: classification,
    attention.FastAttention: attending,
    recurrent.FastRNN: lambda cls, d: sequence(cls(d.pick("tanh", "relu")), d, gates=1),
    recurrent.FastLSTM: lambda cls, d: sequence(cls(), d, gates=4, states=2),
    recurrent.FastGRU: lambda cls, d: sequence(cls(), d, gates=3),
}
