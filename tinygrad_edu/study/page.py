"""The stepper: one HTML page that plays the forward pass and then the backward pass.

All wording and numbers are made here. The page's scripts only lay them out.
"""

import html
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any, Self

from ..engine.tensor import Tensor
from .boxes import Box, boxes_and_arrows
from .explanation import Row, backward_step, forward_rows, introduction, totals, value_rows
from .folding import LIMIT
from .names import callers_variables
from .notation import call, in_brief
from .trace import Step, Trace

_HELP = [
    Row("keys", "Step with ← and →, jump with Home and End, drag the slider, or click a box."),
    Row("boxes", "Green ones are the leaves, whose gradients we want. Dashed ones are constants."),
    Row("", "Values flow down, in blue. Gradients flow back up, in orange."),
]


def stepper(
    loss: Tensor,
    path: str | PathLike[str] | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    limit: int = LIMIT,
) -> "Page":
    """Write a page that steps through the graph of `loss`. The rest is as for `explain`.

    The page needs no network. A notebook shows the result inline, with or without a `path`.
    """
    page = Page.of(Trace(loss, names or {}, callers_variables(), limit))
    if path is not None:
        Path(path).write_text(page.html, "utf-8")
    return page


@dataclass
class Page:
    """The page's `html`, which a notebook shows in a frame of its own."""

    html: str = field(repr=False)

    @classmethod
    def of(cls, trace: Trace) -> Self:
        # With no "<" left in it, the data cannot end the script element that holds it.
        data = json.dumps(_data(trace)).replace("<", "\\u003c")
        script = _asset("layout.js") + _asset("stepper.js")
        template = Template(_asset("stepper.html"))
        return cls(template.substitute(style=_asset("stepper.css"), script=script, data=data))

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Stepper" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:620px;border:0"></iframe>'
        )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _data(trace: Trace) -> dict[str, Any]:
    """Frame 0 is the start. Then comes one for each op, forward and backward, and the totals."""
    boxes, arrows = boxes_and_arrows(trace)
    ops = [(i, box.step) for i, box in enumerate(boxes) if box.step]
    given = {box.title: box.values[0].array for box in boxes if box.title and not box.step}
    rows = [*_HELP, Row("method", introduction(trace)), *value_rows("given", given)]

    frames: list[tuple[str, int | None, str, list[Row]]]
    frames = [("start", None, f"How the gradient of {trace.loss.name} is found", rows)]
    frames += [("forward", i, call(step), forward_rows(step)) for i, step in ops]
    frames += [("backward", i, *backward_step(trace, step)) for i, step in reversed(ops)]
    frames += [("totals", None, *totals(trace))]
    return {
        "notes": trace.notes,
        "frames": [dict(zip(("phase", "box", "title", "rows"), frame)) for frame in frames],
        "boxes": [_box(box) for box in boxes],
        "arrows": [
            {"from": start, "to": end, "hasShare": use.share is not None}
            for start, end, use in arrows
        ],
    }


def _caption(step: Step) -> str:
    if step.is_folded:
        return f"{len(step.group.nodes):,} ops"
    return step.modules[-1] if len(step.modules) > 1 else ""


def _box(box: Box) -> dict[str, Any]:
    grads = [in_brief(value.grad, norm=True) for value in box.values[:3] if value.grad is not None]
    return {
        "title": box.title,
        "kind": box.kind,
        "module": _caption(box.step) if box.step else "",
        "value": ", ".join(dict.fromkeys(in_brief(value.array) for value in box.values[:3])),
        "grad": f"grad {', '.join(grads)}" if grads else "",
        "shareCount": sum(value.use_count for value in box.values),
    }
