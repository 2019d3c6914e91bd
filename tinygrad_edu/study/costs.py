"""The rows of a profile, their names, and the table that shows them."""

import weakref
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from ..nn import Module


@dataclass
class Cost:
    """The total cost of all the calls of an op, or of all the ops that ran inside a module."""

    calls: int = 0
    forward_seconds: float = 0.0
    backward_seconds: float = 0.0  # with the recomputation
    bytes_kept: int = 0  # by the graph, for the backward pass
    forward_flops: int = 0
    backward_flops: int = 0
    recomputed_flops: int = 0  # forward work that the backward pass repeats, after `checkpoint`
    matmul_flops: int = 0  # the part of those three that is in matrix products and convolutions

    @property
    def flops(self) -> int:
        """The floating-point operations: forward, backward and recomputed."""
        return self.forward_flops + self.backward_flops + self.recomputed_flops

    @property
    def seconds(self) -> float:
        """The time, forward and backward."""
        return self.forward_seconds + self.backward_seconds

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(astuple(self), astuple(other))))


def table(title: str, rows: Sequence[tuple[str, Cost]]) -> list[str]:
    """The lines of a table. It has a column for recomputation only if there was some."""
    columns = {
        title: [name for name, _ in rows],
        "calls": [f"{cost.calls}" for _, cost in rows],
        "forward ms": [f"{cost.forward_seconds * 1e3:.2f}" for _, cost in rows],
        "backward ms": [f"{cost.backward_seconds * 1e3:.2f}" for _, cost in rows],
        "forward FLOPs": [f"{cost.forward_flops:,}" for _, cost in rows],
        "backward FLOPs": [f"{cost.backward_flops:,}" for _, cost in rows],
        "recomputed FLOPs": [f"{cost.recomputed_flops:,}" for _, cost in rows],
        "kept kB": [f"{cost.bytes_kept / 1e3:,.1f}" for _, cost in rows],
    }
    if not any(cost.recomputed_flops for _, cost in rows):
        del columns["recomputed FLOPs"]
    cells = [[heading, *values] for heading, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in zip(*cells)
    ]


class ModuleNames:
    """Names an outermost module by its class, and the modules inside it by their paths."""

    def __init__(self) -> None:
        self._names: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        self._roots: dict[str, int] = {}  # how many of each class there have been

    def of(self, running: Sequence[weakref.ref[Module]]) -> list[str]:
        """The names of the running modules, the outermost first."""
        modules = [module for reference in running if (module := reference()) is not None]
        for module in modules:
            if module not in self._names:
                self._name_tree(module)
        return list(dict.fromkeys(self._names[module] for module in modules))

    def _name_tree(self, root: Module) -> None:
        name = type(root).__name__
        self._roots[name] = number = self._roots.get(name, 0) + 1
        for path, module in root.named_modules(prefix=name if number == 1 else f"{name}#{number}"):
            self._names.setdefault(module, path)
