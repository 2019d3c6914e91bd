"""All the passes in their order. They give a plan: a list of steps, and where the arrays lie."""

from dataclasses import dataclass

from ..transforms.tracing.trace import Trace
from .fuse import fuse
from .graph import FUSABLE, Kind, Node, View, readers_of
from .in_place import accumulate, protect_old_values, update_inputs
from .library import write_check, write_matmul
from .loops import Address, Launch, write_loops
from .lower import lower
from .memory import Memory
from .recompute import recompute


@dataclass
class PythonCall:
    """An op that is called as it is, between two kernels."""

    node: Node
    results: list[Node]  # those that something reads


@dataclass
class Plan:
    inputs: list[Node]
    outputs: list[View]
    steps: list[Launch | PythonCall]
    memory: Memory


def make_plan(trace: Trace, threads: int = 1, in_tiles: bool = True) -> Plan:
    nodes = lower(trace, threads)
    nodes = recompute(nodes)
    nodes = protect_old_values(accumulate(nodes))
    nodes = update_inputs(nodes, trace.updates)
    readers = readers_of(nodes)
    steps: list[Launch | PythonCall] = []
    for group in fuse(nodes):
        first, inside = group[0], set(group)
        if first.kind in FUSABLE:
            needed_later = {
                node
                for node in group
                for reader in readers[node]
                if reader not in inside and (node is reader.base or _reads(reader, node))
            }
            steps.append(write_loops(group, needed_later, threads))
        elif first.kind is Kind.MATMUL:
            steps.append(write_matmul(first, threads, in_tiles))
        elif first.kind is Kind.CHECK:
            steps.append(write_check(first))
        elif first.kind is Kind.CALL:
            results = [node for node in readers[first] if node.kind is Kind.RESULT]
            steps.append(PythonCall(first, results))
    memory = Memory(nodes, [arrays_of(step) for step in steps])
    return Plan(nodes[: len(trace.inputs)], nodes[-1].args, steps, memory)


def _reads(reader: Node, node: Node) -> bool:
    return any(x.node is node for x in reader.args)


def arrays_of(step: Launch | PythonCall) -> list[Node]:
    """The nodes whose memory a step reads or writes."""
    if isinstance(step, PythonCall):
        return [*(x.node for x in step.node.args), *step.results]
    return [x.node for part in step.parts for x in part if isinstance(x, Address)]
