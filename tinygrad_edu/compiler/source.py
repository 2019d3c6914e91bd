"""A plan as text, for people to read."""

import textwrap
from collections import Counter
from collections.abc import Iterable

from ..engine.indexing import Index
from ..ops.shape import Expand, Permute, Reshape
from ..transforms.tracing.trace import Call, Trace
from .graph import Kind, Node
from .loops import Address, Argument, Kernel, Launch
from .plan import Plan, PythonCall, arrays_of, make_plan


def kernel_source(trace: Trace) -> str:
    """The kernels as Python, each with the ops that it fuses, and then the calls of them."""
    plan = make_plan(trace)
    launches: dict[Kernel, list[Launch]] = {}
    for step in plan.steps:
        if isinstance(step, Launch):
            launches.setdefault(step.kernel, []).append(step)
    names = {kernel: f"kernel_{i}" for i, kernel in enumerate(launches)}
    blocks = [_summary(trace, plan, len(names))]
    for kernel, calls in launches.items():
        ops = ", ".join(dict.fromkeys(node.origin for node in calls[0].nodes))
        count = "1 call" if len(calls) == 1 else f"{len(calls)} calls"
        blocks.append(f"{_comment(f'{ops} ({count})')}\n{kernel.source(names[kernel])}")
    return "\n\n".join([*blocks, _calls(trace, plan, names)])


def _summary(trace: Trace, plan: Plan, kernel_count: int) -> str:
    ops = [call for call in trace.calls if not _is_view(call)]
    before = sum(x.nbytes for call in ops for x in {*call.inputs, *call.outputs} if x)
    after = 0
    for step in plan.steps:
        scratch = step.scratch if isinstance(step, Launch) else []
        after += sum(x.size * x.dtype.itemsize for x in set(arrays_of(step)).difference(scratch))
    return (
        f"# Passes over memory: {len(ops)} before fusion, and {len(plan.steps)} after it.\n"
        f"# The arrays that they read and write: {before:,} bytes before, and {after:,} after.\n"
        f"# Different kernels: {kernel_count}. Workspace: {plan.memory.size:,} bytes.\n"
        "# A kernel's arrays are flat, and its functions, such as exp and where, are NumPy's.\n"
    )


def _is_view(call: Call) -> bool:
    return isinstance(call.op, Reshape | Permute | Expand | Index) and len(call.inputs) == 1


def _calls(trace: Trace, plan: Plan, kernels: dict[Kernel, str]) -> str:
    """The steps in their order. Arrays are called in0, result0, const0 and, if temporary, t0."""
    names = {plan.memory.owner(y.node): f"result{i}" for i, y in enumerate(plan.outputs)}
    names |= {node: f"in{i}" for i, node in enumerate(plan.inputs)}
    counts: Counter[str] = Counter()

    def name(node: Node) -> str:
        node = plan.memory.owner(node)
        if node not in names:
            prefix = "const" if node.kind is Kind.CONSTANT else "t"
            names[node] = f"{prefix}{counts[prefix]}"
            counts[prefix] += 1
        return names[node]

    def written(x: Argument) -> str:
        if not isinstance(x, Address):
            return str(x)
        return f"{name(x.node)}[{x.offset}:]" if x.offset else name(x.node)

    lines = [f"def run({_listed(map(name, plan.inputs))}):"]
    lines += [
        f"    # {name(node)}{f' is {x.name}' if x.name else ''}: {x.dtype} of shape {x.shape}"
        for node, x in zip(plan.inputs, trace.inputs)
    ]
    for step in plan.steps:
        if isinstance(step, PythonCall):
            arguments = _listed(name(x.node) for x in step.node.args)
            results = _listed(map(name, step.results)) or "_"
            lines.append(f"    {results} = {step.node.origin}({arguments})  # not compiled")
        else:
            lines.append(f"    {kernels[step.kernel]}({_listed(map(written, step.parts[0]))})")
    lines.append(f"    return {_listed(name(y.node) for y in plan.outputs)}")
    return "\n".join(lines) + "\n"


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items)


def _comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")
