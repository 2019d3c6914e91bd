"""A function at one point in float64, with a random upstream gradient: what the checks examine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..autograd import grad
from ..engine.tensor import Tensor, as_tensor
from ..ops.dtypes import Array, float64
from .differences import Finding, Slopes, far_from_zero

Function = Callable[..., list[Tensor]]  # from float64 tensors to float64 tensors
Point = dict[str, Array]  # a function's inputs, under the names that messages give them


class Inconclusive(AssertionError):
    """These inputs cannot show whether the gradient is right."""


class Trial:
    """The gradient of the gradient is the second derivative, so one class serves every order."""

    def __init__(self, function: Function, point: Point, order: int = 1) -> None:
        self.function, self.point, self.order = function, point, order
        self.outputs = self.values(point)
        random = np.random.default_rng([order, 0])
        self.upstream = [  # 0 for an output that is masked with -∞
            np.where(np.isfinite(y), far_from_zero(random, y.shape), 0) for y in self.outputs
        ]

    @classmethod
    def of(
        cls, f: Callable[..., Any], inputs: Sequence[Any], among: Sequence[Any] | None = None
    ) -> Self:
        """`f` as a function of its float inputs, or of those that are true in `among`."""
        arrays = {i: array_of(x) for i, x in enumerate(inputs) if is_float(x)}
        point = {i: x.astype(float64) for i, x in arrays.items() if among is None or among[i]}

        def function(*tensors: Tensor) -> list[Tensor]:
            given = dict(zip(point, tensors))
            outputs = float_outputs(f(*(given.get(i, x) for i, x in enumerate(inputs))))
            if point and any(y.dtype != float64 for y in outputs):
                raise Inconclusive(
                    "it returned float32, which is too coarse for finite differences: "
                    "keep the float64 of its inputs"
                )
            return outputs

        return cls(function, {f"input {i}": x for i, x in point.items()})

    def next_order(self) -> "Trial":
        """The backward pass as a function in its own right: of the inputs, then the upstream."""
        count = len(self.point)
        names = (f"order {self.order}'s upstream {i}" for i in range(len(self.upstream)))
        return Trial(
            lambda *given: self._backward(given[:count], given[count:], record=True),
            self.point | dict(zip(names, self.upstream)),
            self.order + 1,
        )

    def values(self, point: Point) -> list[Array]:
        """The outputs at `point`."""
        return [output.numpy() for output in self.function(*leaves(point))]

    def gradients(
        self,
        point: Point | None = None,
        upstream: Sequence[Array] | None = None,
        record: bool = False,
    ) -> Point:
        """What the backward pass gives each input: here, unless another place is named."""
        found = self._backward(leaves(point or self.point), upstream or self.upstream, record)
        return {name: gradient.numpy() for name, gradient in zip(self.point, found)}

    def _backward(
        self, inputs: Sequence[Tensor], upstream: Sequence[Any], record: bool
    ) -> list[Tensor]:
        pairs = [(y, u) for y, u in zip(self.function(*inputs), upstream) if y.requires_grad]
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if pairs and inputs:
            outputs, seeds = zip(*pairs)
            found = grad(outputs, inputs, seeds, create_graph=record, allow_unused=True)
        return [as_tensor(np.zeros(x.shape)) if g is None else g for x, g in zip(inputs, found)]

    def examine(self, name: str, gradient: Array, one_by_one: bool = False) -> Iterator[Finding]:
        """Hold `gradient` to the measured slopes along the input of that name."""
        x = self.point[name]
        wanted = np.isfinite(x)
        if not one_by_one and not all(np.isfinite(y).all() for y in self.outputs):
            wanted &= np.isfinite(gradient)  # beside a NaN or ∞, a right rule may give 0 · ∞
        slopes = Slopes(lambda moved: self.values(self.point | {name: moved}), x, self.upstream)
        return slopes.examine(gradient, np.flatnonzero(wanted), one_by_one)


def array_of(value: Any) -> Array:
    """The array in a Tensor, or anything else as an array."""
    return value.numpy() if isinstance(value, Tensor) else np.asarray(value)


def is_float(value: Any) -> bool:
    """Whether this is a float, or a Tensor, an array or a nested list of floats."""
    if isinstance(value, list):
        numbers = all(type(item) in (int, float) for item in value)
        rows = all(isinstance(item, list) for item in value)
        return (numbers or rows) and any(map(is_float, value))
    return isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f"


def as_inputs(inputs: Any) -> list[Any]:
    """One input, or a list or tuple of them, as a list."""
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


def leaves(point: Point) -> list[Tensor]:
    """Copies that require a gradient."""
    return [as_tensor(x.copy("K")).requires_grad_() for x in point.values()]


def float_outputs(result: Any) -> list[Tensor]:
    """The floats in what a function returned. A bare array counts: it has left the graph."""
    if isinstance(result, list | tuple | dict):
        parts = result.values() if isinstance(result, dict) else result
        return [output for part in parts for output in float_outputs(part)]
    return [as_tensor(result)] if is_float(result) else []
