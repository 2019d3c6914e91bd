"""The trace as a table, and by layer and time step.

A layer is an op that applies a weight, or a nonlinearity after one. So any code has layers, with
or without modules, and one that runs again with the same weight has time steps.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..engine.graph import Node
from ..engine.outputs import output_nodes
from ..engine.tensor import Tensor
from ..ops.dtypes import Array
from ..ops.results import as_tuple
from .folding import is_parameter
from .names import callers_variables
from .trace import OVER_TIME, Trace, norm, source_line

NONLINEARITIES = "tanh", "sigmoid", "relu", "gelu", "softplus"
FLAT = 0.99  # beyond this, tanh has under 2% of its greatest slope


class Moment(NamedTuple):
    """A layer at one time step."""

    node: Node
    values: Array  # (examples, units)
    saturated: float | None  # the share of them, if the op can saturate
    gradient: float  # its norm


@dataclass
class Layer:
    """Some moments, and their statistics."""

    name: str
    moments: list[Moment] = field(default_factory=list)

    @property
    def node(self) -> Node:
        return self.moments[0].node

    @property
    def values(self) -> Array:
        return np.concatenate([moment.values.ravel() for moment in self.moments], dtype=float)

    @property
    def mean(self) -> float:
        return _mean_and_spread(self.values)[0]

    @property
    def spread(self) -> float:
        return _mean_and_spread(self.values)[1]

    @property
    def gradient(self) -> float:
        return math.hypot(*(moment.gradient for moment in self.moments))

    @property
    def saturated(self) -> float | None:
        shares = [moment.saturated for moment in self.moments if moment.saturated is not None]
        return sum(shares) / len(shares) if shares else None

    @property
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
    trace = Trace(loss, names or {}, callers_variables())
    calls, rows = call_numbers(trace), []

    def add(node: Node, value: Any, *about: Any) -> None:
        value = np.array(value) if isinstance(value, np.ndarray) else None  # unless it is lost
        grad = np.array(trace.grads[node]) if node in trace.grads else None
        mean, spread = _mean_and_spread(value) if value is not None else (None, None)
        rows.append(
            dict(zip(("step", "op", "module", "call", "source"), about))
            | {"name": trace.names.of(node, None), "mean": mean, "spread": spread}
            | {"grad_norm": 0.0 if grad is None else norm(grad), "value": value, "grad": grad}
        )

    for leaf, value in leaf_arrays(trace).items():
        add(leaf, value, None, "leaf", "", None, "")
    for op in reversed(trace.numbers):
        module = (trace.names.modules(op) or [""])[-1]
        for node, value in zip(output_nodes(op), as_tuple(trace.arrays[op][0])):
            add(node, value, trace.numbers[op], op.name, module, calls.get(op), source_line(op)[0])
    return rows


def leaf_arrays(trace: Trace) -> dict[Node, Any]:
    """Each leaf's value, in the order of first use."""
    read = (zip(op.sources, trace.arrays[op][1]) for op in reversed(trace.numbers))
    return {source: x for pairs in read for source, x in pairs if source and not source.sources}


def call_numbers(trace: Trace) -> dict[Node, int]:
    """For each op in a module, which of that module's calls in this graph ran it."""
    calls: dict[int, dict[int, int]] = {}
    numbers = {}
    for op in reversed(trace.numbers):
        if op.modules:  # each call of a module makes a new tuple
            seen = calls.setdefault(id(op.modules[-1]), {})
            numbers[op] = seen.setdefault(id(op.modules), len(seen) + 1)
    return numbers


def layers_of(trace: Trace) -> list[Layer]:
    """The layers, in the order in which they first ran."""
    leaves = leaf_arrays(trace)
    chosen = [*filter(is_parameter, leaves)] or [leaf for leaf in leaves if leaves[leaf].ndim > 1]
    weights = {leaf: re.sub(r"^(\D.*)\.weight$", r"\1", trace.name(leaf)) for leaf in chosen}
    latest: dict[Node, tuple[Node, str]] = {}  # behind a value: the last op with a weight, and that
    counts: Counter[Any] = Counter()
    layers: dict[str, Layer] = {}
    for node in reversed(trace.nodes):
        own = [weights[source] for source in node.sources if source in weights]
        behind = [latest[source] for source in node.sources if source in latest]
        others = [x for source, x in zip(node.sources, node.inputs) if source not in weights]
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
            if moments := _moments(trace, node, start):
                layers.setdefault(name, Layer(name)).moments += moments
    return list(layers.values())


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
