"""The trace as a table, and by layer and time step.

A layer is an op that applies a weight, or a nonlinearity after one. So any code has layers, with
or without modules, and one that runs again with the same weight has time steps.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.graph import Node, output_nodes
from ..engine.tensor import Tensor
from ..engine.traits import as_tuple
from .steps import is_parameter
from .trace import OVER_TIME, Trace, norm

NONLINEARITIES = "tanh", "sigmoid", "relu", "gelu", "softplus"
FLAT = 0.99  # beyond this, tanh has under 2% of its greatest slope


class Moment(NamedTuple):
    """A layer at one time step."""

    node: Node
    values: Array  # (examples, units)
    saturated: float | None  # the share of them, if the op can saturate
    gradient: float  # its norm


class Layer:
    """Some moments, and their statistics."""

    def __init__(self, name: str, moments: list[Moment]) -> None:
        self.name, self.moments, self.node = name, moments, moments[0].node
        self.size = sum(moment.values.size for moment in moments)
        self.mean, self.spread = _mean_and_spread(self.values)
        self.gradient = math.hypot(*(moment.gradient for moment in moments))
        shares = [moment.saturated for moment in moments if moment.saturated is not None]
        self.saturated = sum(shares) / len(shares) if shares else None

    @property
    def values(self) -> Array:
        return np.concatenate([moment.values.ravel() for moment in self.moments], dtype=float)

    @cached_property
    def dead(self) -> float | None:
        """The share of a ReLU's units that are 0 for every example, at every time step."""
        widths = {moment.values.shape[1] for moment in self.moments}
        if _kind(self.node) != "relu" or len(widths) > 1:
            return None
        peaks = np.max([moment.values.max(0) for moment in self.moments], 0)
        return float(1 - np.sign(peaks).mean())  # NaN if a value is


def measure(loss: Tensor, *, names: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """The pass as data: a dict for each leaf, and then for each op's result in forward order.

    The keys are step, op, name, module, call, source, mean, spread, grad_norm, value and grad.
    """
    trace = Trace(loss, names)

    def row(node: Node, value: Any, op: Node | None = None) -> dict[str, Any]:
        value = np.array(value) if isinstance(value, np.ndarray) else None  # unless it is lost
        grad = np.array(trace.grads[node]) if node in trace.grads else None
        mean, spread = (None, None) if value is None else _mean_and_spread(value)
        return {
            "step": trace.numbers[op] if op else None,
            "op": op.name if op else "leaf",
            "module": trace.names.modules(op)[-1] if op and op.modules else "",
            "call": trace.calls.get(op or node),
            "source": trace.source(op)[0] if op else "",
            "name": trace.names.of(node, None),
            "mean": mean,
            "spread": spread,
            "grad_norm": 0.0 if grad is None else norm(grad),
            "value": value,
            "grad": grad,
        }

    rows = [row(leaf, value) for leaf, value in trace.leaf_arrays.items()]
    for op in reversed(trace.numbers):
        rows += [row(*pair, op) for pair in zip(output_nodes(op), as_tuple(trace.arrays[op][0]))]
    return rows


def layers_of(trace: Trace) -> list[Layer]:
    """The layers, in the order in which they first ran."""
    leaves = trace.leaf_arrays
    chosen = [*filter(is_parameter, leaves)] or [leaf for leaf in leaves if leaves[leaf].ndim > 1]
    weights = {leaf: re.sub(r"^(\D.*)\.weight$", r"\1", trace.name(leaf)) for leaf in chosen}
    latest: dict[Node, tuple[Node, str]] = {}  # behind a value: the last op with a weight, and that
    counts: Counter[Any] = Counter()
    layers: dict[str, list[Moment]] = defaultdict(list)
    for node in reversed(trace.nodes):
        own = [weights[source] for source in node.parents if source in weights]
        behind = [latest[source] for source in node.parents if source in latest]
        others = [x for source, x in zip(node.parents, node.inputs) if source not in weights]
        if len(set(own)) == 1 and not behind and not any(getattr(x, "ndim", 0) for x in others):
            weights[node] = own[0]  # still the weight, as in W.T
        elif own:
            latest[node] = node, own[0]
        elif behind:
            latest[node] = max(behind, key=lambda pair: pair[0].time)
        if node in latest and node.op and (own or node.name in NONLINEARITIES):
            start, weight = latest[node]
            counts[start, node.name] += 1  # an LSTM cell has three sigmoids
            nth = f" {counts[start, node.name]}" if counts[start, node.name] > 1 else ""
            name = f"{node.name}{nth} {'with' if own else 'after'} {weight}"
            layers[name] += _moments(trace, node, start)
    return [Layer(name, moments) for name, moments in layers.items() if moments]


def _moments(trace: Trace, node: Node, start: Node) -> list[Moment]:
    out, _, saved = trace.arrays[node]
    out = as_tuple(out)[0]
    if not isinstance(out, np.ndarray) or out.size < 2:
        return []
    if isinstance(node.op, OVER_TIME):
        grads = trace.shares.to_sequence.get(node, np.zeros(len(out)))
        squashed = _gates(node, saved["gates"]) if "gates" in saved else out
        return [
            Moment(node, values, _saturated(node, inner), norm(grad))
            for values, inner, grad in zip(out, squashed, grads)
        ]
    has_channels = out.ndim > 2 and ("conv" in start.name or out.ndim > 3)
    values = np.moveaxis(out, 1, -1) if has_channels else out
    gradient = norm(trace.grads.get(output_nodes(node)[0], 0))
    return [Moment(node, values.reshape(-1, values.shape[-1]), _saturated(node, out), gradient)]


def _kind(node: Node) -> str:
    return "tanh" if node.name in ("lstm", "gru") else getattr(node.op, "nonlinearity", node.name)


def _gates(node: Node, gates: Array) -> Array:
    """An LSTM's or a GRU's gates, all from -1 to 1. In both, only the third is a tanh already."""
    parts = np.split(gates, 4 if node.name == "lstm" else 3, axis=1)
    return np.concatenate([x if i == 2 else 2 * x - 1 for i, x in enumerate(parts)], axis=1)


def _saturated(node: Node, out: Array) -> float | None:
    if _kind(node) not in ("tanh", "sigmoid"):
        return None
    beyond = np.abs(2 * out - 1 if node.name == "sigmoid" else out) - FLAT
    return float(np.heaviside(beyond, 0).mean())  # unlike a comparison, it keeps a NaN


def _mean_and_spread(values: Array) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        mean = np.sum(values, dtype=float) / values.size
        return float(mean), float(norm(values - mean) / np.sqrt(values.size))
