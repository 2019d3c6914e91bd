"""Layers and losses as plain functions: `from tinygrad_edu.nn import functional as F`.

Most are the op of the same name. The four that are written out here add an option to theirs.
"""

import numpy as np

from .. import ops
from ..autograd.in_place import maybe_in_place
from ..ops import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    gelu,
    layer_norm,
    linear,
    log_softmax,
    mse_loss,
    nll_loss,
    one_hot,
    pad,
    scaled_dot_product_attention,
    sigmoid,
    softmax,
    softplus,
    tanh,
)
from ..ops.op import Operand
from .more.activations import (
    dropout2d,
    elu,
    hardtanh,
    leaky_relu,
    logsigmoid,
    mish,
    prelu,
    relu6,
    selu,
)
from .more.convolution import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from .more.losses import binary_cross_entropy, huber_loss, kl_div, l1_loss, smooth_l1_loss
from .more.norms import (
    batch_norm,
    cosine_similarity,
    group_norm,
    instance_norm,
    normalize,
    rms_norm,
)
from .more.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from .more.resizing import interpolate

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "conv_transpose1d",
    "conv_transpose2d",
    "cosine_similarity",
    "cross_entropy",
    "dropout",
    "dropout2d",
    "elu",
    "embedding",
    "gelu",
    "group_norm",
    "hardtanh",
    "huber_loss",
    "instance_norm",
    "interpolate",
    "kl_div",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "max_pool1d",
    "max_pool2d",
    "mish",
    "mse_loss",
    "nll_loss",
    "normalize",
    "one_hot",
    "pad",
    "prelu",
    "relu",
    "relu6",
    "rms_norm",
    "scaled_dot_product_attention",
    "selu",
    "sigmoid",
    "silu",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "tanh",
]


def relu(input: Operand, inplace: bool = False) -> Operand:
    """max(x, 0), with gradient 0 at 0."""
    return maybe_in_place(input, ops.relu(input), inplace)


def silu(input: Operand, inplace: bool = False) -> Operand:
    """x · sigmoid(x)."""
    return maybe_in_place(input, ops.silu(input), inplace)


def dropout(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Operand:
    """While training, zero each element with probability p and scale the rest by 1 / (1 - p)."""
    return maybe_in_place(input, ops.dropout(input, p, training), inplace)


def padding_row(padding_idx: int | None, count: int) -> int | None:
    """`padding_idx` counted from the front of a table of `count` rows."""
    if padding_idx is not None and not -count <= padding_idx < count:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {count} rows")
    return None if padding_idx is None else padding_idx % count


def embedding(input: Operand, weight: Operand, padding_idx: int | None = None) -> Operand:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    rows, padding = ops.embedding(input, weight), padding_row(padding_idx, len(weight))
    if padding is None or not getattr(rows, "requires_grad", False):
        return rows
    return ops.where(np.asarray(input)[..., None] == padding, rows.detach(), rows)
