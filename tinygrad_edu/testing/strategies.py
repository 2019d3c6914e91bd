"""`Draw`: the shapes, values, indices and masks from which `check_op`'s examples are made."""

import inspect
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from ..engine.arrays import Array, Shape
from ..extras import import_extra

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Choice = TypeVar("Choice")
KeyItem = int | slice | Array | EllipsisType | None


class DrawFunction(Protocol):
    """Draws a value from a Hypothesis strategy, as `data.draw` does."""

    def __call__(self, strategy: "SearchStrategy[Choice]", /) -> Choice: ...


class Draw:
    """A strategy is a function that takes a `Draw` and returns a list of inputs.

    Shapes and settings are made from drawn integers, which shrink towards 0 when an example fails.
    The floats come from one drawn seed. Hypothesis's own floats would often be equal or 0, and
    many functions have no derivative there. In your own `@given`, use `Draw(data.draw)`.

    Sizes include 0 unless `least=1`. `check_op` makes a size long only if it comes from `size`,
    `shape`, `broadcasting` or `matrices`, or from leaving out a `shape`. For an op with a size
    limit, fix the size or draw it with `integer`. To draw from a Hypothesis strategy, call
    `draw(strategy)`.
    """

    def __init__(self, draw: DrawFunction) -> None:
        self._draw = draw
        self._random = np.random.default_rng(self.integer(0, 255))

    def __call__(self, strategy: "SearchStrategy[Choice]") -> Choice:
        """A value from any Hypothesis strategy."""
        return self._draw(strategy)

    def pick(self, *choices: Choice) -> Choice:
        """One of the choices. A failing example shrinks towards the first."""
        return choices[self.integer(0, len(choices) - 1)]

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, inclusive."""
        return self(import_extra("hypothesis.strategies", "testing").integers(low, high))

    def flag(self) -> bool:
        """False or True."""
        return self.pick(False, True)

    def size(self, least: int = 0) -> int:
        """The size of an axis: up to 3, and sometimes 0. `check_op` also makes it long."""
        return max(self.pick(2, 3, 1, 2, 3, 1, 2, 3, 0), least)

    def shape(self, min_rank: int = 0, max_rank: int = 3, least: int = 0) -> Shape:
        """A shape whose sizes are at least `least`."""
        if not 0 <= min_rank <= max_rank:
            raise ValueError(f"shape: no rank lies between {min_rank} and {max_rank}")
        ranks = [*range(max(min_rank, 1), max_rank + 1)] * 2 + [0] * (min_rank == 0)
        return tuple(self.size(least) for _ in range(self.pick(*ranks)))

    def narrowed(self, shape: Sequence[int]) -> Shape:
        """A shape that broadcasts to `shape`."""
        kept = shape[self.pick(0, *range(len(shape) + 1)) :]
        return tuple(self.pick(size, size, 1) for size in kept)

    def dim(self, x: Array) -> int:
        """An axis of x, counted from either end."""
        return self.integer(-max(x.ndim, 1), max(x.ndim, 1) - 1)

    def dims(self, x: Array) -> tuple[int, ...]:
        """Some axes of x: perhaps all, perhaps none."""
        return tuple(dim for dim in range(x.ndim) if not self.flag())

    def order(self, count: int) -> tuple[int, ...]:
        """The numbers below `count`, in any order."""
        left = list(range(count))
        return tuple(left.pop(self.integer(0, len(left) - 1)) for _ in range(count))

    def between(self, low: float, high: float, shape: Sequence[int] | None = None) -> Array:
        """Floats from a range, in either memory order. Without a shape, it draws one."""
        values = self._random.uniform(low, high, self.shape() if shape is None else shape)
        return np.array(values, order="C" if self._random.random() < 0.5 else "F")

    def positive(self, shape: Sequence[int] | None = None) -> Array:
        """Floats from 0.1 to 2."""
        return self.between(0.1, 2, shape)

    def floats(self, shape: Sequence[int] | None = None) -> Array:
        """Floats whose size is from 0.1 to 2. Half of them are negative."""
        return self.signed(self.positive(shape))

    def signed(self, x: Array) -> Array:
        """x with the sign flipped for half of its elements."""
        signs = self._random.permutation(x.size + x.size % 2)[: x.size] % 2 * 2 - 1
        return np.multiply(x, signs.reshape(x.shape), out=np.empty_like(x))

    def broadcasting(self, count: int) -> list[Array]:
        """Float arrays that broadcast against each other."""
        shape = self.shape()
        return [self.floats(self.narrowed(shape)) for _ in range(count)]

    def matrices(self, batched: bool = False) -> list[Array]:
        """Two matrices that can be multiplied, with batch axes that broadcast if `batched`."""
        batch = self.shape(0, 2) if batched else ()
        rows, inner, columns = self.size(), self.size(), self.size()
        return [
            self.floats((*self.narrowed(batch), *last))
            for last in [(rows, inner), (inner, columns)]
        ]

    def mask(self, shape: int | Sequence[int]) -> Array:
        """Booleans, of which about 60% are True."""
        return np.asarray(self._random.random(shape) < 0.6)

    def ids(self, shape: int | Sequence[int], size: int, low: int = 0) -> Array:
        """Indices from `low` to `size` - 1, which may repeat."""
        return np.asarray(self._random.integers(low, size, shape))

    def key(self, shape: Shape) -> tuple[KeyItem, ...]:
        """A NumPy index of any kind into an array of this shape. It may pick an element twice."""
        key: list[KeyItem] = []
        picks = self.shape(1, 2)
        for size in shape[: self.pick(len(shape), 1)]:
            kind = self.pick("array", "slice", "integer", "mask") if size else "slice"
            if kind == "slice":
                key += [self._slice(size), *[None] * self.flag()]
            elif kind == "integer":
                key.append(self.integer(-size, size - 1))
            elif kind == "array":
                key.append(self.ids(picks, size, -size))
            elif not any(isinstance(item, np.ndarray) for item in key):
                return (*key, self.mask(shape[sum(item is not None for item in key) :][:2]), ...)
            else:
                key.append(slice(None))
        return (*key, ...)

    def _slice(self, size: int) -> slice:
        start, stop = (self.pick(None, self.integer(-size, size)) for _ in range(2))
        return slice(start, stop, self.pick(None, 2, -1, 1, -2))


# These ranges are around 1, below 1, above 1, large and tiny. Most domains contain one of them.
MAGNITUDES = [(0.1, 2.0), (0.05, 0.95), (1.05, 4.0), (4.0, 30.0), (0.003, 0.05)]


def any_floats(op: Callable[..., object], draw: Draw) -> list[Array]:
    """The strategy for an op of which only the signature is known."""

    def kind() -> tuple[tuple[float, float], int]:
        return draw.pick(*MAGNITUDES), draw.pick(0, 1, 0, 1, -1)  # A sign of 0 means both.

    shape, usual, inputs = draw.shape(least=1), kind(), []
    for _ in range(draw.pick(*_arities(op))):
        (low, high), sign = kind() if draw.flag() else usual
        x = draw.between(low, high, draw.narrowed(shape) if draw.flag() else shape)
        inputs.append(np.asarray(x * sign) if sign else draw.signed(x))
    return inputs


def _arities(op: Callable[..., object]) -> list[int]:
    """How many inputs the op may take. A parameter that has a default gets no input."""
    owner = getattr(op, "__self__", None)  # The class, if `op` is an autograd.Function's `apply`.
    forward = getattr(owner if isinstance(owner, type) else op, "forward", op)
    parameters = [p for p in inspect.signature(forward).parameters.values() if p.name != "ctx"]
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    count = sum(p.default is p.empty for p in positional)
    takes_more = any(p.kind == p.VAR_POSITIONAL for p in parameters)
    return [count + 2, count + 1, count + 3] if takes_more else [count]
