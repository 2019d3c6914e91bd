"""The library's own random stream, and the ops that draw from it."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from .axes import Shape
from .device import check_device
from .dtypes import Array, float64, int64
from .op import Discrete, Op, Operand, ShapeError


class Generator:
    """A random stream of its own, for a `generator=` argument."""

    def __init__(self, device: str = "cpu") -> None:
        check_device(device)
        self.manual_seed(0)  # as in PyTorch, every new one starts in the same place

    def manual_seed(self, seed: int) -> Self:
        """Restart this stream."""
        self.stream = np.random.default_rng(int(seed) % 2**64)
        return self


@functools.cache  # made on first use: np.random is slow to import
def _shared() -> Generator:
    return Generator().manual_seed(int.from_bytes(os.urandom(8)))


_private: ContextVar[Generator | None] = ContextVar("random stream", default=None)


def manual_seed(seed: int) -> None:
    """Restart the random stream, so that what follows repeats. NumPy's own is left alone."""
    (_private.get() or _shared()).manual_seed(seed)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Give the block a random stream of its own, which no other code or thread shares."""
    token = _private.set(Generator().manual_seed(seed))
    try:
        yield
    finally:
        _private.reset(token)


def generator(own: Generator | None = None) -> "np.random.Generator":
    """The stream behind every random tensor, initial weight and dropout mask; or else `own`'s."""
    return (own or _private.get() or _shared()).stream


_stream_of = generator  # for where an argument has taken that name


class Dropout(Op):
    """y = x · kept / (1 - p), which leaves the mean as it was. So is the gradient."""

    promotes = "to_float"
    unpromoted = (1,)

    def __init__(self, p: float) -> None:
        self.p = p

    def forward(self, x: Array, kept: Array) -> Array:
        out = x * kept
        out *= 1 / (1 - self.p) if self.p < 1 else 0
        return out

    def backward(self, grad: Array, out: Array, x: Array, kept: Array) -> Any:
        return self(grad, kept), None


def check_probability(p: float) -> float:
    """Return a dropout probability, or raise if it is none."""
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must be between 0 and 1, but got {p}")
    return p


def dropout_mask(shape: Shape, p: float) -> Array:
    """Booleans that are False with probability p, rounded to a multiple of 1/65536."""
    # One 64-bit draw makes four 16-bit numbers: six times faster than a float for each.
    count = math.prod(shape)
    draws = generator().bit_generator.random_raw(-(-count // 4)).view(np.uint16)
    return (draws[:count] >= round(check_probability(p) * 65536)).reshape(shape)


def dropout(input: Operand, p: float = 0.5, training: bool = True) -> Operand:
    """While training, zero each element with probability p and scale the rest by 1 / (1 - p)."""
    if check_probability(p) == 0 or not training:
        return input
    return Dropout(p)(input, dropout_mask(input.shape, p))


def multinomial(
    input: Operand,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Operand:
    """Draw indices from each row of weights, which need not sum to 1."""
    if input.ndim not in (1, 2) or num_samples < 1:
        raise ShapeError(
            "multinomial: expected a vector or a matrix of weights and at least 1 sample, "
            f"but got shape {input.shape} and {num_samples}"
        )

    stream = _stream_of(generator)

    def multinomial(weights: Array) -> Array:
        rows = np.atleast_2d(weights).astype(float64)
        if not np.all(np.isfinite(rows) & (rows >= 0)):
            raise ValueError("multinomial: weights must be finite and not negative")
        needed = 1 if replacement else num_samples
        if np.any(np.count_nonzero(rows, axis=1) < needed):
            raise ValueError(f"multinomial: each row needs at least {needed} weights above 0")
        draws = [stream.choice(len(row), num_samples, replacement, row / row.sum()) for row in rows]
        return np.array(draws, int64).reshape(*weights.shape[:-1], num_samples)

    return Discrete(multinomial)(input)
