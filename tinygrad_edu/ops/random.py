"""Random numbers: the library's own generator, and the tensors that are drawn from it."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self, Unpack

import numpy as np

from ..core import clock
from ..engine.arguments import check_device, integers, plain_number
from ..engine.arrays import Array, Shape
from ..engine.copies import cast
from ..engine.dtypes import DType, float64, get_default_dtype, int64
from ..engine.errors import ShapeError
from ..engine.families import Broadcasting
from ..engine.interpreter import open_transforms
from ..engine.mode import mode
from ..engine.op import Op, Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from .creation import Options, dtype_in, leaf, like, tensor
from .masking import Require

# The generator


class Generator:
    """A separate stream of random numbers. Pass it to a function as `generator=`."""

    def __init__(self, device: str = "cpu") -> None:
        check_device(device)
        self._created_at = next(clock)
        self.manual_seed(0)  # as in PyTorch, every new generator starts with the same seed

    def manual_seed(self, seed: int) -> Self:
        """Restart this stream."""
        self._note_use()
        self.stream = np.random.default_rng(int(seed) % 2**64)
        return self

    def _note_use(self) -> None:
        """A replay repeats the draws of `Draw`, but no other use of a generator from outside."""
        if mode.tracer and self._created_at < mode.tracer.time:
            mode.tracer.cannot_replay(
                "the function seeds, reads or sets a generator. Do that outside, or use seeded()."
            )


@functools.cache  # made on first use: np.random is slow to import
def _shared() -> Generator:
    return Generator().manual_seed(int.from_bytes(os.urandom(8)))


_private: ContextVar[Generator | None] = ContextVar("random stream", default=None)


def manual_seed(seed: int) -> None:
    """Seed the library's generator, so that the random numbers repeat. NumPy's is not affected.

    Example:

        >>> tg.manual_seed(0)
        >>> first = tg.rand(3)
        >>> tg.manual_seed(0)
        >>> tg.equal(first, tg.rand(3))
        True
    """
    current_generator().manual_seed(seed)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Give the block a random stream of its own, which no other code or thread shares."""
    token = _private.set(Generator().manual_seed(seed))
    try:
        yield
    finally:
        _private.reset(token)


def current_generator() -> Generator:
    """The generator that the library draws from: that of a `seeded` block, or the shared one."""
    return _private.get() or _shared()


def generator(own: Generator | None = None) -> "np.random.Generator":
    """The NumPy generator of `own`, or by default the one that the whole library draws from."""
    chosen = own or current_generator()
    chosen._note_use()
    return chosen.stream


# The ops that draw


class Draw(Op):
    """Random numbers of some shape: `sample(stream, shape)`.

    A transform finds its ops through their inputs, but this op has none. So it passes itself to
    the innermost transform that is running.
    """

    promotes, _is_pure = "none", False

    def __init__(self, sample: Callable[..., Any], shape: Shape, own: Generator | None) -> None:
        self.sample, self.shape, self.own = sample, shape, own

    def forward(self) -> Array:
        return self.sample(generator(self.own), self.shape)

    def __call__(self, *inputs: Operand) -> Operand:
        for transform in reversed(open_transforms()):
            if not transform.is_reverse:
                return transform.draw(self)
        return super().__call__()


def uniform(shape: Shape, dtype: DType = float64, own: Generator | None = None) -> Tensor:
    """Draws from [0, 1)."""
    return Draw(lambda stream, size: stream.random(size, dtype), shape, own)()


def standard_normal(shape: Shape, dtype: DType = float64, own: Generator | None = None) -> Tensor:
    """Draws from the standard normal distribution."""
    return Draw(lambda stream, size: stream.standard_normal(size, dtype), shape, own)()


def uniform_integers(shape: Shape, low: int, high: int | None, own: Generator | None) -> Tensor:
    """Uniform integers in [low, high), or without `high` in [0, low)."""
    return Draw(lambda stream, size: stream.integers(low, high, size), shape, own)()


class Multinomial(Broadcasting):
    """Draw indices from each row of weights. The second input holds uniform random numbers."""

    promotes = "none"

    def __init__(self, count: int, without_replacement: bool) -> None:
        self.count, self.without_replacement = count, without_replacement

    def forward(self, weights: Array, uniforms: Array) -> Array:
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("multinomial: weights must be finite and not negative")
        needed = self.count if self.without_replacement else 1
        if np.any(np.count_nonzero(weights, axis=-1) < needed):
            raise ValueError(f"multinomial: each row needs at least {needed} weights above 0")
        if self.without_replacement:
            # Each index waits for an exponential time with its weight as the rate. The
            # indices with the shortest times are drawn.
            return np.argsort(-np.log(uniforms) / weights, -1)[..., : self.count].astype(int64)
        edges = np.cumsum(weights, -1, float64)
        edges /= edges[..., -1:]
        find = functools.partial(np.searchsorted, side="right")
        return np.vectorize(find, [int64], signature="(n),(k)->(k)")(edges, uniforms)


@public()
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw indices from each row of weights, which need not sum to 1."""
    if input.ndim not in (1, 2) or num_samples < 1:
        raise ShapeError(
            "multinomial: expected a vector or a matrix of weights and at least 1 sample, "
            f"but got shape {input.shape} and {num_samples}"
        )

    without_replacement = num_samples > 1 and not replacement
    uniforms = uniform(
        input.shape if without_replacement else (*input.shape[:-1], num_samples), own=generator
    )
    return Multinomial(num_samples, without_replacement)(input, uniforms)


# Random tensors


def rand(
    *sizes: Any,
    size: Any = (),
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform draws from [0, 1)."""
    return leaf(uniform(integers(sizes or size), dtype_in(options), generator), options)


def randn(
    *sizes: Any,
    size: Any = (),
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draws from the standard normal distribution.

    Example:

        >>> tg.randn(2, 3).shape
        (2, 3)
    """
    return leaf(standard_normal(integers(sizes or size), dtype_in(options), generator), options)


def randint(
    low: int = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        high, size = None, high
    if not isinstance(size, Sequence):
        raise TypeError(f"randint: the size must be a tuple, but got {size}")
    draws = uniform_integers(integers([size]), low, high, generator)
    return leaf(cast(draws, dtype_in(options, int64)), options)


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`rand`, in the shape and dtype of `input`."""
    return rand(input.shape, **like(input, options))


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`randn`, in the shape and dtype of `input`."""
    return randn(input.shape, **like(input, options))


def randint_like(
    input: Tensor, low: int = 0, high: int | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randint`, in the shape and dtype of `input`."""
    return randint(low, high, input.shape, **like(input, options))


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The integers from 0 to n - 1, in a random order."""

    def sample(stream: "np.random.Generator", size: Shape) -> Array:
        return stream.permuted(np.broadcast_to(np.arange(n), size), axis=-1)

    return leaf(cast(Draw(sample, (n,), generator)(), dtype_in(options, int64)), options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draws from normal distributions. No gradient flows back to `mean` or `std`.

    Without `size`, there is one draw for each element of `mean` and `std`.

    Example:

        >>> tg.normal(5.0, 0.1, size=(1000,)).mean().round()
        tensor(5.)
    """
    Require("normal: std cannot be negative")(std >= 0)
    shape = np.broadcast_shapes(np.shape(mean), np.shape(std)) if size is None else size
    dtype = next((x.dtype for x in (mean, std) if isinstance(x, Tensor)), get_default_dtype())
    draws = mean + std * randn(shape, generator=generator, dtype=float64)
    return leaf(cast(draws.detach(), dtype_in(options, dtype)), options)


# Filling a tensor in place


@public(function=False)
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    mean, std = plain_number(mean, "normal_: mean"), plain_number(std, "normal_: std")
    return input.copy_(Draw(lambda s, size: s.normal(mean, std, size), input.shape, generator)())


@public(function=False)
def uniform_(
    input: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform draws between a and b."""
    a, b = plain_number(a, "uniform_: a"), plain_number(b, "uniform_: b")
    return input.copy_(Draw(lambda s, size: s.uniform(a, b, size), input.shape, generator)())


@public(function=False)
def exponential_(
    input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from the exponential distribution whose mean is 1 / lambd."""
    lambd = plain_number(lambd, "exponential_: lambd")
    return input.copy_(
        Draw(lambda s, size: s.exponential(1 / lambd, size), input.shape, generator)()
    )


@public(function=False)
def random_(
    input: Tensor, low: int, high: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform integers in [low, high). `random_(n)` draws from [0, n)."""
    return input.copy_(uniform_integers(input.shape, low, high, generator))


@public(function=False)
def bernoulli_(
    input: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Set each element to 1 with probability p, and otherwise to 0."""
    Require("bernoulli: a probability must be between 0 and 1")((p >= 0) & (p <= 1))
    return input.copy_(uniform(input.shape, own=generator) < p)


@public()
def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Draw 0 or 1 for each element of `input`, which is the probability of a 1."""
    return input.new_zeros(input.shape).bernoulli_(input, generator=generator)


# Saving and restoring the generator


def get_rng_state() -> Tensor:
    """The state of the library's generator, as bytes in a tensor that `save` can write."""
    return tensor(np.frombuffer(json.dumps(generator().bit_generator.state).encode(), np.uint8))


def set_rng_state(new_state: Tensor) -> None:
    """Restore the state of the generator that `get_rng_state` returned."""
    try:
        generator().bit_generator.state = json.loads(new_state.numpy().tobytes())
    except (AttributeError, ValueError, TypeError, KeyError):
        raise ValueError("set_rng_state: expected a tensor that get_rng_state returned") from None
