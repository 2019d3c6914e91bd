"""The library's own random stream, and drawing from it."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from .axes import Shape
from .device import check_device
from .dtypes import Array, DType, float64, int64
from .errors import ShapeError
from .families import Broadcasting
from .mode import mode
from .op import Op, Operand
from .registry import public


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


class Draw(Op):
    """Random numbers of some shape: `sample(stream, shape)`.

    It has no input by which a level could follow it, so it goes to the innermost that is open.
    """

    promotes = "none"

    def __init__(self, sample: Callable[..., Any], shape: Shape, own: Generator | None) -> None:
        self.sample, self.shape, self.own = sample, shape, own

    def forward(self) -> Array:
        return self.sample(generator(self.own), self.shape)

    def __call__(self, *inputs: Operand) -> Operand:
        level = next((level for level in mode.levels[::-1] if not level.is_reverse), None)
        return level.draw(self) if level else super().__call__()


def uniform(shape: Shape, dtype: DType = float64, own: Generator | None = None) -> Operand:
    """Draws from [0, 1)."""
    return Draw(lambda stream, size: stream.random(size, dtype), shape, own)()


def standard_normal(shape: Shape, dtype: DType = float64, own: Generator | None = None) -> Operand:
    """Draws from the standard normal distribution."""
    return Draw(lambda stream, size: stream.standard_normal(size, dtype), shape, own)()


def whole_numbers(shape: Shape, low: int, high: int | None, own: Generator | None) -> Operand:
    """Uniform integers in [low, high), or without `high` in [0, low)."""
    return Draw(lambda stream, size: stream.integers(low, high, size), shape, own)()


class Pick(Broadcasting):
    """Draws indices from each row of weights, given uniform numbers to draw with."""

    promotes = "none"

    def __init__(self, count: int, in_a_race: bool) -> None:
        self.count, self.in_a_race = count, in_a_race

    def forward(self, weights: Array, chances: Array) -> Array:
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("multinomial: weights must be finite and not negative")
        needed = self.count if self.in_a_race else 1
        if np.any(np.count_nonzero(weights, axis=-1) < needed):
            raise ValueError(f"multinomial: each row needs at least {needed} weights above 0")
        if self.in_a_race:  # each waits a random time over its weight, and the first to come win
            return np.argsort(-np.log(chances) / weights, -1)[..., : self.count].astype(int64)
        edges = np.cumsum(weights, -1, float64)
        edges /= edges[..., -1:]
        find = functools.partial(np.searchsorted, side="right")
        return np.vectorize(find, [int64], signature="(n),(k)->(k)")(edges, chances)


@public()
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

    in_a_race = num_samples > 1 and not replacement
    chances = uniform(input.shape if in_a_race else (*input.shape[:-1], num_samples), own=generator)
    return Pick(num_samples, in_a_race)(input, chances)
