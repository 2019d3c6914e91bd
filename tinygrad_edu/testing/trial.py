"""`Trial`: a function at one point in float64, with a random upstream gradient."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ..engine import trees
from ..engine.arrays import Array
from ..engine.backward import nodes_between
from ..engine.dtypes import float64
from ..engine.graph import Node
from ..engine.op import Op
from ..engine.tensor import Tensor, as_tensor
from ..transforms.backward_pass import grad
from .close import array_of
from .weights import substitute, weights_of

Function = Callable[..., list[Tensor]]  # It takes and returns float64 tensors.
Size = TypeVar("Size", float, Array)
Point = dict[str, Array]  # A function's inputs, under the names that messages use for them.


class Tolerance(NamedTuple):
    """How far a correct gradient may be from a finite difference."""

    relative: float = 1e-5
    absolute: float = 1e-11

    def of(self, size: Size) -> Size:
        """The distance allowed from a number of this size."""
        return self.relative * abs(size) + self.absolute


DEFAULT = Tolerance()


class Inconclusive(AssertionError):
    """These inputs cannot show whether the gradient is right."""


@dataclass
class Trial:
    """A function, the point at which we check it, and the upstream gradient of each output.

    The second derivative is the gradient of the backward pass, so this class serves every order.
    """

    function: Function
    point: Point
    tolerance: Tolerance = DEFAULT
    weights: Collection[str] = ()  # The names in `point` of the weights that the function uses.
    previous: "Trial | None" = None  # The trial of which this is the backward pass.

    def __post_init__(self) -> None:
        self.order: int = self.previous.order + 1 if self.previous else 1
        self.outputs = self.values(self.point)
        random = np.random.default_rng([self.order, 0])
        self.upstream = [  # An output that is masked with -∞ gets 0.
            np.where(np.isfinite(y), far_from_zero(random, y.shape), 0) for y in self.outputs
        ]

    @classmethod
    def of(
        cls,
        f: Callable[..., object],
        inputs: Sequence[object],
        tolerance: Tolerance = DEFAULT,
        among: Sequence[object] | None = None,
    ) -> Self:
        """Make `f` a function of its float inputs and weights, or of the inputs in `among`."""
        arrays = {i: array_of(x) for i, x in enumerate(inputs) if is_float(x)}
        places = [i for i in arrays if among is None or among[i]]
        point = {f"input {i}": arrays[i].astype(float64) for i in places}
        buffers = [x for _, x in f.named_buffers()] if hasattr(f, "named_buffers") else []

        def call(tensors: Sequence[Tensor]) -> list[Tensor]:
            given = dict(zip(places, tensors))
            with substitute([x.clone() for x in buffers], buffers):  # A call may change them.
                return float_outputs(f(*(given.get(i, x) for i, x in enumerate(inputs))))

        weights = {}
        if among is None and not isinstance(f, Op):
            weights = weights_of(f, lambda: call(leaves(point)))
        point |= {name: weight.numpy().astype(float64) for name, weight in weights.items()}

        def function(*tensors: Tensor) -> list[Tensor]:
            with substitute(tensors[len(places) :], weights.values()):
                outputs = [y.clone() for y in call(tensors)] if weights else call(tensors)
            if tensors and tensors[0].dtype == float64 and any(y.dtype != float64 for y in outputs):
                raise Inconclusive(
                    "it returned float32, which is too coarse for finite differences: "
                    "keep the float64 of its inputs"
                )
            return outputs

        return cls(function, point, tolerance, weights)

    def next_order(self) -> "Trial":
        """Return the trial of the backward pass, a function of the inputs and the upstream."""
        count = len(self.point)

        def backward(*given: Tensor) -> list[Tensor]:
            inputs, upstream = given[:count], given[count:]
            return _backward(self.function(*inputs), inputs, upstream, record=True)

        upstream = {f"order {self.order}'s upstream {i}": u for i, u in enumerate(self.upstream)}
        return replace(self, function=backward, point=self.point | upstream, previous=self)

    def nodes(self) -> list[Node]:
        """The ops that one call records."""
        return nodes_behind(self.function(*leaves(self.point)))

    def values(self, point: Point) -> list[Array]:
        """The outputs at `point`."""
        return [output.numpy() for output in self.function(*leaves(point))]

    def terms(self, point: Point) -> Array:
        """The terms of Σ upstream · outputs. The backward pass gives the gradient of this sum."""
        try:
            pairs = zip(self.upstream, self.values(point))
            return np.concatenate([[], *(u[u != 0] * y[u != 0] for u, y in pairs)])
        except Exception:  # The point is outside the domain, or an output changed its shape.
            return np.array(np.nan)

    def gradients(
        self, point: Point | None = None, upstream: Sequence[Array] = (), record: bool = False
    ) -> Point:
        """The gradient of each input from the backward pass, at `self.point` by default."""
        inputs = leaves(point or self.point)
        found = _backward(self.function(*inputs), inputs, upstream or self.upstream, record)
        return {name: gradient.numpy() for name, gradient in zip(self.point, found)}

    def results(self, point: Point) -> Iterator[tuple[str, Array]]:
        """The outputs and then the gradients at `point`, each with its name."""
        outputs = self.function(*(inputs := leaves(point)))
        yield from ((f"output {i}", y.numpy()) for i, y in enumerate(outputs))
        for name, gradient in zip(point, _backward(outputs, inputs, self.upstream, record=False)):
            yield f"the gradient of {name}", gradient.numpy()


def _backward(
    outputs: list[Tensor],
    inputs: Sequence[Tensor],
    upstream: Sequence[Array | Tensor],
    record: bool,
) -> list[Tensor]:
    seeds = [u for y, u in zip(outputs, upstream) if y.requires_grad]
    if not seeds or not inputs:
        return [as_tensor(np.zeros(x.shape)) for x in inputs]
    outputs = [y for y in outputs if y.requires_grad]
    return list(grad(outputs, inputs, seeds, create_graph=record, materialize_grads=True))


def far_from_zero(random: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    """Random weights that avoid 0 and ±1, which would hide mistakes."""
    return np.asarray(random.uniform(1.5, 3, shape) * np.sign(random.random(shape) - 0.5))


def is_float(value: object) -> bool:
    """Whether this is a float, or a Tensor, an array or a nested list of floats."""
    if isinstance(value, list):
        numbers = all(type(item) in (int, float) for item in value)
        rows = all(isinstance(item, list) for item in value)
        return (numbers or rows) and any(map(is_float, value))
    return isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f"


def as_inputs(inputs: object) -> list[object]:
    """One input, or a list or tuple of them, as a list."""
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


def leaves(point: Point) -> list[Tensor]:
    """Copies that require a gradient."""
    return [as_tensor(x.copy("K")).requires_grad_() for x in point.values()]


def float_outputs(result: object) -> list[Tensor]:
    """The floats in what a function returned. This includes arrays, which have left the graph."""
    return [as_tensor(y) for y in trees.leaves(result) if is_float(y)]


def nodes_behind(outputs: Sequence[Tensor]) -> list[Node]:
    """The recorded ops that made these tensors, in the order in which they ran."""
    roots = [y.grad_fn for y in outputs if y.grad_fn]
    return [node for node in reversed(nodes_between(roots)) if node.op]


def as_function(f: Callable[..., object]) -> Callable[..., object]:
    """Return what to call: an instance of an op's class, or `apply` of an `autograd.Function`."""
    if hasattr(f, "setup_context") and hasattr(f, "apply"):
        return f.apply
    return f() if isinstance(f, type) else f
