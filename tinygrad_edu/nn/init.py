"""Weight initialisation. Each function fills a tensor in place and returns it.

Nothing is recorded in the graph. A weight has shape (out, in, ...). Its fan-in is how many inputs
feed one output, and its fan-out how many outputs one input feeds.
"""

import math

import numpy as np

from ..engine.errors import ShapeError
from ..engine.mode import mode
from ..engine.tensor import Tensor
from ..ops.random import Generator
from ..ops.random import generator as stream

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ["linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = {"sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor with samples from the uniform distribution between a and b."""
    if mode.initialising:
        tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor with samples from a normal distribution."""
    if mode.initialising:
        tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill the tensor with samples from a normal distribution, truncated to [a, b].

    a and b are values, and not multiples of `std`.
    """
    mass = (math.erf((b - mean) / std / 2**0.5) - math.erf((a - mean) / std / 2**0.5)) / 2
    if not mass >= 0.001:
        raise ValueError(f"trunc_normal_: under 0.1% of N({mean}, {std}²) lies in [{a}, {b}]")
    values, rejected = np.empty(tensor.numel()), np.arange(tensor.numel())
    while rejected.size:
        values[rejected] = draws = stream(generator).normal(mean, std, rejected.size)
        rejected = rejected[(draws < a) | (draws > b)]
    tensor.detach().copy_(values.reshape(tensor.shape))
    return tensor


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill the tensor with `val`."""
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill the tensor with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill the tensor with ones."""
    return constant_(tensor, 1)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor by which to scale the weights, because an activation shrinks its input.

    `param` is the negative slope of a leaky ReLU.
    """
    slope = 0.01 if param is None else param
    gains = {**_GAINS, "leaky_relu": math.sqrt(2 / (1 + slope**2)), **dict.fromkeys(_LINEAR, 1)}
    if nonlinearity not in gains:
        raise ValueError(f"no gain is known for {nonlinearity!r}: expected one of {list(gains)}")
    return gains[nonlinearity]


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor with uniform samples of variance gain² · 2 / (fan-in + fan-out).

    This is a compromise between keeping the variance of the activations and of the gradients.
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with normal samples of variance gain² · 2 / (fan-in + fan-out)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill the tensor with uniform samples of variance gain² / fan.

    The mode "fan_in" keeps the variance of the activations, and "fan_out" that of the gradients.
    """
    return _uniform_with_std(tensor, _kaiming_std(tensor, mode, nonlinearity, a), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill the tensor with normal samples of variance gain² / fan.

    `a` is the slope of a leaky ReLU.
    """
    return normal_(tensor, 0, _kaiming_std(tensor, mode, nonlinearity, a), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with a random orthogonal matrix, times `gain`.

    Its rows or its columns are orthonormal, whichever are fewer.
    """
    columns, rows = _fans(tensor)["fan_in"], len(tensor)
    q, r = np.linalg.qr(stream(generator).standard_normal((max(rows, columns), min(rows, columns))))
    q *= gain * np.sign(np.diag(r))  # QR favours some signs, and this makes all equally likely
    tensor.detach().copy_((q.T if rows < columns else q).reshape(tensor.shape))
    return tensor


def _fans(tensor: Tensor) -> dict[str, int]:
    if tensor.ndim < 2:
        raise ShapeError(f"this initialisation needs 2 or more axes, but got shape {tensor.shape}")
    outputs, inputs, *window = tensor.shape
    return {"fan_in": inputs * math.prod(window), "fan_out": outputs * math.prod(window)}


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_fans(tensor).values()), 1))


def _kaiming_std(tensor: Tensor, mode: str, nonlinearity: str, a: float) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', but got {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_fans(tensor)[mode], 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)
