"""Layers and losses as plain functions: `from tinygrad_edu.nn import functional as F`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..engine.tensor import Tensor, as_tensor
from ..engine.writes import maybe_in_place
from ..lazy_names import import_lazily
from ..ops import (
    log_softmax,
    one_hot,
    pad,
    sigmoid,
    softmax,
    softplus,
    tanh,
)
from ..ops.fused.dropout import check_probability, dropout_mask
from . import activations, checks, layers
from .activations import (
    elu,
    glu,
    hardtanh,
    leaky_relu,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    silu,
)
from .channel_dropout import dropout2d
from .convolution import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from .gumbel import gumbel_softmax
from .losses import huber_loss
from .norms import batch_norm, cosine_similarity, group_norm, instance_norm, normalize, rms_norm
from .patches import unfold
from .pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from .resizing import interpolate

if TYPE_CHECKING:
    from ..porting.dot_product_attention import scaled_dot_product_attention
    from ..porting.losses import (
        binary_cross_entropy,
        binary_cross_entropy_with_logits,
        cross_entropy,
        kl_div,
        l1_loss,
        mse_loss,
        nll_loss,
        smooth_l1_loss,
    )
else:
    __getattr__ = partial(import_lazily, __name__)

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
    "glu",
    "group_norm",
    "gumbel_softmax",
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
    "unfold",
]  # fmt: skip


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input (..., in) @ weight (out, in)ᵀ + bias (out,)."""
    checks.linear_shapes(input, weight, bias)
    return layers.linear(input, weight, bias)


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The row of `weight` for each id in `input`. The row `padding_idx` gets no gradient."""
    ids = checks.embedding_ids(input, weight)
    if isinstance(ids, Tensor) and not isinstance(weight, Tensor):
        weight = as_tensor(weight)  # a NumPy array cannot be indexed by a batched or traced tensor
    return layers.embedding(ids, weight, checks.padding_row(padding_idx, len(weight)))


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last axes, of `normalized_shape`, mean 0 and variance 1; then scale and shift."""
    shape = checks.layer_norm_shape(input, normalized_shape, weight, bias)
    return layers.layer_norm(input, weight, bias, axis_count=len(shape), eps=eps)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""
    return activations.gelu(input, approximate=checks.gelu_form(approximate))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with probability p and scale the rest by 1 / (1 - p)."""
    if check_probability(p) == 0 or not training:
        return input
    return maybe_in_place(input, layers.dropout(input, dropout_mask(input.shape, p), p=p), inplace)
