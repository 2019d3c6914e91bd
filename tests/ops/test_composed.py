"""Functions that are composed from ops have no rule of their own, but can still lose a gradient."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import check_op


def call(function, inputs, *args, **kwargs):
    return lambda *given: function(*given, *args, **kwargs), inputs


def reducing(function, d, least=0, **settings):
    x = d.floats(d.shape(least=least))
    return call(function, [x], dim=d.dims(x), keepdim=d.flag(), **settings)


def along(function, d, *args):
    x = d.floats(d.shape(1, least=1))
    return call(function, [x], *args, dim=d.dim(x))


def prod(d):
    f, (x,) = reducing(tg.prod, d)
    return f, [np.where(d.mask(x.shape), x, 0)]  # zeros are the hard case, and no kink


def einsum(d):
    equation = d.pick(
        "bij,bjk->bik", "ij,kj", "ii->i", "iij->j", "i,j->ji", "ij,jk,k->i", "...i,...i", "ij,k->"
    )
    sizes = {label: d.size() for label in "bijk."}
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    return lambda *xs: tg.einsum(equation, *xs), [d.floats([sizes[c] for c in t]) for t in terms]


def matmul(d):
    inner = d.size()
    right = d.pick((inner,), (inner, d.size()), (1, inner, d.size()))
    return tg.matmul, [d.floats((*d.shape(0, 2), inner)), d.floats(right)]


def pad(d):
    x, mode = d.floats((2, 3)), d.pick("constant", "reflect", "replicate", "circular")
    least = 0 if mode == "circular" else -1
    return call(tg.pad, [x], [d.integer(least, 1) for _ in range(d.pick(2, 4))], mode)


def gather(d):
    x = d.floats(d.shape(1, least=1))
    dim = d.dim(x)
    return call(tg.gather, [x], dim, d.ids(x.shape, x.shape[dim]))


def assignment(d):
    def assign(x, values):
        x = x * x
        x[key] = values
        return x

    key = d.pick((0, ..., [1, 1]), (slice(None), -1), d.mask((2, 3)))
    return assign, [d.floats((2, 3, 2)), d.floats(())]


def reduction(d):
    return d.pick("mean", "sum", "none")


def class_loss(function, d, **settings):
    batch, classes, rest = d.size(), d.size(1), d.shape(0, 1)
    target = np.where(d.mask((batch, *rest)), d.ids((batch, *rest), classes), -100)
    inputs = [d.floats((batch, classes, *rest)), target, d.pick(None, d.positive((classes,)))]
    return call(function, inputs, reduction=reduction(d), **settings)


def pair(d):
    shape = d.shape(least=1)
    return [d.floats(shape), d.positive(shape)]


def binary_cross_entropy(d):
    def loss(x, target, weight, pos_weight):
        return tg.nn.functional.binary_cross_entropy_with_logits(
            x, target, weight, reduction=how, pos_weight=pos_weight
        )

    (x, target), how = pair(d), reduction(d)
    weights = [d.pick(None, d.positive(d.narrowed(x.shape))) for _ in range(2)]
    return loss, [np.where(d.mask(x.shape), x, 0), target, *weights]  # smooth at 0 too


COMPOSED = {
    "mean": lambda d: reducing(tg.mean, d, least=1),
    "prod": prod,
    "var": lambda d: reducing(tg.var, d, least=1, correction=d.pick(0, 0.5)),
    "std": lambda d: reducing(tg.std, d, least=1, correction=d.pick(0, 0.5)),
    "norm": lambda d: reducing(tg.norm, d, least=1, p=d.pick(2, 1, 3, 0.5, -1, np.inf, -np.inf)),
    "max": lambda d: along(tg.max, d),
    "min": lambda d: along(tg.min, d),
    "topk": lambda d: call(tg.topk, [d.floats((3, 3))], d.size(), d.pick(0, -1), d.flag()),
    "rsqrt": lambda d: (tg.rsqrt, [d.positive()]),
    "silu": lambda d: (tg.silu, [d.floats()]),
    "softplus": lambda d: call(tg.softplus, [d.floats()], d.pick(1, 2.5, -1), d.pick(20, 1)),
    "clamp": lambda d: (tg.clamp, d.broadcasting(3)),
    "masked_fill": lambda d: (tg.masked_fill, [x := d.floats(), d.mask(x.shape), d.floats(())]),
    "tril": lambda d: call(tg.tril, [d.floats(d.shape(2))], d.integer(-2, 2)),
    "triu": lambda d: call(tg.triu, [d.floats(d.shape(2))], d.integer(-2, 2)),
    "matmul": matmul,
    "einsum": einsum,
    "stack": lambda d: (lambda *xs: tg.stack(xs, -1), pair(d)),
    "split": lambda d: along(tg.split, d, d.size(1)),
    "chunk": lambda d: along(tg.chunk, d, d.size(1)),
    "unbind": lambda d: along(tg.unbind, d),
    "pad": pad,
    "gather": gather,
    "embedding": lambda d: (tg.embedding, [d.floats((3, d.size())), d.ids(d.shape(), 3)]),
    "assignment": assignment,
    "mse_loss": lambda d: call(tg.mse_loss, pair(d), reduction=reduction(d)),
    "binary_cross_entropy_with_logits": binary_cross_entropy,
    "nll_loss": lambda d: class_loss(tg.nll_loss, d),
    "cross_entropy": lambda d: class_loss(tg.cross_entropy, d, label_smoothing=d.pick(0, 0.2)),
    "cross_entropy_of_probabilities": lambda d: call(
        tg.cross_entropy, [d.floats((2, 3)), d.positive((2, 3))], reduction=reduction(d)
    ),
}


@pytest.mark.parametrize("name", COMPOSED)
def test_first_and_second_derivatives(name):
    assert check_op(getattr(tg, name, tg.Op), COMPOSED[name], examples=12).order == 2
