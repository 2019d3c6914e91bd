"""Computes statistics of a trace: for each op, for each layer, and for each time step.

Here a layer is an op that applies a weight, or a nonlinearity after such an op. So code without
modules has layers too. Each time a layer runs with the same weight is one time step. If it runs
once on a whole sequence, each position on the time axis is one.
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
from ..nn import Module
from .branches import descendants
from .loops import is_recurrent
from .steps import is_parameter
from .time_axes import MIN_LENGTH, time_axes_of
from .trace import RECURRENT_OPS, Trace, norm

NONLINEARITIES = "tanh", "sigmoid", "relu", "gelu", "softplus"
SATURATION = 0.99  # where |tanh| is above this, its derivative is below 0.02


class TimeStep(NamedTuple):
    """A layer at one time step."""

    node: Node
    values: Array  # (examples, units)
    saturated: float | None  # the fraction of saturated values, or None if the op cannot saturate
    gradient: float  # the norm of the values' gradient


class Layer:
    """A layer's statistics over all its time steps."""

    is_first = False  # no layer comes before it; parallel branches have one such layer each
    is_last = False  # no layer comes after it
    is_over_time = False  # its time steps belong to a sequence, and are no parallel branches
    has_time_axis = False  # it ran once, and its time steps lie along an axis of its result

    def __init__(self, name: str, time_steps: list[TimeStep]) -> None:
        self.name, self.time_steps, self.node = name, time_steps, time_steps[0].node
        self.size = sum(step.values.size for step in time_steps)
        self.mean, self.std = _mean_and_std(self.values)
        self.gradient = math.hypot(*(step.gradient for step in time_steps))
        fractions = [step.saturated for step in time_steps if step.saturated is not None]
        self.saturated = sum(fractions) / len(fractions) if fractions else None

    @property
    def values(self) -> Array:
        return np.concatenate([step.values.ravel() for step in self.time_steps], dtype=float)

    @cached_property
    def dead(self) -> float | None:
        """The fraction of a ReLU's units that are 0 for every example, at every time step."""
        widths = {step.values.shape[1] for step in self.time_steps}
        if _kind(self.node) != "relu" or len(widths) > 1:
            return None
        peaks = np.max([step.values.max(0) for step in self.time_steps], 0)
        return float(1 - np.sign(peaks).mean())  # this is NaN if any value is NaN


def measure(
    loss: Tensor, *, names: Mapping[str, Tensor | Module] | None = None
) -> list[dict[str, Any]]:
    """Return a dict of data for each leaf, and then for each op's result in forward order.

    The keys are step, op, name, module, call, source, mean, spread, grad_norm, value and grad.
    `spread` is the standard deviation of the value.

    `source` is your line of code, and `call` says which call of its module ran the op, from 1.
    `value` and `grad` are copies. The list is never folded or cut.
    """
    trace = Trace(loss, names)

    def row(node: Node, value: Any, op: Node | None = None) -> dict[str, Any]:
        # The value is None if an in-place write has overwritten it.
        value = np.array(value) if isinstance(value, np.ndarray) else None
        grad = np.array(trace.grads[node]) if node in trace.grads else None
        mean, std = (None, None) if value is None else _mean_and_std(value)
        return {
            "step": trace.numbers[op] if op else None,
            "op": op.name if op else "leaf",
            "module": trace.names.modules(op)[-1] if op and op.modules else "",
            "call": trace.calls.get(op or node),
            "source": trace.source_line(op)[0] if op else "",
            "name": trace.names.of(node, None),
            "mean": mean,
            "spread": std,
            "grad_norm": 0.0 if grad is None else norm(grad),
            "value": value,
            "grad": grad,
        }

    rows = [row(leaf, value) for leaf, value in trace.leaf_arrays.items()]
    for op in reversed(trace.numbers):
        rows += [row(*pair, op) for pair in zip(output_nodes(op), as_tuple(trace.arrays[op][0]))]
    return rows


def layers_of(trace: Trace) -> list[Layer]:
    """Return the layers, in the order in which they first ran."""
    leaves = trace.leaf_arrays
    chosen = [*filter(is_parameter, leaves)] or [leaf for leaf in leaves if leaves[leaf].ndim > 1]
    weights = {leaf: re.sub(r"^(\D.*)\.weight$", r"\1", trace.name(leaf)) for leaf in chosen}
    # For each node: the latest op before it that applied a weight, and that weight's name.
    latest: dict[Node, tuple[Node, str]] = {}
    counts: Counter[tuple[Node, str]] = Counter()
    runs: dict[str, dict[Node, Node]] = defaultdict(dict)  # each run, and its op with the weight
    for node in reversed(trace.nodes):
        own = [weights[parent] for parent in node.parents if parent in weights]
        earlier = [latest[parent] for parent in node.parents if parent in latest]
        others = [x for parent, x in zip(node.parents, node.inputs) if parent not in weights]
        if len(set(own)) == 1 and not earlier and not any(getattr(x, "ndim", 0) for x in others):
            weights[node] = own[0]  # the result still counts as the weight, as W.T does
        elif own:
            latest[node] = node, own[0]
        elif earlier:
            latest[node] = max(earlier, key=lambda pair: pair[0].time)
        if node in latest and node.op and (own or node.name in NONLINEARITIES):
            start, weight = latest[node]
            counts[start, node.name] += 1  # an LSTM cell has three sigmoids
            nth = f" {counts[start, node.name]}" if counts[start, node.name] > 1 else ""
            name = f"{node.name}{nth} {'with' if own else 'after'} {weight}"
            runs[name][node] = start
    nodes = trace.nodes[::-1]
    time_axes, layers = time_axes_of(nodes), []
    for name, starts in runs.items():
        axis = _time_axis(*next(iter(starts.items())), time_axes) if len(starts) == 1 else None
        time_steps = [x for node in starts for x in _time_steps(trace, node, starts[node], axis)]
        if time_steps:
            layers.append(layer := Layer(name, time_steps))
            layer.has_time_axis = axis is not None
            layer.is_over_time = len(time_steps) > len(starts) or (
                len(starts) > 1 and is_recurrent(nodes, list(starts))
            )
    _mark_ends(trace, layers)
    return layers


def _time_axis(node: Node, start: Node, time_axes: Mapping[Node, int]) -> int | None:
    """Return a layer's time axis. A scan over the layer's units does not run over time."""
    if node not in time_axes or start not in time_axes:
        return None
    units = 1 if "conv" in start.name else start.output.ndim - 1
    is_long = node.output.shape[time_axes[node]] >= MIN_LENGTH
    return time_axes[node] if is_long and time_axes[start] != units else None


def _mark_ends(trace: Trace, layers: list[Layer]) -> None:
    """Set `is_first` and `is_last` of each layer."""
    runs = {step.node for layer in layers for step in layer.time_steps}
    from_a_layer = descendants(trace, runs)
    before_a_layer: set[Node] = set()
    for node in trace.nodes:
        if node in runs or node in before_a_layer:
            before_a_layer.update(node.parents)
    for layer in layers:
        layer.is_first = from_a_layer.isdisjoint(layer.node.parents)
        layer.is_last = layer.node not in before_a_layer


def _time_steps(trace: Trace, node: Node, start: Node, axis: int | None) -> list[TimeStep]:
    out, _, saved = trace.arrays[node]
    out = as_tuple(out)[0]
    if not isinstance(out, np.ndarray) or out.size < 2:
        return []
    if isinstance(node.op, RECURRENT_OPS):
        grads = trace.recorder.to_sequence.get(node, np.zeros(len(out)))
        activations = _gates(node, saved["gates"]) if "gates" in saved else out
        return [
            TimeStep(node, values, _saturated(node, inner), norm(grad))
            for values, inner, grad in zip(out, activations, grads)
        ]
    has_channels = out.ndim > 2 and ("conv" in start.name or out.ndim > 3)
    grad = np.broadcast_to(trace.grads.get(output_nodes(node)[0], 0), out.shape)
    steps = (
        [(out, grad)]
        if axis is None
        else zip(*(np.split(x, x.shape[axis], axis) for x in (out, grad)))
    )
    units = 1 if has_channels and axis != 1 else -1
    return [
        TimeStep(
            node,
            np.moveaxis(x, units, -1).reshape(-1, x.shape[units]),
            _saturated(node, x),
            norm(g),
        )
        for x, g in steps
    ]


def _kind(node: Node) -> str:
    return "tanh" if node.name in ("lstm", "gru") else getattr(node.op, "nonlinearity", node.name)


def _gates(node: Node, gates: Array) -> Array:
    """Scale an LSTM's or a GRU's gates to [-1, 1]. The third is a tanh, so it needs no scaling."""
    parts = np.split(gates, 4 if node.name == "lstm" else 3, axis=1)
    return np.concatenate([x if i == 2 else 2 * x - 1 for i, x in enumerate(parts)], axis=1)


def _saturated(node: Node, out: Array) -> float | None:
    if _kind(node) not in ("tanh", "sigmoid"):
        return None
    beyond = np.abs(2 * out - 1 if node.name == "sigmoid" else out) - SATURATION
    return float(np.heaviside(beyond, 0).mean())  # unlike a comparison, heaviside keeps a NaN


def _mean_and_std(values: Array) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        mean = np.sum(values, dtype=float) / values.size
        return float(mean), float(norm(values - mean) / np.sqrt(values.size))
