"""Shrinks a large graph for display.

To fold a module is to show all the ops of one call as a single step. If folding is not enough, the
graph is cut: only its last ops are shown.
"""

from collections.abc import Iterator
from itertools import accumulate, groupby, islice

from ..engine.graph import Node
from .steps import Step

LIMIT = 300  # the default number of steps to show
MAX_INPUTS = 32  # the most inputs to show for one step, such as a long `stack`
MAX_DEPTH = 8  # the deepest nesting of modules at which folding is tried


def shrink(ops: dict[Node, int], limit: int) -> tuple[list[Step], list[str]]:
    """Return at most `limit` steps for the numbered ops, and notes on what was folded or cut."""
    steps, notes = _folded(ops, limit), []
    if steps:
        notes.append(
            f"Folded: the {len(ops):,} ops are more than limit={limit}, so this shows them as "
            f"{len(steps):,} steps, with one step for a whole module. Pass a larger limit to see "
            "inside the modules."
        )
    steps = steps or [Step([node]) for node in islice(ops, limit)]
    # Stop early if the steps have so many inputs that a picture could not show all the arrows.
    arrows = accumulate(map(_arrow_count, steps), initial=0)
    steps = [step for step, before in zip(steps, arrows) if before <= 3 * limit + MAX_INPUTS]
    if (count := sum(len(step.nodes) for step in steps)) < len(ops):
        notes.append(
            f"Cut: this shows the last {count:,} of {len(ops):,} ops. The numbers are those "
            "of the whole graph. To see others, pass module=, steps= or a larger limit."
        )
    return steps, notes


def _folded(ops: dict[Node, int], limit: int) -> list[Step]:
    """Fold the innermost modules first, until at most `limit` steps are left.

    Return an empty list if the ops fit already, or if one step would hide most of them.
    """
    for depth in range(MAX_DEPTH, 0, -1) if len(ops) > limit else ():
        steps = list(islice(_group_by_module(ops, depth), limit + 1))
        if len(steps) <= limit:
            return steps if max(len(step.nodes) for step in steps) < 0.75 * len(ops) else []
    return []


def _group_by_module(ops: dict[Node, int], depth: int) -> Iterator[Step]:
    """Group consecutive ops that ran in the same module at this depth."""
    # The numbers may rise or fall. A gap in them ends a group.
    first = next(iter(ops.values()))
    skipped = {op: abs(number - first) - i for i, (op, number) in enumerate(ops.items())}
    for _, group in groupby(
        ops, lambda op: (op.modules[:depth], skipped[op]) if len(op.modules) >= depth else op
    ):
        nodes = list(group)
        yield Step(nodes, depth if len(nodes) > 1 else None)


def _arrow_count(step: Step) -> int:
    return sum(not step.hides(node.parents[i]) for node, i in step.reads()[-MAX_INPUTS:])
