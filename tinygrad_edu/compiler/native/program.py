"""A plan as a table of calls to machine code."""

import ctypes
import weakref
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from ...engine.arrays import Array
from ..graph import Kind
from ..loops import Address, Argument, Launch
from ..memory import ALIGNMENT, WORKSPACE
from ..plan import Plan
from ..run import Arrays, Program
from .cache import addresses_of
from .table import DONE, LINE
from .threads import pool

WORTH_WAKING = 1 << 21  # the work from which other threads help. To wake one takes about 50 µs.
SMALL_PRODUCT = 1 << 17  # the work up to which BLAS keeps to one thread by itself

_ARRAY = id(np.ndarray)
_Dispatch = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 8)  # a call releases the GIL


class _Workspaces(list[tuple[Array, int]]):
    """The workspaces that no call is using, with their addresses. All programs share them."""

    current: "weakref.ref[_Workspaces] | None" = None  # they are freed with the last program

    @classmethod
    def shared(cls) -> "_Workspaces":
        found = cls.current() if cls.current else None
        if found is None:
            found = cls()
            cls.current = weakref.ref(found)
        return found

    def take(self, size: int) -> tuple[Array, int]:
        try:
            workspace = self.pop()
            if len(workspace[0]) >= size:
                return workspace
            del workspace  # before the larger one is allocated
        except IndexError:
            pass
        block = np.empty(size + ALIGNMENT, np.uint8)
        aligned = block[-block.ctypes.data % ALIGNMENT :]
        return aligned, aligned.ctypes.data


class NativeProgram(Program):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        launches = [step for step in plan.steps if isinstance(step, Launch)]
        addresses = addresses_of(launch.kernel for launch in launches)
        self.dispatch = _Dispatch(addresses[None])

        slots = 2 + len(plan.inputs) + len(self.output_types) + plan.memory.result_count
        most_arguments = max((len(launch.parts[0]) for launch in launches), default=0)
        most_parts = max((len(launch.parts) for launch in launches), default=1)
        table = [len(plan.inputs), slots, most_arguments]  # table.py describes the layout
        for x in plan.inputs:
            table += [id(x.dtype), x.size]
        self.positions = []  # of each step in the table, and of the end
        for step in plan.steps:
            self.positions.append(len(table))
            if isinstance(step, Launch):
                table += [addresses[step.kernel], len(step.parts), len(step.parts[0])]
                table += [word for part in step.parts for x in part for word in self._words(x)]
        self.positions.append(len(table))
        self.table = np.array(table, np.int64)
        self.table_at = self.table.ctypes.data

        # The loop's own scratch memory lies behind the arrays in the workspace.
        self.size = plan.memory.size + 8 * (LINE + slots + most_parts * (most_arguments + LINE))
        self.workspaces = _Workspaces.shared()
        self.threads = {part: self._threads(part) for part in self.segments if type(part) is range}
        self.is_small = len(self.segments) == 1 and list(self.threads.values()) == [0]

    def _words(self, x: Argument) -> tuple[int, int]:
        if isinstance(x, Address):
            slot, start = self.plan.memory.place(x.node)
            return slot, start + x.offset * x.node.dtype.itemsize
        if isinstance(x, np.generic):
            return -1, int.from_bytes(x.tobytes(), "little", signed=True)
        return -1, x

    def _threads(self, segment: range) -> int:
        """How many threads are worth waking. It is 0 if BLAS need not even be limited."""
        launches = [
            x for x in self.plan.steps[segment.start : segment.stop] if isinstance(x, Launch)
        ]
        if sum(launch.work for launch in launches if len(launch.parts) > 1) >= WORTH_WAKING:
            return max(len(launch.parts) for launch in launches)
        products = [launch for launch in launches if launch.nodes[0].kind is Kind.MATMUL]
        return int(any(launch.work > SMALL_PRODUCT for launch in products))

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        workspace, address = taken = self.workspaces.take(self.size)
        try:
            if self.is_small and len(inputs) == len(self.plan.inputs):
                # This is `run` without its Python: the native loop checks the inputs.
                memory, first, last = self.plan.memory, self.positions[0], self.positions[-1]
                outputs = [np.empty(shape, dtype) for shape, dtype in self.output_types]
                arrays = [workspace, memory.constants, *inputs, *outputs]
                status = self.dispatch(
                    self.table_at, first, last, id(arrays), address + memory.size, 0, 0, _ARRAY
                )
                if status == DONE:
                    return [arrays[slot] for slot in self.output_slots]
            return self.run(workspace, inputs)
        finally:
            self.workspaces.append(taken)

    def run_kernels(self, segment: range, arrays: Arrays) -> None:
        first, last = self.positions[segment.start], self.positions[segment.stop]
        list_at, scratch_at = id(arrays), arrays[WORKSPACE].ctypes.data + self.plan.memory.size

        def loop(shared_at: int, thread: int) -> int:
            start = 0 if thread else first
            return self.dispatch(
                self.table_at, start, last, list_at, scratch_at, shared_at, thread, 0
            )

        threads = self.threads[segment]
        status = pool.run(loop, threads) if threads else loop(0, 0)
        if status != DONE:
            launch = self.plan.steps[bisect_right(self.positions, status) - 1]
            assert isinstance(launch, Launch)
            self.raise_check_error(launch, arrays)
