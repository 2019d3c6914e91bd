"""The trace as boxes and arrows, for the page and the picture."""

from typing import NamedTuple

from .notation import call, doer, results
from .trace import Step, Trace, Use, Value

LONGEST_CALL = 24  # characters; a box with a longer one leaves the arguments out

Arrow = tuple[int, int, Use]  # from one box's index to another's


class Box(NamedTuple):
    """An op with its results, or a tensor that no op shown has made."""

    title: str
    kind: str  # "op", "folded", "leaf", "constant", or "cut" for what an op not shown has made
    values: list[Value]
    step: Step | None = None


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
