"""What must hold for an op on any inputs, besides the values of its derivatives."""

from collections.abc import Iterator

import numpy as np

from ..engine import trees
from ..engine.arrays import Array
from ..engine.copies import Cast
from ..engine.dtypes import DType, float32, float64
from ..engine.graph import Node
from ..engine.mode import no_grad
from ..engine.op import unfused
from ..engine.traits import IndexedGrad, Saved, as_gradients, as_tuple
from .close import array_of, largest, require_close
from .finite_differences import ROUNDING
from .trial import (
    Inconclusive,
    Point,
    Trial,
    far_from_zero,
    float_outputs,
    is_float,
    leaves,
    nodes_behind,
)


def check_side_effects_and_dtypes(trial: Trial, nodes: list[Node]) -> set[str]:
    """Check that `backward` has no side effects, and that float32 inputs give float32 outputs.

    Return which of "forward" and "backward" compute in float64 although the inputs are float32.
    """
    first = list(map(_check_backward, nodes))
    outputs = trial.function(*leaves(_cast(trial.point, float32)))
    if first != [_contents(_call_backward(node, _upstream(node))) for node in nodes]:
        raise AssertionError(
            "backward gave another gradient when it ran a second time, after another forward: "
            "let it read only its arguments."
        )
    narrow = nodes_behind(outputs)
    casts = any(isinstance(node.op, Cast) for node in narrow)  # A cast may widen on purpose.
    for position, (y, wide) in enumerate(zip(outputs, trial.outputs)):
        if y.shape != wide.shape or (y.dtype != float32 and not casts):
            raise AssertionError(
                f"from float32 inputs, output {position} is {y.dtype} of shape {y.shape}: expected "
                f"float32 of shape {wide.shape}. NumPy's own scalars, such as np.sqrt(2), widen."
            )
    return {stage for node in narrow for stage in _widening_stages(node)}


def check_float32(trial: Trial) -> None:
    """Check that no result is NaN or ∞ in float32, if all true values fit in float32."""
    narrow = _cast(trial.point, float32)
    results = dict(trial.results(narrow))
    if all(np.isfinite(actual).all() for actual in results.values()):
        return
    true = dict(trial.results(_cast(narrow, float64)))
    if all((abs(x) < 1e30).all() for x in (*true.values(), *trial.point.values())):
        for name, actual in results.items():
            for at in map(tuple, np.argwhere(~np.isfinite(actual)).tolist()):
                raise AssertionError(
                    f"in float32, {name} is {actual[at]} at element {at}, but in float64 it is "
                    f"{true[name][at]:.6g}.\nLikely cause: a step on the way overflows or "
                    "vanishes, as exp does beyond ±88: rearrange the formula."
                )


def check_values(trial: Trial, expected: object) -> None:
    """Check the outputs against those of the user's own formula."""
    wanted = [y.numpy() for y in float_outputs(expected)]
    if len(wanted) != len(trial.outputs):
        counts = f"{len(trial.outputs)} arrays of floats, but expected gives {len(wanted)}"
        raise AssertionError(f"forward gives {counts}.")
    if any(y.size and np.isnan(y).all() for y in wanted):
        raise Inconclusive("expected gave only NaN")
    for actual, right in zip(trial.outputs, wanted):
        bound = trial.tolerance.of(np.nan_to_num(right)) + ROUNDING * largest(right, 0)
        require_close(actual, right, bound, "forward is wrong")


def check_reference(trial: Trial, dtype: DType, tolerance: float) -> None:
    """Check the results of fused ops in `dtype` against those of their references in float64."""
    point = _cast(trial.point, dtype)
    fused = dict(trial.results(point))
    with unfused():
        for name, right in trial.results(_cast(point, float64)):
            # A value that does not fit in `dtype` cannot be compared.
            right = np.where(np.isfinite(right.astype(dtype)), right, np.nan)
            what = f"in {dtype}, {name} differs from the reference"
            require_close(fused[name], right, tolerance * largest(right), what)


def _cast(point: Point, dtype: DType) -> Point:
    return {name: x.astype(dtype) for name, x in point.items()}


def _check_backward(node: Node) -> list[bytes]:
    """Check that `backward` changes none of its arguments. Return the bytes of its gradients."""
    given = {"grad": _upstream(node), "out": node.output}
    given |= {f"input {i}": x for i, x in enumerate(node.inputs)}
    given |= {f"the saved value {name!r}": value for name, value in (node.saved or {}).items()}
    before = {name: _contents(value) for name, value in given.items()}
    returned = _contents(_call_backward(node, given["grad"]))
    for name, value in given.items():
        if _contents(value) != before[name]:
            raise AssertionError(
                f"backward changed {name}, which another node or a second pass may need: "
                "work on a copy."
            )
    return returned


def _contents(tree: object) -> list[bytes]:
    return [x.tobytes() for x in trees.leaves(tree) if isinstance(x, np.ndarray)]


def _upstream(node: Node) -> Array | tuple[Array, ...]:
    def weights(y: Array) -> Array:
        drawn = far_from_zero(np.random.default_rng(0), y.shape)
        return np.where(np.isfinite(y) & is_float(y), drawn, 0).astype(y.dtype)

    return trees.map_tree(weights, node.output)


@no_grad
def _call_backward(node: Node, grad: Array | tuple[Array, ...]) -> list[Array]:
    """What `backward` returns, before the engine casts it and undoes broadcasting."""
    op = node.op._original
    returned = as_gradients(op.backward(grad, node.output, *node.inputs, **node.saved or {}))
    wanted = [g() if callable(g) else g for g, source in zip(returned, node.parents) if source]
    return [array_of(g.values if type(g) is IndexedGrad else g) for g in wanted if g is not None]


def _widening_stages(node: Node) -> Iterator[str]:
    """Where an op turns float32 into float64. The engine casts back, so only speed is lost."""
    if all(x is None or x.dtype != float64 for x in node.inputs):
        raw = node.op._original.forward(*node.inputs)
        made = [*as_tuple(raw.output if type(raw) is Saved else raw), *(node.saved or {}).values()]
        for stage, arrays in ("forward", made), ("backward", _call_backward(node, _upstream(node))):
            if any(getattr(array, "dtype", float32) == float64 for array in arrays):
                yield stage
