"""Searches a trace for the usual reasons why a model does not learn.

Each search yields its findings. The searches for causes run before those for their effects.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..engine.arrays import Array, memory_owner
from ..engine.graph import Node
from ..engine.traits import as_tuple
from ..ops.activations import LogSoftmax, Softmax
from ..ops.fused.attention import FastAttention
from ..ops.fused.cross_entropy import FastCrossEntropy
from .anomaly import anomalies
from .branches import descendants, is_branch_scale, rms
from .findings import EFFECT, Finding
from .gradient_flow import through_layers, through_time
from .layers import Layer
from .names import all_weights, printable
from .trace import RECURRENT_OPS, Trace, norm

SATURATED, DEAD = 0.5, 0.8  # thresholds for the fraction of a layer's values or units
MIN_STD, MAX_STD = 1e-4, 100  # thresholds for a layer's standard deviation
MASKED = -1e8  # a logit below this value counts as masked


def findings_of(trace: Trace, layers: list[Layer]) -> list[Finding]:
    """Return the first fault of each kind, then how the gradient changes over depth and time."""
    searches = [
        _not_finite(trace),
        _masked_rows(trace),
        _unlisted(trace),
        _detached(trace, layers),
        _unused(trace),
        _dead(trace, layers),
        _badly_scaled(trace, layers),
        _saturated(trace, layers),
        _bad_logits(trace, layers),
        _stopped(trace, layers),
        _identical_rows(trace),
    ]
    with np.errstate(all="ignore"):
        found = [finding for search in searches if (finding := next(search, None))]
    scales = {_scale(trace, layer) for layer in layers}
    follows = {
        "vanishes": "small" in scales or _saturated_layers(layers),
        "explodes": "large" in scales,
    }
    flow = sorted(
        [*through_layers(trace, layers), *through_time(trace, layers)], key=lambda x: not x.is_fault
    )
    return found + [Finding(EFFECT if follows.get(kind) else kind, text) for kind, text in flow]


def _location(trace: Trace, node: Node) -> str:
    """Say where an op ran, as in "step 7 (cells.2, call 17 of 40, train.py:12)"."""
    parts = [path for path in trace.names.modules(node)[-1:] if path]
    if parts:
        count = max(n for op, n in trace.calls.items() if op.modules[-1] is node.modules[-1])
        parts += [f"call {trace.calls[node]} of {count}"] if count > 1 else []
    parts += filter(None, trace.source_line(node)[:1])
    return f"step {trace.numbers[node]}" + (f" ({', '.join(parts)})" if parts else "")


def _list_names(names: list[str]) -> str:
    more = f" and {len(names) - 4} more, up to {names[-1]}" if len(names) > 5 else ""
    return ", ".join(map(printable, names[:4] if more else names)) + more


def _inputs(trace: Trace, op: Node) -> list[tuple[Node | None, Array]]:
    pairs = zip(op.parents, trace.arrays[op][1])
    return [(parent, x) for parent, x in pairs if isinstance(x, np.ndarray)]


def _largest_terms(trace: Trace, node: Node) -> Iterator[Node]:
    """Walk from an op to its largest input, and so on, while that input is larger than 1."""
    while node.op:
        terms = [(parent, x) for parent, x in _inputs(trace, node) if x.dtype.kind == "f"]
        if not terms:
            return
        parent, x = max(terms, key=lambda term: rms(term[1]))
        if not parent or rms(x) <= 1.01:  # a normalization or a tanh brings it down to 1
            return
        yield (node := parent.origin[0])


def _unless_too_large(kind: str, trace: Trace, layers: list[Layer], node: Node) -> str:
    """Return `kind`, or EFFECT if the op's input comes from a layer whose values are too large."""
    wide = {step.node for x in layers if _scale(trace, x) == "large" for step in x.time_steps}
    return EFFECT if wide.intersection([node, *_largest_terms(trace, node)]) else kind


def _not_finite(trace: Trace) -> Iterator[Finding]:
    ends = [trace.loss.array, *(trace.grads.get(leaf, 0) for leaf in trace.leaf_arrays)]
    is_dropped = all(np.isfinite(x).all() for x in ends)
    consequence = (
        " It does not reach the weights: their gradients are finite." if is_dropped else ""
    )
    for op, out, grad in trace.results:
        if np.isfinite(out).all():
            continue
        inputs = _inputs(trace, op)
        bad = anomalies(op.op, out, [x for _, x in inputs])
        if not np.isfinite(trace.loss.array):  # then a mask's infinity may be the cause too
            bad = bad | (np.isinf(out) & (grad != 0) & np.isfinite(grad))
        if bad.any():
            top = max((np.abs(x, dtype=float).max(initial=0) for _, x in inputs), default=0)
            why = op.op.hint.partition("\n")[0] or f"Its inputs reach {top:.2g}."
            for parent, x in inputs:
                if not np.isfinite(x).all():
                    what = "NaN" if np.isnan(x).any() else "an infinity"
                    why = f"{trace.names.of(parent, x) or 'An input'} held {what} already."
                    why += "" if parent else " It is a constant, so check the data or the mask."
            where = f"{op.name} at {_location(trace, op)}, in {bad.sum():,} of {bad.size:,} values"
            yield Finding(f"{out[bad][0]}", f"It begins in {where}.{consequence} {why}")
    norms = [
        (op, to, size)
        for to, contributions in trace.recorder.sizes.items()
        for op, size in contributions
    ]
    if not_finite := [contribution for contribution in norms if not math.isfinite(contribution[2])]:
        op, to, size = max(not_finite, key=lambda contribution: contribution[0].time)
        name = trace.names.of(to, None) or "its input"
        where = f"{op.name} at {_location(trace, op)} gives {name} a gradient of {size}"
        hint = op.op.hint.partition("\n")[0]
        yield Finding(f"{size}", f"It begins in the backward pass: {where}.{consequence} {hint}")


def _masked_rows(trace: Trace) -> Iterator[Finding]:
    for op, _, _ in trace.results:
        inputs = trace.arrays[op][1]
        if isinstance(op.op, Softmax | LogSoftmax) and isinstance(inputs[0], np.ndarray):
            hidden = (inputs[0] < MASKED).all(op.op.dims)
        elif isinstance(op.op, FastAttention):
            mask, bias = inputs[3:5]
            if not isinstance(mask, np.ndarray) and not isinstance(bias, np.ndarray):
                continue
            masked = (False if mask is None else mask) | (False if bias is None else bias < MASKED)
            hidden = (masked | np.zeros((inputs[0].shape[-2], 1), bool)).all(-1)
        else:
            continue
        if hidden.any():
            *matrix, row = np.argwhere(np.atleast_1d(hidden))[0].tolist()
            first = f"row {row}" + (f" of {matrix}" if matrix else "")
            yield Finding(
                "masked",
                f"In {op.name} at {_location(trace, op)}, {hidden.sum():,} of {hidden.size:,} "
                f"rows are fully masked, and the first is {first}. Unless they are padding, the "
                "mask is inverted or off by one.",
            )


def _unlisted(trace: Trace) -> Iterator[Finding]:
    for title, root in trace.names.roots.items():
        listed = set(root.parameters())
        for path in (path for weight, path in all_weights(root).items() if weight not in listed):
            holder = printable(f"{title}.{path.partition('[')[0]}")
            yield Finding(
                "unlisted",
                f"{holder} is not in {title}.parameters(), so no optimizer gets it. "
                "Make it an nn.ModuleList or an nn.Parameter.",
            )


def _detached(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    nodes = dict.fromkeys(step.node for layer in layers for step in layer.time_steps)
    made = {id(memory_owner(out)): op for op, out, _ in trace.results} if nodes else {}
    # A "_backward" op is skipped, because it is meant to read saved values without their nodes.
    for op in (op for op in nodes if not op.name.endswith("_backward")):
        for parent, x in _inputs(trace, op):
            if (
                not parent
                and (producer := made.get(id(memory_owner(x))))
                and producer.time < op.time
            ):
                yield Finding(
                    "detached",
                    f"{op.name} at {_location(trace, op)} reads the result of {producer.name} at "
                    f"{_location(trace, producer)} as a constant. Look for detach() or .data.",
                )


def _unused(trace: Trace) -> Iterator[Finding]:
    leaves = trace.leaf_arrays
    weights = {name: w._node in leaves for name, w in trace.names.weights if w.requires_grad}
    if unused := [name for name, is_used in weights.items() if not is_used]:
        used = {path for name in weights if weights[name] for path in _paths(name)}
        parts = [next((f"all of {p}" for p in _paths(x) if p not in used), x) for x in unused]
        text = (
            f"Missing from the graph: {_list_names([*dict.fromkeys(parts)])}. Either forward "
            "never calls it, or detach(), no_grad or a new tensor cuts its result off. A forward "
            "hook on it runs only in the second case."
        )
        if trace.numbers and unused[0] == next(iter(weights)):
            text += f" The graph begins only at {_location(trace, next(reversed(trace.numbers)))}."
        yield Finding("unused", text)


def _paths(name: str) -> list[str]:
    """Return the paths of the modules that contain a weight, outermost first."""
    return [name[:i] for i, character in enumerate(name) if character == "."]


def _first_of(trace: Trace, layers: list[Layer], name: str = "") -> str:
    more = f", and likewise in {len(layers) - 1} more" if layers[1:] else ""
    return f"{name or layers[0].name} at {_location(trace, layers[0].node)}{more}"


def _is_dead(layer: Layer) -> bool:
    examples = sum(len(step.values) for step in layer.time_steps)
    units = layer.time_steps[0].values.shape[1]
    least = DEAD if examples >= 8 and units >= 16 else 1  # in a small sample, many are 0 by chance
    return examples * units >= 16 and (layer.dead or 0) >= least


def _saturated_layers(layers: list[Layer]) -> list[Layer]:
    # A sigmoid at the end gives a probability, which may well be near 0 or 1.
    layers = [x for x in layers if not (x.is_last and x.node.name == "sigmoid")]
    return [x for x in layers if (x.saturated or 0) > SATURATED and x.size >= 16]


def _dead(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    if dead := list(filter(_is_dead, layers)):
        yield Finding(
            "dead",
            f"{dead[0].dead:.0%} of the units are 0 for every example in {_first_of(trace, dead)}. "
            "They pass no gradient. Look for a bias far below 0, or a learning rate that is "
            "too high.",
        )


def _saturated(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    if saturated := _saturated_layers(layers):
        node = max(saturated[0].time_steps, key=lambda step: step.saturated or 0).node
        yield Finding(
            _unless_too_large("saturated", trace, layers, node),
            f"{saturated[0].saturated:.0%} of the values lie where the derivative is near 0 in "
            f"{_first_of(trace, saturated, node.name)}. Its largest term comes from "
            f"{_largest_term(trace, layers, node)}, whose weights or inputs are too large.",
        )


def _largest_term(trace: Trace, layers: list[Layer], node: Node) -> str:
    """Name the largest term of a nonlinearity's input, such as W x or U h in tanh(W x + U h)."""
    out, inputs, _ = trace.arrays[node]
    if isinstance(node.op, RECURRENT_OPS) and all(isinstance(x, np.ndarray) for x in inputs[:3]):
        x, w_ih, w_hh = inputs[:3]  # the fused op computes both terms itself
        at = 2 if rms(as_tuple(out)[0][:-1] @ w_hh.T) > rms(x @ w_ih.T) else 1
        return f"the product with {trace.names.of(node.parents[at], inputs[at]) or 'a matrix'}"
    names = {step.node: layer.name for layer in layers for step in layer.time_steps}
    path = [*_largest_terms(trace, node)] or [node]
    term = next((x for x in path if x in names), path[-1])
    return names.get(term) or (term.name if term.op else trace.name(term))


def _scale(trace: Trace, layer: Layer) -> str:
    is_tiny = 0 < math.hypot(layer.mean, layer.std) < MIN_STD
    is_tiny = is_tiny and not is_branch_scale(trace, layer.node)
    size = "large" if layer.std > MAX_STD else "small" if is_tiny else ""
    return size if layer.size >= 16 else ""


def _badly_scaled(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    for layer in layers:
        if size := _scale(trace, layer):
            first = _inputs(trace, layer.node) if layer.is_first else []
            data = [x for parent, x in first if not parent and x.dtype.kind == "f" and x.size > 1]
            given = f" Its input's std is {data[0].std(dtype=float):.2g}." if data else ""
            yield Finding(
                f"too {size}",
                f"The standard deviation (std) of the values is {layer.std:.2g} in "
                f"{_first_of(trace, [layer])}, where about 1 is usual.{given} The weights up to "
                f"there, or the inputs, are too {size}.",
            )


def _bad_logits(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    for op, losses, _ in trace.results:
        if isinstance(op.op, FastCrossEntropy) and (counted := np.count_nonzero(op.inputs[2])) >= 8:
            parent, guess = op.parents[0], math.log(op.inputs[0].shape[1])
            while parent.name in ("reshape", "permute"):
                parent = parent.parents[0]
            if isinstance(parent.op, Softmax):
                text = f"softmax at {_location(trace, parent)} feeds cross_entropy"
                yield Finding("twice", f"{text}, which has its own softmax. Pass it the logits.")
            if 5 * guess < (loss := losses.sum() / counted) < math.inf:
                text = f"cross_entropy at {_location(trace, op)} is {loss:.3g}"
                text += f", and a uniform guess gets {guess:.3g}"
                kind = _unless_too_large("too sure", trace, layers, op)
                yield Finding(kind, f"{text}. The logits are too large.")


def _matrices(trace: Trace) -> dict[Node, Array]:
    """Return the weight matrices. Biases are left out, since one before a norm has no effect."""
    leaves = trace.leaf_arrays.items()
    return {leaf: x for leaf, x in leaves if isinstance(x, np.ndarray) and x.ndim > 1 and x.size}


def _behind_a_zero_factor(trace: Trace) -> set[Node]:
    """Return the nodes of the branches whose trainable factor is 0 for now, as in ReZero."""
    found: set[Node] = set()
    for node in trace.nodes:
        is_zero = node.name == "mul" and any(p and not x.any() for p, x in _inputs(trace, node))
        learns = is_zero and any(norm(trace.grads.get(parent, 0)) for parent in node.parents)
        if node in found or (learns and is_branch_scale(trace, node)):
            found.update(x for x in node.parents if x and not norm(trace.grads.get(x, 0)))
    return found


def _stopped(trace: Trace, layers: list[Layer]) -> Iterator[Finding]:
    without_gradient = [leaf for leaf in _matrices(trace) if norm(trace.grads.get(leaf, 0)) == 0]
    waiting = _behind_a_zero_factor(trace) if without_gradient else set()
    without_gradient = [leaf for leaf in without_gradient if leaf not in waiting]
    if not without_gradient:
        return
    after = descendants(trace, without_gradient[:1])
    text = (
        f"The gradient of {_list_names([trace.name(leaf) for leaf in without_gradient])} is all 0."
    )
    for op, _, grad in trace.results:
        if op in after and np.any(grad):
            zeros = [trace.names.of(*pair) for pair in _inputs(trace, op) if not pair[1].any()]
            why = f", where {next(filter(None, zeros), 'an input')} is all 0" if zeros else ""
            blocking = [*filter(_is_dead, layers), *_saturated_layers(layers)]
            kind = (
                EFFECT
                if any(step.node is op for x in blocking for step in x.time_steps)
                else "stopped"
            )
            yield Finding(kind, f"{text} It stops in {op.name} at {_location(trace, op)}{why}.")


def _identical_rows(trace: Trace) -> Iterator[Finding]:
    for leaf, x in _matrices(trace).items():
        grad = trace.grads.get(leaf, np.zeros(1))
        has_equal_rows = np.allclose(grad, grad[:1], rtol=1e-4, atol=0) and grad.any()
        if len(x) >= 8 and x[0].size > 1 and (x == x[:1]).all() and has_equal_rows:
            text = f"All rows of {trace.name(leaf)} are equal, and so are their gradients"
            yield Finding("twins", f"{text}. Its units will never differ: use random weights.")
