"""The report of `check_op` on an op that passed: what was checked, and what was not."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

Shape = tuple[int, ...]


@dataclass
class Report:
    """What `check_op` has shown of an op that passed.

    Attributes:
        order: the highest order of derivative that is right. It is 0 for a surrogate.
        measured: on how many small examples the gradient of every input could be checked.
        unusable: why the other small examples could not be used, and how often.
        checked: which other checks passed, such as "kinks" and "vmap".
        unchecked: what could not be checked, and why.
        widens: where float32 becomes float64 inside the op, which costs speed: "forward" or
            "backward".
        shapes: the shapes of the inputs in each example that passed. An input that is not an array
            has None.
    """

    name: str
    order: int
    measured: int = 0
    unusable: Counter[str] = field(default_factory=Counter)
    widens: set[str] = field(default_factory=set)
    checked: set[str] = field(default_factory=set)
    unchecked: dict[str, str] = field(default_factory=dict)
    shapes: list[tuple[Shape | None, ...]] = field(default_factory=list)

    def longest_axes(self) -> dict[int, Shape]:
        """For each input, the largest size that each axis had. Axes are matched from the last."""
        longest: dict[int, Shape] = {}
        for shapes in self.shapes:
            for i, shape in enumerate(shapes):
                if shape is not None:
                    pairs = zip_longest(longest.get(i, ())[::-1], shape[::-1], fillvalue=0)
                    longest[i] = tuple(map(max, pairs))[::-1]
        return dict(sorted(longest.items()))

    def __str__(self) -> str:
        orders = ["the gradient" if self.order == 1 else f"derivatives up to order {self.order}"]
        rest = [part for part in _PARTS if part in self.checked and part not in self.unchecked]
        lines = [f"{self.name} passed: {', '.join(orders * bool(self.order) + rest)}"]
        if axes := [f"{shape} in input {i}" for i, shape in self.longest_axes().items()]:
            lines.append(f"Shapes tried: {len(self.shapes)}, with axes up to {', '.join(axes)}")
        lines += [f"Not checked: {part}, {why}" for part, why in self.unchecked.items()]
        if self.widens:
            lines.append(f"Slow: {' and '.join(sorted(self.widens))} works in float64")
        return "\n".join(lines)


_PARTS = (
    "values", "weights", "kinks", "float32", "forward mode", "vmap", "program", "compile",
    "nestings",
)  # fmt: skip
