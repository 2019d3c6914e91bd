"""Stopping at the op where a NaN or an infinity begins, and not at the loss that it ruins."""

import linecache
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.dtypes import Array
from ..ops.errors import INFINITE_LOSS
from ..ops.families import Elementwise
from ..ops.levels import bare
from ..ops.mode import mode, switch
from ..ops.observer import Observer
from ..ops.op import Op
from ..ops.results import as_tuple
from .graph import EAGER, Gradient, Node, Rule
from .modes import Setting
from .rules import incoming
from .sums import Pieces


class AnomalyError(FloatingPointError, RuntimeError):
    """NumPy users catch a FloatingPointError here, PyTorch users a RuntimeError."""


class detect_anomaly(Observer):
    """In a `with detect_anomaly():` block, the first NaN or unexpected infinity raises an error.

    An infinity that you put in, as a mask's -inf, may pass from op to op. It is a fault only when
    it turns into NaN, or when a gradient reaches it, since the result then depends on it.
    """

    def forward(self, op: Op, inputs: Sequence[Any]) -> Any:
        result = op(*inputs)
        for out in map(_array, as_tuple(result)):
            if not np.isfinite(out).all():
                given = _named(inputs)
                if (bad := np.isnan(out) | _new_infinities(op, out, given)).any():
                    raise _error(Node(EAGER, op, (), (), None), "gave {}", out, bad, given)
        return result

    def backward(
        self, rule: Rule, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        given = _named(node.inputs)
        grads = as_tuple(incoming(node, grad))
        for index, (out, part) in enumerate(zip(map(_array, as_tuple(node.output)), grads)):
            if part is not None:
                name = "incoming gradient" + (f" {index}" if len(grads) > 1 else "")
                given[name] = _array(part)
                if (
                    out.shape == given[name].shape
                    and (bad := np.isinf(out) & (given[name] != 0)).any()
                ):
                    what = "gave {}, and a gradient reaches it"
                    raise _error(node, what, out, bad, given, INFINITE_LOSS)
        # With create_graph a rule runs ops of its own. Only what it returns is to be judged.
        with switch("observers", tuple(other for other in mode.observers if other is not self)):
            results = rule(node, grad, needed)
        for position, result in enumerate(results):
            if result is not None:
                if isinstance(result, Pieces):
                    result = result.parts[0].values if result.parts else result.buffer
                grad = _array(result)
                if (bad := ~np.isfinite(grad)).any():
                    what = f"gave input {position} a gradient of {{}}"
                    raise _error(node, what, grad, bad, given)
        return results


def _array(value: Any) -> Array:
    return np.asarray(bare(value))


def _named(inputs: Sequence[Any]) -> dict[str, Array]:
    return {f"input {i}": _array(x) for i, x in enumerate(inputs) if x is not None}


def _new_infinities(op: Op, out: Array, given: dict[str, Array]) -> Array:
    """Where the output is infinite although no input was."""
    new = np.isinf(out) & (not np.isinf(getattr(op, "padding_value", 0)))
    for x in given.values() if op.passes_infinities else ():
        # An elementwise op can blow up in one place while a mask's infinity passes in another.
        is_local = isinstance(op, Elementwise) and _fits(x, out.shape)
        new = new & ~(np.isinf(x) if is_local else np.isinf(x).any())
    return new


def _error(
    node: Node, what: str, values: Array, bad: Array, given: dict[str, Array], cure: str = ""
) -> AnomalyError:
    place = np.unravel_index(bad.argmax(), bad.shape)  # the first bad one
    headline = f"{node.name} at {node.line} {what.format(values[place])}"
    if bad.size > 1:
        headline += f" at {list(map(int, place))} ({bad.sum()} of {bad.size} values)"
    file, _, number = node.line.rpartition(":")
    modules = [type(module).__name__ for ref in node.modules if (module := ref()) is not None]
    here = given
    if isinstance(node.op, Elementwise) or not node.op.built_in:  # a user's op may well be so
        here = {name: _at(x, place, values.shape) for name, x in given.items()}
    details = [
        linecache.getline(file, int(number)).strip(),
        f"inside {' > '.join(modules)}" if modules else "",
        *(f"{name}: {_describe(x, here[name])}" for name, x in given.items()),
    ]
    lines = [headline, *(f"    {line}" for line in details if line)]
    lines.append(cure or _cure(node.op, values[place], given, here))
    return AnomalyError("\n".join(lines).rstrip())


def _at(x: Array, place: tuple[Any, ...], shape: tuple[int, ...]) -> Array:
    """x's element in that place if x broadcasts to the shape, or else all of x."""
    return np.broadcast_to(x, shape)[place] if _fits(x, shape) else x


def _fits(x: Array, shape: tuple[int, ...]) -> bool:
    return x.ndim <= len(shape) and all(n in (1, m) for n, m in zip(x.shape[::-1], shape[::-1]))


def _describe(x: Array, here: Array) -> str:
    if x.size == 1:
        return f"{x.item():.4g}"
    parts = [f"{float(here):.4g} there"] if here.ndim == 0 else []
    parts.append(f"shape {x.shape}")
    if (finite := x[np.isfinite(x)]).size:
        parts.append(f"from {float(finite.min()):.4g} to {float(finite.max()):.4g}")
    counts = {"nan": np.isnan(x).sum(), "inf": (x == np.inf).sum(), "-inf": (x == -np.inf).sum()}
    return ", ".join(parts + [f"{count} of them {kind}" for kind, count in counts.items() if count])


def _cure(op: Op, value: float, given: dict[str, Array], here: dict[str, Array]) -> str:
    if any(np.isnan(x).any() for x in given.values()):
        return (
            "The NaN came in from outside: look at the data, the weights after the optimizer's "
            "last step, any hooks, and code that ran before this block."
        )
    if any(np.isinf(x).any() for x in here.values()) and op.hint != INFINITE_LOSS:
        return (
            "An infinity came in, and 0 * inf and inf - inf are NaN. If it is a mask, apply it "
            "with masked_fill, as the last step before softmax. If not, look at the data."
        )
    overflow = "If the inputs are huge, lower the learning rate, clip gradients or scale the data."
    return op.hint or (overflow if np.isinf(value) else "")


def set_detect_anomaly(mode: bool) -> switch:
    """Turn `detect_anomaly` on or off: from now on, or for a `with` block."""

    def change(observers: tuple[Any, ...]) -> tuple[Any, ...]:
        others = [x for x in observers if not isinstance(x, detect_anomaly)]
        return (detect_anomaly(), *others) if mode else tuple(others)

    return Setting("observers", change)
