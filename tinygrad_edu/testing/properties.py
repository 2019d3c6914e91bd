"""What must hold for an op on any inputs, besides the values of its derivatives."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.modes import no_grad, unfused
from ..ops.copies import Cast
from ..ops.dtypes import Array, DType, float32, float64
from ..ops.results import IndexedGrad, Saved, as_gradients, as_tuple
from ..transforms.passes import grad
from .differences import ROUNDING, far_from_zero
from .trial import Trial, array_of, float_outputs, is_float, leaves, nodes_behind


class Run:
    """One forward pass of a trial's function, on copies of its inputs in the given dtype."""

    def __init__(self, trial: Trial, dtype: DType) -> None:
        self.names = list(trial.point)
        self.inputs = leaves({name: x.astype(dtype) for name, x in trial.point.items()})
        self.outputs = trial.function(*self.inputs)
        self.nodes = nodes_behind(self.outputs)

    def results(self) -> dict[str, Array]:
        """The outputs, and the inputs' gradients."""
        found = {f"output {i}": y.numpy() for i, y in enumerate(self.outputs)}
        if outputs := [y for y in self.outputs if y.requires_grad]:
            seeds = [_upstream_for(y.numpy()) for y in outputs]
            grads = grad(outputs, self.inputs, seeds, retain_graph=True, materialize_grads=True)
            found |= {f"the gradient of {name}": g.numpy() for name, g in zip(self.names, grads)}
        return found


def check_conduct(trial: Trial, run: Run) -> set[str]:
    """Check `run`, a pass in float64, and one in float32. Return the stages that widen float32."""
    for node in run.nodes:
        _check_rule(node)
    narrow = Run(trial, float32)
    casts = any(isinstance(node.op, Cast) for node in narrow.nodes)  # which may widen on purpose
    for position, (y, wide) in enumerate(zip(narrow.outputs, run.outputs)):
        if y.shape != wide.shape or (y.dtype != float32 and not casts):
            raise AssertionError(
                f"from float32 inputs, output {position} is {y.dtype} of shape {y.shape}: expected "
                f"float32 of shape {wide.shape}. NumPy's own scalars, such as np.sqrt(2), widen."
            )
    check_float32(trial, narrow)
    return {stage for node in narrow.nodes for stage in _widening_stages(node)}


def check_float32(trial: Trial, narrow: Run) -> None:
    """If every true value fits in float32, then none comes out as NaN or ∞ there."""
    results = narrow.results()
    if all(np.isfinite(ours).all() for ours in results.values()):
        return
    true = Run(_rounded(trial, float32), float64).results()
    if all((abs(x) < 1e30).all() for x in (*true.values(), *trial.point.values())):
        for name, ours in results.items():
            for at in map(tuple, np.argwhere(~np.isfinite(ours)).tolist()):
                raise AssertionError(
                    f"in float32, {name} is {ours[at]} at element {at}, but in float64 it is "
                    f"{true[name][at]:.6g}.\nLikely cause: a step on the way overflows or "
                    "vanishes, as exp does beyond ±88: rearrange the formula."
                )


def _rounded(trial: Trial, dtype: DType) -> Trial:
    point = {name: x.astype(dtype).astype(float64) for name, x in trial.point.items()}
    return replace(trial, point=point)


def check_values(trial: Trial, expected: Any) -> None:
    """The outputs are those that the user's own formula gave."""
    wanted = [y.numpy() for y in float_outputs(expected)]
    if (shapes := [y.shape for y in trial.outputs]) != [y.shape for y in wanted]:
        raise AssertionError(
            f"forward gives floats of the shapes {shapes}, but expected "
            f"{[y.shape for y in wanted]}."
        )
    for position, (ours, right) in enumerate(zip(trial.outputs, wanted)):
        rounding = ROUNDING * abs(right[np.isfinite(right)]).max(initial=0)
        near = np.isclose(ours, right, trial.tolerance.relative, trial.tolerance.of(0) + rounding)
        for at in map(tuple, np.argwhere(~near & ~np.isnan(right)).tolist()):
            raise AssertionError(
                f"forward is wrong at element {at} of output {position}: it gives {ours[at]:.8g}, "
                f"but expected {right[at]:.8g}."
            )


def _check_rule(node: Node) -> None:
    """The rule changes nothing that it is given, and gives the same whenever it is called."""
    assert node.op is not None
    grads = tuple(map(_upstream_for, as_tuple(node.output)))
    given = {"grad": grads, "out": node.output}
    given |= {f"input {i}": x for i, x in enumerate(node.inputs)}
    given |= {f"the saved value {name!r}": value for name, value in (node.saved or {}).items()}
    before = copy.deepcopy(given)
    first = _call_rule(node, grads)
    for name, value in given.items():
        if not _same(value, before[name]):
            raise AssertionError(
                f"backward changed {name}, which another node or a second pass may need: "
                "work on a copy."
            )
    if not _same(first, _call_rule(node, grads)):
        raise AssertionError("backward gave another gradient when it ran a second time.")


@no_grad
def _call_rule(node: Node, grads: tuple[Array, ...]) -> list[Array]:
    """Copies of what `backward` returns, before the engine casts them and undoes broadcasting."""
    assert node.op is not None
    upstream = grads if isinstance(node.output, tuple) else grads[0]
    returned = as_gradients(
        node.op.backward(upstream, node.output, *node.inputs, **node.saved or {})
    )
    wanted = [g() if callable(g) else g for g, parent in zip(returned, node.sources) if parent]
    found = [g.values if isinstance(g, IndexedGrad) else g for g in wanted if g is not None]
    return [np.array(array_of(g)) for g in found]


def _widening_stages(node: Node) -> Iterator[str]:
    """Where an op turns float32 into float64. The engine casts back, so only speed is lost."""
    assert node.op is not None
    if all(x is None or x.dtype != float64 for x in node.inputs):
        raw = node.op.forward(*node.inputs)
        stages = {
            "forward": [
                *as_tuple(raw.output if isinstance(raw, Saved) else raw),
                *(node.saved or {}).values(),
            ],
            "backward": _call_rule(node, tuple(map(_upstream_for, as_tuple(node.output)))),
        }
        for stage, arrays in stages.items():
            if any(getattr(array, "dtype", float32) == float64 for array in arrays):
                yield stage


def check_reference(trial: Trial, dtype: DType, tolerance: float) -> None:
    """Fused ops, in `dtype`, give the outputs and gradients that their references do in float64."""
    fused = Run(trial, dtype).results()
    with unfused():
        textbook = Run(_rounded(trial, dtype), float64).results()
    for name, ours in fused.items():
        expected = textbook.get(name, np.zeros(ours.shape))
        if ours.shape != expected.shape:
            raise AssertionError(
                f"{name} has shape {ours.shape}, but by the reference {expected.shape}."
            )
        bound = tolerance * abs(expected[np.isfinite(expected)]).max(initial=1)
        apart = ~np.isclose(ours, expected, 0, bound, equal_nan=True)
        for at in map(tuple, np.argwhere(apart & np.isfinite(expected.astype(dtype))).tolist()):
            raise AssertionError(
                f"in {dtype}, {name} differs from the reference at element {at}: "
                f"ours is {ours[at]:.8g}, but the reference's is {expected[at]:.8g}."
            )


def _upstream_for(output: Array) -> Array:
    weights = far_from_zero(np.random.default_rng(0), output.shape)
    return np.where(np.isfinite(output) & is_float(output), weights, 0).astype(output.dtype)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return a.keys() == b.keys() and _same([*a.values()], [*b.values()])
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, np.ndarray) and a.dtype != object:
        return np.array_equal(a, b, equal_nan=True)
    return True  # some other object that forward saved: a change to it shows in a second pass
