"""Base classes for families of ops. Each supplies methods that all its members share.

`tangent` is the op's forward-mode derivative, and `example` draws test inputs for `check_op`.

`batch(size, batched, *inputs)` runs the op on `size` examples at once, for `vmap`. The inputs that
are `batched` have the examples along a new first axis, and so must the output. If an op has no
`batch`, or it returns NotImplemented, `vmap` uses a built-in op's `reference`, or else a loop.
"""

import copy
import functools
import inspect
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .arrays import Array
from .op import Op, Operand, dispatch
from .traits import as_gradients, as_tuple, map_outputs

Example = tuple[Op, list[Any]]  # an op with its settings, and inputs for it
Flags = Sequence[bool]


def arity(op: Op) -> int:
    """The number of inputs that the op takes."""
    return getattr(op.forward, "nin", None) or len(inspect.signature(op.forward).parameters)


def with_settings(op: Op, **settings: Any) -> Any:
    """A copy of the op with other settings."""
    other = copy.copy(op)
    vars(other).update(settings)
    return other


def align_batch(x: Operand, rank: int) -> Operand:
    """Give each example `rank` axes by inserting 1s, so that broadcasting skips the batch axis."""
    missing = rank + 1 - x.ndim
    return x.reshape((len(x), *[1] * missing, *x.shape[1:])) if missing else x


def as_batch(x: Operand, is_batched: bool, size: int) -> Operand:
    """Return x as a batch. If it is not batched, it is repeated for every example."""
    return x if is_batched or x is None else np.broadcast_to(x, (size, *x.shape))


class Broadcasting(Op):
    """An op whose inputs broadcast along their leading axes. A batch is one more such axis."""

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Any:
        """The op for `size` examples, which lie along the first axis of the `batched` inputs."""
        rank = max(x.ndim - b for x, b in zip(inputs, batched) if x is not None)
        return dispatch(self, [align_batch(x, rank) if b else x for x, b in zip(inputs, batched)])


class Elementwise(Broadcasting):
    """An op in which each output element depends only on the input elements at its position.

    Attributes:
        domain: the range from which tests draw its inputs, if some floats are not valid.

    Integers become float32, unless a subclass sets `promotes`.
    """

    promotes = "to_float"
    domain: ClassVar[tuple[float, float] | None] = None

    def tangent(self, tangents: Any, out: Array, *inputs: Array) -> Any:
        """The Jacobian is diagonal and so symmetric: `backward` also gives the tangent."""
        parts = []
        for position, t in enumerate(as_tuple(tangents)):
            if t is not None:
                part = as_gradients(self.backward(t, out, *inputs))[position]
                parts.append(part() if callable(part) else part)
        return functools.reduce(operator.add, parts)

    @classmethod
    def example(cls, draw: Any) -> Example:
        """An op and inputs for `check_op`, from a `Draw`."""
        inputs = draw.broadcasting(arity(cls()))
        return cls(), [draw.between(*cls.domain, x.shape) if cls.domain else x for x in inputs]


def product_rule(op: Op, tangents: Any, out: Array, *inputs: Array) -> Any:
    """The tangent of an op that is linear in each input: it is applied to one tangent at a time."""
    varying = [i for i, t in enumerate(as_tuple(tangents)) if t is not None]
    if not set(varying) <= set(op.linear_in):
        return NotImplemented
    parts = (op(*inputs[:i], as_tuple(tangents)[i], *inputs[i + 1 :]) for i in varying)
    return functools.reduce(operator.add, parts)


class Matrix(Broadcasting):
    """An op on the last two axes of its inputs."""

    promotes, tangent = "all", product_rule

    @classmethod
    def example(cls, draw: Any) -> Example:
        return cls(), draw.matrices(batched=True)


class AlongAxes(Op):
    """An op that works along the axes `dims`, and treats the other axes as a batch."""

    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims

    def shifted(self) -> Self:
        """The same op, for an input with one more axis in front."""
        return with_settings(self, dims=tuple(dim + 1 for dim in self.dims))

    def batch(self, size: int, batched: Flags, x: Operand) -> Any:
        return dispatch(self.shifted(), [x])

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats()
        return cls(draw.dims(x)), [x]


class Reduction(AlongAxes):
    """An op that combines many elements into one. `keepdim` keeps their axes, with size 1."""

    needs_elements: ClassVar[bool] = False  # true of a maximum, and not of a sum

    def __init__(self, dims: tuple[int, ...], keepdim: bool) -> None:
        self.dims, self.keepdim = dims, keepdim

    def with_reduced_axes(self, reduced: Array, x: Array) -> Array:
        """Give `reduced` an axis of size 1 for each reduced axis, so that it broadcasts to x."""
        return reduced.reshape([1 if dim in self.dims else n for dim, n in enumerate(x.shape)])

    def tangent(self, tangent: Array, out: Array, x: Array) -> Any:
        """Each element of x affects one output element. `backward` gives that derivative."""
        (derivatives,) = as_gradients(self.backward(np.ones(out.shape, out.dtype), out, x))
        return np.sum(derivatives * tangent, self.dims, keepdims=self.keepdim)

    def apply_keepdim(self, kept: Array) -> Array:
        """Remove the reduced axes of size 1 from a result, unless `keepdim` is set."""
        return kept if self.keepdim else np.squeeze(kept, self.dims)

    @classmethod
    def example(cls, draw: Any) -> Example:
        x = draw.floats(draw.shape(least=int(cls.needs_elements)))
        return cls(draw.dims(x), draw.flag()), [x]


class LinearMap(Op):
    """An op that is linear in its float inputs. Its `backward` needs only their shapes."""

    _reads_floats = False

    def is_linear(self, varies: Flags) -> bool:
        return True

    def tangent(self, tangents: Any, out: Array, *inputs: Array) -> Any:
        """Apply the op itself to the tangents. The tangent of a constant float is 0."""

        def tangent_of(t: Array | None, x: Array) -> Array:
            if t is None and x.dtype.kind == "f":
                return np.broadcast_to(np.zeros((), x.dtype), x.shape)
            return x if t is None else t

        return self(*map(tangent_of, as_tuple(tangents), inputs))


class Discrete(Op):
    """A NumPy function that gives booleans or integers, such as `isin`: it has no gradient."""

    promotes = "all"

    def __init__(self, function: Any, **settings: Any) -> None:
        self.function, self.settings = function, settings

    @property
    def name(self) -> str:
        return self.function.__name__

    def forward(self, *inputs: Array) -> Any:
        return self.function(*inputs, **self.settings)


class Search(Discrete):
    """A discrete op whose output shape depends on the input values, such as `nonzero`."""

    def forward(self, *inputs: Array) -> Any:
        return map_outputs(lambda found: found.astype(np.int64), super().forward(*inputs))

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Any:
        raise shape_depends_on_values(self.name)


def shape_depends_on_values(what: str, transform: str = "vmap") -> RuntimeError:
    """The error for an op that cannot be batched or traced, because its output shape varies."""
    return RuntimeError(
        f"{transform}: the shape of {what} depends on the values, so it may not stay the same. "
        "Keep the shape, and choose with where(mask, x, 0)."
    )
