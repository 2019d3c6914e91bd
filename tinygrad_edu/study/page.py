"""The stepper: one HTML page that plays the forward pass and then the backward pass.

All wording and numbers are made here. The page's scripts only lay them out.
"""

import html
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..engine.tensor import Tensor
from .boxes import Box, boxes_and_arrows
from .explanation import (
    Row,
    Section,
    backward_step,
    forward_step,
    gradient_rows,
    introduction,
    summary,
    totals,
    value_rows,
)
from .folding import LIMIT
from .notation import in_brief, label, number
from .steps import Value
from .trace import Trace

MOST_BARS = 200  # in a chart; with more shares, a bar stands for the largest of several
_HELP = [
    Row("keys", "Step with ← and →, jump with Home and End, search with /, or click a box."),
    Row("boxes", "Those edged in green are the leaves, whose gradients we want."),
    Row("", "Dashed ones are constants. One with a thick edge is a folded module."),
    Row("colours", "Values flow down, in blue. Gradients flow back up, in orange."),
    Row("", "The deeper its orange, the larger a box's gradient. Grey is 0; red is inf or NaN."),
]


def stepper(
    loss: Tensor,
    path: str | PathLike[str] | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> "Page":
    """Write a page that steps through the graph of `loss`. The rest is as for `explain`.

    The page needs no network. A notebook shows the result inline, with or without a `path`.
    """
    page = paged(Trace(loss, names, limit, module, steps))
    if path is not None:
        Path(path).write_text(page.html, "utf-8")
    return page


@dataclass
class Page:
    """The page's `html`, which a notebook shows in a frame of its own."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Stepper" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:620px;border:0"></iframe>'
        )


def paged(trace: Trace) -> Page:
    """The template, filled with its style, its scripts and the trace."""
    # With no "<" left in it, the data cannot end the script element that holds it.
    data = json.dumps(_data(trace)).replace("<", "\\u003c")
    script = "".join(_asset(f"{name}.js") for name in ("layout", "graph", "stepper"))
    template = Template(_asset("stepper.html"))
    return Page(template.substitute(style=_asset("stepper.css"), script=script, data=data))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _data(trace: Trace) -> dict[str, Any]:
    """The frames are the start, each op forward and backward, and the totals.

    A card is a frame off that path, for a tensor that no step shown has made.
    """
    boxes, arrows = boxes_and_arrows(trace)
    ops = [(i, box.step) for i, box in enumerate(boxes) if box.step]
    given = {box.title: box.values[0].array for box in boxes if box.title and not box.step}
    rows = [row for title, rows in summary(trace) for row in (Row("", title), *rows)]
    rows += [*_HELP, Row("method", introduction(trace)), *value_rows("given", given)]

    title = f"How the gradient of {trace.loss.name} is found"
    frames = [
        _frame("start", "start", None, Section(title, rows)),
        *(_frame("forward", f"forward-{s.number}", i, forward_step(trace, s)) for i, s in ops),
        *(_frame("backward", f"{s.number}", i, backward_step(trace, s)) for i, s in reversed(ops)),
        _frame("totals", "totals", None, totals(trace)),
    ]
    homes = {use.value: i for i, step in reversed(ops) for use in step.inputs}  # a folded weight's
    homes |= {value: i for i, box in enumerate(boxes) for value in box.values}
    made = {value for _, step in ops for value in step.outputs}
    cards = [_card(trace, value, i) for value, i in homes.items() if value not in made]
    return {
        "notes": trace.notes,
        "opCount": len(trace.numbers),
        "frames": frames,
        "cards": sorted(cards, key=lambda card: card["box"]),
        "charts": {v.name: _bars(trace, v) for v in (*homes, *trace.leaves) if v.use_count > 2},
        "boxes": list(map(_box, boxes)),
        "arrows": [
            {"from": start, "to": end, "hasShare": use.share is not None}
            for start, end, use in arrows
        ],
    }


def _frame(phase: str, address: str, box: int | None, section: Section) -> dict[str, Any]:
    return {"phase": phase, "address": address, "box": box, **section._asdict()}


def _card(trace: Trace, value: Value, box: int) -> dict[str, Any]:
    rows = value_rows("value", {label(value): value.array})
    rows += gradient_rows(trace, value, "gradient") if value.source else [Row("", "A constant.")]
    return _frame("tensor", f"tensor-{value.name or box}", box, Section(label(value), rows))


def _bars(trace: Trace, value: Value) -> dict[str, Any]:
    """The size of every share, shown or not, in forward order. Heights are on a log scale."""
    assert value.source is not None
    shares = trace.shares.sizes[value.source][::-1]
    each = math.ceil(len(shares) / MOST_BARS) or 1
    runs = (shares[i : i + each] for i in range(0, len(shares), each))
    tallest = [run[np.argmax([size for _, size in run])] for run in runs]
    finite = [size for _, size in tallest if 0 < size < math.inf] or [math.nan]
    high = math.log10(max(finite))
    low = min(math.log10(min(finite)), high - 1)
    bars = [
        {
            "step": trace.numbers.get(op),
            "size": number(size),
            "height": (math.log10(size) - low) / (high - low) if 0 < size < math.inf else None,
        }
        for op, size in tallest
    ]
    caption = f"The norms of its {len(shares):,} shares, first use to last"
    caption += f", as the largest of each {each}" if each > 1 else ""
    if not math.isnan(high):
        caption += f", on a log scale from {number(min(finite))} to {number(max(finite))}"
    return {"bars": bars, "caption": f"{caption}."}


def _box(box: Box) -> dict[str, Any]:
    values, ops = box.values[:3], len(box.step.nodes) if box.step else 0
    modules = box.step.modules if box.step else ()
    grads = [in_brief(value.grad, by_norm=True) for value in values if value.grad is not None]
    return {
        "title": box.title,
        "kind": box.kind,
        "heat": box.heat,
        "module": f"{ops:,} ops" if ops > 1 else modules[-1] if modules[1:] else "",
        "path": box.modules,
        "own": modules[-1:] if ops > 1 else [],
        "ops": ops,
        "value": ", ".join(dict.fromkeys(in_brief(value.array) for value in values)),
        "grad": f"grad {', '.join(grads)}" if grads else "",
        "shareCount": sum(value.use_count for value in box.values),
    }
