"""What must hold for an op on any inputs, besides the values of its derivatives."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..autograd import grad
from ..engine.graph import Node, backward_order
from ..engine.modes import unfused
from ..engine.tensor import Tensor, as_tensor
from ..ops.copies import Cast
from ..ops.dtypes import Array, DType, float32, float64
from ..ops.results import IndexedGrad, Saved, as_gradients, as_tuple
from .differences import far_from_zero
from .trial import array_of, float_outputs, is_float


class Run:
    """One forward pass of `f`, on copies of its inputs whose floats have the given dtype."""

    def __init__(self, f: Callable[..., Any], inputs: Sequence[Any], dtype: DType) -> None:
        self.inputs = [
            as_tensor(array_of(x).astype(dtype)).requires_grad_() if is_float(x) else copy.copy(x)
            for x in inputs
        ]
        self.outputs = float_outputs(f(*self.inputs))
        self.nodes = nodes_behind(self.outputs)

    def results(self) -> dict[str, Array]:
        """The outputs, and the inputs' gradients."""
        found = {f"output {i}": y.numpy() for i, y in enumerate(self.outputs)}
        outputs = [y for y in self.outputs if y.requires_grad]
        inputs = {i: x for i, x in enumerate(self.inputs) if is_float(x)}
        if outputs:
            seeds = [_upstream_for(y.numpy()) for y in outputs]
            grads = grad(outputs, inputs.values(), seeds, retain_graph=True, allow_unused=True)
            for (i, x), g in zip(inputs.items(), grads):
                found[f"the gradient of input {i}"] = np.zeros(x.shape) if g is None else g.numpy()
        return found


def nodes_behind(outputs: Sequence[Tensor]) -> list[Node]:
    """The recorded ops that made these tensors, in the order in which they ran."""
    roots = [y.grad_fn for y in outputs if y.grad_fn]
    return [node for node in reversed(backward_order(roots)) if node.op]


def check_conduct(f: Callable[..., Any], inputs: Sequence[Any], run: Run) -> set[str]:
    """Check `run`, a pass in float64, and one in float32. Return the stages that widen float32."""
    for node in run.nodes:
        _check_rule(node)
    narrow = Run(f, inputs, float32)
    casts = any(isinstance(node.op, Cast) for node in narrow.nodes)  # which may widen on purpose
    for position, (y, wide) in enumerate(zip(narrow.outputs, run.outputs)):
        if y.shape != wide.shape or (y.dtype != float32 and not casts):
            raise AssertionError(
                f"from float32 inputs, output {position} is {y.dtype} of shape {y.shape}: expected "
                f"float32 of shape {wide.shape}. NumPy's own scalars, such as np.sqrt(2), widen."
            )
    return {stage for node in narrow.nodes for stage in _widening_stages(node)}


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


def _call_rule(node: Node, grads: tuple[Array, ...]) -> list[Array]:
    """Copies of what `backward` returns, before the engine casts them and undoes broadcasting."""
    assert node.op is not None
    upstream = grads if isinstance(node.output, tuple) else grads[0]
    returned = as_gradients(
        node.op.backward(upstream, node.output, *node.inputs, **node.saved or {})
    )
    wanted = [g() if callable(g) else g for g, parent in zip(returned, node.sources) if parent]
    return [
        np.array(g.values if isinstance(g, IndexedGrad) else g) for g in wanted if g is not None
    ]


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


def check_reference(
    f: Callable[..., Any], inputs: Sequence[Any], dtype: DType, tolerance: float
) -> None:
    """Fused ops, in `dtype`, give the outputs and gradients that their references do in float64."""
    inputs = [array_of(x).astype(dtype) if is_float(x) else x for x in inputs]
    fused = Run(f, inputs, dtype).results()
    with unfused():
        textbook = Run(f, inputs, float64).results()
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
