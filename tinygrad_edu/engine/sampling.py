"""Random tensors, and filling a tensor at random."""

import json
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ..ops.axes import Shape, integers
from ..ops.comparisons import Require
from ..ops.copies import cast
from ..ops.dtypes import Array, float64, get_default_dtype, int64
from ..ops.op import Operand
from ..ops.random import Draw, Generator, generator, standard_normal, uniform, whole_numbers
from ..ops.scalars import plain_number
from .creation import Options, dtype_in, leaf, like, tensor
from .methods import method
from .tensor import Tensor

__all__ = [
    "bernoulli", "get_rng_state", "normal", "rand", "rand_like", "randint", "randint_like", "randn",
    "randn_like", "randperm", "set_rng_state",
]  # fmt: skip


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
    """Draws from the standard normal distribution."""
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
    draws = whole_numbers(integers([size]), low, high, generator)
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
    """Normal draws, of the given size or else one for each mean and std. No gradient flows back."""
    Require("normal: std cannot be negative")(std >= 0)
    shape = np.broadcast_shapes(np.shape(mean), np.shape(std)) if size is None else size
    dtype = next((x.dtype for x in (mean, std) if isinstance(x, Tensor)), get_default_dtype())
    draws = mean + std * randn(shape, generator=generator, dtype=float64)
    return leaf(cast(draws.detach(), dtype_in(options, dtype)), options)


@method
def normal_(
    self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    mean, std = plain_number(mean, "normal_: mean"), plain_number(std, "normal_: std")
    return self.copy_(Draw(lambda s, size: s.normal(mean, std, size), self.shape, generator)())


@method
def uniform_(
    self: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform draws between a and b."""
    a, b = plain_number(a, "uniform_: a"), plain_number(b, "uniform_: b")
    return self.copy_(Draw(lambda s, size: s.uniform(a, b, size), self.shape, generator)())


@method
def exponential_(self: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with waiting times, whose mean is 1 / lambd."""
    lambd = plain_number(lambd, "exponential_: lambd")
    return self.copy_(Draw(lambda s, size: s.exponential(1 / lambd, size), self.shape, generator)())


@method
def random_(
    self: Tensor, low: int, high: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform integers in [low, high), or given one number in [0, that)."""
    return self.copy_(whole_numbers(self.shape, low, high, generator))


@method
def bernoulli_(self: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with 1 with probability p, and else with 0."""
    Require("bernoulli: a probability must be between 0 and 1")((p >= 0) & (p <= 1))
    return self.copy_(uniform(self.shape, own=generator) < p)


@method
def bernoulli(self: Tensor, *, generator: Generator | None = None) -> Operand:
    """1 with the probability that each element gives, and else 0."""
    return self.new_zeros(self.shape).bernoulli_(self, generator=generator)


def get_rng_state() -> Tensor:
    """Where the random stream stands, as bytes in a tensor that `save` can write."""
    return tensor(np.frombuffer(json.dumps(generator().bit_generator.state).encode(), np.uint8))


def set_rng_state(new_state: Tensor) -> None:
    """Put the random stream back to where `get_rng_state` found it."""
    try:
        generator().bit_generator.state = json.loads(new_state.numpy().tobytes())
    except (AttributeError, ValueError, TypeError, KeyError):
        raise ValueError("set_rng_state: expected a tensor that get_rng_state returned") from None
