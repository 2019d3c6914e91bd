"""The activations, as functions with an `inplace` option and as modules."""

import math

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..engine.arguments import plain_number
from ..engine.copies import cast, keep
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..engine.writes import maybe_in_place
from ..ops.creation import full
from ..ops.fused.declare import fused
from ..ops.fused.gelu import FastGelu
from ..ops.masking import Clip, can_clip
from . import checks
from .module import Module
from .parameter import Parameter
from .wrapper import Wrapper


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0), with gradient 0 at 0."""
    return maybe_in_place(input, ops.relu(input), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x)."""
    return maybe_in_place(input, ops.silu(input), inplace)


def leaky_relu(
    input: Tensor, negative_slope: float | Tensor = 0.01, inplace: bool = False
) -> Tensor:
    """x above 0, and negative_slope · x elsewhere. At 0 the gradient is negative_slope."""
    positive = input > 0
    if type(negative_slope) is float and 0 < negative_slope < 1 and input.dtype.kind == "f":
        slopes = ops.clamp(cast(positive, input.dtype), min=negative_slope)  # needs fewer passes
        return maybe_in_place(input, input * slopes, inplace)
    out = keep(input, positive) + keep(input, ~positive) * negative_slope
    return maybe_in_place(input, out, inplace)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learned slope: one for all channels, or one for each along dim 1."""
    if weight.shape not in ((), (1,), input.shape[1:2]):
        raise ShapeError(
            f"prelu: slopes of shape {weight.shape} for an input of shape {input.shape}: "
            "expected one, or one for each channel along dim 1"
        )
    along_channels = (-1, *[1] * (input.ndim - 2)) if input.ndim else ()
    return leaky_relu(input, weight.reshape(along_channels))


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x above 0, and alpha · (eˣ - 1) elsewhere."""
    positive = input > 0
    out = keep(input, positive) + np.expm1(keep(input, ~positive)) * alpha
    return maybe_in_place(input, out, inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """An `elu`, scaled so that inputs of mean 0 and variance 1 give outputs of the same."""
    return maybe_in_place(input, elu(input, 1.6732632423543772) * 1.0507009873554805, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · tanh(softplus(x))."""
    return maybe_in_place(input, input * ops.tanh(ops.softplus(input)), inplace)


def logsigmoid(input: Tensor) -> Tensor:
    """ln sigmoid(x), accurate even where the sigmoid is too small for a float."""
    return -ops.softplus(-input, threshold=np.inf)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x limited to [min_val, max_val]. Unlike `clamp`, it has gradient 0 exactly at a bound."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is above max_val {max_val}")
    if can_clip(input, min_val, max_val):
        return maybe_in_place(input, Clip(min_val, max_val, inclusive=False)(input), inplace)
    capped = ops.where(input >= max_val, max_val, input)
    return maybe_in_place(input, ops.where(input <= min_val, min_val, capped), inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x limited to [0, 6]."""
    return hardtanh(input, 0, 6, inplace)


class PReLU(Module):
    """`F.prelu`, with slopes that start at `init`."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters = num_parameters
        init = plain_number(init, "PReLU: init")
        self.weight = Parameter(full([num_parameters], float(init), device=device, dtype=dtype))

    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)

    def extra_repr(self) -> str:
        return f"num_parameters={self.num_parameters}"


@fused(FastGelu)
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    """x Φ(x), where Φ is the cumulative distribution function of the standard normal."""
    if approximate == "tanh":
        return x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh()) / 2
    return x * (1 + (x / math.sqrt(2)).erf()) / 2


class GELU(Module):
    """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, approximate=checks.gelu_form(self.approximate))

    def extra_repr(self) -> str:
        return self._show("approximate")


class ReLU(Wrapper, of=relu):
    """max(x, 0)."""


class Tanh(Wrapper, of=ops.tanh):
    """The hyperbolic tangent."""


class Sigmoid(Wrapper, of=ops.sigmoid):
    """1 / (1 + e⁻ˣ)."""


class SiLU(Wrapper, of=silu):
    """x · sigmoid(x)."""


class Softplus(Wrapper, of=ops.softplus):
    """ln(1 + exp(βx)) / β."""


class Softmax(Wrapper, of=ops.softmax):
    """Turns logits into probabilities that sum to 1 along `dim`."""


class LogSoftmax(Wrapper, of=ops.log_softmax):
    """ln softmax along `dim`."""


class LeakyReLU(Wrapper, of=leaky_relu):
    """`F.leaky_relu` as a layer."""


class ELU(Wrapper, of=elu):
    """`F.elu` as a layer."""


class SELU(Wrapper, of=selu):
    """`F.selu` as a layer."""


class Mish(Wrapper, of=mish):
    """`F.mish` as a layer."""


class LogSigmoid(Wrapper, of=logsigmoid):
    """`F.logsigmoid` as a layer."""


class Hardtanh(Wrapper, of=hardtanh):
    """`F.hardtanh` as a layer."""


class ReLU6(Wrapper, of=relu6):
    """`F.relu6` as a layer."""


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The gated linear unit a · sigmoid(b), where a and b are the two halves of the axis `dim`."""
    if input.ndim == 0 or input.size(dim) % 2:
        raise ShapeError(f"glu: dim {dim} must have an even size, but got shape {input.shape}")
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()
