"""`gradcheck`: hold the gradients of a function to finite differences.

A second derivative is the gradient of the gradient, so one comparison serves every order.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..autograd.functional import grad
from ..autograd.graph import GraphError
from ..autograd.mode import enable_grad
from ..autograd.tensor import Tensor, as_tensor
from ..ops.dtypes import Array, float64
from .differences import measured_slopes

Function = Callable[..., list[Tensor]]  # from float64 tensors to float64 tensors
Point = dict[str, Array]  # a function's inputs, under the names that messages give them


class Inconclusive(AssertionError):
    """These inputs cannot show whether the gradient is right."""


def gradcheck(f: Callable[..., Any], inputs: Any, *, order: int = 2) -> bool:
    """Check the gradients of `f(*inputs)`. Return True, or raise an AssertionError that says where.

    Args:
        f: returns a Tensor or several. It must be smooth at `inputs`, and not random.
        inputs: one input, or a list or tuple of them. Each float Tensor, array or number is
            checked, on a float64 copy. Integers, booleans and the rest reach `f` as they are.
        order: 2 checks first and second derivatives; 1 is for a rule that has no second.
    """
    if order < 1:
        raise ValueError(f"gradcheck: order must be 1 or more, but got {order}")
    function, point = _in_float64(f, list(inputs) if isinstance(inputs, list | tuple) else [inputs])
    random = np.random.default_rng(0)
    with enable_grad(), np.errstate(all="ignore"):
        _require_something_to_check(function, point)
        upstream = _draw_upstream(function, point, random)
        _compare(function, point, upstream, "the gradient")
        for level in range(2, order + 1):
            _compare_recorded(function, point, upstream)
            function = _gradient_of(function, len(point))
            point |= {f"order {level - 1}'s upstream {i}": u for i, u in enumerate(upstream)}
            upstream = _draw_upstream(function, point, random)
            _compare(function, point, upstream, f"the derivative of order {level}")
    return True


def _in_float64(f: Callable[..., Any], inputs: list[Any]) -> tuple[Function, Point]:
    """`f` as a function from its float inputs to its float outputs, and those inputs."""
    arrays = [x.numpy() if isinstance(x, Tensor) else np.asarray(x) for x in inputs]
    floats = [i for i, array in enumerate(arrays) if array.dtype.kind == "f"]

    def function(*tensors: Tensor) -> list[Tensor]:
        given = dict(zip(floats, tensors))
        return _float_outputs(f(*(given.get(i, x) for i, x in enumerate(inputs))))

    return function, {f"input {i}": arrays[i].astype(float64) for i in floats}


def _float_outputs(result: Any) -> list[Tensor]:
    if isinstance(result, list | tuple):
        return [output for part in result for output in _float_outputs(part)]
    output = as_tensor(result)  # a bare array counts too: it has left the graph, which is a fault
    if output.dtype.kind == "f" and output.dtype != float64:
        raise Inconclusive(
            f"gradcheck: f returned {output.dtype}, which is too coarse for finite differences: "
            "keep the float64 of its inputs"
        )
    return [output] if output.dtype.kind == "f" else []


def _leaves(point: Point) -> list[Tensor]:
    return [as_tensor(x.copy()).requires_grad_() for x in point.values()]


def _values(function: Function, point: Point) -> list[Array]:
    return [output.numpy() for output in function(*_leaves(point))]


def _require_something_to_check(function: Function, point: Point) -> None:
    if not any(np.isfinite(x).any() for x in point.values()):
        raise Inconclusive("gradcheck: no input holds a finite float: write 2.0 for 2")
    leaves = _leaves(point)
    outputs, again = function(*leaves), _values(function, point)
    totals = [output.sum() for output in outputs if output.requires_grad]
    if any(np.isnan(values).any() for values in again):
        problem = "f gives NaN at these inputs: choose some inside its domain"
    elif not any(np.isfinite(values).any() for values in again):
        problem = "no output holds a finite float: return one or more Tensors"
    elif not all(np.array_equal(a.numpy(), b) for a, b in zip(outputs, again)):
        problem = "f gave two results for the same inputs: call manual_seed inside it"
    elif not totals or all(g is None for g in grad(totals, leaves, allow_unused=True)):
        problem = "no gradient reaches the inputs: f ignores them, or leaves the graph on the way"
    else:
        return
    raise Inconclusive(f"gradcheck: {problem}")


def _draw_upstream(function: Function, point: Point, random: "np.random.Generator") -> list[Array]:
    """A gradient for each output: far from 0 and ±1, which hide faults, but 0 for a masked -∞."""
    return [
        np.where(
            np.isfinite(y), random.uniform(1.5, 3, y.shape) * random.choice([-1, 1], y.shape), 0
        )
        for y in _values(function, point)
    ]


def _gradients(
    function: Function, leaves: Sequence[Tensor], upstream: Sequence[Any], record: bool = False
) -> list[Tensor]:
    """What the backward pass gives each leaf: zeros, if it does not reach it."""
    pairs = [(y, u) for y, u in zip(function(*leaves), upstream) if y.requires_grad]
    found: Sequence[Tensor | None] = [None] * len(leaves)
    if pairs:
        outputs, seeds = zip(*pairs)
        found = grad(outputs, leaves, seeds, create_graph=record, allow_unused=True)
    return [as_tensor(np.zeros(x.shape)) if g is None else g for x, g in zip(leaves, found)]


def _gradient_of(function: Function, count: int) -> Function:
    """The backward pass as a function in its own right: of the inputs, then the upstream."""
    return lambda *given: _gradients(function, given[:count], given[count:], record=True)


def _compare(function: Function, point: Point, upstream: list[Array], what: str) -> None:
    for (name, x), ours in zip(point.items(), _gradients(function, _leaves(point), upstream)):

        def nudged(moved: Array, name: str = name) -> list[Array]:
            return _values(function, point | {name: moved})

        for element in _elements(np.isfinite(x)):
            value, slopes = ours.numpy()[element], []
            for slope, tolerance in measured_slopes(nudged, x, element, upstream):
                if abs(value - slope) <= tolerance:
                    break
                slopes.append(slope)
            else:
                where = f"{name}, element {element} = {x[element]:.8g}"
                if not slopes:
                    raise Inconclusive(
                        f"gradcheck: {what} cannot be measured at {where}: nearby, f is not "
                        "finite, or so large that rounding hides its slope"
                    )
                raise AssertionError(
                    f"gradcheck: {what} is wrong for {where}: ours is {value:.8g}, but the "
                    f"numerical one is {slopes[0]:.8g}. If f has a kink there, move the input."
                )


def _compare_recorded(function: Function, point: Point, upstream: list[Array]) -> None:
    """Higher orders differentiate the recorded pass, so it must equal the one just checked."""
    plain = _gradients(function, _leaves(point), upstream)
    try:
        recorded = _gradients(function, _leaves(point), upstream, record=True)
    except GraphError as error:
        raise AssertionError(
            f"gradcheck: the gradient is right but first-order only, which order=1 allows: {error}"
        ) from error
    for name, ours, checked in zip(point, map(Tensor.numpy, recorded), map(Tensor.numpy, plain)):
        tolerance = 1e-9 * np.abs(np.nan_to_num(checked)).max(initial=1)
        for element in _elements(~np.isclose(ours, checked, 0, tolerance, equal_nan=True)):
            raise AssertionError(
                f"gradcheck: with create_graph=True the gradient is wrong for {name}, element "
                f"{element}: ours is {ours[element]:.8g}, but without it {checked[element]:.8g}"
            )


def _elements(mask: Array) -> list[tuple[int, ...]]:
    return [tuple(at) for at in np.argwhere(mask).tolist()]
