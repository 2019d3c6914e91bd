"""Anomaly detection: raise an error at the first op that produces a NaN or an infinity."""

import linecache
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core import clock
from ..engine.arrays import Array
from ..engine.families import Elementwise
from ..engine.graph import EAGER, Gradient, Node, Vjp
from ..engine.history import changed_since
from ..engine.interpreter import Observer, raw_array
from ..engine.mode import ImmediateSwitch, mode, switch
from ..engine.op import REGISTRY
from ..engine.sparse import SparseGradient
from ..engine.traits import OpTraits, as_tuple
from ..ops.fused.cross_entropy import INFINITE_LOSS


class AnomalyError(FloatingPointError, RuntimeError):
    """Has both base classes, because NumPy raises the first and PyTorch raises the second."""


class detect_anomaly(Observer):
    """In a `with detect_anomaly():` block, the first NaN or unexpected infinity raises an error.

    An infinity that you put in, as a mask's -inf, may pass from op to op. It raises an error
    only when it turns into NaN, or when a gradient reaches it and so the result depends on it.

    An infinity from finite inputs, as from `log(0)`, is an error. So make masks with `masked_fill`
    or `where`, and not with `mask.log()`. An infinity from a matrix product, attention,
    `cross_entropy` or a backward function is always an error. An optimizer's step and the sum of a
    value's gradients are not checked, so a fault there shows at the next op that reads the result.

    The error is a `FloatingPointError` and also a `RuntimeError`. It names the module and which of
    its calls failed, counted from the start of the block or from the last backward pass in it.
    """

    def __init__(self) -> None:
        # For each module, this lists its calls since the last backward pass.
        self._calls: dict[int, list[tuple[object, ...]]] = {}
        self._first_backward = math.inf  # the time on `clock` when the first one began
        self._backward_ran = False

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        if self._backward_ran:
            self._calls, self._backward_ran = {}, False
        if running := mode.modules:  # each call of a module makes a new tuple
            calls = self._calls.setdefault(id(running[-1]), [running])
            if calls[-1] is not running:
                calls.append(running)
        result = op(*inputs)
        for out in map(_array, as_tuple(result)):
            if not np.isfinite(out).all():
                given = _named_inputs(inputs)
                if (bad := anomalies(op, out, given.values())).any():
                    raise self._error(Node(EAGER, op, (), (), None), "gave {}", out, bad, given)
        return result

    def backward(
        self, vjp: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        self._first_backward, self._backward_ran = min(self._first_backward, next(clock)), True
        given = _named_inputs(node.inputs)
        grads = as_tuple(node.dense_gradient(grad))
        for index, (out, part) in enumerate(zip(map(_array, as_tuple(node.output)), grads)):
            if part is not None:
                name = "incoming gradient" + (f" {index}" if len(grads) > 1 else "")
                given[name] = _array(part)
                if (
                    out.shape == given[name].shape
                    and (bad := np.isinf(out) & (given[name] != 0)).any()
                ):
                    what = "gave {}, and a gradient reaches it"
                    raise self._error(node, what, out, bad, given, INFINITE_LOSS)
        # With create_graph, a backward function runs ops too. We check only what it returns.
        with self.suspended():
            results = vjp(node, grad, needed)
        for position, result in enumerate(results):
            if result is not None:
                if isinstance(result, SparseGradient):
                    result = result.parts[0].values if result.parts else result.buffer
                grad = _array(result)
                if (bad := ~np.isfinite(grad)).any():
                    what = f"gave input {position} a gradient of {{}}"
                    raise self._error(node, what, grad, bad, given)
        return results

    def _error(
        self,
        node: Node,
        what: str,
        values: Array,
        bad: Array,
        given: dict[str, Array],
        advice: str = "",
    ) -> AnomalyError:
        place = np.unravel_index(bad.argmax(), bad.shape)  # the first bad element
        headline = f"{node.name} at {node.line} {what.format(values[place])}"
        if bad.size > 1:
            headline += f" at {list(map(int, place))} ({bad.sum()} of {bad.size} values)"
        file, _, number = node.line.rpartition(":")
        modules = [module for ref in node.modules if (module := ref()) is not None]
        weights = [pair for module in reversed(modules) for pair in module.named_parameters()]
        names = {id(raw_array(weight)): f" ({name})" for name, weight in weights}
        here = given
        # A user's op may be elementwise too, so we also show its inputs at the bad element.
        if isinstance(node.op, Elementwise) or type(node.op) not in REGISTRY:
            here = {name: _element_at(x, place, values.shape) for name, x in given.items()}
        details = [
            linecache.getline(file, int(number)).strip(),
            f"inside {_module_path(modules)}{self._which_call(node)}" if modules else "",
            *(f"{n}{names.get(id(x), '')}: {_describe(x, here[n])}" for n, x in given.items()),
        ]
        arrays = [*given.values(), *(_array(weight) for _, weight in weights)]
        has_stepped = any(changed_since(array, self._first_backward) for array in arrays)
        lines = [headline, *(f"    {line}" for line in details if line)]
        lines.append(advice or _advice(node.op, values[place], given, here, has_stepped))
        return AnomalyError("\n".join(lines).rstrip())

    def _which_call(self, node: Node) -> str:
        calls = enumerate(self._calls.get(id(node.modules[-1]), ()), 1)
        return next((f", call {number}" for number, call in calls if call is node.modules), "")


def _module_path(modules: list[Any]) -> str:
    """Return the innermost module's path inside the outermost module, and its class name."""
    for outer in modules[:-1]:
        for path, module in outer.named_modules(prefix=type(outer).__name__):
            if module is modules[-1]:
                return f"{path} ({type(module).__name__})"
    return " > ".join(type(module).__name__ for module in modules)


def _array(value: object) -> Array:
    return np.asarray(raw_array(value))


def _named_inputs(inputs: Sequence[object]) -> dict[str, Array]:
    return {f"input {i}": _array(x) for i, x in enumerate(inputs) if x is not None}


def anomalies(op: OpTraits, out: Array, inputs: Iterable[Array]) -> Array:
    """Return a mask of where the output is NaN, or is infinite although no input was."""
    new = np.isinf(out) & (not np.isinf(getattr(op, "padding_value", 0)))
    for x in inputs if op.passes_infinities else ():
        # An elementwise op can overflow in one element while it passes on a mask's infinity in
        # another, so we check each element separately.
        is_local = isinstance(op, Elementwise) and _broadcasts_to(x, out.shape)
        new = new & ~(np.isinf(x) if is_local else np.isinf(x).any())
    return new | np.isnan(out)


def _element_at(x: Array, place: tuple[np.intp, ...], shape: tuple[int, ...]) -> Array:
    """Return x's element at `place` if x broadcasts to the shape. Otherwise return all of x."""
    return np.broadcast_to(x, shape)[place] if _broadcasts_to(x, shape) else x


def _broadcasts_to(x: Array, shape: tuple[int, ...]) -> bool:
    return x.ndim <= len(shape) and all(n in (1, m) for n, m in zip(x.shape[::-1], shape[::-1]))


def _describe(x: Array, here: Array) -> str:
    if x.size == 1:
        return f"{x.item():.4g}"
    parts = [f"{float(here):.4g} at that element"] if here.ndim == 0 else []
    parts.append(f"shape {x.shape}")
    if (finite := x[np.isfinite(x)]).size:
        parts.append(f"from {float(finite.min()):.4g} to {float(finite.max()):.4g}")
    counts = {"nan": np.isnan(x).sum(), "inf": (x == np.inf).sum(), "-inf": (x == -np.inf).sum()}
    return ", ".join(parts + [f"{count} of them {kind}" for kind, count in counts.items() if count])


def _advice(
    op: OpTraits, value: float, given: dict[str, Array], here: dict[str, Array], has_stepped: bool
) -> str:
    if any(np.isnan(x).any() for x in given.values()):
        weights = "the weights after the optimizer's last step" if has_stepped else "the weights"
        return (
            f"The NaN came in from outside: look at the data, {weights}, any hooks, and code that "
            "ran before this block."
        )
    if any(np.isinf(x).any() for x in here.values()) and op.hint != INFINITE_LOSS:
        return (
            "An infinity came in, and 0 * inf and inf - inf are NaN. If it is a mask, apply it "
            "with masked_fill, as the last step before softmax. If not, look at the data."
        )
    advice = (
        "lower the learning rate or clip gradients" if has_stepped else "start from smaller weights"
    )
    overflow = f"If the inputs are huge, scale the data, or {advice}."
    return op.hint or (overflow if np.isinf(value) else "")


class _AnomalySwitch(ImmediateSwitch):
    def new_value(self, old: tuple[object, ...]) -> object:
        others = [x for x in old if not isinstance(x, detect_anomaly)]
        return (detect_anomaly(), *others) if self.value else tuple(others)


def set_detect_anomaly(mode: bool) -> switch:
    """Turn `detect_anomaly` on or off: from now on, or for a `with` block."""
    return _AnomalySwitch("interpreters", mode)
