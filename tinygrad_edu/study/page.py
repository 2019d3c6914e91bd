"""The stepper: one HTML page that plays the forward pass and then the backward pass.

This file makes the text and the numbers, and the page's scripts lay them out.
"""

import html
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import resources
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.tensor import Tensor
from ..nn import Module
from .boxes import Box, boxes_and_arrows, time_steps
from .explanation import (
    backward_step,
    forward_introduction,
    forward_result,
    forward_step,
    gradient_rows,
    introduction,
    summary,
    token_rows,
    totals,
    value_rows,
)
from .folding import LIMIT
from .forward import ForwardTrace, Tokens
from .notation import format_briefly, label, number
from .page_arrays import PageArrays
from .sections import Row, Section
from .steps import Step, Value
from .trace import Trace

MAX_BARS = 200  # the most bars in a chart; beyond that, each bar shows the largest of a group
_SCRIPTS = "layout", "graph", "arrays", "search", "stepper"
_HELP = [
    Row("keys", "Step with ← and →, jump with Home and End, search with /, or click a box."),
    Row("boxes", "Boxes with a green edge are the leaves, whose gradients we want."),
    Row("", "Dashed boxes are constants. A box with a thick edge is a folded module."),
    Row("colours", "Values flow down, in blue. Gradients flow back up, in orange."),
    Row("", "Darker orange means a larger gradient. Grey is 0, and red is inf or NaN."),
]


def stepper(
    loss: Tensor | Callable[..., object],
    path: object = None,
    *more: object,
    tokens: Tokens | None = None,
    names: Mapping[str, Tensor | Module] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> "Page":
    """Write a page that steps through the graph of `loss`, as in `stepper(loss, "page.html")`.

    `stepper(model, *inputs, "page.html")` calls a module, and steps through that forward pass.
    There the path is the last positional argument, and it may be left out.

    The page needs no network. A notebook shows the result inline, with or without a `path`.
    The other arguments are those of `explain`.

    Home and End go to the start and to the totals, and Tab and Enter select a box. The key /
    searches for words such as "step 16" or "time step 3 tanh". An address that ends in `#5` opens
    step 5, and `#tensor-w` opens `w`. In a notebook, click the page so that it gets the keyboard.

    A tensor that is used three times or more gets a bar chart of its gradient's contributions. In a
    recurrent loop the bars show their time steps, for which `nn.LSTM` needs `unfused`. The page
    holds up to 4,096 numbers of a tensor, and fewer if all together would be more than 300,000.
    `measure` gives them all.
    """
    inputs = [path, *more] if more or path is not None else []
    last = inputs[-1] if inputs else None
    # A model may read text, so only a name that ends in .html is taken as its page's path.
    is_text = callable(loss) and isinstance(last, str) and not last.endswith(".html")
    file = None
    if isinstance(last, PathLike | str) and not is_text:
        inputs, file = inputs[:-1], Path(last)
    if callable(loss):
        page = page_from_trace(ForwardTrace(loss, inputs, tokens, names, limit, module, steps))
    elif inputs or tokens is not None:
        raise TypeError('inputs and tokens go with a module, as in stepper(model, x, "page.html")')
    else:
        page = page_from_trace(Trace(loss, names, limit, module, steps))
    if file is not None:
        file.write_text(page.html, "utf-8")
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


def page_from_trace(trace: Trace | ForwardTrace) -> Page:
    """Fill the HTML template with the style, the scripts and the data of the trace."""
    # With no "<" left in it, the data cannot end the script element that holds it.
    data = json.dumps(_data(trace), separators=(",", ":")).replace("<", "\\u003c")
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    template = Template(_asset("stepper.html"))
    return Page(template.substitute(style=_asset("stepper.css"), script=script, data=data))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _data(trace: Trace | ForwardTrace) -> dict[str, object]:
    """Return the data for the page's scripts.

    A frame is one position of the slider: the start, each op forward, each op backward, and the
    totals. A card describes a tensor that no shown step computed, and it opens with a click.
    """
    boxes, arrows = boxes_and_arrows(trace)
    ops = [(i, box.step) for i, box in enumerate(boxes) if box.step]
    frames = _frames(trace, boxes, ops) if isinstance(trace, Trace) else _forward_frames(trace, ops)
    # A weight inside a folded module has no box, so it belongs to the first box that uses it.
    box_of = {use.value: i for i, step in reversed(ops) for use in step.inputs}
    box_of |= {value: i for i, box in enumerate(boxes) for value in box.values}
    made = {value for _, step in ops for value in step.outputs}
    cards = [_card(trace, value, i) for value, i in box_of.items() if value not in made]
    arrays, times = PageArrays(), time_steps(trace)
    for frame in (*frames, *cards):
        frame["rows"] = list(map(arrays.row, frame["rows"]))
    charts = {}
    if isinstance(trace, Trace):
        charts = {
            v.name: _bars(trace, v, times) for v in (*box_of, *trace.leaves) if v.use_count > 2
        }
    return {
        "arrays": arrays.data(),
        "notes": trace.notes,
        "opCount": len(trace.numbers),
        "hasBackward": isinstance(trace, Trace),
        "frames": frames,
        "cards": sorted(cards, key=lambda card: card["box"]),
        "charts": charts,
        "boxes": list(map(_box, boxes)),
        "arrows": [
            {"from": start, "to": end, "hasContribution": use.contribution is not None}
            for start, end, use in arrows
        ],
    }


def _frames(trace: Trace, boxes: list[Box], ops: list[tuple[int, Step]]) -> list[dict[str, Any]]:
    given = {box.title: box.values[0].array for box in boxes if box.title and not box.step}
    rows = [row for title, rows in summary(trace) for row in (Row("", title), *rows)]
    rows += [*_HELP, Row("method", introduction(trace)), *value_rows("given", given)]

    title = f"How the gradient of {trace.loss.name} is computed"
    return [
        _frame("start", "start", None, Section(title, rows)),
        *(_frame("forward", f"forward-{s.number}", i, forward_step(trace, s)) for i, s in ops),
        *(_frame("backward", f"{s.number}", i, backward_step(trace, s)) for i, s in reversed(ops)),
        _frame("totals", "totals", None, totals(trace)),
    ]


def _forward_frames(trace: ForwardTrace, ops: list[tuple[int, Step]]) -> list[dict[str, Any]]:
    """Return the frames of a page that has no backward pass."""
    start = Section("The forward pass", [_HELP[0], *forward_introduction(trace)])
    return [
        _frame("start", "start", None, start),
        *(
            _frame("forward", f"{trace.numbers[s.nodes[-1]]}", i, forward_step(trace, s))
            for i, s in ops
        ),
        _frame("result", "result", None, forward_result(trace)),
    ]


def _frame(phase: str, address: str, box: int | None, section: Section) -> dict[str, Any]:
    return {"phase": phase, "address": address, "box": box, **section._asdict()}


def _card(trace: Trace | ForwardTrace, value: Value, box: int) -> dict[str, Any]:
    rows = token_rows("value", [value])
    if isinstance(trace, Trace):
        rows += gradient_rows(trace, value, "gradient") if value.node else [Row("", "A constant.")]
    return _frame("tensor", f"tensor-{value.name or box}", box, Section(label(value), rows))


def _bars(trace: Trace, value: Value, times: Mapping[Node, tuple[int, int]]) -> dict[str, object]:
    """Return a bar chart of the norms of all contributions, in forward order, on a log scale."""
    assert value.node is not None
    contributions = trace.recorder.sizes[value.node][::-1]
    each = math.ceil(len(contributions) / MAX_BARS) or 1
    groups = (contributions[i : i + each] for i in range(0, len(contributions), each))
    tallest = [group[np.argmax([size for _, size in group])] for group in groups]
    finite = [size for _, size in tallest if 0 < size < math.inf] or [math.nan]
    high = math.log10(max(finite))
    low = min(math.log10(min(finite)), high - 1)
    bars = [
        {
            "step": trace.numbers.get(op),
            "timeStep": times[op][0] if op in times else None,
            "size": number(size),
            "height": (math.log10(size) - low) / (high - low) if 0 < size < math.inf else None,
        }
        for op, size in tallest
    ]
    caption = (
        f"The norms of its {len(contributions):,} contributions, from the first use to the last"
    )
    caption += f", with a bar for the largest in each group of {each}" if each > 1 else ""
    if not math.isnan(high):
        caption += f", on a log scale from {number(min(finite))} to {number(max(finite))}"
    return {"bars": bars, "caption": f"{caption}."}


def _time_groups(time_step: int, length: int) -> list[str]:
    """Name the groups that a time step folds into. The middle of a long loop is one group."""
    middle = [f"time steps 2 to {length - 3}"] if length > 6 and 2 <= time_step < length - 2 else []
    return [*middle, f"time step {time_step}"]


def _box(box: Box) -> dict[str, object]:
    values, ops = box.values[:3], len(box.step.nodes) if box.step else 0
    modules = box.step.modules if box.step else ()
    grads = [format_briefly(value.grad, by_norm=True) for value in values if value.grad is not None]
    return {
        "title": box.title,
        "kind": box.kind,
        "heat": box.heat,
        "module": f"{ops:,} ops" if ops > 1 else modules[-1] if modules[1:] else "",
        "path": box.modules,
        "own": modules[-1:] if ops > 1 else [],
        "ops": ops,
        "timeStep": box.time[0] if box.time else None,
        "times": _time_groups(*box.time) if box.time else [],
        "value": ", ".join(dict.fromkeys(format_briefly(value.array) for value in values)),
        "grad": f"grad {', '.join(grads)}" if grads else "",
        "useCount": sum(value.use_count for value in box.values),
    }
