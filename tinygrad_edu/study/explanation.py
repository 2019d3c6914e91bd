"""The backward pass, or a pass in forward mode, in words."""

import html
import math
import sys
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine.indexing import scattered
from ..engine.tensor import Tensor
from ..engine.traits import IndexedGrad
from .faults import Remark, remarks_on
from .folding import LIMIT
from .formulas import rule, rule_as_code
from .layers import Layer, layers_of
from .names import printable
from .notation import SMALL, beside, call, in_brief, in_full, number, subscript
from .steps import Step, Use, Value
from .tangents import TangentTrace
from .trace import Steps, Trace

LARGE = 30  # ops; a graph with more gets a summary even if nothing is wrong
WIDTH = 96
_NO_MATH = "tex2jax_ignore mathjax_ignore"  # or a notebook would typeset what stands between $s
_SPELLED = {"∂": "d", "×": "*", "·": "*", "→": "->", "Σ": "sum", "√": "sqrt ", "≤": "<=", "≥": ">="}
_SPELLED["ε"] = "eps"


class Row(NamedTuple):
    """A few words in the margin, and what stands beside them."""

    margin: str
    text: str
    kind: str = "prose"  # or "code", "value" or "gradient", whose spaces and lines matter
    # A row of the kind "chart" only says where the stepper draws the shares of the tensor named.


class Section(NamedTuple):
    """A heading and its rows."""

    title: str
    rows: list[Row]


def explain(
    loss: Tensor | Callable[..., Any],
    primals: Any = None,
    tangents: Any = None,
    *,
    names: Mapping[str, Any] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> "Explanation":
    """Tell how the gradient of `loss` is found, op by op. Print the result, or show it in a cell.

    It runs a real backward pass, hooks included, but leaves `.grad` and the graph as they were.
    It starts with the summary of `diagnose` if the graph is large or has a fault.
    Given a function, `primals` and `tangents`, it shows the forward mode of `jvp` instead.

    Args:
        names: such as `{"h": h}`. Other tensors are called after their module or their variable.
        limit: the most steps to show. A larger graph is folded by module or cut, with a note.
        module: show only the ops that ran in this module, such as "layers.2".
        steps: show only the steps with these numbers, such as `range(100, 110)`.
    """
    options = names, limit, module, steps
    if callable(loss):
        return _explanation(_carried(TangentTrace(loss, primals, tangents, *options)))
    if primals is not None or tangents is not None:
        raise TypeError("primals and tangents go with a function, as in explain(f, (x,), (v,))")
    return explained(Trace(loss, *options))


def diagnose(loss: Tensor, *, names: Mapping[str, Any] | None = None) -> "Explanation":
    """Say what keeps a model from learning, and where. Then give a table of its layers.

    The result's `faults` holds a `(kind, text)` for each finding, and is empty if there is none.
    """
    trace = Trace(loss, names)
    layers = layers_of(trace)
    remarks = remarks_on(trace, layers)
    text = _explanation([_summary(trace, remarks), *_table(layers)])
    text.faults = [remark for remark in remarks if remark.is_fault]
    return text


class Explanation(str):
    """A text, which a notebook shows as a table."""

    faults: list[Remark]  # of `diagnose`
    _sections: list[Section]

    def __str__(self) -> str:
        """The text, with the symbols spelled out that standard output could not print."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.translate({ord(symbol): _spelled(symbol, encoding) for symbol in set(self)})

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f'<table class="{_NO_MATH}">{"".join(map(_as_html, self._sections))}</table>'


def _explanation(sections: list[Section]) -> Explanation:
    sections = [Section(title, [r for r in rows if r.kind != "chart"]) for title, rows in sections]
    text = Explanation("\n\n".join(map(_as_text, sections)))
    text._sections = sections
    return text


def explained(trace: Trace) -> Explanation:
    """The forward pass in brief, then each step of the backward pass, and the totals."""
    calls = {call(step): in_brief(step.outputs[0].array) for step in reversed(trace.steps)}
    width = max((len(text) for text in calls if len(text) < WIDTH // 2), default=0)
    forward = [Row("", f"{text:{width}}  → {made}", "value") for text, made in calls.items()]
    sections = [*summary(trace), *_notes(trace), Section("Forward", forward)]
    sections.append(Section("Backward", [Row("", introduction(trace))]))
    return _explanation([*sections, *(backward_step(trace, s) for s in trace.steps), totals(trace)])


def _notes(trace: Steps) -> list[Section]:
    return [Section("Note", _rows("", trace.notes, "prose"))] if trace.notes else []


def _carried(trace: TangentTrace) -> list[Section]:
    """A pass in forward mode: each op with the tangents that it reads and makes."""

    def tangents(margin: str, values: list[Value]) -> list[Row]:
        texts = [
            beside(f"∂{x.name}/∂ε = ", in_full(trace.tangents[x.source]))
            if x.source in trace.tangents
            else f"{x.name} has no tangent: it counts as a constant"
            for x in dict.fromkeys(values)
        ]
        return _rows(margin, texts, "gradient")

    method = (
        "Move each input by ε times its tangent. The tangent ∂t/∂ε of a tensor t says how fast t "
        "then changes. The pass visits the ops from first to last. An op multiplies each tangent "
        "that comes in by its own derivative (the chain rule), and adds the products up."
    )
    sections = [*_notes(trace), Section("Forward mode", [Row("", method)])]
    for step in reversed(trace.steps):
        moving = [use.value for use in step.inputs if use.value.source in trace.tangents]
        rows = tangents("comes in", moving) + tangents("goes out", step.outputs)
        sections.append(Section(_title(trace, step), forward_step(trace, step).rows + rows))
    rows = value_rows("value", {end.name: end.array for end in trace.ends})
    return [*sections, Section("Result: what jvp returns", rows + tangents("tangent", trace.ends))]


def summary(trace: Trace) -> list[Section]:
    """What matters most, unless the graph is small and sound or the user has chosen a part."""
    remarks = remarks_on(trace, layers_of(trace)) if trace.is_whole else []
    is_large = trace.is_whole and len(trace.numbers) > LARGE
    return [_summary(trace, remarks)] if is_large or any(x.is_fault for x in remarks) else []


def _summary(trace: Trace, remarks: list[Remark]) -> Section:
    count = sum(remark.is_fault for remark in remarks)
    found = {0: "no fault", 1: "1 likely fault"}.get(count, f"{count} likely faults")
    loss = f"{trace.loss.name} = {in_full(trace.loss.array)}"
    rows = [Row(*remark) for remark in remarks]
    if any(" at step " in remark.text for remark in remarks):
        rows.append(Row("steps", "They count back from the loss: a higher step ran earlier."))
    ops = "1 op" if len(trace.numbers) == 1 else f"{len(trace.numbers):,} ops"
    return Section(f"Summary: {found} found in {ops}, with {loss}", rows)


def _table(layers: list[Layer]) -> list[Section]:
    lines = [f"{'mean':>9}{'spread':>10}{'saturated':>10}{'dead':>6}{'gradient':>10}  layer"]
    for layer in layers:
        saturated, dead = ("" if x is None else f"{x:.0%}" for x in (layer.saturated, layer.dead))
        times = f", {len(layer.moments)} time steps" if len(layer.moments) > 1 else ""
        lines.append(
            f"{layer.mean:9.2g}{layer.spread:10.2g}{saturated:>10}{dead:>6}"
            f"{layer.gradient:10.2g}  {layer.name}{times}"
        )
    return [Section("Layers, first to last", [Row("", "\n".join(lines), "code")])] if layers else []


def introduction(trace: Trace) -> str:
    """The whole method, in three sentences."""
    top = trace.loss.name
    return (
        f"The gradient ∂{top}/∂t says how fast {top} changes when a tensor t does. The pass starts "
        f"from ∂{top}/∂{top} = 1 and visits the ops from last to first, so that each gradient is "
        "complete before it is passed on. An op multiplies the gradient that comes in by its own "
        "derivative (the chain rule), and sends each input its share."
    )


def forward_step(trace: Steps, step: Step) -> Section:
    """Where the op ran, its rule, and the values that it read and made."""
    read = {use.value.name: use.array for use in step.inputs if use.value.name}
    made = {value.name: value.array for value in step.outputs}
    more = [Row("", f"and {step.hidden_inputs:,} more")] if step.hidden_inputs else []
    rows = _what_ran(trace, step) + value_rows("inputs", read) + more + value_rows("result", made)
    return Section(call(step), rows)


def _what_ran(trace: Steps, step: Step) -> list[Row]:
    if step.is_folded:
        counts = Counter(node.name for node in step.nodes).most_common()
        return [Row("folded", printable(", ".join(f"{count:,} {op}" for op, count in counts)))]
    op = step.node.op._original
    rows = [Row("source", "  ".join(trace.source(step.node)).strip(), "code")]
    rows += [Row("module", module, "code") for module in step.modules[-1:] if module]
    rows += _rows("rule", rule(step, op), "prose") or [Row("rule", rule_as_code(op), "code")]
    if op.reference:
        rows.append(Row("fused", "Compute the loss inside tg.unfused() to see its primitive ops."))
    return rows


def value_rows(margin: str, arrays: Mapping[str, Any]) -> list[Row]:
    """A row for each named array."""
    return _rows(margin, [beside(f"{name} = ", in_full(x)) for name, x in arrays.items()], "value")


def backward_step(trace: Trace, step: Step) -> Section:
    """The op as it ran forward, the gradient that comes in, and the shares that go out."""
    rows = forward_step(trace, step).rows
    for value in step.outputs:
        rows += gradient_rows(trace, value, "comes in")
    sent = [row for use in step.inputs if use.share is not None for row in _sent(trace, use)]
    rows += [row._replace(margin="" if i else "sends") for i, row in enumerate(sent)]
    return Section(_title(trace, step), rows)


def _title(trace: Steps, step: Step) -> str:
    first, last = sorted([step.number, trace.numbers[step.nodes[-1]]])
    return (f"Steps {first} to {last}" if step.is_folded else f"Step {first}") + f": {call(step)}"


def totals(trace: Trace) -> Section:
    """Each leaf's gradient."""
    rows = []
    for leaf in trace.leaves:
        rows += gradient_rows(trace, leaf, "total")
        tensor = leaf.source.tensor() if leaf.source else None
        if tensor is not None and tensor.grad is not None and tensor.grad._array.any():
            rows.append(Row("", f"{leaf.name}.grad is not zero: this will add to what it holds."))
    return Section("Totals: what backward() adds to each leaf's .grad", rows)


def gradient_rows(trace: Trace, value: Value, margin: str) -> list[Row]:
    """A complete gradient, and the shares that it is the sum of."""
    left = f"∂{trace.loss.name}/∂{value.name} = "
    if value.grad is None:
        return [Row(margin, f"{left}0, since nothing used it", "gradient")]
    text = beside(left, in_full(value.grad))
    if value.use_count == len(value.uses) == 1:
        text += f"  from step {value.uses[0].step.number}"
    rows = [Row(margin, text, "gradient")]
    if value.use_count > 1:
        times = "twice" if value.use_count == 2 else f"{value.use_count:,} times"
        text = f"{value.name} was used {times}, so that is the sum of its shares"
        rows.append(Row("", text + (":" if value.uses else ", from steps that are not shown.")))
        rows += [Row("", value.name, "chart")] * (value.use_count > 2)
        for use in value.uses:
            sign = " " if use is value.uses[0] else "+"
            share = beside(f"{sign} from step {use.step.number}: ", _share(use))
            rows.append(Row("", share, "gradient"))
        if value.uses and (more := value.use_count - len(value.uses)):
            rows.append(Row("", f"+ {more:,} not shown", "gradient"))
    if value.source and value.source.hooks:
        rows.append(Row("", f"This is the gradient after your hook on {value.name}."))
    return rows


def _sent(trace: Trace, use: Use) -> list[Row]:
    """What one input gets, and how."""
    name, out = use.value.name, use.step.outputs[0]
    left = f"to {name}: "
    if isinstance(use.share, IndexedGrad):
        return [Row("", beside(left, _share(use)), "gradient")]
    wide, shape = np.shape(use.returned), use.share.shape
    if math.prod(wide) != math.prod(shape):
        padded = (1,) * (len(wide) - len(shape)) + shape
        axes = [str(axis) for axis, size in enumerate(wide) if size != padded[axis]]
        over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(axes)}"
        was = f"shape {shape}" if shape else "one number"
        why = f"{name} was broadcast from {was} to {wide}, so the engine sums over {over}:"
        return [
            Row("", beside(left, in_full(use.returned)), "gradient"),
            Row("", why),
            Row("", beside(left, _share(use)), "gradient"),
        ]
    if len(use.step.outputs) == 1 and np.ndim(out.grad) == len(shape) == 0:
        # Between single numbers the chain rule is one product, so write it out.
        slope = float(use.share) / float(out.grad) if out.grad else math.nan
        if math.isfinite(slope):
            if sum(other.value is use.value for other in use.step.inputs) == 1:  # unlike x * x
                left += f"∂{trace.loss.name}/∂{out.name} × ∂{out.name}/∂{name} = "
            left += f"{number(out.grad)} × {number(slope)} = "
    return [Row("", beside(left, _share(use)), "gradient")]


def _share(use: Use) -> str:
    if not isinstance(use.share, IndexedGrad):
        return in_full(use.share)
    key, values = use.share
    if math.prod(use.array.shape) > SMALL:
        return f"{in_full(values)} at {subscript(key)}, and 0 elsewhere"
    return in_full(scattered(use.array.shape, [use.share]))


def _rows(margin: str, texts: list[str], kind: str) -> list[Row]:
    return [Row("" if i else margin, text, kind) for i, text in enumerate(texts)]


def _as_text(section: Section) -> str:
    indent = 10 if any(row.margin for row in section.rows) else 0
    lines = [section.title]
    for margin, text, kind in section.rows:
        if kind == "prose":
            text = textwrap.fill(text, WIDTH - indent)
        elif kind != "code" and "\n" not in text:  # a long vector; a matrix keeps its columns
            text = "\n    ".join(textwrap.wrap(text, WIDTH - indent, break_long_words=False))
        lines.append(beside(f"  {margin:{indent}}", text))
    return "\n".join(lines)


def _spelled(symbol: str, encoding: str) -> str:
    if symbol.encode(encoding, "ignore"):
        return symbol
    mark = {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(symbol).split(" ")[0], "")
    plain = _SPELLED.get(symbol) or mark + unicodedata.normalize("NFKC", symbol).replace("−", "-")
    return plain.encode(encoding, "namereplace").decode(encoding)


def _as_html(section: Section) -> str:
    # Styles stand inline, since notebooks drop style sheets. These colours suit light and dark.
    cell = "text-align:left;vertical-align:top;padding:1px 8px"
    code = "font-family:monospace;white-space:pre-wrap"
    styles = {"prose": "max-width:48em", "gradient": f"{code};color:#d9590b"}
    rows = [f'<th colspan="2" style="{cell};padding-top:1em">{html.escape(section.title)}</th>']
    rows += [
        f'<td style="{cell};opacity:.7">{margin}</td>'
        f'<td style="{cell};{styles.get(kind, code)}">{html.escape(text)}</td>'
        for margin, text, kind in section.rows
    ]
    return "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
