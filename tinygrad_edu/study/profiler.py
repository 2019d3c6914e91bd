"""The profiler, which counts the time, the FLOPs and the memory of each op and module."""

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Shape
from ..engine.dtypes import DType
from ..engine.gradients import differentiate
from ..engine.graph import Gradient, Node, Vjp
from ..engine.higher_order import OpaqueBackward
from ..engine.interpreter import Observer, Tracer, raw_array
from ..engine.mode import enable_grad, mode, switch
from ..engine.op import call_reference, unfused
from ..engine.sharing import is_shared
from ..engine.sparse import OutputGradients
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits, as_tuple, output_and_saved
from ..ops.creation import tensor
from ..ops.random import seeded
from . import flops
from .costs import Cost, ModuleNames, table
from .flops import Flops, Shapes
from .memory import LiveMemory, Sample, owners

Rows = tuple[str, ...]  # where a call is counted: its op's name, and then the names of its modules


class profile(Observer):
    """`with profile() as p:` measures each op in the block. Then `print(p)` shows tables.

    Attributes:
        ops: the `Cost` of each op, by name.
        modules: the `Cost` of each module, by path. It includes the modules inside.
        total: the `Cost` of all ops.
        flops: the floating-point operations of the whole block. A multiply-add counts as two.
        peak_bytes: the most memory that the block's values and gradients took at once.
        timeline: that memory after each op, which `study.plot_memory` draws.
        uncounted: the names of the ops whose FLOPs are not known, and so are missing.
        seconds: how long the block took.

    The rules for FLOPs are in `study/flops.py`. A fused op, or your own op with a `reference`, has
    the count of its formula, even where it skips masked work. LAPACK's ops, `matrix_exp`, other ops
    of your own and forward mode's tangents are `uncounted`. The optimizer's update, and the adding
    up of the gradients of a value that was used twice, are not ops and are left out.

    A row's `bytes_kept` is what the graph holds for the backward pass. An array counts once, for
    the first op that keeps it, and not if `checkpoint` frees it. `peak_bytes` leaves out temporary
    arrays inside an op. Neither counts what existed before the block, such as the weights.

    In the tests, `matmul_flops` equals the count of `torch.utils.flop_counter`. `bytes_kept` is
    within 0.1% of what `tracemalloc` sees, and `peak_bytes` at most 10% below its peak.
    """

    def __init__(self) -> None:
        super().__init__()
        self.seconds = 0.0
        self.timeline: list[Sample] = []
        self._ops: dict[str, Cost] = defaultdict(Cost)
        self._modules: dict[str, Cost] = defaultdict(Cost)
        self._uncounted: set[str] = set()
        self._module_names, self._memory = ModuleNames(), LiveMemory()
        self._rows: weakref.WeakKeyDictionary[Node, Rows] = weakref.WeakKeyDictionary()
        # The graph's memory counts once, for the first node to keep it.
        self._kept: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
        self._kept_by: weakref.WeakKeyDictionary[Node, list[tuple[weakref.ref[Any], int]]]
        self._kept_by = weakref.WeakKeyDictionary()
        # Formulas are counted later, so that they add nothing to the block's time or memory.
        self._formulas: dict[str, FormulaCall] = {}
        self._waiting: Counter[tuple[str, str, Rows]] = Counter()
        self._timed = 0.0  # the seconds that are in some row
        self._in_backward = False

    def __enter__(self) -> "profile":
        self._started = perf_counter()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self._end_backward()
        self.seconds += perf_counter() - self._started

    # The results

    @property
    def ops(self) -> dict[str, Cost]:
        self._count_formulas()
        return self._ops

    @property
    def modules(self) -> dict[str, Cost]:
        self._count_formulas()
        return dict(self._modules)

    @property
    def uncounted(self) -> list[str]:
        self._count_formulas()
        return sorted(self._uncounted)

    @property
    def total(self) -> Cost:
        return sum(self.ops.values(), Cost())

    @property
    def flops(self) -> int:
        return self.total.flops

    @property
    def peak_bytes(self) -> int:
        return max((sample.bytes for sample in self.timeline), default=0)

    def __repr__(self) -> str:
        slowest_first = sorted(self.ops.items(), key=lambda item: -item[1].seconds)
        lines = table("op", [*slowest_first, ("all ops", self.total)])
        if self.modules:
            lines += ["", *table("module", list(self.modules.items())), ""]
        lines.append(f"In all: {self.flops:,} FLOPs, and a peak of {self.peak_bytes:,} bytes.")
        if self.uncounted:
            lines.append(f"The FLOPs of these are not counted: {', '.join(self.uncounted)}.")
        if self.seconds:
            lines.append(f"The whole block took {self.seconds * 1e3:.2f} ms.")
        return "\n".join(lines)

    # What the engine calls

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        if not self._in_backward:
            self._end_backward()
        for x in inputs:
            if isinstance(x, Tracer):
                is_new = all(y._created_at > self.time for y in x._wrappers())
                self._memory.add(x, is_new and not is_shared(x))
        result, seconds = self._time(lambda: op(*inputs))
        rows, outputs = (op.name, *self._module_names.of(mode.modules)), as_tuple(result)
        self._add(rows, calls=1, forward_seconds=seconds)
        if not self._in_backward:  # otherwise the count of the backward function includes this op
            self._count_flops("forward", rows, op, inputs, outputs)
        self._memory.add(outputs)
        wrappers = [x for y in outputs if isinstance(y, Tracer) for x in y._wrappers()]
        if any(x._tangent is not None for x in wrappers):
            self._uncounted.add("forward mode's tangents")
        for node in dict.fromkeys(x._node.origin[0] for x in wrappers if x._node):
            self._rows[node] = rows
            self._keep(node)
        self._sample("backward" if self._in_backward else "forward", op.name)
        return result

    def backward(
        self, vjp: Vjp, node: Node, grad: Gradient, needed: Sequence[Any]
    ) -> Sequence[Gradient]:
        rows, was_in_backward = self._rows_of(node), self._in_backward
        self._memory.receive_sum(node, grad)
        # The backward function of an OpaqueBackward is a pass of its own, whose ops we count.
        self._in_backward = was_in_backward or not isinstance(node.op, OpaqueBackward)
        try:
            grads, seconds = self._time(lambda: vjp(node, grad, needed))
            if self._in_backward and not was_in_backward:
                outputs = as_tuple(node.output)
                self._count_flops("backward", rows, node.op, node.inputs, outputs, grad, needed)
        finally:
            self._in_backward = was_in_backward
        self._add(rows, backward_seconds=seconds)
        self._memory.add(grads)
        self._sample("backward", node.name)
        for parent, contribution, x in zip(node.parents, grads, node.inputs):
            if parent is not None and contribution is not None:
                self._memory.expect_sum(parent, contribution, raw_array(x).nbytes)
        return grads

    def recompute(self, run: Callable[[], Any], node: Node, inputs: Sequence[Any]) -> Any:
        with self.suspended():
            result, seconds = self._time(run)
        rows, (output, saved) = self._rows_of(node), output_and_saved(result)
        self._add(rows, backward_seconds=seconds)
        self._count_flops("recomputed", rows, node.op, inputs, as_tuple(output))
        self._memory.add((output, saved))
        self._sample("recompute", node.name)
        return result

    def checkpointed(self, nodes: Sequence[Node]) -> None:
        """Take back what these nodes kept, and count again what they keep now."""
        nodes = [node for node in nodes if node in self._kept_by]
        for node in nodes:
            for reference, size in self._kept_by[node]:
                self._add(self._rows[node], bytes_kept=-size)
                self._kept.pop(id(reference()), None)
        for node in nodes:
            self._keep(node)

    # Counting

    def _rows_of(self, node: Node) -> Rows:
        return self._rows.get(node) or (node.name, *self._module_names.of(node.modules))

    def _add(self, rows: Rows, **amounts: float) -> None:
        for cost in self._ops[rows[0]], *(self._modules[name] for name in rows[1:]):
            for field, amount in amounts.items():
                setattr(cost, field, getattr(cost, field) + amount)

    def _time(self, run: Callable[[], Any]) -> tuple[Any, float]:
        """The result, and the seconds that it took without the ops inside it that have a row."""
        before, start = self._timed, perf_counter()
        result = run()
        seconds = perf_counter() - start - (self._timed - before)
        self._timed += seconds
        return result, seconds

    def _sample(self, phase: str, name: str) -> None:
        self.timeline.append(Sample(phase, name, self._memory.bytes))

    def _end_backward(self) -> None:
        if self._memory.has_sums:
            self._sample("backward", "the last sums of gradients")
        self._memory.end_backward()

    def _keep(self, node: Node) -> None:
        values = node.inputs, node.output, node.saved
        self._memory.add(values)
        for x, parent in zip(node.inputs, node.parents):
            if parent is not None and parent.origin[0] not in self._rows:  # a weight exists anyway
                self._kept.update({id(array): array for array in owners(x)})
        new = {id(array): array for array in owners(values) if id(array) not in self._kept}
        self._kept.update(new)
        self._kept_by[node] = [(weakref.ref(x), self._memory.size(x)) for x in new.values()]
        self._add(self._rows[node], bytes_kept=sum(size for _, size in self._kept_by[node]))

    def _count_flops(
        self,
        phase: str,
        rows: Rows,
        op: OpTraits,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        grad: Gradient = None,
        needed: Sequence[Any] | None = None,
    ) -> None:
        if all(y.dtype.kind != "f" for y in outputs):
            return
        op, wanted = op._original, None if needed is None else [bool(x) for x in needed]
        grads = grad if isinstance(grad, OutputGradients) else {0: grad}
        examples = _examples([*outputs, *grads.values()])
        shapes = Shapes([_shape(x) for x in inputs], _shape(outputs[0]))
        if (found := flops.count(op, shapes, wanted)) is not None:
            self._add_flops(phase, rows, found * examples)
        elif op.reference is not None and not isinstance(op, OpaqueBackward):
            call = FormulaCall(op, [_described(x) for x in inputs], wanted, sorted(grads))
            key = repr((id(type(op)), vars(op), *call[1:]))
            self._formulas.setdefault(key, call)
            self._waiting[key, phase, rows] += examples
        else:
            self._uncounted.add(rows[0])

    def _add_flops(self, phase: str, rows: Rows, found: Flops) -> None:
        self._add(rows, **{f"{phase}_flops": found.total}, matmul_flops=found.matmul)

    def _count_formulas(self) -> None:
        counts = {key: formula_flops(call) for key, call in self._formulas.items()}
        for (key, phase, rows), times in self._waiting.items():
            found, is_complete = counts[key]
            self._add_flops(phase, rows, found * times)
            self._uncounted.update([] if is_complete else rows[:1])
        self._formulas.clear()
        self._waiting.clear()


def _shape(x: Any) -> Shape:
    return tuple(x.shape if hasattr(x, "shape") else np.shape(x))


def _examples(values: Sequence[Any]) -> int:
    """How many examples `vmap` computes at once. Their axes are not in the values' shapes."""
    wrappers = [x for value in values if isinstance(value, Tracer) for x in value._wrappers()]
    sizes = {x._interpreter: x._value.shape[0] for x in wrappers if x._interpreter.batch_axes}
    return math.prod(sizes.values())


# Counting a fused op by its formula


class ArrayType(NamedTuple):
    """An input without its values."""

    shape: Shape
    dtype: DType


def _described(x: Any) -> object:
    return ArrayType(tuple(x.shape), x.dtype) if hasattr(x, "dtype") else x


class FormulaCall(NamedTuple):
    """A call of an op that has a `reference`."""

    op: OpTraits
    inputs: Sequence[object]
    needed: Sequence[bool] | None  # the inputs that get a gradient, or None for the forward pass
    used_outputs: Sequence[int]


def _made_up(x: ArrayType, requires_grad: bool) -> Tensor:
    """Floats are 1, which is safe to divide by. Indices are 0, which is always in range."""
    return tensor(np.full(x.shape, x.dtype.kind == "f", x.dtype), requires_grad=requires_grad)


def formula_flops(call: FormulaCall) -> tuple[Flops, bool]:
    """Profile the op's formula on made-up values. Also return whether all its ops were counted."""
    inputs: list[Any] = [
        _made_up(x, is_needed) if isinstance(x, ArrayType) else x
        for x, is_needed in zip(call.inputs, call.needed or [False] * len(call.inputs))
    ]
    with switch("interpreters", ()), enable_grad(), seeded(0), unfused(), profile() as inner:
        try:
            outputs = as_tuple(call_reference(call.op, inputs))
            forward = Flops(inner.flops, inner.total.matmul_flops)
            used = [outputs[i] for i in call.used_outputs if outputs[i].requires_grad]
            wanted = {x._node for x in compress(inputs, call.needed or ())}
            differentiate(used, [np.ones(y.shape, y.dtype) for y in used], wanted, False, False)
        except (ValueError, IndexError, np.linalg.LinAlgError):  # a user's formula may refuse them
            return Flops(), False
    whole = Flops(inner.flops, inner.total.matmul_flops)
    return (whole if call.needed is None else whole + forward * -1), not inner.uncounted
