"""Reading a trace for the usual reasons why a model does not learn. Causes come before effects."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import memory_owner
from ..engine.graph import Node
from ..engine.traits import as_tuple
from ..ops.activations import LogSoftmax, Softmax
from ..ops.fused.attention import FastAttention
from ..ops.fused.cross_entropy import FastCrossEntropy
from .anomaly import anomalies
from .layers import Layer
from .names import held_weights, printable
from .trace import OVER_TIME, Trace, norm

SATURATED, DEAD = 0.5, 0.8  # shares of a layer
NARROW, WIDE = 1e-4, 100  # spreads of a layer's values
GROWN, SHRUNK = 1e3, 1e-4  # factors on the gradient's way back
FORGOTTEN = 1e-7  # the same over time: float32 loses so small a share in a weight's sum
MASKED = -1e8  # a score below this stands for -∞
EFFECT = "effect"  # the kind of a finding that follows from an earlier one, and is not counted
USUAL = "depth", "time"  # the kinds of remark on a gradient that stays within bounds
IN_DEPTH = {
    "vanishes": " There a weight is too small, or a nonlinearity too flat. Start weights at a "
    "spread near 1/√inputs, or add residual connections.",
    "explodes": " There a weight is too large. Start weights at a spread near 1/√inputs.",
}
IN_TIME = {
    "vanishes": " Each step shrinks it. Use an LSTM with a forget bias above 1, or attention.",
    "explodes": " Each step enlarges it. Start the recurrent weights smaller, and clip gradients.",
}


class Remark(NamedTuple):
    """A word for what was seen, and a sentence that says where."""

    kind: str
    text: str

    @property
    def is_fault(self) -> bool:
        return self.kind not in (EFFECT, *USUAL)


def remarks_on(trace: Trace, layers: list[Layer]) -> list[Remark]:
    """The first case of each kind of fault, and then how the gradient changes on its way."""
    searches = [
        _not_finite(trace),
        _masked_rows(trace),
        _unlisted(trace),
        _detached(trace, layers),
        _unused(trace),
        _dead(trace, layers),
        _badly_scaled(trace, layers),
        _saturated(trace, layers),
        _bad_scores(trace, layers),
        _stopped(trace, layers),
        _twins(trace),
    ]
    with np.errstate(all="ignore"):
        found = [remark for search in searches if (remark := next(search, None))]
    scales = set(map(_scale, layers))
    follows = {"vanishes": "small" in scales or _flat(layers), "explodes": "large" in scales}
    flow = sorted([*_through_layers(layers), *_through_time(layers)], key=lambda x: not x.is_fault)
    return found + [Remark(EFFECT if follows.get(kind) else kind, text) for kind, text in flow]


def _at(trace: Trace, node: Node) -> str:
    """Where an op ran: "step 7 (cells.2, call 17 of 40, train.py:12)"."""
    parts = [path for path in trace.names.modules(node)[-1:] if path]
    if parts:
        count = max(n for op, n in trace.calls.items() if op.modules[-1] is node.modules[-1])
        parts += [f"call {trace.calls[node]} of {count}"] if count > 1 else []
    parts += filter(None, trace.source(node)[:1])
    return f"step {trace.numbers[node]}" + (f" ({', '.join(parts)})" if parts else "")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 4} more, up to {names[-1]}" if len(names) > 5 else ""
    return ", ".join(map(printable, names[:4] if more else names)) + more


def _inputs(trace: Trace, op: Node) -> list[tuple[Any, Any]]:
    pairs = zip(op.parents, trace.arrays[op][1])
    return [(source, x) for source, x in pairs if isinstance(x, np.ndarray)]


def _size(x: Any) -> float:
    """The root mean square."""
    return norm(x) / math.sqrt(x.size or 1)


def _largest_terms(trace: Trace, node: Node) -> Iterator[Node]:
    """Back from an op, always to the largest input, for as long as that is above 1."""
    while node.op:
        terms = [(source, x) for source, x in _inputs(trace, node) if x.dtype.kind == "f"]
        source, x = max(terms, key=lambda term: _size(term[1]), default=(None, None))
        if not source or _size(x) <= 1.01:  # as after a norm or a tanh
            return
        yield (node := source.origin[0])


def _unless_too_large(kind: str, trace: Trace, layers: list[Layer], node: Node) -> str:
    """That kind, or a mere effect if the op reads what a layer that is too large has made."""
    wide = {moment.node for x in layers if _scale(x) == "large" for moment in x.moments}
    return EFFECT if wide.intersection([node, *_largest_terms(trace, node)]) else kind


def _not_finite(trace: Trace) -> Iterator[Remark]:
    ends = [trace.loss.array, *(trace.grads.get(leaf, 0) for leaf in trace.leaf_arrays)]
    is_dropped = all(np.isfinite(x).all() for x in ends)
    fate = " It does not reach the weights: their gradients are finite." if is_dropped else ""
    for op, out, grad in trace.results:
        if np.isfinite(out).all():
            continue
        inputs = _inputs(trace, op)
        bad = anomalies(op.op, out, [x for _, x in inputs])
        if not np.isfinite(trace.loss.array):  # then a mask's infinity may be to blame too
            bad = bad | (np.isinf(out) & (grad != 0) & np.isfinite(grad))
        if bad.any():
            top = max((np.abs(x, dtype=float).max(initial=0) for _, x in inputs), default=0)
            why = op.op.hint.partition("\n")[0] or f"Its inputs reach {top:.2g}."
            for source, x in inputs:
                if not np.isfinite(x).all():
                    what = "NaN" if np.isnan(x).any() else "an infinity"
                    why = f"{trace.names.of(source, x) or 'An input'} held {what} already."
                    why += "" if source else " It needs no gradient: look at the data or the mask."
            where = f"{op.name} at {_at(trace, op)}, in {bad.sum():,} of {bad.size:,} values"
            yield Remark(f"{out[bad][0]}", f"It begins in {where}.{fate} {why}")
    sent = [(op, to, size) for to, shares in trace.shares.sizes.items() for op, size in shares]
    if spoiled := [share for share in sent if not math.isfinite(share[2])]:
        op, to, size = max(spoiled, key=lambda share: share[0].time)
        name = trace.names.of(to, None) or "its input"
        where = f"{op.name} at {_at(trace, op)} sends {size} to {name}"
        hint = op.op.hint.partition("\n")[0]
        yield Remark(f"{size}", f"It begins in the backward pass: {where}.{fate} {hint}")


def _masked_rows(trace: Trace) -> Iterator[Remark]:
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
            yield Remark(
                "masked",
                f"In {op.name} at {_at(trace, op)}, {hidden.sum():,} of {hidden.size:,} rows are "
                f"masked in full, and the first is {first}. Unless they are padding, the mask is "
                "inverted or off by one.",
            )


def _unlisted(trace: Trace) -> Iterator[Remark]:
    for title, root in trace.names.roots.items():
        listed = set(root.parameters())
        for path in (path for weight, path in held_weights(root).items() if weight not in listed):
            holder = printable(f"{title}.{path.partition('[')[0]}")
            yield Remark(
                "unlisted",
                f"{holder} is not in {title}.parameters(), so no optimizer gets it. "
                "Make it an nn.ModuleList or an nn.Parameter.",
            )


def _detached(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    nodes = dict.fromkeys(moment.node for layer in layers for moment in layer.moments)
    made = {id(memory_owner(out)): op for op, out, _ in trace.results} if nodes else {}
    for op in (op for op in nodes if not op.name.endswith("_backward")):  # it reads saved values
        for source, x in _inputs(trace, op):
            if not source and (maker := made.get(id(memory_owner(x)))) and maker.time < op.time:
                yield Remark(
                    "detached",
                    f"{op.name} at {_at(trace, op)} reads the result of {maker.name} at "
                    f"{_at(trace, maker)} without its history, as after detach() or .data.",
                )


def _unused(trace: Trace) -> Iterator[Remark]:
    leaves = trace.leaf_arrays
    weights = {name: w._node in leaves for name, w in trace.names.weights if w.requires_grad}
    if unused := [name for name, is_used in weights.items() if not is_used]:
        used = {path for name in weights if weights[name] for path in _paths(name)}
        parts = [next((f"all of {p}" for p in _paths(x) if p not in used), x) for x in unused]
        text = (
            f"Missing from the graph: {_some([*dict.fromkeys(parts)])}. Either forward never calls "
            "that, or detach(), no_grad or a new tensor cuts its result off. A forward hook on it "
            "runs only in the second case."
        )
        if trace.numbers and unused[0] == next(iter(weights)):
            text += f" The graph begins only at {_at(trace, next(reversed(trace.numbers)))}."
        yield Remark("unused", text)


def _paths(name: str) -> list[str]:
    """The modules that hold a weight, outermost first."""
    return [name[:i] for i, character in enumerate(name) if character == "."]


def _first_of(trace: Trace, layers: list[Layer], name: str = "") -> str:
    more = f", and likewise in {len(layers) - 1} more" if layers[1:] else ""
    return f"{name or layers[0].name} at {_at(trace, layers[0].node)}{more}"


def _is_dead(layer: Layer) -> bool:
    examples, units = sum(len(m.values) for m in layer.moments), layer.moments[0].values.shape[1]
    least = DEAD if examples >= 8 and units >= 16 else 1  # among few, many are 0 by chance
    return examples * units >= 16 and (layer.dead or 0) >= least


def _flat(layers: list[Layer]) -> list[Layer]:
    if layers and layers[-1].node.name == "sigmoid":  # a probability may well be near 0 or 1
        layers = layers[:-1]
    return [x for x in layers if (x.saturated or 0) > SATURATED and x.size >= 16]


def _dead(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    if dead := list(filter(_is_dead, layers)):
        yield Remark(
            "dead",
            f"{dead[0].dead:.0%} of the units are 0 for every example in {_first_of(trace, dead)}. "
            "They pass no gradient. Look for a bias far below 0, or too large a step.",
        )


def _saturated(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    if flat := _flat(layers):
        node = max(flat[0].moments, key=lambda moment: moment.saturated or 0).node
        yield Remark(
            _unless_too_large("saturated", trace, layers, node),
            f"{flat[0].saturated:.0%} of the values lie where the slope is near 0 in "
            f"{_first_of(trace, flat, node.name)}. Its largest term comes from "
            f"{_largest_term(trace, layers, node)}, whose weights or inputs are too large.",
        )


def _largest_term(trace: Trace, layers: list[Layer], node: Node) -> str:
    """What adds most to a nonlinearity's input, such as W x or U h in tanh(W x + U h)."""
    out, inputs, _ = trace.arrays[node]
    if isinstance(node.op, OVER_TIME) and all(isinstance(x, np.ndarray) for x in inputs[:3]):
        x, w_ih, w_hh = inputs[:3]  # its terms are inside it
        at = 2 if _size(as_tuple(out)[0][:-1] @ w_hh.T) > _size(x @ w_ih.T) else 1
        return f"the product with {trace.names.of(node.parents[at], inputs[at]) or 'a matrix'}"
    names = {moment.node: layer.name for layer in layers for moment in layer.moments}
    path = [*_largest_terms(trace, node)] or [node]
    term = next((x for x in path if x in names), path[-1])
    return names.get(term) or (term.name if term.op else trace.name(term))


def _scale(layer: Layer) -> str:
    is_tiny = 0 < math.hypot(layer.mean, layer.spread) < NARROW
    size = "large" if layer.spread > WIDE else "small" if is_tiny else ""
    return size if layer.size >= 16 else ""


def _badly_scaled(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    for layer in layers:
        if size := _scale(layer):
            first = _inputs(trace, layer.node) if layer is layers[0] else []
            data = [x for source, x in first if not source and x.dtype.kind == "f" and x.size > 1]
            given = f" Its input's spread is {data[0].std(dtype=float):.2g}." if data else ""
            yield Remark(
                f"too {size}",
                f"The values' spread reaches {layer.spread:.2g} in {_first_of(trace, [layer])}, "
                f"where about 1 is usual.{given} The weights up to there, or the inputs, are too "
                f"{size}.",
            )


def _bad_scores(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    for op, losses, _ in trace.results:
        if isinstance(op.op, FastCrossEntropy) and (counted := np.count_nonzero(op.inputs[2])) >= 8:
            source, guess = op.parents[0], math.log(op.inputs[0].shape[1])
            while source.name in ("reshape", "permute"):
                source = source.parents[0]
            if isinstance(source.op, Softmax):
                text = f"softmax at {_at(trace, source)} feeds cross_entropy, which has its own."
                yield Remark("twice", f"{text} Pass it the raw scores.")
            if 5 * guess < (loss := losses.sum() / counted) < math.inf:
                text = f"cross_entropy at {_at(trace, op)} is {loss:.3g}, and a blind guess gets"
                kind = _unless_too_large("too sure", trace, layers, op)
                yield Remark(kind, f"{text} {guess:.3g}. The scores are too large.")


def _matrices(trace: Trace) -> dict[Node, Any]:
    """The weights that have rows. A bias may have no effect by design, as before a norm."""
    leaves = trace.leaf_arrays.items()
    return {leaf: x for leaf, x in leaves if isinstance(x, np.ndarray) and x.ndim > 1 and x.size}


def _stopped(trace: Trace, layers: list[Layer]) -> Iterator[Remark]:
    stuck = [leaf for leaf in _matrices(trace) if norm(trace.grads.get(leaf, 0)) == 0]
    if not stuck:
        return
    behind = {stuck[0]}  # and all that comes from it
    for node in reversed(trace.nodes):
        if behind.intersection(node.parents):
            behind.add(node)
    text = f"The gradient of {_some([trace.name(leaf) for leaf in stuck])} is all 0."
    for op, _, grad in trace.results:
        if op in behind and np.any(grad):
            zeros = [trace.names.of(*pair) for pair in _inputs(trace, op) if not pair[1].any()]
            why = f", where {next(filter(None, zeros), 'an input')} is all 0" if zeros else ""
            shut = [*filter(_is_dead, layers), *_flat(layers)]
            kind = EFFECT if any(m.node is op for x in shut for m in x.moments) else "stopped"
            yield Remark(kind, f"{text} It stops in {op.name} at {_at(trace, op)}{why}.")


def _twins(trace: Trace) -> Iterator[Remark]:
    for leaf, x in _matrices(trace).items():
        grad = trace.grads.get(leaf, np.zeros(1))
        is_even = np.allclose(grad, grad[:1], rtol=1e-4, atol=0) and grad.any()
        if len(x) >= 8 and x[0].size > 1 and (x == x[:1]).all() and is_even:
            text = f"All rows of {trace.name(leaf)} are equal, and so are their gradients"
            yield Remark("twins", f"{text}: its units will never differ. Start them at random.")


def _through_layers(layers: list[Layer]) -> Iterator[Remark]:
    """How the gradient's norm changes on its way back, and where most."""
    sizes = {layer.name: layer.gradient for layer in layers if 0 < layer.gradient < math.inf}
    if len(sizes) > 1:
        kind, early, late = _trend(list(sizes.values()), SHRUNK, "depth")
        names = list(sizes)
        falls = np.diff(np.log(list(sizes.values())))
        changes = {"vanishes": falls, "explodes": -falls}.get(kind, np.abs(falls))
        least = changes.max() * (1 if kind == "depth" else 0.7)  # name those nearly as steep too
        steepest = [
            f"from {names[i + 1]} to {names[i]}, by × {sizes[names[i]] / sizes[names[i + 1]]:.2g}"
            for i in np.argsort(-changes)
            if changes[i] >= least
        ]
        more = f"; and likewise in {len(steepest) - 3} more" if steepest[3:] else ""
        yield Remark(
            kind,
            f"The gradient's norm goes from {sizes[names[late]]:.2g} at {names[late]} back to "
            f"{sizes[names[early]]:.2g} at {names[early]}. It changes most "
            f"{'; and '.join(steepest[:3])}{more}.{IN_DEPTH.get(kind, '')}",
        )


def _through_time(layers: list[Layer]) -> Iterator[Remark]:
    """The same over the time steps of the layer in which it changes most."""
    trends = []
    for layer in layers:
        times = {t: m.gradient for t, m in enumerate(layer.moments) if 0 < m.gradient < math.inf}
        if len(times) > 3:
            kind, *ends = _trend(list(times.values()), FORGOTTEN, "time")
            early, late = (list(times)[end] for end in ends)
            text = (
                f"In {layer.name}, the gradient's norm goes from {times[late]:.2g} at time step "
                f"{late} back to {times[early]:.2g} at time step {early}.{IN_TIME.get(kind, '')}"
            )
            change = abs(math.log(times[early]) - math.log(times[late]))
            trends.append((kind != "time", change, Remark(kind, text)))
    if trends:
        yield max(trends)[-1]


def _trend(sizes: list[float], least: float, usual: str) -> tuple[str, int, int]:
    """A word for some norms in forward order, and the earlier and later place that show it."""
    top, last = sizes.index(max(sizes)), len(sizes) - 1
    if sizes[0] < least * sizes[top]:
        return "vanishes", 0, top
    if sizes[top] > GROWN * max(sizes[last - last // 8 :]):  # the very last may be small by chance
        return "explodes", top, last
    return usual, 0, last
