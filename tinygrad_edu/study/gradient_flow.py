"""Follows the gradient's norm back through the layers and through time, for `diagnose`."""

import math
from collections.abc import Iterator

import numpy as np

from .branches import descendants, is_branch_scale, main_path
from .findings import Finding
from .layers import Layer
from .trace import Trace, norm

# A gradient explodes or vanishes if the layers multiply its norm by these factors.
EXPLODING, VANISHING = 1e3, 1e-4
# A gradient vanishes over time at this factor, because float32 then rounds it away in a sum.
VANISHING_OVER_TIME = 1e-7
DEPTH_ADVICE = {
    "vanishes": " There a weight is too small, or a nonlinearity too flat. Initialize weights "
    "with a standard deviation near 1/√inputs, or add residual connections.",
    "explodes": " There a weight is too large. Initialize weights with a standard deviation "
    "near 1/√inputs.",
}
TIME_ADVICE = {
    "vanishes": " Each step shrinks it. Use an LSTM with a forget bias above 1, or attention.",
    "explodes": " Each step enlarges it. Use smaller recurrent weights, and clip gradients.",
}
SCAN_ADVICE = {
    "vanishes": " Each step shrinks it. Start the factor that keeps the old state nearer to 1, for "
    "example with the gate's bias.",
    "explodes": " Each step enlarges it. Keep the factor that multiplies the old state below 1.",
}


def through_layers(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    """Report how the gradient's norm changes along one chain of layers: a faulty or the longest."""
    chains = [(_along(chain), len(chain)) for chain in _chains(trace, layers) if len(chain) > 1]
    if chains:
        yield max(chains, key=lambda pair: (pair[0].is_fault, pair[1]))[0]


def _chains(trace: Trace, layers: list[Layer]) -> Iterator[dict[str, float]]:
    """Yield the layers on the main path from each first layer to the loss, with their gradients.

    A scaled branch is a chain of its own, because its gradient is meant to be small.
    """
    layer_of = {step.node: layer for layer in layers for step in layer.time_steps}
    for first in (layer for layer in layers if layer.is_first):
        # A shared layer also runs in other branches, and those runs do not count here.
        after = descendants(trace, [step.node for step in first.time_steps])
        sizes = {
            x: math.hypot(*(s.gradient for s in x.time_steps if s.node in after)) for x in layers
        }
        chain: dict[str, float] = {}
        for op in main_path(trace, max(first.time_steps, key=lambda step: step.gradient).node):
            if is_branch_scale(trace, op):
                yield chain
                chain = {}
            if (layer := layer_of.get(op)) and 0 < sizes[layer] < math.inf:
                chain[layer.name] = sizes[layer]
        yield chain


def _along(sizes: dict[str, float]) -> Finding:
    """Describe the gradient's norms in a chain of layers, and where they change most."""
    kind, early, late = _trend(list(sizes.values()), VANISHING, "depth")
    names = list(sizes)
    falls = np.diff(np.log(list(sizes.values())))
    changes = {"vanishes": falls, "explodes": -falls}.get(kind, np.abs(falls))
    # A fault also names the changes that are nearly as large as the largest.
    least = changes.max() * (1 if kind == "depth" else 0.7)
    steepest = [
        f"from {names[i + 1]} to {names[i]}, by × {sizes[names[i]] / sizes[names[i + 1]]:.2g}"
        for i in np.argsort(-changes)
        if changes[i] >= least
    ]
    more = f"; and likewise in {len(steepest) - 3} more" if steepest[3:] else ""
    return Finding(
        kind,
        f"The gradient's norm goes from {sizes[names[late]]:.2g} at {names[late]} back to "
        f"{sizes[names[early]]:.2g} at {names[early]}. It changes most "
        f"{'; and '.join(steepest[:3])}{more}.{DEPTH_ADVICE.get(kind, '')}",
    )


def through_time(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    """Report how the gradient's norm changes over time, in the layer where it changes most."""
    trends = []
    for layer in layers:
        times = {
            t: step.gradient
            for t, step in enumerate(layer.time_steps)
            if 0 < step.gradient < math.inf
        }
        if len(times) <= 3 or not layer.is_over_time:
            continue
        kind, *ends = _trend(list(times.values()), VANISHING_OVER_TIME, "time")
        if kind == "explodes" and layer.has_time_axis and not _has_grown(trace, layer):
            # The scan runs from the end of the axis to its start, so the gradient fades forward.
            times = dict(reversed(times.items()))
            kind, *ends = _trend(list(times.values()), VANISHING_OVER_TIME, "time")
            kind, ends = (kind, ends) if kind == "vanishes" else ("time", [0, len(times) - 1])
        early, late = (list(times)[end] for end in ends)
        text = (
            f"In {layer.name}, the gradient's norm goes from {times[late]:.2g} at time step "
            f"{late} back to {times[early]:.2g} at time step {early}."
        )
        change = abs(math.log(times[early]) - math.log(times[late]))
        advice = (SCAN_ADVICE if layer.has_time_axis else TIME_ADVICE).get(kind, "")
        trends.append((kind != "time", change, Finding(kind, text + advice)))
    if trends:
        yield max(trends)[-1]


def _has_grown(trace: Trace, layer: Layer) -> bool:
    """Whether the gradient became much larger on its way from the loss to the layer."""
    sizes = (
        norm(trace.grads.get(op, 0))
        for op in main_path(trace, layer.node)
        if not isinstance(op.output, tuple)
    )
    return layer.gradient > EXPLODING * min(filter(None, sizes))


def _trend(sizes: list[float], least: float, usual: str) -> tuple[str, int, int]:
    """Classify gradient norms, given in forward order.

    Return the kind of finding, and the earlier and the later index that show it.
    """
    top, last = sizes.index(max(sizes)), len(sizes) - 1
    if sizes[0] < least * sizes[top]:
        return "vanishes", 0, top
    # Compare with the last few norms, because the very last one may be small by chance.
    if sizes[top] > EXPLODING * max(sizes[last - last // 8 :]):
        return "explodes", top, last
    return usual, 0, last
