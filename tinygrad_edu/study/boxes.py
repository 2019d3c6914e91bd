"""The trace as boxes and arrows, for the page and the picture."""

import math
from typing import NamedTuple

from .folding import is_parameter
from .notation import call, doer, results
from .trace import Step, Trace, Use, Value, norm

LONGEST_CALL = 24  # characters; a box with a longer one leaves the arguments out
DECADES = 8  # below the largest gradient, over which a box's colour fades

Arrow = tuple[int, int, Use]  # from one box's index to another's


class Box(NamedTuple):
    """An op with its results, or a tensor that no op shown has made."""

    title: str
    kind: str  # "op", "folded", "leaf", "constant", or "cut" for what an op not shown has made
    values: list[Value]
    step: Step | None = None

    @property
    def modules(self) -> tuple[str, ...]:
        """A weight, or a constant that the user has not named, stands with its first reader."""
        value, step = self.values[0], self.step
        if step is None and value.uses and (is_parameter(value.source) or not value.is_named):
            step = value.uses[-1].step
        modules = () if step is None else step.modules[: -1 if step.is_folded else None]
        return tuple(filter(None, modules))  # one that is gone has no name


def heats(boxes: list[Box]) -> list[float | None]:
    """Each box's gradient on a log scale from 0 to 1; None for none, and 2 if it is not finite."""
    sizes = [norm([norm(v.grad) for v in box.values if v.grad is not None]) for box in boxes]
    top = max(filter(math.isfinite, sizes), default=0)

    def heat(size: float) -> float | None:
        if not 0 < size < math.inf:
            return 2 if size else None
        return round(max(1 + (math.log10(size) - math.log10(top)) / DECADES, 0), 2)

    return list(map(heat, sizes))


def boxes_and_arrows(trace: Trace) -> tuple[list[Box], list[Arrow]]:
    """The boxes in forward order, and an arrow for each use."""
    boxes: list[Box] = []
    arrows = []
    index: dict[Value, int] = {}

    def add(box: Box) -> None:
        index.update(dict.fromkeys(box.values, len(boxes)))
        boxes.append(box)

    for step in reversed(trace.steps):
        uses = [use for use in step.inputs if not step.group.hides(use.value.source)]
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
    return boxes, arrows
