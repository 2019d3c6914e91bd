"""Stopping at the op where a NaN or an infinity begins, and not at the loss that it ruins."""

import linecache
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.dtypes import Array
from ..ops.op import REGISTRY, IndexedGrad, Op
from .backward import Rule
from .graph import Gradient, Node
from .mode import mode, switch
from .observer import Observer
from .rules import as_tuple

# These ops can blow up in one place while a mask's infinity passes through in another.
_ELEMENTWISE = {"add", "sub", "mul", "div", "pow", "exp", "log", "log1p", "sqrt"}
# No mask passes through these, so any infinity that they give is a fault.
_ALWAYS_FINITE = {"matmul", "matvec", "linear", "attention", "cross_entropy"}

_MASK_THE_INPUT = (
    "If where() drops this place afterwards, mask the input too: {}(where(ok, x, 1)).\n"
    "The branch not taken is still differentiated, and 0 times an infinite slope is NaN."
)
_INFINITE_LOSS = (
    "The loss needs an infinite value. Is a target's class masked, or does label smoothing "
    "reach a masked class? Then mask with a large finite number, or ignore that target."
)
_CURES = {
    "log": "log needs x > 0. Use log_softmax for log(softmax(x)), or clamp(min=1e-12) first.\n"
    + _MASK_THE_INPUT.format("log"),
    "log1p": "log1p needs x > -1: clamp it first.\n" + _MASK_THE_INPUT.format("log1p"),
    "sqrt": "sqrt needs x >= 0, and its slope at 0 is infinite. Use sqrt(x + 1e-12), or norm().\n"
    + _MASK_THE_INPUT.format("sqrt"),
    "div": "The divisor is 0 or tiny: add a small number to it. A mean of no values and a variance "
    "of one value divide by 0 too.\n" + _MASK_THE_INPUT.format("y / "),
    "pow": "A negative base needs a whole exponent, a base of 0 needs one of 1 or more, and a "
    "large power overflows. Clamp the base, or use abs(x).",
    "exp": "exp overflows above 88 in float32. Subtract the maximum first, as softmax and "
    "logsumexp do, or use sigmoid or softplus.",
    "arccos": "x must lie between -1 and 1, and at both ends the slope is infinite. Rounding can "
    "push a cosine there: use clamp(-1 + 1e-6, 1 - 1e-6) first.",
    "cross_entropy": _INFINITE_LOSS,
}
_CURES |= dict.fromkeys(["log2", "log10"], _CURES["log"])
_CURES |= dict.fromkeys(["arcsin", "arctanh"], _CURES["arccos"])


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
                    raise _error(Node(op), "gave {}", out, bad, given)  # a node finds the line
        return result

    def backward(
        self, rule: Rule, node: Node, grads: list[Gradient], needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        given = _named(node.inputs)
        for index, (out, grad) in enumerate(zip(as_tuple(node.output), grads)):
            if grad is not None:
                name = "incoming gradient" + (f" {index}" if len(grads) > 1 else "")
                given[name] = _array(grad)
                if (bad := np.isinf(out) & (given[name] != 0)).any():
                    what = "gave {}, and a gradient reaches it"
                    raise _error(node, what, out, bad, given, _INFINITE_LOSS)
        # With create_graph a rule runs ops of its own. Only what it returns is to be judged.
        with switch("observers", tuple(other for other in mode.observers if other is not self)):
            results = rule(node, grads, needed)
        for position, result in enumerate(results):
            if result is not None:
                grad = _array(result.values if isinstance(result, IndexedGrad) else result)
                if (bad := ~np.isfinite(grad)).any():
                    what = f"gave input {position} a gradient of {{}}"
                    raise _error(node, what, grad, bad, given)
        return results


def _array(value: Any) -> Array:
    return np.asarray(getattr(value, "_array", value))


def _named(inputs: Sequence[Any]) -> dict[str, Array]:
    return {f"input {i}": _array(x) for i, x in enumerate(inputs) if x is not None}


def _new_infinities(op: Op, out: Array, given: dict[str, Array]) -> Array:
    """Where the output is infinite although no input was."""
    new = np.isinf(out) & (op.name != "unfold")  # it only copies, and pads max pooling with -∞
    for x in () if op.name in _ALWAYS_FINITE else given.values():
        new = new & ~(np.isinf(x) if op.name in _ELEMENTWISE else np.isinf(x).any())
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
    if node.name in _ELEMENTWISE or type(node.op) not in REGISTRY:  # a user's op may well be so
        here = {name: _at(x, place, values.shape) for name, x in given.items()}
    details = [
        linecache.getline(file, int(number)).strip(),
        f"inside {' > '.join(modules)}" if modules else "",
        *(f"{name}: {_describe(x, here[name])}" for name, x in given.items()),
    ]
    lines = [headline, *(f"    {line}" for line in details if line)]
    lines.append(cure or _cure(node.name, values[place], given, here))
    return AnomalyError("\n".join(lines).rstrip())


def _at(x: Array, place: tuple[Any, ...], shape: tuple[int, ...]) -> Array:
    """x's element in that place if x broadcasts to the shape, or else all of x."""
    fits = x.ndim <= len(shape) and all(n in (1, m) for n, m in zip(x.shape[::-1], shape[::-1]))
    return np.broadcast_to(x, shape)[place] if fits else x


def _describe(x: Array, here: Array) -> str:
    if x.size == 1:
        return f"{x.item():.4g}"
    parts = [f"{float(here):.4g} there"] if here.ndim == 0 else []
    parts.append(f"shape {x.shape}")
    if (finite := x[np.isfinite(x)]).size:
        parts.append(f"from {float(finite.min()):.4g} to {float(finite.max()):.4g}")
    counts = {"nan": np.isnan(x).sum(), "inf": (x == np.inf).sum(), "-inf": (x == -np.inf).sum()}
    return ", ".join(parts + [f"{count} of them {kind}" for kind, count in counts.items() if count])


def _cure(name: str, value: float, given: dict[str, Array], here: dict[str, Array]) -> str:
    if any(np.isnan(x).any() for x in given.values()):
        return (
            "The NaN came in from outside: look at the data, the weights after the optimizer's "
            "last step, any hooks, and code that ran before this block."
        )
    if any(np.isinf(x).any() for x in here.values()) and name != "cross_entropy":
        return (
            "An infinity came in, and 0 * inf and inf - inf are NaN. If it is a mask, apply it "
            "with masked_fill, as the last step before softmax. If not, look at the data."
        )
    overflow = "If the inputs are huge, lower the learning rate, clip gradients or scale the data."
    return _CURES.get(name, overflow if np.isinf(value) else "")
