"""The math, by family. It knows NumPy and nothing of Tensor.

An op called on arrays computes; called on a Tensor, it hands itself over to be recorded.
"""

from .activations import relu, sigmoid, silu, softplus, tanh
from .arithmetic import abs, add, clone, mul, neg, pow, sign, sub
from .comparisons import (
    eq,
    ge,
    gt,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    ne,
)
from .elementwise import cos, erf, exp, log, log1p, rsqrt, sin, sqrt
from .fused.attention import scaled_dot_product_attention
from .fused.gelu import gelu
from .fused.layer_norm import layer_norm
from .fused.linear import linear
from .indexing import embedding, gather, one_hot
from .linalg import einsum, matmul
from .losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss, nll_loss
from .masking import clamp, masked_fill, maximum, minimum, tril, triu, where
from .more.rounding import div
from .probabilities import log_softmax, logsumexp, softmax
from .random import dropout, multinomial
from .reductions import all, amax, amin, any, cumsum, mean, norm, prod, std, sum, var
from .selection import argmax, argmin, max, min, topk
from .shape import (
    cat,
    expand,
    flatten,
    flip,
    movedim,
    permute,
    reshape,
    squeeze,
    stack,
    transpose,
    unsqueeze,
    view,
)
from .slicing import chunk, pad, split, unbind

__all__ = [
    "abs",
    "add",
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "binary_cross_entropy_with_logits",
    "cat",
    "chunk",
    "clamp",
    "clone",
    "cos",
    "cross_entropy",
    "cumsum",
    "div",
    "dropout",
    "einsum",
    "embedding",
    "eq",
    "erf",
    "exp",
    "expand",
    "flatten",
    "flip",
    "gather",
    "ge",
    "gelu",
    "gt",
    "isfinite",
    "isinf",
    "isnan",
    "layer_norm",
    "le",
    "linear",
    "log",
    "log1p",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "lt",
    "masked_fill",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "movedim",
    "mse_loss",
    "mul",
    "multinomial",
    "ne",
    "neg",
    "nll_loss",
    "norm",
    "one_hot",
    "pad",
    "permute",
    "pow",
    "prod",
    "relu",
    "reshape",
    "rsqrt",
    "scaled_dot_product_attention",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "softmax",
    "softplus",
    "split",
    "sqrt",
    "squeeze",
    "stack",
    "std",
    "sub",
    "sum",
    "tanh",
    "topk",
    "transpose",
    "tril",
    "triu",
    "unbind",
    "unsqueeze",
    "var",
    "view",
    "where",
]
