"""Turns a trace into boxes and arrows, which the stepper and `draw` both show."""

import math
from dataclasses import dataclass

from ..engine.backward import nodes_between
from ..engine.graph import Node
from .loops import time_steps_of
from .notation import call, op_name, results
from .steps import Step, Use, Value, is_parameter
from .trace import Steps, norm

LONGEST_CALL = 24  # characters; the title of a longer call omits the arguments
# A box's colour fades to white over this many powers of 10 below the largest gradient.
DECADES = 8

Arrow = tuple[int, int, Use]  # the indices of the start box and the end box, and the use


@dataclass
class Box:
    """An op with its results, or a tensor that was not computed by any op in the picture."""

    title: str
    # The kind is "op", "folded", "leaf", "constant", or "cut" for the result of a hidden op.
    kind: str
    values: list[Value]
    step: Step | None = None
    # The size of the gradient on a log scale from 0 to 1. It is 2 if the gradient is not finite.
    heat: float | None = None
    time: tuple[int, int] | None = None  # in a loop over time: the time step and the loop's length

    @property
    def modules(self) -> tuple[str, ...]:
        """The modules in which the box is drawn.

        A weight or an unnamed constant is drawn next to the first op that uses it.
        """
        value, step = self.values[0], self.step
        if step is None and value.uses and (is_parameter(value.node) or not value.is_named):
            step = value.uses[-1].step
        modules = () if step is None else step.modules[: -1 if step.is_folded else None]
        return tuple(filter(None, modules))  # a deleted module has no name


def boxes_and_arrows(trace: Steps) -> tuple[list[Box], list[Arrow]]:
    """Return the boxes in forward order, and an arrow for each use of a value."""
    boxes: list[Box] = []
    arrows = []
    index: dict[Value, int] = {}

    def add(box: Box) -> None:
        index.update(dict.fromkeys(box.values, len(boxes)))
        boxes.append(box)

    for step in reversed(trace.steps):
        uses = [use for use in step.inputs if not step.hides(use.value.node)]
        for value in (use.value for use in uses):
            if value not in index:
                kind = "leaf" if value.is_leaf else "cut" if value.node else "constant"
                add(Box(value.name, kind, [value]))
        arrows += [(index[use.value], len(boxes), use) for use in uses]
        if len(title := call(step, settings=False)) > LONGEST_CALL:
            title = f"{results(step)} = {op_name(step)}"
        add(Box(title, "folded" if step.is_folded else "op", step.outputs, step))
    if not boxes:
        add(Box(trace.ends[0].name, "leaf", trace.ends))
    _set_heat(boxes)
    times = time_steps(trace)
    for box in boxes:
        # An input belongs to a time step if only that step uses it, which is not true of a weight.
        steps = [box.step] if box.step else [use.step for use in box.values[0].uses]
        found = {times.get(step.node) for step in steps}
        if len(found) == 1 and (box.step or box.values[0].use_count <= len(steps)):
            (box.time,) = found
    return boxes, arrows


def time_steps(trace: Steps) -> dict[Node, tuple[int, int]]:
    """Map each op in a loop over time to its time step and the loop's length."""
    return time_steps_of(nodes_between([end.node for end in trace.ends if end.node])[::-1])


def _set_heat(boxes: list[Box]) -> None:
    sizes = [norm([norm(v.grad) for v in box.values if v.grad is not None]) for box in boxes]
    top = max(filter(math.isfinite, sizes), default=0)
    for box, size in zip(boxes, sizes):
        if not math.isfinite(size):
            box.heat = 2
        elif size:
            box.heat = round(max(1 + (math.log10(size) - math.log10(top)) / DECADES, 0), 2)
