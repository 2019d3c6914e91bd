"""Making a big graph small enough to look at: fold its modules, or else cut it."""

from collections.abc import Iterator
from itertools import accumulate, groupby, islice

from ..engine.graph import Node
from .steps import Step

LIMIT = 300  # steps shown, unless the user asks for another number
MOST_INPUTS = 32  # shown for one step, such as a long stack
DEEPEST = 8  # level of nested modules at which to try folding


def shrink(ops: dict[Node, int], limit: int) -> tuple[list[Step], list[str]]:
    """At most `limit` steps for these numbered ops, and a note for each way that it took."""
    steps, notes = _folded(ops, limit), []
    if steps:
        notes.append(
            f"Folded: the {len(ops):,} ops are more than limit={limit}, so this shows them as "
            f"{len(steps):,} steps, with a whole module in one. A larger limit opens the modules."
        )
    steps = steps or [Step([node]) for node in islice(ops, limit)]
    # Stop early where the steps have so many inputs that no picture could hold the arrows.
    arrows = accumulate(map(_arrows, steps), initial=0)
    steps = [step for step, before in zip(steps, arrows) if before <= 3 * limit + MOST_INPUTS]
    if (count := sum(len(step.nodes) for step in steps)) < len(ops):
        notes.append(
            f"Cut: this shows the last {count:,} of {len(ops):,} ops. The derivatives are those "
            "of the whole graph. To see others, pass module=, steps= or a larger limit."
        )
    return steps, notes


def _folded(ops: dict[Node, int], limit: int) -> list[Step]:
    """The finest folding that fits; none if there is no need, or if little would be left to see."""
    for depth in range(DEEPEST, 0, -1) if len(ops) > limit else ():
        steps = list(islice(_runs(ops, depth), limit + 1))
        if len(steps) <= limit:
            return steps if max(len(step.nodes) for step in steps) < 0.75 * len(ops) else []
    return []


def _runs(ops: dict[Node, int], depth: int) -> Iterator[Step]:
    first = next(iter(ops.values()))  # the numbers may rise or fall, and a gap ends a run
    skipped = {op: abs(number - first) - i for i, (op, number) in enumerate(ops.items())}
    for _, run in groupby(
        ops, lambda op: (op.modules[:depth], skipped[op]) if len(op.modules) >= depth else op
    ):
        nodes = list(run)
        yield Step(nodes, depth if len(nodes) > 1 else None)


def _arrows(step: Step) -> int:
    return sum(not step.hides(node.parents[i]) for node, i in step.reads()[-MOST_INPUTS:])
