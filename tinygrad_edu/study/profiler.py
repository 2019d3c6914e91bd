"""The profiler, which measures the time and the memory that each op uses."""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from time import perf_counter
from typing import Any

import numpy as np

from ..engine.arrays import memory_owner
from ..engine.graph import Gradient, Node, Vjp
from ..engine.interpreter import Observer, raw_array
from ..engine.traits import OpTraits, as_tuple
from ..engine.trees import leaves


@dataclass
class Cost:
    """The total cost of all the calls of one op."""

    calls: int = 0
    forward_seconds: float = 0.0
    backward_seconds: float = 0.0
    bytes_kept: int = 0


class profile(Observer):
    """`with profile() as p:` measures each op in the block. Then `print(p)` shows a table.

    Memory that the graph keeps for backward counts once, for the first op to keep it. Weights do
    not count, since they exist anyway. `p.ops` maps each op's name to the same figures.
    """

    def __init__(self) -> None:
        self.ops: dict[str, Cost] = defaultdict(Cost)
        self.seconds = 0.0
        self._counted: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()

    def __enter__(self) -> "profile":
        self._started = perf_counter()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self.seconds += perf_counter() - self._started

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        start = perf_counter()
        result = op(*inputs)
        seconds = perf_counter() - start
        cost = self.ops[op.name]
        cost.calls += 1
        cost.forward_seconds += seconds
        for node in {output.grad_fn for output in as_tuple(result)} - {None}:
            cost.bytes_kept += self._newly_kept(node)
        return result

    def backward(
        self, vjp: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        start = perf_counter()
        result = vjp(node, grad, needed)
        self.ops[node.name].backward_seconds += perf_counter() - start
        return result

    def _newly_kept(self, node: Node) -> int:
        for array, parent in zip(map(raw_array, node.inputs), node.parents):
            if parent is not None:  # a weight, or an earlier op's output
                self._counted[id(memory_owner(array))] = memory_owner(array)
        total = 0
        for array in map(raw_array, leaves((node.inputs, node.output, node.saved))):
            if (
                isinstance(array, np.ndarray)
                and id(memory := memory_owner(array)) not in self._counted
            ):
                self._counted[id(memory)] = memory
                total += memory.nbytes
        return total

    def __repr__(self) -> str:
        rows: list[tuple[Any, ...]] = [(name, *astuple(cost)) for name, cost in self.ops.items()]
        rows.sort(key=lambda row: -row[2] - row[3])
        rows.append(("all ops", *(sum(row[column] for row in rows) for column in range(1, 5))))
        width = max(len(row[0]) for row in rows)
        lines = [f"{'op':{width}}    calls  forward ms  backward ms      kept kB"]
        lines += [
            f"{name:{width}} {calls:8} {forward * 1e3:11.2f} {backward * 1e3:12.2f} "
            f"{kept / 1e3:12,.1f}"
            for name, calls, forward, backward, kept in rows
        ]
        if self.seconds:
            lines.append(f"The whole block took {self.seconds * 1e3:.2f} ms.")
        return "\n".join(lines)
