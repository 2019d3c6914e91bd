"""The trace as boxes and arrows, for the page and the picture."""

import math
from dataclasses import dataclass

from .notation import call, doer, results
from .steps import Step, Use, Value, is_parameter
from .trace import Trace, norm

LONGEST_CALL = 24  # characters; a box with a longer one leaves the arguments out
DECADES = 8  # below the largest gradient, over which a box's colour fades

Arrow = tuple[int, int, Use]  # from one box's index to another's


@dataclass
class Box:
    """An op with its results, or a tensor that no op shown has made."""

    title: str
    kind: str  # "op", "folded", "leaf", "constant", or "cut" for what an op not shown has made
    values: list[Value]
    step: Step | None = None
    heat: float | None = None  # its gradient on a log scale from 0 to 1; 2 if that is not finite

    @property
    def modules(self) -> tuple[str, ...]:
        """A weight, or a constant that the user has not named, stands with its first reader."""
        value, step = self.values[0], self.step
        if step is None and value.uses and (is_parameter(value.source) or not value.is_named):
            step = value.uses[-1].step
        modules = () if step is None else step.modules[: -1 if step.is_folded else None]
        return tuple(filter(None, modules))  # one that is gone has no name


def boxes_and_arrows(trace: Trace) -> tuple[list[Box], list[Arrow]]:
    """The boxes in forward order, and an arrow for each use."""
    boxes: list[Box] = []
    arrows = []
    index: dict[Value, int] = {}

    def add(box: Box) -> None:
        index.update(dict.fromkeys(box.values, len(boxes)))
        boxes.append(box)

    for step in reversed(trace.steps):
        uses = [use for use in step.inputs if not step.hides(use.value.source)]
        for value in (use.value for use in uses):
            if value not in index:
                kind = "leaf" if value.is_leaf else "cut" if value.source else "constant"
                add(Box(value.name, kind, [value]))
        arrows += [(index[use.value], len(boxes), use) for use in uses]
        if len(title := call(step, settings=False)) > LONGEST_CALL:
            title = f"{results(step)} = {doer(step)}"
        add(Box(title, "folded" if step.is_folded else "op", step.outputs, step))
    if not boxes:
        add(Box(trace.loss.name, "leaf", [trace.loss]))
    _heat(boxes)
    return boxes, arrows


def _heat(boxes: list[Box]) -> None:
    sizes = [norm([norm(v.grad) for v in box.values if v.grad is not None]) for box in boxes]
    top = max(filter(math.isfinite, sizes), default=0)
    for box, size in zip(boxes, sizes):
        if not math.isfinite(size):
            box.heat = 2
        elif size:
            box.heat = round(max(1 + (math.log10(size) - math.log10(top)) / DECADES, 0), 2)
